//! Checks that a plan is complete, is legal, and fits its target. It runs before the first pass that carries a plan
//! out, so a person can print a plan, edit it, and compile it.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::Entry;
use tilewright_ir::plan::{Attached, CopyPlan, LoopPlan, MmaPlan, Plan, RunBy, Slot, Supply, Task, Unit, Vectors};
use tilewright_ir::{Kind, Op, Result, fail, require};

use super::loads::{self, Load, Selection};
use super::{loops, mma_warp, mmas, rings, roles, stores, vectors};
use crate::Target;
use crate::analysis::facts::Facts;
use crate::analysis::{flow, load_warp, tokens};
use crate::decision::Reason;
use crate::hardware::copy;
use crate::hardware::matrix::{self, LayoutWishes};
use crate::layout::Matmul;
use crate::model::tensor_memory::Placement;
use crate::model::{Candidate, Program, registers, shared};
use crate::target::{REGISTER_STEP, WARPGROUP_WARPS};

pub fn verify(entry: Entry, target: &Target) -> Result {
    require_complete(entry)?;
    let (program, facts) = (Program::of(entry, target), Facts::of(entry));
    let candidate = Candidate::read(&program);
    for &op in program.ops.iter().filter(|op| op.kind().is_access()) {
        let (planned, widest) = (Vectors::of(op), vectors::widest(op, target, &facts, program.has_allocations));
        let is_safe = planned.dim == widest.dim && planned.width <= widest.width && (planned.ragged || !widest.ragged);
        require!(is_safe, op, "the planned vectors are not known to be aligned and whole");
        require!(planned.consecutive <= widest.consecutive, op, "so many pointers are not known to be consecutive");
    }
    resources(&program, &candidate)?;
    copies(&program, &candidate, &facts)?;
    program.ops.iter().filter(|&&op| RunBy::is_on(op)).try_for_each(|&op| taken_over(&candidate, op))?;
    program.mmas.iter().try_for_each(|&op| mma(&program, &candidate, op))?;
    buffers(&program, &candidate)?;
    tensor_memory(&program, &candidate)?;
    schedules(&program, &candidate)
}

fn require_complete(entry: Entry) -> Result {
    require!(Plan::is_on(*entry), entry, "the plan is incomplete: this entry has no `{}`", Plan::NAME);
    for op in entry.walk() {
        if op.kind().is_access() {
            require!(Vectors::is_on(op), op, "the plan is incomplete: this access has no `{}`", Vectors::NAME);
        } else if op.kind() == Kind::Mma {
            require!(MmaPlan::is_on(op), op, "the plan is incomplete: this mma has no `{}`", MmaPlan::NAME);
        }
    }
    Ok(())
}

fn resources(program: &Program, candidate: &Candidate) -> Result {
    let (entry, target, plan) = (program.entry, program.target, &candidate.plan);
    let (warps, ctas) = (plan.warps(), plan.occupancy);
    require!(roles::fits_sm(plan, target), entry, "an SM of {target} cannot hold {ctas} CTAs of {warps} warps");
    let most = registers::equal_share(warps, ctas);
    require!(plan.registers <= most, entry, "each thread can start with at most {most} registers");
    let most = shared::budget(target, ctas);
    require!(plan.shared_bytes <= most, entry, "each CTA can have at most {most} bytes of shared memory");
    require!(program.ctas <= target.largest_cluster, entry, "{target} has no clusters of {} CTAs", program.ctas);
    if plan.reallocates_registers() {
        let taken: usize = plan.roles.iter().map(|role| role.warps * role.registers).sum();
        require!(taken <= warps * plan.registers, entry, "the roles take more registers than the CTA starts with");
        let others = &plan.roles[1..];
        let are_warpgroups = plan.compute().warps.is_multiple_of(WARPGROUP_WARPS)
            && warps == plan.compute().warps + WARPGROUP_WARPS
            && others.iter().all(|role| role.registers == others[0].registers)
            && plan.registers.is_multiple_of(REGISTER_STEP)
            && plan.roles.iter().all(|role| role.registers.is_multiple_of(REGISTER_STEP));
        require!(are_warpgroups, entry, "`setmaxnreg` gives each warpgroup one multiple of {REGISTER_STEP} registers");
        let least = roles::LEAST_LOAD_REGISTERS;
        let have_enough = plan.roles.iter().all(|role| role.registers >= least);
        require!(have_enough, entry, "`setmaxnreg` leaves a thread at least {least} registers");
    }
    let by_load_warp = || candidate.copies.keys().copied().filter(|&op| copy::uses_load_warp_engine(op));
    let has_fills = by_load_warp().any(|op| op.kind() != Kind::Store);
    let has_load_role = plan.roles.get(1).is_some_and(|role| role.task == Task::Load);
    let is_consistent = if has_fills { has_load_role } else { plan.roles.len() == 1 && by_load_warp().count() == 0 };
    require!(is_consistent, entry, "the load role comes second, and only where some load's engine needs it");
    if plan.merges_blocks
        && let Some(reason) = roles::obstacle_to_merging(program, by_load_warp())
    {
        fail!(entry, "blocks cannot be merged: {reason}");
    }
    Ok(())
}

