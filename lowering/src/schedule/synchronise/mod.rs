//! `sched-synchronise`: inserts the barriers, proxy fences and waits for TMA stores that the compute warps need.
//!
//! ```text
//! %b = sched.share %x                  %b = sched.share %x
//!                                      sched.proxy_fence;  sched.barrier
//! sched.mma wgmma %a, %b, %acc   =>    sched.mma wgmma %a, %b, %acc
//! %t = tile.store %y, %view            %t = tile.store %y, %view
//!                                      sched.barrier
//! tile.load %view after(%t)            tile.load %view after(%t)
//! ```
//!
//! One forward analysis tracks the accesses that nothing has ordered yet, to shared memory by byte range and to global
//! memory by token. An op that conflicts with one of them gets what it needs just before it. A loop is swept until
//! nothing new crosses its back edge.
//!
//! A barrier comes before an op that:
//! - reads shared bytes that have been written, or writes any that have been read or written. Rings with mbarriers
//!   need none, since their mbarriers order them. Nor does a fill of a stage that the iteration's own barrier has freed;
//! - follows another access by a token, unless both are weak reads, or both print. Each thread waits for earlier
//!   grids by itself, so that needs none either;
//! - stores to an array of which a weak read has given several threads the same elements;
//! - uses columns of tensor memory that other warps have loaded or stored, unless both only load. One warp issues an
//!   mma for all, so that also follows every wait for an earlier mma, whose mbarrier it may need;
//! - is a `tile.alloca` in a loop, and so reuses the bytes of the last iteration's.
//!
//! A weak store, or one that updates, that follows only its own earlier iterations needs no barrier, as each element of
//! its view falls to the same thread every time. That holds only if no two elements have one address. Where the strides
//! do not prove that, the barrier stands under a test of them at run time. Nor does a scatter need one, if it writes
//! consecutive elements and moves on by whole tiles.
//!
//! TMA, wgmma and tcgen05 work in the asynchronous proxy. An ordinary access is ordered against theirs only by a proxy fence in
//! the thread that made it, before the barrier or the release. A TMA store is also awaited before what follows it.
//!
//! Scratch that the other CTAs of a cluster have read is not written again, and its CTA does not exit, before another
//! cluster barrier.

mod needs;
mod own_elements;
mod token_order;
mod unordered;

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::ops::{BulkWait, Entry, ProxyFence, View, While};
use tilewright_ir::plan::Cooperation;
use tilewright_ir::{Block, Builder, Kind, Op, Result};

use self::needs::{Needs, Order};
use self::own_elements::OwnElements;
use self::token_order::TokenOrder;
use self::unordered::Unordered;
use super::completion;
use crate::analysis::scheduled::{buffer_operands, buffer_owner, compute_block, has_cluster_barrier};
use crate::hardware::matrix::is_async_mma;
use crate::{Target, rewrite};

pub fn run(entry: Entry, _: &Target) -> Result {
    let block = compute_block(entry);
    let mut sweep = Sweep {
        order: Order { tokens: TokenOrder::of(block), own_elements: OwnElements::of(entry) },
        read_until: buffers_read_until_each_wait(block),
        at_loop_head: FxHashMap::default(),
        stores_after_themselves: FxHashSet::default(),
    };
    let mut unordered = Unordered::default();
    sweep.visit_block(block, &mut unordered);

    for op in block.walk() {
        if sweep.stores_after_themselves.contains(&op) {
            order_after_itself_if_view_overlaps(op);
        }
    }
    if !unordered.read_by_peers.is_empty() {
        outlast_peers(block);
    }
    Ok(())
}

/// For each `sched.mma_wait`, the owners of the shared memory that asynchronous mmas read until then.
fn buffers_read_until_each_wait(block: Block) -> FxHashMap<Op, Vec<Op>> {
    let mut read_until = FxHashMap::<Op, Vec<Op>>::default();
    for mma in block.walk().into_iter().filter(|&op| is_async_mma(op)) {
        let owners = buffer_operands(mma).into_iter().map(buffer_owner);
        read_until.entry(completion::of(mma)).or_default().extend(owners);
    }
    read_until
}

