//! An arg-max or arg-min as two plain reductions.
//!
//! ```text
//! %_, %at = tile.reduce %x, %positions        %best = tile.reduce %x                                  (max)
//!                                       =>    %at = tile.reduce (select %x == %best, %positions, ..)  (min)
//! ```
//!
//! A combiner that carries both numbers, and minds ties and NaNs, takes about ten instructions for each element. These
//! take four, each can use `redux.sync`, and `cse` merges the first with a maximum that the program takes itself.
//!
//! Front ends spell that combiner in many ways, so it is recognised by what it does. If it only compares the two
//! values, or the two positions, and selects among them, then a few samples of each cover all that it can do.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{CmpF, CmpI, Reduce};
use tilewright_ir::{Attr, Block, Builder, Element, FloatPredicate, IntPredicate, Kind, Op, Value};

use crate::analysis::ranges;

const FLOAT_EXTREMA: [Kind; 4] = [Kind::MaxNumF, Kind::MinNumF, Kind::MaximumF, Kind::MinimumF];
const INTEGER_EXTREMA: [Kind; 4] = [Kind::MinSI, Kind::MaxSI, Kind::MinUI, Kind::MaxUI];
/// Pairs of these compare in every possible way, for integers both with a sign and without.
const FLOAT_SAMPLES: [f64; 3] = [0.0, 1.0, f64::NAN];
const INTEGER_SAMPLES: [f64; 3] = [0.0, 1.0, -1.0];

/// A sample of each source.
type Item = [f64; 2];

/// A combiner that takes the item that is best in the source `values`, and of equal ones the best in the other.
#[derive(Clone, Copy)]
struct Preference {
    values: usize,
    of_values: Kind,
    of_positions: Kind,
}

/// The results of the op, from two reductions. `None` if it is no arg-max or arg-min.
pub fn by_two_reductions(b: &Builder, op: Reduce) -> Option<Vec<Value>> {
    let Preference { values, of_values, of_positions } = preference(op)?;
    let (tile, positions) = (op.operand(values), op.operand(1 - values));
    let reduce = |source: Value, kind: Kind, identity: Attr| {
        let scalar = source.ty().scalar();
        let (body, _) = b.block(&[scalar, scalar], Kind::Yield, |pair| vec![b.binary(kind, pair[0], pair[1])]);
        Reduce::build(b, vec![source], op.dim(), vec![identity])
            .region(body)
            .value(op.result().ty().with_scalar(scalar))
    };

    let best = reduce(tile, of_values, op.identities()[values]);
    let shape = tile.ty().shape();
    let mut thin = shape.clone();
    thin[op.dim()] = 1;
    let repeated =
        if best.ty().is_tile() { b.broadcast(b.reshape(best, &thin), &shape) } else { b.splat(best, &shape) };
    let equal_or_nan = |maybe_nan: Value| {
        let is_nan = b.compare_floats(FloatPredicate::Uno, maybe_nan, maybe_nan);
        b.or(b.compare_floats(FloatPredicate::Oeq, tile, repeated), is_nan)
    };
    let is_best = match of_values {
        // These give NaN only if all elements are NaN.
        Kind::MaxNumF | Kind::MinNumF => equal_or_nan(repeated),
        Kind::MaximumF | Kind::MinimumF => equal_or_nan(tile),
        _ => b.compare(IntPredicate::Eq, tile, repeated),
    };

    let sign = 1 << (positions.ty().element()?.bits() - 1);
    let worst = match of_positions {
        Kind::MinSI => sign - 1,
        Kind::MaxSI => sign,
        Kind::MinUI => u64::MAX,
        _ => 0,
    };
    let candidates = b.select(is_best, positions, b.bits(positions.ty(), worst));
    let position = reduce(candidates, of_positions, Attr::numbers(positions.ty().scalar(), &[worst]));
    Some(if values == 0 { vec![best, position] } else { vec![position, best] })
}

fn preference(op: Reduce) -> Option<Preference> {
    use Element::*;
    let [first, second] = op.sources()[..] else { return None };
    let elements = [first.ty().element()?, second.ty().element()?];
    let mut candidates = Vec::new();
    for values in (0..2).filter(|values| matches!(elements[1 - values], I8 | I16 | I32 | I64)) {
        let extrema = match elements[values] {
            I8 | I16 | I32 | I64 => INTEGER_EXTREMA,
            // The winner may be -0 where the maximum is +0, so the two are the same only in comparisons.
            F16 | BF16 | F32 | F64 if !op.results()[values].is_used() => FLOAT_EXTREMA,
            _ => continue,
        };
        for of_values in extrema {
            candidates.extend(INTEGER_EXTREMA.map(|of_positions| Preference { values, of_values, of_positions }));
        }
    }

    let samples = elements.map(|element| if element.is_float() { FLOAT_SAMPLES } else { INTEGER_SAMPLES });
    let items: Vec<Item> = samples[0].iter().flat_map(|&first| samples[1].map(|second| [first, second])).collect();
    for (number, &one) in items.iter().enumerate() {
        for &other in &items[number..] {
            if candidates.is_empty() {
                return None;
            }
            let outcomes = [combine(op, one, other)?, combine(op, other, one)?];
            candidates.retain(|candidate| candidate.explains([one, other], outcomes));
        }
    }
    candidates.first().copied()
}

