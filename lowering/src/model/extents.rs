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
/// Several blocks read each tile of an mma's operand, and several update what any updates atomically. So most of those
/// accesses hit L2. Any other is taken to miss.
const SHARED_MISS_RATE: f64 = 1.0 / 8.0;
/// Authors choose a tile with fewer rows or columns than this only when it covers them all. No other block then reads
/// the operand that those rows or columns are multiplied by.
const LEAST_DIVIDED_EXTENT: usize = 32;

/// A tile that holds a whole row has the next power of two for its length, so this much of it is inside on average.
const SHARE_OF_TILE_IN_ROW: f64 = 0.75;

/// A launch that a plan should suit.
#[derive(Clone, Copy)]
pub struct TypicalLaunch {
    pub blocks_per_sm: f64,
    /// Whether the innermost loops with no constant bounds run just once, in a kernel with no mmas.
    pub has_short_rows: bool,
    pub weight: f64,
}

const fn grid(blocks_per_sm: f64, weight: f64) -> TypicalLaunch {
    TypicalLaunch { blocks_per_sm, has_short_rows: false, weight }
}

const LAUNCHES: [TypicalLaunch; 4] = [
    // A few rows, as when a model decodes. Most SMs are idle, so DRAM limits nothing and only latencies count.
    grid(0.125, 0.05),
    grid(1.0, 0.1),
    grid(256.0, 0.55),
    // Authors of a loop over a row usually make its tile as long as the row, up to some limit.
    TypicalLaunch { has_short_rows: true, ..grid(256.0, 0.3) },
];
/// The author of a persistent kernel launches only as many blocks as are meant to be resident. An occupancy hint says
/// how many that is.
const PERSISTENT_LAUNCHES: [TypicalLaunch; 2] = [grid(1.0, 0.5), grid(4.0, 0.5)];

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
                extents.miss_rates.insert(op, if op.is_atomic() { SHARED_MISS_RATE } else { 1.0 });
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
                extents.miss_rates.insert(load, SHARED_MISS_RATE);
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

    pub fn typical_launches(program: &Program) -> Vec<TypicalLaunch> {
        match (program.is_persistent(), program.target.hint(*program.entry, Hint::Occupancy)) {
            (false, _) => LAUNCHES.to_vec(),
            (true, None) => PERSISTENT_LAUNCHES.to_vec(),
            (true, Some(resident)) => vec![grid(resident as f64, 1.0)],
        }
    }

    /// The extents of a typical launch, if they are not these.
    pub fn changed_for(&self, program: &Program, launch: TypicalLaunch) -> Option<Self> {
        let is_unknown = |op: &&Op| op.cast().is_some_and(|counted| constant_iterations(counted).is_none());
        let are_rows_short = launch.has_short_rows && program.mmas.is_empty();
        let shortened: Vec<_> = program.innermost_loops.iter().filter(is_unknown).filter(|_| are_rows_short).collect();
        if shortened.is_empty() && launch.blocks_per_sm >= 1.0 {
            return None;
        }
        let mut extents = Self { busy_share: launch.blocks_per_sm.min(1.0), ..self.clone() };
        if !shortened.is_empty() {
            extents.miss_rates.values_mut().for_each(|rate| *rate *= SHARE_OF_TILE_IN_ROW);
        }
        extents.iterations.extend(shortened.into_iter().map(|&op| (op, 1.0)));
        Some(extents)
    }
}

pub fn iteration_count(lower: i64, upper: i64, step: i64) -> f64 {
    ((upper as f64 - lower as f64) / step.max(1) as f64).ceil().max(0.0)
}

fn constant_iterations(counted: For) -> Option<f64> {
    Some(iteration_count(counted.lower().as_integer()?, counted.upper().as_integer()?, counted.step().as_integer()?))
}
