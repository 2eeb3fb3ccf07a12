//! The rings of a selection of loads, and how many stages each gets in some amount of shared memory.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::plan::{CopyPlan, Task};
use tilewright_ir::{Kind, Op};

use super::loads::{Load, Selection};
use crate::analysis::flow;
use crate::hardware::copy::channel::CHANNEL_BYTES;
use crate::hardware::copy::{self, CopyEngine};
use crate::layout::SharedLayout;
use crate::model::{Program, SCRATCH_RESERVE, shared};
use crate::target::DESCRIPTOR_BYTES;

/// With fewer stages nothing runs ahead.
pub const LEAST_STAGES: usize = 2;
pub const MOST_STAGES: usize = 8;
/// One mma reads a stage while the one before it still holds another. For TMA, a `latency` hint counts those beyond.
const STAGES_HELD_BY_MMAS: usize = 2;

#[derive(Clone)]
struct Ring {
    engine: &'static dyn CopyEngine,
    layout: SharedLayout,
    stride: usize,
    most_stages: usize,
    multicast: usize,
    is_halved: bool,
    /// Loops that follow each other, such as the masked and unmasked parts of one, use the same ring in turn. So do the
    /// loads of one loop, if there is no room for a ring each.
    loads: Vec<Op>,
}

#[derive(Clone)]
pub struct Rings {
    rings: Vec<Ring>,
    /// Whether a conversion or reduction may need shared memory while a ring is live.
    needs_scratch: bool,
    /// For channels, and for the drafts of descriptors that change.
    bookkeeping_bytes: usize,
    may_stagger: bool,
}

impl Rings {
    pub fn of(program: &Program, loads: &[Load], selection: &Selection) -> Self {
        let mut rings: Vec<Ring> = Vec::new();
        let mut bookkeeping_bytes = 0;
        for &(at, engine) in selection {
            let (load, engine) = (&loads[at], copy::engine(engine));
            let layout = copy::ring_layout(load.op, engine);
            if engine.issuer() == Task::Load {
                bookkeeping_bytes +=
                    load.channels * CHANNEL_BYTES + usize::from(load.has_changing_view) * DESCRIPTOR_BYTES;
            }
            let own = Ring {
                engine,
                stride: layout.stride(),
                layout,
                most_stages: most_stages(load, engine, loads, selection),
                multicast: load.multicast(engine, program),
                is_halved: false,
                loads: vec![load.op],
            };
            match rings.iter_mut().find(|other| other.can_also_serve(&own)) {
                Some(other) => other.loads.push(load.op),
                None => rings.push(own),
            }
        }
        let needs_scratch = needs_scratch_beside(program, &rings);
        Self { rings, needs_scratch, bookkeeping_bytes, may_stagger: may_stagger(program) }
    }

    /// The rings' buffers if none has more than this many stages, with all that must be kept free beside them.
    pub fn bytes(&self, stages: usize) -> usize {
        let of_ring = |ring: &Ring| {
            shared::ring_bytes(ring.stride, stages.min(ring.most_stages)) + ring.engine.ring_overhead_bytes()
        };
        let scratch = if self.needs_scratch || self.rings.is_empty() { SCRATCH_RESERVE } else { 0 };
        self.rings.iter().map(of_ring).sum::<usize>() + scratch + self.bookkeeping_bytes
    }

    pub fn deepest_within(&self, room: usize) -> Option<usize> {
        (1..=MOST_STAGES).rev().find(|&stages| self.bytes(stages) <= room)
    }

    /// A load warp can make do with one stage. So can the compute warps, if they can fill each ring while they read another.
    pub fn fewest_stages(&self) -> usize {
        let is_read_apart_from_another = |ring: &Ring| {
            let [own] = ring.loads[..] else { return false };
            let others = self.rings.iter().flat_map(|other| &other.loads).filter(|&&other| other != own);
            others.filter(|other| other.block() == own.block()).any(|&other| can_share_ring(own, other))
        };
        let can_do_with_one =
            |ring: &Ring| ring.engine.issuer() == Task::Load || self.may_stagger && is_read_apart_from_another(ring);
        if self.rings.iter().all(can_do_with_one) { 1 } else { LEAST_STAGES }
    }

    pub fn has_load_warp(&self) -> bool {
        self.rings.iter().any(|ring| ring.engine.issuer() == Task::Load)
    }

    pub fn is_empty(&self) -> bool {
        self.rings.is_empty()
    }

    /// These rings, if each CTA of a pair keeps only half of these loads' tiles.
    pub fn halving(&self, loads: &FxHashSet<Op>) -> Self {
        let mut halved = self.clone();
        for ring in halved.rings.iter_mut().filter(|ring| loads.contains(&ring.loads[0])) {
            ring.stride /= 2;
            ring.is_halved = true;
        }
        halved
    }

    /// These rings in less room, because some loads take turns in one. `None` if that does not make them fit.
    pub fn taking_turns_within(&self, room: usize) -> Option<Self> {
        let mut merged = self.clone();
        while merged.bytes(merged.fewest_stages()) > room {
            merged.merge_two().then_some(())?;
        }
        Some(merged)
    }

