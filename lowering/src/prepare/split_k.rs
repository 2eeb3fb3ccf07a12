//! `tile-split-k`: gives a matmul loop a smaller K, when whole operands leave no room in shared memory to prefetch.
//!
//! On sm_80 a block has 48 KiB, so it holds only one stage of the operands below. With half the K, it holds three:
//!
//! ```text
//! for k in 0..n:                             for k in 0..2n:
//!   %a = load %lhs[i, k] : 128x64xf16          %a = load %lhs[i, k] : 128x32xf16
//!   %b = load %rhs[k, j] : 64x128xf16          %b = load %rhs[k, j] : 32x128xf16
//!   %acc = mma %a, %b, %acc                    %acc = mma %a, %b, %acc
//! ```
//!
//! One CTA still sums all of K, in the same order: this is not the split-K that spreads K over several blocks.
//! A loop is split only if:
//!
//! - its step is known to be positive;
//! - it carries nothing but the accumulator of its one mma, which has no scales;
//! - each operand comes from a load in the loop, through conversions, reshapes and permutes that nothing else uses;
//! - no token orders those loads, and they have no `steps` of their own;
//! - everything else in it is scalar arithmetic, or a scalar load that may be repeated;
//! - three stages then fit with 64 bytes of K, or two with 32. Before sm_90 they must fit in half an SM, unless the
//!   accumulator is too large for two CTAs to share one.

use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{Entry, For, Load, Mma};
use tilewright_ir::{Builder, Element, Kind, Op, Result, Value};

use crate::analysis::{ranges, slice, tokens};
use crate::decision::{Choice, Decision, Reason};
use crate::layout::{BitMap, Matmul, dim_mask, element_bytes, tile_bytes};
use crate::model::shared;
use crate::rewrite;
use crate::target::Target;

/// A number of stages, and the fewest bytes of K that it is worth. One tensor-core instruction takes 32.
const GOALS: [(usize, usize); 2] = [(3, 64), (2, 32)];
/// Two such accumulators take half of an SM's registers.
const MOST_SUM_BYTES_FOR_TWO_CTAS: usize = 64 << 10;

pub fn run(entry: Entry, target: &Target) -> Result {
    let hinted_ctas = target.hint(*entry, Hint::NumCtaInCga).unwrap_or(1);
    let ctas = if target.largest_cluster > 1 { hinted_ctas } else { 1 };
    for counted in rewrite::all_of(entry, Kind::For).into_iter().map(For) {
        let Some(matmul_loop) = MatmulLoop::recognise(counted) else { continue };
        let parts = parts_to_fit(Matmul::of(*matmul_loop.mma), ctas, target);
        if parts > 1 {
            Decision::choose(Choice::SplitK { parts }).because(Reason::MoreStagesFit).record(counted.loc());
            matmul_loop.split(parts);
        }
    }
    Ok(())
}

/// Into how many parts K should be cut. It is 1 if enough stages fit already, or if K would become too small.
fn parts_to_fit(matmul: Matmul, ctas: usize, target: &Target) -> usize {
    let lhs_bytes = tile_bytes(matmul.lhs);
    let rhs_bytes = tile_bytes(matmul.rhs);
    // A cluster will divide the larger operand among its CTAs.
    let stage_bytes = lhs_bytes.min(rhs_bytes) + lhs_bytes.max(rhs_bytes) / ctas;
    let k_bytes = matmul.k() * element_bytes(matmul.lhs);
    // With no load warp, it takes a second CTA on the SM to hide the first one's barriers, prologue and epilogue.
    let may_share_sm = !target.has_hopper_units && tile_bytes(matmul.acc) <= MOST_SUM_BYTES_FOR_TWO_CTAS;
    let room = shared::budget(target, if may_share_sm { 2 } else { 1 });
    for (stages, least_k_bytes) in GOALS {
        let parts = (stages * stage_bytes).div_ceil(room).next_power_of_two();
        if k_bytes / parts >= least_k_bytes {
            return parts;
        }
    }
    1
}

/// A tile on the way from a load to the mma.
#[derive(Clone, Copy)]
struct Link {
    tile: Value,
    /// The dimension that becomes the mma's K.
    k_dim: usize,
}

/// A loop that meets the pass's rules.
struct MatmulLoop {
    counted: For,
    mma: Mma,
    /// The tiles from each operand back to its load.
    chains: [Vec<Link>; 2],
}

