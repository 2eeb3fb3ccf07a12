//! The price of each op: what it asks of each resource, and how long its result then takes.
//!
//! The price of arithmetic depends on how a tile is spread over the threads. Layouts are assigned only after planning,
//! so this guesses them: from each mma and each load, as `sched-assign-layouts` mostly will.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{Mma, Reduce, Scan};
use tilewright_ir::plan::{MmaPlan, Supply};
use tilewright_ir::{Kind, Op, Value};

use super::candidate::Candidate;
use super::extents::Extents;
use super::instructions;
use super::program::Program;
use super::reduction::Reduction;
use super::registers::accumulator_of;
use crate::analysis::access::{Vector, moved_tile, nonzero_padding};
use crate::analysis::flow;
use crate::hardware::copy::{Completion, PlannedCopy};
use crate::hardware::matrix::{self, PlannedMma};
use crate::layout::{BitMap, Layout, Matmul, WARP_SIZE, dim_mask, element_bytes, tile_bytes};
use crate::target::speeds::Speeds;
use crate::target::usage::{Cost, Resource, Usage};

/// Of a tile of indices or addresses, about this share is worked out: the rest follows from its vector's first element.
const SHARE_RECOMPUTED: f64 = 0.25;

/// The prices that depend only on the number of warps and on the accumulators' layouts, and so serve many candidates.
pub struct Work {
    warps: usize,
    speeds: &'static Speeds,
    layouts: FxHashMap<Value, Layout>,
    /// The layouts in which tiles meet an mma's result. Where one is broadcast, many threads hold each of its elements.
    layouts_beside_mmas: FxHashMap<Value, Layout>,
    prices: FxHashMap<Op, Price>,
    /// For asking what some ops cost the kernel. The planner makes none.
    pub suppositions: FxHashMap<Op, Supposition>,
}

#[derive(Clone, Copy)]
pub enum Supposition {
    /// The op takes no time, though an access still moves its bytes.
    Free,
    /// The op also passes a tile of this many bytes through shared memory.
    Exchanges(usize),
}

#[derive(Clone, Copy, Default)]
pub struct Price {
    pub cost: Cost,
    /// Whether all compute warps pass a barrier in the op.
    pub has_barrier: bool,
}

impl Work {
    pub fn of(program: &Program, warps: usize, mmas: &FxHashMap<Op, MmaPlan>) -> Self {
        let speeds = program.speeds;
        let (layouts, layouts_beside_mmas, prices, suppositions) = Default::default();
        let mut work = Self { warps, speeds, layouts, layouts_beside_mmas, prices, suppositions };
        for &op in &program.mmas {
            work.guess_from_operand(op, &mmas[&op]);
            // An accumulator leaves its loop in the mma's layout.
            let yields = op.result().uses().into_iter().filter(|(user, _)| user.kind() == Kind::ScfYield);
            let carried = yields.flat_map(|(user, position)| flow::destinations(user, position));
            work.layouts
                .extend(carried.filter(|tile| tile.def().is_some()).map(|tile| (tile, accumulator_of(&mmas[&op]))));
        }
        for &op in &program.ops {
            if let Some(layout) = work.guess_layout(op, mmas) {
                for tile in op.results().into_iter().filter(|result| result.ty().is_tile()) {
                    work.layouts.entry(tile).or_insert_with(|| layout.clone());
                }
            }
            let price = match op.kind() {
                Kind::Reduce => work.reduction(program, Reduce(op)),
                Kind::Scan => work.scan(op),
                Kind::Extract | Kind::Redistribute => work.exchange(tile_bytes(op.operand(0).ty())),
                kind if kind.is_arithmetic() => work.elementwise(program, op),
                _ => continue,
            };
            work.prices.insert(op, price);
        }
        work.guess_layouts_beside_mmas(program, mmas);
        work
    }

