//! Elementwise ops, one register at a time. Those that round a float are in `float`.

use tilewright_ir::ops::{CmpF, CmpI, Convert};
use tilewright_ir::{Element, IntPredicate, Kind, Op, Rounding, Value};

use super::{division, float};
use crate::layout::element_bytes;
use crate::thread::inline_ptx::arithmetic::{high_product, shift_left_64, shift_right_64, wide_product};
use crate::thread::{Registers, Thread, element, register_type};

/// `tile.convert`, which takes the whole tile at once because the hardware converts in pairs.
pub fn convert(t: &Thread, op: Convert) {
    let types = [op.source(), op.result()].map(|tile| element(tile.ty()));
    let rounding = op.rounding().unwrap_or(Rounding::NearestEven);
    t.set(op.result(), t.convert_to_floats(&t.get(op.source()), types, !op.is_unsigned(), rounding));
}

pub fn elementwise(t: &Thread, op: Op) {
    let operands: Vec<Registers> = op.operands().into_iter().map(|operand| t.get(operand)).collect();
    if let [dividends, divisors] = &operands[..]
        && division::gains_from_batches(t, op, divisors)
    {
        return t.set(op.result(), division::in_batches(t, op, dividends, divisors));
    }
    let count = t.layout(op.result()).register_count();
    for (position, result) in op.results().into_iter().enumerate() {
        let registers = (0..count).map(|register| {
            // The condition of a select may be one scalar for the whole tile.
            let inputs: Vec<Value> = operands.iter().map(|operand| operand[register % operand.len()]).collect();
            scalar(t, op, position, &inputs)
        });
        t.set(result, registers);
    }
}

/// One element of the op's result of this number.
fn scalar(t: &Thread, op: Op, result: usize, inputs: &[Value]) -> Value {
    let kind = op.kind();
    let from = element(op.operand(0).ty());
    let to = register_type(op.result().ty());
    match (kind, inputs) {
        (Kind::Assume, &[value]) => value,
        (Kind::Select, &[condition, if_true, if_false]) => t.select(condition, if_true, if_false),
        (Kind::Bitcast | Kind::ArithBitcast, &[value]) => t.reinterpret(value, to),
        (Kind::Offset, &[pointer, elements]) => {
            let bytes = op.operand(0).ty().pointee().map_or(1, element_bytes);
            t.add(pointer, t.mul(t.resize(elements, Element::I64, true), t.i64(bytes as i64)))
        }

        // Front ends widen indices before they check and scale them. LLVM then moves the widening into selects, and
        // no longer sees that 32 bits will do.
        (Kind::CmpI, &[lhs, rhs]) => {
            let [lhs, rhs] = before_widening(lhs, rhs).unwrap_or([lhs, rhs]);
            t.compare(CmpI(op).predicate(), lhs, rhs)
        }
        (Kind::MulI, &[lhs, rhs]) if let Some([lhs, rhs]) = before_widening(lhs, rhs) => wide_product(t, lhs, rhs),
        (Kind::ShLI | Kind::ShRUI | Kind::ShRSI, &[value, amount]) => shift(t, kind, value, amount),
        (Kind::AbsI, &[value]) => t.binary(Kind::MaxSI, value, t.sub(t.int_like(value, 0), value)),
        (Kind::MulUIExtended | Kind::MulSIExtended, &[lhs, rhs]) if result == 0 => t.mul(lhs, rhs),
        // LLVM cannot fold inline PTX.
        (Kind::MulUIExtended, &[lhs, rhs]) if from == Element::I32 && rhs.as_constant().is_none() => {
            high_product(t, lhs, rhs)
        }
        (Kind::MulUIExtended | Kind::MulSIExtended, _) => t.op(kind, inputs).results(&[to, to]).results()[1],
        (Kind::CeilDivUI | Kind::CeilDivSI | Kind::FloorDivSI, &[lhs, rhs]) => rounded_quotient(t, kind, lhs, rhs),

        (Kind::CmpF, &[lhs, rhs]) => {
            t.compare_floats(CmpF(op).predicate(), t.computable(lhs, from), t.computable(rhs, from))
        }
        (Kind::FPToSI | Kind::FPToUI, &[value]) => {
            t.to_integer(t.computable(value, from), element(to), kind == Kind::FPToSI)
        }
        // `f8E8M0FNU` has no sign bit.
        (Kind::NegF | Kind::AbsF, &[value]) if from != Element::F8E8M0 => change_sign(t, kind, value, from),
        _ if from.is_float() => float::compute(t, op, inputs),
        _ => t.op(kind, inputs).pure(to),
    }
}

