//! What an access to global memory moves, and the layouts in which its vectors are whole and coalesced.

use tilewright_ir::ops::{Fill, Gather, Store, View, Window};
use tilewright_ir::plan::{Attached, Vectors};
use tilewright_ir::{Kind, Op, Ty, Value};

use super::facts::Facts;
use crate::layout::{LANE_BITS, Layout, SharedLayout, VECTOR_BYTES, bits_of, dim_bits, element_bytes, tile_bytes};

/// The unit in which memory serves a warp.
pub const SECTOR_BYTES: usize = 32;
pub const CACHE_LINE_BYTES: usize = 128;
/// A tile with no more bytes than this, or no more elements in a thread, is never worth converting for an access.
const SMALL_TILE_BYTES: usize = 1024;
const FEW_REGISTERS: usize = 4;

/// The type of the tile that an access moves, without its layout.
pub fn moved_tile(op: Op) -> Ty {
    let tile = match op.kind() {
        Kind::Load => op.result().ty(),
        Kind::Store => Store(op).tile().ty(),
        Kind::Fill => SharedLayout::of(Fill(op).buffer()).tile,
        _ => {
            let pointers = op.operand(0).ty();
            pointers.with_scalar(pointers.pointee().expect("an access through pointers"))
        }
    };
    tile.with_encoding(None)
}

/// The dimension of a load's or store's tile that has the constant stride 1, if one does.
pub fn unit_stride_dim(op: Op) -> Option<usize> {
    let strides = View::of(op.operand(0)).strides();
    let shape = moved_tile(op).shape();
    (0..shape.len()).rev().find(|&dim| strides[dim].as_integer() == Some(1) && shape[dim] > 1)
}

/// The largest power of two that divides the address, in elements, of the start of each row along `inner`.
pub fn row_alignment(op: Op, inner: usize, facts: &Facts) -> usize {
    let view = View::of(op.operand(0));
    let Window { indices, steps } = Window::of(op).expect("an access through a view");
    let shape = moved_tile(op).shape();
    let mut alignment = facts.divisor(view.base());
    for (dim, stride) in view.strides().into_iter().enumerate() {
        let of_origin = facts.divisor(indices[dim]) << steps[dim].trailing_zeros().min(16);
        alignment = alignment.min(if dim == inner {
            of_origin
        } else if shape[dim] == 1 {
            facts.divisor(stride).saturating_mul(of_origin)
        } else {
            facts.divisor(stride)
        });
    }
    alignment
}

/// Whether a vector of this access may lie only partly inside the bounds or the mask.
pub fn is_ragged(op: Op) -> bool {
    Vectors::on(op).is_some_and(|vectors| vectors.ragged)
}

/// An access's tile, with the vectors that the plan gives it.
pub struct Vector {
    pub tile: Ty,
    /// The dimension that is contiguous in memory.
    pub dim: usize,
    /// How many elements may move at once along it.
    pub width: usize,
    splits_rows: bool,
    is_load: bool,
}

impl Vector {
    pub fn of(op: Op) -> Self {
        let Vectors { dim, width, splits_rows, .. } = Vectors::of(op);
        Self { tile: moved_tile(op), dim, width, splits_rows, is_load: op.kind() == Kind::Load }
    }

    /// The index bits along the contiguous dimension.
    pub fn bits(&self) -> Vec<u32> {
        if self.tile.is_tile() { dim_bits(&self.tile.shape(), self.dim) } else { Vec::new() }
    }

    /// All index bits, from the fastest in memory to the slowest.
    fn order(&self) -> Vec<u32> {
        let inner = self.bits();
        let outer = bits_of(self.tile.size() as u32 - 1).into_iter().filter(|bit| !inner.contains(bit));
        inner.iter().copied().chain(outer).collect()
    }

    /// The layout in which this access is fastest.
    pub fn layout(&self, warps: usize) -> Layout {
        let mut order = self.order();
        if self.splits_rows {
            // Warps take the last bits of the order, so the row's highest bits move there.
            let row_bits = self.bits().len();
            let covered_by_a_warp = self.width.ilog2() as usize + LANE_BITS;
            let kept = row_bits.saturating_sub(warps.ilog2() as usize).max(covered_by_a_warp).min(row_bits);
            order[kept..].rotate_left(row_bits - kept);
        }
        Layout::coalesced(&order, self.width, warps)
    }

    /// The same for a copy into shared memory, which keeps its vectors whole even if that leaves threads idle.
    pub fn copy_layout(&self, warps: usize) -> Layout {
        let order = self.order();
        let (vector, rest) = order.split_at(self.width.ilog2() as usize);
        let layout = Layout::coalesced(rest, 1, warps);
        Layout { registers: [vector, &layout.registers].concat(), ..layout }
    }

    /// The layout in which to prefetch the tile.
    pub fn line_layout(&self, warps: usize) -> Layout {
        one_element_of_each_line(self.tile, &self.bits(), self.order(), warps)
    }

    /// How many elements a thread moves at once in this layout.
    pub fn width_in(&self, layout: &Layout) -> usize {
        layout.vector_along(&self.bits(), self.width)
    }

    /// The contiguous bytes that neighbouring lanes move with one instruction.
    pub fn run_bytes(&self, layout: &Layout) -> usize {
        let width = self.width_in(layout);
        let beyond_vector = &self.bits()[width.ilog2() as usize..];
        let lane_bits = beyond_vector.iter().take_while(|bit| layout.lanes.contains(bit)).count();
        (width * element_bytes(self.tile)) << lane_bits
    }

    /// Whether this layout wastes so little of each sector that converting the tile would cost more.
    pub fn accepts(&self, layout: &Layout) -> bool {
        let is_small = layout.register_count() <= FEW_REGISTERS || tile_bytes(self.tile) <= SMALL_TILE_BYTES;
        let has_full_vectors = self.width_in(layout) * element_bytes(self.tile) == VECTOR_BYTES;
        let best_run = self.run_bytes(&self.layout(1 << layout.warps.len()));
        // L1 keeps the other half of a sector for a load's next instruction. It does not gather a store's.
        let least_run = if self.is_load { SECTOR_BYTES / 2 } else { SECTOR_BYTES };
        is_small || has_full_vectors || self.run_bytes(layout) >= best_run.min(least_run)
    }
}

/// Shares the first elements of a tile's cache lines among the threads. `inner` has the index bits along the contiguous
/// dimension, and `order` all index bits from the fastest to the slowest.
pub fn one_element_of_each_line(tile: Ty, inner: &[u32], mut order: Vec<u32>, warps: usize) -> Layout {
    let line_elements = CACHE_LINE_BYTES / element_bytes(tile);
    let within_line = &inner[..inner.len().min(line_elements.ilog2() as usize)];
    order.retain(|bit| !within_line.contains(bit));
    Layout::coalesced(&order, 1, warps)
}

/// What a gather gives outside its mask, unless that is zero or unspecified.
pub fn nonzero_padding(gather: Gather) -> Option<Value> {
    gather.mask().and(gather.other()).filter(|other| other.as_constant() != Some(0))
}
