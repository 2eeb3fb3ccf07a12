//! Which of tcgen05's mmas a warp of their own issues, and when two CTAs do each of those together.
//!
//! The mma warp runs ahead of the compute warps, as the load warp does, and so must need nothing from them. It takes a
//! chain of mmas that starts at zero and has all its operands in the load warp's rings. That is the whole of a matmul's
//! main loop, and the scores of attention. With two stages of the accumulator, it fills one while the compute warps
//! work on the other.

use rustc_hash::FxHashSet;
use tilewright_ir::ops::{Load, Mma};
use tilewright_ir::plan::{Cooperation, Supply, Task};
use tilewright_ir::{Op, Value};

use super::roles;
use crate::analysis::accumulators::Chain;
use crate::analysis::flow;
use crate::analysis::load_warp::LoadWarp;
use crate::hardware::matrix;
use crate::hardware::matrix::tcgen05::{FULL_ROWS, MOST_COLUMNS};
use crate::layout::Matmul;
use crate::model::tensor_memory::{self, Placement};
use crate::model::{Candidate, Program};

/// Each CTA of a pair then has at least 32 bytes of each row.
const LEAST_PAIRED_COLUMNS: usize = 64;

fn load_of(mma: Op, side: usize) -> Option<Op> {
    flow::loaded_operand(mma, side).last()?.def()
}

/// Keeps those of these chains that the mma warp can take, if it takes no others.
pub fn retain_possible(program: &Program, candidate: &Candidate, chains: &mut Vec<Chain>) {
    chains.retain(|chain| needs_no_compute_warp(program, candidate, chain));
    // A ring has one role that releases it, so all who read it must go together.
    loop {
        let mmas: FxHashSet<Op> = chains.iter().flat_map(|chain| &chain.mmas).map(|mma| **mma).collect();
        let is_read_by_others =
            |load: Op| load.token_result().is_some_and(Value::is_used) || !only_feeds(load.result(), &mmas);
        let with_rings = candidate.copies.keys().filter_map(|&op| Some((op, candidate.ring_of(op)?.ring)));
        let others: FxHashSet<_> = with_rings.filter(|&(op, _)| is_read_by_others(op)).map(|(_, ring)| ring).collect();
        let count = chains.len();
        chains.retain(|chain| loads_of(chain).all(|load| !others.contains(&candidate.copies[&load].ring)));
        if chains.len() == count {
            return;
        }
    }
}

fn loads_of(chain: &Chain) -> impl Iterator<Item = Op> {
    chain.mmas.iter().flat_map(|&mma| [0, 1].map(|side| load_of(*mma, side))).flatten()
}

fn needs_no_compute_warp(program: &Program, candidate: &Candidate, chain: &Chain) -> bool {
    let has_operands_in_rings = |mma: Op| {
        let plan = candidate.mmas[&mma];
        let is_by_load_warp =
            |side| load_of(mma, side).is_some_and(|load| candidate.engine_of(load).issuer() == Task::Load);
        [plan.lhs, plan.rhs] == [Supply::Ring; 2] && is_by_load_warp(0) && is_by_load_warp(1)
    };
    // A channel has one receiver, so the mma warp must work out its loops and branches by itself.
    let steers_itself = || {
        let steering = LoadWarp::at_most(*program.entry, chain.mmas.iter().filter_map(|mma| mma.parent()));
        steering.received().next().is_none() && steering.taken_over().next().is_none()
    };
    // Scales reach tensor memory through the compute warps' registers.
    chain.starts_at_zero()
        && chain.mmas.iter().all(|&mma| has_operands_in_rings(*mma) && mma.scales().is_empty())
        && steers_itself()
}

/// Whether a tile is used for nothing but an operand of these mmas.
fn only_feeds(tile: Value, mmas: &FxHashSet<Op>) -> bool {
    tile.uses().into_iter().all(|(user, position)| match flow::keeps_operand_in_buffer(user) {
        true => only_feeds(user.result(), mmas),
        false => position < Mma::ACCUMULATOR && mmas.contains(&user),
    })
}

/// Gives the mma warp all that it can take, with one stage each, if an SM has room for that.
pub fn add(program: &Program, candidate: &mut Candidate) {
    let mut chains = tensor_memory::chains(&program.ops, &candidate.mmas);
    if chains.is_empty() {
        return;
    }
    retain_possible(program, candidate, &mut chains);
    let mut with_warp = candidate.clone();
    chains.iter().for_each(|chain| set_stages(&mut with_warp, chain, 1));
    if !chains.is_empty()
        && roles::add_mma_warp(&mut with_warp.plan, program.target)
        && Placement::of_candidate(program, &with_warp).fits()
    {
        *candidate = with_warp;
    }
}

/// Gives a second stage to each accumulator that is filled more than once, as far as tensor memory has room.
pub fn double_accumulators(program: &Program, candidate: &mut Candidate) {
    for chain in tensor_memory::chains(&program.ops, &candidate.mmas) {
        let is_repeated = candidate.plan.merges_blocks || flow::enclosing_loops(chain.start.0).next().is_some();
        if is_repeated && candidate.has_mma_warp(*chain.mmas[0]) {
            set_stages(candidate, &chain, 2);
            if !Placement::of_candidate(program, candidate).fits() {
                set_stages(candidate, &chain, 1);
            }
        }
    }
}

fn set_stages(candidate: &mut Candidate, chain: &Chain, stages: usize) {
    for &mma in &chain.mmas {
        candidate.mmas.get_mut(&*mma).expect("every mma has a plan").stages = stages;
    }
}

/// The loads of the right operands, if a cluster's two CTAs can do all of tcgen05's mmas as a pair. Otherwise none.
///
/// Each CTA has its own rows of the result, and both need the same right operand. A pair's mma reads one half of that
/// from each CTA, so neither needs the whole. No kernel may have mmas both by pairs and by single CTAs.
pub fn loads_to_halve(program: &Program, candidate: &Candidate) -> FxHashSet<Op> {
    let halvable_load = |&mma: &Op| {
        let (matmul, load) = (Matmul::of(mma), load_of(mma, 1)?);
        let has_shape = matmul.m() >= FULL_ROWS && (LEAST_PAIRED_COLUMNS..=MOST_COLUMNS).contains(&matmul.n());
        let is_in_both_ctas = !mma.ancestry().any(|around| Cooperation::FirstCtaOnly.is_on(around));
        let is_possible = candidate.has_mma_warp(mma)
            && has_shape
            && is_in_both_ctas
            && candidate.copies[&load].multicast == 2
            && Load(load).steps().is_none()
            && flow::column_dims(mma).is_some();
        is_possible.then_some(load)
    };
    let mmas = program.mmas.iter().filter(|&op| matrix::is_in_tensor_memory(&candidate.mmas[op]));
    let loads = mmas.map(halvable_load).collect::<Option<FxHashSet<_>>>().unwrap_or_default();
    let rings: FxHashSet<_> = loads.iter().map(|load| candidate.copies[load].ring).collect();
    let shares_ring = |op: &Op| candidate.ring_of(*op).is_some_and(|copy| rings.contains(&copy.ring));
    if candidate.copies.keys().filter(|op| shares_ring(op)).count() == loads.len() {
        loads
    } else {
        FxHashSet::default()
    }
}

/// Whether a candidate halves all the loads that a pair must halve, or none.
pub fn is_halved_rightly(program: &Program, candidate: &Candidate) -> bool {
    let halved: FxHashSet<_> = candidate.copies.iter().filter(|(_, copy)| copy.halved).map(|(&op, _)| op).collect();
    halved.is_empty() || halved == loads_to_halve(program, candidate)
}