    /// Merges the two rings that save the most bytes. `false` if no two can be merged.
    fn merge_two(&mut self) -> bool {
        let pairs = (0..self.rings.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        let possible = pairs.filter(|&(first, second)| self.rings[first].can_take_turns_with(&self.rings[second]));
        let saved_bytes = |&(first, second): &(usize, usize)| self.rings[first].stride.min(self.rings[second].stride);
        let Some((first, second)) = possible.max_by_key(saved_bytes) else { return false };
        let absorbed = self.rings.remove(second);
        let ring = &mut self.rings[first];
        ring.stride = ring.stride.max(absorbed.stride);
        ring.most_stages = ring.most_stages.max(absorbed.most_stages);
        ring.loads.extend(absorbed.loads);
        true
    }

    /// Leaves the loads of the largest rings to the threads, until the rest fit. At least one ring goes.
    pub fn shrink_to(&mut self, room: usize) {
        self.needs_scratch = true;
        let size = |ring: &Ring| (ring.stride, ring.most_stages == 1);
        while let Some(largest) = (0..self.rings.len()).max_by_key(|&at| size(&self.rings[at])) {
            self.rings.remove(largest);
            if self.bytes(self.fewest_stages()) <= room {
                return;
            }
        }
    }

    /// The plan of each load, if no ring has more than this many stages.
    pub fn copies(&self, stages: usize) -> FxHashMap<Op, CopyPlan> {
        let mut copies = FxHashMap::default();
        for (number, ring) in self.rings.iter().enumerate() {
            let copy = CopyPlan {
                engine: ring.engine.kind(),
                stages: stages.min(ring.most_stages),
                ring: number,
                multicast: ring.multicast,
                staging_bytes: 0,
                deferred: false,
                halved: ring.is_halved,
            };
            copies.extend(ring.loads.iter().map(|&load| (load, copy)));
        }
        copies
    }
}

impl Ring {
    fn can_take_turns_with(&self, other: &Ring) -> bool {
        let keeps_filling = |ring: &Ring| ring.engine.issuer() == Task::Load && ring.most_stages > 1;
        let never_meet = |&own: &Op| other.loads.iter().all(|&theirs| can_share_ring(own, theirs));
        keeps_filling(self)
            && keeps_filling(other)
            && (self.multicast, self.is_halved) == (other.multicast, other.is_halved)
            && self.loads.iter().all(never_meet)
    }

    fn can_also_serve(&self, other: &Ring) -> bool {
        let keeps_filling = |ring: &Ring| ring.engine.issuer() == Task::Load && ring.most_stages > 1;
        let is_alike = self.engine.kind() == other.engine.kind()
            && (&self.layout, self.most_stages, self.multicast) == (&other.layout, other.most_stages, other.multicast);
        keeps_filling(self) && is_alike && self.loads.iter().all(|&load| are_in_separate_loops(load, other.loads[0]))
    }
}

/// Whether the compute warps may fill rings of one stage. An asynchronous mma could still be reading at the next fill.
pub fn may_stagger(program: &Program) -> bool {
    !program.target.has_hopper_units && !program.mmas.is_empty()
}

/// Whether the mmas have done with the tile of one load before the other is made. One buffer is then enough for both.
pub fn can_share_ring(a: Op, b: Op) -> bool {
    if a.block() != b.block() {
        return are_in_separate_loops(a, b);
    }
    let (first, second) = if a.is_before(b) { (a, b) } else { (b, a) };
    let comes_before_second = |mma: Op| {
        mma.ancestry()
            .take_while(|op| op.kind() != Kind::Entry)
            .any(|op| op.block() == second.block() && op.is_before(second))
    };
    flow::mmas_fed_by(first).into_iter().all(comes_before_second)
}

/// Whether neither load is within the other's innermost loop.
fn are_in_separate_loops(a: Op, b: Op) -> bool {
    let is_within_loop_of = |inner: Op, outer: Op| {
        let innermost = flow::enclosing_loops(outer).next();
        innermost.is_none() || flow::enclosing_loops(inner).any(|around| Some(around) == innermost)
    };
    !is_within_loop_of(a, b) && !is_within_loop_of(b, a)
}

fn most_stages(load: &Load, engine: &dyn CopyEngine, loads: &[Load], selection: &Selection) -> usize {
    if !load.repeats {
        return 1;
    }
    let mut hint = load.latency_hint;
    // The compute warps' copies land in order, so all in one loop run as far ahead as the deepest hint there asks.
    if engine.issuer() == Task::Compute {
        let same_engine = selection.iter().filter(|&&(_, other)| other == engine.kind()).map(|&(at, _)| &loads[at]);
        hint = same_engine.filter(|other| other.op.block() == load.op.block()).filter_map(|one| one.latency_hint).max();
    }
    let is_held_by_mmas = load.is_operand && engine.issuer() == Task::Load && hint > Some(1);
    let held = if is_held_by_mmas { STAGES_HELD_BY_MMAS } else { 0 };
    hint.map_or(engine.most_stages(), |hinted| (hinted + held).clamp(LEAST_STAGES, MOST_STAGES))
}

fn needs_scratch_beside(program: &Program, rings: &[Ring]) -> bool {
    let prefetched: FxHashSet<_> = rings.iter().flat_map(|ring| ring.loads.iter().copied()).collect();
    let may_need_scratch = |op: &Op| {
        let has_tiles = op.kind().is_access() || op.results().iter().any(|result| result.ty().is_tile());
        has_tiles && !matches!(op.kind(), Kind::Mma | Kind::Permute | Kind::Reshape) && !prefetched.contains(op)
    };
    // A load warp's rings last as long as the kernel, and any other as long as its loop.
    let lifetime = |ring: &Ring| match ring.engine.issuer() {
        Task::Load => *program.entry,
        _ => ring.loads[0].block().parent(),
    };
    let lifetimes: FxHashSet<_> = rings.iter().map(lifetime).collect();
    lifetimes.into_iter().any(|scope| scope.walk().iter().any(may_need_scratch))
}
