//! Loops and branches, over the words of the tiles that they carry.

use tilewright_ir::IntPredicate::{Slt, Ugt, Ult};
use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{Condition, For, If, While};
use tilewright_ir::{Block, Kind, Op, Value};

use crate::hardware::matrix::fma;
use crate::thread::{Thread, inline_ptx};

pub fn any_loop(t: &Thread, op: Op) {
    match op.cast::<For>() {
        Some(counted) if counted.step().as_integer() == Some(1) => unit_step_loop(t, counted),
        Some(counted) => strided_loop(t, counted),
        None => while_loop(t, While(op)),
    }
}

fn hint_forbids_unrolling(t: &Thread, op: For) -> bool {
    t.target.hint(*op, Hint::Unroll) == Some(1)
}

/// The words of the tiles that enter or leave a loop, which the matrix unit that accumulates into one may want copied.
fn words_at_edge(t: &Thread, op: For, tiles: &[Value]) -> Vec<Value> {
    let mut words = Vec::new();
    for (&tile, yielded) in tiles.iter().zip(op.yielded()) {
        words.extend(fma::emit::copy_at_loop_edge(t, yielded, t.flatten(&[tile])));
    }
    words
}

/// The vector that a packed word was made from, or else the word.
///
/// A loop carries that vector. If it carried the word, LLVM would move the casts into the loop's header, which then
/// grows too long to be rotated. In attention, LLVM then rescales the accumulator before the first mma is issued,
/// instead of while it runs.
fn before_packing(word: Value) -> Value {
    let source = word.def_of(Kind::LlvmBitcast).map(|cast| cast.operand(0));
    source.filter(|source| source.ty().representation().is_none()).unwrap_or(word)
}

/// These words as the types of `models`.
fn cast_like(t: &Thread, words: &[Value], models: &[Value]) -> Vec<Value> {
    words.iter().zip(models).map(|(&word, model)| t.reinterpret(word, model.ty())).collect()
}

fn unit_step_loop(t: &Thread, op: For) {
    let bounds = [op.lower(), op.upper(), op.step()].map(|bound| t.one(bound));
    let words = words_at_edge(t, op, &op.inits());
    let inits: Vec<Value> = words.iter().copied().map(before_packing).collect();
    let emitted = t.counted_loop(bounds, &inits, |counter, carried| {
        let arguments = [vec![counter], cast_like(t, carried, &words)].concat();
        cast_like(t, &t.inline(op.body(), &arguments), &inits)
    });
    emitted.set(For::UNSIGNED, op.is_unsigned());
    if hint_forbids_unrolling(t, op) {
        t.forbid_unrolling(*emitted);
    }

    t.bind(&op.results(), &cast_like(t, &emitted.results(), &words));
    let results = words_at_edge(t, op, &op.results());
    t.bind(&op.results(), &results);
}

/// The last step may wrap the counter around, so this loop tests the distance that is left instead:
///
/// ```text
/// if lower < upper { do { body } while (upper - counter > step), adding step to the counter }
/// ```
fn strided_loop(t: &Thread, op: For) {
    let [lower, upper, step] = [op.lower(), op.upper(), op.step()].map(|bound| t.one(bound));
    let inits = t.flatten(&op.inits());
    let iteration = |arguments: &[Value]| {
        if hint_forbids_unrolling(t, op) {
            inline_ptx::control::forbid_unrolling(t);
        }
        let counter = arguments[0];
        let goes_on = t.compare(Ugt, t.sub(upper, counter), step);
        let mut next = vec![t.add(counter, step)];
        next.extend(t.inline(op.body(), arguments));
        (goes_on, next)
    };
    let has_iterations = t.compare(if op.is_unsigned() { Ult } else { Slt }, lower, upper);
    let results = t.branch(has_iterations, |runs| {
        if !runs {
            return inits.clone();
        }
        let finals = t.repeat(&[&[lower], &inits[..]].concat(), iteration);
        finals[1..].to_vec()
    });
    t.bind(&op.results(), &results);
}

fn while_loop(t: &Thread, op: While) {
    let inits = t.flatten(&op.inits());
    let result_types = t.flat_types(&op.results());

    let before = Block::new(&t.flat_types(&op.inits()), op.loc());
    t.inside(before, || {
        // `scf.condition` takes the condition, and then the values that go on.
        let operands = t.inline(op.before(), &before.arguments());
        Condition::build(t, operands[0], operands[1..].to_vec()).done();
    });
    let (after, _) = t.block(&result_types, Kind::ScfYield, |arguments| t.inline(op.after(), arguments));

    let emitted = While::build(t, inits).region(before).region(after).results(&result_types);
    t.bind(&op.results(), &emitted.results());
}

pub fn branch(t: &Thread, op: If) {
    let results = t.branch(t.one(op.condition()), |is_then| {
        let arm = if is_then { Some(op.body()) } else { op.otherwise() };
        arm.map_or(Vec::new(), |block| t.inline(block, &[]))
    });
    t.bind(&op.results(), &results);
}