    /// The price of any op but a loop or a branch.
    pub fn price(&self, op: Op, candidate: &Candidate, extents: &Extents) -> Price {
        let mut price = match op.kind() {
            Kind::Mma => self.mma(op, candidate),
            kind if kind.is_access() => self.access(op, candidate, extents.miss_rates[&op]),
            _ => self.prices.get(&op).copied().unwrap_or_default(),
        };
        match self.suppositions.get(&op) {
            None => {}
            Some(Supposition::Free) if op.kind().is_access() => {
                price =
                    Price { cost: Cost { background: price.cost.background, ..Cost::default() }, has_barrier: false }
            }
            Some(Supposition::Free) => price = Price::default(),
            Some(&Supposition::Exchanges(bytes)) => price = self.followed_by_exchange(price, bytes),
        }
        price
    }

    fn threads(&self) -> f64 {
        (self.warps * WARP_SIZE) as f64
    }

    /// A left operand in registers gives its layout to the tiles that it is made from, unless an mma makes those.
    fn guess_from_operand(&mut self, op: Op, plan: &MmaPlan) {
        let lhs = op.operand(0);
        if plan.lhs != Supply::Registers || flow::find_origin(lhs, |origin| origin.kind() == Kind::Mma).is_some() {
            return;
        }
        let [layout, _] = matrix::unit(plan.unit).operand_layouts(Matmul::of(op), &accumulator_of(plan));
        let mut pending = vec![lhs];
        while let Some(tile) = pending.pop() {
            if tile.ty().is_tile() && self.layouts.insert(tile, layout.clone()).is_none() {
                pending.extend(tile.def().filter(|op| op.kind().is_arithmetic()).into_iter().flat_map(Op::operands));
            }
        }
    }

    /// An accumulator's layout spreads back to the loads, through all that is added to it or multiplied with it.
    fn guess_layouts_beside_mmas(&mut self, program: &Program, mmas: &FxHashMap<Op, MmaPlan>) {
        let accumulators: Vec<_> = mmas.values().map(accumulator_of).collect();
        for &op in program.ops.iter().rev().filter(|op| !mmas.is_empty() && flow::is_pointwise(op.kind())) {
            let same_shaped = if op.kind().is_shape() { op.results() } else { op.operands() };
            let guesses = same_shaped.into_iter().filter(|value| value.ty().is_tile()).map(|tile| self.layout(tile));
            let of_accumulator = guesses.into_iter().find(|layout| accumulators.contains(layout));
            let Some(layout) = self.layouts_beside_mmas.get(&op.result()).cloned().or(of_accumulator) else { continue };
            let of_operands = if op.kind().is_shape() { layout.mapped(&BitMap::to_source(op)) } else { layout };
            let tiles = op.operands().into_iter().filter(|operand| operand.ty().is_tile());
            self.layouts_beside_mmas.extend(tiles.map(|tile| (tile, of_operands.clone())));
        }
    }

    fn guess_layout(&self, op: Op, mmas: &FxHashMap<Op, MmaPlan>) -> Option<Layout> {
        let of_operands = || op.operands().into_iter().find_map(|operand| self.layouts.get(&operand));
        match op.kind() {
            Kind::Mma => Some(accumulator_of(&mmas[&op])),
            Kind::Load | Kind::Gather => Some(Vector::of(op).layout(self.warps)),
            Kind::Reshape | Kind::Permute => Some(of_operands()?.mapped(&BitMap::to_source(op).inverse())),
            Kind::Reduce => {
                let source = op.operand(0);
                Some(self.layout(source).mapped(&BitMap::reducing(&source.ty().shape(), Reduce(op).dim())))
            }
            kind if kind.is_arithmetic() || kind == Kind::Scan => of_operands().cloned(),
            _ => None,
        }
    }

    /// A carried tile is taken to keep the layout with which it enters its loop, or leaves it.
    fn layout(&self, tile: Value) -> Layout {
        let known = std::iter::once(tile).chain(flow::source_values(tile)).find_map(|tile| self.layouts.get(&tile));
        known.cloned().unwrap_or_else(|| Layout::row_major(tile.ty(), self.warps))
    }

