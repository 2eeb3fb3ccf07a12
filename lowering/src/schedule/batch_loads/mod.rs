//! `sched-batch-loads`: lets the threads' own loads wait for memory together, and not one after another.
//!
//! ```text
//! %x = tile.load %xs[%i]                 %x = tile.load %xs[%i]
//! %e = math.exp %x               =>      %y = tile.load %ys[%i]
//! %y = tile.load %ys[%i]                 %x2, %y2 = sched.load_fence(%x, %y)
//! %z = arith.mulf %e, %y                 %e = math.exp %x2;  %z = arith.mulf %e, %y2
//! ```
//!
//! To save registers, ptxas puts a load just before its first use. Each load then costs a whole latency of DRAM, which
//! only other warps can hide. So a weak load moves up to an earlier one, with its addressing, and a fence keeps all uses
//! below that batch. A load of a register or two that can join no batch moves up as far as it can. No load moves:
//! - above a loop, a wait for earlier grids, or what its address or its token comes from;
//! - above a barrier or a store that may be to its array, unless nothing writes that array and no token orders the load;
//! - to where its tile would raise the kernel's peak of registers.
//!
//! A batch gets no fence if its tiles leave too few registers. A block of ops with an mma or a fill keeps its order.
//!
//! A load that follows a loop of mmas has no other warps to hide behind, as in a matmul that adds a bias or a residual.
//! A `sched.prefetch_tile` before that loop brings its tile to L2.

mod epilogues;
mod motion;

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{Entry, LoadFence};
use tilewright_ir::{Block, Builder, Kind, Op, Result};

use self::motion::{Batch, Mover};
use crate::Target;
use crate::analysis::scheduled::{compute_warps, is_mma, plan_around, task_of};
use crate::analysis::{flow, tokens};
use crate::model::registers::SCALARS;

/// A load moves above no more ops than this, which keeps the pass linear.
const FARTHEST_MOVE: usize = 512;

pub fn run(entry: Entry, _: &Target) -> Result {
    visit(entry.body(), &mut Mover::new(entry), compute_warps(entry));
    Ok(())
}

fn visit(block: Block, mover: &mut Mover, warps: usize) {
    let ops = block.ops();
    if ops.iter().any(|&op| is_mma(op) || matches!(op.kind(), Kind::Fill | Kind::FillGather)) {
        return;
    }
    for op in ops.iter().filter(|op| op.kind().is_control_flow() || op.kind() == Kind::Roles) {
        op.blocks().into_iter().for_each(|inner| visit(inner, mover, warps));
    }
    if ops.iter().any(|&op| tokens::is_plain_read(op)) {
        epilogues::prefetch(&ops, warps);
        // The set-up repeats what its descriptors' views are computed from, which all stands before them.
        let mut ops = block.ops();
        let set_up_end = ops.iter().rposition(|op| op.kind() == Kind::TensorMaps).map_or(0, |position| position + 1);
        batch(ops.split_off(set_up_end), mover);
    }
}

fn batch(mut ops: Vec<Op>, mover: &mut Mover) {
    let role = plan_around(ops[0]).role(task_of(ops[0])).expect("the plan has every role");
    // A batch has its addresses and masks live beside the usual scalars. Even a load warp has room for a few loads.
    let budget = role.registers.saturating_sub(2 * SCALARS).max(SCALARS / 2);
    // Each batch goes by its last load.
    let mut batches = FxHashMap::<Op, Batch>::default();
    for position in 0..ops.len() {
        if tokens::is_plain_read(ops[position]) {
            mover.move_up(&mut ops[position.saturating_sub(FARTHEST_MOVE)..=position], &mut batches, budget);
        }
    }
    for batch in ops.iter().filter_map(|op| batches.get(op)) {
        if batch.loads.len() > 1 && batch.registers <= budget {
            fence(&batch.loads);
        }
    }
}

fn fence(loads: &[Op]) {
    let tiles: Vec<_> = loads.iter().map(|load| load.result()).collect();
    let types: Vec<_> = tiles.iter().map(|tile| tile.ty()).collect();
    let last = loads.last().expect("a batch has loads");
    let fence = LoadFence::build(&Builder::after_value(last.result()), tiles.clone()).results(&types);
    tiles.iter().zip(fence.results()).for_each(|(tile, fenced)| tile.replace_with(fenced));
    fence.set_operands(&tiles);
}

/// Whether each thread works out the op's result by itself, from its registers.
fn is_addressing(op: Op) -> bool {
    use Kind::*;
    flow::is_pointwise(op.kind()) || matches!(op.kind(), Constant | Iota | Splat | View | Join | BlockId | NumBlocks)
}