/// The two `i32` values from which these were sign-extended, if both were. That keeps their order, signed or unsigned.
fn before_widening(lhs: Value, rhs: Value) -> Option<[Value; 2]> {
    let source = |wide: Value| Some(wide.def_of(Kind::ExtSI)?.operand(0)).filter(|it| element(it.ty()) == Element::I32);
    Some([source(lhs)?, source(rhs)?])
}

/// A negation or an absolute value.
fn change_sign(t: &Thread, kind: Kind, value: Value, from: Element) -> Value {
    if from.bits() > 8 {
        return if kind == Kind::NegF { t.unary(Kind::NegF, value) } else { t.intrinsic("llvm.fabs", &[value]) };
    }
    // The smallest floats are held as integers.
    let sign_bit = t.int_like(value, 1 << (from.bits() - 1));
    if kind == Kind::NegF { t.xor(value, sign_bit) } else { t.and(value, t.not(sign_bit)) }
}

/// A shift by the width or more moves every bit out. LLVM would make it poison.
fn shift(t: &Thread, kind: Kind, value: Value, amount: Value) -> Value {
    let last_bit = u64::from(element(value.ty()).bits()) - 1;
    if amount.as_constant().is_some_and(|amount| amount <= last_bit) {
        return t.binary(kind, value, amount);
    }
    let last_bit = t.bits(amount.ty(), last_bit);
    if kind == Kind::ShRSI {
        return t.binary(kind, value, t.binary(Kind::MinUI, amount, last_bit));
    }
    if element(value.ty()) == Element::I64 {
        let amount = t.resize(t.binary(Kind::MinUI, amount, t.i64(64)), Element::I32, false);
        return if kind == Kind::ShLI { shift_left_64(t, value, amount) } else { shift_right_64(t, value, amount) };
    }
    let is_in_range = t.compare(IntPredicate::Ule, amount, last_bit);
    t.select(is_in_range, t.binary(kind, value, amount), t.int_like(value, 0))
}

/// A quotient rounded up or down. Division rounds towards zero, so an inexact quotient moves by one if that was the
/// wrong way.
fn rounded_quotient(t: &Thread, kind: Kind, lhs: Value, rhs: Value) -> Value {
    let (divide, remainder) =
        if kind == Kind::CeilDivUI { (Kind::DivUI, Kind::RemUI) } else { (Kind::DivSI, Kind::RemSI) };
    let zero = t.int_like(lhs, 0);
    let quotient = t.binary(divide, lhs, rhs);
    let is_inexact = t.compare(IntPredicate::Ne, t.binary(remainder, lhs, rhs), zero);
    // The exact quotient has the sign of the operands' XOR.
    let (went_wrong_way, step) = match kind {
        Kind::CeilDivUI => (t.boolean(true), 1),
        Kind::CeilDivSI => (t.compare(IntPredicate::Sge, t.xor(lhs, rhs), zero), 1),
        _ => (t.compare(IntPredicate::Slt, t.xor(lhs, rhs), zero), -1),
    };
    let moves = t.and(is_inexact, went_wrong_way);
    t.select(moves, t.add(quotient, t.int_like(quotient, step)), quotient)
}
