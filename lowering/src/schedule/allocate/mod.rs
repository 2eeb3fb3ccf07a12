//! `sched-allocate`: places everything that lives in shared memory, and writes its bytes on the op that owns it.
//!
//! ```text
//! %a = sched.share %x         %a = sched.share %x    {offset = 0, bytes = 4096}
//! %b = sched.share %y         %b = sched.share %y    {offset = 4096, bytes = 4096}
//! sched.mma %a, %b      =>    sched.mma %a, %b
//! sched.convert %z            sched.convert %z       {offset = 0, bytes = 8192}
//! ```
//!
//! The rules:
//! - buffers come first, the most aligned first. Two share bytes if their lifetimes do not overlap. A buffer lives
//!   until its last reader is complete, and through the whole of any loop that reads it;
//! - rings with mbarriers, channels, staging buffers, descriptors and allocations live throughout the kernel;
//! - an op that passes values between warps then takes its scratch from the bytes that are free while it runs. If the
//!   plan's budget has less room than it would like, it takes less and works in rounds;
//! - small scratch gets bytes of its own if the budget allows, which saves a barrier;
//! - a `tile.alloca` that shared memory cannot align or hold comes from the device's heap instead, the largest first;
//! - a kernel with tensor memory takes enough bytes that an SM holds no CTA for which it has no columns;
//! - if the kernel still needs more than the target has, that is an error at its largest buffer.
//!
//! `sched-synchronise` later puts a barrier between any two ops that share bytes.

mod requests;

use std::cmp::Reverse;

use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{Alloca, Entry, Ring};
use tilewright_ir::plan::{Attached, Plan, SharedRange};
use tilewright_ir::{Kind, Op, Result, fail};

use crate::analysis::scheduled::{compute_warps, footprint, tensor_memory};
use crate::analysis::scratch::{self, Need};
use crate::decision::{Choice, Decision, Reason};
use crate::hardware::copy::has_mbarriers;
use crate::layout::{VECTOR_BYTES, WARP_SIZE};
use crate::model::first_fit::{Lifetime, Memory};
use crate::model::occupancy::{Footprint, block_limits};
use crate::model::tensor_memory::least_shared_bytes;
use crate::target::{MBARRIER_BYTES, MOST_ALIGNMENT};
use crate::{Target, rewrite};

/// One for all threads, and one for the compute warps.
const NAMED_BARRIERS: usize = 2;
/// Larger scratch would cost more in blocks per SM than its rounds cost in barriers.
const MAX_SCRATCH_BYTES: usize = 32 << 10;
/// Scratch up to this size is worth bytes of its own.
const SMALL_SCRATCH_BYTES: usize = 512;

pub fn run(entry: Entry, target: &Target) -> Result {
    let mut movable = allocations_in_shared_memory(entry, target);
    movable.sort_by_key(|&allocation| footprint(allocation, target).0);
    loop {
        let least = tensor_memory(entry).map_or(0, |memory| least_shared_bytes(target, memory.columns()));
        let bytes = place_everything(entry, target).max(least);
        if bytes <= target.shared_per_block {
            SharedRange { offset: 0, bytes }.attach(*entry);
            Decision::choose(Choice::SharedMemory { bytes }).record(entry.loc());
            record_occupancy(entry, bytes, target);
            return Ok(());
        }
        let Some(largest) = movable.pop() else { return out_of_memory(entry, bytes, target) };
        move_to_heap(largest, Reason::NoRoomInShared);
    }
}

/// The `tile.alloca` ops that may stay in shared memory. Those that it cannot align go to the heap.
fn allocations_in_shared_memory(entry: Entry, target: &Target) -> Vec<Alloca> {
    let alignment_limit = Reason::SharedAlignment { bytes: MOST_ALIGNMENT };
    let mut allocations = Vec::new();
    for allocation in rewrite::all_of(entry, Kind::Alloca).into_iter().map(Alloca) {
        if let Some(wanted) = target.hint(*allocation, Hint::Alignment) {
            let got = wanted.min(MOST_ALIGNMENT);
            Decision::follow_hint(Hint::Alignment, wanted, got, alignment_limit.clone()).record(allocation.loc());
        }
        if allocation.is_global() {
            continue;
        }
        if allocation.alignment().is_some_and(|required| required > MOST_ALIGNMENT as i64) {
            move_to_heap(allocation, alignment_limit.clone());
        } else {
            allocations.push(allocation);
        }
    }
    allocations
}

