//! The `mma.sync` instructions that multiply one slice of K.
//!
//! One instruction adds the product of a 16×k and a k×8 piece to a 16×8 piece of the accumulator. Over 32 lanes, that
//! is k/2, k/4 and 4 elements for each thread. So a warp with 64×32 of an `f16` accumulator and K = 32 reads two slices
//! of k = 16, and issues 4 × 4 instructions for each.

use tilewright_ir::ods::{self, nvgpu, nvvm};
use tilewright_ir::ops::UnitMma;
use tilewright_ir::{Attr, Element, Ty, Value};

use super::{instruction_k, scaled};
use crate::hardware::matrix::operands::{LHS, Operand, RHS, Slice, operand_types, type_suffix};
use crate::hardware::matrix::scales::Format;
use crate::layout::{Matmul, WARP_SIZE, element_bytes};
use crate::thread::{Thread, element};

/// The piece of the accumulator that one instruction updates.
const M: usize = 16;
const N: usize = 8;
const SUMS_PER_THREAD: usize = M * N / WARP_SIZE;

/// One thread's elements of the operands of one instruction.
struct Fragments<'a> {
    k: usize,
    lhs: &'a [Value],
    rhs: &'a [Value],
    sums: &'a [Value],
}

pub(super) fn operands(t: &Thread, op: UnitMma) -> [Operand; 2] {
    [LHS, RHS].map(|side| Operand::new(t, op, side, instruction_k(Matmul::of(*op), t.target)))
}

pub(super) fn slice_count(t: &Thread, op: UnitMma) -> usize {
    let matmul = Matmul::of(*op);
    matmul.k() / instruction_k(matmul, t.target)
}

/// Adds the product of the operands' slices of this number to every piece of the accumulator.
pub(super) fn add_product(t: &Thread, op: UnitMma, number: usize, slices: &[Slice; 2], accumulator: &mut [Value]) {
    let matmul = Matmul::of(*op);
    let k = instruction_k(matmul, t.target);
    let layout = t.layout(op.result());
    let to_operand = matmul.operand_maps();
    for (piece, sums) in accumulator.chunks_mut(SUMS_PER_THREAD).enumerate() {
        // The layouts put the registers of one instruction's fragment next to each other.
        let index = layout.index_of(piece * SUMS_PER_THREAD);
        let fragment = |side: usize, elements: usize| {
            let first = slices[side].layout.register_of(to_operand[side].apply(index));
            &slices[side].values[first..first + elements / WARP_SIZE]
        };
        let fragments = Fragments { k, lhs: fragment(LHS, M * k), rhs: fragment(RHS, k * N), sums };
        let updated = match Format::of(matmul) {
            Some(format) => {
                let piece = scaled::Piece { index, step: number, operands: [fragments.lhs, fragments.rhs], sums };
                scaled::instruction(t, op, format, &piece)
            }
            None => instruction(t, op, matmul, &fragments),
        };
        sums.copy_from_slice(&updated);
    }
}

/// One `mma.sync`, by the highest op that takes its types.
fn instruction(t: &Thread, op: UnitMma, matmul: Matmul, fragments: &Fragments) -> Vec<Value> {
    match element(matmul.lhs) {
        Element::F16 | Element::TF32 => by_nvgpu(t, matmul, fragments),
        Element::I8 if !op.lhs_unsigned() && !op.rhs_unsigned() => by_nvgpu(t, matmul, fragments),
        Element::I8 | Element::BF16 => by_nvvm(t, op, matmul, fragments),
        Element::F64 if t.target.has_hopper_units => of_doubles(t, M, fragments),
        Element::F64 => of_doubles_in_steps(t, fragments),
        _ => by_intrinsic(t, op, matmul, fragments),
    }
}

/// For `f64`, of which `nvgpu.mma.sync` takes only one shape. Hopper needs those of 16 rows to reach its peak.
fn of_doubles(t: &Thread, m: usize, fragments: &Fragments) -> Vec<Value> {
    call(t, &format!("m{m}n{N}k{}.row.col.f64", fragments.k), [fragments.lhs, fragments.rhs, fragments.sums])
}

