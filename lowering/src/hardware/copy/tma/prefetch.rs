//! The L2 prefetch warp: a spare warp of the load warp's warpgroup, which asks L2 for the first tiles.
//!
//! TMA cannot start until its descriptors are in place. Meanwhile this warp runs the load warp's code with plain
//! prefetches for its fills, and exits at the second fill of any ring. Going further ahead only delays TMA's requests.

use tilewright_ir::IntPredicate::Ne;
use tilewright_ir::Op;
use tilewright_ir::ops::Prefetch;

use super::start_up;
use crate::analysis::access::CACHE_LINE_BYTES;
use crate::analysis::scheduled::ring_of;
use crate::hardware::copy::direct;
use crate::hardware::copy::ring::{self, Cursor, Position};
use crate::layout::{Layout, SharedLayout, dim_bits, element_bytes};
use crate::thread::Thread;

/// `sched.prefetch`.
pub fn prefetch(t: &Thread, op: Op) {
    let ring = ring_of(op).expect("a prefetch has a ring");
    let Position { stage, parity } = ring::advance(t, ring, Cursor::Fill);
    let is_past_first = t.compare(Ne, t.or(stage, parity), t.i32(0));
    t.when(is_past_first, || {
        start_up::await_cluster(t);
        t.exit();
    });

    let buffer = SharedLayout::of(Prefetch(op).own_buffer().unwrap_or(ring.buffer()));
    direct::emit::prefetch_lines(t, op, &one_element_of_each_line(&buffer), buffer.tile.shape());
}

/// Shares the first elements of the tile's cache lines among the lanes of one warp.
fn one_element_of_each_line(buffer: &SharedLayout) -> Layout {
    let line_elements = CACHE_LINE_BYTES / element_bytes(buffer.tile);
    let mut within_line = dim_bits(&buffer.tile.shape(), buffer.inner());
    within_line.truncate(line_elements.ilog2() as usize);
    let mut line_bits = buffer.order();
    line_bits.retain(|bit| !within_line.contains(bit));
    Layout::coalesced(&line_bits, 1, 1)
}
