//! Arithmetic that LLVM would change.

use tilewright_ir::Value;

use crate::thread::Thread;

/// `sqrt.approx.f32`. LLVM has an intrinsic, but fuses a following `1 / x` into `rsqrt.approx`, which gives other bits.
pub fn approximate_sqrt(t: &Thread, value: Value, ftz: bool) -> Value {
    let name = if ftz { "sqrt.approx.ftz.f32" } else { "sqrt.approx.f32" };
    t.instruction(name, &[value], value.ty())
}

/// `add.sat.s32`. LLVM's `sadd.sat` becomes seven instructions.
pub fn saturating_add(t: &Thread, lhs: Value, rhs: Value) -> Value {
    t.instruction("add.sat.s32", &[lhs, rhs], lhs.ty())
}

/// Copies a 32-bit value to a new register, by an XOR with [`Thread::opaque_zero`].
///
/// The copy is there to steer ptxas's register allocation, and LLVM is free to move an `arith.xori` or to cancel two.
pub fn opaque_copy(t: &Thread, value: Value, opaque_zero: Value) -> Value {
    t.instruction("xor.b32", &[value, opaque_zero], value.ty())
}

/// `shl.b64`, which gives zero for an amount of 64 or more. In LLVM that is poison, and a guard against it is dropped
/// although the instruction sees only the low 32 bits of the amount.
pub fn shift_left_64(t: &Thread, value: Value, amount: Value) -> Value {
    t.instruction("shl.b64", &[value, amount], value.ty())
}

/// `shr.u64`, for the same reason as [`shift_left_64`].
pub fn shift_right_64(t: &Thread, value: Value, amount: Value) -> Value {
    t.instruction("shr.u64", &[value, amount], value.ty())
}

/// `mul.wide.s32`. LLVM finds it only if no other rewrite has moved the operands' extensions first.
pub fn wide_product(t: &Thread, lhs: Value, rhs: Value) -> Value {
    t.instruction("mul.wide.s32", &[lhs, rhs], t.int(64))
}

/// `mul.hi.u32`. LLVM hoists the extension of an invariant factor out of a loop, and then multiplies 64 bits.
pub fn high_product(t: &Thread, lhs: Value, rhs: Value) -> Value {
    t.instruction("mul.hi.u32", &[lhs, rhs], lhs.ty())
}
