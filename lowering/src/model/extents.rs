//! What the cost model must know of a launch, and what it assumes when it plans.
//!
//! The compiler sees neither the grid nor the sizes of arrays. It plans for the typical launches stated here.

use rustc_hash::FxHashMap;
use tilewright_ir::hints::Hint;
use tilewright_ir::ops::For;
use tilewright_ir::{Block, Kind, Op};

use super::program::Program;
use crate::analysis::flow;
use crate::layout::Matmul;

/// The iterations of a loop whose bounds are not constants: one that holds no other loop, and one that does.
const INNER_ITERATIONS: f64 = 32.0;
const OUTER_ITERATIONS: f64 = 4.0;
/// Several blocks read each tile of an mma's operand, so most reads hit L2. Any other access is taken to miss.
const OPERAND_MISS_RATE: f64 = 1.0 / 8.0;
/// Authors choose a tile with fewer rows or columns than this only when it covers them all. No other block then reads
/// the operand that those rows or columns are multiplied by.
const LEAST_DIVIDED_EXTENT: usize = 32;

/// The sizes of grid that a plan should suit, in blocks for each SM, each with its weight.
const GRIDS: [(usize, f64); 2] = [(1, 0.15), (256, 0.85)];
/// The author of a persistent kernel launches only as many blocks as are meant to be resident. An occupancy hint says
/// how many that is.
const PERSISTENT_GRIDS: [(usize, f64); 2] = [(1, 0.5), (4, 0.5)];

#[derive(Clone)]
pub struct Extents {
    /// For each loop, how often its body runs each time that the loop does. For a branch, how often its first arm does.
    pub iterations: FxHashMap<Op, f64>,
    /// For each access, the share of its bytes that come from DRAM or go to it.
    pub miss_rates: FxHashMap<Op, f64>,
    /// The share of the SMs that have work. With fewer, each has more of DRAM's bandwidth.
    pub busy_share: f64,
    /// The mean latency of each load that is too small to wait for DRAM every time.
    pub latencies: FxHashMap<Op, f64>,
}

impl Extents {
    pub fn typical(program: &Program) -> Self {
        let (iterations, miss_rates, latencies) = Default::default();
        let mut extents = Self { iterations, miss_rates, busy_share: 1.0, latencies };
        for &op in &program.ops {
            if op.kind().is_access() {
                extents.miss_rates.insert(op, 1.0);
            } else if op.kind() == Kind::If {
                extents.iterations.insert(op, 0.5);
            } else if !op.blocks().is_empty() {
                let typical = if program.innermost_loops.contains(&op) { INNER_ITERATIONS } else { OUTER_ITERATIONS };
                extents.iterations.insert(op, op.cast().and_then(constant_iterations).unwrap_or(typical));
            }
        }
        for &mma in &program.mmas {
            let matmul = Matmul::of(mma);
            let shared_sides = [matmul.n(), matmul.m()].map(|extent| extent >= LEAST_DIVIDED_EXTENT);
            let operands = (0..2).filter(|&side| shared_sides[side]).flat_map(|side| flow::loaded_operand(mma, side));
            for load in operands.filter_map(|operand| operand.def()).filter(|op| op.kind().is_access()) {
                extents.miss_rates.insert(load, OPERAND_MISS_RATE);
            }
        }
        extents
    }

    /// How often a block of a loop or a branch runs, each time that its op does.
    pub fn runs_of(&self, block: Block) -> f64 {
        let (op, count) = (block.parent(), self.iterations[&block.parent()]);
        if op.kind() == Kind::If && block != op.body() { 1.0 - count } else { count }
    }

    /// How often one CTA runs an op that is in no combiner.
    pub fn executions(&self, op: Op) -> f64 {
        let blocks = op.ancestry().take_while(|inner| inner.kind() != Kind::Entry).map(Op::block);
        blocks.filter(|block| block.parent().kind().is_control_flow()).map(|block| self.runs_of(block)).product()
    }

    /// The typical numbers of CTAs for each SM, each with its weight.
    pub fn typical_grids(program: &Program) -> Vec<(usize, f64)> {
        match (program.is_persistent(), program.target.hint(*program.entry, Hint::Occupancy)) {
            (false, _) => GRIDS.to_vec(),
            (true, None) => PERSISTENT_GRIDS.to_vec(),
            (true, Some(resident)) => vec![(resident, 1.0)],
        }
    }
}

pub fn iteration_count(lower: i64, upper: i64, step: i64) -> f64 {
    ((upper as f64 - lower as f64) / step.max(1) as f64).ceil().max(0.0)
}

fn constant_iterations(counted: For) -> Option<f64> {
    Some(iteration_count(counted.lower().as_integer()?, counted.upper().as_integer()?, counted.step().as_integer()?))
}
