//! Software pipelining: the stage and the place of each op in a loop, from its dependences and latencies.
//!
//! An asynchronous mma leaves the warps free, but in program order the next op usually needs its result. Independent
//! work can be found in two places: further down the same iteration, and in the iteration before. So the body's
//! dependence graph is *cut* in two stages, and the second is delayed by one iteration:
//!
//! ```text
//! s = mma(q, k)        stage 0             s  = mma(q, k)          of iteration i
//! p = softmax(s)       stage 0             c  = o * decay          of iteration i - 1, during the first mma
//! c = o * decay        stage 1      =>     o  = mma(p, v, c)       of iteration i - 1
//! o = mma(p, v, c)     stage 1             p  = softmax(s)         of iteration i, during the second mma
//! ```
//!
//! The body can be cut just before any mma. The second stage is then that mma and all that depends on it.
//! A list scheduler orders the ops of both stages, and the planner keeps the schedule that the cost model finds
//! fastest, if the values that cross the cut fit in registers.

use rustc_hash::FxHashSet;
use tilewright_ir::ops::For;
use tilewright_ir::plan::{Slot, Supply};
use tilewright_ir::{Kind, Op, Value};

use super::list_scheduler;
use super::rings::LEAST_STAGES;
use crate::analysis::dependences::Dependences;
use crate::analysis::flow;
use crate::hardware::copy::Completion;
use crate::hardware::matrix;
use crate::layout::Matmul;
use crate::model::timeline::Activity;
use crate::model::{Candidate, Program, time};

/// List scheduling takes quadratic time, and a longer body has plenty of independent work as it stands.
const MOST_OPS: usize = 256;

pub fn is_async_mma(candidate: &Candidate, op: Op) -> bool {
    candidate.mmas.get(&op).is_some_and(|mma| matrix::unit(mma.unit).is_async())
}

/// Whether a loop has asynchronous mmas that its warps wait for, and its ops may be moved.
pub fn can_be_scheduled(program: &Program, candidate: &Candidate, op: Op) -> bool {
    if op.kind() != Kind::For || !program.innermost_loops.contains(&op) {
        return false;
    }
    let graph = &program.graphs[&op.body()];
    let is_movable = |op: Op| {
        let hides_asynchrony =
            op.walk().iter().any(|inner| inner.kind() == Kind::Mma || candidate.copies.contains_key(inner));
        !hides_asynchrony && op.kind() != Kind::Alloca
    };
    // The load warp fills the rings in program order. To wait for them in another, each must have a buffer to spare.
    let rings_allow_it = graph.nodes.iter().all(|node| {
        let has_mbarriers = candidate.engine_of(node.op).completion() == Completion::Mbarrier;
        candidate.ring_of(node.op).is_none_or(|ring| has_mbarriers && ring.stages >= LEAST_STAGES && !node.is_ordered)
    });
    // Loads that take turns in one ring must be waited for in that order.
    let ring_numbers: Vec<_> = graph.nodes.iter().filter_map(|node| Some(candidate.ring_of(node.op)?.ring)).collect();
    let has_own_rings = FxHashSet::from_iter(&ring_numbers).len() == ring_numbers.len();
    // A carried value is in the stage that computes its successor, so that must be an op and not another carried value.
    let mut successors = For(op).yielded().into_iter().zip(For(op).carried());
    let has_plain_recurrences = successors.all(|(next, own)| next == own || next.def().is_some() || !op.encloses(next));
    // The mma warp fills its accumulators in program order too.
    let mut mmas = graph.nodes.iter().filter_map(|node| candidate.mmas.get(&node.op));
    graph.nodes.len() <= MOST_OPS
        && mmas.all(|mma| mma.stages != 1)
        && graph.nodes.iter().any(|node| is_async_mma(candidate, node.op))
        && graph.nodes.iter().all(|node| is_movable(node.op))
        && rings_allow_it
        && has_own_rings
        && has_plain_recurrences
        && !time::only_accumulates(program, candidate, op)
}

