//! Stores that give each address to the same thread every time that they run. Program order then orders such a store
//! after itself, and it needs no barrier.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use tilewright_ir::ops::{BulkStore, Entry, Store};
use tilewright_ir::{Element, Kind, Op, Value};

use crate::analysis::facts::Facts;
use crate::analysis::{flow, slice, tokens};

pub struct OwnElements {
    entry: Entry,
    /// Few kernels need them.
    facts: OnceCell<Facts>,
}

impl OwnElements {
    pub fn of(entry: Entry) -> Self {
        Self { entry, facts: OnceCell::new() }
    }

    /// For a store through a view, this holds only if no two elements of the view have one address.
    ///
    /// A release does not qualify: whoever sees one of its elements must also see what every other thread stored before.
    pub fn are_kept_by(&self, op: Op) -> bool {
        let is_of_fixed_tiles = |steps: Vec<usize>, tile: Value| {
            steps == tile.ty().shape() && slice::launch_constant(vec![op.operand(0)]).is_some()
        };
        tokens::is_plain_write(op)
            && match op.kind() {
                Kind::Store => is_of_fixed_tiles(Store(op).tile_steps(), Store(op).tile()),
                Kind::BulkStore => is_of_fixed_tiles(BulkStore(op).steps(), BulkStore(op).tile()),
                _ => self.moves_by_whole_tiles(op),
            }
    }

    /// Whether a scatter writes consecutive elements, whose start moves only by multiples of their number.
    fn moves_by_whole_tiles(&self, scatter: Op) -> bool {
        let Some(outermost) = flow::enclosing_loops(scatter).last() else { return false };
        let facts = self.facts.get_or_init(|| Facts::of(self.entry));
        let size = scatter.operand(0).ty().size();
        let is_uniform = |term: Value| facts.get(term).same as usize == size - 1;
        let (uniform, others): (Vec<_>, Vec<_>) = terms(scatter.operand(0)).into_iter().partition(|&it| is_uniform(it));
        let counts_through_tile = |term: Value| 1 << facts.get(term).run.len() == size;
        matches!(others[..], [term] if counts_through_tile(term))
            && uniform.into_iter().all(|term| facts.divisor(term) >= size || is_invariant(term, outermost))
    }
}

/// The pointer and the numbers of elements that add up to an address. A narrower sum could wrap around, so it stays whole.
fn terms(address: Value) -> Vec<Value> {
    /// Front ends add a few terms. The limit stops the search from walking a long chain.
    const MOST_TERMS: usize = 16;
    let (mut terms, mut pending) = (Vec::new(), vec![address]);
    while let Some(value) = pending.pop() {
        let is_wide_sum = |op: &Op| {
            op.kind() == Kind::Offset || op.kind() == Kind::AddI && value.ty().element() == Some(Element::I64)
        };
        match value.def().filter(is_wide_sum).filter(|_| terms.len() + pending.len() < MOST_TERMS) {
            Some(sum) => pending.extend(sum.operands()),
            None => terms.push(value),
        }
    }
    terms
}

/// Whether a value is the same in all iterations of a loop, though it may be computed inside.
fn is_invariant(value: Value, around: Op) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![value]);
    while let Some(value) = pending.pop() {
        if !around.encloses(value) || !seen.insert(value) {
            continue;
        }
        let is_pure = |op: &Op| flow::is_pointwise(op.kind()) || matches!(op.kind(), Kind::Constant | Kind::Splat);
        let Some(op) = value.def().filter(is_pure) else { return false };
        pending.extend(op.operands());
    }
    true
}
