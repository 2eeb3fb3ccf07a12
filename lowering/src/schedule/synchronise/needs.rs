//! The hazards: what must come before an op, given the accesses that are not yet ordered.

use tilewright_ir::ops::{BulkWait, Columns, OrderFills, ProxyFence, Ring, Wait};
use tilewright_ir::plan::{Attached, SharedRange};
use tilewright_ir::{Builder, Kind, Op};

use super::own_elements::OwnElements;
use super::token_order::{TokenOrder, is_ordered_by_tokens};
use super::unordered::{GlobalAccesses, Unordered, is_ring_with_mbarriers, read_by};
use crate::analysis::scheduled::{columns_of, columns_overlap, ring_of};
use crate::analysis::{flow, scratch, tokens};
use crate::hardware::matrix::is_async_mma;
use crate::layout::Layout;

/// What says whether two accesses to global memory must be ordered, and whether they already are.
pub struct Order {
    pub tokens: TokenOrder,
    pub own_elements: OwnElements,
}

/// What must come before an op, in this order.
#[derive(Default)]
pub struct Needs {
    /// A wait for this warp's TMA stores to land.
    bulk_wait: bool,
    shared_fence: bool,
    /// A proxy fence that covers global memory as well as shared.
    global_fence: bool,
    barrier: bool,
    /// It serves as a barrier of the CTA too.
    cluster_barrier: bool,
}

impl Needs {
    pub fn of(op: Op, unordered: &Unordered, order: &Order) -> Self {
        let mut needs = Self::of_cluster(&[op], unordered);
        needs.add_for_shared_memory(op, unordered);
        if matches!(op.kind(), Kind::TensorLoad | Kind::TensorStore | Kind::TensorMma) {
            needs.barrier |= unordered.tensor_ops.iter().any(|&earlier| may_race_in_tensor_memory(earlier, op));
        }
        if is_ordered_by_tokens(op) {
            needs.add_for_global_memory(op, unordered, order);
            needs.add_for_bulk_stores(op, unordered, order);
        }
        // Each iteration's allocation is a new one to the program, but has the bytes of the last.
        if op.kind() == Kind::Alloca && flow::enclosing_loops(op).next().is_some() {
            needs.barrier |= !unordered.global.is_empty();
        }
        // What follows a cluster barrier may be another CTA's access to a tile that this one has stored.
        if op.kind() == Kind::ArriveInCluster {
            needs.bulk_wait |= !unordered.stores_in_flight.is_empty();
            needs.global_fence |= needs.bulk_wait || !unordered.stores_landed.is_empty();
        }
        needs
    }

    /// Only the cluster barrier, which comes before any of these ops overwrites what other CTAs may still be reading.
    pub fn of_cluster(ops: &[Op], unordered: &Unordered) -> Self {
        let overwrites = |&op: &Op| written_by(op).is_some_and(|owner| overlaps_any(owner, &unordered.read_by_peers));
        Self { cluster_barrier: !unordered.read_by_peers.is_empty() && ops.iter().any(overwrites), ..Self::default() }
    }

    fn add_for_shared_memory(&mut self, op: Op, unordered: &Unordered) {
        if let Some(owner) = written_by(op) {
            let is_free = fills_free_stage(op);
            let read = unordered.read.iter().filter(|&&other| !(is_free && other == owner));
            self.barrier |= overlaps_any(owner, read) || overlaps_any(owner, &unordered.written);
        }
        for owner in read_by(op) {
            self.barrier |= overlaps_any(owner, &unordered.written);
            // The threads wrote this buffer, and the mma reads it in the asynchronous proxy.
            if is_async_mma(op) && !is_ring_with_mbarriers(owner) && unordered.unfenced.contains(&owner) {
                self.shared_fence = true;
                self.barrier = true;
            }
        }
        // The threads read this buffer, and TMA will overwrite it in the asynchronous proxy.
        if op.kind() == Kind::Release {
            self.shared_fence |= unordered.unfenced.contains(&*Ring::of(op.operand(0)));
        }
    }

    fn add_for_global_memory(&mut self, op: Op, unordered: &Unordered, order: &Order) {
        self.barrier |= must_follow_other_threads(op, &unordered.global, order);
        let leads_to_tma = op.kind() == Kind::BulkStore || op.cast().is_some_and(OrderFills::for_load_warp);
        if leads_to_tma && must_follow_other_threads(op, &unordered.global_unfenced, order) {
            self.global_fence = true;
            self.barrier = true;
        }
    }

