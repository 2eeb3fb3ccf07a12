//! Where TMA descriptors live.
//!
//! Under the kernel ABI no host encodes descriptors, and TMA reads them only from global memory. So each descriptor takes
//! a slot from a pool in the module, whose lock its role holds for as long as it runs. That stays right under concurrent
//! streams, graph replay and preemption. Different warps fill the slots at the same time. A slot is:
//!
//! ```text
//! byte 0    128          256           512
//!      lock | descriptor | its witness |
//! ```
//!
//! The search for a slot starts from the SM's number. A CTA therefore usually gets the slot that the one before it on
//! that SM has just left, finds the same descriptor in it, and skips the slow fence that publishes a new one.
//!
//! To learn that in one round trip to memory, a warp reads the slot while it is still asking for the lock. What it
//! reads is the witness: a copy of the descriptor in which each 32-bit word is paired with the lock's value at the time
//! of writing. The lock's lowest bit says that it is held, and the others count the writes. If the free lock holds 6
//! and a word is paired with 4, that word was read before the last write, and so proves nothing.
//!
//! A descriptor that the load warp [updates](super::update) starts blank, and its witness says nothing.

use tilewright_abi::descriptor_pool::{FOR_LOADS, FOR_STORES};
use tilewright_ir::IntPredicate::{Eq, Ne, Ult};
use tilewright_ir::ops::TensorMaps;
use tilewright_ir::plan::{Attached, SharedRange, Task};
use tilewright_ir::{Element, Kind, Order, Value};

use super::descriptor::Descriptor;
use crate::analysis::access::CACHE_LINE_BYTES;
use crate::analysis::scheduled::compute_block;
use crate::analysis::slice;
use crate::layout::WARP_SIZE;
use crate::target::DESCRIPTOR_BYTES;
use crate::thread::Thread;
use crate::thread::inline_ptx::memory;
use crate::thread::inline_ptx::tma::{absolute_afresh, clear_bits, publish_descriptor, relaxed_fetch_or, release_add};
use crate::thread::symbols::{Linkage, SHARED_SPACE};

/// More SMs than any chip has. With fewer slots than resident CTAs, some would only wait.
const MOST_SMS: usize = 256;

/// Each lane handles one word of a descriptor.
const WORD_BYTES: usize = DESCRIPTOR_BYTES / WARP_SIZE;
/// Where the parts of a slot start. The lock has a descriptor's room to itself, which keeps the descriptor aligned.
const DESCRIPTOR_START: i64 = DESCRIPTOR_BYTES as i64;
const WITNESS_START: i64 = 2 * DESCRIPTOR_BYTES as i64;
const SLOT_BYTES: usize = 4 * DESCRIPTOR_BYTES;

/// A slot is named by its offset in the pool. In shared memory, this bit of the name says that the slot was rewritten.
const REWRITTEN: i64 = 1;

/// The lock's lowest bit, and what each write of the slot adds to the lock.
const HELD: i64 = 1;
const ONE_WRITE: i64 = 2;

/// The pool of the role that a `sched.tensor_maps` is in.
#[derive(Clone, Copy)]
pub struct Pool<'t> {
    t: &'t Thread<'t>,
    maps: TensorMaps,
}

/// What a warp learns when it asks for one slot.
struct Attempt {
    slot: Value,
    /// In lane 0, the lock's value before the attempt.
    lock: Value,
    /// This lane's pair of the witness.
    witness: Value,
}

impl Attempt {
    fn to_values(&self) -> Vec<Value> {
        vec![self.slot, self.lock, self.witness]
    }

    fn from_values(values: &[Value]) -> Self {
        Self { slot: values[0], lock: values[1], witness: values[2] }
    }
}

impl<'t> Pool<'t> {
    pub fn of(t: &'t Thread<'t>, maps: TensorMaps) -> Self {
        Self { t, maps }
    }

    /// The role whose descriptors these are.
    pub fn task(self) -> Task {
        if self.maps.block() == compute_block(self.t.entry) { Task::Compute } else { Task::Load }
    }

