//! Descriptors whose views change while the kernel runs, as those of a grouped matmul do from one group to the next.
//!
//! The load warp drafts each descriptor anew in shared memory, which is cheap. Only if a draft differs from the last
//! does it pay for the rest: it waits until the copies that may still read the old descriptors have landed, and
//! publishes the new ones. Meanwhile the compute warps work through the stages that are full.

use tilewright_ir::IntPredicate::Ne;
use tilewright_ir::ops::{Ring, TensorMaps, UpdateMaps};

use super::descriptor_pool::Pool;
use super::start_up;
use crate::analysis::scheduled::leader_of;
use crate::hardware::copy::ring;
use crate::thread::Thread;
use crate::thread::inline_ptx::tma::publish_descriptor;

/// `sched.update_maps`. A blank draft differs from any other, so the first update always publishes.
pub fn update_descriptors(t: &Thread, op: UpdateMaps) {
    start_up::await_before(t, &[*op]);
    let maps = op.maps();
    let pool = Pool::of(t, TensorMaps::of(maps[0]));
    let old_words = pool.drafted_words(&maps);
    let new_words = pool.draft(&maps, &op.views());
    let differences = old_words.into_iter().zip(new_words).map(|(old, new)| t.compare(Ne, old, new));
    let differs = differences.reduce(|any, next| t.or(any, next)).expect("the op has a descriptor");

    t.when(t.in_any_lane(differs), || {
        for ring in op.rings() {
            ring::await_landed(t, leader_of(Ring::of(ring)));
        }
        t.sync_warp();
        for &map in &maps {
            publish_descriptor(t, t.one(map), pool.draft_address(map));
        }
        t.sync_warp();
        for &map in &maps {
            t.acquire_descriptor(t.one(map));
        }
    });
}
