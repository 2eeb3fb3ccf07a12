//! Accesses through tiles of pointers.

use tilewright_ir::ops::{Atomic, CompareExchange, Gather, Multimem, Scatter};
use tilewright_ir::{Element, Function, Kind, Op, Update, Value};

use super::float::Arithmetic;
use super::{Meaning, coordinates, token};
use crate::Tile;
use crate::memory::Place;
use crate::number::{signed, truncate, unspecified};

/// Every such op reads each addressed element, gives it as the result, and may write a new one.
/// The fields are positions among the operands, of which the first is the pointers.
#[derive(Clone, Copy)]
pub struct Access {
    pub mask: Option<usize>,
    /// The result where the mask is false.
    pub fallback: Option<usize>,
    /// What is written, or combined with the old element.
    pub tile: Option<usize>,
    /// The write happens only where the old element is this.
    pub expected: Option<usize>,
    update: Update,
    pub element: Element,
}

impl Access {
    pub fn of(op: Op) -> Self {
        let (mask, fallback, tile, expected, update) = match op.kind() {
            Kind::Gather => (Gather(op).mask(), Gather(op).other(), None, None, None),
            Kind::Scatter => (Scatter(op).mask(), None, Some(Scatter(op).tile()), None, None),
            Kind::Atomic => (Atomic(op).mask(), None, Some(Atomic(op).tile()), None, Some(Atomic(op).update())),
            Kind::CompareExchange => {
                let op = CompareExchange(op);
                (op.mask(), Some(op.expected()), Some(op.tile()), Some(op.expected()), None)
            }
            // With one device, a multicast address has one copy behind it.
            Kind::Multimem => (Multimem(op).mask(), None, Multimem(op).tile(), None, Multimem(op).update()),
            kind => unreachable!("{kind} goes through a view"),
        };
        let position = |value: Option<Value>| op.operands().into_iter().position(|operand| Some(operand) == value);
        let [mask, fallback, tile, expected] = [mask, fallback, tile, expected].map(position);
        let element = op.operand(0).ty().pointee().and_then(|ty| ty.representation()).expect("pointers are verified");
        Self { mask, fallback, tile, expected, update: update.unwrap_or(Update::Exchange), element }
    }

    /// Whether the mask lets this element be accessed.
    pub fn is_active(self, operands: &[Tile], position: usize) -> bool {
        self.mask.is_none_or(|mask| operands[mask][position] != 0)
    }

    pub(super) fn meaning(self, op: Op) -> Meaning {
        let positions = [self.mask, self.fallback, self.tile, self.expected];
        let (shape, gives_tile) = (op.operand(0).ty().shape(), op.results().len() > 1);
        let Self { update, element, .. } = self;
        Box::new(move |world, inputs| {
            let mut results = Vec::with_capacity(inputs[0].len());
            for (i, &address) in inputs[0].iter().enumerate() {
                let [mask, fallback, tile, expected] = positions.map(|position| Some(inputs[position?][i]));
                if mask == Some(0) {
                    results.push(fallback.unwrap_or(unspecified(element)));
                    continue;
                }
                let place = Place::at(address, element);
                let old = world.memory.read(place);
                let old = old.map_err(|fault| format!("element {:?}: {fault}", coordinates(i, &shape)))?;
                if let Some(bits) = tile.filter(|_| expected.is_none_or(|expected| expected == old)) {
                    world.memory.write(place, updated(update, old, bits, element))?;
                }
                results.push(old);
            }
            Ok(if gives_tile { vec![results.into(), token()] } else { vec![token()] })
        })
    }
}

pub fn updated(update: Update, old: u64, new: u64, element: Element) -> u64 {
    let float = |function| Arithmetic::plain(element).apply(function, [old, new, 0]);
    match update {
        Update::Exchange => new,
        Update::Add if element.is_float() => float(Function::Add),
        Update::Max if element.is_float() => float(Function::Maxnum),
        Update::Min if element.is_float() => float(Function::Minnum),
        Update::Add => truncate(old.wrapping_add(new), element),
        Update::Max => std::cmp::max_by_key(old, new, |&bits| signed(bits, element)),
        Update::Min => std::cmp::min_by_key(old, new, |&bits| signed(bits, element)),
        Update::Umax => old.max(new),
        Update::Umin => old.min(new),
        Update::And => old & new,
        Update::Or => old | new,
        Update::Xor => old ^ new,
    }
}
