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
use tilewright_ir::ops::{For, Mma};
use tilewright_ir::plan::{Slot, Supply};
use tilewright_ir::{Kind, Op, Value};

use super::rings::LEAST_STAGES;
use crate::analysis::dependences::Dependences;
use crate::analysis::flow;
use crate::hardware::copy::Completion;
use crate::hardware::matrix;
use crate::layout::Matmul;
use crate::model::timeline::{Activity, Timeline};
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
            let slots = list_schedule(graph, activities, slots);
            schedules.push(sink_ring_reads(program, graph, activities, reads_ring, slots));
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

/// Orders the nodes. Of those that are ready, it takes the one that can start first. Among equals, it takes the one
/// that leads soonest to an asynchronous mma or a load from global memory, which then runs while the warps do the rest.
/// Of mmas that are equally near, it takes the one whose result needs the most work, which the others then hide.
fn list_schedule(graph: &Dependences, activities: &[Activity], mut slots: Vec<Slot>) -> Vec<Slot> {
    let count = slots.len();
    let inputs_of = |node| [graph.waits_for(node, &slots), readers_of_accumulator(graph, &slots, node)].concat();
    let inputs: Vec<_> = (0..count).map(inputs_of).collect();
    let distances = distances_to_background(activities, &inputs);
    let later_work = work_after(graph, activities, &slots);
    // ptxas orders instructions around the short latencies. Only those of mmas and of global memory matter here.
    let without_short_latency = |&activity: &Activity| match runs_in_background(&activity) {
        true => activity,
        false => Activity { latency: 0.0, ..activity },
    };
    let activities: Vec<_> = activities.iter().map(without_short_latency).collect();
    let mut timeline = Timeline::new(&activities);
    let mut is_placed = vec![false; count];
    for order in 0..count {
        let ready = (0..count).filter(|&node| !is_placed[node] && inputs[node].iter().all(|&input| is_placed[input]));
        let priority = |node: usize| {
            (timeline.start_of(node, &inputs[node]), distances[node], slots[node].stage, -later_work[node])
        };
        let next = ready.min_by(|&a, &b| priority(a).partial_cmp(&priority(b)).expect("times are numbers"));
        let next = next.expect("delaying a stage makes no cycle");
        timeline.run(next, &inputs[next]);
        is_placed[next] = true;
        slots[next].order = order;
    }
    slots
}

/// The earlier nodes that use the tile which this one, if it is an mma, overwrites. To overtake them it would need a
/// copy of the tile, and ptxas may serialise the mmas around that.
fn readers_of_accumulator(graph: &Dependences, slots: &[Slot], node: usize) -> Vec<usize> {
    let Some(accumulator) = graph.nodes[node].op.cast().map(Mma::acc).filter(|acc| acc.as_constant().is_none()) else {
        return Vec::new();
    };
    let reads_it =
        |&other: &usize| slots[other].stage == slots[node].stage && graph.nodes[other].inputs.contains(&accumulator);
    (0..node).filter(reads_it).collect()
}

fn runs_in_background(activity: &Activity) -> bool {
    activity.in_unit + activity.transfer > 0.0
}

/// For each node, the least work that the warps must do to start a background op that needs it. A node that no such op
/// needs is infinitely far. The tensor cores are idle until the first mma, so no load is nearer than that.
fn distances_to_background(activities: &[Activity], inputs: &[Vec<usize>]) -> Vec<f64> {
    let mut distances = vec![f64::INFINITY; activities.len()];
    let mut nearest_mma = f64::INFINITY;
    let (mmas, loads): (Vec<_>, Vec<_>) = (0..activities.len())
        .filter(|&node| runs_in_background(&activities[node]))
        .partition(|&node| activities[node].in_unit > 0.0);
    for started in mmas.into_iter().chain(loads) {
        let mut needed = vec![started];
        let mut visited = 0;
        while let Some(&node) = needed.get(visited) {
            let new: Vec<_> = inputs[node].iter().copied().filter(|input| !needed.contains(input)).collect();
            needed.extend(new);
            visited += 1;
        }
        // Summed in one order, the same nodes give the same work.
        needed.sort_unstable();
        let mut work: f64 = needed.iter().filter(|&&node| node != started).map(|&node| activities[node].busy).sum();
        if activities[started].in_unit > 0.0 {
            nearest_mma = nearest_mma.min(work);
        } else {
            work = work.max(nearest_mma.next_up());
        }
        needed.into_iter().for_each(|node| distances[node] = distances[node].min(work));
    }
    distances
}

/// For each node, the most work that the warps have on any path from it to the end of its stage.
fn work_after(graph: &Dependences, activities: &[Activity], slots: &[Slot]) -> Vec<f64> {
    let mut work = vec![0.0f64; slots.len()];
    for (number, node) in graph.nodes.iter().enumerate().rev() {
        let from_here = work[number] + activities[number].busy;
        for &earlier in node.after.iter().filter(|&&earlier| slots[earlier].stage == slots[number].stage) {
            work[earlier] = work[earlier].max(from_here);
        }
    }
    work
}

/// Moves the threads' read of a ring down to just after the last mma before its first user, where the warps would stall
/// anyway. The ops that only reshape the tile go with it. It takes no registers while it stays in shared memory.
fn sink_ring_reads(
    program: &Program,
    graph: &Dependences,
    activities: &[Activity],
    reads_ring: impl Fn(usize) -> bool,
    mut slots: Vec<Slot>,
) -> Vec<Slot> {
    let mut sinks = vec![false; slots.len()];
    for (number, node) in graph.nodes.iter().enumerate() {
        let is_read = reads_ring(number) && program.pressure.registers(node.op.result()) > 0;
        let only_reshapes = matches!(node.op.kind(), Kind::Reshape | Kind::Permute | Kind::Broadcast)
            && node.after.iter().all(|&earlier| sinks[earlier]);
        sinks[number] = is_read || only_reshapes && !node.after.is_empty();
    }
    let mut order: Vec<_> = (0..slots.len()).collect();
    order.sort_by_key(|&node| slots[node].order);
    for node in (0..slots.len()).rev().filter(|&node| sinks[node]) {
        let own = order.iter().position(|&other| other == node).expect("every node has a place");
        let before_users = (own..order.len()).take_while(|&at| !graph.waits_for(order[at], &slots).contains(&node));
        if let Some(last_mma) = before_users.filter(|&at| activities[order[at]].in_unit > 0.0).last() {
            order[own..=last_mma].rotate_left(1);
        }
    }
    for (position, node) in order.into_iter().enumerate() {
        slots[node].order = position;
    }
    slots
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
