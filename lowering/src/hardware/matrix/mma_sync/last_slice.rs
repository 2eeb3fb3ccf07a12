//! Keeps the tensor cores busy across the barrier with which each iteration of a `cp.async` loop starts.
//!
//! After that barrier every warp waits for its first fragments, all at once. So an mma that only accumulates reads its
//! last slice of K as usual, but multiplies it in the next iteration, during that wait. The order of the sum is the same.
//!
//! ```text
//! last = 0
//! for ...:  barrier;  read 0;  multiply last;  read 1;  multiply 0;  ...  last = read 3;  multiply 2
//! multiply last
//! ```

use tilewright_ir::IntPredicate::{Slt, Ult};
use tilewright_ir::ops::{For, UnitMma};
use tilewright_ir::plan::Unit;
use tilewright_ir::{Kind, Op, Value};

use super::is_double;
use super::slice::{add_product, operands, slice_count};
use crate::hardware::matrix::operands::{LHS, RHS, Slice};
use crate::layout::{Matmul, element_bytes};
use crate::thread::{Thread, register_type};

const WORD_BITS: u32 = 32;

pub fn is_put_off(t: &Thread, op: UnitMma) -> bool {
    op.parent().and_then(Op::cast::<For>).and_then(|counted| mma_to_put_off(t, counted)).is_some_and(|mma| *mma == *op)
}

/// The loop's only mma, if nothing in the loop but that mma itself sees its sum.
fn mma_to_put_off(t: &Thread, counted: For) -> Option<UnitMma> {
    let ops = counted.body().ops();
    let mmas: Vec<_> = ops.iter().filter_map(|op| op.cast::<UnitMma>()).collect();
    let [mma] = mmas[..] else { return None };
    let at = counted.yielded().iter().position(|&value| value == mma.result())?;
    let only_accumulates =
        mma.acc() == counted.carried()[at] && mma.acc().uses().len() == 1 && mma.result().uses().len() == 1;
    let reads_buffers = [LHS, RHS].into_iter().all(|side| !mma.operand(side).ty().is_tile());
    let is_plain = mma.unit() == Unit::MmaSync && mma.scales().is_empty() && !is_double(Matmul::of(*mma));
    let has_fills = ops.iter().any(|op| op.kind() == Kind::Commit);
    (only_accumulates && reads_buffers && is_plain && has_fills && slice_count(t, mma) > 1).then_some(mma)
}

/// Runs `emit_loop`, with what must come before and after a loop that puts a slice off.
pub fn around_loop(t: &Thread, op: Op, emit_loop: impl FnOnce()) {
    let Some(mma) = op.cast::<For>().and_then(|counted| mma_to_put_off(t, counted)) else { return emit_loop() };
    let counted = For(op);
    for (side, operand) in operands(t, mma).iter().enumerate() {
        let words = operand.layout.register_count() * element_bytes(Matmul::of(*mma).operand(side)) / size_of::<u32>();
        t.open_variable(*mma, side, &vec![t.i32(0); words]);
    }
    emit_loop();

    let at = counted.yielded().iter().position(|&value| value == mma.result()).expect("the loop carries the sum");
    let sum = counted.results()[at];
    // Even adding zeros could change the sign of a zero.
    let has_run =
        t.compare(if counted.is_unsigned() { Ult } else { Slt }, t.one(counted.lower()), t.one(counted.upper()));
    let completed = t.branch(has_run, |has_run| {
        let mut accumulator = t.get(sum).to_vec();
        if has_run {
            add_product(t, mma, slice_count(t, mma) - 1, &take(t, mma), &mut accumulator);
        }
        accumulator
    });
    t.set(sum, completed);
}

pub fn keep(t: &Thread, mma: UnitMma, slices: &[Slice; 2]) {
    for (side, slice) in slices.iter().enumerate() {
        t.write_variable(*mma, side, &t.pack(&slice.values, WORD_BITS));
    }
}

pub fn take(t: &Thread, mma: UnitMma) -> [Slice; 2] {
    let [lhs, rhs] = operands(t, mma);
    let values = |side: usize| -> Vec<Value> {
        t.unpack(&t.read_variable(*mma, side), register_type(Matmul::of(*mma).operand(side)))
    };
    [Slice { layout: lhs.layout, values: values(LHS) }, Slice { layout: rhs.layout, values: values(RHS) }]
}
