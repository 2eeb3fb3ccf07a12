//! Matmuls in the types and sizes that the target can take.
//!
//! Both operands of an mma must fit in shared memory together. On sm_80, which has 48 KiB, a 128×128×128 mma of `f16`
//! has 64 KiB of operands. It becomes two mmas with a K of 64, the second adding to the result of the first.
//! Before sm_90 a left operand that its loop does not change, such as attention's queries, can stay in registers instead.

use tilewright_ir::ops::{Cat, Extract, Mma, Reduce};
use tilewright_ir::{Attr, Builder, Element, Kind, Value};

use super::limits::TILE_ELEMENTS;
use super::shapes::{cat, tiled};
use crate::analysis::flow;
use crate::decision::{Decision, Feature, Reason};
use crate::hardware::matrix::fits_tensor_cores;
use crate::hardware::matrix::mma_sync::is_double;
use crate::layout::{Matmul, tile_bytes};
use crate::model::{SCRATCH_RESERVE, shared};
use crate::target::Target;

/// With so few results, most of a warp would idle through a long K.
const MOST_THIN_SUMS: usize = 8;
/// An mma in more parts than this takes them in a loop, which keeps its code short.
const MOST_UNROLLED_PARTS: usize = 4;
/// Over eight warps, this takes 32 registers a thread.
const MOST_LHS_BYTES_IN_REGISTERS: usize = 32 << 10;
/// The rows of the smallest `mma.sync`.
const TENSOR_CORE_ROWS: usize = 16;
/// Padding wastes the tensor cores' work, so it pays only from this many rows, and this large a right operand.
const LEAST_PADDED_ROWS: usize = 4;
const LEAST_PADDED_RHS_ELEMENTS: usize = 2048;

pub fn legalise(b: &Builder, op: Mma, target: &Target) -> Value {
    let is_fp8 = |operand: Value| matches!(operand.ty().element(), Some(Element::F8E4M3 | Element::F8E5M2));
    let result_element = op.result().ty().element().expect("a tile of numbers");

    let mut operands = Operands { lhs: op.lhs(), rhs: op.rhs(), acc: op.acc() };
    if is_fp8(operands.lhs) && !target.has_fp8 {
        operands.lhs = b.convert(operands.lhs, Element::F16);
        operands.rhs = b.convert(operands.rhs, Element::F16);
    }
    if result_element == Element::F16 {
        operands.acc = b.convert(operands.acc, Element::F32);
    }

    let legaliser = Legaliser { b, original: op, target };
    let starts_from_zero = op.acc().as_constant() == Some(0);
    let sum = if is_fp8(operands.lhs) && !op.fast_acc() && !starts_from_zero && !target.has_tensor_memory {
        // These tensor cores accumulate 8-bit floats with fewer bits than `f32` has, so no long sum may go through them.
        let zero = b.bits(operands.acc.ty(), 0);
        b.binary(Kind::AddF, operands.acc, legaliser.mma(Operands { acc: zero, ..operands }))
    } else {
        legaliser.mma(operands)
    };
    b.convert(sum, result_element)
}

/// Tiles whose last two dimensions are M×K, K×N and M×N. Any others are the batch.
#[derive(Clone, Copy)]
struct Operands {
    lhs: Value,
    rhs: Value,
    acc: Value,
}

impl Operands {
    fn types(self) -> Matmul {
        Matmul { lhs: self.lhs.ty(), rhs: self.rhs.ty(), acc: self.acc.ty(), scales: None }
    }

    /// The dimension that is M in the left operand and the accumulator, and K in the right operand.
    fn row_dim(self) -> usize {
        self.acc.ty().shape().len() - 2
    }

    /// The dimension that is N in the right operand and the accumulator, and K in the left operand.
    fn column_dim(self) -> usize {
        self.row_dim() + 1
    }
}

struct Legaliser<'a> {
    b: &'a Builder,
    /// Every new mma gets this one's attributes.
    original: Mma,
    target: &'a Target,
}