    fn count(self) -> usize {
        self.maps.results().len()
    }

    /// One warp asks L2 for this SM's slots. Each lane takes one cache line.
    pub fn prefetch(self) {
        let t = self.t;
        let sm_bytes = self.slots_per_sm() * self.count() * SLOT_BYTES;
        let sm = t.and(t.special(Kind::SmId), t.i32(MOST_SMS as i64 - 1));
        let last_line = t.i32((sm_bytes - CACHE_LINE_BYTES) as i64);
        let line = t.binary(Kind::MinUI, t.mul(t.lane(), t.i32(CACHE_LINE_BYTES as i64)), last_line);
        memory::prefetch(t, t.boolean(true), self.address_in(t.add(t.mul(sm, t.i32(sm_bytes as i64)), line), 0));
    }

    /// The compute warps, from this one on and round again, each publish one descriptor.
    pub fn publish(self, first_warp: usize) {
        let t = self.t;
        let is_compute_warp = t.compare(Ult, t.warp(), t.i32(t.warps as i64));
        let place = t.and(t.sub(t.warp(), t.i32(first_warp as i64)), t.i32(t.warps as i64 - 1));
        for round in self.maps.results().chunks(t.warps) {
            let has_one = t.and(is_compute_warp, t.compare(Ult, place, t.i32(round.len() as i64)));
            t.when(has_one, || self.publish_one(t.add(place, self.number_of(round[0])), round));
        }
    }

    /// One whole warp takes a slot for the descriptor with this number, which is one of `candidates`. It leaves the
    /// descriptor in the slot, and the slot's name in shared memory.
    fn publish_one(self, number: Value, candidates: &[Value]) {
        let t = self.t;
        // The descriptor is drafted while the first attempt is on its way.
        let row = self.first_row();
        let first_slot = t.mul(t.add(t.mul(row, t.i32(self.count() as i64)), number), t.i32(SLOT_BYTES as i64));
        let first_attempt = self.attempt(first_slot);
        let word = self.first_draft(number, candidates);
        let taken = self.retry_until_taken(first_attempt);

        let lock = t.uniform(taken.lock);
        let differs = t.in_any_lane(t.compare(Ne, witness(t, word, lock), taken.witness));
        t.when(differs, || {
            t.store_relaxed(self.witness_address(taken.slot), witness(t, word, t.add(lock, t.i32(ONE_WRITE))));
            publish_descriptor(t, self.address_in(taken.slot, DESCRIPTOR_START), self.draft_of(number));
        });
        self.acquire(number, taken.slot);
        let name = t.or(taken.slot, t.select(differs, t.i32(REWRITTEN), t.i32(0)));
        t.when(t.elect(), || t.store_shared(self.name_address(number), &[name]));
    }

    /// Lets the CTA's copies see a descriptor once they have passed the set-up barrier. TMA takes hundreds of cycles over
    /// each such fence and holds up all copies meanwhile, so the warps that use the descriptor do not each make one.
    fn acquire(self, number: Value, slot: Value) {
        let t = self.t;
        let address = self.address_in(slot, DESCRIPTOR_START);
        let is_filled_in = t.compare(Ult, number, t.i32(self.maps.views().len() as i64));
        t.sync_warp();
        t.when(is_filled_in, || {
            t.acquire_descriptor(address);
            t.prefetch_descriptor(address);
        });
    }

    /// CTAs on one SM mostly have different runs of its hardware warps, and so ask for different slots.
    fn first_row(self) -> Value {
        let t = self.t;
        let mut row = t.mul(t.special(Kind::SmId), t.i32(self.slots_per_sm() as i64));
        if self.slots_per_sm() > 1 {
            let hardware_warp = t.call_intrinsic("llvm.nvvm.read.ptx.sreg.warpid", &[], Some(t.int(32))).value();
            let place_on_sm = t.binary(Kind::DivUI, hardware_warp, t.i32(t.plan.warps() as i64));
            row = t.add(row, t.and(place_on_sm, t.i32(self.slots_per_sm() as i64 - 1)));
        }
        t.and(row, t.i32(self.rows() as i64 - 1))
    }

