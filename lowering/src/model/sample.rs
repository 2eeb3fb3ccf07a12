//! Runs a program's scalar integer arithmetic for some tile blocks, to see how often its loops and branches run.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{BlockId, CmpI, Entry, For, NumBlocks, While};
use tilewright_ir::{Block, Element, Kind, Op, Value};

use super::extents::iteration_count;
use crate::analysis::ranges::compare;

/// So many iterations of a counted loop are looked at, evenly spread. In a loop inside such a loop, one is.
const SAMPLED_ITERATIONS: usize = 5;
/// The ops that one block may run. A `while` loop that needs more counts as unknown.
const MOST_STEPS: usize = 50_000;

pub struct Sampler {
    grid: [usize; 3],
    position: [usize; 3],
    known: FxHashMap<Value, i64>,
    steps: usize,
    /// For each loop or branch: the weighted sum of its counts, and the sum of the weights.
    totals: FxHashMap<Op, (f64, f64)>,
}

impl Sampler {
    /// The mean iterations of each loop, and the share of each branch's first arm, where they do not depend on memory.
    pub fn mean_counts(
        entry: Entry,
        grid: [usize; 3],
        arguments: &[i64],
        blocks: impl Iterator<Item = usize>,
    ) -> FxHashMap<Op, f64> {
        let (known, totals) = Default::default();
        let mut sampler = Self { grid, position: [0; 3], known, steps: 0, totals };
        for block in blocks {
            sampler.position = [block % grid[0], block / grid[0] % grid[1], block / (grid[0] * grid[1])];
            sampler.known = entry.body().arguments().into_iter().zip(arguments.iter().copied()).collect();
            sampler.steps = 0;
            sampler.run(entry.body(), 1.0, 0);
        }
        sampler.totals.into_iter().map(|(op, (sum, weights))| (op, sum / weights.max(f64::MIN_POSITIVE))).collect()
    }

    fn get(&self, values: &[Value]) -> Vec<Option<i64>> {
        values.iter().map(|value| self.known.get(value).copied()).collect()
    }

    fn set(&mut self, values: &[Value], numbers: &[Option<i64>]) {
        for (position, &value) in values.iter().enumerate() {
            match numbers.get(position).copied().flatten() {
                Some(number) => self.known.insert(value, number),
                None => self.known.remove(&value),
            };
        }
    }

    fn count(&mut self, op: Op, count: f64, weight: f64) {
        let (sum, weights) = self.totals.entry(op).or_default();
        (*sum, *weights) = (*sum + count * weight, *weights + weight);
    }

    /// `weight` is how many runs of the block this one stands for, and `depth` the loops around it. Gives its yields.
    fn run(&mut self, block: Block, weight: f64, depth: usize) -> Vec<Option<i64>> {
        for op in block.ops() {
            self.steps += 1;
            let results = match op.kind() {
                Kind::For => self.counted_loop(For(op), weight, depth),
                Kind::While => self.while_loop(While(op), weight, depth),
                Kind::If => self.branch(op, weight, depth),
                Kind::BlockId => vec![Some(self.position[BlockId(op).axis() as usize] as i64)],
                Kind::NumBlocks => vec![Some(self.grid[NumBlocks(op).axis() as usize] as i64)],
                kind => {
                    let inputs: Option<Vec<_>> = self.get(&op.operands()).into_iter().collect();
                    let value = inputs.and_then(|inputs| evaluate(op, &inputs));
                    // Of a wide product, only the high half is known.
                    if kind == Kind::MulUIExtended { vec![None, value] } else { vec![value] }
                }
            };
            self.set(&op.results(), &results);
        }
        self.get(&block.terminator().operands())
    }

    fn branch(&mut self, op: Op, weight: f64, depth: usize) -> Vec<Option<i64>> {
        let arms = op.blocks();
        let Some(&condition) = self.known.get(&op.operand(0)) else {
            arms.into_iter().for_each(|arm| _ = self.run(arm, weight / 2.0, depth));
            return Vec::new();
        };
        self.count(op, (condition != 0).into(), weight);
        arms.get(usize::from(condition == 0)).map_or(Vec::new(), |&arm| self.run(arm, weight, depth))
    }

