//! Lists the candidates, and finds the cheapest that fits.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tilewright_ir::hints::Hint;
use tilewright_ir::plan::{Plan, Task};
use tilewright_ir::{Attr, Kind, Op};

use super::loads::{self, Load, Selection};
use super::mmas::{self, Invariants, Setting};
use super::rings::{LEAST_STAGES, MOST_STAGES, Rings};
use super::stores::{self, Store};
use super::{loops, mma_warp, roles};
use crate::analysis::facts::Facts;
use crate::decision::Reason;
use crate::hardware::copy;
use crate::hardware::matrix;
use crate::layout::{Matmul, WARP_SIZE};
use crate::model::time::Timing;
use crate::model::work::Work;
use crate::model::{Candidate, Extents, LoopSchedule, Program, registers, shared, tensor_memory};
use crate::target::usage::Resource;
use crate::target::{MAX_WARPS_PER_CTA, WARPGROUP_WARPS};

/// Without a hint, a kernel with rings is tried with budgets for up to this many CTAs on an SM.
const MOST_OCCUPANCY: usize = 4;
/// Stages beyond these hide no more latency, so room to stage or convert the output comes first.
const ENOUGH_STAGES: usize = 4;
/// The model cannot tell closer times apart, so of two such candidates the one listed first stays.
const LEAST_GAIN: f64 = 1.01;
/// An author knows the launch, and the model does not. So a hinted candidate that spills gives way only to this gain.
const LEAST_GAIN_OVER_A_HINT: f64 = 1.25;
/// A loop is left in program order unless its schedule makes an iteration this much faster.
const LEAST_GAIN_OF_A_SCHEDULE: f64 = 1.02;

pub struct Search<'a> {
    pub program: &'a Program<'a>,
    pub loads: Vec<Load>,
    pub stores: Vec<Store>,
    pub selections: Vec<(Selection, Rings)>,
    extents: Extents,
    keeps_rows_in_warps: bool,
    work: RefCell<FxHashMap<WorkKey, Rc<Work>>>,
}

/// The number of warps, and the accumulators' layouts.
type WorkKey = (usize, Vec<Attr>);

/// A candidate, and what the models make of it.
pub struct Judged {
    pub candidate: Candidate,
    /// The position of its selection of loads.
    pub selection: usize,
    /// Whether it spills nothing, and has all its rings.
    pub fits: bool,
    /// Whether it has the several CTAs on an SM that a hint asks for.
    is_as_hinted: bool,
    /// The weighted geometric mean of its times for the typical launches.
    pub cycles: f64,
    pub bound: Option<Resource>,
}

impl<'a> Search<'a> {
    pub fn new(program: &'a Program<'a>, facts: &Facts) -> Self {
        let loads = loads::survey(program, facts);
        let with_rings = |selection| {
            let rings = Rings::of(program, &loads, &selection);
            (selection, rings)
        };
        Self {
            program,
            selections: loads::selections(&loads).into_iter().map(with_rings).collect(),
            loads,
            stores: stores::survey(program, facts),
            extents: Extents::typical(program),
            keeps_rows_in_warps: mmas::feed_each_other(program),
            work: RefCell::default(),
        }
    }

    /// The best candidate, and the best of those with other warps or another occupancy.
    pub fn cheapest(&self) -> (Judged, Option<Judged>) {
        let mut judged = Vec::new();
        let groups = self.shapes_by_preference();
        for group in &groups {
            group.iter().for_each(|&(warps, occupancy)| self.judge_all(warps, occupancy, &mut judged));
            if groups.len() > 1 && judged.iter().any(|one: &Judged| one.fits) {
                // The hints' own candidates stay even if they spill: the model says what that costs.
                judged.retain(|one| one.fits || one.is_as_hinted);
                break;
            }
        }
        let best = take_cheapest(&mut judged).expect("plain loads and multiply-adds fit any SM");
        let shape = |one: &Judged| (one.candidate.warps(), one.candidate.plan.occupancy);
        judged.retain(|other| shape(other) != shape(&best));
        let runner_up = take_cheapest(&mut judged);
        (best, runner_up)
    }

