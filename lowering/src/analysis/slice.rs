//! Backward slices: the part of a program that some values depend on, and copies of just that part.
//!
//! The load warp's program is such a copy. The slice of the load below has the loop and `%at`, but not the sum:
//!
//! ```text
//! for ... iter_args(%at, %sum) {           for ... iter_args(%at) {
//!   %tile = load %view[%at]                  %tile = load %view[%at]
//!   yield %at + 2, %sum + %tile              yield %at + 2
//! }                                        }
//! ```

use rustc_hash::FxHashSet;
use tilewright_ir::ops::{For, If, While};
use tilewright_ir::{Block, Builder, Kind, Mapping, Op, Value};

use super::{flow, tokens};

/// Ops and values within `scope`. A loop or branch in the slice carries only the values in the slice.
pub struct Slice {
    scope: Op,
    /// Whether the slice takes a value as it comes, and does not compute it.
    takes_as_given: fn(Value) -> bool,
    pub ops: FxHashSet<Op>,
    pub values: FxHashSet<Value>,
    /// The values that it needs and takes as given. It has the loops and branches around those that are no tokens.
    pub given: FxHashSet<Value>,
}

impl Slice {
    fn empty(scope: Op, takes_as_given: fn(Value) -> bool) -> Self {
        let (ops, values, given) = Default::default();
        Self { scope, takes_as_given, ops, values, given }
    }

    /// What it takes to compute these values.
    pub fn of_values(scope: Op, values: Vec<Value>) -> Self {
        let mut slice = Self::empty(scope, |_| false);
        slice.add_values(values);
        slice
    }

    /// What it takes to run these ops as often as they run now.
    pub fn of_ops(scope: Op, ops: impl IntoIterator<Item = Op>) -> Self {
        Self::of_ops_given(scope, ops, |_| false)
    }

    /// The same, if some values come from elsewhere.
    pub fn of_ops_given(scope: Op, ops: impl IntoIterator<Item = Op>, takes_as_given: fn(Value) -> bool) -> Self {
        let mut slice = Self::empty(scope, takes_as_given);
        slice.add_ops(ops);
        slice
    }

    pub fn add_ops(&mut self, ops: impl IntoIterator<Item = Op>) {
        let mut pending = Vec::new();
        for op in ops {
            self.add_op(op, &mut pending);
        }
        self.add_values(pending);
    }

    /// Adds an op, and the loops and branches around it. The values that they need join `pending`.
    fn add_op(&mut self, op: Op, pending: &mut Vec<Value>) {
        for op in op.ancestry().take_while(|&op| op != self.scope) {
            if !self.ops.insert(op) {
                return;
            }
            pending.extend(needed_to_run(op));
        }
    }

    /// Adds these values and all that they depend on.
    fn add_values(&mut self, mut pending: Vec<Value>) {
        while let Some(value) = pending.pop() {
            if !self.scope.encloses(value) {
                continue;
            }
            if (self.takes_as_given)(value) {
                self.given.insert(value);
                if !value.ty().is_token() {
                    self.add_op(value.block().parent(), &mut pending);
                }
                continue;
            }
            if !self.values.insert(value) {
                continue;
            }
            self.add_op(flow::owner(value), &mut pending);
            for (user, position) in flow::sources(value) {
                pending.push(user.operand(position));
                // A loop cannot keep a block argument without the matching result, or the other way round.
                pending.extend(flow::destinations(user, position));
            }
        }
    }

    /// Copies the slice's ops in this block, but not the terminator.
    pub fn copy_block(&self, b: &Builder, block: Block, mapping: &mut Mapping) {
        for op in block.ops().into_iter().filter(|op| self.ops.contains(op)) {
            if op.kind().is_control_flow() {
                self.copy_control_flow(b, op, mapping);
            } else {
                b.copy(op, mapping);
            }
        }
    }

