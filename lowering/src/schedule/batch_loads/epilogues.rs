//! Asks L2, before a loop of mmas, for the tiles that are loaded after it.

use rustc_hash::FxHashSet;
use tilewright_ir::ops::{Load, PrefetchTile};
use tilewright_ir::{Builder, Kind, Mapping, Op};

use super::{FARTHEST_MOVE, is_addressing};
use crate::analysis::access::Vector;
use crate::analysis::scheduled::is_mma;
use crate::analysis::slice::{self, mapped};
use crate::analysis::tokens;

/// `ops` are those of one block. A prefetch changes no result, so it may pass any write.
pub fn prefetch(ops: &[Op], warps: usize) {
    let mut mma_loop = None;
    for (position, &op) in ops.iter().enumerate() {
        if matches!(op.kind(), Kind::For | Kind::While) {
            mma_loop = op.walk().into_iter().any(is_mma).then_some(position);
        } else if let Some((load, start)) = op.cast::<Load>().zip(mma_loop)
            && tokens::is_plain_read(op)
            && position - start <= FARTHEST_MOVE
        {
            prefetch_before(&ops[start..position], load, warps);
        }
    }
}

/// `earlier` starts with the loop. Nothing is built if the tile's place depends on more of it than scalar arithmetic.
fn prefetch_before(earlier: &[Op], load: Load, warps: usize) {
    let mut needed: FxHashSet<_> = load.indices().into_iter().chain([load.view()]).collect();
    let mut addressing = Vec::new();
    for &op in earlier.iter().rev() {
        if op.results().iter().any(|result| needed.contains(result)) {
            if !is_addressing(op) || op.result().ty().size() > 1 || may_need_guard(op) {
                return;
            }
            needed.extend(op.operands());
            addressing.push(op);
        }
    }

    let (b, mut mapping) = (Builder::before(earlier[0]), Mapping::default());
    for op in addressing.into_iter().rev() {
        b.copy(op, &mut mapping);
    }
    b.set_loc(load.loc());
    let indices = load.indices().into_iter().map(|index| mapped(&mapping, index)).collect();
    let lines = Vector::of(*load).line_layout(warps).on(load.result().ty());
    PrefetchTile::build(&b, mapped(&mapping, load.view()), indices, load.tile_steps(), lines).done();
}

/// An assertion may stand between the loop and a division. LLVM would drop it if a copy of the division came first.
fn may_need_guard(op: Op) -> bool {
    slice::may_fault(op) && op.operand(1).as_integer().is_none_or(|divisor| divisor <= 0)
}