    /// The numbers of compute warps and of CTAs on an SM, in groups. The first group is what the hints ask for, and
    /// each later one is a step further from them: first to fewer CTAs, then to other numbers of warps.
    fn shapes_by_preference(&self) -> Vec<Vec<(usize, usize)>> {
        let (entry, target) = (*self.program.entry, self.program.target);
        let hinted_warps = target.hint(entry, Hint::NumWorkerWarpsPerCta);
        let fastest_units = self.program.mmas.iter().map(|&op| matrix::fastest_unit(Matmul::of(op), target));
        let for_units = fastest_units.map(|unit| unit.warps_per_instruction()).max().unwrap_or(1);
        let fewest = hinted_warps.map_or(for_units, |warps| warps.min(for_units));
        // Warps beyond those that the largest tile can keep busy would only repeat the others' work.
        let results = self.program.ops.iter().flat_map(|op| op.results());
        let largest_tile = results.map(|result| result.ty()).filter(|ty| ty.is_tile()).map(|ty| ty.size()).max();
        let useful = (largest_tile.unwrap_or(0) / WARP_SIZE).max(hinted_warps.unwrap_or(fewest));
        let most = useful.min(MAX_WARPS_PER_CTA);
        // One warpgroup comes first, so that it stays unless another number is better.
        let mut all_warps: Vec<usize> = (fewest.ilog2()..=most.ilog2()).map(|bits| 1 << bits).collect();
        let distance = |warps: usize, wanted: usize| warps.ilog2().abs_diff(wanted.ilog2());
        all_warps.sort_by_key(|&warps| distance(warps, hinted_warps.unwrap_or(WARPGROUP_WARPS)));
        let warp_groups: Vec<Vec<usize>> = match hinted_warps {
            Some(_) => all_warps.into_iter().map(|warps| vec![warps]).collect(),
            None => vec![all_warps],
        };

        // A budget for more CTAs changes nothing but the depth of the rings, and what ptxas may take.
        let has_rings = self.selections.iter().any(|(selection, _)| !selection.is_empty());
        let occupancy_groups: Vec<Vec<usize>> = match target.hint(entry, Hint::Occupancy) {
            Some(wanted) => (1..=wanted).rev().map(|occupancy| vec![occupancy]).collect(),
            None if has_rings && !self.program.mmas.is_empty() => vec![(1..=MOST_OCCUPANCY).collect()],
            None => vec![vec![1]],
        };
        let mut groups = Vec::new();
        for warps in &warp_groups {
            for occupancies in &occupancy_groups {
                groups
                    .push(warps.iter().flat_map(|&warps| occupancies.iter().map(move |&ctas| (warps, ctas))).collect());
            }
        }
        groups
    }

    /// Engines are listed from the fastest, and a slower one is tried only where no faster one has room.
    fn judge_all(&self, warps: usize, occupancy: usize, judged: &mut Vec<Judged>) {
        let has_room_for_load_warp = !roles::list(warps, occupancy, true, self.program.target).is_empty();
        let loads_operand_by_load_warp = |(selection, _): &(Selection, Rings)| {
            selection
                .iter()
                .any(|&(at, engine)| self.loads[at].is_operand && copy::engine(engine).issuer() == Task::Load)
        };
        let needs_load_warp = has_room_for_load_warp && self.selections.iter().any(loads_operand_by_load_warp);
        for (selection, (_, rings)) in self.selections.iter().enumerate() {
            if needs_load_warp && !rings.has_load_warp() {
                continue;
            }
            for plan in roles::list(warps, occupancy, rings.has_load_warp(), self.program.target) {
                judged.extend(self.judge(plan, selection));
            }
        }
    }

