use super::typed_ops;
use crate::{Attr, Axis, Dependency, Function, Kind, Op, Padding, Rounding, Update, Value, ViewType};

typed_ops! {
    Entry() { sym_name: String }
    Global() { sym_name: String, value: Attr, alignment: Option<i64> }
    AddressOf() { global: Attr }
    Alloca() { count: i64, alignment: Option<i64>, is_global: bool }
    BlockId() { axis: Axis }
    NumBlocks() { axis: Axis }
    Assume(source: Value) {
        divisor: Option<i64>, every: Option<usize>, along: Option<usize>, min: Option<i64>, max: Option<i64>,
        same: Option<Vec<usize>>
    }
    Permute(source: Value) { order: Vec<usize> }
    Extract(source: Value, indices: Vec<Value>) {}
    Insert(part: Value, whole: Value, indices: Vec<Value>) {}
    Cat(lhs: Value, rhs: Value) { dim: usize }
    Fp(inputs: Vec<Value>) { function: Function, rounding: Option<Rounding>, ftz: bool }
    Convert(source: Value) { rounding: Option<Rounding>, is_unsigned: bool }
    Mma(lhs: Value, rhs: Value, acc: Value, scales: Vec<Value>) { fast_acc: bool, lhs_unsigned: bool, rhs_unsigned: bool }
    Reduce(sources: Vec<Value>) { dim: usize, identities: Vec<Attr> }
    Scan(sources: Vec<Value>) { dim: usize, identities: Vec<Attr>, reverse: bool }
    View(base: Value, extents: Vec<Value>, strides: Vec<Value>) { padding: Option<Padding> }
    Load segmented (view: Value, indices: Vec<Value>, after: Option<Value>) { steps: Option<Vec<usize>> }
    Store segmented (view: Value, indices: Vec<Value>, tile: Value, after: Option<Value>) { steps: Option<Vec<usize>> }
    Gather segmented (pointers: Value, mask: Option<Value>, other: Option<Value>, after: Option<Value>) {}
    Scatter segmented (pointers: Value, mask: Option<Value>, tile: Value, after: Option<Value>) {}
    Atomic segmented (pointers: Value, mask: Option<Value>, tile: Value, after: Option<Value>) { update: Update }
    CompareExchange segmented (pointers: Value, mask: Option<Value>, expected: Value, tile: Value, after: Option<Value>) {}
    Multimem segmented (pointers: Value, mask: Option<Value>, tile: Option<Value>, after: Option<Value>) {
        update: Option<Update>
    }
    GridDependency(after: Option<Value>) { action: Dependency }
    Print segmented (values: Vec<Value>, after: Option<Value>) { format: String }
    Assert(condition: Value) { message: String }
}

impl Entry {
    pub fn all_in(module: Op) -> Vec<Entry> {
        module.body().ops().into_iter().filter_map(Op::cast).collect()
    }
}

impl Global {
    pub fn is_private(self) -> bool {
        self.get("is_private")
    }

    pub fn set_private(self, is_private: bool) {
        self.set("is_private", is_private);
    }

    pub fn is_zero(self) -> bool {
        self.value().as_numbers().is_some_and(|numbers| numbers == [0])
    }
}

impl AddressOf {
    /// The global of that name in the enclosing module.
    pub fn target(self) -> Option<Global> {
        let module = self.ancestry().find(|op| op.kind() == Kind::Module)?;
        let name = self.ctx().string(&self.global().as_string()?);
        module.body().ops().into_iter().find(|op| op.attribute("sym_name") == Some(name))?.cast()
    }
}

impl View {
    /// The op that made a verified view.
    pub fn of(view: Value) -> View {
        view.def().and_then(Op::cast).expect("a view comes straight from tile.view")
    }

    pub fn ty(self) -> ViewType {
        self.result().ty().as_view().expect("tile.view gives a view")
    }
}

impl Mma {
    /// Positions among the operands, which are the same in `sched.mma`. The two operands come before these.
    pub const ACCUMULATOR: usize = 2;
    pub const FIRST_SCALE: usize = 3;
}

impl Load {
    /// The elements between the starts of neighbouring tiles, along each dimension.
    pub fn tile_steps(self) -> Vec<usize> {
        self.steps().unwrap_or_else(|| self.result().ty().shape())
    }
}

impl Store {
    /// How the store combines each element with what is there, if it does.
    pub fn update(self) -> Option<Update> {
        self.get("update")
    }

    /// As [`Load::tile_steps`].
    pub fn tile_steps(self) -> Vec<usize> {
        self.steps().unwrap_or_else(|| self.tile().ty().shape())
    }
}
