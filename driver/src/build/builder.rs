//! What keeps the builder safe.
//!
//! MLIR's handles never leave this module's table: callers hold indices into it. A handle is struck out before its op
//! can be erased, and no index is given twice. Callers only ever borrow the builder, so it cannot outlive its module.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use tilewright_ir::ops::{Entry, Global};
use tilewright_ir::{self as ir, Block, Kind, Op, Session, Ty};

use super::{Result, caller, ensure};
use crate::{Diagnostic, Element, HintOverride, Position, Severity};

/// The deepest nesting of regions, as in bytecode.
const MAX_DEPTH: usize = 128;

/// A scalar, a tile, a view or a token. It is valid in the entry that made it, until the region that made it ends;
/// any other use is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    builder: u64,
    index: usize,
}

/// Writes one kernel. Its methods take `&self`, so calls nest, and the closures of loops and branches capture it.
pub struct Builder {
    id: u64,
    session: Rc<Session>,
    entry: Op,
    /// The entry's block, then that of each open region.
    blocks: RefCell<Vec<Block>>,
    values: RefCell<Vec<Option<ir::Value>>>,
    position: Cell<Option<ir::Loc>>,
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Builder").field("entry", &Entry(self.entry).sym_name()).finish_non_exhaustive()
    }
}

impl Builder {
    pub(super) fn new(session: Rc<Session>, module: Op, name: &str, at: Option<Position>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let body = Block::new(&[], module.loc());
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            session,
            entry: Entry::build(&ir::Builder::at_end(module.body(), module.loc()), name.into()).region(body).done(),
            blocks: vec![body].into(),
            values: RefCell::default(),
            position: at.map(|_| module.loc()).into(),
        }
    }

    /// The verified entry, as text.
    pub(super) fn finish(self) -> Result<String> {
        ir::Builder::at_end(self.entry.body(), self.entry.loc()).op(Kind::Return, &[]).done();
        self.session.verify(self.entry)?;
        Ok(self.entry.text(true))
    }

    /// Gives all that `build` makes this position, in place of the Rust line of each call. The innermost one wins.
    pub fn at<T>(&self, position: &Position, build: impl FnOnce() -> T) -> T {
        let outer = self.position.replace(Some(self.loc(position)));
        let _restore = scopeguard::guard((), |()| self.position.set(outer));
        build()
    }

    /// Adds a number to the kernel's parameters.
    #[track_caller]
    pub fn parameter(&self, element: Element) -> Result<Value> {
        let call = self.call();
        Ok(call.give(self.entry.body().add_argument(call.ctx().number(element), call.loc())))
    }

    /// Adds a pointer to the kernel's parameters.
    #[track_caller]
    pub fn pointer_parameter(&self, pointee: Element) -> Result<Value> {
        let call = self.call();
        Ok(call.give(self.entry.body().add_argument(call.ctx().number(pointee).pointer_to(), call.loc())))
    }

    /// Puts a hint on the kernel, as `--hint` spells it: `occupancy=2`, or `sm_90.num_cta_in_cga=4`.
    #[track_caller]
    pub fn hint(&self, hint: &str) -> Result<()> {
        self.call().hints(&[hint.into()], Kind::Entry)?.iter().for_each(|hint| hint.add_to(self.entry));
        Ok(())
    }

    /// The shape of a tile or scalar.
    #[track_caller]
    pub fn shape(&self, value: Value) -> Result<Vec<usize>> {
        Ok(self.call().data(value)?.ty().shape())
    }

    /// The type of the numbers in a tile or scalar, or of those that a view or pointers reach.
    #[track_caller]
    pub fn element(&self, value: Value) -> Result<Element> {
        let call = self.call();
        let ty = call.get(value)?.ty();
        let holder = ty.as_view().map(|view| view.element).or(ty.pointee()).unwrap_or(ty);
        holder.element().ok_or_else(|| call.error("a token has no elements"))
    }

    pub(super) fn global(&self, name: &str) -> Option<Global> {
        let module = self.entry.parent()?;
        module.body().ops().into_iter().filter_map(Op::cast::<Global>).find(|global| global.sym_name() == name)
    }

    fn loc(&self, position: &Position) -> ir::Loc {
        self.session.ctx().loc(&position.file, position.line, position.column)
    }

    #[track_caller]
    pub(super) fn call(&self) -> Call<'_> {
        let (caller, block) = (caller(), *self.blocks.borrow().last().expect("the entry's block stays open"));
        let loc = self.position.get().unwrap_or_else(|| self.loc(&caller));
        Call { owner: self, ir: ir::Builder::at_end(block, loc) }
    }
}

/// One call of a public method: where it builds, and the position that it blames.
pub(super) struct Call<'b> {
    owner: &'b Builder,
    ir: ir::Builder,
}

impl Deref for Call<'_> {
    type Target = ir::Builder;

    fn deref(&self) -> &ir::Builder {
        &self.ir
    }
}

