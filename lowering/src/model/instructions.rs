//! The machine instructions that an elementwise op takes for one element. The counts are read off what `sched-emit`
//! and libdevice write; for the longer functions they are round figures.

use tilewright_ir::ops::Fp;
use tilewright_ir::{Element, Function, Kind, Op, Rounding};

use crate::target::speeds::Speeds;
use crate::target::usage::{Resource, Usage};

/// Instructions by the pipe that they need.
#[derive(Clone, Copy, Default)]
struct Counts {
    /// Additions, multiplications and multiply-adds.
    plain: f64,
    logic: f64,
    special: f64,
}

const fn counts(plain: f64, logic: f64, special: f64) -> Counts {
    Counts { plain, logic, special }
}

const FREE: Counts = counts(0.0, 0.0, 0.0);
const PLAIN: Counts = counts(1.0, 0.0, 0.0);
const LOGIC: Counts = counts(0.0, 1.0, 0.0);
const SPECIAL: Counts = counts(0.0, 0.0, 1.0);
/// A first guess from the special function unit, and the steps that refine it.
const REFINED: Counts = counts(7.0, 1.0, 1.0);
const POLYNOMIAL: Counts = counts(14.0, 4.0, 1.0);

pub fn for_one_element(op: Op, speeds: &Speeds) -> Usage {
    let source = op.operands().last().and_then(|operand| operand.ty().representation());
    let result = op.result().ty().representation();
    let Counts { mut plain, mut logic, special } = counts_of(op);
    let computes = !matches!(op.kind(), Kind::Convert | Kind::Select) && plain + logic + special > 0.0;
    let mut pipe = Resource::Issue;
    match source {
        Some(Element::F64) => pipe = Resource::Double,
        Some(Element::I64) => (plain, logic) = (2.0 * plain, 2.0 * logic),
        // Narrow floats are widened to `f32` first, and rounded again afterwards.
        Some(narrow) if narrow.is_float() && narrow.bits() < 32 && computes && result == source => logic += 2.0,
        _ => {}
    }
    speeds.instructions_on(pipe, plain)
        + speeds.instructions_on(Resource::Logic, logic)
        + speeds.instructions_on(Resource::Special, special)
}

/// One run of the region of a reduction or a scan.
pub fn for_combiner(op: Op, speeds: &Speeds) -> Usage {
    let arithmetic = op.walk().into_iter().filter(|inner| inner.kind().is_arithmetic());
    arithmetic.fold(Usage::default(), |sum, inner| sum + for_one_element(inner, speeds))
}

fn counts_of(op: Op) -> Counts {
    use Kind::*;
    match op.kind() {
        Assume | Bitcast | ArithBitcast | TruncI | NegF | AbsF => FREE,
        AddF | SubF | MulF | Fma | AddI | SubI | MulI | Offset => PLAIN,
        Fp => of_function(self::Fp(op)),
        Convert => of_conversion(op),
        FPToSI | FPToUI | Ceil | Floor => SPECIAL,
        Exp2 | Rsqrt => counts(2.0, 1.0, 1.0),
        DivF | Sqrt | Exp => REFINED,
        DivSI | DivUI | RemSI | RemUI | CeilDivSI | CeilDivUI | FloorDivSI => match op.operand(1).as_constant() {
            Some(_) => counts(1.0, 2.0, 0.0),
            None => counts(10.0, 8.0, 2.0),
        },
        Log | Log2 | Tanh | Sin | Cos | Tan | Sinh | Cosh | Erf | Erfc => POLYNOMIAL,
        PowF | FPowI | Atan2 | RemF => counts(40.0, 12.0, 2.0),
        _ => LOGIC,
    }
}

fn of_function(op: Fp) -> Counts {
    use Function::*;
    let is_approximate = matches!(op.rounding(), Some(Rounding::Approx | Rounding::Full));
    match op.function() {
        Add | Sub | Mul | Fma => PLAIN,
        Maxnum | Minnum | Maximum | Minimum => LOGIC,
        Exp2 | Rsqrt if op.ftz() => SPECIAL,
        // Without `ftz`, a subnormal number is scaled up first and down afterwards.
        Exp2 | Rsqrt => counts(2.0, 1.0, 1.0),
        Div | Sqrt | Exp | Tanh if is_approximate => counts(1.0, 0.0, 1.0),
        Div | Sqrt | Exp => REFINED,
        Tanh => POLYNOMIAL,
    }
}

fn of_conversion(op: Op) -> Counts {
    let [from, to] = [op.operand(0), op.result()].map(|value| value.ty().element().expect("numbers are converted"));
    if from == Element::I8 && to != Element::F64 && op.operand(0).def_of(Kind::Load).is_some() {
        // A `prmt` and a subtraction convert a byte that is still in its word.
        counts(1.0, 1.25, 0.0)
    } else if !from.is_float() || from == Element::F64 || to == Element::F64 {
        SPECIAL
    } else if to.bits() < from.bits() {
        // One instruction rounds two elements.
        counts(0.0, 0.5, 0.0)
    } else {
        PLAIN
    }
}
