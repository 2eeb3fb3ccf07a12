//! Finds the ops that make a NaN or an infinity out of operands that have none. Constants and padding are meant.

use tilewright_ir::ops::View;
use tilewright_ir::{Element, Kind, Op, Padding, Value};

use super::findings::{Findings, Mistake};
use crate::Tile;
use crate::code::Site;
use crate::frame::Values;
use crate::machine::block_name;
use crate::number::decode;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Finite,
    Infinite,
    Nan,
}

fn class(bits: u64, element: Element) -> Class {
    match decode(bits, element) {
        value if value.is_nan() => Class::Nan,
        value if value.is_infinite() => Class::Infinite,
        _ => Class::Finite,
    }
}

/// An op that gives floats.
struct Maker {
    kind: Kind,
    result: Element,
    /// The operands that are floats, by position.
    operands: Vec<(usize, Element)>,
}

pub struct NonFinite {
    /// By site, until that has been reported.
    makers: Vec<Option<Maker>>,
    has_found_any: bool,
}

fn float_element(value: Value) -> Option<Element> {
    value.ty().element().filter(|element| element.is_float())
}

impl Maker {
    fn of(op: Op) -> Option<Self> {
        let kind = op.kind();
        let can_make = match kind {
            Kind::Load => View::of(op.operand(0)).padding() != Some(Padding::Nan),
            _ => kind.is_arithmetic() || matches!(kind, Kind::Mma | Kind::Gather),
        };
        let result = can_make.then(|| float_element(op.result()))??;
        let operands = op.operands().into_iter().enumerate();
        let operands = operands.filter_map(|(position, operand)| Some((position, float_element(operand)?))).collect();
        Some(Self { kind, result, operands })
    }

    /// The first result that is worse than its operands. An infinity in memory is often a mask, and so is taken as meant.
    fn first_made(&self, inputs: &[Tile], outputs: &Values) -> Option<(usize, Class)> {
        let classes_in =
            |&(operand, element): &(usize, Element)| inputs[operand].iter().map(move |&bits| class(bits, element));
        let excused = match self.kind {
            Kind::Mma => self.operands.iter().flat_map(classes_in).max(),
            Kind::Load | Kind::Gather => Some(Class::Infinite),
            _ => None,
        };
        let is_made = |&(position, made): &(usize, Class)| {
            let passes_it_on =
                |&(operand, element): &(usize, Element)| class(inputs[operand][position], element) >= made;
            made > excused.unwrap_or(Class::Finite)
                && outputs.shadow(0).is_none_or(|origins| origins[position] == 0)
                && (self.kind == Kind::Mma || !self.operands.iter().any(passes_it_on))
        };
        outputs.tiles[0].iter().map(|&bits| class(bits, self.result)).enumerate().find(is_made)
    }
}

impl NonFinite {
    pub fn new(sites: &[Op]) -> Self {
        Self { makers: sites.iter().map(|&op| Maker::of(op)).collect(), has_found_any: false }
    }

    pub fn check(&mut self, site: Site, inputs: &[Tile], outputs: &Values, block: [u32; 3], findings: &mut Findings) {
        let Some(maker) = &self.makers[site] else { return };
        let Some((position, made)) = maker.first_made(inputs, outputs) else { return };
        let what = if made == Class::Nan { "a NaN" } else { "an infinity" };
        let how = match maker.kind {
            Kind::Load | Kind::Gather => format!("reads {what} from memory"),
            Kind::Mma => format!("makes {what}"),
            _ => {
                let show = |&(operand, element): &(usize, Element)| {
                    format!("{:?}", decode(inputs[operand][position], element))
                };
                let operands: Vec<_> = maker.operands.iter().map(show).collect();
                format!(
                    "makes {what} from {}",
                    if operands.is_empty() { "integers".into() } else { operands.join(" and ") }
                )
            }
        };
        let rank = if std::mem::replace(&mut self.has_found_any, true) { "" } else { ". It is the launch's first" };
        let message = format!("in {}, this {} {how}{rank}", block_name(block), maker.kind);
        findings.add(Mistake::NonFinite, [site; 2], |_| message);
        self.makers[site] = None;
    }
}
