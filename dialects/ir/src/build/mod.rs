//! A builder whose methods take `&self`, so that calls nest like the expressions they build.
//!
//! There are two ways to make an op:
//! - A [`NewOp`] describes it by its [`Kind`]. This serves our own dialects, and `arith` and `math`, whose kind is
//!   often chosen at run time.
//! - A [`BuiltOp`] comes from one of melior's builders. This serves the other upstream dialects: see [`crate::ods`].
//!
//! Either can number values. With [`Builder::reusing_values`], `b.add(x, y)` twice in a block, or again in a block
//! inside it, makes one `arith.addi`. A `NewOp` is looked up before it is made and a `BuiltOp` only afterwards, which
//! is why constants and index arithmetic, the ops that repeat most, are `NewOp`s.

mod arithmetic;
mod control;
mod generated;
mod shapes;

use std::cell::{Cell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};

pub use generated::BuiltOp;

use crate::handle::{LentContext, Name};
use crate::ops::Field;
use crate::{Attr, Block, Ctx, Kind, Loc, Op, Ty, Value};

/// From original values to their copies.
pub type Mapping = FxHashMap<Value, Value>;

/// All that decides the value of a pure op: the key for value numbering.
#[derive(PartialEq, Eq, Hash)]
enum Expression {
    /// Of a [`NewOp`], which is looked up before MLIR sees it.
    Described { kind: Kind, operands: Vec<Value>, attributes: Vec<(&'static str, Attr)>, ty: Ty },
    /// Of a [`BuiltOp`].
    Built { name: Name, operands: Vec<Value>, attributes: Vec<(Name, Attr)>, ty: Ty },
}

pub struct Builder {
    context: LentContext,
    block: Cell<Block>,
    /// The op before which new ops go, or `None` for the end of the block.
    before: Cell<Option<Op>>,
    loc: Cell<Loc>,
    /// Pure values already built, for each enclosing block. Empty unless the builder reuses values.
    known: RefCell<Vec<FxHashMap<Expression, Value>>>,
    /// The [`BuiltOp`]s that were declared pure. MLIR cannot tell that of an intrinsic or of inline assembly.
    declared_pure: RefCell<FxHashSet<Op>>,
}

impl Builder {
    pub fn at_end(block: Block, loc: Loc) -> Self {
        Self {
            context: loc.ctx().lend(),
            block: block.into(),
            before: None.into(),
            loc: loc.into(),
            known: RefCell::default(),
            declared_pure: RefCell::default(),
        }
    }

    pub fn at_start(block: Block, loc: Loc) -> Self {
        Self { before: block.first().into(), ..Self::at_end(block, loc) }
    }

    pub fn before(op: Op) -> Self {
        Self { before: Some(op).into(), ..Self::at_end(op.block(), op.loc()) }
    }

    pub fn after(op: Op) -> Self {
        Self { before: op.next().into(), ..Self::at_end(op.block(), op.loc()) }
    }

    /// At the first point where the value exists.
    pub fn after_value(value: Value) -> Self {
        value.def().map_or_else(|| Self::at_start(value.block(), value.loc()), Self::after)
    }

    /// Makes [`NewOp::pure`] give an equal value that was built earlier, instead of a new one.
    pub fn reusing_values(self) -> Self {
        self.known.borrow_mut().push(FxHashMap::default());
        self
    }

    fn reuses_values(&self) -> bool {
        !self.known.borrow().is_empty()
    }

    /// An equal value that was built in this block or in one around it.
    fn find(&self, expression: &Expression) -> Option<Value> {
        self.known.borrow().iter().rev().find_map(|scope| scope.get(expression).copied())
    }

    fn remember(&self, expression: Expression, value: Value) -> Value {
        self.known.borrow_mut().last_mut().expect("the builder reuses values").insert(expression, value);
        value
    }

    /// Whether an op has no effect, as far as MLIR knows or this builder was told while it reused values.
    pub fn is_pure(&self, op: Op) -> bool {
        self.declared_pure.borrow().contains(&op) || op.has_no_effect()
    }

    pub fn ctx(&self) -> Ctx {
        self.loc().ctx()
    }

    pub fn loc(&self) -> Loc {
        self.loc.get()
    }

    pub fn set_loc(&self, loc: Loc) {
        self.loc.set(loc);
    }

    pub fn op(&self, kind: Kind, operands: &[Value]) -> NewOp<'_> {
        NewOp { builder: self, kind, operands: operands.to_vec(), attributes: Vec::new(), blocks: Vec::new() }
    }

    /// Builds at the end of another block for the duration of `fill`.
    pub fn inside<T>(&self, block: Block, fill: impl FnOnce() -> T) -> T {
        let outer_block = self.block.replace(block);
        let outer_before = self.before.take();
        let reuses = self.reuses_values();
        if reuses {
            self.known.borrow_mut().push(FxHashMap::default());
        }
        let result = fill();
        if reuses {
            self.known.borrow_mut().pop();
        }
        self.block.set(outer_block);
        self.before.set(outer_before);
        result
    }

    fn insert(&self, op: Op) -> Op {
        self.block.get().insert(op, self.before.get());
        op
    }

    /// Copies an op and all inside it. Operands go through the mapping, which gains the results.
    pub fn copy(&self, op: Op, mapping: &mut Mapping) -> Op {
        let copy = self.insert(op.duplicate());
        for inner in std::iter::once(copy).chain(copy.walk()) {
            for (position, operand) in inner.operands().into_iter().enumerate() {
                if let Some(&mapped) = mapping.get(&operand) {
                    inner.set_operand(position, mapped);
                }
            }
        }
        mapping.extend(op.results().into_iter().zip(copy.results()));
        copy
    }

    /// An op with the kind and attributes of `model`, but these operands, result types and blocks.
    pub fn like(&self, model: Op, operands: &[Value], results: &[Ty], blocks: &[Option<Block>]) -> Op {
        let attributes = model.interned_attributes();
        self.insert(Op::create((&model.name(), self.loc()), operands, results, &attributes, blocks))
    }
}

/// An op under construction.
#[must_use]
pub struct NewOp<'b> {
    builder: &'b Builder,
    kind: Kind,
    operands: Vec<Value>,
    attributes: Vec<(&'static str, Attr)>,
    blocks: Vec<Option<Block>>,
}

impl NewOp<'_> {
    pub fn ctx(&self) -> Ctx {
        self.builder.ctx()
    }