/// Ampere has only m8n8k4. The larger fragments are made of its own: the rows' halves, and then the steps along K.
fn of_doubles_in_steps(t: &Thread, fragments: &Fragments) -> Vec<Value> {
    let mut sums = fragments.sums.to_vec();
    for (lhs_halves, rhs) in fragments.lhs.chunks(2).zip(fragments.rhs.chunks(1)) {
        for (lhs, half) in lhs_halves.chunks(1).zip(sums.chunks_mut(2)) {
            let updated = of_doubles(t, M / 2, &Fragments { k: 4, lhs, rhs, sums: half });
            half.copy_from_slice(&updated);
        }
    }
    sums
}

/// `nvgpu` takes a fragment as a vector with one row for each register, and the sums in rows of two.
fn by_nvgpu(t: &Thread, matmul: Matmul, fragments: &Fragments) -> Vec<Value> {
    let per_word = 4 / element_bytes(matmul.lhs);
    let lhs = t.fragment_of(fragments.lhs, per_word);
    let rhs = t.fragment_of(fragments.rhs, per_word);
    let sums = t.fragment_of(fragments.sums, 2);
    let shape = [M, N, fragments.k].map(|size| Attr::integer(t.int(64), size as i64));
    let mut mma = t
        .start(nvgpu::MmaSyncOperation::builder)
        .res(sums.ty().into())
        .matrix_a(lhs.into())
        .matrix_b(rhs.into())
        .matrix_c(sums.into())
        .mma_shape(t.ctx().array(&shape).into());
    if element(matmul.lhs) == Element::TF32 {
        mma = mma.tf_32_enabled(t.ctx().unit().into());
    }
    let rows = t.rows_of(t.upstream(mma.build()).value(), SUMS_PER_THREAD / 2);
    rows.into_iter().flat_map(|row| t.items_of(row, fragments.sums[0].ty(), 2)).collect()
}

/// For `bf16` and unsigned integers, which `nvgpu.mma.sync` cannot lower.
fn by_nvvm(t: &Thread, op: UnitMma, matmul: Matmul, fragments: &Fragments) -> Vec<Value> {
    let attribute = |text: &str| t.ctx().parse_attribute(text).into();
    let lhs = t.pack(fragments.lhs, 32);
    let rhs = t.pack(fragments.rhs, 32);
    let sum_types = types_of(fragments.sums);
    let [lhs_type, rhs_type] = operand_types(op, matmul);
    let mut mma = t
        .start(nvvm::MmaOperation::builder)
        .res(t.ctx().llvm_struct(&sum_types).into())
        .operand_a(&ods::values(&lhs))
        .operand_b(&ods::values(&rhs))
        .operand_c(&ods::values(fragments.sums))
        .shape(attribute(&format!("#nvvm.shape<m = {M}, n = {N}, k = {}>", fragments.k)))
        .layout_a(attribute("#nvvm.mma_layout<row>"))
        .layout_b(attribute("#nvvm.mma_layout<col>"))
        .multiplicand_a_ptx_type(attribute(&format!("#nvvm.mma_type<{lhs_type}>")))
        .multiplicand_b_ptx_type(attribute(&format!("#nvvm.mma_type<{rhs_type}>")));
    if !element(matmul.acc).is_float() {
        mma = mma.int_overflow_behavior(attribute("#nvvm.mma_int_overflow<satfinite>"));
    }
    let sums = t.upstream(mma.build()).segments([lhs.len(), rhs.len(), SUMS_PER_THREAD]).value();
    t.fields_of(sums, &sum_types)
}

/// For 8-bit floats, which `nvvm.mma.sync` does not take in MLIR 22.
fn by_intrinsic(t: &Thread, op: UnitMma, matmul: Matmul, fragments: &Fragments) -> Vec<Value> {
    let form = format!("m{M}n{N}k{}.row.col.{}.f32", fragments.k, type_suffix(op, matmul));
    call(t, &form, [&t.pack(fragments.lhs, 32), &t.pack(fragments.rhs, 32), fragments.sums])
}

/// LLVM's intrinsic for this form of the instruction, on the registers of the two operands and of the sums.
fn call(t: &Thread, form: &str, inputs: [&[Value]; 3]) -> Vec<Value> {
    let sum_types = types_of(inputs[2]);
    let result_type = t.ctx().llvm_struct(&sum_types);
    let sums = t.call_intrinsic(&format!("llvm.nvvm.mma.{form}"), &inputs.concat(), Some(result_type)).value();
    t.fields_of(sums, &sum_types)
}

fn types_of(sums: &[Value]) -> Vec<Ty> {
    sums.iter().map(|sum| sum.ty()).collect()
}
