//! Floating-point functions of one element.
//!
//! Narrow floats compute in `f32`, and round once more. That gives what one rounding would if both roundings go in one
//! direction, or if `f32` has over twice their digits and there are at most two operands.
//!
//! A function becomes an `arith` op where that is exact, an intrinsic where it is one instruction, and otherwise a
//! `math` op, which upstream turns into a call of libdevice. Upstream does that even for `math.sqrt`, `math.fma` and
//! `arith.maxnumf`, so those are intrinsics too.

use tilewright_ir::ops::Fp;
use tilewright_ir::{Element, FloatPredicate, Function, Kind, Op, Rounding, Value};

use crate::thread::conversion::{intrinsic_type, rounding_suffix};
use crate::thread::inline_ptx::arithmetic::approximate_sqrt;
use crate::thread::{Thread, element};

/// How a function rounds.
#[derive(Clone, Copy)]
struct Mode {
    rounding: Rounding,
    /// Whether subnormal inputs and results count as zero. Only `f32` instructions can do that.
    ftz: bool,
}

impl Mode {
    /// For computing `op` in `f64`, or else in `f32`.
    fn of(op: Op, is_double: bool) -> Self {
        let fp = op.cast::<Fp>();
        let rounding = match fp.and_then(Fp::rounding) {
            Some(Rounding::Approx | Rounding::Full) if is_double => Rounding::NearestEven,
            stated => stated.unwrap_or(Rounding::NearestEven),
        };
        Self { rounding, ftz: !is_double && fp.is_some_and(Fp::ftz) }
    }

    fn is_directed(self) -> bool {
        matches!(self.rounding, Rounding::Zero | Rounding::Down | Rounding::Up)
    }

    fn ftz_suffix(self) -> &'static str {
        if self.ftz { ".ftz" } else { "" }
    }
}

/// The function of `tile.fp` that an op computes, if there is one.
fn function_of(op: Op) -> Option<Function> {
    let function = match op.kind() {
        Kind::Fp => Fp(op).function(),
        Kind::AddF => Function::Add,
        Kind::SubF => Function::Sub,
        Kind::MulF => Function::Mul,
        Kind::DivF => Function::Div,
        Kind::Fma => Function::Fma,
        Kind::Sqrt => Function::Sqrt,
        Kind::Rsqrt => Function::Rsqrt,
        Kind::Exp => Function::Exp,
        Kind::Exp2 => Function::Exp2,
        Kind::Tanh => Function::Tanh,
        Kind::MaxNumF => Function::Maxnum,
        Kind::MinNumF => Function::Minnum,
        Kind::MaximumF => Function::Maximum,
        Kind::MinimumF => Function::Minimum,
        _ => return None,
    };
    Some(function)
}

/// Whether the op divides `f32` values and rounds to nearest.
pub fn is_single_division(op: Op) -> bool {
    function_of(op) == Some(Function::Div)
        && element(op.result().ty()) == Element::F32
        && Mode::of(op, false).rounding == Rounding::NearestEven
}

/// One element of an op whose first operand and result are floats of one type.
pub fn compute(t: &Thread, op: Op, inputs: &[Value]) -> Value {
    let ty = element(op.operand(0).ty());
    let is_narrow = !matches!(ty, Element::F32 | Element::F64);
    let mode = Mode::of(op, ty == Element::F64);
    let function = function_of(op);

    let has_own_fma = ty == Element::F16 || (ty == Element::BF16 && t.target.has_ampere_units);
    if function == Some(Function::Fma) && has_own_fma && !mode.is_directed() {
        return t.intrinsic("llvm.fma", inputs);
    }

    let mut wide_inputs = inputs.to_vec();
    for (position, input) in wide_inputs.iter_mut().enumerate() {
        if element(op.operand(position).ty()).is_float() {
            *input = t.computable(*input, ty);
        }
    }
    // An fma has three operands, and a subnormal `f32` has too few digits for the product of two `tf32`.
    let needs_more_digits = matches!((function, ty), (Some(Function::Fma), _) | (Some(Function::Mul), Element::TF32));
    let would_round_twice = is_narrow && needs_more_digits && !mode.is_directed();
    let wide = match function {
        Some(function) if would_round_twice => rounded_to_odd(t, function, &wide_inputs),
        Some(function) => apply(t, function, mode, &wide_inputs),
        None => apply_upstream_op(t, op.kind(), &wide_inputs),
    };
    if !is_narrow {
        return wide;
    }
    let rounding = if mode.is_directed() { mode.rounding } else { Rounding::NearestEven };
    t.narrow_floats(&[wide], ty, rounding)[0]
}