    fn judge(&self, plan: Plan, selection: usize) -> Option<Judged> {
        let (mut candidate, has_all_rings) = self.fit_memories(plan, &self.selections[selection].1)?;
        if !mmas::with_unusable_scales(self.program, &candidate.mmas).is_empty() {
            return None;
        }
        let spills = registers::spilled(self.program, &candidate) > 0;
        // With an SM to itself a CTA has the most room that it can get. Any other that lacks room is not worth timing.
        let shares_sm = candidate.plan.occupancy > 1;
        let hinted_occupancy = self.program.target.hint(*self.program.entry, Hint::Occupancy);
        let is_as_hinted = shares_sm && hinted_occupancy == Some(candidate.plan.occupancy);
        if shares_sm && (spills && !is_as_hinted || !has_all_rings) {
            return None;
        }
        let work = self.work_for(&candidate);
        self.hide_start_up(&mut candidate, selection);
        mma_warp::double_accumulators(self.program, &mut candidate);
        for &op in self.program.ops.iter().filter(|op| op.kind() == Kind::For) {
            self.schedule_loop(&mut candidate, &work, op);
        }
        if let Some(store) = stores::after_accumulating_loop(self.program, &candidate) {
            self.defer(&mut candidate, store);
        }

        let needed = registers::needed(self.program, &candidate);
        candidate.plan.needs_all_registers = registers::needs_all(needed, candidate.plan.registers);
        let (cycles, time) = self.timing(&candidate, &work).of_typical_launches(needed);
        tracing::debug!(plan = ?candidate.plan, selection, spills, cycles, "candidate");
        Some(Judged { candidate, selection, fits: !spills, is_as_hinted, cycles, bound: time.bound() })
    }

    pub fn setting<'s>(&'s self, candidate: &'s Candidate, invariants: Invariants) -> Setting<'s> {
        Setting {
            program: self.program,
            warps: candidate.warps(),
            registers: candidate.plan.compute().registers,
            columns: tensor_memory::budget(self.program.target, candidate.plan.occupancy),
            copies: &candidate.copies,
            keeps_rows_in_warps: self.keeps_rows_in_warps,
            invariants,
        }
    }

    /// As [`Self::fit_shared_memory`], with an mma warp and with CTAs in pairs where those are possible.
    fn fit_memories(&self, plan: Plan, wanted: &Rings) -> Option<(Candidate, bool)> {
        let fit = |rings: &Rings| {
            let (mut candidate, has_all_rings) = self.fit_shared_memory(plan.clone(), rings)?;
            mma_warp::add(self.program, &mut candidate);
            Some((candidate, has_all_rings))
        };
        let single = fit(wanted)?;
        let halved = mma_warp::loads_to_halve(self.program, &single.0);
        let paired = if halved.is_empty() { None } else { fit(&wanted.halving(&halved)) };
        let is_still_possible =
            |(candidate, _): &(Candidate, bool)| mma_warp::is_halved_rightly(self.program, candidate);
        Some(paired.filter(is_still_possible).unwrap_or(single))
    }

