//! How the layouts of an op's operands and results are related.

use tilewright_ir::ops::{Reduce, UnitMma};
use tilewright_ir::plan::{Attached, MmaPlan};
use tilewright_ir::{Kind, Op, Value};

use crate::analysis::scheduled::columns_of;
use crate::hardware::matrix;
use crate::layout::{BitMap, Layout, Matmul, SharedLayout, VECTOR_BYTES, element_bytes};

pub fn tiles_among(values: Vec<Value>) -> Vec<Value> {
    values.into_iter().filter(|value| value.ty().is_tile()).collect()
}

/// Whether all of an op's tiles have one layout.
pub fn has_one_layout(op: Op) -> bool {
    op.kind().is_arithmetic() || op.kind().is_access() || matches!(op.kind(), Kind::Scan | Kind::FillGather)
}

/// Whether the op only gives a tile's elements other indices, which costs nothing if the layouts follow.
pub fn is_reindexing(op: Op) -> bool {
    matches!(op.kind(), Kind::Reshape | Kind::Permute | Kind::Broadcast)
        && op.operand(0).ty().is_tile()
        && op.result().ty().is_tile()
}

/// For a reindexing op: the source's layout in which each thread already holds its share of the result.
pub fn source_layout(op: Op, result: &Layout) -> Layout {
    result.mapped(&BitMap::to_source(op))
}

/// For a reshape or permutation: the result's layout in which no element moves.
pub fn reindexed_layout(op: Op, source: &Layout) -> Layout {
    source.mapped(&BitMap::to_source(op).inverse())
}

/// The layout of an extracted part, if each thread already holds its share of it.
pub fn extracted_layout(op: Op, source: &Layout) -> Option<Layout> {
    let to_part = BitMap::to_source(op).inverse();
    let keeps_threads = source.threads().into_iter().all(|base| base == 0 || to_part.apply(base) != 0);
    keeps_threads.then(|| source.mapped(&to_part))
}

/// The layout in which a reduction leaves its results: all threads that had a part of a total now hold that total.
pub fn reduced_layout(op: Op, source: &Layout) -> Layout {
    source.mapped(&BitMap::reducing(&op.operand(0).ty().shape(), Reduce(op).dim()))
}

pub fn accumulator_layout(mma: UnitMma) -> Layout {
    Layout::from_attribute(Some(MmaPlan::of(*mma).layout)).expect("the verifier checked that this is a layout")
}

/// The layout in which an mma takes its left operand from registers.
pub fn lhs_layout(mma: UnitMma) -> Layout {
    let [lhs, _] = matrix::unit(mma.unit()).operand_layouts(Matmul::of(*mma), &accumulator_layout(mma));
    lhs
}

/// The layout in which an mma takes the scales of its left (0) or right (1) operand.
pub fn scales_layout(mma: UnitMma, side: usize) -> Layout {
    matrix::mma_sync::scaled::layout(Matmul::of(*mma), side, &accumulator_layout(mma))
}

/// The layout in which an op moves a tile to or from tensor memory.
pub fn moved_layout(op: Op) -> Layout {
    Layout::from_attribute(columns_of(op)[0].tile().encoding()).expect("the verifier checked that it has a layout")
}

/// For a tile that no anchor reaches. One that is read from shared memory is read in whole vectors.
pub fn default_layout(tile: Value, warps: usize) -> Layout {
    let Some(read) = tile.def_of(Kind::Read) else { return Layout::row_major(tile.ty(), warps) };
    let order_in_memory = SharedLayout::of(read.operand(0).ty()).order();
    Layout::coalesced(&order_in_memory, VECTOR_BYTES / element_bytes(tile.ty()), warps)
}

/// For a broadcast that doubles a tile, as `tile.cat` does with its halves: the layout in which each thread holds both
/// copies of its own elements.
pub fn doubled_layout(broadcast: Op, source: &Layout) -> Option<Layout> {
    let to_source = BitMap::to_source(broadcast);
    let new_bit = to_source.dropped();
    if new_bit.count_ones() != 1 || source.replica_bits() != 0 {
        return None;
    }
    let mut layout = source.mapped(&to_source.inverse());
    layout.registers.push(new_bit);
    Some(layout)
}
