//! Conversions between number types, each rounding once.
//!
//! Every narrow float passes through `f32`. Widening to it is exact, but narrowing through it could round twice: the
//! `f64` 1 + 2^-11 + 2^-30 is above the middle between two `f16` values, yet its nearest `f32` is that middle, which
//! then rounds down to even. So the first step *rounds to odd*: it truncates, and sets the last bit if anything was
//! lost. That gives 1 + 2^-11 + 2^-23, which is still above the middle.

use tilewright_ir::ods::nvvm;
use tilewright_ir::{Attr, Element, FloatPredicate, IntPredicate, Kind, Rounding, Value};

use super::{Thread, element};

/// A `tf32` is held as an `f32` whose low 13 bits do not count. Memory may have anything there.
const TF32_MASK: i64 = !0x1fff;

/// PTX's name for an element type.
pub fn ptx_type(element: Element, is_signed: bool) -> String {
    match element {
        Element::F8E4M3 => "e4m3".into(),
        Element::F8E5M2 => "e5m2".into(),
        float if float.is_float() => float.to_string(),
        integer => format!("{}{}", if is_signed { 's' } else { 'u' }, integer.bits()),
    }
}

/// The modifier for a rounding mode that IEEE 754 defines, in PTX and in the names of NVVM's intrinsics.
pub fn rounding_suffix(rounding: Rounding) -> &'static str {
    match rounding {
        Rounding::Zero => ".rz",
        Rounding::Down => ".rm",
        Rounding::Up => ".rp",
        _ => ".rn",
    }
}

/// The letters for a type of 32 or 64 bits in the names of NVVM's intrinsics, as in `llvm.nvvm.ull2f.rz`.
pub fn intrinsic_type(element: Element, is_signed: bool) -> &'static str {
    match (element, is_signed) {
        (Element::F32, _) => "f",
        (Element::F64, _) => "d",
        (Element::I32, true) => "i",
        (Element::I32, false) => "ui",
        (Element::I64, true) => "ll",
        (Element::I64, false) => "ull",
        _ => unreachable!("{element} is widened first"),
    }
}

