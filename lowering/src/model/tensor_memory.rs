//! The columns of tensor memory that a plan needs, and where each tile goes. `sched-buffers` uses the same places.
//!
//! Attention with 128×128 tiles takes 448 columns: 256 for two stages of scores, 128 for the output, and 64 for the
//! probabilities. Tiles that are never live together share columns.

use rustc_hash::FxHashMap;
use tilewright_ir::plan::{MmaPlan, Supply};
use tilewright_ir::{Kind, Op};

use super::candidate::Candidate;
use super::first_fit::{Lifetime, Memory};
use super::program::Program;
use super::shared;
use crate::Target;
use crate::analysis::accumulators::{self, Chain};
use crate::analysis::{flow, tokens};
use crate::hardware::matrix::{self, tcgen05};
use crate::layout::{Matmul, TensorLayout};
use crate::target::TENSOR_COLUMNS;

/// An allocation is a power of two, and no smaller than this.
const LEAST_COLUMNS: usize = 32;

/// What each of this many CTAs on an SM may use.
///
/// A CTA that finds no columns free waits for them, while it holds its place on the SM. If the CTA that has them waits
/// for that one in turn, neither ends. So no more CTAs may be resident than have room: see [`least_shared_bytes`].
pub fn budget(target: &Target, occupancy: usize) -> usize {
    let fewest_resident = target.shared_per_sm / (target.shared_per_block + target.reserved_shared());
    TENSOR_COLUMNS / occupancy.max(fewest_resident).next_power_of_two()
}

/// A CTA claims the same share of an SM's shared memory as of its columns. That keeps out any CTA that would find none
/// free, even one of another of our kernels.
pub fn least_shared_bytes(target: &Target, columns: usize) -> usize {
    shared::budget(target, TENSOR_COLUMNS / columns)
}

pub struct Placement {
    pub chains: Vec<Chain>,
    /// For each chain, its accumulator's first column. `None` if it does not fit, or its scales do not.
    pub accumulators: Vec<Option<usize>>,
    /// The same for each mma whose left operand comes from registers.
    pub operands: FxHashMap<Op, Option<usize>>,
    /// For each block-scaled mma whose accumulator fits, the first columns of its operands' scales.
    pub scales: FxHashMap<Op, [usize; 2]>,
    /// The size of the allocation; 0 if there is none.
    pub columns: usize,
}

/// The chains of the mmas whose accumulators a plan keeps in tensor memory.
pub fn chains(ops: &[Op], mmas: &FxHashMap<Op, MmaPlan>) -> Vec<Chain> {
    if !mmas.values().any(matrix::is_in_tensor_memory) {
        return Vec::new();
    }
    accumulators::chains(ops, &|op| matrix::is_in_tensor_memory(&mmas[&op]))
}

impl Placement {
    /// `ops` is a walk of the entry. Where there is room, tiles stay apart so that their mmas can overlap.
    pub fn of(ops: &[Op], mmas: &FxHashMap<Op, MmaPlan>, budget: usize) -> Self {
        let apart = Self::with_lifetimes(ops, mmas, budget, true);
        if apart.fits() { apart } else { Self::with_lifetimes(ops, mmas, budget, false) }
    }

    pub fn of_candidate(program: &Program, candidate: &Candidate) -> Self {
        Self::of(&program.ops, &candidate.mmas, budget(program.target, candidate.plan.occupancy))
    }

    pub fn fits(&self) -> bool {
        self.accumulators.iter().chain(self.operands.values()).all(Option::is_some)
    }

    fn with_lifetimes(ops: &[Op], mmas: &FxHashMap<Op, MmaPlan>, budget: usize, keeps_apart: bool) -> Self {
        let chains = chains(ops, mmas);
        if chains.is_empty() {
            return Self {
                chains,
                accumulators: Vec::new(),
                operands: FxHashMap::default(),
                scales: FxHashMap::default(),
                columns: 0,
            };
        }
        let lifetimes = Lifetimes { times: ops.iter().copied().zip(0..).collect(), keeps_apart };
        let mut memory = Memory::default();
        let mut place = |columns: usize, lifetime: Lifetime| {
            let alignment = columns.min(LEAST_COLUMNS);
            let fits = memory.first_fit(columns, alignment, lifetime) + columns <= budget;
            fits.then(|| memory.take(columns, alignment, lifetime))
        };

        let (mut accumulators, mut scales) = (Vec::new(), FxHashMap::default());
        for chain in &chains {
            let (columns, stages) = (TensorLayout::of(chain.result.ty()).columns(), mmas[&*chain.mmas[0]].stages);
            // The mma warp runs ahead, so its accumulators are in use at any time.
            let lifetime = if stages > 0 { Lifetime::ALWAYS } else { lifetimes.of_accumulator(chain) };
            let mut first = place(columns * stages.max(1), lifetime);
            for &mma in chain.mmas.iter().filter(|mma| !mma.scales().is_empty()) {
                let columns =
                    [0, 1].map(|side| TensorLayout::of(tcgen05::scales::tile(Matmul::of(*mma), side)).columns());
                match columns.map(|columns| place(columns, lifetimes.of_operand(*mma))) {
                    [Some(lhs), Some(rhs)] => scales.extend([(*mma, [lhs, rhs])]),
                    _ => first = None,
                }
            }
            accumulators.push(first);
        }
        let mut operands = FxHashMap::default();
        let placed = chains.iter().zip(&accumulators).filter(|(_, first)| first.is_some());
        for mma in placed.flat_map(|(chain, _)| &chain.mmas).filter(|&&mma| mmas[&*mma].lhs == Supply::Registers) {
            operands.insert(**mma, place(TensorLayout::of(mma.lhs().ty()).columns(), lifetimes.of_operand(**mma)));
        }
        Self { chains, accumulators, operands, scales, columns: memory.used().next_power_of_two().max(LEAST_COLUMNS) }
    }
}

/// A tile must have its columns from the first op that writes them to the last. `sched-place-waits` puts a wait before
/// any later op that needs them too soon.
struct Lifetimes {
    times: FxHashMap<Op, usize>,
    keeps_apart: bool,
}

impl Lifetimes {
    fn spanning(&self, first: Op, last: Op) -> Lifetime {
        Lifetime { first: self.times[&first], last: self.times[&last] + last.walk().len() }
    }

    /// The loop whose body holds the op, if a schedule may reorder that body.
    fn reordered_loop(op: Op) -> Option<Op> {
        let is_innermost = |around: &Op| around.walk().iter().all(|inner| inner.kind() != Kind::For);
        op.parent()
            .filter(|around| around.kind() == Kind::For && !tokens::runs_every_block(*around))
            .filter(is_innermost)
    }

    fn of_accumulator(&self, chain: &Chain) -> Lifetime {
        let (first, last) = (chain.start.0, chain.last_op());
        if (self.keeps_apart || first != last)
            && let Some(around) = Self::reordered_loop(first)
        {
            return self.spanning(around, around);
        }
        let mut lifetime = self.spanning(first, last);
        if self.keeps_apart {
            let first_use = chain.result.uses().into_iter().map(|(user, _)| self.times[&user]).min();
            lifetime.last = lifetime.last.max(first_use.unwrap_or(0));
        }
        lifetime
    }

    fn of_operand(&self, mma: Op) -> Lifetime {
        let around = flow::enclosing_loops(mma).next().filter(|&around| !tokens::runs_every_block(around));
        let scope = around.filter(|_| self.keeps_apart).unwrap_or(mma);
        self.spanning(scope, scope)
    }
}