/// A function of `f32` or `f64` values.
fn apply(t: &Thread, function: Function, mode: Mode, inputs: &[Value]) -> Value {
    let x = inputs[0];
    let is_approximate = mode.rounding == Rounding::Approx;
    let ftz = mode.ftz_suffix();
    let ex2 = |exponent| t.intrinsic(&format!("llvm.nvvm.ex2.approx{ftz}"), &[exponent]);
    match function {
        Function::Div if is_approximate => t.intrinsic(&format!("llvm.nvvm.div.approx{ftz}.f"), inputs),
        Function::Div if mode.rounding == Rounding::Full => t.intrinsic(&format!("llvm.nvvm.div.full{ftz}"), inputs),
        Function::Sqrt if is_approximate => approximate_sqrt(t, x, mode.ftz),
        Function::Add | Function::Sub | Function::Mul | Function::Div | Function::Fma | Function::Sqrt => {
            correctly_rounded(t, function, mode, inputs)
        }
        Function::Rsqrt => t.intrinsic(&format!("llvm.nvvm.rsqrt.approx{ftz}.{}", type_letter(x)), inputs),
        Function::Exp2 if element(x.ty()) == Element::F32 => ex2(x),
        Function::Exp2 => t.unary(Kind::Exp2, x),
        Function::Exp if is_approximate => ex2(t.binary(Kind::MulF, x, t.float(x.ty(), std::f64::consts::LOG2_E))),
        Function::Exp => flushed(t, mode, t.unary(Kind::Exp, x)),
        Function::Tanh if is_approximate => flushed(t, mode, approximate_tanh(t, x)),
        Function::Tanh => flushed(t, mode, t.unary(Kind::Tanh, x)),
        Function::Maxnum => extremum_of_numbers(t, "max", mode, inputs),
        Function::Minnum => extremum_of_numbers(t, "min", mode, inputs),
        Function::Maximum => extremum_or_nan(t, "max", mode, inputs),
        Function::Minimum => extremum_or_nan(t, "min", mode, inputs),
    }
}

fn type_letter(value: Value) -> &'static str {
    intrinsic_type(element(value.ty()), true)
}

/// The six functions that IEEE 754 rounds exactly.
fn correctly_rounded(t: &Thread, function: Function, mode: Mode, inputs: &[Value]) -> Value {
    let nvvm = |function: Function, inputs: &[Value]| {
        let rounding = rounding_suffix(mode.rounding);
        t.intrinsic(&format!("llvm.nvvm.{function}{rounding}{}.{}", mode.ftz_suffix(), type_letter(inputs[0])), inputs)
    };
    let is_default = !mode.is_directed() && !mode.ftz;
    match function {
        Function::Add if is_default => t.binary(Kind::AddF, inputs[0], inputs[1]),
        Function::Sub if is_default => t.binary(Kind::SubF, inputs[0], inputs[1]),
        Function::Mul if is_default => t.binary(Kind::MulF, inputs[0], inputs[1]),
        Function::Div if is_default => t.binary(Kind::DivF, inputs[0], inputs[1]),
        Function::Fma if is_default => t.intrinsic("llvm.fma", inputs),
        // NVVM has no intrinsic for `sub`, and selects that instruction for this addition.
        Function::Sub => nvvm(Function::Add, &[inputs[0], t.unary(Kind::NegF, inputs[1])]),
        _ => nvvm(function, inputs),
    }
}

/// Of the two `f32` values around an inexact result, the one whose last bit is set. It is never a halfway case of
/// a narrower type, so a second rounding gives what one would.
fn rounded_to_odd(t: &Thread, function: Function, inputs: &[Value]) -> Value {
    let towards = |rounding| correctly_rounded(t, function, Mode { rounding, ftz: false }, inputs);
    let below = towards(Rounding::Down);
    let above = towards(Rounding::Up);
    let is_odd = t.resize(t.reinterpret(below, t.int(32)), Element::I1, false);
    t.select(is_odd, below, above)
}

/// Flushes a subnormal result if the mode says so, by multiplying it by one.
fn flushed(t: &Thread, mode: Mode, value: Value) -> Value {
    if mode.ftz { t.intrinsic("llvm.nvvm.mul.rn.ftz.f", &[value, t.float(value.ty(), 1.0)]) } else { value }
}