    /// What such a loop carries is not followed.
    fn counted_loop(&mut self, op: For, weight: f64, depth: usize) -> Vec<Option<i64>> {
        let [Some(lower), Some(upper), Some(step)] = self.get(&[op.lower(), op.upper(), op.step()])[..] else {
            self.set(&[op.counter()], &[]);
            self.run(op.body(), weight, depth + 1);
            return Vec::new();
        };
        let count = iteration_count(lower, upper, step);
        self.count(*op, count, weight);
        let samples = (count as usize).min(if depth == 0 { SAMPLED_ITERATIONS } else { 1 });
        for sample in 0..samples {
            let iteration = (sample as f64 + 0.5) * count / samples as f64;
            self.set(&[op.counter()], &[Some(lower.wrapping_add(step.wrapping_mul(iteration as i64)))]);
            self.run(op.body(), weight * count / samples as f64, depth + 1);
        }
        Vec::new()
    }

    fn while_loop(&mut self, op: While, weight: f64, depth: usize) -> Vec<Option<i64>> {
        let (mut carried, mut count) = (self.get(&op.inits()), 0.0);
        loop {
            self.set(&op.before().arguments(), &carried);
            let test = self.run(op.before(), weight, depth + 1);
            let goes_on = test[0].filter(|_| self.steps < MOST_STEPS);
            if goes_on == Some(0) {
                self.count(*op, count, weight);
                return test[1..].to_vec();
            }
            self.set(&op.after().arguments(), &test[1..]);
            carried = self.run(op.after(), weight, depth + 1);
            if goes_on.is_none() {
                return Vec::new();
            }
            count += 1.0;
        }
    }
}

/// The integer ops that loop bounds are made of, on numbers too small to wrap around.
fn evaluate(op: Op, inputs: &[i64]) -> Option<i64> {
    use Kind::*;
    match (op.kind(), inputs) {
        (Constant, []) if op.result().ty().element() == Some(Element::I1) => op.result().as_integer().map(|flag| -flag),
        (Constant, []) => op.result().as_integer(),
        (ClusterRank, []) => Some(0),
        (Assume | Reshape | ExtSI | ExtUI | TruncI, &[x]) => Some(x),
        (AddI, &[x, y]) => x.checked_add(y),
        (SubI, &[x, y]) => x.checked_sub(y),
        (MulI, &[x, y]) => x.checked_mul(y),
        // These two divide by an invariant's reciprocal.
        (MulUIExtended, &[x, y]) => Some(x.checked_mul(y)? >> 32),
        (DivUI, &[-1, y]) => i64::from(u32::MAX).checked_div(y),
        (DivSI | DivUI | FloorDivSI, &[x, y]) => x.checked_div_euclid(y),
        (CeilDivSI | CeilDivUI, &[x, y]) => x.checked_add(y.checked_sub(1)?)?.checked_div_euclid(y),
        (RemSI | RemUI, &[x, y]) => x.checked_rem_euclid(y),
        (MinSI | MinUI, &[x, y]) => Some(x.min(y)),
        (MaxSI | MaxUI, &[x, y]) => Some(x.max(y)),
        (ShLI, &[x, y]) => x.checked_shl(y.try_into().ok()?),
        (ShRSI | ShRUI, &[x, y]) => x.checked_shr(y.try_into().ok()?),
        (AndI, &[x, y]) => Some(x & y),
        (OrI, &[x, y]) => Some(x | y),
        (XOrI, &[x, y]) => Some(x ^ y),
        (Select, &[condition, x, y]) => Some(if condition != 0 { x } else { y }),
        (CmpI, &[x, y]) => Some(compare(self::CmpI(op).predicate(), x, y).into()),
        _ => None,
    }
}
