//! The time of a loop iteration, of a block and of a whole launch, in cycles.
//!
//! Two things bound any piece of work. *Throughput*: each resource must serve all who share it. *Latency*: one warpgroup
//! must get through its own [`timeline`], however idle the SM is. The same rule, [`contended`], combines them for the
//! warpgroups of a CTA and then for the CTAs of an SM.
//!
//! Take one iteration of a 128×256×64 matmul on an H100. It needs the tensor cores for 1,233 cycles, shared memory for
//! 1,065 and L2 for 1,030, which makes about 1,350. Its loads take 1,049 cycles, and with four stages three are on their
//! way at once, so they are not what limits it. With two stages they would be.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::Mma;
use tilewright_ir::plan::{CopyPlan, Supply, Task};
use tilewright_ir::{Block, Kind, Op};

use super::candidate::Candidate;
use super::extents::{Extents, TypicalLaunch};
use super::occupancy::{Footprint, block_limits};
use super::program::Program;
use super::tensor_memory::Placement;
use super::timeline::{self, Activity};
use super::work::{Price, Work};
use super::{registers, shared};
use crate::analysis::dependences::Node;
use crate::hardware::copy::Completion;
use crate::hardware::{copy, matrix};
use crate::layout::WARP_SIZE;
use crate::target::usage::{Resource, Usage};
use crate::target::{PARTITIONS, TENSOR_COLUMNS, WARPGROUP_WARPS};

/// A spilled register is taken to be stored and loaded this often in a block of ops.
const ACCESSES_OF_A_SPILL: f64 = 8.0;

/// The largest of some times, and a little more where others come close: resources that are nearly as busy as the
/// busiest are never all kept busy at once. Two equal times give 12% more than either.
pub fn soft_max(times: impl IntoIterator<Item = f64>) -> f64 {
    times.into_iter().map(|time| time.powi(6)).sum::<f64>().powf(1.0 / 6.0)
}

/// The time in which `count` workers each do their work once, if one takes `alone` and together they need `demand`
/// of the resources that they share.
///
/// One worker takes `alone`, and very many take `demand`. In between, this follows the bandwidth that a copy reaches
/// with a given number of bytes in flight (`tools/calibrate`).
pub fn contended(alone: f64, demand: f64, count: f64) -> f64 {
    let own_demand = demand / count;
    let waiting = (alone.powi(2) - own_demand.powi(2)).max(0.0);
    (demand.powi(2) + waiting).sqrt()
}

/// Some part of one CTA's work.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub usage: Usage,
    /// Its time if the CTA has the SM to itself.
    pub cycles: f64,
}

/// The cost model, set up for one candidate and one launch.
pub struct Timing<'a> {
    pub program: &'a Program<'a>,
    pub candidate: &'a Candidate,
    pub work: &'a Work,
    pub extents: &'a Extents,
}

/// One tile block on an SM.
pub struct BlockTime {
    pub span: Span,
    /// What a CTA spends before its first block, and after its last.
    start_up: f64,
    merges_blocks: bool,
    pub resident_ctas: usize,
    block_start: f64,
    launch: f64,
}

impl BlockTime {
    /// The time of a launch that gives each SM this many tile blocks.
    pub fn of_launch(&self, blocks: usize) -> f64 {
        let (rounds, left_over) = (blocks / self.resident_ctas, blocks % self.resident_ctas);
        let all_rounds = blocks.div_ceil(self.resident_ctas).max(1) as f64;
        // Each CTA that merges blocks takes half of those that are left.
        let starts_in_a_round = if self.merges_blocks { (all_rounds.log2() + 1.0) / all_rounds } else { 1.0 };
        let alone = self.span.cycles + self.start_up * starts_in_a_round;
        let demand = soft_max(self.span.usage.cycles());
        let round = |ctas: usize| if ctas == 0 { 0.0 } else { contended(alone, demand * ctas as f64, ctas as f64) };
        let running = rounds as f64 * round(self.resident_ctas) + round(left_over);
        self.launch + soft_max([running, blocks as f64 * self.block_start])
    }

    /// The resource that limits a large launch, or `None` if latency does.
    pub fn bound(&self) -> Option<Resource> {
        let busiest = self.span.usage.busiest();
        let demand = self.span.usage[busiest] * self.resident_ctas as f64;
        (2.0 * demand > self.span.cycles).then_some(busiest)
    }
}

