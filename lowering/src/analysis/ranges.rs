//! The least and the greatest value of an integer, or of any element of a tile of integers, read as signed.
//!
//! ```text
//! %n = tile.assume %rows min 0           0 ..= 2^31 - 1
//! %tiles = arith.ceildivsi %n, 64        0 ..= 2^25
//! %group = arith.muli %tiles, 8          0 ..= 2^28
//! %more = arith.addi %n, 1               anything, since it may wrap around
//! ```

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{Assume, CmpI, For};
use tilewright_ir::{IntPredicate, Kind, Op, Ty, Value};

/// How far back the search for one value's range goes. Asking for values in program order takes one step each.
const MAX_DEPTH: usize = 8;

/// The outcome of a comparison. The caller has read the numbers as signed or unsigned, as the predicate asks.
pub fn compare<T: PartialOrd>(predicate: IntPredicate, x: T, y: T) -> bool {
    use IntPredicate::*;
    match predicate {
        Eq => x == y,
        Ne => x != y,
        Slt | Ult => x < y,
        Sle | Ule => x <= y,
        Sgt | Ugt => x > y,
        Sge | Uge => x >= y,
    }
}

pub fn is_positive(value: Value) -> bool {
    Ranges::default().of(value).min > 0
}

/// Whether the value is the same number as a signed and as an unsigned integer.
pub fn is_non_negative(value: Value) -> bool {
    Ranges::default().of(value).min >= 0
}

/// Both ends are inclusive. They are wider than any integer, so that arithmetic on them never wraps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub min: i128,
    pub max: i128,
}

impl Range {
    pub fn of_type(ty: Ty) -> Self {
        let half = 1 << (ty.representation().map_or(64, |element| element.bits()) - 1);
        Self { min: -half, max: half - 1 }
    }

    fn spanning(ends: &[i128]) -> Self {
        let (min, max) = (ends.iter().min(), ends.iter().max());
        Self { min: *min.expect("a range has ends"), max: *max.expect("a range has ends") }
    }

    fn union(self, other: Self) -> Self {
        Self::spanning(&[self.min, self.max, other.min, other.max])
    }
}

/// Remembers the ranges that it has found.
#[derive(Default)]
pub struct Ranges(FxHashMap<Value, Range>);

impl Ranges {
    pub fn of(&mut self, value: Value) -> Range {
        self.search(value, MAX_DEPTH)
    }

    /// The answer of a comparison, if it is the same for all values in its operands' ranges.
    pub fn answer(&mut self, op: CmpI) -> Option<bool> {
        use IntPredicate::*;
        let (a, b) = (self.of(op.operand(0)), self.of(op.operand(1)));
        let is_less = |a: Range, b: Range| (a.max < b.min || a.min >= b.max).then_some(a.max < b.min);
        let are_apart = a.max < b.min || b.max < a.min;
        match op.predicate() {
            Eq | Ne => are_apart.then_some(op.predicate() == Ne),
            Ult | Ule | Ugt | Uge if a.min < 0 || b.min < 0 => None,
            Slt | Ult => is_less(a, b),
            Sgt | Ugt => is_less(b, a),
            Sge | Uge => is_less(a, b).map(|is_less| !is_less),
            Sle | Ule => is_less(b, a).map(|is_less| !is_less),
        }
    }

    fn search(&mut self, value: Value, depth: usize) -> Range {
        if let Some(&known) = self.0.get(&value) {
            return known;
        }
        let anything = Range::of_type(value.ty());
        let Some(depth) = depth.checked_sub(1) else { return anything };
        let derived = match value.def() {
            Some(op) => self.of_result(op, depth),
            None => self.of_counter(value, depth),
        };
        // A result that may leave its type wraps around. An empty range comes only from a false promise.
        let is_sound = |range: &Range| anything.min <= range.min && range.min <= range.max && range.max <= anything.max;
        let range = derived.filter(is_sound).unwrap_or(anything);
        self.0.insert(value, range);
        range
    }

    fn of_counter(&mut self, argument: Value, depth: usize) -> Option<Range> {
        let counted = argument.block().parent().cast::<For>().filter(|counted| counted.counter() == argument)?;
        let [lower, upper, step] = [counted.lower(), counted.upper(), counted.step()].map(|it| self.search(it, depth));
        let is_signed_too = !counted.is_unsigned() || lower.min >= 0 && upper.min >= 0;
        (is_signed_too && step.min > 0).then_some(Range { min: lower.min, max: upper.max - 1 })
    }

    fn of_result(&mut self, op: Op, depth: usize) -> Option<Range> {
        use Kind::*;
        let mut operand = |position: usize| self.search(op.operand(position), depth);
        let most = Range::of_type(op.result().ty()).max;
        Some(match op.kind() {
            Constant => Range::spanning(&[signed(op.result())?]),
            NumBlocks => Range { min: 1, max: most },
            BlockId => Range { min: 0, max: most - 1 },
            Iota => Range { min: 0, max: op.result().ty().size() as i128 - 1 },
            Splat | Reshape | Broadcast | Permute | ExtSI | TruncI => operand(0),
            Assume => {
                let Range { min, max } = operand(0);
                let (least, greatest) = (self::Assume(op).min(), self::Assume(op).max());
                Range {
                    min: least.map_or(min, |it| min.max(it.into())),
                    max: greatest.map_or(max, |it| max.min(it.into())),
                }
            }
            ExtUI if operand(0).min >= 0 => operand(0),
            ExtUI => Range { min: 0, max: 2 * Range::of_type(op.operand(0).ty()).max + 1 },
            Select => match operand(0) {
                Range { min: 0, max: 0 } => operand(2),
                _ => operand(1).union(operand(2)),
            },
            AddI | SubI | MulI | MaxSI | MinSI | AndI | XOrI | ShRUI | ShRSI | DivSI | DivUI | FloorDivSI
            | CeilDivSI | CeilDivUI | RemSI | RemUI => of_binary(op.kind(), operand(0), operand(1), most)?,
            _ => return None,
        })
    }
}

/// A constant whose elements are all the same, read as signed.
fn signed(constant: Value) -> Option<i128> {
    let unused_bits = 128 - constant.ty().representation()?.bits();
    Some(i128::from(constant.as_constant()?) << unused_bits >> unused_bits)
}

/// `most` is the greatest value of the type.
fn of_binary(kind: Kind, a: Range, b: Range, most: i128) -> Option<Range> {
    use Kind::*;
    let from_zero = |max: i128| Range { min: 0, max };
    Some(match kind {
        AddI => Range { min: a.min + b.min, max: a.max + b.max },
        SubI => Range { min: a.min - b.max, max: a.max - b.min },
        MulI => Range::spanning(&[a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max]),
        MaxSI => Range { min: a.min.max(b.min), max: a.max.max(b.max) },
        MinSI => Range { min: a.min.min(b.min), max: a.max.min(b.max) },
        AndI => from_zero([a, b].into_iter().filter(|range| range.min >= 0).map(|range| range.max).min()?),
        ShRUI if a.min < 0 && b.min > 0 => from_zero(most),
        _ if a.min < 0 || b.min < 0 => return None,
        XOrI => from_zero(most),
        ShRUI | ShRSI => from_zero(a.max >> b.min.min(64)),
        // Division by zero is undefined.
        DivSI | DivUI | FloorDivSI => from_zero(a.max / b.min.max(1)),
        CeilDivSI | CeilDivUI => from_zero((a.max + b.min.max(1) - 1) / b.min.max(1)),
        RemSI | RemUI => from_zero(a.max.min(b.max - 1)),
        _ => return None,
    })
}
