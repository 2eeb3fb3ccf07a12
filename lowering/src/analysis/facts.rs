//! Contiguity and divisibility: what is certain about tiles of integers and pointers. Triton calls it axis analysis.
//!
//! A gather can use vectors if neighbouring elements have consecutive addresses, the first of them is aligned, and the
//! mask is the same for all of them. A [`Fact`] says such things in terms of the bits of an element's index (see
//! [`crate::layout`]). In a 4×16 tile, the index bits 1, 2, 4 and 8 are the column, and 16 and 32 are the row. Let
//! `stride` be a multiple of 4, and `n` a multiple of 8:
//!
//! ```text
//! value                    zeros  same        run
//! column                   0      16 32       1 2 4 8     each row counts from 0 to 15
//! row * stride             2      1 2 4 8                 a multiple of 4, and the same all along a row
//! row * stride + column    0                  1 2         each group of 4 columns counts up from a multiple of 4
//! column < n               0      1 2 4 16 32             the mask changes only between groups of 8 columns
//! ```
//!
//! So these offsets and this mask allow vectors of four elements. The sum keeps only two bits of the run, because the
//! other addend has only two zeros, and a carry may disturb any higher bit.
//!
//! Every rule holds under wrap-around, since an aligned run never straddles the point where integers wrap.

use std::cmp::max_by_key;

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{Assume, CmpI, Entry, For};
use tilewright_ir::{Element, IntPredicate, Kind, Op, Ty, Value};

use super::flow;
use crate::layout::{BitMap, dim_bits, element_bytes, union};

/// The `zeros` of a value that any power of two divides, such as zero.
const UNBOUNDED: u32 = 32;

/// The default says nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fact {
    /// Trailing zero bits in every element; for a pointer, in its address counted in elements.
    pub zeros: u32,
    /// The index bits on which the value does not depend.
    pub same: u32,
    /// Index bits that are the value's own lowest bits, in order, and affect nothing else of it.
    pub run: Vec<u32>,
    /// Index bits that add 1, 2, 4 and so on to the value, from any start and with wrap-around. A run is such a ramp too.
    pub ramp: Vec<u32>,
    /// A guess, for coalescing only: the index bit along which the value steps by one.
    pub lead: Option<u32>,
}

impl Fact {
    /// The part of the run that survives adding, or comparing with, `other`: where that is constant and has zeros.
    fn run_beside(&self, other: &Fact) -> Vec<u32> {
        let where_constant = self.run.iter().copied().take_while(|bit| other.same & bit != 0);
        where_constant.take(other.zeros as usize).collect()
    }

    /// The part of the ramp that survives adding `other`: where that is constant.
    fn ramp_beside(&self, other: &Fact) -> Vec<u32> {
        self.ramp.iter().copied().take_while(|bit| other.same & bit != 0).collect()
    }

    /// What holds in a wider type. A ramp may wrap around in the narrow one, unless it is a run.
    fn extended(&self) -> Fact {
        Fact { ramp: self.run.clone(), ..self.clone() }
    }

    /// The lead, if `other` is constant along it.
    fn lead_beside(&self, other: &Fact) -> Option<u32> {
        self.lead.filter(|bit| other.same & bit != 0)
    }

    fn sum(&self, other: &Fact) -> Fact {
        Fact {
            zeros: self.zeros.min(other.zeros),
            same: self.same & other.same,
            run: max_by_key(self.run_beside(other), other.run_beside(self), Vec::len),
            ramp: max_by_key(self.ramp_beside(other), other.ramp_beside(self), Vec::len),
            lead: self.lead_beside(other).or(other.lead_beside(self)).or(self.lead).or(other.lead),
        }
    }

    /// What holds of a value that is wholly one or wholly the other.
    fn either(&self, other: &Fact) -> Fact {
        let common = |a: &[u32], b: &[u32]| a.iter().zip(b).map_while(|(a, b)| (a == b).then_some(*a)).collect();
        Fact {
            zeros: self.zeros.min(other.zeros),
            same: self.same & other.same,
            run: common(&self.run, &other.run),
            ramp: common(&self.ramp, &other.ramp),
            lead: self.lead.or(other.lead),
        }
    }

    /// What holds of the result of a reshape, broadcast or permute.
    fn moved(&self, to_source: &BitMap) -> Fact {
        let to_result = to_source.inverse();
        Fact {
            zeros: self.zeros,
            same: to_result.apply(self.same) | to_source.dropped(),
            run: self.run.iter().map(|&bit| to_result.apply(bit)).collect(),
            ramp: self.ramp.iter().map(|&bit| to_result.apply(bit)).collect(),
            lead: self.lead.map(|bit| to_result.apply(bit)),
        }
    }