    /// The elements of a value that all threads hold together, copies included.
    fn elements(&self, value: Value) -> f64 {
        match self.layouts.get(&value) {
            Some(layout) => layout.register_count() as f64 * self.threads(),
            None => (value.ty().size() as f64).max(self.threads()),
        }
    }

    fn elementwise(&self, program: &Program, op: Op) -> Price {
        let mut elements = self.elements(op.result());
        if program.recomputable.contains(&op.result()) {
            elements = (elements * SHARE_RECOMPUTED).max(self.threads());
        }
        let each = instructions::for_one_element(op, self.speeds);
        let latency = match each[Resource::Special] > 0.0 {
            true => self.speeds.special_latency,
            false => self.speeds.arithmetic_latency,
        };
        Price { cost: Cost { threads: each * elements, latency, ..Cost::default() }, has_barrier: false }
    }

    fn reduction(&self, program: &Program, op: Reduce) -> Price {
        let layout = self.layout(op.operand(0));
        let reduction = Reduction::new(op, &layout, program.target);
        let cost = reduction.cost(reduction.cheapest(usize::MAX));
        Price { cost: Cost { threads: cost.threads * self.threads(), ..cost }, has_barrier: reduction.crosses_warps() }
    }

    /// A scan combines within each thread, then across lanes by shuffles, then across warps.
    fn scan(&self, op: Op) -> Price {
        let (source, dim) = (op.operand(0), Scan(op).dim());
        let (layout, along) = (self.layout(source), dim_mask(&source.ty().shape(), dim));
        let count_along = |bases: &[u32]| bases.iter().filter(|&base| base & along != 0).count() as f64;
        let (lane_steps, warp_steps) = (count_along(&layout.lanes), count_along(&layout.warps));
        let other_warps = warp_steps.exp2() - 1.0;

        let combiner = instructions::for_combiner(op, self.speeds);
        let held = layout.register_count() as f64 * self.threads();
        let totals = layout.without_registers(along).register_count() as f64 * self.threads();
        // A scan passes over the elements again, to add what comes before them.
        let passes = 2.0;
        let exchanged = totals * (lane_steps + other_warps);
        let words = exchanged * op.operands().len() as f64;
        let threads = combiner * (passes * (held - totals + exchanged))
            + self.speeds.instructions(words)
            + Usage::of(Resource::Shared, 4.0 * words / self.speeds.shared);

        let has_barrier = warp_steps > 0.0;
        let across_warps = if has_barrier { self.through_shared_latency() } else { 0.0 };
        let latency = lane_steps * self.speeds.shared_latency + across_warps;
        Price { cost: Cost { threads, latency, ..Cost::default() }, has_barrier }
    }

    fn through_shared_latency(&self) -> f64 {
        2.0 * self.speeds.shared_latency + self.speeds.barrier_latency(self.warps)
    }

    /// A tile is written to shared memory, and read by other threads.
    fn exchange(&self, bytes: usize) -> Price {
        let threads = self.speeds.shared_accesses(2.0 * bytes as f64);
        Price { cost: Cost { threads, latency: self.through_shared_latency(), ..Cost::default() }, has_barrier: true }
    }

    fn followed_by_exchange(&self, mut price: Price, bytes: usize) -> Price {
        let exchange = self.exchange(bytes).cost;
        price.cost.threads += exchange.threads;
        price.cost.latency += exchange.latency;
        Price { has_barrier: true, ..price }
    }

