//! The shared memory that a plan needs, and what an SM can give it. `sched-allocate` later places it byte by byte.

use rustc_hash::FxHashMap;
use tilewright_ir::plan::{MmaPlan, Supply};
use tilewright_ir::{Kind, Op};

use super::candidate::Candidate;
use crate::Target;
use crate::analysis::access::moved_tile;
use crate::hardware::copy;
use crate::hardware::matrix::{self, tcgen05};
use crate::layout::{Matmul, tile_bytes};
use crate::target::MOST_ALIGNMENT;

/// Shared memory kept back for conversions and reductions, which can work in rounds but need some.
pub const SCRATCH_RESERVE: usize = 2048;

/// What each of this many CTAs on an SM may use.
pub fn budget(target: &Target, occupancy: usize) -> usize {
    let share = (target.shared_per_sm / occupancy).saturating_sub(target.reserved_shared());
    (share / MOST_ALIGNMENT * MOST_ALIGNMENT).min(target.shared_per_block)
}

/// Whether a CTA has room for both operands of an mma at once.
pub fn holds_both_operands(matmul: Matmul, target: &Target) -> bool {
    tile_bytes(matmul.lhs) + tile_bytes(matmul.rhs) + SCRATCH_RESERVE <= target.shared_per_block
}

/// The buffers of a ring, with the gap that aligning the next ring leaves.
pub fn ring_bytes(stride: usize, stages: usize) -> usize {
    (stride * stages).next_multiple_of(MOST_ALIGNMENT)
}

/// The buffers into which threads write operands. Those that last for one mma all use the same bytes.
/// Tensor memory needs a few bytes too.
pub fn operand_bytes(mmas: &FxHashMap<Op, MmaPlan>) -> usize {
    let (mut lasting, mut passing) = (0, 0);
    for (op, mma) in mmas {
        let bytes_with = |wanted: Supply| -> usize {
            let sides = [mma.lhs, mma.rhs].into_iter().enumerate().filter(|&(_, supply)| supply == wanted);
            sides.map(|(side, _)| tile_bytes(op.operand(side).ty()).next_multiple_of(MOST_ALIGNMENT)).sum()
        };
        lasting += bytes_with(Supply::SharedOnce);
        passing = bytes_with(Supply::Shared).max(passing);
    }
    let has_tensor_memory = mmas.values().any(matrix::is_in_tensor_memory);
    lasting + passing + usize::from(has_tensor_memory) * tcgen05::memory::SHARED_BYTES
}

/// All buffers of a plan, without the scratch and the mbarriers.
pub fn needed(candidate: &Candidate) -> usize {
    let mut rings = FxHashMap::default();
    let mut staging = 0;
    for (&op, plan) in &candidate.copies {
        if op.kind() == Kind::Store {
            staging += plan.staging_bytes.min(tile_bytes(moved_tile(op)));
        } else {
            let stride = copy::ring_layout(op, copy::engine(plan.engine)).stride() >> usize::from(plan.halved);
            let bytes = rings.entry(plan.ring).or_insert(0);
            *bytes = ring_bytes(stride, plan.stages).max(*bytes);
        }
    }
    rings.into_values().sum::<usize>() + staging + operand_bytes(&candidate.mmas)
}
