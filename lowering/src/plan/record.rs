//! Records what the winning candidate does with each op, and why it does nothing faster.

use tilewright_ir::hints::Hint;
use tilewright_ir::plan::{Attached, Engine, RunBy, Supply, Task};
use tilewright_ir::{Kind, Op};

use super::loads::{self, Load};
use super::mmas::Invariants;
use super::search::{Judged, Search};
use super::{loops, stores};
use crate::analysis::access::Vector;
use crate::decision::{Choice, Decision, Feature, Reason, RunnerUp};
use crate::hardware::matrix::{self, UNITS};
use crate::layout::{Matmul, element_bytes};
use crate::model::{Candidate, Program, registers};

pub fn decisions(search: &Search, best: &Judged, runner_up: Option<&Judged>) {
    let (program, candidate) = (search.program, &best.candidate);
    resources(search, best, runner_up);
    let (mut loads, mut stores) = (search.loads.iter(), search.stores.iter());
    let addressing = loads::loads_that_give_addresses(&search.loads, &search.selections[best.selection].0);
    for &op in &program.ops {
        match op.kind() {
            Kind::Load | Kind::Gather => {
                let surveyed = loads.next().expect("every load is surveyed");
                load(search, best, surveyed, addressing.contains(&op));
            }
            Kind::Store | Kind::Scatter => store(program, candidate, stores.next().expect("every store is surveyed")),
            Kind::Mma => mma(search, candidate, op),
            Kind::For => schedule(program, candidate, op),
            _ if RunBy::is_on(op) => Decision::choose(Choice::AtomicInLoadWarp).record(op.loc()),
            kind if kind.is_access() => Decision::choose(direct(op)).record(op.loc()),
            _ => {}
        }
    }
}

fn resources_of(candidate: &Candidate) -> Choice {
    let plan = &candidate.plan;
    let (warps, registers) = (plan.compute().warps, plan.compute().registers);
    Choice::Resources { warps, occupancy: plan.occupancy, registers, shared_bytes: plan.shared_bytes }
}

/// The verdict on `occupancy` waits until shared memory has been allocated.
fn resources(search: &Search, best: &Judged, runner_up: Option<&Judged>) {
    let (program, candidate, loc) = (search.program, &best.candidate, search.program.entry.loc());
    if let Some(wanted) = program.target.hint(*program.entry, Hint::NumWorkerWarpsPerCta) {
        Decision::follow_hint(Hint::NumWorkerWarpsPerCta, wanted, candidate.warps(), Reason::TilesDoNotFit).record(loc);
    }
    if let Some(value) = program.target.hint(*program.entry, Hint::AllowTcgen05) {
        Decision::honour_hint(Hint::AllowTcgen05, value).record(loc);
    }
    let runner_up = runner_up.map(|other| RunnerUp {
        choice: resources_of(&other.candidate),
        percent_slower: (100.0 * (other.cycles / best.cycles - 1.0)).round() as usize,
    });
    let bound = best.bound.map_or("latency".into(), |resource| resource.to_string());
    Decision::choose(resources_of(candidate)).because(Reason::Fastest { bound }).ahead_of(runner_up).record(loc);

    let spilled = registers::spilled(program, candidate);
    if spilled > 0 {
        Decision::choose(Choice::Spill { registers: spilled }).record(loc);
    }
    if candidate.plan.merges_blocks {
        Decision::choose(Choice::MergeBlocks).record(loc);
    } else if candidate.plan.reallocates_registers()
        && !program.is_persistent()
        && let Some(reason) = search.obstacle_to_merging(candidate)
    {
        Decision::refuse(Feature::MergedBlocks, reason).record(loc);
    }
}

fn direct(access: Op) -> Choice {
    let vector = Vector::of(access);
    let bytes = vector.width * element_bytes(vector.tile);
    Choice::Direct { op: access.name(), tile: vector.tile.to_string(), bytes }
}

/// `true` is only a permission, but whoever writes it wants to know whether it was used.
fn allow_tma(program: &Program, access: Op, engine: Engine, reason: Option<&Reason>) {
    let Some(value) = program.target.hint(access, Hint::AllowTma) else { return };
    let decision = match reason {
        Some(reason) if value != 0 && engine != Engine::Tma => {
            Decision::decline_hint(Hint::AllowTma, value, reason.clone())
        }
        _ => Decision::honour_hint(Hint::AllowTma, value),
    };
    decision.record(access.loc());
}

