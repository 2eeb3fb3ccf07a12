//! An mma by `mma.sync`: each warp reads a thin slice of both operands, uses it up, and moves on along K.

use tilewright_ir::Value;
use tilewright_ir::ops::UnitMma;

use super::last_slice;
use super::slice::{add_product, operands, slice_count};
use crate::thread::Thread;

/// Gives the registers of the result.
pub fn mma(t: &Thread, op: UnitMma) -> Vec<Value> {
    let mut accumulator = t.get(op.acc()).to_vec();
    let operands = operands(t, op);
    let count = slice_count(t, op);
    let puts_last_off = last_slice::is_put_off(t, op);
    for number in 0..count {
        let slices = operands.each_ref().map(|operand| operand.slice(t, number, None));
        if number == 0 && puts_last_off {
            add_product(t, op, count - 1, &last_slice::take(t, op), &mut accumulator);
        }
        if number == count - 1 && puts_last_off {
            last_slice::keep(t, op, &slices);
        } else {
            add_product(t, op, number, &slices, &mut accumulator);
        }
    }
    accumulator
}
