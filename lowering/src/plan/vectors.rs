//! How many elements a thread can move at once in each access to global memory. This is the same in every candidate.

use tilewright_ir::ops::{Entry, Gather, Reduce, View};
use tilewright_ir::plan::{Attached, Vectors};
use tilewright_ir::{Kind, Op};

use crate::Target;
use crate::analysis::access::{moved_tile, row_alignment, unit_stride_dim};
use crate::analysis::facts::Facts;
use crate::analysis::flow;
use crate::hardware::copy::direct;
use crate::layout::{dim_bits, dim_mask};

/// A tile with no more rows than this pays little for reducing each row across warps.
const FEW_ROWS: usize = 16;

/// What is known along an access's contiguous dimension.
struct Run {
    dim: usize,
    /// Elements come in aligned groups of this many neighbours in memory.
    aligned: usize,
    /// The bounds or the mask can end only at multiples of this many.
    whole: usize,
    /// Pointers come in groups of this many neighbours, aligned or not.
    consecutive: usize,
}

pub fn choose(entry: Entry, target: &Target, facts: &Facts) {
    let ops = entry.walk();
    let has_allocations = ops.iter().any(|op| op.kind() == Kind::Alloca);
    let column_counts = columns_with_own_values(entry, &ops);
    for op in ops.into_iter().filter(|op| op.kind().is_access()) {
        let (tile, vectors) = (moved_tile(op), widest(op, target, facts, has_allocations));
        let columns = tile.shape().get(vectors.dim).copied().unwrap_or(1);
        let splits_rows = column_counts.contains(&columns) && (2..=FEW_ROWS).contains(&(tile.size() / columns));
        Vectors { splits_rows, ..vectors }.attach(op);
    }
}

/// The widest vectors that are known to be aligned.
pub fn widest(op: Op, target: &Target, facts: &Facts, has_allocations: bool) -> Vectors {
    let run = match op.kind() {
        Kind::Load | Kind::Store => run_in_view(op, facts),
        _ => run_of_pointers(op, facts),
    };
    let width = run.aligned.min(direct::most_elements(op, target, has_allocations));
    Vectors { dim: run.dim, width, ragged: run.whole < width, splits_rows: false, consecutive: run.consecutive }
}

fn last_long_dim(shape: &[usize]) -> usize {
    shape.iter().rposition(|&size| size > 1).unwrap_or(0)
}

fn run_in_view(op: Op, facts: &Facts) -> Run {
    let shape = moved_tile(op).shape();
    let Some(dim) = unit_stride_dim(op) else {
        return Run { dim: last_long_dim(&shape), aligned: 1, whole: 1, consecutive: 1 };
    };
    let extent = View::of(op.operand(0)).extents()[dim];
    Run { dim, aligned: row_alignment(op, dim, facts).min(shape[dim]), whole: facts.divisor(extent), consecutive: 1 }
}

fn run_of_pointers(op: Op, facts: &Facts) -> Run {
    let shape = moved_tile(op).shape();
    let pointers = facts.get(op.operand(0));
    let fastest_bit = pointers.run.first().copied().or(pointers.lead).unwrap_or(0);
    let dim = (0..shape.len()).find(|&dim| dim_mask(&shape, dim) & fastest_bit != 0).unwrap_or(last_long_dim(&shape));
    let bits = if shape.is_empty() { Vec::new() } else { dim_bits(&shape, dim) };
    // Every access through pointers has its mask where a gather does.
    let same_mask = Gather(op).mask().map_or(u32::MAX, |mask| facts.get(mask).same);
    let elements_along = |steps: &[u32]| 1 << bits.iter().zip(steps).take_while(|(own, step)| own == step).count();
    Run {
        dim,
        aligned: elements_along(&pointers.run),
        consecutive: elements_along(&pointers.ramp),
        whole: 1 << bits.iter().take_while(|&bit| same_mask & bit != 0).count(),
    }
}

/// The lengths of the rows for whose every column the program keeps a value, such as a norm's weights.
///
/// If a tile has a few such rows, each warp should take some of the columns. With whole rows, every warp would hold
/// all of those values, and sum them with the other warps through shared memory.
fn columns_with_own_values(entry: Entry, ops: &[Op]) -> Vec<usize> {
    let recomputable = flow::recomputable(entry);
    let columns_of = |&op: &Op| {
        let (whole, thin) = match op.kind() {
            Kind::Broadcast if !recomputable.contains(&op.result()) => (op.result(), op.operand(0)),
            Kind::Reduce if Reduce(op).dim() + 1 < op.operand(0).ty().shape().len() => (op.operand(0), op.result()),
            _ => return None,
        };
        whole.ty().shape().pop().filter(|columns| thin.ty().shape().last() == Some(columns))
    };
    ops.iter().filter_map(columns_of).collect()
}