    /// Gives the rings as many stages as fit beside the mmas' other operands, and the stores what is left.
    /// It also tells whether every ring has stayed, and can run ahead.
    fn fit_shared_memory(&self, plan: Plan, wanted: &Rings) -> Option<(Candidate, bool)> {
        let (copies, mmas, loops) = Default::default();
        let mut candidate = Candidate { plan, copies, mmas, loops };
        let budget = candidate.plan.shared_bytes;
        // Where the budget is all that a CTA may have, a lower occupancy would not help.
        let has_most_room = budget == self.program.target.shared_per_block;
        let mut rings = wanted.clone();
        let mut has_all_rings = true;
        let (room, deepest) = loop {
            candidate.copies = rings.copies(1);
            let room = self.plan_mmas_beside(&rings, &mut candidate);
            match rings.deepest_within(room).filter(|&stages| stages >= rings.fewest_stages()) {
                Some(deepest) => break (room, deepest),
                None if rings.is_empty() => {
                    candidate.mmas = self.setting(&candidate, Invariants::WrittenEachTime).plan_all();
                    return (!wanted.has_load_warp()).then_some((candidate, has_most_room));
                }
                None => match wanted.taking_turns_within(room).filter(|_| has_most_room && has_all_rings) {
                    Some(merged) => rings = merged,
                    None => rings.shrink_to(room),
                },
            }
            has_all_rings = false;
        };
        if rings.has_load_warp() != wanted.has_load_warp() {
            return None;
        }

        let mut stages = deepest;
        if rings.has_load_warp() {
            let deepest_beside = |bytes: usize| rings.deepest_within(room.saturating_sub(bytes)).unwrap_or(0);
            let for_stores = stores::staged_bytes(&self.stores, |_| true) + stores::scratch_bytes(&self.stores);
            let beside_all = deepest_beside(for_stores);
            // A store that holds up every iteration needs its room more than the rings need a third stage.
            let beside_urgent = deepest_beside(stores::staged_bytes(&self.stores, |store| store.is_beside_mmas));
            stages = beside_all.max(beside_urgent.min(ENOUGH_STAGES)).max(deepest.min(LEAST_STAGES));
        }
        candidate.copies = rings.copies(stages);
        if rings.has_load_warp() {
            candidate.copies.extend(stores::stage(&self.stores, room - rings.bytes(stages)));
        }
        Some((candidate, has_most_room || has_all_rings && stages >= self.stages_wanted()))
    }

    /// Gives the room that the mmas leave for the rings. With `mma.sync`, an operand gives up its buffer if that lets the
    /// rings fit, or run ahead.
    fn plan_mmas_beside(&self, rings: &Rings, candidate: &mut Candidate) -> usize {
        let plan = |invariants| {
            let mmas = self.setting(candidate, invariants).plan_all();
            let room = candidate.plan.shared_bytes.saturating_sub(shared::operand_bytes(&mmas));
            (mmas, room)
        };
        let useful_stages = |room| rings.deepest_within(room).unwrap_or(0).min(LEAST_STAGES);
        let mut best = plan(Invariants::InBuffers);
        if !self.program.target.has_hopper_units && useful_stages(best.1) < LEAST_STAGES {
            let leaner = plan(Invariants::LhsInRegisters);
            if useful_stages(leaner.1) > useful_stages(best.1) {
                best = leaner;
            }
        }
        candidate.mmas = best.0;
        best.1
    }

    /// More CTAs on an SM must not cost the stages that a latency hint asks for, unless a hint asks for those CTAs too.
    fn stages_wanted(&self) -> usize {
        let has_occupancy_hint = self.program.target.hint(*self.program.entry, Hint::Occupancy).is_some();
        let hinted = self.loads.iter().filter(|load| load.repeats).filter_map(|load| load.latency_hint).max();
        hinted.filter(|_| !has_occupancy_hint).map_or(LEAST_STAGES, |stages| stages.clamp(LEAST_STAGES, MOST_STAGES))
    }

    fn work_for(&self, candidate: &Candidate) -> Rc<Work> {
        let layouts = self.program.mmas.iter().map(|op| candidate.mmas[op].layout).collect();
        let mut known = self.work.borrow_mut();
        let work = known.entry((candidate.warps(), layouts));
        work.or_insert_with(|| Rc::new(Work::of(self.program, candidate.warps(), &candidate.mmas))).clone()
    }

