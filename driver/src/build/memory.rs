//! Views, pointers, accesses and tokens.

use tilewright_ir::ops::{AddressOf, Alloca, Atomic, CompareExchange, Gather, Load, Multimem, Scatter, Store, View};
use tilewright_ir::{self as ir, Kind, NewOp, Ty, ViewType};

use super::builder::Call;
use super::{Builder, Result, Value, ensure, mirrored};
use crate::Element;

mirrored! {
    /// What a load gives outside a view's extents.
    Padding { Zero, NegZero, Nan, PosInf, NegInf, }

    /// How an access synchronises with other blocks, as in C++.
    Order { Relaxed, Acquire, Release, AcqRel, }

    /// Who an ordered access synchronises with.
    Scope { Block, Device, System, }

    /// An atomic update. All take `i32` and `i64`.
    Update {
        And,
        Or,
        Xor,
        /// Also takes `f16`, `bf16`, `f32` and `f64`.
        Add,
        Max,
        Min,
        /// The unsigned maximum.
        Umax,
        /// The unsigned minimum.
        Umin,
        /// Also takes `f32` and `f64`.
        Exchange,
    }
}

/// Options of a memory access. One that the access cannot have is an error.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Access {
    after: Vec<Value>,
    mask: Option<Value>,
    other: Option<Value>,
    steps: Option<Vec<usize>>,
    order: Option<(Order, Scope)>,
    hints: Vec<String>,
}

impl Access {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a token to wait for. Accesses that no chain of tokens joins may happen in either order.
    pub fn after(mut self, token: Value) -> Self {
        self.after.push(token);
        self
    }

    /// Leaves out the pointers where this `i1` tile is false.
    pub fn mask(self, mask: Value) -> Self {
        Self { mask: Some(mask), ..self }
    }

    /// What a gather gives where the mask is false. Without it, those elements are unspecified.
    pub fn other(self, tile: Value) -> Self {
        Self { other: Some(tile), ..self }
    }

    /// The elements between the starts of a view's neighbouring tiles, in place of the tile's shape.
    pub fn steps(self, steps: &[usize]) -> Self {
        Self { steps: Some(steps.into()), ..self }
    }

    /// By default, atomics are relaxed on the device, and other accesses synchronise with nobody.
    pub fn order(self, order: Order, scope: Scope) -> Self {
        Self { order: Some((order, scope)), ..self }
    }

    /// Adds a hint, as `--hint` spells it: `latency=4`, or `sm_90.allow_tma=false`.
    pub fn hint(mut self, hint: &str) -> Self {
        self.hints.push(hint.into());
        self
    }
}

impl Builder {
    /// Describes an array by its base pointer, extents and strides. These are all `i32` or all `i64`, as the indices
    /// must then be, and count elements. Without padding, what a load gives outside the extents is unspecified.
    #[track_caller]
    pub fn view(&self, base: Value, extents: &[Value], strides: &[Value], padding: Option<Padding>) -> Result<Value> {
        let call = self.call();
        let ((base, pointees), extents, strides) = (call.pointers(base)?, call.all(extents)?, call.all(strides)?);
        let (rank, index) = (extents.len(), extents.first().map_or(call.ctx().integer(32), |extent| extent.ty()));
        ensure!(strides.len() == rank, call, "there are {rank} extents, but {} strides", strides.len());
        let ty = ViewType { rank, element: pointees.scalar(), index };
        call.result(View::build(&call, base, extents, strides, padding.map(Padding::internal)), ty.into())
    }

    /// Reads one tile of a view, and gives it and a token. Indices count tiles, not elements.
    #[track_caller]
    pub fn load(&self, view: Value, indices: &[Value], shape: &[usize], access: Access) -> Result<(Value, Value)> {
        let call = self.call();
        let ((view, element), indices) = (call.indexed(view, indices.len())?, call.all(indices)?);
        let op = Load::build(&call, view, indices, call.after(&access)?, access.steps.clone());
        call.read(op, Kind::Load, call.shaped(element, shape)?, &access)
    }

    /// Writes one tile of a view, but for the elements outside its extents. Gives a token.
    #[track_caller]
    pub fn store(&self, view: Value, indices: &[Value], tile: Value, access: Access) -> Result<Value> {
        let call = self.call();
        let ((view, _), indices) = (call.indexed(view, indices.len())?, call.all(indices)?);
        let op = Store::build(&call, view, indices, call.data(tile)?, call.after(&access)?, access.steps.clone());
        Ok(call.access(op, Kind::Store, &[], &access)?[0])
    }

