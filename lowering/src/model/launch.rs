//! The extents of a real launch, found by running the program's scalar integer arithmetic for a few of its blocks.
//!
//! What depends on memory, such as a `while` loop over a work queue, has to be guessed.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::{Kind, Op, Value};

use super::extents::Extents;
use super::program::Program;
use super::sample::Sampler;
use crate::analysis::access::moved_tile;
use crate::analysis::{flow, tokens};
use crate::layout::tile_bytes;

/// A prime, so that the samples do not keep step with the grid's rows.
const SAMPLED_BLOCKS: usize = 61;
const SAMPLED_LAST_BLOCKS: usize = 7;
/// What L2 fetches from DRAM for one miss.
const FETCHED_BYTES: f64 = 64.0;

pub struct Launch {
    pub grid: [usize; 3],
    /// For each parameter: an integer's value, or the size in bytes of a pointer's array.
    pub arguments: Vec<i64>,
}

impl Launch {
    pub fn blocks(&self) -> usize {
        self.grid.iter().product()
    }

    /// Also gives the loops whose iterations are a guess.
    pub(crate) fn extents(&self, program: &Program) -> (Extents, Vec<Op>) {
        let mut extents = Extents::typical(program);
        let (ctas, sms) = (self.blocks() * program.ctas, program.speeds.sms);
        extents.busy_share = ctas.min(sms) as f64 / sms as f64;

        let blocks = spread(SAMPLED_BLOCKS, self.blocks());
        let counts = Sampler::mean_counts(program.entry, self.grid, &self.arguments, blocks);
        let is_guessed = |op: &Op| matches!(op.kind(), Kind::For | Kind::While) && !counts.contains_key(op);
        let guessed: Vec<_> = program.ops.iter().copied().filter(is_guessed).collect();
        extents.iterations.extend(counts);
        self.guess_iterations(program, &guessed, &mut extents);
        self.find_miss_rates(program, &mut extents);
        find_latencies(program, &mut extents);
        (extents, guessed)
    }

    /// The extents of some single blocks among the last `count`, whose loops may be longer than the mean.
    pub(crate) fn extents_of_last(&self, count: usize, program: &Program, mean: &Extents) -> Vec<Extents> {
        let of_block = |from_the_end: usize| {
            let (block, mut own) = (self.blocks() - 1 - from_the_end, mean.clone());
            own.iterations.extend(Sampler::mean_counts(program.entry, self.grid, &self.arguments, [block].into_iter()));
            own
        };
        spread(SAMPLED_LAST_BLOCKS, count.min(self.blocks())).map(of_block).collect()
    }

    /// The size of the parameter's array that an access addresses, with that parameter.
    fn array_of(&self, program: &Program, access: Op) -> Option<(Value, f64)> {
        let array = tokens::array_of(access.operand(0));
        let is_parameter = array.def().is_none() && array.block() == program.entry.body();
        is_parameter.then(|| (array, self.arguments[array.position()] as f64))
    }

    fn bytes_moved(&self, program: &Program, extents: &Extents, access: Op) -> f64 {
        extents.executions(access) * (tile_bytes(moved_tile(access)) * self.blocks() * program.ctas) as f64
    }

    /// A loop of unknown length is taken to run just often enough for the grid to cover the arrays that it accesses.
    fn guess_iterations(&self, program: &Program, guessed: &[Op], extents: &mut Extents) {
        extents.iterations.extend(guessed.iter().map(|&op| (op, 1.0)));
        let guessed: FxHashSet<_> = guessed.iter().copied().collect();
        let mut needed = FxHashMap::<Op, f64>::default();
        for &access in program.ops.iter().filter(|op| op.kind().is_access()) {
            let innermost = flow::enclosing_loops(access).find(|around| guessed.contains(around));
            if let (Some(counted), Some((_, bytes))) = (innermost, self.array_of(program, access)) {
                let most = needed.entry(counted).or_insert(1.0);
                *most = most.max(bytes / self.bytes_moved(program, extents, access).max(1.0));
            }
        }
        extents.iterations.extend(needed);
    }

    /// Each byte of an array is taken to cross DRAM's bus once in each direction, and L2 to serve every other access.
    fn find_miss_rates(&self, program: &Program, extents: &mut Extents) {
        let accesses = program.ops.iter().copied().filter(|op| op.kind().is_access());
        let with_array = |op: Op| {
            let (array, bytes) = self.array_of(program, op)?;
            Some((op, (array, matches!(op.kind(), Kind::Load | Kind::Gather)), bytes))
        };
        let accesses: Vec<_> = accesses.filter_map(with_array).collect();
        let mut moved = FxHashMap::<(Value, bool), f64>::default();
        for &(op, stream, _) in &accesses {
            *moved.entry(stream).or_default() += self.bytes_moved(program, extents, op);
        }
        for (op, stream, bytes) in accesses {
            extents.miss_rates.insert(op, (bytes / moved[&stream].max(1.0)).min(1.0));
        }
    }
}

/// Up to `samples` numbers below `count`, evenly spread.
fn spread(samples: usize, count: usize) -> impl Iterator<Item = usize> {
    let samples = samples.min(count);
    (0..samples).map(move |sample| (2 * sample + 1) * count / (2 * samples))
}

/// A load waits for DRAM only if it is the first to touch one of its fetches. In a loop, a small one seldom is.
fn find_latencies(program: &Program, extents: &mut Extents) {
    let speeds = program.speeds;
    for &load in program.ops.iter().filter(|op| matches!(op.kind(), Kind::Load | Kind::Gather)) {
        let fetches = tile_bytes(moved_tile(load)) as f64 / FETCHED_BYTES;
        let first_touches = (extents.miss_rates[&load] * fetches).max(1.0 / extents.executions(load));
        if first_touches < 1.0 {
            extents
                .latencies
                .insert(load, speeds.l2_latency + first_touches * (speeds.dram_latency - speeds.l2_latency));
        }
    }
}
