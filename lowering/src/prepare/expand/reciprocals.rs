//! Divides by multiplying, where a loop divides scalars by a number that it does not change.
//!
//! The GPU has no integer division. ptxas makes one from a float reciprocal, in a chain of some 250 cycles, and leaves
//! all of that in the loop. With `m = (2^32 - 1) / d` worked out beforehand, the high half of `n * m` is the quotient or
//! one less, and the remainder tells which.

use tilewright_ir::IntPredicate::Uge;
use tilewright_ir::ops::Entry;
use tilewright_ir::{Builder, Element, Kind, Op};

use crate::analysis::flow;

pub fn replace_divisions(entry: Entry) {
    for op in entry.walk().into_iter().filter(|&op| has_invariant_divisor(op)) {
        let (b, dividend, divisor) = (Builder::before(op), op.operand(0), op.operand(1));
        let ahead = Builder::before(flow::enclosing_loops(op).next().expect("the division is in a loop"));
        ahead.set_loc(op.loc());
        // The division may never run, so this one must not be by zero.
        let reciprocal = ahead.binary(Kind::DivUI, ahead.i32(-1), ahead.binary(Kind::MaxUI, divisor, ahead.i32(1)));

        let estimate = b.op(Kind::MulUIExtended, &[dividend, reciprocal]).results(&[dividend.ty(); 2]).results()[1];
        let left_over = b.sub(dividend, b.mul(estimate, divisor));
        let is_short = b.compare(Uge, left_over, divisor);
        op.result().replace_with(match op.kind() {
            Kind::DivUI => b.select(is_short, b.add(estimate, b.i32(1)), estimate),
            _ => b.select(is_short, b.sub(left_over, divisor), left_over),
        });
    }
}

fn has_invariant_divisor(op: Op) -> bool {
    matches!(op.kind(), Kind::DivUI | Kind::RemUI)
        && op.result().ty() == op.ctx().number(Element::I32)
        && op.operand(1).as_constant().is_none()
        && flow::enclosing_loops(op).next().is_some_and(|it| it.encloses(op.operand(0)) && !it.encloses(op.operand(1)))
}