    /// As [`Self::store`], but combines each element atomically with what is there. The order is relaxed.
    #[track_caller]
    pub fn update(&self, update: Update, view: Value, indices: &[Value], tile: Value, access: Access) -> Result<Value> {
        let call = self.call();
        let ((view, _), indices) = (call.indexed(view, indices.len())?, call.all(indices)?);
        let op = Store::build(&call, view, indices, call.data(tile)?, call.after(&access)?, access.steps.clone());
        Ok(call.access(op.with("update", update.internal()), Kind::Store, &[], &access)?[0])
    }

    /// Advances pointers by signed numbers of elements, of the same shape.
    #[track_caller]
    pub fn offset(&self, pointers: Value, offsets: Value) -> Result<Value> {
        let call = self.call();
        let (pointers, _) = call.pointers(pointers)?;
        call.result(call.op(Kind::Offset, &[pointers, call.data(offsets)?]), pointers.ty())
    }

    /// Reads through pointers, and gives the tile and a token.
    #[track_caller]
    pub fn gather(&self, pointers: Value, access: Access) -> Result<(Value, Value)> {
        let call = self.call();
        let (pointers, ty) = call.pointers(pointers)?;
        let other = access.other.map(|other| call.typed("`other`", other, ty)).transpose()?;
        let op = Gather::build(&call, pointers, call.mask(&access, ty)?, other, call.after(&access)?);
        call.read(op, Kind::Gather, ty, &access)
    }

    /// Writes through pointers, and gives a token. Of elements with one address, any one wins.
    #[track_caller]
    pub fn scatter(&self, pointers: Value, tile: Value, access: Access) -> Result<Value> {
        let call = self.call();
        let (pointers, ty) = call.pointers(pointers)?;
        let (mask, tile) = (call.mask(&access, ty)?, call.typed("the tile", tile, ty)?);
        let op = Scatter::build(&call, pointers, mask, tile, call.after(&access)?);
        Ok(call.access(op, Kind::Scatter, &[], &access)?[0])
    }

    /// Updates each addressed element atomically, and gives the old values and a token.
    #[track_caller]
    pub fn atomic(&self, update: Update, pointers: Value, tile: Value, access: Access) -> Result<(Value, Value)> {
        let call = self.call();
        let (pointers, ty) = call.pointers(pointers)?;
        let (mask, tile) = (call.mask(&access, ty)?, call.typed("the tile", tile, ty)?);
        let op = Atomic::build(&call, pointers, mask, tile, call.after(&access)?, update.internal());
        call.read(op, Kind::Atomic, ty, &access)
    }

    /// Atomically writes `tile` where memory has the bits of `expected`, and gives the old values and a token.
    #[track_caller]
    pub fn compare_exchange(
        &self,
        pointers: Value,
        expected: Value,
        tile: Value,
        access: Access,
    ) -> Result<(Value, Value)> {
        let call = self.call();
        let (pointers, ty) = call.pointers(pointers)?;
        let (expected, tile) = (call.typed("`expected`", expected, ty)?, call.typed("the tile", tile, ty)?);
        let op = CompareExchange::build(&call, pointers, call.mask(&access, ty)?, expected, tile, call.after(&access)?);
        call.read(op, Kind::CompareExchange, ty, &access)
    }

    /// Reads every copy behind multicast pointers, and gives their combination and a token. Needs sm_90 or later.
    #[track_caller]
    pub fn multimem_load(&self, combine: Update, pointers: Value, access: Access) -> Result<(Value, Value)> {
        self.call().multimem(pointers, None, Some(combine), &access)
    }

    /// Writes to every copy behind multicast pointers, and gives a token. Needs sm_90 or later.
    #[track_caller]
    pub fn multimem_store(&self, pointers: Value, tile: Value, access: Access) -> Result<Value> {
        Ok(self.call().multimem(pointers, Some(tile), None, &access)?.1)
    }

    /// As [`Self::multimem_store`], but combines each element atomically with what each copy holds.
    #[track_caller]
    pub fn multimem_update(&self, update: Update, pointers: Value, tile: Value, access: Access) -> Result<Value> {
        Ok(self.call().multimem(pointers, Some(tile), Some(update), &access)?.1)
    }