/// Orders a store after its own earlier iterations, if it turns out at run time that elements of its view overlap.
fn order_after_itself_if_view_overlaps(store: Op) {
    let b = Builder::before(store);
    rewrite::if_view_may_overlap(&b, View::of(store.operand(0)), || {
        if store.kind() == Kind::BulkStore {
            BulkWait::build(&b, false).done();
            ProxyFence::build(&b, true).done();
        }
        b.op(Kind::Barrier, &[]).done();
    });
}

/// Keeps the CTA, and so its shared memory, alive until the others have read their last from it. It arrives as soon
/// as it has read its own last from them, so that the wait at the end is usually over already.
fn outlast_peers(block: Block) {
    let last_exchange = block.ops().into_iter().rfind(|&op| has_cluster_barrier(op));
    let last_exchange = last_exchange.expect("the peers read scratch only in an op that has a cluster barrier");
    Builder::after(last_exchange).op(Kind::ArriveInCluster, &[]).done();
    Builder::before(block.terminator()).op(Kind::AwaitCluster, &[]).done();
}

struct Sweep {
    order: Order,
    read_until: FxHashMap<Op, Vec<Op>>,
    /// What has reached each loop's head so far. Starting from it keeps nested loops from costing exponential time.
    at_loop_head: FxHashMap<Op, Unordered>,
    /// The stores through views that a token orders after their own earlier iterations, with no barrier in between.
    stores_after_themselves: FxHashSet<Op>,
}

impl Sweep {
    /// Takes `unordered` from the start of the block to its end.
    fn visit_block(&mut self, block: Block, unordered: &mut Unordered) {
        for op in block.ops() {
            match op.kind() {
                Kind::For | Kind::While => self.visit_loop(op, unordered),
                Kind::If => self.visit_branch(op, unordered),
                Kind::Barrier | Kind::ProxyFence | Kind::BulkWait | Kind::AwaitCluster => unordered.synchronise(op),
                _ => self.visit_op(op, unordered),
            }
        }
    }

    fn visit_op(&mut self, op: Op, unordered: &mut Unordered) {
        Needs::of(op, unordered, &self.order).insert_before(op, unordered);
        let follows_itself = unordered.holds_store(op) && self.order.tokens.precedes(op, op);
        if follows_itself && op.kind() != Kind::Scatter && self.order.own_elements.are_kept_by(op) {
            self.stores_after_themselves.insert(op);
        }
        unordered.record(op);
        for &owner in self.read_until.get(&op).into_iter().flatten() {
            unordered.record_asynchronous_read(owner);
        }
    }

    fn visit_branch(&mut self, branch: Op, unordered: &mut Unordered) {
        // The other CTAs would never reach a cluster barrier inside such a branch, so it goes before it.
        if Cooperation::FirstCtaOnly.is_on(branch) {
            Needs::of_cluster(&branch.walk(), unordered).insert_before(branch, unordered);
        }
        let arms = branch.blocks();
        let mut otherwise = unordered.clone();
        self.visit_block(arms[0], unordered);
        if let Some(&arm) = arms.get(1) {
            self.visit_block(arm, &mut otherwise);
        }
        unordered.merge(&otherwise);
    }

    fn visit_loop(&mut self, op: Op, unordered: &mut Unordered) {
        let mut at_head = self.at_loop_head.remove(&op).unwrap_or_default();
        at_head.merge(unordered);
        loop {
            let mut current = at_head.clone();
            self.visit_block(op.body(), &mut current);
            // An `scf.for` exits from its head, and an `scf.while` from between its two regions.
            if let Some(while_loop) = op.cast::<While>() {
                *unordered = current.clone();
                self.visit_block(while_loop.after(), &mut current);
            } else {
                *unordered = at_head.clone();
            }
            let has_grown = at_head.merge(&current);
            if !has_grown {
                break;
            }
        }
        self.at_loop_head.insert(op, at_head);
    }
}
