//! The extents of a real launch, found by working out the program's scalar integers for a few of its blocks.
//!
//! What depends on memory, such as a `while` loop over a work queue, keeps its typical value.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{BlockId, CmpI, For, NumBlocks};
use tilewright_ir::{IntPredicate, Kind, Op, Value};

use super::extents::{Extents, iteration_count};
use super::program::Program;
use crate::analysis::access::moved_tile;
use crate::analysis::{flow, tokens};
use crate::layout::tile_bytes;

const SAMPLED_BLOCKS: usize = 61;

pub struct Launch {
    pub grid: [usize; 3],
    /// For each parameter: an integer's value, or the size in bytes of a pointer's array.
    pub arguments: Vec<i64>,
}

impl Launch {
    pub fn blocks(&self) -> usize {
        self.grid.iter().product()
    }

    pub(crate) fn extents(&self, program: &Program) -> Extents {
        let mut extents = Extents::typical(program);
        let (ctas, sms) = (self.blocks() * program.ctas, program.target.speeds().sms);
        extents.busy_share = ctas.min(sms) as f64 / sms as f64;

        let mut counts = FxHashMap::<Op, Vec<f64>>::default();
        for sample in 0..SAMPLED_BLOCKS {
            for (counted, count) in self.iterations_in(program, sample * self.blocks() / SAMPLED_BLOCKS) {
                counts.entry(counted).or_default().push(count);
            }
        }
        for (counted, counts) in counts {
            // With one block on each SM the longest sets the time. With many, they even out.
            let mean = counts.iter().sum::<f64>() / counts.len() as f64;
            extents.iterations.insert(counted, if ctas <= sms { counts.into_iter().fold(0.0, f64::max) } else { mean });
        }
        self.find_miss_rates(program, &mut extents);
        extents
    }

    /// Each byte of an array is taken to cross DRAM's bus once, and L2 to serve every other access to it.
    fn find_miss_rates(&self, program: &Program, extents: &mut Extents) {
        let accesses: Vec<_> = program.ops.iter().copied().filter(|op| op.kind().is_access()).collect();
        let mut moved = FxHashMap::<Value, f64>::default();
        for &op in &accesses {
            let times: f64 = flow::enclosing_loops(op).map(|outer| extents.iterations[&outer]).product();
            let bytes = (tile_bytes(moved_tile(op)) * self.blocks() * program.ctas) as f64;
            *moved.entry(tokens::array_of(op.operand(0))).or_default() += times * bytes;
        }
        for op in accesses {
            let array = tokens::array_of(op.operand(0));
            if array.def().is_none() && array.block() == program.entry.body() {
                extents.miss_rates.insert(op, (self.arguments[array.position()] as f64 / moved[&array]).min(1.0));
            }
        }
    }

    /// The iterations of each counted loop in one block. An inner loop is seen in the middle of its outer one.
    fn iterations_in(&self, program: &Program, block: usize) -> Vec<(Op, f64)> {
        let [width, height, _] = self.grid;
        let position = [block % width, block / width % height, block / (width * height)];
        let parameters = program.entry.body().arguments().into_iter().zip(self.arguments.iter().copied());
        let mut known: FxHashMap<Value, i64> = parameters.collect();
        let mut counts = Vec::new();
        for &op in &program.ops {
            let inputs: Option<Vec<_>> = op.operands().iter().take(3).map(|input| known.get(input).copied()).collect();
            let Some(inputs) = inputs else { continue };
            let value = match op.kind() {
                Kind::For => {
                    let count = iteration_count(inputs[0], inputs[1], inputs[2]);
                    counts.push((op, count));
                    known.insert(For(op).counter(), inputs[0].wrapping_add(inputs[2].wrapping_mul(count as i64 / 2)));
                    continue;
                }
                Kind::BlockId => Some(position[BlockId(op).axis() as usize] as i64),
                Kind::NumBlocks => Some(self.grid[NumBlocks(op).axis() as usize] as i64),
                _ => evaluate(op, &inputs),
            };
            // Of a wide product, only the high half is known.
            known.extend(value.and_then(|value| Some((*op.results().last()?, value))));
        }
        counts
    }
}

/// The integer ops that loop bounds are made of, on numbers too small to wrap around.
fn evaluate(op: Op, inputs: &[i64]) -> Option<i64> {
    use Kind::*;
    match (op.kind(), inputs) {
        (Constant, []) => op.result().as_integer(),
        (ClusterRank, []) => Some(0),
        (Assume | ExtSI | ExtUI | TruncI, &[x]) => Some(x),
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
        (Select, &[condition, x, y]) => Some(if condition != 0 { x } else { y }),
        (CmpI, &[x, y]) => Some(compare(self::CmpI(op).predicate(), x, y).into()),
        _ => None,
    }
}

fn compare(predicate: IntPredicate, x: i64, y: i64) -> bool {
    use IntPredicate::*;
    match predicate {
        Eq => x == y,
        Ne => x != y,
        Slt | Ult => x < y,
        Sle | Ule => x <= y,
        Sgt | Ugt => x > y,
        Sge | Uge => x >= y,
    }
}
