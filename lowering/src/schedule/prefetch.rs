//! `sched-prefetch`: runs the fills that the compute warps make themselves, with `cp.async`, ahead of their waits.
//!
//! With a ring of 3 stages, the fills run 2 iterations ahead:
//!
//! ```text
//!                                  %ahead = 0
//!                                  repeat 2:  %ahead = fill_next(%ahead)
//! for %k in 0..%n:                 for %k in 0..%n:
//!   sched.fill %ring, %k      =>     %b = sched.wait %ring {pending = 1}
//!   %b = sched.wait %ring            sched.barrier
//!   compute(%b)                      %ahead = fill_next(%ahead)
//!                                    compute(%b)
//! ```
//!
//! `%ahead` is a second copy of the loop's counter, and of any carried values that the addresses need. `fill_next`
//! fills and advances it if it is still in range. It commits a group of copies either way, so `pending` is right for
//! any number of iterations, zero included.
//!
//! The one barrier does two jobs. It shows each thread what the others have copied into the buffer that has just
//! landed, and it shows that all have finished reading the buffer that `fill_next` is about to overwrite.
//!
//! The rules:
//! - rings that have mbarriers are left to `sched-split-roles`;
//! - all rings of one loop run equally far ahead, as far as the one with the fewest stages allows;
//! - rings of one stage are staggered: each wait has its own barrier, and the next ring's fill follows that. In
//!   attention the values then arrive during the first mma, and the next keys during the second;
//! - a loop whose asynchronous mmas only accumulate runs its fills one iteration less far ahead, if it has four stages
//!   or more. `sched-place-waits` can then leave each iteration's mmas running during the next one's barrier and fills;
//! - with `mma.sync`, the fills come after the loop's first mma if they can afford the delay. Straight after the barrier
//!   every warp would be busy with them, and none with the tensor cores;
//! - if an asynchronous mma reads a buffer, a proxy fence comes before the barrier.

use tilewright_ir::ops::{Entry, For, ProxyFence, Wait};
use tilewright_ir::{Builder, Kind, Mapping, Op, Result, Value};

use super::place_waits::has_only_accumulating_mmas;
use crate::analysis::scheduled::{readers, ring_of};
use crate::analysis::slice::{Slice, mapped};
use crate::hardware::copy::{STAGES_TO_SPARE_ONE, has_mbarriers};
use crate::hardware::matrix::{is_async_mma, is_synchronous_mma};
use crate::{Target, rewrite};

pub fn run(entry: Entry, _: &Target) -> Result {
    for op in rewrite::all_of(entry, Kind::For).into_iter().rev() {
        match Prefetcher::of(For(op)) {
            Some(prefetcher) if prefetcher.distance == 0 => prefetcher.stagger(),
            Some(prefetcher) => prefetcher.apply(),
            None => {}
        }
    }
    // A loop may still carry addresses that only its old fills used.
    rewrite::prune(entry);
    Ok(())
}

/// One loop's fills, and what it takes to run them for a later iteration.
///
/// The *state* of the fills is a list of values: the counter of the next iteration to fill for, and then what each of
/// `carried` will be in that iteration.
struct Prefetcher {
    counted: For,
    fills: Vec<Op>,
    waits: Vec<Wait>,
    /// How many iterations ahead the fills run.
    distance: usize,
    /// The fills, and the ops of the loop's body that compute their addresses.
    addressing: Slice,
    /// The positions of the loop's carried values on which the addresses depend.
    carried: Vec<usize>,
}

impl Prefetcher {
    fn of(counted: For) -> Option<Self> {
        let mut fills = Vec::new();
        let mut waits = Vec::new();
        for op in counted.body().ops() {
            if ring_of(op).is_none_or(has_mbarriers) {
                continue;
            }
            match op.cast::<Wait>() {
                Some(wait) => waits.push(wait),
                None => fills.push(op),
            }
        }
        let stages = fills.iter().filter_map(|&fill| ring_of(fill)).map(|ring| ring.stages()).min()?;
        let keeps_mmas_in_flight = stages >= STAGES_TO_SPARE_ONE && has_only_accumulating_mmas(counted);
        let distance = stages - 1 - usize::from(keeps_mmas_in_flight);
        Some(Self::new(counted, fills, waits, distance))
    }

    fn new(counted: For, fills: Vec<Op>, waits: Vec<Wait>, distance: usize) -> Self {
        let addressing = Slice::of_ops(*counted, fills.iter().copied());
        let arguments = counted.carried();
        let carried = (0..arguments.len()).filter(|&at| addressing.values.contains(&arguments[at])).collect();
        Self { counted, fills, waits, distance, addressing, carried }
    }