fn move_to_heap(allocation: Alloca, reason: Reason) {
    allocation.set("is_global", true);
    Decision::choose(Choice::Heap).because(reason).record(allocation.loc());
}

/// Gives every owner its range, whether or not all of them fit. Returns the bytes that they take together.
fn place_everything(entry: Entry, target: &Target) -> usize {
    let ops = entry.walk();
    let mut memory = Memory::default();

    let mut buffers = requests::of_buffers(entry, &ops, target);
    // Among equally aligned buffers the permanent ones go lowest, so that what the others free is in one piece.
    buffers
        .sort_by_key(|buffer| (Reverse(buffer.alignment), buffer.lifetime != Lifetime::ALWAYS, Reverse(buffer.bytes)));
    for buffer in buffers {
        let offset = memory.take(buffer.bytes, buffer.alignment, buffer.lifetime);
        SharedRange { offset, bytes: buffer.bytes }.attach(buffer.owner);
    }

    for ring in ops.iter().filter_map(|op| op.cast::<Ring>()).filter(|&ring| has_mbarriers(ring)) {
        // For each stage, one mbarrier says that it is full, and one that it is empty.
        let bytes = 2 * ring.stages() * MBARRIER_BYTES;
        ring.set_barriers(Some(memory.take(bytes, MBARRIER_BYTES, Lifetime::ALWAYS)));
    }

    let budget = Plan::of(*entry).shared_bytes;
    let mut needs: Vec<_> = (0..ops.len()).filter_map(|time| Some((time, scratch::need(ops[time])?))).collect();
    needs.sort_by_key(|(_, need)| Reverse(need.most));
    for (time, need) in needs {
        place_scratch(&mut memory, need, time, budget).attach(ops[time]);
    }
    memory.used()
}

/// Takes the most that the op can use and the budget allows, halving down to the least that it can work with.
fn place_scratch(memory: &mut Memory, need: Need, time: usize, budget: usize) -> SharedRange {
    let fits = |bytes: usize, lifetime: Lifetime| memory.first_fit(bytes, VECTOR_BYTES, lifetime) + bytes <= budget;
    let during_op = Lifetime { first: time, last: time };
    let mut bytes = need.most;
    while bytes > need.least && (bytes > MAX_SCRATCH_BYTES || !fits(bytes, during_op)) {
        bytes /= 2;
    }
    // Bytes of its own must leave room for the other small scratch to share.
    let gets_own_bytes = bytes <= SMALL_SCRATCH_BYTES && fits(bytes + SMALL_SCRATCH_BYTES, Lifetime::ALWAYS);
    let lifetime = if gets_own_bytes { Lifetime::ALWAYS } else { during_op };
    SharedRange { offset: memory.take(bytes, VECTOR_BYTES, lifetime), bytes }
}

fn out_of_memory(entry: Entry, bytes: usize, target: &Target) -> Result {
    let owned_bytes = |op: &Op| SharedRange::on(*op).map(|range| range.bytes);
    let largest = entry.walk().into_iter().max_by_key(owned_bytes).unwrap_or(*entry);
    let limit = target.shared_per_block;
    // Triton's autotuner skips a configuration on finding ptxas's words, and reads the two numbers after them.
    fail!(
        largest,
        "the kernel needs {bytes} bytes of shared memory, but {target} has {limit}: shrink this tile. \
         It uses too much shared data ({bytes:#x} bytes, {limit:#x} max)"
    )
}

/// Says what became of the `occupancy` hint. The planner has bounded the registers, but only now is it known whether
/// the shared memory kept to its budget.
fn record_occupancy(entry: Entry, shared_bytes: usize, target: &Target) {
    let Some(wanted) = target.hint(*entry, Hint::Occupancy) else { return };
    let planned = Plan::of(*entry).occupancy;
    let threads = compute_warps(entry) * WARP_SIZE;
    let footprint = Footprint { threads, shared_bytes, registers: None, barriers: Some(NAMED_BARRIERS) };
    let tightest_limit = block_limits(target, &footprint).into_iter().min_by_key(|&(_, blocks)| blocks);
    let (got, reason) = match tightest_limit {
        Some((resource, blocks)) if blocks < planned => (blocks, Reason::SmIsFull { resource: resource.into() }),
        _ => (planned.min(wanted), Reason::TilesDoNotFit),
    };
    Decision::follow_hint(Hint::Occupancy, wanted, got, reason).record(entry.loc());
}