    /// Drops what a value of this type has no bits for. A run stays below the sign bit, so that extending keeps it.
    fn within(mut self, ty: Ty) -> Fact {
        let width = ty.representation().map_or(1, |element| element.bits());
        self.run.truncate(width as usize - 1);
        self.ramp.truncate(width as usize - 1);
        self.ramp = max_by_key(self.run.clone(), self.ramp, Vec::len);
        self.zeros = self.zeros.min(UNBOUNDED);
        self.same &= ty.size() as u32 - 1;
        self
    }
}

pub struct Facts(FxHashMap<Value, Fact>);

impl Facts {
    /// A value that a loop carries starts with the fact of its initial value, and can only lose parts of it. So a few
    /// sweeps reach a fixed point.
    pub fn of(entry: Entry) -> Self {
        let mut values = flow::values_in(*entry);
        values.retain(|&value| is_integer_or_pointer(value));
        let mut facts = Self(FxHashMap::default());
        while facts.sweep(&values) {}
        facts
    }

    pub fn get(&self, value: Value) -> Fact {
        self.0.get(&value).cloned().unwrap_or_default()
    }

    /// The largest power of two known to divide an integer, or a pointer's address in elements.
    pub fn divisor(&self, value: Value) -> usize {
        1 << self.get(value).zeros
    }

    /// Derives every value's fact again, and says whether any has changed.
    fn sweep(&mut self, values: &[Value]) -> bool {
        let mut has_changed = false;
        for &value in values {
            let Some(derived) = self.derive(value) else { continue };
            let old = self.0.get(&value);
            let new = match old {
                Some(old) => old.either(&derived),
                None => derived,
            };
            has_changed |= old != Some(&new);
            self.0.insert(value, new);
        }
        has_changed
    }

    /// `None` until something that the value depends on is known.
    fn derive(&self, value: Value) -> Option<Fact> {
        let sources = flow::sources(value);
        if !sources.is_empty() {
            let known = sources.into_iter().filter_map(|(op, position)| self.0.get(&op.operand(position)));
            return known.cloned().reduce(|a, b| a.either(&b));
        }
        let fact = if let Some(op) = value.def() {
            let inputs: Option<Vec<_>> = op.operands().into_iter().map(|operand| self.input(operand)).collect();
            transfer(op, &inputs?)
        } else if let Some(counted) = value.block().parent().cast::<For>() {
            // The counter is the lower bound plus some steps.
            self.input(counted.lower())?.sum(&self.input(counted.step())?)
        } else {
            Fact::default()
        };
        Some(fact.within(value.ty()))
    }

    /// `None` if the sweeps have not reached the operand yet.
    fn input(&self, operand: Value) -> Option<Fact> {
        if is_integer_or_pointer(operand) { self.0.get(&operand).cloned() } else { Some(Fact::default()) }
    }
}

fn is_integer_or_pointer(value: Value) -> bool {
    value.ty().representation().is_some_and(|element| !element.is_float())
}

/// The zeros of an address in bytes that an address in elements lacks. None for an integer.
fn element_zeros(ty: Ty) -> u32 {
    ty.pointee().map_or(1, element_bytes).ilog2()
}

/// The fact of an op's result, from those of its operands.
fn transfer(op: Op, inputs: &[Fact]) -> Fact {
    let ty = op.result().ty();
    match (op.kind(), inputs) {
        (Kind::Constant, _) => match op.result().as_constant() {
            Some(bits) => Fact { zeros: bits.trailing_zeros(), same: u32::MAX, ..Fact::default() },
            None => Fact::default(),
        },
        (Kind::Iota, _) => {
            let run = dim_bits(&ty.shape(), 0);
            Fact { lead: run.first().copied(), run, ..Fact::default() }
        }
        (Kind::Splat, [scalar]) => Fact { zeros: scalar.zeros, same: u32::MAX, ..Fact::default() },
        (Kind::Reshape | Kind::Broadcast | Kind::Permute, [source]) => source.moved(&BitMap::to_source(op)),
        (Kind::Assume, [source]) => assumed(Assume(op), source.clone()),
        (kind, _) if kind.is_arithmetic() => transfer_arithmetic(op, inputs),
        _ => Fact::default(),
    }
}

