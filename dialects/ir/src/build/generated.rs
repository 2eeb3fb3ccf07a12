//! Inserting the ops that melior's generated builders make. See [`crate::ods`].

use melior::Context;
use melior::ir::Location;
use melior::ir::operation::Operation;

use super::Expression;
use crate::ops::Field;
use crate::{Builder, Op, Ty, Value};

impl Builder {
    /// Starts a generated builder at this builder's location: `b.start(nvvm::ElectSyncOperation::builder)`.
    pub fn start<'b, T>(&'b self, builder: impl FnOnce(&'b Context, Location<'b>) -> T) -> T {
        builder(self.context.get(), self.loc().into())
    }

    /// Takes over an op that melior has built.
    pub fn upstream<'c>(&self, op: impl Into<Operation<'c>>) -> BuiltOp<'_> {
        BuiltOp { builder: self, op: Op::adopt(op.into()) }
    }
}

/// A complete op that is in no block yet.
#[must_use]
pub struct BuiltOp<'b> {
    builder: &'b Builder,
    op: Op,
}

impl BuiltOp<'_> {
    /// Gives the size of each operand group of an op with `AttrSizedOperandSegments`, in the order of its ODS.
    /// The generated builders do not record them.
    pub fn segments(self, sizes: impl IntoIterator<Item = usize>) -> Self {
        let sizes: Vec<i32> = sizes.into_iter().map(|size| size as i32).collect();
        debug_assert_eq!(sizes.iter().sum::<i32>() as usize, self.op.operands().len(), "sizes of {}", self.op.name());
        let sizes = self.op.ctx().integers32(&sizes);
        self.with("operandSegmentSizes", sizes)
    }

    /// Gives the type of a result that has no name in the ODS, as in `memref.view` and `gpu.thread_id`.
    /// The generated builders leave such a result out, and an op cannot gain one, so the op is made again.
    pub fn returning(self, ty: Ty) -> Self {
        let Self { builder, op } = self;
        let attributes = op.interned_attributes();
        let complete = Op::create((&op.name(), op.loc()), &op.operands(), &[ty], &attributes, &op.take_blocks());
        op.erase();
        Self { builder, op: complete }
    }

    /// Sets an attribute that the op's ODS does not declare, such as `nvvm.reqntid` on a function.
    pub fn with(self, name: &str, value: impl Field) -> Self {
        self.op.set(name, value);
        self
    }

    /// Inserts the op.
    pub fn done(self) -> Op {
        self.builder.insert(self.op)
    }

    /// Inserts an op with one result.
    pub fn value(self) -> Value {
        self.done().result()
    }

    /// As [`BuiltOp::value`], for an op with no regions that depends on its operands alone.
    /// If the builder reuses values and has built an equal op, this one is dropped.
    pub fn pure(self) -> Value {
        let Self { builder, op } = self;
        if !builder.reuses_values() {
            return self.value();
        }
        let expression = Expression::Built {
            name: op.interned_name(),
            operands: op.operands(),
            attributes: op.interned_attributes(),
            ty: op.result().ty(),
        };
        if let Some(earlier) = builder.find(&expression) {
            op.erase();
            return earlier;
        }
        builder.declared_pure.borrow_mut().insert(op);
        builder.remember(expression, self.value())
    }
}
