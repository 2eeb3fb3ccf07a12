//! The order of a loop's ops once each has its stage: mmas and loads start early, and other work runs meanwhile.

use tilewright_ir::Kind;
use tilewright_ir::ops::Mma;
use tilewright_ir::plan::Slot;

use crate::analysis::dependences::Dependences;
use crate::model::Program;
use crate::model::timeline::{Activity, Timeline};

/// Orders the nodes. Of those that are ready, it takes the one that can start first. Among equals, it takes the one
/// that leads soonest to an asynchronous mma or a load from global memory, which then runs while the warps do the rest.
/// Of mmas that are equally near, it takes the one whose result needs the most work, which the others then hide.
pub fn order(graph: &Dependences, activities: &[Activity], mut slots: Vec<Slot>) -> Vec<Slot> {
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
pub fn sink_ring_reads(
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
