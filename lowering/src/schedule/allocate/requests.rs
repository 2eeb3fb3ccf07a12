//! What each op other than the users of scratch needs of shared memory, and for how long.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{Alloca, BulkStore, Columns, Entry, Ring, TensorMaps};
use tilewright_ir::{Kind, Op};

use crate::Target;
use crate::analysis::scheduled::{compute_warps, footprint, has_cluster_barrier, readers};
use crate::hardware::copy::channel::CHANNEL_BYTES;
use crate::hardware::copy::has_mbarriers;
use crate::hardware::matrix::tcgen05;
use crate::layout::{SharedLayout, tile_bytes};
use crate::model::first_fit::Lifetime;
use crate::schedule::completion;
use crate::target::{DESCRIPTOR_BYTES, MBARRIER_BYTES};

pub struct Request {
    pub owner: Op,
    pub bytes: usize,
    pub alignment: usize,
    pub lifetime: Lifetime,
}

/// `ops` is a walk of the entry.
pub fn of_buffers(entry: Entry, ops: &[Op], target: &Target) -> Vec<Request> {
    let times: FxHashMap<Op, usize> = ops.iter().copied().zip(0..).collect();
    let mut requests = Vec::new();
    for &owner in ops {
        if let Some((bytes, alignment)) = size_and_alignment(owner, entry, target) {
            requests.push(Request { owner, bytes, alignment, lifetime: lifetime(owner, &times) });
        }
    }
    requests
}

fn size_and_alignment(op: Op, entry: Entry, target: &Target) -> Option<(usize, usize)> {
    match op.kind() {
        Kind::Share => {
            let buffer = SharedLayout::of(op.result().ty());
            Some((tile_bytes(buffer.tile), buffer.alignment()))
        }
        Kind::Ring => {
            let buffer = SharedLayout::of(Ring(op).buffer());
            let waits = op.result().uses().into_iter().filter(|(user, _)| user.kind() == Kind::Wait);
            let alignments = waits.map(|(wait, _)| SharedLayout::of(wait.result().ty()).alignment());
            Some((buffer.stride() * Ring(op).stages(), alignments.fold(buffer.alignment(), usize::max)))
        }
        Kind::BulkStore => {
            let map = BulkStore(op).map();
            let each_box = SharedLayout::of(TensorMaps::of(map).boxes()[map.position()]);
            let boxes = BulkStore(op).buffers() * compute_warps(entry);
            Some((boxes * tile_bytes(each_box.tile), each_box.alignment()))
        }
        // After the descriptors, a word for each tells the other warps which slot of the pool it is in.
        Kind::TensorMaps => Some((op.results().len() * (DESCRIPTOR_BYTES + size_of::<u32>()), DESCRIPTOR_BYTES)),
        Kind::Channel => Some((CHANNEL_BYTES, MBARRIER_BYTES)),
        Kind::TensorMemory => Some((tcgen05::memory::SHARED_BYTES, MBARRIER_BYTES)),
        Kind::Columns => Some((Columns(op).stages()? * tcgen05::mma_warp::SHARED_BYTES, MBARRIER_BYTES)),
        // `barrier.cluster` would wait for the load warp, so a kernel with roles has mbarriers in its place.
        Kind::Roles if has_cluster_barrier(op) => Some((2 * MBARRIER_BYTES, MBARRIER_BYTES)),
        // One thread asks the heap, and leaves the address here for the others.
        Kind::Alloca if Alloca(op).is_global() => Some((size_of::<u64>(), size_of::<u64>())),
        Kind::Alloca => Some(footprint(Alloca(op), target)),
        _ => None,
    }
}

fn lifetime(owner: Op, times: &FxHashMap<Op, usize>) -> Lifetime {
    let users = match owner.kind() {
        Kind::Share => readers(owner.result()),
        Kind::Ring if !has_mbarriers(Ring(owner)) => users_of_ring(Ring(owner)),
        _ => return Lifetime::ALWAYS,
    };
    let last = completion::of_all(owner.block(), &users).unwrap_or(owner);
    let ops_inside_last = last.walk().len();
    Lifetime { first: times[&owner], last: times[&last] + ops_inside_last }
}

/// The ring's fills and waits, and the readers of its buffers.
fn users_of_ring(ring: Ring) -> Vec<Op> {
    let mut users = Vec::new();
    for (user, _) in ring.result().uses() {
        users.push(user);
        if user.kind() == Kind::Wait {
            users.extend(readers(user.result()));
        }
    }
    users
}