fn transfer_arithmetic(op: Op, inputs: &[Fact]) -> Fact {
    // Any elementwise op is constant along the bits along which all its operands are.
    let mut same = u32::MAX;
    for (operand, fact) in op.operands().into_iter().zip(inputs) {
        if operand.ty().is_tile() {
            same &= fact.same;
        }
    }
    let plain = Fact { same, ..Fact::default() };
    let also_same_along = |run: Vec<u32>| Fact { same: same | union(&run), ..Fact::default() };
    let constant_rhs = || op.operand(1).as_integer();

    match (op.kind(), inputs) {
        (Kind::ExtSI | Kind::ExtUI, [source]) => source.extended(),
        (Kind::TruncI, [source]) => source.clone(),
        (Kind::Offset, [a, b]) if op.operand(1).ty().element() != Some(Element::I64) => a.sum(&b.extended()),
        (Kind::AddI | Kind::Offset, [a, b]) => a.sum(b),
        (Kind::SubI, [a, b]) => Fact { run: a.run_beside(b), ramp: a.ramp_beside(b), lead: a.lead, ..a.sum(b) },
        (Kind::MulI, [a, b]) => Fact { zeros: a.zeros + b.zeros, ..plain },
        (Kind::ShLI, [a, _]) => {
            let shift = constant_rhs().map_or(0, |count| count.clamp(0, 64) as u32);
            Fact { zeros: a.zeros + shift, ..plain }
        }
        (Kind::AndI, [a, b]) => {
            let kept_low_bits = constant_rhs().map_or(0, i64::trailing_ones);
            let run = a.run.iter().copied().take(kept_low_bits as usize).collect();
            Fact { zeros: a.zeros.max(b.zeros), run, lead: a.lead, ..plain }
        }
        (Kind::RemUI, [a, b]) => Fact { zeros: a.zeros.min(b.zeros), run: a.run_beside(b), lead: a.lead, ..plain },
        (Kind::RemSI | Kind::MinSI | Kind::MinUI | Kind::MaxSI | Kind::MaxUI, [a, b]) => {
            Fact { zeros: a.zeros.min(b.zeros), lead: a.lead.or(b.lead), ..plain }
        }
        // An aligned run of 8 has one quotient by a multiple of 8, and lies on one side of any such multiple.
        (Kind::DivUI, [a, b]) => also_same_along(a.run_beside(b)),
        (Kind::FloorDivSI, [a, b]) if constant_rhs() > Some(0) => also_same_along(a.run_beside(b)),
        (Kind::CmpI, [a, b]) => also_same_along(run_with_one_answer(CmpI(op).predicate(), a, b)),
        (Kind::Select, [condition, a, b]) => {
            let chosen = a.either(b);
            let picks_alike = |bit: &u32| !op.operand(0).ty().is_tile() || condition.same & bit != 0;
            let kept = |bits: &[u32]| bits.iter().copied().take_while(picks_alike).collect();
            Fact { same, run: kept(&chosen.run), ramp: kept(&chosen.ramp), ..chosen }
        }
        (Kind::Bitcast, [source]) if op.result().ty().pointee().is_some() => {
            let zeros_in_bytes = source.zeros + element_zeros(op.operand(0).ty());
            Fact { zeros: zeros_in_bytes.saturating_sub(element_zeros(op.result().ty())), ..plain }
        }
        _ => plain,
    }
}

/// `column < 8` has one answer for the columns 8 to 15, but `column <= 8` does not.
fn run_with_one_answer(predicate: IntPredicate, a: &Fact, b: &Fact) -> Vec<u32> {
    use IntPredicate::*;
    match predicate {
        Slt | Ult | Sge | Uge => a.run_beside(b),
        Sgt | Ugt | Sle | Ule => b.run_beside(a),
        Eq | Ne => Vec::new(),
    }
}

/// Adds what `tile.assume` promises.
fn assumed(op: Assume, mut fact: Fact) -> Fact {
    let ty = op.source().ty();
    let zeros = op.divisor().map_or(0, i64::trailing_zeros).saturating_sub(element_zeros(ty));
    match (op.every(), op.along()) {
        // The divisor is promised only of the first in each group of `every` consecutive values.
        (Some(every), Some(along)) if every > 1 => {
            let bits = dim_bits(&ty.shape(), along);
            let run_length = every.trailing_zeros().min(zeros) as usize;
            fact.lead = bits.first().copied().or(fact.lead);
            fact.run = max_by_key(fact.run, bits.into_iter().take(run_length).collect(), Vec::len);
        }
        _ => fact.zeros = fact.zeros.max(zeros),
    }
    for (dim, group) in op.same().unwrap_or_default().into_iter().enumerate() {
        let mut bits_in_group = dim_bits(&ty.shape(), dim);
        bits_in_group.truncate(group.trailing_zeros() as usize);
        fact.same |= union(&bits_in_group);
    }
    fact
}
