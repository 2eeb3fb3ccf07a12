//! Turns a bounds check around a loop's whole body into the loop's own bound. Only then can its loads be prefetched.
//!
//! ```text
//! for i in 0..rows_per_block:                  for i in 0..min(rows_per_block, rows - first):
//!   if first + i < rows: body(i)        =>       body(i)
//! ```
//!
//! Integers wrap around, so a position that has passed its limit may come below it again. Unless the ranges rule that
//! out, the loop stands in a `while` loop, which runs it once more after each wrap. The planner takes such an outer
//! loop for a persistent kernel's, and would no longer merge blocks. So a kernel with mmas keeps its branch in that case:
//! a load warp can prefetch under it.

use tilewright_ir::IntPredicate::{Sge, Sgt, Sle, Slt};
use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{CmpI, Condition, Entry, For, If, While};
use tilewright_ir::{Block, Builder, Kind, Mapping, Op, Value};

use super::unroll::constant_iterations;
use crate::analysis::ranges::{self, Range, Ranges};
use crate::analysis::slice::{self, Slice, mapped};
use crate::analysis::{flow, tokens};
use crate::decision::{Choice, Decision};
use crate::{Target, rewrite};

/// The most additions and multiplications between the counter and the position.
const MOST_TERMS: usize = 4;

/// A branch that does a loop's work while `position < limit`, or `<=`, and otherwise changes nothing.
struct Guard {
    counted: For,
    branch: If,
    work: Block,
    position: Value,
    limit: Value,
    is_inclusive: bool,
    /// What each iteration adds to the position, if that is not 1. It is positive.
    stride: Option<Value>,
    /// The loop's ops that compute the position and the limit.
    slice: Slice,
}

pub fn move_into_bounds(entry: Entry, target: &Target) {
    let has_mmas = !rewrite::all_of(entry, Kind::Mma).is_empty();
    for counted in rewrite::all_of(entry, Kind::For).into_iter().map(For) {
        let Some(guard) = may_change(counted, target).then(|| Guard::of(counted)).flatten() else { continue };
        let may_wrap = Ranges::default().of(guard.position).max == Range::of_type(guard.position.ty()).max;
        match (may_wrap, has_mmas) {
            (false, _) => _ = guard.shorten(&Builder::before(*counted), counted.lower()),
            (true, false) => guard.shorten_between_wraps(),
            (true, true) => continue,
        }
        Decision::choose(Choice::BoundLoop).record(guard.branch.loc());
        guard.remove_branch();
    }
}

fn may_change(counted: For, target: &Target) -> bool {
    counted.step().as_integer() == Some(1)
        && !counted.is_unsigned()
        && constant_iterations(counted).is_none_or(|iterations| iterations > 1)
        && target.hint(*counted, Hint::Unroll).is_none()
        && flow::is_innermost_loop(*counted)
}

impl Guard {
    fn of(counted: For) -> Option<Self> {
        let branch = counted.body().ops().into_iter().find_map(Op::cast::<If>)?;
        let comparison = CmpI(branch.condition().def_of(Kind::CmpI)?);
        let (lhs, rhs) = (comparison.lhs(), comparison.rhs());
        let slice = Slice::of_values(*counted, vec![lhs, rhs]);
        let can_run_early = |&op: &Op| slice::is_uniform(op) && !slice::may_fault(op) && op.kind() != Kind::Assume;
        if !slice.ops.iter().all(can_run_early) || counted.carried().iter().any(|it| slice.values.contains(it)) {
            return None;
        }

        let is_lhs_position = !is_invariant(counted, lhs);
        let (position, limit) = if is_lhs_position { (lhs, rhs) } else { (rhs, lhs) };
        // Whether the comparison holds below the limit, and whether it holds at the limit.
        let (holds_below, holds_at) = match comparison.predicate() {
            Slt => (is_lhs_position, false),
            Sle => (is_lhs_position, true),
            Sgt => (!is_lhs_position, false),
            Sge => (!is_lhs_position, true),
            _ => return None,
        };
        let (then, otherwise) = (Some(branch.body()), branch.otherwise());
        let (work, rest) = if holds_below { (then?, otherwise) } else { (otherwise?, then) };

        let reads_tile = |op: Op| tokens::is_plain_read(op) && op.result().ty().size() > 1;
        if !is_invariant(counted, limit) || !work.ops().into_iter().any(reads_tile) || !is_idle(counted, branch, rest) {
            return None;
        }
        let stride = stride_of(counted, position)?;
        Some(Self { counted, branch, work, position, limit, is_inclusive: holds_below == holds_at, stride, slice })
    }