    fn timing<'s>(&'s self, candidate: &'s Candidate, work: &'s Work) -> Timing<'s> {
        Timing { program: self.program, candidate, work, extents: &self.extents }
    }

    fn spills(&self, candidate: &Candidate) -> bool {
        registers::spilled(self.program, candidate) > 0
    }

    /// Why this candidate's CTAs cannot each run several blocks, if they cannot.
    pub fn obstacle_to_merging(&self, candidate: &Candidate) -> Option<Reason> {
        let mut merged = candidate.clone();
        merged.plan.merges_blocks = true;
        if !roles::load_warp_has_spare_registers(&candidate.plan) || self.spills(&merged) {
            return Some(Reason::NotEnoughRegisters);
        }
        let described = candidate.copies.keys().copied().filter(|&op| candidate.engine_of(op).issuer() == Task::Load);
        roles::obstacle_to_merging(self.program, described)
    }

    /// A kernel with a load warp takes microseconds to start. Merged blocks pay that once for many, and a second CTA on
    /// the SM fills the wait. With neither, a spare warp can at least ask L2 for the first tiles meanwhile.
    fn hide_start_up(&self, candidate: &mut Candidate, selection: usize) {
        if !roles::load_warp_has_spare_registers(&candidate.plan) {
            return;
        }
        // A channel has one receiver, so a spare warp could not work out the addresses.
        let has_channels = self.selections[selection].0.iter().any(|&(at, _)| self.loads[at].channels > 0);
        if !self.program.is_persistent() && self.obstacle_to_merging(candidate).is_none() {
            candidate.plan.merges_blocks = true;
        } else if candidate.plan.occupancy == 1 && !has_channels && candidate.plan.role(Task::Idle).is_some() {
            roles::employ_idle_warp(&mut candidate.plan, Task::Prefetch);
        }
    }

    fn schedule_loop(&self, candidate: &mut Candidate, work: &Work, counted: Op) {
        if !loops::can_be_scheduled(self.program, candidate, counted) {
            return;
        }
        // Two warpgroups that have the SM to themselves may fall into step, and then both leave the tensor cores idle.
        let ping_pong =
            candidate.warps() == 2 * WARPGROUP_WARPS && candidate.plan.occupancy == 1 && self.program.target.has_wgmma;
        let mut best = LoopSchedule { slots: Vec::new(), ping_pong };
        let iteration_time = |candidate: &Candidate| {
            self.timing(candidate, work).span_of(counted.body(), registers::spilled(self.program, candidate)).cycles
        };
        let mut to_beat = iteration_time(candidate) / LEAST_GAIN_OF_A_SCHEDULE;
        let activities = self.timing(candidate, work).activities(counted.body());
        for slots in loops::schedules(self.program, candidate, counted, &activities) {
            // What a pipeline spills is whole tiles that mmas are still writing. A mere reordering pays for its spills.
            let is_pipeline = slots.iter().any(|slot| slot.stage > 0);
            candidate.loops.insert(counted, LoopSchedule { slots, ping_pong });
            if is_pipeline && self.spills(candidate) {
                continue;
            }
            let cycles = iteration_time(candidate);
            if cycles < to_beat {
                to_beat = cycles / LEAST_GAIN_OF_A_SCHEDULE;
                best = candidate.loops[&counted].clone();
            }
        }
        let holder = loops::mma_that_can_hold_lhs(self.program, candidate, counted, &best.slots);
        candidate.loops.insert(counted, best);
        if let Some(mma) = holder {
            self.try_with_spare_registers(candidate, |candidate, is_on| {
                candidate.mmas.get_mut(&mma).expect("every mma has a plan").holds_lhs = is_on;
            });
        }
    }

    fn defer(&self, candidate: &mut Candidate, store: Op) {
        if !stores::is_followed(store) {
            self.try_with_spare_registers(candidate, |candidate, is_on| {
                candidate.copies.get_mut(&store).expect("the store is staged").deferred = is_on;
            });
        }
    }

    /// Turns on something that can only gain time, and off again if it makes the candidate spill.
    fn try_with_spare_registers(&self, candidate: &mut Candidate, set: impl Fn(&mut Candidate, bool)) {
        set(candidate, true);
        if self.spills(candidate) {
            set(candidate, false);
        }
    }
}

fn take_cheapest(judged: &mut Vec<Judged>) -> Option<Judged> {
    let is_clearly_better = |best: usize, other: usize| {
        let overrules_hint = judged[best].is_as_hinted && !judged[other].is_as_hinted;
        judged[other].cycles * if overrules_hint { LEAST_GAIN_OVER_A_HINT } else { LEAST_GAIN } < judged[best].cycles
    };
    let best = (0..judged.len()).reduce(|best, other| if is_clearly_better(best, other) { other } else { best })?;
    Some(judged.remove(best))
}