impl Legaliser<'_> {
    /// Builds `acc + lhs × rhs` from mmas that the target can take.
    fn mma(&self, operands: Operands) -> Value {
        let matmul = operands.types();
        let operand_bytes = tile_bytes(matmul.lhs) + tile_bytes(matmul.rhs);
        let room = self.target.shared_per_block - SCRATCH_RESERVE;
        if shared::holds_both_operands(matmul, self.target) || self.lhs_can_stay_in_registers(operands, room) {
            return self.padded(operands).unwrap_or_else(|| {
                let Operands { lhs, rhs, acc } = operands;
                self.b.like(*self.original, &[lhs, rhs, acc], &[acc.ty()], &[]).result()
            });
        }

        let sums = matmul.acc.size();
        let is_thin = sums <= MOST_THIN_SUMS && sums * matmul.k() <= TILE_ELEMENTS;
        if is_thin && matmul.acc.element().is_some_and(Element::is_float) {
            Decision::refuse(Feature::TensorCores, Reason::FasterAsReduction).record(self.original.loc());
            self.by_reduction(operands)
        } else if matmul.k() == 1 {
            self.side_by_side(operands)
        } else {
            let parts = operand_bytes.div_ceil(room).next_power_of_two();
            self.along_k(operands, parts.min(matmul.k()))
        }
    }

    /// Such a left operand needs no shared memory beside the right one. A cluster could cut the mma too small for the
    /// tensor cores, and multiply-adds read both operands from shared memory.
    fn lhs_can_stay_in_registers(&self, operands: Operands, room: usize) -> bool {
        let matmul = operands.types();
        flow::is_loop_invariant(operands.lhs, *self.original)
            && self.target.largest_cluster == 1
            && fits_tensor_cores(matmul, self.target)
            && tile_bytes(matmul.lhs) <= MOST_LHS_BYTES_IN_REGISTERS
            && tile_bytes(matmul.rhs) <= room
    }

    /// Repeats a few rows up to the tensor cores' 16, and keeps the result's first rows. `None` if it does not pay.
    fn padded(&self, operands: Operands) -> Option<Value> {
        let b = self.b;
        let matmul = operands.types();
        let has_few_rows = (LEAST_PADDED_ROWS..TENSOR_CORE_ROWS).contains(&matmul.m());
        // On `f64`, tensor cores are only twice as fast as threads.
        if !has_few_rows || matmul.rhs.size() < LEAST_PADDED_RHS_ELEMENTS || is_double(matmul) {
            return None;
        }
        let taller = |tile: Value| {
            let mut shape = tile.ty().shape();
            shape[operands.row_dim()] = TENSOR_CORE_ROWS;
            tile.ty().with_shape(&shape)
        };
        let padded = Matmul { lhs: taller(operands.lhs), acc: taller(operands.acc), ..matmul };
        if !fits_tensor_cores(padded, self.target) {
            return None;
        }
        let lhs = tiled(b, operands.lhs, &padded.lhs.shape());
        let acc = tiled(b, operands.acc, &padded.acc.shape());
        let sum = self.mma(Operands { lhs, acc, ..operands });
        let first_part = vec![b.i32(0); matmul.acc.shape().len()];
        Some(Extract::build(b, sum, first_part).value(matmul.acc))
    }

    /// Cuts K into equal parts, and accumulates one after the other.
    fn along_k(&self, operands: Operands, parts: usize) -> Value {
        let b = self.b;
        let add_part = |acc: Value, which: Value| {
            let lhs = part_of(b, operands.lhs, operands.column_dim(), which, parts);
            let rhs = part_of(b, operands.rhs, operands.row_dim(), which, parts);
            self.mma(Operands { lhs, rhs, acc })
        };
        if parts > MOST_UNROLLED_PARTS {
            let bounds = [b.i32(0), b.i32(parts as i64), b.i32(1)];
            return b.counted_loop(bounds, &[operands.acc], |which, acc| vec![add_part(acc[0], which)]).result();
        }
        let mut acc = operands.acc;
        for which in 0..parts {
            acc = add_part(acc, b.i32(which as i64));
        }
        acc
    }

    /// Cuts the result in two along its longest dimension, for when K cannot shrink further.
    fn side_by_side(&self, operands: Operands) -> Value {
        let b = self.b;
        let shape = operands.acc.ty().shape();
        let dim = (0..shape.len()).max_by_key(|&dim| shape[dim]).expect("a matrix");
        let half = |which: i64| {
            let cut = |tile: Value| part_of(b, tile, dim, b.i32(which), 2);
            // The left operand has no columns of the result, and the right operand no rows.
            let lhs = if dim == operands.column_dim() { operands.lhs } else { cut(operands.lhs) };
            let rhs = if dim == operands.row_dim() { operands.rhs } else { cut(operands.rhs) };
            self.mma(Operands { lhs, rhs, acc: cut(operands.acc) })
        };
        let joined = Cat::build(b, half(0), half(1), dim).results(&[operands.acc.ty()]);
        cat(b, Cat(joined))
    }

    /// Multiplies elementwise in an M×K×N tile, and sums along K. Every thread then has a share of the work.
    fn by_reduction(&self, operands: Operands) -> Value {
        let b = self.b;
        let scalar = operands.acc.ty().scalar();
        let mut shape = operands.lhs.ty().shape();
        shape.push(operands.types().n());
        let m_dim = operands.row_dim();
        let k_dim = m_dim + 1;
        let n_dim = m_dim + 2;

        let repeated_along = |operand: Value, dim: usize| {
            let mut thin = shape.clone();
            thin[dim] = 1;
            let widened = b.convert(operand, scalar.element().expect("a number"));
            b.broadcast(b.reshape(widened, &thin), &shape)
        };
        let lhs = repeated_along(operands.lhs, n_dim);
        let rhs = repeated_along(operands.rhs, m_dim);
        let (add, _) = b.block(&[scalar, scalar], Kind::Yield, |pair| vec![b.binary(Kind::AddF, pair[0], pair[1])]);
        let terms = b.binary(Kind::MulF, lhs, rhs);
        let identity = Attr::float(scalar, -0.0);
        let total = Reduce::build(b, vec![terms], k_dim, vec![identity]).region(add).value(operands.acc.ty());
        b.binary(Kind::AddF, operands.acc, total)
    }
}

/// Number `which` of the equal parts of a tile along a dimension.
fn part_of(b: &Builder, tile: Value, dim: usize, which: Value, parts: usize) -> Value {
    let mut shape = tile.ty().shape();
    shape[dim] /= parts;
    let indices = (0..shape.len()).map(|other| if other == dim { which } else { b.i32(0) }).collect();
    Extract::build(b, tile, indices).value(tile.ty().with_shape(&shape))
}