    pub fn with(mut self, name: &'static str, value: impl Field) -> Self {
        self.attributes.extend(value.write(self.builder.ctx()).map(|attr| (name, attr)));
        self
    }

    /// Adds a region: one block, or none.
    pub fn region(mut self, block: impl Into<Option<Block>>) -> Self {
        self.blocks.push(block.into());
        self
    }

    pub fn results(self, types: &[Ty]) -> Op {
        let b = self.builder;
        let intern = |&(name, value)| (Name::new(b.context.get(), name), value);
        let attributes: Vec<_> = self.attributes.iter().map(intern).collect();
        b.insert(Op::create((self.kind.into(), b.loc()), &self.operands, types, &attributes, &self.blocks))
    }

    /// Finishes an op with no result.
    pub fn done(self) -> Op {
        self.results(&[])
    }

    /// Finishes an op with one result.
    pub fn value(self, ty: Ty) -> Value {
        self.results(&[ty]).result()
    }

    /// As [`NewOp::value`], for an op that depends on its operands alone.
    pub fn pure(self, ty: Ty) -> Value {
        let builder = self.builder;
        if !builder.reuses_values() {
            return self.value(ty);
        }
        let (operands, attributes) = (self.operands.clone(), self.attributes.clone());
        let expression = Expression::Described { kind: self.kind, operands, attributes, ty };
        builder.find(&expression).unwrap_or_else(|| builder.remember(expression, self.value(ty)))
    }
}