fn load(search: &Search, best: &Judged, load: &Load, gives_address: bool) {
    let (candidate, op, loc) = (&best.candidate, load.op, load.op.loc());
    let engine = candidate.engine_of(op);
    let selected = search.selections[best.selection].0.iter().find(|&&(at, _)| search.loads[at].op == op);

    // An engine that is slower than the chosen one needs no excuse.
    let mut refusals = load.refusals.clone();
    refusals.retain(|_| engine.issuer() != Task::Load);
    for usable in load.engines.iter().take_while(|usable| usable.kind() != engine.kind()) {
        let reason = if selected.is_some_and(|&(_, kind)| kind == usable.kind()) {
            Reason::BuffersDoNotFit
        } else if gives_address {
            Reason::GivesAddress
        } else if !load.repeats && !load.is_in_epilogue {
            Reason::NotInInnermostLoop
        } else if load.is_operand {
            Reason::NoRoomForLoadWarp
        } else if load.latency_hint.is_some_and(|stages| stages == 1) {
            Reason::ForbiddenByHint
        } else {
            Reason::NoGain
        };
        refusals.push((usable.feature(), reason));
    }
    refusals.iter().for_each(|(feature, reason)| Decision::refuse(*feature, reason.clone()).record(loc));

    let ring = candidate.ring_of(op);
    if let Some(wanted) = load.latency_hint {
        let decision = match (ring, refusals.last()) {
            (Some(ring), _) => {
                let stages = if wanted > 1 { ring.stages.min(wanted) } else { ring.stages };
                Decision::follow_hint(Hint::Latency, wanted, stages, Reason::RingLimits)
            }
            (None, Some((_, reason))) if wanted > 1 => Decision::decline_hint(Hint::Latency, wanted, reason.clone()),
            (None, _) => Decision::honour_hint(Hint::Latency, wanted),
        };
        decision.record(loc);
    }
    let against_tma = refusals.iter().find(|(feature, _)| matches!(feature, Feature::Tma | Feature::Prefetch));
    allow_tma(search.program, op, engine.kind(), against_tma.map(|(_, reason)| reason));

    let Some(ring) = ring else { return Decision::choose(direct(op)).record(loc) };
    let tile = Vector::of(op).tile.to_string();
    Decision::choose(Choice::Ring { op: op.name(), tile, engine: engine.feature(), stages: ring.stages }).record(loc);
    if load.has_changing_view && engine.issuer() == Task::Load {
        Decision::choose(Choice::UpdateDescriptor).record(loc);
    }
    if ring.halved {
        Decision::choose(Choice::HalveForPair).record(loc);
    } else if ring.multicast > 1 {
        Decision::choose(Choice::Multicast { ctas: ring.multicast }).record(loc);
    }
}

/// Whether a staged store really goes through shared memory depends on its layout, so `sched-assign-layouts` says so.
fn store(program: &Program, candidate: &Candidate, store: &stores::Store) {
    let (op, loc) = (store.op, store.op.loc());
    if let Some(wanted) = program.target.hint(op, Hint::Latency) {
        Decision::decline_hint(Hint::Latency, wanted, Reason::NotALoad).record(loc);
    }
    let Some(copy) = candidate.copies.get(&op) else {
        let (feature, reason) = match &store.engine {
            Ok(engine) => (engine.feature(), Reason::StoreHidesNothing),
            Err(refusal) => refusal.clone(),
        };
        Decision::refuse(feature, reason.clone()).record(loc);
        allow_tma(program, op, Engine::Direct, Some(&reason));
        return Decision::choose(direct(op)).record(loc);
    };
    if !copy.deferred && stores::after_accumulating_loop(program, candidate) == Some(op) {
        let reason = if stores::is_followed(op) { Reason::OrderedBeforeOther } else { Reason::NotEnoughRegisters };
        Decision::refuse(Feature::DeferredStore, reason).record(loc);
    }
}

fn mma(search: &Search, candidate: &Candidate, op: Op) {
    let (matmul, plan) = (Matmul::of(op), candidate.mmas[&op]);
    let setting = search.setting(candidate, Invariants::InBuffers);
    // A unit that the target lacks is worth a mention only if the target has no faster one at all.
    let faster = UNITS.iter().take_while(|unit| unit.kind() != plan.unit);
    let next_faster = faster.clone().filter(|unit| unit.is_on(search.program.target)).last();
    if let Some(&faster) = next_faster.or(faster.last().filter(|_| !matrix::unit(plan.unit).is_async())) {
        let is_crowded_out = faster.uses_tensor_memory().then_some(Reason::NoRoomInTensorMemory);
        if let Some(reason) = setting.obstacle(matmul, faster).or(is_crowded_out) {
            Decision::refuse(faster.feature(), reason).record(op.loc());
        }
    }
    let [lhs, rhs] = [plan.lhs, plan.rhs].map(|supply| match supply {
        Supply::Ring => "its ring",
        Supply::Shared => "shared memory",
        Supply::SharedOnce => "shared memory, written once",
        Supply::Registers if matrix::is_in_tensor_memory(&plan) => "tensor memory",
        Supply::Registers => "registers",
    });
    let (m, n, k) = (matmul.m(), matmul.n(), matmul.k());
    let instruction = matrix::unit(plan.unit).instruction().into();
    Decision::choose(Choice::Mma { m, n, k, instruction, lhs: lhs.into(), rhs: rhs.into() }).record(op.loc());
    if plan.stages > 0 {
        Decision::choose(Choice::MmaWarp { stages: plan.stages }).record(op.loc());
    }
    if plan.holds_lhs {
        Decision::choose(Choice::HoldOperand).record(op.loc());
    }
}

fn schedule(program: &Program, candidate: &Candidate, counted: Op) {
    if !loops::can_be_scheduled(program, candidate, counted) {
        return;
    }
    let slots = &candidate.loops[&counted].slots;
    let decision = match slots.iter().filter(|slot| slot.stage > 0).count() {
        0 if slots.is_empty() => Decision::refuse(Feature::Pipeline, Reason::NoScheduleGains),
        0 => Decision::choose(Choice::Reorder),
        delayed => Decision::choose(Choice::Pipeline { delayed }),
    };
    decision.record(counted.loc());
}