    fn apply(&self) {
        let primed = self.fill_before_loop();
        rewrite::carry_more(self.counted, &primed, |state| {
            let b = Builder::at_start(self.counted.body(), self.counted.loc());
            self.wait_for_oldest(&b);
            let next = self.fill_next(&self.mma_to_follow().map_or(b, Builder::after), state);
            for fill in &self.fills {
                fill.erase();
            }
            next
        });
    }

    /// With one stage, each ring is filled while the one before it is read. Only the first is filled for a later iteration.
    fn stagger(&self) {
        let body = self.counted.body();
        let mut barriers = Vec::new();
        let mut buffers = Vec::new();
        for wait in &self.waits {
            let b = Builder::before(**wait);
            let buffer = Wait::build(&b, wait.ring(), Some(0)).value(wait.result().ty());
            barriers.push(b.op(Kind::Barrier, &[]).done());
            buffers.push(buffer);
            wait.replace_with(&[buffer]);
        }
        for (&fill, &earlier_barrier) in self.fills[1..].iter().zip(&barriers) {
            let b = Builder::after(earlier_barrier);
            Slice::of_ops(*self.counted, [fill]).copy_block(&b, body, &mut Mapping::default());
            b.op(Kind::Commit, &[]).done();
            fill.erase();
        }

        let last_barrier = *barriers.last().expect("each fill has a wait");
        let is_free =
            readers(buffers[0]).into_iter().all(|reader| reader.block() == body && reader.is_before(last_barrier));
        let b = if is_free { Builder::after(last_barrier) } else { Builder::before(body.terminator()) };
        let first = Self::new(self.counted, vec![self.fills[0]], Vec::new(), 1);
        rewrite::carry_more(self.counted, &first.fill_before_loop(), |state| {
            let next = first.fill_next(&b, state);
            self.fills[0].erase();
            next
        });
    }

    /// The mma after which to fill, if the copies then still have other mmas to run beside.
    fn mma_to_follow(&self) -> Option<Op> {
        let mmas: Vec<_> = self.counted.body().ops().into_iter().filter(|&op| is_synchronous_mma(op)).collect();
        mmas.first().copied().filter(|_| self.distance > 1 || mmas.len() > 1)
    }

    /// Fills for the first iterations, and gives the state after that.
    fn fill_before_loop(&self) -> Vec<Value> {
        let b = Builder::before(*self.counted);
        let start = self.state(self.counted.lower(), &self.counted.inits());
        let bounds = [b.i32(0), b.i32(self.distance as i64), b.i32(1)];
        b.counted_loop(bounds, &start, |_, state| self.fill_next(&b, state)).results()
    }

    /// Moves the waits to `b`, and makes their buffers visible to every compute warp.
    fn wait_for_oldest(&self, b: &Builder) {
        let is_read_asynchronously = self.waits.iter().flat_map(|wait| readers(wait.result())).any(is_async_mma);
        // `distance` groups are in flight here, and only the oldest must land.
        let pending = self.distance - 1;
        for wait in &self.waits {
            let buffer = Wait::build(b, wait.ring(), Some(pending)).value(wait.result().ty());
            wait.replace_with(&[buffer]);
        }
        if is_read_asynchronously {
            ProxyFence::build(b, false).done();
        }
        b.op(Kind::Barrier, &[]).done();
    }

    /// Starts the fills of the iteration that `state` describes, if the loop has one, and gives the next state.
    fn fill_next(&self, b: &Builder, state: &[Value]) -> Vec<Value> {
        let is_in_range = rewrite::is_in_range(b, self.counted, state[0]);
        let next = b.branch(is_in_range, |in_range| if in_range { self.copy_fills(b, state) } else { state.to_vec() });
        b.op(Kind::Commit, &[]).done();
        next
    }

    fn copy_fills(&self, b: &Builder, state: &[Value]) -> Vec<Value> {
        let originals = self.state(self.counted.counter(), &self.counted.carried());
        let mut mapping: Mapping = originals.into_iter().zip(state.iter().copied()).collect();
        self.addressing.copy_block(b, self.counted.body(), &mut mapping);

        let yielded: Vec<_> = self.counted.yielded().into_iter().map(|value| mapped(&mapping, value)).collect();
        self.state(rewrite::next_counter(b, self.counted, state[0]), &yielded)
    }

    /// Picks the state out of a counter and a value for each thing that the loop carries.
    fn state(&self, counter: Value, all_carried: &[Value]) -> Vec<Value> {
        let mut state = vec![counter];
        state.extend(self.carried.iter().map(|&at| all_carried[at]));
        state
    }
}
