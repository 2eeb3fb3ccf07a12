//! Which operands of an mma are read only once, so that they need not push other data out of L2.
//!
//! In `C[i, j] += A[i, k] * B[k, j]`, the tile `B[k, j]` is read once for each `i`. With 16 rows in `A` and 64 in its
//! tile, as when a few tokens meet a large matrix of weights, `i` is always 0, and nobody needs `B[k, j]` again.
//!
//! In general, a tile of one operand is multiplied by every tile of the other that has the same K and batch position.
//! It is read once if the other's view holds a single tile along each dimension whose index the two loads do not share.
//! Extents are known only at launch, so the answer is a value. A wrong guess costs time, and changes no result.
//!
//! A loop that also stores keeps the normal policy. Its written lines would fill L2, and DRAM then runs slower.

use rustc_hash::FxHashSet;
use tilewright_ir::ops::{Entry, Load, View};
use tilewright_ir::{IntPredicate, Kind, Op, Value};

use crate::analysis::{flow, slice, tokens};
use crate::hardware::copy;
use crate::rewrite;

/// For each load that a load warp makes for an mma, an `i1` that says whether its tiles are read only once.
/// Loads of which that cannot be told are left out.
pub fn conditions(entry: Entry) -> Vec<(Op, Value)> {
    let mut conditions = Vec::new();
    let stores = entry.walk().into_iter().filter(|&op| tokens::is_plain_write(op));
    let storing_loops: FxHashSet<_> = stores.filter_map(|store| flow::enclosing_loops(store).next()).collect();
    for mma in rewrite::all_of(entry, Kind::Mma) {
        if flow::enclosing_loops(mma).next().is_some_and(|own| storing_loops.contains(&own)) {
            continue;
        }
        let (Some(lhs), Some(rhs)) = (load_of(mma, 0), load_of(mma, 1)) else { continue };
        for (own, other) in [(lhs, rhs), (rhs, lhs)] {
            // Only the load warp's copies carry a cache policy.
            if copy::uses_load_warp_engine(*own)
                && let Some(condition) = is_read_once(entry, own, other)
            {
                conditions.push((*own, condition));
            }
        }
    }
    conditions
}

/// The load from which this operand of an mma comes unchanged.
fn load_of(mma: Op, operand: usize) -> Option<Load> {
    flow::loaded_operand(mma, operand).last()?.def()?.cast()
}

/// Builds the test at the start of the kernel, if it is the same for every block.
fn is_read_once(entry: Entry, own: Load, other: Load) -> Option<Value> {
    let tile_shape = other.result().ty().shape();
    let extents = View::of(other.view()).extents();
    let own_indices = own.indices();
    let other_indices = other.indices();
    let unshared_dims: Vec<_> = (0..extents.len()).filter(|&dim| !own_indices.contains(&other_indices[dim])).collect();

    let needed: Vec<_> = unshared_dims.iter().map(|&dim| extents[dim]).collect();
    let computation = slice::launch_constant(needed.clone())?;
    if computation.iter().any(|op| op.kind() == Kind::BlockId) {
        return None;
    }

    let b = rewrite::hoist_to_start(entry.body(), needed);
    let holds_one_tile = |dim: usize| {
        let tile_extent = b.int_like(extents[dim], tile_shape[dim] as i64);
        b.compare(IntPredicate::Ule, extents[dim], tile_extent)
    };
    unshared_dims.into_iter().map(holds_one_tile).reduce(|all, next| b.and(all, next))
}