impl Call<'_> {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Error, position: self.loc().position(), message: message.into() }
    }

    pub fn get(&self, value: Value) -> Result<ir::Value> {
        ensure!(value.builder == self.owner.id, self, "this value belongs to another entry or program");
        let found = self.owner.values.borrow()[value.index];
        found.ok_or_else(|| self.error("this value was made in a loop, branch or combiner that has ended"))
    }

    pub fn all(&self, values: &[Value]) -> Result<Vec<ir::Value>> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub fn optional(&self, value: Option<Value>) -> Result<Option<ir::Value>> {
        value.map(|value| self.get(value)).transpose()
    }

    /// A scalar or tile, of numbers or pointers.
    pub fn data(&self, value: Value) -> Result<ir::Value> {
        let value = self.get(value)?;
        ensure!(value.ty().representation().is_some(), self, "expected a tile or scalar, not {}", value.ty());
        Ok(value)
    }

    /// A scalar or tile of numbers, and their type.
    pub fn numbers(&self, value: Value) -> Result<(ir::Value, Element)> {
        let value = self.get(value)?;
        let element = value.ty().element().ok_or_else(|| self.error(format!("expected numbers, not {}", value.ty())));
        Ok((value, element?))
    }

    /// The elements of `model` in a shape that MLIR can hold. The verifier has the limits of a tile.
    pub fn shaped(&self, model: Ty, shape: &[usize]) -> Result<Ty> {
        let is_regular = shape.iter().all(|size| size.is_power_of_two());
        ensure!(is_regular, self, "a tile's dimensions are powers of two, unlike {shape:?}");
        let size = shape.iter().copied().fold(1, usize::saturating_mul);
        ensure!(u32::try_from(size).is_ok(), self, "a tile of shape {shape:?} is too large");
        Ok(model.with_shape(shape))
    }

    pub fn hints(&self, texts: &[String], carrier: Kind) -> Result<Vec<HintOverride>> {
        let parse = |text: &String| {
            let hint: HintOverride = text.parse().map_err(|cause: String| self.error(cause))?;
            ensure!(hint.applies_to(carrier), self, "`{carrier}` does not take the hint `{hint}`");
            Ok(hint)
        };
        texts.iter().map(parse).collect()
    }

    /// Keeps a new op if its verifier accepts it.
    pub fn verified(&self, op: Op) -> Result<Op> {
        self.owner.session.verify(op).inspect_err(|_| op.erase())?;
        Ok(op)
    }

    pub fn give(&self, value: ir::Value) -> Value {
        let mut values = self.owner.values.borrow_mut();
        values.push(Some(value));
        Value { builder: self.owner.id, index: values.len() - 1 }
    }

    pub fn give_all(&self, values: Vec<ir::Value>) -> Vec<Value> {
        values.into_iter().map(|value| self.give(value)).collect()
    }

    /// Finishes and verifies an op with one result.
    pub fn result(&self, op: ir::NewOp, ty: Ty) -> Result<Value> {
        Ok(self.give(self.verified(op.results(&[ty]))?.result()))
    }

    /// Lets a caller's closure fill a block, which ends in `terminator` of what it gives.
    pub fn region(
        &self,
        arguments: &[Ty],
        terminator: Kind,
        fill: impl FnOnce(&[Value]) -> Result<Vec<Value>>,
    ) -> Result<Region> {
        let Builder { blocks, values, entry, .. } = self.owner;
        ensure!(blocks.borrow().len() <= MAX_DEPTH, self, "regions are nested more than {MAX_DEPTH} deep");
        let (block, first) = (Block::new(arguments, self.loc()), values.borrow().len());
        let region = Region { scaffold: self.op(Kind::If, &[]).region(block).done() };
        blocks.borrow_mut().push(block);
        // Even after a panic, this runs before `region` erases its ops. Only parameters outlive it.
        let _close = scopeguard::guard((), |()| {
            blocks.borrow_mut().pop();
            for slot in &mut values.borrow_mut()[first..] {
                slot.take_if(|value| value.block() != entry.body());
            }
        });
        let yielded = self.all(&fill(&self.give_all(block.arguments()))?)?;
        self.refuse_views(&yielded)?;
        ir::Builder::at_end(block, self.loc()).op(terminator, &yielded).done();
        Ok(region)
    }

    pub fn refuse_views(&self, values: &[ir::Value]) -> Result<()> {
        let has_view = values.iter().any(|value| value.ty().as_view().is_some());
        ensure!(!has_view, self, "no loop or branch carries a view: carry its pointer and sizes");
        Ok(())
    }
}

/// A filled block. Until an op takes it, a scaffold holds it in the entry, where the verifier can see what dominates it.
pub(super) struct Region {
    scaffold: Op,
}

impl Region {
    pub fn yielded(&self) -> Vec<Ty> {
        types(&self.scaffold.body().terminator().operands())
    }

    pub fn into_block(self) -> Block {
        self.scaffold.take_blocks()[0].expect("a scaffold has one block")
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.scaffold.erase();
    }
}

pub(super) fn types(values: &[ir::Value]) -> Vec<Ty> {
    values.iter().map(|value| value.ty()).collect()
}
