//! `sched-pipeline`: software-pipelines loops, so that arithmetic runs while an asynchronous mma does.
//!
//! The plan gives each op of the body a slot: a stage, 0 or 1, and a position. Stage 1 runs one iteration late.
//!
//! ```text
//! for i:                                 s = mma(q, k[0]);  p = f(s)             the prologue: stage 0 alone
//!   s = mma(q, k[i])     stage 0         for i from 1:
//!   p = f(s)             stage 0   =>      s = mma(q, k[i])                      the kernel: both stages,
//!   o = mma(p, v[i], o)  stage 1           o = mma(p, v[i - 1], o)               in the order of the slots
//!                                          p = f(s)
//!                                        o = mma(p, v[last], o)                  the epilogue: stage 1 alone
//! ```
//!
//! The loop also carries the values that stage 1 takes from stage 0, here `p`. A loop with no iterations skips all
//! three parts. If every op is in stage 0, they are only reordered. The plan's verifier has checked that:
//! - the slots keep every dependence, and effects stay in program order;
//! - no view and no buffer crosses from one stage to the other;
//! - every ring in the loop is filled by the load warp, and has at least two stages.
//!
//! A loop that uses a channel stays as it is, since the load warp expects its messages in program order.

use tilewright_ir::ops::{Entry, For};
use tilewright_ir::plan::{Attached, CopyPlan, LoopPlan, MmaPlan, Slot};
use tilewright_ir::{Builder, Kind, Mapping, Op, Result, Value};

use crate::analysis::dependences::Dependences;
use crate::analysis::reads::Reads;
use crate::analysis::scheduled::compute_block;
use crate::analysis::slice::{Slice, mapped};
use crate::layout::Matmul;
use crate::{Target, rewrite};

pub fn run(entry: Entry, _: &Target) -> Result {
    let compute = compute_block(entry);
    let loops = compute.walk().into_iter().filter(|&op| LoopPlan::is_on(op)).map(For);
    let reads = Reads::of(entry);
    for pipeline in loops.filter_map(|counted| Pipeline::of(counted, &reads)).collect::<Vec<_>>() {
        if pipeline.slots.iter().all(|slot| slot.stage == 0) {
            pipeline.reorder();
        } else {
            pipeline.apply();
        }
    }
    // The other roles have copies of some of these ops.
    for op in entry.walk() {
        Slot::take(op);
    }
    Ok(())
}

struct Pipeline {
    counted: For,
    graph: Dependences,
    slots: Vec<Slot>,
    /// The values that stage 1 takes from stage 0.
    crossing: Vec<Value>,
}

/// The stages that one part of the pipelined loop runs.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Prologue,
    Kernel,
    Epilogue,
}

impl Pipeline {
    fn of(counted: For, reads: &Reads) -> Option<Self> {
        let uses_channel = counted.walk().iter().any(|op| matches!(op.kind(), Kind::Send | Kind::Receive));
        if uses_channel || !counted.body().ops().into_iter().any(Slot::is_on) {
            return None;
        }
        let graph = Dependences::of(counted.body(), reads);
        // Earlier passes add only ops that have no inputs in the loop, so those can come first.
        let slot_of =
            |op: Op| Slot::on(op).map_or(Slot { stage: 0, order: 0 }, |slot| Slot { order: slot.order + 1, ..slot });
        let slots: Vec<_> = graph.nodes.iter().map(|node| slot_of(node.op)).collect();
        Some(Self { counted, crossing: graph.crossing_values(&slots), graph, slots })
    }

    /// The ops with their stages. Those that share a slot keep their order.
    fn in_order(&self) -> Vec<(Op, usize)> {
        let mut numbers: Vec<_> = (0..self.slots.len()).collect();
        numbers.sort_by_key(|&number| self.slots[number].order);
        numbers.into_iter().map(|number| (self.graph.nodes[number].op, self.slots[number].stage)).collect()
    }

    fn reorder(&self) {
        let end = self.counted.body().terminator();
        self.in_order().into_iter().for_each(|(op, _)| op.move_before(end));
    }