impl MatmulLoop {
    fn recognise(counted: For) -> Option<Self> {
        // Splitting replaces the step, so `tile-expand` could no longer check it at run time.
        if !ranges::is_positive(counted.step()) {
            return None;
        }
        let [sum] = counted.yielded()[..] else { return None };
        let mma = sum.def()?.cast::<Mma>()?;
        if mma.acc() != counted.carried()[0] || mma.block() != counted.body() || !mma.scales().is_empty() {
            return None;
        }
        let rank = sum.ty().shape().len();
        let chains = [
            chain_to_load(counted, Link { tile: mma.lhs(), k_dim: rank - 1 })?,
            chain_to_load(counted, Link { tile: mma.rhs(), k_dim: rank - 2 })?,
        ];
        let may_run_for_each_part = |op: Op| {
            let is_in_chain = chains.iter().flatten().any(|link| link.tile.def() == Some(op));
            is_in_chain || op == *mma || op.kind() == Kind::ScfYield || slice::is_uniform(op)
        };
        counted.walk().into_iter().all(may_run_for_each_part).then_some(Self { counted, mma, chains })
    }

    fn split(&self, parts: usize) {
        let part = multiply_iterations(self.counted, parts);
        for chain in &self.chains {
            for &Link { tile, k_dim } in chain {
                let mut shape = tile.ty().shape();
                shape[k_dim] /= parts;
                tile.set_ty(tile.ty().with_shape(&shape));
            }
            // A load's index counts tiles, which are now smaller.
            let loaded = chain.last().expect("a chain ends at a load");
            let load = loaded.tile.def().expect("a load");
            let position = 1 + loaded.k_dim;
            let index = load.operand(position);
            let b = Builder::before(load);
            let first_part = b.mul(index, b.int_like(index, parts as i64));
            load.set_operand(position, b.add(first_part, resized_like(&b, part, index)));
        }
    }
}

fn chain_to_load(counted: For, operand: Link) -> Option<Vec<Link>> {
    let mut chain = Vec::new();
    let mut link = operand;
    loop {
        chain.push(link);
        let op = link.tile.def()?;
        if op.block() != counted.body() || link.tile.uses().len() != 1 {
            return None;
        }
        let k_bits = dim_mask(&link.tile.ty().shape(), link.k_dim);
        let k_bits_in_source = match op.kind() {
            Kind::Load if tokens::is_unordered(op) && Load(op).steps().is_none() => return Some(chain),
            Kind::Reshape | Kind::Permute => BitMap::to_source(op).apply(k_bits),
            Kind::Convert => k_bits,
            _ => return None,
        };
        // K must be one whole dimension of the source too.
        let tile = op.operand(0);
        let shape = tile.ty().shape();
        let k_dim = (0..shape.len()).find(|&dim| dim_mask(&shape, dim) == k_bits_in_source)?;
        link = Link { tile, k_dim };
    }
}

/// Makes the loop run its body `parts` times for each value of the old counter, and gives the number of the part.
/// The new counter has 64 bits, since the old one may have no room for the multiple.
fn multiply_iterations(counted: For, parts: usize) -> Value {
    let lower = counted.lower();
    let step = counted.step();
    let b = Builder::before(*counted);
    let runs_at_all = rewrite::is_in_range(&b, counted, lower);
    let iterations_if_any = b.binary(Kind::CeilDivUI, b.sub(counted.upper(), lower), step);
    let iterations = b.select(runs_at_all, iterations_if_any, b.int_like(step, 0));
    let new_upper = b.mul(b.resize(iterations, Element::I64, false), b.i64(parts as i64));
    counted.set_operands(&[b.i64(0), new_upper, b.i64(1), counted.inits()[0]]);

    let counter = counted.counter();
    let old_uses = counter.uses();
    counter.set_ty(new_upper.ty());
    let b = Builder::at_start(counted.body(), counted.loc());
    let old_iteration = resized_like(&b, b.shr(counter, b.i64(parts.ilog2().into())), step);
    let old_counter = b.add(b.mul(old_iteration, step), lower);
    for (user, position) in old_uses {
        user.set_operand(position, old_counter);
    }
    b.and(counter, b.i64(parts as i64 - 1))
}

fn resized_like(b: &Builder, value: Value, model: Value) -> Value {
    b.resize(value, model.ty().element().expect("an integer"), false)
}