    /// A pointer to the first element of one of the program's [globals](super::Program::global).
    #[track_caller]
    pub fn address_of(&self, name: &str) -> Result<Value> {
        let call = self.call();
        let global = self.global(name).ok_or_else(|| call.error(format!("the program has no global `{name}`")))?;
        call.result(AddressOf::build(&call, call.ctx().symbol(name)), global.value().ty().scalar().pointer_to())
    }

    /// A pointer to `count` uninitialised elements, which last until the enclosing region ends. Only this block may
    /// use them, unless the scope is wider than [`Scope::Block`].
    #[track_caller]
    pub fn alloca(&self, element: Element, count: u32, scope: Scope) -> Result<Value> {
        let call = self.call();
        let op = Alloca::build(&call, count.into(), None, scope != Scope::Block);
        call.result(op, call.ctx().number(element).pointer_to())
    }

    /// A token that follows all of these. With none, it follows nothing, and can start a loop's chain.
    #[track_caller]
    pub fn join(&self, tokens: &[Value]) -> Result<Value> {
        let call = self.call();
        Ok(call.give(call.join(&call.tokens(tokens)?)))
    }
}

impl Call<'_> {
    /// Pointers, and the type of what they reach together.
    fn pointers(&self, value: Value) -> Result<(ir::Value, Ty)> {
        let value = self.get(value)?;
        let pointee =
            value.ty().pointee().ok_or_else(|| self.error(format!("expected pointers, not {}", value.ty())))?;
        Ok((value, value.ty().with_scalar(pointee)))
    }

    fn multimem(
        &self,
        pointers: Value,
        tile: Option<Value>,
        update: Option<Update>,
        access: &Access,
    ) -> Result<(Value, Value)> {
        let (pointers, ty) = self.pointers(pointers)?;
        let tile = tile.map(|tile| self.typed("the tile", tile, ty)).transpose()?;
        let (mask, after) = (self.mask(access, ty)?, self.after(access)?);
        let op = Multimem::build(self, pointers, mask, tile, after, update.map(Update::internal));
        self.read(op, Kind::Multimem, ty, access)
    }

    /// A view of this rank, and its element.
    fn indexed(&self, value: Value, count: usize) -> Result<(ir::Value, Ty)> {
        let value = self.get(value)?;
        let view = value.ty().as_view().ok_or_else(|| self.error(format!("expected a view, not {}", value.ty())))?;
        ensure!(view.rank == count, self, "the view has rank {}, but there are {count} indices", view.rank);
        Ok((value, view.element))
    }

    fn typed(&self, what: &str, value: Value, wanted: Ty) -> Result<ir::Value> {
        let value = self.get(value)?;
        ensure!(value.ty() == wanted, self, "{what} must have type {wanted}, not {}", value.ty());
        Ok(value)
    }

    fn tokens(&self, tokens: &[Value]) -> Result<Vec<ir::Value>> {
        tokens.iter().map(|&token| self.typed("a token", token, self.ctx().token())).collect()
    }

    fn mask(&self, access: &Access, tile: Ty) -> Result<Option<ir::Value>> {
        access.mask.map(|mask| self.typed("the mask", mask, tile.with_scalar(self.ctx().integer(1)))).transpose()
    }

    fn after(&self, access: &Access) -> Result<Option<ir::Value>> {
        let tokens = self.tokens(&access.after)?;
        Ok(if tokens.len() > 1 { Some(self.join(&tokens)) } else { tokens.first().copied() })
    }

    fn read(&self, op: NewOp, kind: Kind, tile: Ty, access: &Access) -> Result<(Value, Value)> {
        self.access(op, kind, &[tile], access).map(|results| (results[0], results[1]))
    }

    /// Finishes an access that gives these tiles and then a token.
    fn access(&self, op: NewOp, kind: Kind, tiles: &[Ty], access: &Access) -> Result<Vec<Value>> {
        let has_view = matches!(kind, Kind::Load | Kind::Store);
        ensure!(!has_view || access.mask.is_none(), self, "`{kind}` takes no mask: the view's extents bound it");
        ensure!(has_view || access.steps.is_none(), self, "`{kind}` takes no steps");
        ensure!(kind == Kind::Gather || access.other.is_none(), self, "`{kind}` takes no `other`");
        let (hints, (order, scope)) = (self.hints(&access.hints, kind)?, access.order.unzip());
        let op = op.ordered(order.map(Order::internal), scope.map(Scope::internal));
        let op = self.verified(op.results(&[tiles, &[self.ctx().token()]].concat()))?;
        hints.iter().for_each(|hint| hint.add_to(op));
        Ok(self.give_all(op.results()))
    }
}