    /// Gives a result of the `sched.tensor_maps` its value: the address of its descriptor.
    pub fn bind(self, map: Value) {
        self.t.set(map, [self.descriptor_address(map)]);
    }

    /// Publishing releases only between proxies. This counts the writes in their locks, with a release that orders them
    /// before the slots' next owners.
    pub fn release_writes(self) {
        let t = self.t;
        self.for_each_slot(|name| {
            let was_rewritten = t.compare(Ne, t.and(name, t.i32(REWRITTEN)), t.i32(0));
            release_add(t, was_rewritten, self.lock_address(name), ONE_WRITE);
        });
    }

    /// Unlocks the slots. Every read of them has finished. So a relaxed update will do, unless a descriptor has been
    /// updated since the set-up.
    pub fn free(self) {
        let t = self.t;
        t.sync_warp();
        let order = if self.count() > self.maps.views().len() { Order::Release } else { Order::Relaxed };
        self.for_each_slot(|name| clear_bits(t, self.lock_address(name), HELD, order));
    }

    /// The lanes of the role's first warp each take the name of one slot.
    fn for_each_slot(self, act: impl Fn(Value)) {
        let t = self.t;
        let first_thread = t.i32((t.plan.first_warp(self.task()) * WARP_SIZE) as i64);
        let place = t.sub(t.thread(), first_thread);
        for round in self.maps.results().chunks(WARP_SIZE) {
            let has_one = t.compare(Ult, place, t.i32(round.len() as i64));
            t.when(has_one, || act(self.name_of(t.add(place, self.number_of(round[0])))));
        }
        t.sync_warp();
    }

    /// Clears a draft, and fills it in unless its descriptor starts blank. Gives this lane's word of it.
    fn first_draft(self, number: Value, candidates: &[Value]) -> Value {
        let t = self.t;
        t.store(self.own_word(number), t.i32(0));
        t.sync_warp();
        t.when(t.elect(), || {
            for &map in candidates {
                let Some(&view) = self.maps.views().get(map.position()) else { continue };
                t.when(t.compare(Eq, number, self.number_of(map)), || {
                    self.compute(view);
                    Descriptor::of(map, view).write(t, self.draft_address(map));
                });
            }
        });
        t.sync_warp();
        t.load(self.own_word(number), t.int(32))
    }

    /// Emits, ahead of its role, what a view is computed from.
    fn compute(self, view: Value) {
        let needed = slice::launch_constant(vec![view]).expect("the planner has checked that the view is fixed");
        let earlier = std::iter::successors(self.maps.block().first(), |op| op.next());
        earlier.take_while(|&op| op != *self.maps).filter(|op| needed.contains(op)).for_each(|op| self.t.emit(op));
    }

    /// The whole warp makes these drafts describe these views. Gives this lane's word of each.
    pub fn draft(self, maps: &[Value], views: &[Value]) -> Vec<Value> {
        let t = self.t;
        t.sync_warp();
        t.when(t.elect(), || {
            for (&map, &view) in maps.iter().zip(views) {
                Descriptor::of(map, view).write(t, self.draft_address(map));
            }
        });
        t.sync_warp();
        self.drafted_words(maps)
    }

    /// This lane's word of each draft.
    pub fn drafted_words(self, maps: &[Value]) -> Vec<Value> {
        maps.iter().map(|&map| self.t.load(self.own_word(self.number_of(map)), self.t.int(32))).collect()
    }

    fn own_word(self, number: Value) -> Value {
        let t = self.t;
        let lane_start = absolute_afresh(t, t.mul(t.lane(), t.i32(WORD_BYTES as i64)));
        t.pointer(t.add(lane_start, self.draft_of(number)), SHARED_SPACE)
    }

    /// Asks for a slot's lock, and reads its witness without waiting for the answer.
    fn attempt(self, slot: Value) -> Attempt {
        let t = self.t;
        let is_first_lane = t.compare(Eq, t.lane(), t.i32(0));
        let lock = relaxed_fetch_or(t, is_first_lane, self.address_in(slot, 0), HELD);
        memory::prefetch(t, t.boolean(true), self.address_in(slot, DESCRIPTOR_START));
        Attempt { slot, lock, witness: t.load_relaxed(self.witness_address(slot)) }
    }

