//! The L2 prefetch warp: a spare warp of the load warp's warpgroup, which asks L2 for the first tiles.
//!
//! TMA cannot start until its descriptors are in place. Meanwhile this warp runs the load warp's code with plain
//! prefetches for its fills, and exits at the second fill of any ring. Going further ahead only delays TMA's requests.

use tilewright_ir::IntPredicate::Ne;
use tilewright_ir::Op;
use tilewright_ir::ops::Prefetch;

use super::start_up;
use crate::analysis::access::one_element_of_each_line;
use crate::analysis::scheduled::ring_of;
use crate::hardware::copy::direct;
use crate::hardware::copy::ring::{self, Cursor, Position};
use crate::layout::{SharedLayout, dim_bits};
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
    let shape = buffer.tile.shape();
    let lines = one_element_of_each_line(buffer.tile, &dim_bits(&shape, buffer.inner()), buffer.order(), 1);
    direct::emit::prefetch_lines(t, op, &lines, shape);
}