impl Timing<'_> {
    pub fn of_block(&self) -> BlockTime {
        self.of_block_needing(registers::needed(self.program, self.candidate))
    }

    /// The weighted geometric mean of the times for the program's typical launches, if each compute thread needs this
    /// many registers. It also gives a block's time when all SMs are busy.
    pub fn of_typical_launches(&self, needed: usize) -> (f64, BlockTime) {
        let on_busy_gpu = self.of_block_needing(needed);
        let weighted = |launch: TypicalLaunch| {
            let own_extents = self.extents.changed_for(self.program, launch);
            let own_time = own_extents.map(|extents| Timing { extents: &extents, ..*self }.of_block_needing(needed));
            let cycles = own_time.as_ref().unwrap_or(&on_busy_gpu).of_launch(launch.blocks_per_sm.ceil() as usize);
            cycles.powf(launch.weight)
        };
        (Extents::typical_launches(self.program).into_iter().map(weighted).product(), on_busy_gpu)
    }

    fn of_block_needing(&self, needed: usize) -> BlockTime {
        let (speeds, plan) = (self.program.speeds, &self.candidate.plan);
        let spilled = needed.saturating_sub(plan.compute().registers);
        let footprint = Footprint {
            threads: plan.warps() * WARP_SIZE,
            shared_bytes: shared::needed(self.candidate),
            // Left to itself, ptxas takes about what it needs.
            registers: Some(if plan.reallocates_registers() { plan.registers } else { needed.min(plan.registers) }),
            barriers: None,
        };
        let limits = block_limits(self.program.target, &footprint).into_iter().map(|(_, ctas)| ctas);
        let by_tensor_memory =
            TENSOR_COLUMNS.checked_div(Placement::of_candidate(self.program, self.candidate).columns);
        BlockTime {
            span: self.span_of(self.program.entry.body(), spilled),
            start_up: self.start_up(),
            merges_blocks: plan.merges_blocks,
            resident_ctas: limits.chain(by_tensor_memory).min().unwrap_or(1).max(1),
            block_start: speeds.block_start,
            launch: speeds.launch,
        }
    }

    /// A load warp keeps its rings full from one tile to the next, so only its first copy is waited for.
    fn start_up(&self) -> f64 {
        let (speeds, plan) = (self.program.speeds, &self.candidate.plan);
        let engines = self.candidate.copies.values().map(|plan| copy::engine(plan.engine));
        let set_up = engines.map(|engine| engine.start_up(speeds)).fold(speeds.block_start, f64::max);
        if plan.role(Task::Load).is_none() {
            return set_up;
        }
        let first_copy = if plan.role(Task::Prefetch).is_some() { speeds.l2_latency } else { speeds.dram_latency };
        // At the end, the descriptors are given back only once the last store has been read out of shared memory.
        set_up + first_copy + speeds.l2_latency
    }

    fn prices(&self, block: Block) -> Vec<Price> {
        let price = |op: Op| {
            let mut price = self.work.price(op, self.candidate, self.extents);
            price.cost.background[Resource::Dram] *= self.extents.busy_share;
            if let Some(&latency) = self.extents.latencies.get(&op) {
                price.cost.latency = price.cost.latency.min(latency);
            }
            price
        };
        self.program.graphs[&block].nodes.iter().map(|node| price(node.op)).collect()
    }

    /// The warpgroups that can drift apart, and so hide each other's latencies. Barriers keep them together.
    fn independent_groups(&self, prices: &[Price]) -> f64 {
        let has_barrier = prices.iter().any(|price| price.has_barrier);
        if has_barrier { 1.0 } else { self.candidate.warps().div_ceil(WARPGROUP_WARPS) as f64 }
    }

    /// Each op's part in the timeline of one warpgroup.
    pub fn activities(&self, block: Block) -> Vec<Activity> {
        self.activities_at(block, &self.prices(block))
    }

    fn activities_at(&self, block: Block, prices: &[Price]) -> Vec<Activity> {
        let (graph, groups) = (&self.program.graphs[&block], self.independent_groups(prices));
        let idle_partitions = PARTITIONS as f64 / self.candidate.warps().min(PARTITIONS) as f64;
        let time_for = |usage: Usage| {
            let times = usage.by_resource();
            let times =
                times.map(|(resource, time)| if resource.is_in_partition() { time * idle_partitions } else { time });
            times.fold(0.0, f64::max) / groups
        };
        let is_async = |op: Op| self.candidate.mmas.get(&op).is_some_and(|mma| matrix::unit(mma.unit).is_async());
        let activity = |(node, price): (&Node, &Price)| {
            let mut activity =
                Activity { busy: time_for(price.cost.threads), latency: price.cost.latency, ..Activity::default() };
            if self.candidate.mmas.get(&node.op).is_some_and(|mma| mma.stages > 1) && starts_afresh(node.op) {
                // The mma warp has filled the next stage during the last iteration.
                activity.latency = self.program.speeds.shared_latency;
            } else if is_async(node.op) {
                activity.in_unit = time_for(price.cost.background);
                let accumulator = Mma(node.op).acc();
                activity.continues = graph.node_of(accumulator).filter(|_| accumulator.def().is_some_and(is_async));
            } else if self.candidate.copies.contains_key(&node.op) {
                // The tile is in shared memory by now. What a ring cannot hide is counted for the whole loop.
                activity.latency = self.program.speeds.shared_latency;
            } else if matches!(node.op.kind(), Kind::Load | Kind::Gather) {
                activity.is_hoisted = !node.is_ordered || node.after.is_empty();
                activity.transfer = price.cost.background[Resource::L2] / groups;
            } else if node.op.kind().is_access() && !is_result_used(node.op) {
                activity.latency = 0.0;
            }
            activity
        };
        graph.nodes.iter().zip(prices).map(activity).collect()
    }

    /// One run of a block: of the entry's body, of a branch's arm, or of one iteration of a loop.
    pub fn span_of(&self, block: Block, spilled: usize) -> Span {
        let (graph, prices) = (&self.program.graphs[&block], self.prices(block));
        let activities = self.activities_at(block, &prices);
        let slots = self.candidate.loops.get(&block.parent()).map_or(&[][..], |schedule| &schedule.slots);
        let timeline = timeline::run_all(graph, &activities, slots);
        let keeps_in_flight = only_accumulates(self.program, self.candidate, block.parent());
        let mut alone = if keeps_in_flight { timeline.period() } else { timeline.end() };

        // `awaited` is the work that must be over before the block is. The rest drains during whatever comes next.
        let spills = self.spill_traffic(block, spilled);
        alone += soft_max(spills.cycles());
        let (mut awaited, mut draining, mut nested) = (spills, Usage::default(), Span::default());
        let mut in_mma_warp = 0.0;
        for (node, Price { cost, .. }) in graph.nodes.iter().zip(&prices) {
            let mut background = cost.background;
            if self.candidate.copies.get(&node.op).is_some_and(|copy| copy.deferred) {
                draining += std::mem::take(&mut background);
            } else if node.op.kind().is_access() && !is_result_used(node.op) {
                draining[Resource::Dram] += std::mem::take(&mut background[Resource::Dram]);
            }
            awaited += cost.threads + background;
            if node.op.kind().is_control_flow() {
                let inner = self.span_of_control_flow(node.op, spilled);
                nested.usage += inner.usage;
                *(if self.runs_ahead(node.op) { &mut in_mma_warp } else { &mut nested.cycles }) += inner.cycles;
            }
        }
        let own = contended(alone, soft_max(awaited.cycles()), self.independent_groups(&prices));

        // Loads that take turns in one ring wait for their tiles one after another.
        let mut rings = FxHashMap::<usize, (&CopyPlan, f64)>::default();
        if self.program.innermost_loops.contains(&block.parent()) {
            for (node, price) in graph.nodes.iter().zip(&prices) {
                let Some(ring) = self.candidate.ring_of(node.op) else { continue };
                rings.entry(ring.ring).or_insert((ring, 0.0)).1 += price.cost.latency;
            }
        }
        // Staggered rings are each read for only a part of the iteration.
        let is_staggered = |ring: &CopyPlan| ring.stages == 1 && copy::engine(ring.engine).issuer() == Task::Compute;
        let held = |ring: &CopyPlan| if is_staggered(ring) { alone / rings.len() as f64 } else { alone };
        let periods = rings.values().map(|&(ring, latency)| ring_period(ring, latency, held(ring), keeps_in_flight));
        let cycles = soft_max([own + nested.cycles, in_mma_warp, periods.fold(0.0, f64::max)]);
        Span { usage: awaited + draining + nested.usage, cycles }
    }

    /// Whether the mma warp runs this loop for the next result while the compute warps work on the last.
    fn runs_ahead(&self, op: Op) -> bool {
        let mut plans =
            self.program.graphs[&op.body()].nodes.iter().filter_map(|node| self.candidate.mmas.get(&node.op));
        plans.all(|mma| mma.stages > 1) && only_accumulates(self.program, self.candidate, op)
    }

    fn span_of_control_flow(&self, op: Op, spilled: usize) -> Span {
        let mut total = Span::default();
        for block in op.blocks() {
            let (once, times) = (self.span_of(block, spilled), self.extents.runs_of(block));
            total = Span { usage: total.usage + once.usage * times, cycles: total.cycles + once.cycles * times };
        }
        // The compute warps start their own copies only as they reach the loop, so they wait for the first.
        let is_own_copy = |op: &Op| self.candidate.engine_of(*op).completion() == Completion::CommitGroups;
        let copies: Vec<_> =
            self.program.graphs[&op.body()].nodes.iter().map(|node| node.op).filter(is_own_copy).collect();
        if !copies.is_empty() {
            total.cycles += self.program.speeds.dram_latency;
        }
        // They also step through one fill that is past the loop's end.
        for copy in copies {
            total.usage += self.work.price(copy, self.candidate, self.extents).cost.threads;
        }
        total
    }

    /// Spilled registers live in local memory, which L1 writes through to L2. `spilled` is a thread's count at the
    /// entry's peak, and a block that needs fewer registers spills that many fewer.
    fn spill_traffic(&self, block: Block, spilled: usize) -> Usage {
        let speeds = self.program.speeds;
        let below_peak = self.program.peak_registers - self.program.block_peaks[&block];
        let in_block = (spilled * self.candidate.compute_threads()).saturating_sub(below_peak);
        let words = in_block as f64 * ACCESSES_OF_A_SPILL;
        speeds.instructions(words) + Usage::of(Resource::L2, 4.0 * words / speeds.l2)
    }
}