/// `tanh.approx.f32`, which LLVM selects for a `tanh` that may be approximate.
fn approximate_tanh(t: &Thread, x: Value) -> Value {
    let may_approximate = t.ctx().parse_attribute("#llvm.fastmath<afn>");
    t.call_intrinsic("llvm.tanh", &[x], Some(x.ty())).with("fastmathFlags", may_approximate).pure()
}

/// PTX's `max` or `min`, which ignores a NaN and puts -0 below +0.
///
/// `llvm.maximumnum` means just that. `llvm.maxnum`, and the NVVM intrinsic that LLVM turns into it, may give NaN for a
/// signalling one.
fn extremum_of_numbers(t: &Thread, which: &str, mode: Mode, inputs: &[Value]) -> Value {
    let name = if mode.ftz { format!("llvm.nvvm.f{which}.ftz.f") } else { format!("llvm.{which}imumnum") };
    t.intrinsic(&name, inputs)
}

/// As [`extremum_of_numbers`], but NaN if either input is.
fn extremum_or_nan(t: &Thread, which: &str, mode: Mode, inputs: &[Value]) -> Value {
    let ty = inputs[0].ty();
    if element(ty) == Element::F32 && t.target.has_ampere_units {
        let name = if mode.ftz { format!("llvm.nvvm.f{which}.ftz.nan.f") } else { format!("llvm.{which}imum") };
        return t.intrinsic(&name, inputs);
    }
    // There is no `max.NaN` here, and LLVM's own expansion takes nine instructions.
    let has_nan = t.compare_floats(FloatPredicate::Uno, inputs[0], inputs[1]);
    t.select(has_nan, t.float(ty, f64::NAN), extremum_of_numbers(t, which, mode, inputs))
}

/// The ops of `arith` and `math` that `tile.fp` has no function for.
fn apply_upstream_op(t: &Thread, kind: Kind, inputs: &[Value]) -> Value {
    match kind {
        Kind::FPowI => integer_power(t, inputs[0], inputs[1]),
        Kind::Ceil => t.intrinsic("llvm.ceil", inputs),
        Kind::Floor => t.intrinsic("llvm.floor", inputs),
        // MLIR's stock pipeline would make `arith.remf` an `llvm.frem`, and then refuse that.
        Kind::RemF => call_libdevice(t, "fmod", inputs),
        // Upstream would fold `math.atan2` of two zeros to NaN, and `math.powf` of any signalling NaN too.
        Kind::Atan2 => call_libdevice(t, "atan2", inputs),
        Kind::PowF => call_libdevice(t, "pow", inputs),
        // These have branches and a call of their own. With several copies inlined, ptxas spills most of its registers.
        Kind::Sin | Kind::Cos | Kind::Tan if element(inputs[0].ty()) == Element::F64 => {
            let name = kind.to_string().replace("math.", "__nv_");
            t.call_out_of_line(&name, inputs, inputs[0].ty())
        }
        _ => t.op(kind, inputs).pure(inputs[0].ty()),
    }
}

fn call_libdevice(t: &Thread, function: &str, inputs: &[Value]) -> Value {
    let ty = inputs[0].ty();
    let suffix = if element(ty) == Element::F64 { "" } else { "f" };
    t.call(&format!("__nv_{function}{suffix}"), inputs, Some(ty)).expect("the function has a result")
}

/// An `f32` or `f64` to the power of an integer. libdevice takes no `i64` exponent, so that one becomes an `f64`,
/// and the sign comes from its last bit, which the `f64` may have lost.
fn integer_power(t: &Thread, base: Value, exponent: Value) -> Value {
    if element(exponent.ty()) != Element::I64 {
        return t.binary(Kind::FPowI, base, t.resize(exponent, Element::I32, true));
    }
    let round_to = |value, to| t.round_to(value, to, true, Rounding::NearestEven);
    let positive_base = round_to(t.intrinsic("llvm.fabs", &[base]), Element::F64);
    let power = t.binary(Kind::PowF, positive_base, round_to(exponent, Element::F64));
    let magnitude = round_to(power, element(base.ty()));
    let is_odd = t.resize(exponent, Element::I1, false);
    t.select(is_odd, t.intrinsic("llvm.copysign", &[magnitude, base]), magnitude)
}
