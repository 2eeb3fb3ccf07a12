//! The dependence graph of a block: for each op, the ops whose results or effects it must wait for.
//!
//! ```text
//! for ... iter_args(%acc) {
//!   0: %s = mma %q, %k
//!   1: %p = exp %s              after 0
//!   2: %c = mul %acc, %p        after 1, and after 3 of the iteration before
//!   3: %o = mma %p, %v, %c      after 1 and 2
//!   yield %o
//! }
//! ```
//!
//! An op with regions is one node, which uses all that the ops inside it use.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::For;
use tilewright_ir::plan::Slot;
use tilewright_ir::{Block, Op, Value};

use super::reads::Reads;

/// Nodes are numbered in program order. The terminator is not one.
pub struct Dependences {
    pub nodes: Vec<Node>,
    block: Block,
    numbers: FxHashMap<Op, usize>,
}

pub struct Node {
    pub op: Op,
    /// The values from outside the op that it, or an op inside it, uses.
    pub inputs: Vec<Value>,
    /// The nodes of the same iteration that it follows.
    pub after: Vec<usize>,
    /// In the body of a counted loop: the nodes of the iteration before that it follows.
    pub after_previous: Vec<usize>,
    /// Whether the op has an effect, or could see one. All such ops stay in program order.
    pub is_ordered: bool,
}

impl Dependences {
    pub fn of(block: Block, reads: &Reads) -> Self {
        let mut ops = block.ops();
        let yielded = ops.pop().expect("a block has a terminator").operands();
        let numbers = ops.iter().copied().zip(0..).collect();
        let mut graph = Self { nodes: Vec::new(), block, numbers };
        let is_loop_body = block.parent().cast::<For>().is_some();

        let mut ordered = Vec::new();
        for (number, op) in ops.into_iter().enumerate() {
            let inputs = inputs_of(op);
            let mut after: Vec<_> = inputs.iter().filter_map(|&input| graph.node_of(input)).collect();
            let is_carried = |input: &&Value| input.def().is_none() && input.block() == block && input.position() > 0;
            let carried = inputs.iter().filter(|input| is_loop_body && is_carried(input));
            let after_previous = carried.filter_map(|input| graph.node_of(yielded[input.position() - 1])).collect();
            let is_ordered = std::iter::once(op).chain(op.walk()).any(|op| keeps_its_order(op, reads));
            if is_ordered {
                after.extend(ordered.last());
                ordered.push(number);
            }
            graph.nodes.push(Node { op, inputs, after, after_previous, is_ordered });
        }
        if is_loop_body && let (Some(&first), Some(&last)) = (ordered.first(), ordered.last()) {
            graph.nodes[first].after_previous.push(last);
        }
        graph
    }

    /// The stage in which a loop's body has a value, or `None` if the value comes from outside the loop.
    /// A carried value belongs to the stage that computes its successor.
    pub fn stage_of(&self, value: Value, slots: &[Slot]) -> Option<usize> {
        if value.block() != self.block {
            return None;
        }
        let is_carried = value.def().is_none() && value.position() > 0;
        let computed = if is_carried { self.block.terminator().operand(value.position() - 1) } else { value };
        Some(self.node_of(computed).map_or(0, |node| slots[node].stage))
    }

    /// The values of the first stage that the second uses, and that a software pipeline must therefore carry.
    pub fn crossing_values(&self, slots: &[Slot]) -> Vec<Value> {
        let delayed = self.nodes.iter().zip(slots).filter(|(_, slot)| slot.stage > 0);
        let mut crossing = Vec::new();
        for &input in delayed.flat_map(|(node, _)| &node.inputs) {
            if self.stage_of(input, slots) == Some(0) && !crossing.contains(&input) {
                crossing.push(input);
            }
        }
        crossing
    }

    /// The nodes that must come before this one in the body of the software-pipelined loop.
    ///
    /// The second stage works on the iteration before the first stage's. So what it takes from the first is there
    /// from the start, and what the first takes from the second's iteration is made in this same body.
    pub fn waits_for(&self, number: usize, slots: &[Slot]) -> Vec<usize> {
        let (node, stage) = (&self.nodes[number], slots[number].stage);
        let same_stage = node.after.iter().filter(|&&other| slots[other].stage == stage);
        let later_stage = node.after_previous.iter().filter(|&&other| slots[other].stage > stage);
        same_stage.chain(later_stage).copied().collect()
    }

    /// Whether these slots put a node after all that it depends on.
    pub fn allows(&self, number: usize, slots: &[Slot]) -> bool {
        let slot = slots[number];
        self.nodes[number].after.iter().all(|&other| slots[other].stage <= slot.stage)
            && self.waits_for(number, slots).into_iter().all(|other| slots[other].order < slot.order)
    }

    /// The node that defines a value, if one does.
    pub fn node_of(&self, value: Value) -> Option<usize> {
        self.numbers.get(&value.def()?).copied()
    }
}

fn inputs_of(op: Op) -> Vec<Value> {
    let mut inputs = op.operands();
    let used_inside = op.walk().into_iter().flat_map(Op::operands);
    inputs.extend(used_inside.filter(|&value| !op.encloses(value)));
    inputs
}

/// A read may move freely only if no token touches it and the program never writes its array.
fn keeps_its_order(op: Op, reads: &Reads) -> bool {
    op.blocks().is_empty() && !op.has_no_effect() && !reads.is_unordered(op)
}