    /// Tries this descriptor's slots in the following rows, until an attempt finds one free.
    fn retry_until_taken(self, first: Attempt) -> Attempt {
        let t = self.t;
        let row_bytes = self.count() * SLOT_BYTES;
        let pool_bytes = t.i32((self.rows() * row_bytes) as i64);
        let taken = t.repeat(&first.to_values(), |values| {
            let last = Attempt::from_values(values);
            let was_held = t.compare(Ne, t.and(t.uniform(last.lock), t.i32(HELD)), t.i32(0));
            let next = t.branch(was_held, |was_held| {
                if !was_held {
                    return last.to_values();
                }
                let slot = t.add(last.slot, t.i32(row_bytes as i64));
                self.attempt(t.select(t.compare(Ult, slot, pool_bytes), slot, t.sub(slot, pool_bytes))).to_values()
            });
            (was_held, next)
        });
        t.acquire_fence();
        t.sync_warp();
        Attempt::from_values(&taken)
    }

    /// The CTAs that one SM can hold, rounded up to a power of two.
    fn slots_per_sm(self) -> usize {
        let t = self.t;
        let by_shared_memory = t.target.shared_per_sm / SharedRange::of(*t.entry).bytes;
        let by_warps = t.target.warps_per_sm / (t.warps + 1);
        by_shared_memory.min(by_warps).next_power_of_two()
    }

    /// A row of the pool has one slot for each descriptor.
    fn rows(self) -> usize {
        MOST_SMS * self.slots_per_sm()
    }

    /// The global address of a byte of a slot. The first call declares the pool.
    fn address_in(self, slot: Value, start: i64) -> Value {
        let t = self.t;
        let prefix = if self.task() == Task::Load { FOR_LOADS } else { FOR_STORES };
        let name = format!("{prefix}{}", t.entry.sym_name());
        t.symbols.bytes(t, &name, self.rows() * self.count() * SLOT_BYTES, None, DESCRIPTOR_BYTES, Linkage::Internal);
        t.add(t.add(t.symbol_address(&name), t.resize(slot, Element::I64, false)), t.i64(start))
    }

    fn lock_address(self, name: Value) -> Value {
        self.address_in(self.t.and(name, self.t.i32(!REWRITTEN)), 0)
    }

    fn descriptor_address(self, map: Value) -> Value {
        let name = self.t.uniform(self.name_of(self.number_of(map)));
        self.t.add(self.lock_address(name), self.t.i64(DESCRIPTOR_START))
    }

    /// Where this lane's pair of the witness lies.
    fn witness_address(self, slot: Value) -> Value {
        let t = self.t;
        self.address_in(t.add(slot, t.mul(t.lane(), t.i32(2 * WORD_BYTES as i64))), WITNESS_START)
    }

    fn number_of(self, map: Value) -> Value {
        self.t.i32(map.position() as i64)
    }

    pub fn draft_address(self, map: Value) -> Value {
        self.draft_of(self.number_of(map))
    }

    /// The shared memory that the `sched.tensor_maps` owns holds a draft of each descriptor, then their slots' names.
    fn draft_of(self, number: Value) -> Value {
        let t = self.t;
        t.add(t.mul(number, t.i32(DESCRIPTOR_BYTES as i64)), t.owned_address(*self.maps))
    }

    fn name_address(self, number: Value) -> Value {
        let t = self.t;
        t.add(t.mul(number, t.i32(size_of::<u32>() as i64)), self.draft_of(t.i32(self.count() as i64)))
    }

    fn name_of(self, number: Value) -> Value {
        self.t.load_shared(self.name_address(number), self.t.int(32), 1)[0]
    }
}

/// A word of a descriptor, paired with a value of the lock.
fn witness(t: &Thread, word: Value, lock: Value) -> Value {
    t.pack(&[word, lock], 64)[0]
}