/// Whether an mma's accumulator starts afresh in each run of its block.
fn starts_afresh(mma: Op) -> bool {
    Mma(mma).acc().as_constant().is_some()
}

fn is_result_used(access: Op) -> bool {
    !access.result().ty().is_token() && access.result().is_used()
}

/// Little's law for a ring: each buffer spends `latency` being filled and `held` being read, and then starts again.
fn ring_period(ring: &CopyPlan, latency: f64, held: f64, is_released_late: bool) -> f64 {
    let buffers = ring.stages - usize::from(is_released_late && ring.stages > 1);
    (latency + held) / buffers as f64
}

/// Whether a loop's asynchronous mmas only add onto their own earlier results, from operands that stay in place.
/// Nothing then waits for them until the loop is over. `sched-place-waits` finds the same loops.
pub fn only_accumulates(program: &Program, candidate: &Candidate, counted: Op) -> bool {
    if counted.kind() != Kind::For || !program.innermost_loops.contains(&counted) {
        return false;
    }
    let nodes = &program.graphs[&counted.body()].nodes;
    let mut mmas = nodes.iter().filter_map(|node| Some((node.op, candidate.mmas.get(&node.op)?))).peekable();
    let has_spare_buffer = |ring: &CopyPlan| match copy::engine(ring.engine).completion() {
        Completion::CommitGroups => ring.stages >= copy::STAGES_TO_SPARE_ONE,
        _ => ring.stages > 1,
    };
    let has_spare_buffers = nodes.iter().filter_map(|node| candidate.ring_of(node.op)).all(has_spare_buffer);
    let is_chained = |op: Op| {
        let is_added_to = |(user, position): (Op, usize)| user.kind() == Kind::Mma && position == Mma::ACCUMULATOR;
        let goes_on = matches!(op.result().uses()[..], [only] if is_added_to(only) || only.0.kind() == Kind::ScfYield);
        goes_on && Mma(op).acc().def().is_none_or(|earlier| earlier.kind() == Kind::Mma)
    };
    mmas.peek().is_some()
        && has_spare_buffers
        && mmas.all(|(op, mma)| {
            let stay_in_place =
                [mma.lhs, mma.rhs].iter().all(|supply| matches!(supply, Supply::Ring | Supply::SharedOnce));
            matrix::unit(mma.unit).is_async() && stay_in_place && Mma(op).scales().is_empty() && is_chained(op)
        })
}