impl Thread<'_> {
    /// Converts integers or floats to floats of type `to`.
    pub fn convert_to_floats(
        &self,
        values: &[Value],
        [from, to]: [Element; 2],
        is_signed: bool,
        rounding: Rounding,
    ) -> Vec<Value> {
        let wide = if from.is_float() {
            self.widen_floats(values, from)
        } else if from == Element::I8 && to != Element::F64 && values.chunks(4).all(|bytes| fill_a_word(bytes, 4)) {
            self.pack(values, 32).into_iter().flat_map(|word| self.bytes_to_f32(word, is_signed)).collect()
        } else if from.bits() < 32 {
            values.iter().map(|&value| self.resize(value, Element::I32, is_signed)).collect()
        } else {
            values.to_vec()
        };
        if matches!(to, Element::F32 | Element::F64) {
            return wide.into_iter().map(|value| self.round_to(value, to, is_signed, rounding)).collect();
        }
        let fits_f32 = from.bits() <= 16 || matches!(from, Element::F32 | Element::TF32);
        let to_f32 = |value| {
            if fits_f32 {
                self.round_to(value, Element::F32, is_signed, Rounding::NearestEven)
            } else {
                self.round_to_odd(value, is_signed)
            }
        };
        let singles: Vec<Value> = wide.into_iter().map(to_f32).collect();
        self.narrow_floats(&singles, to, rounding)
    }

    /// One `cvt` between types of 32 or 64 bits. `arith` has no directed roundings, and no saturation.
    fn cvt(&self, value: Value, to: Element, is_signed: bool, rounding: Rounding) -> Value {
        let [source, result] = [element(value.ty()), to].map(|element| intrinsic_type(element, is_signed));
        let name = format!("llvm.nvvm.{source}2{result}{}", rounding_suffix(rounding));
        self.call_intrinsic(&name, &[value], Some(self.ctx().number(to))).pure()
    }

    /// From `i32`, `i64`, `f32` or `f64` to `f32` or `f64`.
    pub fn round_to(&self, value: Value, to: Element, is_signed: bool, rounding: Rounding) -> Value {
        let from = element(value.ty());
        if from == to {
            value
        } else if from == Element::F32 {
            self.cast(Kind::ExtF, value, self.ctx().number(to))
        } else if rounding == Rounding::NearestAway {
            self.round_ties_away(value, to, is_signed)
        } else {
            self.cvt(value, to, is_signed, rounding)
        }
    }

    /// As [`Self::round_to`]. PTX lacks this rounding, which differs from the nearest even value only halfway between
    /// two neighbours.
    fn round_ties_away(&self, value: Value, to: Element, is_signed: bool) -> Value {
        let from = element(value.ty());
        let double = |value| self.round_to(value, Element::F64, true, Rounding::NearestEven);

        // The neighbour towards zero, and the next float away from zero.
        let inner = self.round_to(value, to, is_signed, Rounding::Zero);
        let inner_bits = self.reinterpret(inner, self.int(to.bits()));
        let outer = self.reinterpret(self.add(inner_bits, self.int_like(inner_bits, 1)), inner.ty());

        let lost = match from {
            Element::F64 => self.binary(Kind::SubF, value, double(inner)),
            _ => double(self.sub(value, self.to_integer(inner, from, is_signed))),
        };
        let gap = self.binary(Kind::SubF, double(outer), double(inner));
        let is_halfway = self.compare_floats(FloatPredicate::Oeq, self.binary(Kind::AddF, lost, lost), gap);
        self.select(is_halfway, outer, self.round_to(value, to, is_signed, Rounding::NearestEven))
    }

    /// From `i32`, `i64` or `f64` to `f32`.
    fn round_to_odd(&self, value: Value, is_signed: bool) -> Value {
        let truncated = self.round_to(value, Element::F32, is_signed, Rounding::Zero);
        let is_inexact = match element(value.ty()) {
            Element::F64 => {
                let back = self.cast(Kind::ExtF, truncated, value.ty());
                self.compare_floats(FloatPredicate::One, back, value)
            }
            integer => self.compare(IntPredicate::Ne, self.to_integer(truncated, integer, is_signed), value),
        };
        let bits = self.reinterpret(truncated, self.int(32));
        let sticky_bit = self.resize(is_inexact, Element::I32, false);
        self.reinterpret(self.or(bits, sticky_bit), truncated.ty())
    }

    /// From `f32` or `f64`, towards zero. What is out of range saturates, and NaN gives 0.
    pub fn to_integer(&self, value: Value, to: Element, is_signed: bool) -> Value {
        let wide = if to.bits() < 32 { Element::I32 } else { to };
        let mut integer = self.cvt(value, wide, is_signed, Rounding::Zero);
        // `cvt` gives 0 for NaN only from `f32` to 32 bits.
        if wide == Element::I64 || element(value.ty()) == Element::F64 {
            let is_nan = self.compare_floats(FloatPredicate::Uno, value, value);
            integer = self.select(is_nan, self.int_like(integer, 0), integer);
        }
        if to != wide {
            let end = 1 << (to.bits() - u32::from(is_signed));
            let (minimum, lowest) = if is_signed { (Kind::MinSI, -end) } else { (Kind::MinUI, 0) };
            integer = self.binary(minimum, integer, self.i32(end - 1));
            integer = self.binary(Kind::MaxSI, integer, self.i32(lowest));
        }
        self.resize(integer, to, false)
    }

    /// A float of any type as `f32`, or as `f64` if it is one.
    pub fn computable(&self, value: Value, from: Element) -> Value {
        self.widen_floats(&[value], from)[0]
    }

    /// The four bytes of a word, exactly. `cvt` from a byte would run at an eighth of an addition's rate. The last bit of
    /// 2^23 as an `f32` is worth 1, so a `prmt` can add a byte to it.
    fn bytes_to_f32(&self, word: Value, is_signed: bool) -> [Value; 4] {
        const BASE: f32 = (1 << 23) as f32;
        let single = self.ctx().number(Element::F32);
        // Flipping a signed byte's top bit adds 128.
        let (word, bias) =
            if is_signed { (self.xor(word, self.bits(word.ty(), 0x8080_8080)), 128.0) } else { (word, 0.0) };
        [0, 1, 2, 3].map(|byte| {
            let shifted =
                self.intrinsic("llvm.nvvm.prmt", &[word, self.i32(BASE.to_bits().into()), self.i32(0x7650 + byte)]);
            self.binary(Kind::SubF, self.reinterpret(shifted, single), self.float(single, (BASE + bias).into()))
        })
    }

    /// As [`Self::computable`], for many values. The hardware converts 8-bit floats in pairs.
    pub fn widen_floats(&self, values: &[Value], from: Element) -> Vec<Value> {
        let single = self.ctx().number(Element::F32);
        let each = |widen: &dyn Fn(Value) -> Value| values.iter().map(|&value| widen(value)).collect();
        match from {
            Element::F32 | Element::F64 => values.to_vec(),
            Element::TF32 => each(&|value| {
                let bits = self.reinterpret(value, self.int(32));
                self.reinterpret(self.and(bits, self.i32(TF32_MASK)), single)
            }),
            // `cvt` would first move the high half down, and then shift it back up.
            Element::BF16 if values.chunks(2).all(|pair| fill_a_word(pair, 2)) => {
                let halves = |word| [self.shl(word, self.i32(16)), self.and(word, self.i32(-1 << 16))];
                self.pack(values, 32).into_iter().flat_map(halves).map(|bits| self.reinterpret(bits, single)).collect()
            }
            Element::F16 | Element::BF16 => each(&|value| self.cast(Kind::ExtF, value, single)),
            Element::F8E4M3 | Element::F8E5M2 if self.target.has_fp8 => {
                let widen_pair = |pair| self.widen_floats(&self.f8_pair_to_f16(pair, from), Element::F16);
                values.chunks(2).flat_map(widen_pair).collect()
            }
            _ => each(&|code| self.decode(code, from)),
        }
    }

    /// From `f32` to a narrower type, in pairs where the hardware can.
    pub fn narrow_floats(&self, values: &[Value], to: Element, rounding: Rounding) -> Vec<Value> {
        let target = self.target;
        let each = |narrow: &dyn Fn(Value) -> Value| values.iter().map(|&value| narrow(value)).collect();
        let truncate = |value| self.cast(Kind::TruncF, value, self.ctx().number(to));
        let encode = |value| self.encode(value, to, rounding);
        match to {
            _ if rounding != Rounding::NearestEven => each(&encode),
            Element::F16 | Element::BF16 if target.has_ampere_units => {
                let narrow_pair = |pair: &[Value]| match *pair {
                    [low, high] => self.f32_pair_to_16_bits(low, high, to),
                    _ => vec![truncate(pair[0])],
                };
                values.chunks(2).flat_map(narrow_pair).collect()
            }
            Element::F16 => each(&truncate),
            Element::F8E4M3 | Element::F8E5M2 if target.has_fp8 => {
                values.chunks(2).flat_map(|pair| self.f32_pair_to_f8(pair, to)).collect()
            }
            Element::TF32 if target.has_hopper_units => each(&|value| self.f32_to_tf32(value)),
            _ => each(&encode),
        }
    }

    fn nearest_even(&self) -> Attr {
        self.nvvm_attribute("fp_rnd_mode", "rn")
    }

    /// `cvt.rn.f16x2.e4m3x2` or `.e5m2x2`, of one or two values.
    fn f8_pair_to_f16(&self, pair: &[Value], from: Element) -> Vec<Value> {
        let half = self.ctx().number(Element::F16);
        let convert = self
            .start(nvvm::ConvertF8x2ToF16x2Operation::builder)
            .dst(half.vector(&[2]).into())
            .src(self.vector_of(&[pair[0], pair[pair.len() - 1]]).into())
            .src_type(Attr::from(self.ctx().number(from)).into());
        self.items_of(self.upstream(convert.build()).pure(), half, pair.len())
    }

    /// `cvt.rn.f16x2.f32` or `cvt.rn.bf16x2.f32`.
    fn f32_pair_to_16_bits(&self, low: Value, high: Value, to: Element) -> Vec<Value> {
        let ty = self.ctx().number(to);
        let (pair, rounding) = (ty.vector(&[2]), self.nearest_even());
        let convert = if to == Element::F16 {
            let op = self.start(nvvm::ConvertF32x2ToF16x2Operation::builder).dst(pair.into());
            self.upstream(op.src_hi(high.into()).src_lo(low.into()).rnd(rounding.into()).build())
        } else {
            let op = self.start(nvvm::ConvertF32x2ToBF16x2Operation::builder).dst(pair.into());
            self.upstream(op.src_hi(high.into()).src_lo(low.into()).rnd(rounding.into()).build())
        };
        self.items_of(convert.pure(), ty, 2)
    }

    /// `cvt.rn.satfinite.e4m3x2.f32` or `.e5m2x2`, of one or two values.
    fn f32_pair_to_f8(&self, pair: &[Value], to: Element) -> Vec<Value> {
        let (low, high) = (pair[0], pair[pair.len() - 1]);
        let convert = self
            .start(nvvm::ConvertF32x2ToF8x2Operation::builder)
            .dst(self.int(16).into())
            .a(high.into())
            .b(low.into())
            .rnd(self.nearest_even().into())
            .sat(self.nvvm_attribute("sat_mode", "satfinite").into())
            .dst_ty(Attr::from(self.ctx().number(to)).into());
        let mut codes = self.unpack(&[self.upstream(convert.build()).pure()], self.int(8));
        codes.truncate(pair.len());
        codes
    }

    /// `cvt.rn.tf32.f32`.
    fn f32_to_tf32(&self, value: Value) -> Value {
        let convert = self
            .start(nvvm::ConvertFloatToTF32Operation::builder)
            .res(self.int(32).into())
            .src(value.into())
            .rnd(self.nearest_even().into());
        self.reinterpret(self.upstream(convert.build()).pure(), value.ty())
    }
}

/// Whether these are `count` values that were taken out of one vector, so that packing them again costs nothing.
fn fill_a_word(values: &[Value], count: usize) -> bool {
    let vector_of = |value: &Value| Some(value.def_of(Kind::ExtractElement)?.operand(0));
    let first = vector_of(&values[0]);
    values.len() == count && first.is_some() && values.iter().all(|value| vector_of(value) == first)
}
