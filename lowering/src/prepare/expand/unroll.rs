//! Unrolls loops that have an `unroll` hint, and loops that only walk through an array of scalars. For a factor of 4:
//!
//! ```text
//! for i in 0..n: body(i)          for round in 0..n / 4: body(4 * round); ...; body(4 * round + 3)
//!                                 for i in n / 4 * 4..n: body(i)
//! ```
//!
//! Where the bounds are constants, `canonicalize` then removes a loop that has one iteration or none.

use tilewright_ir::hints::{Hint, Hints, UNROLL_FULLY};
use tilewright_ir::ops::For;
use tilewright_ir::{Builder, IntPredicate, Kind, Mapping, Op, Value};

use crate::analysis::reads::Reads;
use crate::analysis::slice::{self, Slice, mapped};
use crate::analysis::tokens;
use crate::decision::{Choice, Decision, Reason};
use crate::rewrite;
use crate::target::Target;

/// Unrolling stops short of this many ops, so that a hint cannot make compiling endless.
pub const MOST_UNROLLED_OPS: usize = 2048;

/// The iterations of a scalar loop whose loads then wait for memory together, and the most ops in such a loop.
const SCALAR_FACTOR: usize = 8;
const MOST_SCALAR_OPS: usize = 96;

pub fn apply(counted: For, target: &Target, reads: &Reads) {
    let (factor, decision) = match target.hint(*counted, Hint::Unroll) {
        Some(hint) => choose_factor(counted, hint),
        None if walks_through_scalars(counted, reads) => {
            (SCALAR_FACTOR, Decision::choose(Choice::UnrollScalars { factor: SCALAR_FACTOR }))
        }
        None => return,
    };
    decision.record(counted.loc());
    if factor > 1 {
        unroll(counted, factor);
    }
}

/// Whether a loop has no tiles and no effects, and reads from places that its earlier iterations do not decide. A search
/// for a block's group or expert is such a loop. ptxas leaves it rolled, and each iteration then waits for its load.
fn walks_through_scalars(counted: For, reads: &Reads) -> bool {
    let ops = counted.walk();
    let is_scalar_work = |&op: &Op| match op.kind() {
        Kind::Load | Kind::Gather => op.result().ty().size() == 1 && reads.is_unordered(op),
        Kind::If | Kind::ScfYield => true,
        _ => slice::is_uniform(op),
    };
    let can_run_ahead = |op: Op| {
        tokens::is_plain_read(op) && {
            let addressing = Slice::of_values(*counted, op.operands());
            !counted.carried().iter().any(|carried| addressing.values.contains(carried))
        }
    };
    ops.len() <= MOST_SCALAR_OPS
        && constant_iterations(counted).is_none_or(|iterations| iterations >= SCALAR_FACTOR)
        && largest_factor(counted).0 >= SCALAR_FACTOR
        && ops.iter().all(is_scalar_work)
        && counted.body().ops().into_iter().any(can_run_ahead)
}

/// A factor of 1 leaves the loop as it is.
fn choose_factor(counted: For, hint: usize) -> (usize, Decision) {
    let declined = |reason| (1, Decision::decline_hint(Hint::Unroll, hint, reason));
    let wanted = if hint as i64 == UNROLL_FULLY {
        match constant_iterations(counted) {
            None => return declined(Reason::UnknownIterations),
            Some(0 | 1) => return declined(Reason::TooFewIterations),
            Some(iterations) => iterations,
        }
    } else {
        hint
    };

    let (most, limit) = largest_factor(counted);
    if wanted == 1 || wanted <= most {
        (wanted, Decision::honour_hint(Hint::Unroll, hint))
    } else if most > 1 {
        (most, Decision::follow_hint(Hint::Unroll, hint, most, limit))
    } else {
        declined(limit)
    }
}

pub fn constant_iterations(counted: For) -> Option<usize> {
    let lower = counted.lower().as_integer()?;
    let upper = counted.upper().as_integer()?;
    let step = counted.step().as_integer()?.max(1);
    let distance = if lower < upper { upper.abs_diff(lower) } else { 0 };
    Some(distance.div_ceil(step as u64) as usize)
}

/// The largest factor that the loop can take, and why it can take no more.
fn largest_factor(counted: For) -> (usize, Reason) {
    let most_by_length = MOST_UNROLLED_OPS / counted.walk().len();
    // The factor becomes a positive constant of the counter's type.
    let counter_bits = counted.counter().ty().element().map_or(8, |element| element.bits());
    let most_by_counter = (1 << (counter_bits - 1)) - 1;
    if most_by_counter < most_by_length {
        (most_by_counter, Reason::CounterTooNarrow)
    } else {
        (most_by_length, Reason::LoopTooLong)
    }
}

/// Puts a loop of `factor` iterations at a time before the loop, which is left with the remainder.
fn unroll(counted: For, factor: usize) {
    let b = Builder::before(*counted);
    let lower = counted.lower();
    let upper = counted.upper();
    let step = counted.step();
    let int = |value: usize| b.int_like(step, value as i64);

    let iterations = b.binary(Kind::CeilDivUI, b.sub(upper, lower), step);
    let runs_at_all = rewrite::is_in_range(&b, counted, lower);
    let rounds = b.select(runs_at_all, b.binary(Kind::DivUI, iterations, int(factor)), int(0));
    let counter_at = |round: Value, copy: usize| {
        let iteration = b.add(b.mul(round, int(factor)), int(copy));
        b.add(lower, b.mul(iteration, step))
    };
    let unrolled = b.counted_loop([int(0), rounds, int(1)], &counted.inits(), |round, carried| {
        let mut carried = carried.to_vec();
        for copy in 0..factor {
            carried = copy_iteration(&b, counted, counter_at(round, copy), &carried);
        }
        carried
    });

    // If no iteration remains, the counter after the last one may have wrapped around.
    let none_remains = b.compare(IntPredicate::Eq, b.mul(rounds, int(factor)), iterations);
    let resume_at = b.select(none_remains, upper, counter_at(rounds, 0));
    counted.set_operands(&[vec![resume_at, upper, step], unrolled.results()].concat());
    Hints::default().attach_to(*counted);
}

/// Builds one iteration of the loop's body, and gives what it yields.
fn copy_iteration(b: &Builder, counted: For, counter: Value, carried: &[Value]) -> Vec<Value> {
    let mut mapping = Mapping::default();
    mapping.insert(counted.counter(), counter);
    mapping.extend(counted.carried().into_iter().zip(carried.iter().copied()));
    for op in counted.body().ops().into_iter().filter(|op| op.kind() != Kind::ScfYield) {
        b.copy(op, &mut mapping);
    }
    counted.yielded().into_iter().map(|value| mapped(&mapping, value)).collect()
}
