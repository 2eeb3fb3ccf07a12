//! Reorders a thread's arithmetic so that it finishes one element before it starts the next.
//!
//! ```text
//! a0 = x0 - m;  a1 = x1 - m                  a0 = x0 - m;  e0 = exp a0;  store e0
//! e0 = exp a0;  e1 = exp a1          =>      a1 = x1 - m;  e1 = exp a1;  store e1
//! store e0;     store e1
//! ```
//!
//! The order on the left is that of the tile ops. It has whole tiles of temporaries live, which the plan does not count.
//! ptxas usually undoes it, but may spill instead when registers are short. Arithmetic moves down only past other
//! arithmetic and past ops with no results, such as stores. Past a load, its operands would be live beside the new values.

use rustc_hash::FxHashSet;
use tilewright_ir::{Block, Builder, Op};

/// `b` must be the builder that made the ops.
pub fn reorder(b: &Builder, block: Block) {
    let mut waiting = Waiting::default();
    for op in block.ops() {
        let has_regions = !op.blocks().is_empty();
        let is_terminator = op.next().is_none();
        if !has_regions && !is_terminator && b.is_pure(op) {
            waiting.in_order.push(op);
            waiting.unplaced.insert(op);
        } else if !has_regions && !is_terminator && op.results().is_empty() {
            waiting.place_inputs_of(op, op);
        } else {
            waiting.place_all_before(op);
            op.blocks().into_iter().for_each(|inner| reorder(b, inner));
        }
    }
}

/// The pure ops that have been passed since the last op that they may not pass.
#[derive(Default)]
struct Waiting {
    in_order: Vec<Op>,
    unplaced: FxHashSet<Op>,
}

impl Waiting {
    /// Moves the unplaced ops that `user` depends on to just before `end`, each after its own inputs.
    fn place_inputs_of(&mut self, user: Op, end: Op) {
        // A chain of sums can be too long for recursion.
        let mut path = vec![(user, inputs(user))];
        while let Some((op, remaining)) = path.last_mut() {
            match remaining.find(|input| self.unplaced.remove(input)) {
                Some(input) => path.push((input, inputs(input))),
                None => {
                    if *op != end {
                        op.move_before(end);
                    }
                    path.pop();
                }
            }
        }
    }

    fn place_all_before(&mut self, end: Op) {
        let mut last_users = std::mem::take(&mut self.in_order);
        last_users.retain(|op| self.unplaced.contains(op));
        let used: FxHashSet<_> = last_users.iter().flat_map(|&op| inputs(op)).collect();
        for op in last_users.into_iter().filter(|op| !used.contains(op)) {
            self.unplaced.remove(&op);
            self.place_inputs_of(op, end);
        }
    }
}

fn inputs(op: Op) -> impl Iterator<Item = Op> {
    op.operands().into_iter().filter_map(|operand| operand.def())
}
