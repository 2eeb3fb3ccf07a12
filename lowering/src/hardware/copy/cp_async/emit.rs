//! Fills by `cp.async`: each compute thread copies its own vectors of the tile from global to shared memory.
//!
//! The instruction takes the number of bytes to read, and writes zeros for the rest of the vector. That pads a tile
//! with no branch: a vector of eight `f16` with three inside the view reads 6 of its 16 bytes, and one outside reads 0.
//!
//! `nvgpu.device_async_copy` would need the source as a `memref`, which a tile of pointers is not.

use tilewright_ir::ods::nvvm;
use tilewright_ir::ops::{Ring, Wait};
use tilewright_ir::{Attr, Op, Value};

use super::predicate;
use crate::analysis::access::{Vector, is_ragged};
use crate::analysis::scheduled::ring_of;
use crate::hardware::copy::direct::emit::vectors;
use crate::hardware::copy::ring::{self, Cursor};
use crate::layout::{SharedLayout, VECTOR_BYTES, element_bytes};
use crate::thread::Thread;
use crate::thread::inline_ptx::memory::copy_if;
use crate::thread::shared::Place;
use crate::thread::symbols::GLOBAL_SPACE;

/// `sched.fill` or `sched.fill_gather`: starts to copy a tile into the ring's next stage.
pub fn fill(t: &Thread, op: Op) {
    let ring = ring_of(op).expect("a fill has a ring");
    let guard = predicate::of_fill(t, op);
    let stage = ring::position(t, ring, Cursor::Fill).stage;
    t.only_if(guard, || {
        ring::advance(t, ring, Cursor::Fill);
    });
    let buffer = SharedLayout::of(ring.buffer());
    let destination = Place::new(ring::stage_address(t, ring, stage), &buffer.offsets);

    let vector = Vector::of(op);
    let layout = vector.copy_layout(t.warps);
    let source = t.placement(op, &layout, vector.tile.shape());
    let element_bytes = element_bytes(vector.tile);
    let thread_offsets: Vec<_> = layout.threads().into_iter().map(|bit| buffer.offset(bit)).collect();
    t.only_if(t.is_first_of(layout.replica_bits()), || {
        for indices in vectors(&vector, &layout) {
            let first = indices[0];
            let width = indices.len();
            let elements_inside = match t.is_inside(&source, first) {
                _ if is_ragged(op) => t.count_inside(&source, first, vector.dim, width),
                Some(is_inside) => t.select(is_inside, t.i32(width as i64), t.i32(0)),
                None => t.i32(width as i64),
            };
            let to = t.address_in(destination, &thread_offsets, first);
            let from = t.address(&source, first);
            let bytes_to_read = t.mul(elements_inside, t.i32(element_bytes as i64));
            copy(t, guard, [to, from], width * element_bytes, bytes_to_read);
        }
    });
}

fn copy(t: &Thread, guard: Option<Value>, [to, from]: [Value; 2], bytes: usize, bytes_to_read: Value) {
    // `cg` bypasses L1, and exists only for 16 bytes.
    let cache = if bytes == VECTOR_BYTES { "cg" } else { "ca" };
    // `nvvm.cp.async.shared.global` takes no predicate.
    if let Some(guard) = guard {
        return copy_if(t, guard, cache, [t.absolute(to), from], bytes, bytes_to_read);
    }
    let copy = t
        .start(nvvm::CpAsyncOperation::builder)
        .dst(t.shared_pointer(to).into())
        .src(t.pointer(from, GLOBAL_SPACE).into())
        .cp_size(bytes_to_read.into())
        .size(Attr::integer(t.int(32), bytes as i64).into())
        .modifier(t.ctx().parse_attribute(&format!("#nvvm<load_cache_modifier {cache}>")).into());
    t.upstream(copy.build()).done();
}

/// `sched.commit`: makes one group of the copies that this thread has started since the last.
pub fn commit(t: &Thread) {
    t.upstream(t.start(nvvm::CpAsyncCommitGroupOperation::builder).build()).done();
}

/// `sched.wait`: waits for this thread's copies into the ring's next stage. A barrier then shows them to the others.
pub fn wait(t: &Thread, op: Wait) {
    let ring = Ring::of(op.ring());
    let stage = ring::advance(t, ring, Cursor::Wait).stage;
    let pending = op.pending().expect("`sched-prefetch` has counted the groups that may stay in flight");
    let wait = t.start(nvvm::CpAsyncWaitGroupOperation::builder).n(Attr::integer(t.int(32), pending as i64).into());
    t.upstream(wait.build()).done();
    t.set(op.result(), [ring::stage_address(t, ring, stage)]);
}
