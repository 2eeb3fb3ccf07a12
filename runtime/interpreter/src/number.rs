//! Between bit patterns and the numbers that they stand for.

use std::sync::OnceLock;

use half::{bf16, f16};
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, IeeeFloat, Quad, Semantics, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use tilewright_ir::{Element, Rounding};

/// The 19 bits that count in a `tf32`.
struct Tf32Semantics;

impl Semantics for Tf32Semantics {
    const BITS: usize = 19;
    const EXP_BITS: usize = 8;
}

const TF32_UNUSED_BITS: u32 = 13;

/// `f4E2M1FN` has no infinity or NaN, which `rustc_apfloat` cannot express. With one more exponent bit, this IEEE
/// format gives the same three low bits to a quarter of each magnitude.
struct QuarterF4Semantics;

impl Semantics for QuarterF4Semantics {
    const BITS: usize = 5;
    const EXP_BITS: usize = 3;
}

const F4_MAGNITUDES: [f64; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
const E8M0_BIAS: i32 = 127;
const E8M0_NAN: u64 = 0xff;

/// The low bits that the type has.
pub fn truncate(bits: u64, element: Element) -> u64 {
    bits & u64::MAX >> (64 - element.bits())
}

/// An integer's bits read as two's complement.
pub fn signed(bits: u64, element: Element) -> i64 {
    (bits as i64) << (64 - element.bits()) >> (64 - element.bits())
}

/// What stands in for an unspecified value. It is finite, and unlike what a program that relies on one expects.
pub(crate) fn unspecified(element: Element) -> u64 {
    truncate(0xcdcd_cdcd_cdcd_cdcd, element)
}

/// The exact value of a floating-point bit pattern.
pub fn decode(bits: u64, element: Element) -> f64 {
    match element {
        Element::F64 => f64::from_bits(bits),
        Element::F32 => f32::from_bits(bits as u32).into(),
        Element::TF32 => decode(bits >> TF32_UNUSED_BITS << TF32_UNUSED_BITS, Element::F32),
        Element::BF16 => decode(bits << 16, Element::F32),
        Element::F16 => f16::from_bits(bits as u16).into(),
        Element::F8E5M2 => decode(bits << 8, Element::F16),
        Element::F8E4M3 => {
            let wide: Double = Float8E4M3FN::from_bits(bits.into()).convert(&mut false).value;
            f64::from_bits(wide.to_bits() as u64)
        }
        Element::F8E8M0 if bits == E8M0_NAN => f64::NAN,
        Element::F8E8M0 => libm::ldexp(1.0, bits as i32 - E8M0_BIAS),
        Element::F4E2M1 => F4_MAGNITUDES[bits as usize & 7] * if bits & 8 == 0 { 1.0 } else { -1.0 },
        integer => unreachable!("{integer} is not a floating-point type"),
    }
}

/// The same for many. A type of up to 16 bits is looked up in a table, which is several times faster.
pub(crate) fn decode_all(patterns: &[u64], element: Element) -> Vec<f64> {
    const TABULATED: [Element; 4] = [Element::F16, Element::BF16, Element::F8E4M3, Element::F8E5M2];
    static TABLES: [OnceLock<Vec<f64>>; 4] = [const { OnceLock::new() }; 4];
    if let Some(which) = TABULATED.iter().position(|&other| other == element) {
        let table = TABLES[which].get_or_init(|| (0..1 << element.bits()).map(|bits| decode(bits, element)).collect());
        return patterns.iter().map(|&bits| table[bits as usize]).collect();
    }
    match element {
        Element::F32 => patterns.iter().map(|&bits| f32::from_bits(bits as u32).into()).collect(),
        _ => patterns.iter().map(|&bits| decode(bits, element)).collect(),
    }
}

/// Rounds once to a floating-point type, as `tile.convert` does.
pub fn encode(value: f64, to: Element, rounding: Rounding) -> u64 {
    let single = value as f32;
    match (to, direction(rounding) == Round::NearestTiesToEven) {
        (Element::F64, _) => value.to_bits(),
        (Element::F32, true) => single.to_bits().into(),
        (Element::F16, true) if f64::from(single) == value => f16::from_f32(single).to_bits().into(),
        (Element::BF16, true) if f64::from(single) == value => bf16::from_f32(single).to_bits().into(),
        _ => encode_exact(exact(value), to, direction(rounding)),
    }
}

/// As [`encode`], from an integer that `f64` may not hold.
pub(crate) fn encode_integer(value: i128, to: Element, rounding: Rounding) -> u64 {
    match i32::try_from(value) {
        Ok(small) => encode(small.into(), to, rounding),
        Err(_) => encode_exact(Quad::from_i128(value).value, to, direction(rounding)),
    }
}

/// The approximate modes compute the exact function, and round it to nearest.
pub(crate) fn direction(rounding: Rounding) -> Round {
    match rounding {
        Rounding::NearestEven | Rounding::Approx | Rounding::Full => Round::NearestTiesToEven,
        Rounding::NearestAway => Round::NearestTiesToAway,
        Rounding::Zero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    }
}

/// The same number in a format that holds every `i64` and every product of two `f64`.
pub(crate) fn exact(value: f64) -> Quad {
    Double::from_bits(value.to_bits().into()).convert(&mut false).value
}

fn encode_exact(value: Quad, to: Element, round: Round) -> u64 {
    match to {
        Element::F64 => narrow::<Double>(value, round),
        Element::F32 => narrow::<Single>(value, round),
        Element::TF32 => narrow::<IeeeFloat<Tf32Semantics>>(value, round) << TF32_UNUSED_BITS,
        Element::BF16 => narrow::<BFloat>(value, round),
        Element::F16 => narrow::<Half>(value, round),
        Element::F8E5M2 => narrow::<Float8E5M2>(saturate(value, 57344.0), round),
        Element::F8E4M3 => narrow::<Float8E4M3FN>(saturate(value, 448.0), round),
        Element::F4E2M1 => {
            let number = if value.is_nan() { exact(6.0) } else { saturate(value, 6.0) };
            u64::from(number.is_negative()) << 3 | narrow::<IeeeFloat<QuarterF4Semantics>>(number.scalbn(-2), round) & 7
        }
        Element::F8E8M0 if value.is_nan() => E8M0_NAN,
        Element::F8E8M0 => {
            let one = exact(1.0);
            let magnitude = value.abs().max(one.scalbn(-E8M0_BIAS)).min(one.scalbn(E8M0_BIAS));
            let goes_up = round == Round::TowardPositive && magnitude != one.scalbn(magnitude.ilogb());
            (magnitude.ilogb() + E8M0_BIAS) as u64 + u64::from(goes_up)
        }
        integer => unreachable!("{integer} is not a floating-point type"),
    }
}

fn narrow<F: Float>(value: Quad, round: Round) -> u64
where
    Quad: FloatConvert<F>,
{
    let narrowed: F = value.convert_r(round, &mut false).value;
    narrowed.to_bits() as u64
}

fn saturate(value: Quad, largest: f64) -> Quad {
    if value.abs() > exact(largest) { exact(largest).copy_sign(value) } else { value }
}