    fn mma(&self, op: Op, candidate: &Candidate) -> Price {
        let plan = &candidate.mmas[&op];
        let (matmul, accumulator) = (Matmul::of(op), accumulator_of(plan));
        let lhs_in_registers = plan.lhs == Supply::Registers || plan.holds_lhs;
        let is_paired = plan.stages > 0 && candidate.copies.values().any(|copy| copy.halved);
        let planned =
            PlannedMma { matmul, accumulator: &accumulator, lhs_in_registers, ctas: 1 + usize::from(is_paired) };
        // One compute warp issues such mmas for all, once all are ready.
        let has_barrier = matrix::is_in_tensor_memory(plan) && plan.stages == 0;
        let mut price = Price { cost: matrix::unit(plan.unit).cost(&planned, self.speeds), has_barrier };
        for (side, supply) in [plan.lhs, plan.rhs].into_iter().enumerate() {
            let operand = op.operand(side);
            // Warps that each need the whole of a left operand in registers get it from each other.
            let splits_columns = || matmul.n_bits().iter().any(|bit| accumulator.warps.contains(bit));
            let is_from_mma = || flow::find_origin(operand, |origin| origin.kind() == Kind::Mma).is_some();
            let is_exchanged =
                supply == Supply::Registers && !matrix::is_in_tensor_memory(plan) && splits_columns() && is_from_mma();
            if supply == Supply::Shared || is_exchanged {
                let moves = if is_exchanged { 2.0 } else { 1.0 };
                price.cost.threads += self.speeds.shared_accesses(moves * tile_bytes(operand.ty()) as f64);
                price.cost.latency += self.through_shared_latency();
                price.has_barrier = true;
            }
        }
        price
    }

    fn access(&self, op: Op, candidate: &Candidate, miss_rate: f64) -> Price {
        let (engine, plan) = (candidate.engine_of(op), candidate.copies.get(&op));
        let (vector, tile) = (Vector::of(op), moved_tile(op));
        let is_read = matches!(op.kind(), Kind::Load | Kind::Gather);
        let data = op.operands().into_iter().rfind(|operand| !is_read && operand.ty().with_encoding(None) == tile);
        let width = match data.filter(|data| data.ty().is_tile()).map(|data| self.layout(data)) {
            Some(layout) if vector.accepts(&layout) => vector.width_in(&layout),
            _ if plan.is_some() => vector.width,
            _ => vector.width_in(&vector.layout(self.warps)),
        };
        let needed_in = self.layouts_beside_mmas.get(&op.result()).filter(|_| is_read && plan.is_none());
        let loaded_in = needed_in.filter(|layout| vector.accepts(layout));
        let vectors = match loaded_in {
            Some(layout) => (layout.register_count() / vector.width_in(layout)) as f64 * self.threads(),
            None => (tile.size() / width) as f64,
        };
        let copy = PlannedCopy {
            bytes: tile_bytes(tile) as f64,
            vectors,
            threads: self.threads(),
            is_gathered: !matches!(op.kind(), Kind::Load | Kind::Store),
            is_atomic: op.is_atomic(),
            miss_rate,
            multicast: plan.map_or(1, |plan| plan.multicast) as f64,
        };
        let mut cost = engine.cost(&copy, self.speeds);
        // L1 takes one pass for each run of contiguous bytes, and a row of an mma's fragment is a short one.
        if let Some(layout) = loaded_in.filter(|layout| layout.replica_bits() == 0) {
            cost.threads += Usage::of(Resource::Shared, copy.bytes / vector.run_bytes(layout) as f64);
        }
        // Threads write a staged store's tile to shared memory. They read a ring's, unless only mmas use it.
        if plan.is_some() && !(is_read && is_only_operand(op.result())) {
            let held = if is_read { self.elements(op.result()) } else { tile.size() as f64 };
            cost.threads += self.speeds.shared_accesses(held * element_bytes(tile) as f64);
        }
        // A copy pads with zeros. For any other padding, each element's mask is worked out again for a select.
        if plan.is_some() && op.cast().and_then(nonzero_padding).is_some() {
            cost.threads += self.speeds.instructions_on(Resource::Logic, 3.0 * self.elements(op.result()));
        }
        let price = Price { cost, has_barrier: engine.completion() == Completion::CommitGroups };
        let changes_layout = needed_in.is_some() && loaded_in.is_none();
        if changes_layout { self.followed_by_exchange(price, tile_bytes(tile)) } else { price }
    }
}

fn is_only_operand(tile: Value) -> bool {
    tile.uses().into_iter().all(|(user, position)| match user.kind() {
        Kind::Mma => position < Mma::ACCUMULATOR,
        Kind::Reshape | Kind::Permute => is_only_operand(user.result()),
        _ => false,
    })
}