    /// Makes the loop run from `start` for as long as the guard holds. If the loop is not empty, this gives the counter
    /// at which the position next wraps around, or else the upper bound.
    fn shorten(&self, b: &Builder, start: Value) -> Value {
        let counted = self.counted;
        let (lower, upper) = (counted.lower(), counted.upper());
        let mut at_start = Mapping::from_iter([(counted.counter(), start)]);
        self.slice.copy_block(b, counted.body(), &mut at_start);
        let (position, limit) = (mapped(&at_start, self.position), mapped(&at_start, self.limit));
        let int = |value: i64| b.int_like(start, value);

        // The differences are unsigned numbers, so none of them overflows.
        let later_iterations = b.sub(b.sub(upper, start), int(1));
        let end_at = |last_position: Value| {
            let distance = b.sub(last_position, position);
            let strides = self.stride.map_or(distance, |it| b.binary(Kind::DivUI, distance, mapped(&at_start, it)));
            b.add(b.add(start, b.binary(Kind::MinUI, strides, later_iterations)), int(1))
        };
        let (is_within, last_position) = if self.is_inclusive { (Sle, limit) } else { (Slt, b.sub(limit, int(1))) };
        let runs = b.and(b.compare(is_within, position, limit), rewrite::is_in_range(b, counted, start));
        let end = b.select(runs, end_at(last_position), start);
        let next_wrap = end_at(int(Range::of_type(position.ty()).max as i64));

        // The old bounds change nothing here, but they keep the counter's range known.
        let bounds = vec![b.binary(Kind::MaxSI, start, lower), b.binary(Kind::MinSI, end, upper), counted.step()];
        counted.set_operands(&[bounds, counted.inits()].concat());
        next_wrap
    }

    fn shorten_between_wraps(&self) {
        let counted = self.counted;
        let b = Builder::before(*counted);
        let inits = [vec![counted.lower()], counted.inits()].concat();
        let types: Vec<_> = inits.iter().map(|init| init.ty()).collect();
        let [test, body] = [(); 2].map(|()| Block::new(&types, counted.loc()));
        b.inside(test, || {
            Condition::build(&b, rewrite::is_in_range(&b, counted, test.argument(0)), test.arguments()).done()
        });
        let outer = While::build(&b, inits).region(test).region(body).results(&types);
        counted.results().into_iter().zip(&outer.results()[1..]).for_each(|(old, &new)| old.replace_with(new));

        let end = b.inside(body, || {
            let next_wrap = self.shorten(&b, body.argument(0));
            b.op(Kind::ScfYield, &[vec![next_wrap], counted.results()].concat()).done()
        });
        counted.set_operands(&[&[counted.lower(), counted.upper(), counted.step()], &body.arguments()[1..]].concat());
        counted.move_before(end);
    }

    fn remove_branch(&self) {
        let mut ops = self.work.ops();
        let yielded = ops.pop().expect("a block has a terminator").operands();
        ops.into_iter().for_each(|op| op.move_before(*self.branch));
        self.branch.replace_with(&yielded);
    }
}

/// The value must not be made from anything that the loop carries or loads.
fn is_invariant(counted: For, value: Value) -> bool {
    !Slice::of_values(*counted, vec![value]).values.contains(&counted.counter())
}

/// Whether an iteration that takes this arm of the branch has no effect, and passes on what it was given.
fn is_idle(counted: For, branch: If, arm: Option<Block>) -> bool {
    let mut ops = [counted.body().ops(), arm.map_or(Vec::new(), Block::ops)].concat();
    ops.retain(|&op| op != *branch && op.kind() != Kind::ScfYield);
    let after_arm = |value: Value| match arm {
        Some(arm) if value.def() == Some(*branch) => arm.terminator().operand(value.position()),
        _ => value,
    };
    ops.iter().all(|op| op.blocks().is_empty() && op.has_no_effect())
        && counted.yielded().into_iter().map(after_arm).eq(counted.carried())
}

/// The factor of the counter, if the position is the counter plus invariants, with at most one positive factor.
fn stride_of(counted: For, position: Value) -> Option<Option<Value>> {
    let (mut term, mut stride) = (position, None);
    for _ in 0..=MOST_TERMS {
        if term == counted.counter() {
            return Some(stride);
        }
        let op = term.def().filter(|op| matches!(op.kind(), Kind::AddI | Kind::SubI | Kind::MulI))?;
        let fixed = (0..2).find(|&side| is_invariant(counted, op.operand(side)))?;
        match op.kind() {
            Kind::MulI if stride.is_none() && ranges::is_positive(op.operand(fixed)) => {
                stride = Some(op.operand(fixed))
            }
            Kind::AddI => {}
            Kind::SubI if fixed == 1 => {}
            _ => return None,
        }
        term = op.operand(1 - fixed);
    }
    None
}
