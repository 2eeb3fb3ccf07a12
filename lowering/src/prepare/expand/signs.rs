//! Simplifies integer ops whose operands are known to lie in some range.
//!
//! Front ends write Python's `//` and `%` as a signed division and a correction for negative operands. Indices are rarely
//! negative, and an unsigned division takes half the instructions. By a power of two it is one shift or mask.

use tilewright_ir::ops::{CmpI, Entry};
use tilewright_ir::{Builder, Kind};

use crate::analysis::ranges::Ranges;

pub fn simplify(entry: Entry) {
    let mut ranges = Ranges::default();
    // The old ops stay until the pass prunes them, since `ranges` knows values by their addresses.
    for op in entry.walk().into_iter().filter(|op| op.kind().is_arithmetic()) {
        ranges.of(op.result());
        let b = Builder::before(op);
        let simpler = match unsigned_form(op.kind()) {
            Some(kind) if op.operands().into_iter().all(|operand| ranges.of(operand).min >= 0) => {
                Some(b.binary(kind, op.operand(0), op.operand(1)))
            }
            _ => {
                op.cast::<CmpI>().and_then(|it| ranges.answer(it)).map(|answer| b.bits(op.result().ty(), answer.into()))
            }
        };
        if let Some(simpler) = simpler {
            op.result().replace_with(simpler);
        }
    }
}

fn unsigned_form(kind: Kind) -> Option<Kind> {
    match kind {
        Kind::DivSI | Kind::FloorDivSI => Some(Kind::DivUI),
        Kind::CeilDivSI => Some(Kind::CeilDivUI),
        Kind::RemSI => Some(Kind::RemUI),
        _ => None,
    }
}