fn copies(program: &Program, candidate: &Candidate, facts: &Facts) -> Result {
    if candidate.copies.is_empty() {
        return Ok(());
    }
    let mut users_of_rings = FxHashMap::<usize, Vec<Op>>::default();
    let (loads, mut selection) = (loads::survey(program, facts), Selection::new());
    for (at, load) in loads.iter().enumerate() {
        let Some(plan) = candidate.ring_of(load.op) else { continue };
        ring(program, load, plan)?;
        selection.push((at, plan.engine));
        let others = users_of_rings.entry(plan.ring).or_default();
        let can_share = |&other: &Op| {
            let is_alike = candidate.copies[&other] == *plan;
            is_alike && copy::uses_load_warp_engine(other) && rings::can_share_ring(other, load.op)
        };
        require!(others.iter().all(can_share), load.op, "this load cannot share ring {}", plan.ring);
        others.push(load.op);
    }
    let addressing = loads::loads_that_give_addresses(&loads, &selection);
    for op in selection.iter().map(|&(at, _)| loads[at].op) {
        require!(!addressing.contains(&op), op, "this load cannot have a ring: {}", Reason::GivesAddress);
    }
    for &op in program.ops.iter().filter(|&op| op.kind() == Kind::Store && candidate.copies.contains_key(op)) {
        if let Some(reason) = candidate.engine_of(op).obstacle(op, program.target, facts) {
            fail!(op, "the planned engine cannot make this store: {reason}");
        }
        let is_sent_too_late = candidate.copies[&op].deferred && stores::is_followed(op);
        require!(!is_sent_too_late, op, "this store cannot be deferred: a token orders another op after it");
    }
    Ok(())
}

fn taken_over(candidate: &Candidate, atomic: Op) -> Result {
    let comes_along = |earlier: Op| RunBy::is_on(earlier) || tokens::is_opening_wait(earlier);
    let is_legal = candidate.plan.role(Task::Load).is_some()
        && load_warp::may_take_over(atomic)
        && tokens::predecessors(atomic).all(comes_along);
    require!(is_legal, atomic, "no load warp can run this atomic ahead of the compute warps");
    Ok(())
}

fn ring(program: &Program, load: &Load, plan: &CopyPlan) -> Result {
    let engine = copy::engine(plan.engine);
    if !load.engines.iter().any(|usable| usable.kind() == plan.engine) {
        let own = load.refusals.iter().find(|(feature, _)| *feature == engine.feature());
        let (_, reason) = own.unwrap_or(&load.refusals[0]);
        fail!(load.op, "the planned engine cannot make this load: {reason}");
    }
    let has_enough_stages =
        engine.issuer() == Task::Load || plan.stages >= rings::LEAST_STAGES || rings::may_stagger(program);
    require!(has_enough_stages, load.op, "a ring that the compute warps fill needs at least two stages");
    let can_multicast = plan.multicast == load.multicast(engine, program);
    require!(plan.multicast == 1 || can_multicast, load.op, "this tile cannot be multicast to {} CTAs", plan.multicast);
    Ok(())
}

fn mma(program: &Program, candidate: &Candidate, op: Op) -> Result {
    let (matmul, plan, warps) = (Matmul::of(op), candidate.mmas[&op], candidate.warps());
    let unit = matrix::unit(plan.unit);
    if let Some(reason) = unit.obstacle(matmul, program.target) {
        fail!(op, "the planned unit cannot do this mma: {reason}");
    }
    require!(matmul.scales.is_none() || plan.unit != Unit::Fma, op, "the planned unit takes no scales");
    require!(warps >= unit.warps_per_instruction(), op, "the planned unit needs more warps");
    let wants_registers = plan.lhs == Supply::Registers || plan.holds_lhs;
    require!(
        !wants_registers || unit.takes_lhs_from_registers(matmul),
        op,
        "this unit reads both operands from shared memory"
    );
    for (side, _) in [plan.lhs, plan.rhs].into_iter().enumerate().filter(|&(_, supply)| supply == Supply::SharedOnce) {
        let is_invariant = flow::is_loop_invariant(op.operand(side), op);
        require!(is_invariant, op, "operand {side} cannot be written once: it is not made outside the mma's loop");
    }

    let mut contiguous_dims = [matmul.rank() - 1; 2];
    for (side, _) in [plan.lhs, plan.rhs].into_iter().enumerate().filter(|&(_, supply)| supply == Supply::Ring) {
        let ring = mmas::in_ring(op.operand(side), &candidate.copies).filter(|ring| unit.can_read(matmul, side, ring));
        let Some(ring) = ring else { fail!(op, "operand {side} is not in a ring that the planned unit can read") };
        contiguous_dims[side] = ring.inner();
    }
    let is_its_own = [false, true].into_iter().any(|keeps_rows_in_warps| {
        let wishes = LayoutWishes { warps, keeps_rows_in_warps, contiguous_dims };
        unit.accumulator_layout(matmul, wishes) == registers::accumulator_of(&plan)
    });
    require!(is_its_own, op, "the accumulator's layout is not one that the planned unit has with {warps} warps");
    // ptxas cannot spill what an asynchronous mma holds.
    let least = registers::of_mma(unit, &registers::accumulator_of(&plan));
    let has_registers = !unit.pins_registers() || least <= candidate.plan.compute().registers;
    require!(has_registers, op, "the planned unit needs {least} registers in each thread for this mma");
    Ok(())
}