impl Preference {
    /// `outcomes` are what the combiner gives for these items in this order, and in the other.
    fn explains(self, items: [Item; 2], outcomes: [Item; 2]) -> bool {
        let ranks =
            |item: Item| (rank(self.of_values, item[self.values]), rank(self.of_positions, item[1 - self.values]));
        let ([one, other], outcomes) = (items.map(ranks), outcomes.map(ranks));
        // A combiner that does not mind NaNs keeps one side when it meets them. The order of a reduction is not
        // defined, so either item is then right.
        let has_nan = items.iter().any(|item| item[self.values].is_nan());
        let keeps_one_side = outcomes == [one, other] || outcomes == [other, one];
        let ignores_nans = matches!(self.of_values, Kind::MaxNumF | Kind::MinNumF);
        outcomes == [if one > other { one } else { other }; 2] || (has_nan && keeps_one_side && ignores_nans)
    }
}

/// Of two samples, an extremum takes the one of higher rank.
fn rank(extremum: Kind, sample: f64) -> f64 {
    match extremum {
        Kind::MaxNumF | Kind::MinNumF if sample.is_nan() => f64::NEG_INFINITY,
        Kind::MaximumF | Kind::MinimumF if sample.is_nan() => f64::INFINITY,
        Kind::MaxUI => unsigned(sample),
        Kind::MinUI => -unsigned(sample),
        Kind::MaxNumF | Kind::MaximumF | Kind::MaxSI => sample,
        _ => -sample,
    }
}

fn unsigned(sample: f64) -> f64 {
    if sample < 0.0 { f64::MAX } else { sample }
}

/// A value within the combiner.
#[derive(Clone, Copy)]
enum Known {
    Flag(bool),
    Sample { source: usize, sample: f64 },
}

/// Runs the combiner on two items. `None` if it does more than compare and select within each source.
fn combine(op: Reduce, first: Item, second: Item) -> Option<Item> {
    let samples = [first, second].into_iter().flat_map(|item| item.into_iter().enumerate());
    let arguments = samples.map(|(source, sample)| Known::Sample { source, sample });
    match run(op.body(), &mut op.body().arguments().into_iter().zip(arguments).collect())?[..] {
        [Known::Sample { source: 0, sample: first }, Known::Sample { source: 1, sample: second }] => {
            Some([first, second])
        }
        _ => None,
    }
}

/// What the block yields.
fn run(block: Block, known: &mut FxHashMap<Value, Known>) -> Option<Vec<Known>> {
    for op in block.ops().into_iter().filter(|op| op.kind() != Kind::Constant) {
        let flag = |value: Value| value.as_constant().filter(|_| value.ty().element() == Some(Element::I1));
        let look_up = |value| known.get(&value).copied().or_else(|| Some(Known::Flag(flag(value)? != 0)));
        let operands: Vec<Known> = op.operands().into_iter().map(look_up).collect::<Option<_>>()?;
        let results = match (op.kind(), &operands[..]) {
            (Kind::Yield | Kind::ScfYield, _) => return Some(operands),
            (Kind::If, &[Known::Flag(holds)]) => run(op.regions()[usize::from(!holds)]?, known)?,
            _ => vec![evaluate(op, &operands)?],
        };
        known.extend(op.results().into_iter().zip(results));
    }
    None
}

fn evaluate(op: Op, operands: &[Known]) -> Option<Known> {
    use Known::{Flag, Sample};
    let result = match (op.kind(), operands) {
        (Kind::Select, &[Flag(holds), if_true, if_false]) => [if_false, if_true][usize::from(holds)],
        (Kind::AndI, &[Flag(x), Flag(y)]) => Flag(x & y),
        (Kind::OrI, &[Flag(x), Flag(y)]) => Flag(x | y),
        (Kind::XOrI, &[Flag(x), Flag(y)]) => Flag(x ^ y),
        (kind, &[Sample { source, sample: x }, Sample { source: other, sample: y }]) if source == other => match kind {
            Kind::CmpI => Flag(compare_integers(CmpI(op).predicate(), x, y)),
            Kind::CmpF => Flag(compare_floats(CmpF(op).predicate(), x.partial_cmp(&y))),
            _ if FLOAT_EXTREMA.contains(&kind) || INTEGER_EXTREMA.contains(&kind) => {
                Sample { source, sample: if rank(kind, x) > rank(kind, y) { x } else { y } }
            }
            _ => return None,
        },
        _ => return None,
    };
    Some(result)
}

fn compare_integers(predicate: IntPredicate, x: f64, y: f64) -> bool {
    use IntPredicate::*;
    let (x, y) = if matches!(predicate, Ult | Ule | Ugt | Uge) { (unsigned(x), unsigned(y)) } else { (x, y) };
    ranges::compare(predicate, x, y)
}

/// The order is `None` if either float is NaN.
fn compare_floats(predicate: FloatPredicate, order: Option<Ordering>) -> bool {
    use FloatPredicate::*;
    match order {
        Some(Less) => matches!(predicate, Olt | Ole | One | Ord | Ult | Ule | Une | True),
        Some(Equal) => matches!(predicate, Oeq | Oge | Ole | Ord | Ueq | Uge | Ule | True),
        Some(Greater) => matches!(predicate, Ogt | Oge | One | Ord | Ugt | Uge | Une | True),
        None => matches!(predicate, Ueq | Ugt | Uge | Ult | Ule | Une | Uno | True),
    }
}