    fn copy_control_flow(&self, b: &Builder, op: Op, mapping: &mut Mapping) {
        let mut blocks = Vec::new();
        for region in op.regions() {
            blocks.push(region.map(|block| self.copy_region(b, block, mapping)));
        }
        let mut results = op.results();
        results.retain(|result| self.values.contains(result));
        let result_types: Vec<_> = results.iter().map(|result| result.ty()).collect();

        b.set_loc(op.loc());
        let copy = b.like(op, &self.kept_operands(op, mapping), &result_types, &blocks);
        mapping.extend(results.into_iter().zip(copy.results()));
    }

    fn copy_region(&self, b: &Builder, block: Block, mapping: &mut Mapping) -> Block {
        let copy = Block::new(&[], block.parent().loc());
        for argument in block.arguments() {
            let is_counter = flow::sources(argument).is_empty();
            if is_counter || self.values.contains(&argument) {
                mapping.insert(argument, copy.add_argument(argument.ty(), argument.loc()));
            }
        }
        b.inside(copy, || {
            self.copy_block(b, block, mapping);
            b.like(block.terminator(), &self.kept_operands(block.terminator(), mapping), &[], &[]);
        });
        copy
    }

    /// The copies of the operands of a loop, branch or terminator, less those that it passes to values not kept.
    fn kept_operands(&self, op: Op, mapping: &Mapping) -> Vec<Value> {
        let mut kept = Vec::new();
        for (position, operand) in op.operands().into_iter().enumerate() {
            if flow::destinations(op, position).first().is_none_or(|value| self.values.contains(value)) {
                kept.push(mapped(mapping, operand));
            }
        }
        kept
    }
}

/// A loop or branch needs only what steers it. Any other op needs its operands, and whatever its regions use.
fn needed_to_run(op: Op) -> Vec<Value> {
    match op.kind() {
        Kind::For => vec![For(op).lower(), For(op).upper(), For(op).step()],
        Kind::While => vec![While(op).test().condition()],
        Kind::If => vec![If(op).condition()],
        _ => std::iter::once(op).chain(op.walk()).flat_map(Op::operands).collect(),
    }
}

/// The copy of a value, or the value itself if it was defined outside what was copied.
pub fn mapped(mapping: &Mapping, value: Value) -> Value {
    mapping.get(&value).copied().unwrap_or(value)
}

/// Whether a warp can run this op alone, and get what every other warp gets. Only an opening wait may have to come first.
pub fn is_uniform(op: Op) -> bool {
    use Kind::*;
    if op.results().iter().any(|result| result.ty().size() != 1) {
        return false;
    }
    match op.kind() {
        Constant | Poison | Splat | Iota | View | Join | AddressOf => true,
        BlockId | NumBlocks | ClusterRank | BlockRange => true,
        Load | Gather => tokens::is_unordered(op) && !tokens::is_stored_to(tokens::array_of(op.operand(0))),
        kind => flow::is_pointwise(kind),
    }
}

/// The ops that compute these values, if they could all run at the very start of the kernel.
pub fn launch_constant(mut pending: Vec<Value>) -> Option<FxHashSet<Op>> {
    let is_outermost = |block: Block| matches!(block.parent().kind(), Kind::Entry | Kind::Roles);
    let waits = |op: Op| tokens::predecessors(op).any(|earlier| earlier.kind() == Kind::GridDependency);
    let mut ops = FxHashSet::default();
    while let Some(value) = pending.pop() {
        match value.def() {
            // A parameter of the kernel.
            None if is_outermost(value.block()) => {}
            Some(op) if is_uniform(op) && !waits(op) && (is_outermost(op.block()) || !may_fault(op)) => {
                if ops.insert(op) {
                    pending.extend(op.operands());
                }
            }
            _ => return None,
        }
    }
    Some(ops)
}

/// A condition around such an op may be all that keeps a load in bounds, or a divisor from zero.
pub fn may_fault(op: Op) -> bool {
    use Kind::*;
    op.kind().is_access() || matches!(op.kind(), DivSI | DivUI | CeilDivSI | CeilDivUI | FloorDivSI | RemSI | RemUI)
}
