//! Block-scaled `mma.sync`, which sm_120 and sm_121 have.
//!
//! Four neighbouring lanes share a row of the left fragment, or a column of the right one, and here all four hold its
//! scales. The instruction takes those of rows 0–7 and of the columns from the first lane of each four, and those of
//! rows 8–15 from the second.

use tilewright_ir::IntPredicate::Eq;
use tilewright_ir::ods::{self, nvvm};
use tilewright_ir::ops::UnitMma;
use tilewright_ir::{Element, Value};

use crate::hardware::matrix::operands::{LHS, RHS, operand_types};
use crate::hardware::matrix::scales::Format;
use crate::layout::{BitMap, Layout, Matmul, apply, dim_bits};
use crate::thread::Thread;

const SCALE_MAGNITUDES: i64 = 0x7f7f_7f7f;
/// The signs of eight 4-bit floats.
const SIGNS: i64 = 0x8888_8888;

/// The layout in which threads hold an operand's scales.
pub fn layout(matmul: Matmul, side: usize, accumulator: &Layout) -> Layout {
    let scales = matmul.scales.expect("the mma has scales")[side];
    let without_k = |dim: usize| (dim != matmul.k_dim(side)).then_some(dim);
    let to_scales = BitMap::between(&matmul.operand(side).shape(), &scales.shape(), without_k);
    matmul.operand_fragments(accumulator)[side].mapped(&to_scales).completed(scales)
}

/// One instruction's share of an mma.
pub struct Piece<'a> {
    /// The accumulator's index at which it starts.
    pub index: u32,
    /// Its number along K.
    pub step: usize,
    pub operands: [&'a [Value]; 2],
    pub sums: &'a [Value],
}

/// The word of scales for this step, and for the row or column at this index of the accumulator.
fn scale_word(t: &Thread, op: UnitMma, format: Format, side: usize, index: u32, step: usize) -> Value {
    let (matmul, scales) = (Matmul::of(*op), op.scales()[side]);
    let (shape, k_dim) = (scales.ty().shape(), matmul.k_dim(side));
    let own = BitMap::between(&matmul.acc.shape(), &shape, |dim| (dim != k_dim).then_some(dim)).apply(index);
    let (layout, registers, count) = (t.layout(scales), t.get(scales), format.scales_per_instruction());
    let scale = |k: usize| registers[layout.register_of(own | apply(&dim_bits(&shape, k_dim), k as u32))];
    let bytes: Vec<_> = (step * count..(step + 1) * count).map(scale).collect();
    t.resize(t.pack(&bytes, 8 * count as u32)[0], Element::I32, false)
}

/// The instruction's `e4m3` scales have no sign, so a negative one flips the signs of its elements instead.
///
/// A word holds eight elements. The first two lanes of a four have theirs in one block of 16, and the others in the next.
fn flip_signs(t: &Thread, word: Value, scales: Value, half_of_k: usize) -> Value {
    let first_bit_of_block = t.shl(t.and(t.lane(), t.i32(2)), t.i32(2));
    let sign_bit = t.add(first_bit_of_block, t.i32(16 * half_of_k as i64 + 7));
    t.xor(word, t.mul(t.and(t.shr(scales, sign_bit), t.i32(1)), t.i32(SIGNS)))
}

/// Gives the new sums.
pub fn instruction(t: &Thread, op: UnitMma, format: Format, piece: &Piece) -> Vec<Value> {
    let matmul = Matmul::of(*op);
    let lower_rows = matmul.m_bits()[3];
    let mut row_scales = [0, lower_rows].map(|rows| scale_word(t, op, format, LHS, piece.index | rows, piece.step));
    let mut column_scales = scale_word(t, op, format, RHS, piece.index, piece.step);
    let [mut lhs, mut rhs] = piece.operands.map(|fragment| t.pack(fragment, 32));
    if format == Format::Nvfp4 {
        lhs = (0..lhs.len()).map(|at| flip_signs(t, lhs[at], row_scales[at % 2], at / 2)).collect();
        rhs = (0..rhs.len()).map(|at| flip_signs(t, rhs[at], column_scales, at)).collect();
        row_scales = row_scales.map(|word| t.and(word, t.i32(SCALE_MAGNITUDES)));
        column_scales = t.and(column_scales, t.i32(SCALE_MAGNITUDES));
    }
    let is_first_lane = t.compare(Eq, t.and(t.lane(), t.i32(1)), t.i32(0));
    let own_row_scales = t.select(is_first_lane, row_scales[0], row_scales[1]);

    let (k, [lhs_type, rhs_type]) = match format {
        Format::Mxfp8 => (32, operand_types(op, matmul)),
        _ => (64, ["e2m1"; 2].map(String::from)),
    };
    let scale_type = if format == Format::Nvfp4 { "ue4m3" } else { "ue8m0" };
    let (first, sum_types) = (t.bits(t.int(16), 0), Vec::from_iter(piece.sums.iter().map(|sum| sum.ty())));
    let mma = t
        .start(nvvm::MmaBlockScaleOperation::builder)
        .res(t.ctx().llvm_struct(&sum_types).into())
        .operand_a(&ods::values(&lhs))
        .operand_b(&ods::values(&rhs))
        .operand_c(&ods::values(piece.sums))
        .scale_a_data(own_row_scales.into())
        .byte_id_a(first.into())
        .thread_id_a(first.into())
        .scale_b_data(column_scales.into())
        .byte_id_b(first.into())
        .thread_id_b(first.into())
        .shape(t.nvvm_attribute("shape", &format!("m = 16, n = 8, k = {k}")).into())
        .multiplicand_a_ptx_type(t.nvvm_attribute("mma_type", &lhs_type).into())
        .multiplicand_b_ptx_type(t.nvvm_attribute("mma_type", &rhs_type).into())
        .scale_vec_size(t.nvvm_attribute("scale_vec_size", &format!("x{}", format.scales_per_instruction())).into())
        .block_scale_format(t.nvvm_attribute("block_scale_format", scale_type).into())
        .kind(t.nvvm_attribute("block_scale_kind", format.kind()).into());
    let sums = t.upstream(mma.build()).segments([lhs.len(), rhs.len(), piece.sums.len(), 1, 1, 1, 1, 1, 1]).value();
    t.fields_of(sums, &sum_types)
}