    fn is_delayed(&self, value: Value) -> bool {
        self.graph.stage_of(value, &self.slots) == Some(1)
    }

    /// Builds one part, and gives the state after it. The state is the loop's carried values, then the crossing ones.
    ///
    /// `current` maps the body's values to those of the iteration that stage 0 is at, and `previous` to those of the
    /// iteration before. In the state, a carried value of stage 1 is the one that `previous` starts with.
    fn build(&self, b: &Builder, part: Part, counter: Value, state: &[Value]) -> Vec<Value> {
        let (carried, yielded) = (self.counted.carried(), self.counted.yielded());
        let mut current: Mapping = carried.iter().copied().zip(state.iter().copied()).collect();
        current.insert(self.counted.counter(), counter);
        let mut previous = current.clone();
        previous.extend(self.crossing.iter().copied().zip(state[carried.len()..].iter().copied()));

        for (op, stage) in self.in_order() {
            let copy = match (stage, part) {
                (0, Part::Prologue | Part::Kernel) => b.copy(op, &mut current),
                (1, Part::Kernel | Part::Epilogue) => b.copy(op, &mut previous),
                _ => continue,
            };
            if part != Part::Kernel {
                // The plan has room to stage each store once, and the kernel gets it.
                CopyPlan::take(copy);
            }
            // What stage 1 yields is what the next iteration, at which stage 0 is, starts with.
            for (&argument, &next) in
                carried.iter().zip(&yielded).filter(|(_, next)| stage == 1 && next.def() == Some(op))
            {
                current.insert(argument, previous[&next]);
            }
        }

        let next_value = |(position, &next): (usize, &Value)| match (self.is_delayed(next), part) {
            (false, Part::Prologue | Part::Kernel) => mapped(&current, next),
            (true, Part::Kernel | Part::Epilogue) => previous[&next],
            _ => state[position],
        };
        let mut next_state: Vec<_> = yielded.iter().enumerate().map(next_value).collect();
        if part != Part::Epilogue {
            next_state.extend(self.crossing.iter().map(|value| current[value]));
        }
        next_state
    }

    fn apply(&self) {
        let (counted, b) = (self.counted, Builder::before(*self.counted));
        let has_iterations = rewrite::is_in_range(&b, counted, counted.lower());
        let mut kernel = None;
        let results = b.branch(has_iterations, |has_iterations| {
            if !has_iterations {
                return counted.inits();
            }
            let primed = self.build(&b, Part::Prologue, counted.lower(), &counted.inits());
            let bounds = [rewrite::next_counter(&b, counted, counted.lower()), counted.upper(), counted.step()];
            let rest = b.counted_loop(bounds, &primed, |counter, state| self.build(&b, Part::Kernel, counter, state));
            rest.set(For::UNSIGNED, counted.is_unsigned());
            LoopPlan::copy(*counted, *rest);
            kernel = Some(rest);
            // Stage 1 has its own iteration's counter among the crossing values.
            self.build(&b, Part::Epilogue, counted.upper(), &rest.results())
        });
        counted.replace_with(&results);
        hold_left_operands(kernel.expect("both arms have been built"));
    }
}

/// Reads a left operand that never changes into registers before the kernel, where the plan has room for it.
fn hold_left_operands(kernel: For) {
    let holders = kernel.body().ops().into_iter().filter(|&op| MmaPlan::on(op).is_some_and(|plan| plan.holds_lhs));
    for mma in holders {
        let buffer = mma.operand(0);
        let labels = Slice::of_values(*kernel, vec![buffer]).ops;
        if labels.iter().any(|op| op.kind() != Kind::Relabel) {
            continue;
        }
        kernel.body().ops().into_iter().filter(|op| labels.contains(op)).for_each(|op| op.move_before(*kernel));
        let b = Builder::before(*kernel);
        b.set_loc(mma.loc());
        mma.set_operand(0, b.op(Kind::Read, &[buffer]).value(Matmul::of(mma).lhs));
    }
}