    /// For an op that a token orders after a TMA store. Another such store is in the same proxy, and needs no fence.
    fn add_for_bulk_stores(&mut self, op: Op, unordered: &Unordered, order: &Order) {
        let is_ordinary = op.kind() != Kind::BulkStore;
        for &store in unordered.stores_in_flight.iter().filter(|&&store| order.tokens.precedes(store, op)) {
            self.bulk_wait = true;
            self.global_fence |= is_ordinary;
            self.barrier |= may_race(store, op, order);
        }
        if is_ordinary && unordered.stores_landed.iter().any(|&store| order.tokens.precedes(store, op)) {
            self.global_fence = true;
            self.barrier = true;
        }
    }

    /// Builds these ops, and applies them to `unordered`.
    pub fn insert_before(self, op: Op, unordered: &mut Unordered) {
        let b = Builder::before(op);
        if self.bulk_wait {
            unordered.synchronise(BulkWait::build(&b, false).done());
        }
        if self.shared_fence || self.global_fence {
            unordered.synchronise(ProxyFence::build(&b, self.global_fence).done());
        }
        if self.cluster_barrier {
            b.op(Kind::ArriveInCluster, &[]).done();
            unordered.synchronise(b.op(Kind::AwaitCluster, &[]).done());
        } else if self.barrier {
            unordered.synchronise(b.op(Kind::Barrier, &[]).done());
        }
    }
}

/// The owner of the shared memory that an op writes.
fn written_by(op: Op) -> Option<Op> {
    match op.kind() {
        Kind::Fill | Kind::FillGather => ring_of(op).map(|ring| *ring),
        Kind::Share => Some(op),
        _ => scratch::need(op).map(|_| op),
    }
}

/// Whether an op is a fill that `sched-prefetch` has put after its iteration's wait and barrier. What has been read of
/// its ring since then is another stage.
fn fills_free_stage(op: Op) -> bool {
    let (Some(ring), Some(around)) = (ring_of(op), flow::enclosing_loops(op).next()) else { return false };
    let mut earlier = around.body().ops().into_iter().take_while(|&other| !op.ancestry().any(|it| it == other));
    let is_own_wait = |other: Op| other.cast::<Wait>().is_some_and(|wait| wait.ring() == ring.result());
    ring.stages() > 1 && earlier.any(is_own_wait) && earlier.any(|other| other.kind() == Kind::Barrier)
}

fn overlaps_any<'a>(owner: Op, others: impl IntoIterator<Item = &'a Op>) -> bool {
    let own = SharedRange::of(owner);
    let mut ranges = others.into_iter().map(|&other| SharedRange::of(other));
    ranges.any(|other| own.offset < other.offset + other.bytes && other.offset < own.offset + own.bytes)
}

fn may_race_in_tensor_memory(earlier: Op, later: Op) -> bool {
    let [columns] = columns_of(earlier)[..] else { return later.kind() == Kind::TensorMma };
    let both_load = [earlier.kind(), later.kind()] == [Kind::TensorLoad; 2];
    let has_replicas = Layout::from_attribute(columns.tile().encoding()).is_some_and(|it| it.replica_bits() != 0);
    let races_with = |other: Columns| {
        let stays_in_threads = later.kind() != Kind::TensorMma && *other == *columns && !has_replicas;
        columns_overlap(columns, other) && !stays_in_threads
    };
    !both_load && columns_of(later).into_iter().any(races_with)
}

/// Whether `op` must wait for another thread's part of one of these accesses.
fn must_follow_other_threads(op: Op, accesses: &GlobalAccesses, order: &Order) -> bool {
    // Front ends update a tile in place with no token, trusting that a value is read before it is stored. That holds
    // for the storing thread's own copy, but not for those of the other threads that read the same element.
    let is_store = matches!(op.kind(), Kind::Store | Kind::BulkStore | Kind::Scatter);
    if is_store && accesses.replicated_arrays.contains(&tokens::array_of(op.operand(0))) {
        return true;
    }
    if op.token_operand().is_none() {
        return false;
    }
    let conflicts = |&earlier: &Op| order.tokens.precedes(earlier, op) && may_race(earlier, op, order);
    let follows_read = !tokens::is_plain_read(op) && accesses.weak_reads.iter().any(conflicts);
    // One thread does all the printing.
    let follows_print = op.kind() != Kind::Print && accesses.prints.iter().any(conflicts);
    follows_read || follows_print || accesses.others.iter().any(conflicts)
}

/// Whether different threads may touch one address in two accesses that a token orders, of which one is no weak read.
fn may_race(earlier: Op, later: Op, order: &Order) -> bool {
    let is_same_store = earlier == later && order.own_elements.are_kept_by(later);
    // Every thread waits for earlier grids by itself.
    let follows_grids = earlier.kind() == Kind::GridDependency;
    !is_same_store && !follows_grids
}
