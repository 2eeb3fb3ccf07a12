//! Chains of mmas that add onto one accumulator, which nothing else sees in between.
//!
//! ```text
//! %sum = for .. iter_args(%acc = %zero):       the chain starts here, with %zero
//!   %next = mma %a, %b, %acc
//!   yield %next
//! %total = mma %c, %d, %sum                    and ends here, with %total
//! ```
//!
//! Such an accumulator can stay in tensor memory from the chain's start to its end.

use rustc_hash::FxHashSet;
use tilewright_ir::ops::{For, Mma};
use tilewright_ir::{Kind, Op, Value};

use super::flow;

pub struct Chain {
    /// The mma or loop that takes the first value, with the position of that operand.
    pub start: (Op, usize),
    /// The last value. It is in the same block as the start.
    pub result: Value,
    pub mmas: Vec<Mma>,
    /// The loops that carry the accumulator, each with its position among the carried values.
    pub loops: Vec<(For, usize)>,
}

/// The longest chains of the mmas that `is_member` picks. Each such mma is in one. `ops` is a walk of an entry.
pub fn chains(ops: &[Op], is_member: &dyn Fn(Op) -> bool) -> Vec<Chain> {
    let mut chains = Vec::new();
    let mut taken = FxHashSet::default();
    for &op in ops.iter().filter(|op| matches!(op.kind(), Kind::Mma | Kind::For)) {
        for (position, first) in op.operands().into_iter().enumerate() {
            let mut chain = Chain { start: (op, position), result: first, mmas: Vec::new(), loops: Vec::new() };
            if chain.step(op, position, is_member) && !taken.contains(&*chain.mmas[0]) {
                chain.extend(is_member);
                taken.extend(chain.mmas.iter().map(|mma| **mma));
                chains.push(chain);
            }
        }
    }
    chains
}

impl Chain {
    pub fn first_value(&self) -> Value {
        self.start.0.operand(self.start.1)
    }

    pub fn starts_at_zero(&self) -> bool {
        self.first_value().as_constant() == Some(0)
    }

    /// The mma or loop that gives the result.
    pub fn last_op(&self) -> Op {
        flow::owner(self.result)
    }

    /// Follows the result for as long as its only use is another step in the same block.
    fn extend(&mut self, is_member: &dyn Fn(Op) -> bool) {
        while let [(user, position)] = self.result.uses()[..]
            && user.block() == self.result.block()
            && self.step(user, position, is_member)
        {}
    }

    /// Takes in the op, if all that it does with this operand is to add onto it.
    fn step(&mut self, op: Op, position: usize, is_member: &dyn Fn(Op) -> bool) -> bool {
        if op.kind() == Kind::Mma && position == Mma::ACCUMULATOR && is_member(op) {
            self.mmas.push(Mma(op));
            self.result = op.result();
            return true;
        }
        let (Kind::For, &[carried, result]) = (op.kind(), &flow::destinations(op, position)[..]) else { return false };
        let mut inner = Self { start: self.start, result: carried, mmas: Vec::new(), loops: Vec::new() };
        inner.extend(is_member);
        let comes_round = inner.result.uses() == [(op.body().terminator(), result.position())];
        if inner.mmas.is_empty() || !comes_round {
            return false;
        }
        self.mmas.extend(inner.mmas);
        self.loops.extend(inner.loops);
        self.loops.push((For(op), result.position()));
        self.result = result;
        true
    }
}
