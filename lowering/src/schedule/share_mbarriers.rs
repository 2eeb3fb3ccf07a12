//! `sched-share-mbarriers`: lets rings that are always used together share one set of mbarriers.
//!
//! ```text
//! %a = sched.ring {barriers = 0}            %a = sched.ring {barriers = 0}
//! %b = sched.ring {barriers = 64}     =>    %b = sched.ring {barriers = 0, follower}
//! ```
//!
//! The two operands of a matmul are filled, awaited and released side by side. Each of those steps costs a warp tens of
//! dependent instructions. With small tiles, the load warp then takes longer to ask for a stage than the tensor cores
//! take to use it. Rings that share their mbarriers pay once for all.
//!
//! A ring follows another if:
//! - both have mbarriers, and the same number of stages;
//! - they have the same multicast, or TMA can reach all their tiles. Otherwise one CTA might copy by elements, and leave
//!   out its share of a multicast;
//! - each of its fills, waits and releases comes right after one of the other's, and the other has no more of them.
//!   Only scalar arithmetic may stand between the two;
//! - the compute warps read both.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{Entry, Ring};
use tilewright_ir::{Kind, Op, Result};

use crate::Target;
use crate::analysis::scheduled::{is_read_by_mma_warp, next_beyond_scalars, ring_of};
use crate::hardware::copy::has_mbarriers;
use crate::hardware::copy::tma::far;

pub fn run(entry: Entry, _: &Target) -> Result {
    let mut rings: Vec<Ring> = entry.body().ops().into_iter().filter_map(Op::cast).collect();
    rings.retain(|&ring| has_mbarriers(ring) && !is_read_by_mma_warp(ring));
    let followers: FxHashMap<Op, Ring> =
        rings.iter().filter_map(|&ring| Some((*ring, follower_among(&rings, ring)?))).collect();
    for follower in followers.values() {
        follower.set_follower(true);
    }
    for leader in rings.into_iter().filter(|ring| !ring.follower()) {
        let mut last = leader;
        while let Some(&next) = followers.get(&*last) {
            next.set_barriers(leader.barriers());
            last = next;
        }
    }
    Ok(())
}

/// The fills, waits and releases of a ring.
fn steps_of(ring: Ring) -> Vec<Op> {
    let users = ring.result().uses().into_iter().map(|(user, _)| user);
    users.filter(|user| matches!(user.kind(), Kind::Fill | Kind::Wait | Kind::Release)).collect()
}

fn follower_among(rings: &[Ring], ring: Ring) -> Option<Ring> {
    let ring_after = |step: &Op| next_beyond_scalars(*step).filter(|next| next.kind() == step.kind()).and_then(ring_of);
    let steps = steps_of(ring);
    let other = ring_after(steps.first()?)?;
    let are_all_near = || [ring, other].into_iter().flat_map(steps_of).filter_map(Op::cast).all(far::is_always_near);
    let is_alike = other.stages() == ring.stages() && (other.multicast() == ring.multicast() || are_all_near());
    let is_always_next = steps.iter().all(|step| ring_after(step).is_some_and(|next| *next == *other));
    let is_candidate = rings.iter().any(|candidate| **candidate == *other);
    (is_candidate && is_alike && is_always_next && steps_of(other).len() == steps.len()).then_some(other)
}