/// The schedules that are worth timing: the body reordered, and then each cut.
pub fn schedules(program: &Program, candidate: &Candidate, counted: Op, activities: &[Activity]) -> Vec<Vec<Slot>> {
    let graph = &program.graphs[&counted.body()];
    let users = users_of(graph);
    let mmas = (0..graph.nodes.len()).filter(|&node| is_async_mma(candidate, graph.nodes[node].op));
    let mut schedules: Vec<Vec<Slot>> = Vec::new();
    for cut in std::iter::once(None).chain(mmas.map(Some)) {
        let slots = stages_after(program, graph, &users, cut);
        let is_new = !schedules.iter().any(|old| old.iter().zip(&slots).all(|(a, b)| a.stage == b.stage));
        // ptxas serialises wgmma if its result has to be moved out of the way of the next iteration's.
        let is_mma_result = |value: &Value| value.def().is_some_and(|op| is_async_mma(candidate, op));
        let carries_mma_result = graph.crossing_values(&slots).iter().any(is_mma_result);
        if is_new && !carries_mma_result && can_carry(graph, candidate, &slots) {
            let reads_ring = |node: usize| candidate.ring_of(graph.nodes[node].op).is_some();
            let slots = list_scheduler::order(graph, activities, slots);
            schedules.push(list_scheduler::sink_ring_reads(program, graph, activities, reads_ring, slots));
        }
    }
    schedules
}

/// For each node, the nodes of the same iteration that follow it.
fn users_of(graph: &Dependences) -> Vec<Vec<usize>> {
    let mut users = vec![Vec::new(); graph.nodes.len()];
    for (number, node) in graph.nodes.iter().enumerate() {
        node.after.iter().for_each(|&earlier| users[earlier].push(number));
    }
    users
}

/// Delays the node at the cut and all that follow it, and then what is better off with those.
fn stages_after(program: &Program, graph: &Dependences, users: &[Vec<usize>], cut: Option<usize>) -> Vec<Slot> {
    let mut slots = vec![Slot { stage: 0, order: 0 }; graph.nodes.len()];
    for (number, node) in graph.nodes.iter().enumerate() {
        if cut == Some(number) || node.after.iter().any(|&earlier| slots[earlier].stage > 0) {
            slots[number].stage = 1;
        }
    }
    // An op that only delayed ops use goes with them if its result takes no registers until it is used, as a tile in a
    // ring or a broadcast does not, or if it would otherwise wait for the delayed ops of the iteration before.
    for (number, node) in graph.nodes.iter().enumerate().rev() {
        let only_serves_delayed = !users[number].is_empty() && users[number].iter().all(|&user| slots[user].stage > 0);
        let is_carried = node
            .op
            .results()
            .iter()
            .flat_map(|result| result.uses())
            .any(|(user, _)| user == node.op.block().terminator());
        let takes_no_registers = node.op.results().into_iter().all(|result| program.pressure.registers(result) == 0);
        let waits_for_delayed = node.after_previous.iter().any(|&previous| slots[previous].stage > 0);
        if only_serves_delayed && !is_carried && (takes_no_registers || waits_for_delayed) {
            slots[number].stage = 1;
        }
    }
    slots
}

/// A loop can carry tiles and scalars to its next iteration, but not a view, a ring's buffer or tensor memory.
pub fn can_carry(graph: &Dependences, candidate: &Candidate, slots: &[Slot]) -> bool {
    let mut in_buffers = Vec::new();
    for node in &graph.nodes {
        let Some(mma) = candidate.mmas.get(&node.op) else { continue };
        if matrix::is_in_tensor_memory(mma) {
            in_buffers.push(node.op.result());
        }
        for (side, _) in [mma.lhs, mma.rhs].into_iter().enumerate().filter(|&(_, supply)| supply == Supply::Ring) {
            in_buffers.extend(flow::loaded_operand(node.op, side));
        }
    }
    graph.crossing_values(slots).iter().all(|value| value.ty().as_view().is_none() && !in_buffers.contains(value))
}

/// The first stage's first mma, if it is the one to keep its left operand in registers through the pipelined loop.
///
/// That spares shared memory the reading of a tile that never changes. `hardware/matrix/wgmma` has to copy such an
/// operand in every iteration unless all the body's mmas are in flight together, so there must be just two.
pub fn mma_that_can_hold_lhs(program: &Program, candidate: &Candidate, counted: Op, slots: &[Slot]) -> Option<Op> {
    let nodes = program.graphs[&counted.body()].nodes.iter().zip(slots);
    let mmas: Vec<_> = nodes.filter(|(node, _)| node.op.kind() == Kind::Mma).collect();
    let [(early, Slot { stage: 0, .. }), (_, Slot { stage: 1, .. })] = mmas[..] else { return None };
    let plan = candidate.mmas[&early.op];
    let is_invariant = matches!(plan.lhs, Supply::Ring | Supply::SharedOnce) && !counted.encloses(early.op.operand(0));
    (is_invariant
        && !matrix::is_in_tensor_memory(&plan)
        && matrix::unit(plan.unit).takes_lhs_from_registers(Matmul::of(early.op)))
    .then_some(early.op)
}