/// A plan with no rings has nothing to give up, so its operands may exceed the budget. `sched-allocate` then judges.
fn buffers(program: &Program, candidate: &Candidate) -> Result {
    let (needed, budget) = (shared::needed(candidate), candidate.plan.shared_bytes);
    let fits = needed <= budget || candidate.copies.is_empty();
    require!(fits, program.entry, "the buffers take {needed} bytes of shared memory, but the plan has {budget}");
    Ok(())
}

fn tensor_memory(program: &Program, candidate: &Candidate) -> Result {
    let (entry, placement) = (program.entry, Placement::of_candidate(program, candidate));
    require!(placement.fits(), entry, "the planned tiles do not fit in tensor memory");
    let mut chains = placement.chains;
    for chain in &chains {
        let shape_of = |mma: Op| (candidate.mmas[&mma].stages, candidate.mmas[&mma].layout);
        let agree = chain.mmas.iter().all(|&mma| shape_of(*mma) == shape_of(*chain.mmas[0]));
        require!(
            agree,
            chain.mmas[0],
            "the mmas that add onto one accumulator must give it one layout and one number of stages"
        );
    }
    chains.retain(|chain| candidate.has_mma_warp(*chain.mmas[0]));
    let planned = chains.len();
    let has_role = candidate.plan.role(Task::Mma).is_some();
    require!(has_role == (planned > 0), entry, "there is an mma role just if some accumulator has stages");
    mma_warp::retain_possible(program, candidate, &mut chains);
    require!(chains.len() == planned, entry, "the mma warp cannot issue the planned mmas without the compute warps");
    require!(mma_warp::is_halved_rightly(program, candidate), entry, "no pair of CTAs can halve just these loads");
    Ok(())
}

fn schedules(program: &Program, candidate: &Candidate) -> Result {
    for &op in &program.ops {
        let around = op.block().parent();
        let schedule_around = candidate.loops.get(&around).filter(|_| op != op.block().terminator());
        require!(schedule_around.is_some() || !Slot::is_on(op), op, "only the ops of a planned loop have slots");
        if candidate.loops.contains_key(&op) {
            schedule(program, candidate, op)?;
        }
    }
    for &op in program.mmas.iter().filter(|op| candidate.mmas[op].holds_lhs) {
        let around = op.block().parent();
        let schedule = candidate.loops.get(&around);
        let holder = schedule.and_then(|it| loops::mma_that_can_hold_lhs(program, candidate, around, &it.slots));
        require!(
            holder == Some(op),
            op,
            "only the first of a pipelined loop's two mmas can hold its left operand, from an unchanging buffer"
        );
    }
    Ok(())
}

fn schedule(program: &Program, candidate: &Candidate, counted: Op) -> Result {
    let (graph, slots) = (&program.graphs[&counted.body()], &candidate.loops[&counted].slots);
    if !graph.nodes.iter().any(|node| Slot::is_on(node.op)) {
        return Ok(());
    }
    let (stages, count) = (LoopPlan::of(counted).stages, graph.nodes.len());
    for op in graph.nodes.iter().map(|node| node.op) {
        let Some(Slot { stage, order }) = Slot::on(op) else {
            fail!(op, "the plan is incomplete: this op has no `{}`, though others in its loop do", Slot::NAME)
        };
        require!(stage < stages, op, "this loop's last stage is {}, not {stage}", stages - 1);
        require!(order < count, op, "this loop's last position is {}, not {order}", count - 1);
    }
    require!(loops::can_be_scheduled(program, candidate, counted), counted, "this loop must stay in program order");
    for (number, node) in graph.nodes.iter().enumerate() {
        require!(graph.allows(number, slots), node.op, "this op's slot is not after all that it depends on");
    }
    let can_carry = loops::can_carry(graph, candidate, slots);
    require!(
        can_carry,
        counted,
        "neither a view, nor tensor memory, nor a ring's buffer can pass from one stage to the next"
    );
    Ok(())
}
