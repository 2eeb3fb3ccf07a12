//! Correctly rounded `f32` division of a batch of elements, with one branch for the whole batch.
//!
//! ptxas gives each `div.rn.f32` a reciprocal, five fmas, and a branch for operands that are very large or very small.
//! Elements with the same divisor do not share the reciprocal, and nothing overlaps across the branches. So a thread
//! checks the ranges of several elements together, and then divides `a` by `b` in Markstein's way:
//!
//! ```text
//! r0 = rcp.approx(b)    e = 1 - b * r0    r = r0 + r0 * (e + e * e)      once for each divisor
//! q0 = a * r            q = q0 - r * (b * q0 - a)                         for each element
//! ```
//!
//! `e + e * e` rounds up, which breaks a tie in `r` where `b` is just below a power of two. `q` is then the correctly
//! rounded quotient for every `a` and `b` that pass the check, if `r0` is within 2 ulp; PTX promises 1.
//! `tests/division.rs` goes through all the cases that could fail. A batch that does not pass uses `div.rn.f32`.

use rustc_hash::FxHashSet;
use tilewright_ir::IntPredicate::{Uge, Ule};
use tilewright_ir::{FloatPredicate, Kind, Op, Value};

use super::float;
use crate::thread::Thread;

/// The elements that share a branch. Fewer would not repay the check of their divisors.
const BATCH: usize = 16;
const LEAST_BATCH: usize = 4;
/// Each batch doubles its code, and MLIR takes quadratic time over the branches of one block. So a kernel has no more
/// than three divisions of a large accumulator need.
const MOST_BATCHES: usize = 24;

/// Powers of two. With divisors in this range and dividends whose squares are finite, nothing overflows.
const LEAST_DIVISOR: i32 = -60;
const GREATEST_DIVISOR: i32 = 100;
/// From these on, `b * q0 - a` loses no bits to underflow, and `q0` is normal.
const LEAST_DIVIDEND: i32 = -100;
const LEAST_QUOTIENT: i32 = -124;

/// Whether to divide these registers in batches. With a divisor for each element that takes a few more instructions,
/// which pays only beside mmas: their warps are too few to hide each other's branches.
pub fn gains_from_batches(t: &Thread, op: Op, divisors: &[Value]) -> bool {
    if !float::is_single_division(op) || divisors.len() < LEAST_BATCH || divisors.iter().any(is_power_of_two) {
        return false;
    }
    if t.division_batches.get() + divisors.len().div_ceil(BATCH) > MOST_BATCHES {
        return false;
    }
    let shares_divisors = divisors.chunks(BATCH).all(|batch| 2 * distinct(batch).len() <= batch.len());
    shares_divisors || t.has_mmas
}

/// LLVM multiplies by the reciprocal of such a constant.
fn is_power_of_two(divisor: &Value) -> bool {
    let fraction_mask = (1 << (f32::MANTISSA_DIGITS - 1)) - 1;
    divisor.as_constant().is_some_and(|bits| bits & fraction_mask == 0)
}

fn distinct(values: &[Value]) -> Vec<Value> {
    let mut seen = FxHashSet::default();
    values.iter().copied().filter(|&value| seen.insert(value)).collect()
}

pub fn in_batches(t: &Thread, op: Op, dividends: &[Value], divisors: &[Value]) -> Vec<Value> {
    t.division_batches.update(|count| count + divisors.len().div_ceil(BATCH));
    let divide = |(dividends, divisors): (&[Value], &[Value])| {
        t.branch(are_in_range(t, &distinct(dividends), &distinct(divisors)), |are_in_range| {
            let divide_one = |(&dividend, &divisor)| match are_in_range {
                true => quotient(t, dividend, divisor),
                false => float::compute(t, op, &[dividend, divisor]),
            };
            dividends.iter().zip(divisors).map(divide_one).collect()
        })
    };
    dividends.chunks(BATCH).zip(divisors.chunks(BATCH)).flat_map(divide).collect()
}

/// A dividend may also be zero, as masked elements are. A divisor must be positive, or that zero could lose its sign.
fn are_in_range(t: &Thread, dividends: &[Value], divisors: &[Value]) -> Value {
    let ty = dividends[0].ty();
    let power_of_two = |exponent: i32| t.float(ty, 2f64.powi(exponent));
    let bits = |value: Value| t.reinterpret(value, t.int(32));
    let extremum = |kind: Kind, words: &mut dyn Iterator<Item = Value>| {
        words.reduce(|best, next| t.binary(kind, best, next)).expect("a batch has elements")
    };

    // As unsigned integers, positive floats keep their order, and negative ones and NaNs lie above them.
    let least_divisor = extremum(Kind::MinUI, &mut divisors.iter().copied().map(bits));
    let greatest_divisor = extremum(Kind::MaxUI, &mut divisors.iter().copied().map(bits));
    let has_no_small_divisor = t.compare(Uge, least_divisor, bits(power_of_two(LEAST_DIVISOR)));
    let has_no_large_divisor = t.compare(Ule, greatest_divisor, bits(power_of_two(GREATEST_DIVISOR)));

    let squares = dividends.iter().fold(t.float(ty, 0.0), |sum, &next| t.intrinsic("llvm.fma", &[next, next, sum]));
    let has_no_large_dividend = t.compare_floats(FloatPredicate::Olt, squares, t.float(ty, f64::INFINITY));

    // Doubling drops the sign, and subtracting one wraps zero round to the greatest integer.
    let magnitude = |word: Value| t.sub(t.add(word, word), t.i32(1));
    let least_dividend = extremum(Kind::MinUI, &mut dividends.iter().map(|&dividend| magnitude(bits(dividend))));
    let for_quotient = t.binary(Kind::MulF, t.reinterpret(greatest_divisor, ty), power_of_two(LEAST_QUOTIENT));
    let least_allowed = t.binary(Kind::MaxUI, bits(for_quotient), bits(power_of_two(LEAST_DIVIDEND)));
    let has_no_small_dividend = t.compare(Uge, least_dividend, magnitude(least_allowed));

    t.and(t.and(has_no_small_divisor, has_no_large_divisor), t.and(has_no_large_dividend, has_no_small_dividend))
}

/// The builder reuses equal values, so elements with one divisor share its reciprocal.
fn quotient(t: &Thread, dividend: Value, divisor: Value) -> Value {
    let fma = |a, b, c| t.intrinsic("llvm.fma", &[a, b, c]);
    let negated = |value| t.unary(Kind::NegF, value);

    let rough = t.intrinsic("llvm.nvvm.rcp.approx.ftz.f", &[divisor]);
    let error = fma(negated(divisor), rough, t.float(divisor.ty(), 1.0));
    let reciprocal = fma(rough, t.intrinsic("llvm.nvvm.fma.rp.f", &[error, error, error]), rough);

    let estimate = t.binary(Kind::MulF, dividend, reciprocal);
    let excess = fma(divisor, estimate, negated(dividend));
    fma(negated(excess), reciprocal, estimate)
}
