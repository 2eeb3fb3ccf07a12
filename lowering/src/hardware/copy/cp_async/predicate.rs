//! In a loop of `mma.sync`, fills run under a predicate, not behind a branch.
//!
//! ptxas schedules each basic block alone. Behind a branch, a fill's hundred instructions of addressing would run while
//! the tensor cores stand idle. In the mmas' block they run between the `mma.sync`s, which leave most issue slots free.

use tilewright_ir::ops::{If, UnitMma};
use tilewright_ir::plan::Unit;
use tilewright_ir::{Kind, Op, Value};

use crate::analysis::flow;
use crate::analysis::scheduled::ring_of;
use crate::analysis::slice::may_fault;
use crate::hardware::copy::has_mbarriers;
use crate::thread::Thread;

/// Whether a branch stands beside such an mma, and does nothing but work out addresses and fill.
pub fn is_predicated(branch: If) -> bool {
    use Kind::*;
    let is_fill =
        |op: Op| matches!(op.kind(), Fill | FillGather) && ring_of(op).is_some_and(|ring| !has_mbarriers(ring));
    let may_always_run = |op: Op| {
        let is_plain = matches!(op.kind(), Constant | Splat | Iota | Broadcast | Reshape | View | Join | ScfYield);
        is_plain || flow::is_pointwise(op.kind()) && !may_fault(op)
    };
    let ops = branch.body().ops();
    ops.iter().any(|&op| is_fill(op))
        && ops.iter().all(|&op| is_fill(op) || may_always_run(op))
        && branch.otherwise().is_none_or(|arm| arm.ops().into_iter().all(may_always_run))
        && branch.block().ops().into_iter().any(takes_issue_slots)
}

fn takes_issue_slots(op: Op) -> bool {
    op.cast::<UnitMma>().is_some_and(|mma| matches!(mma.unit(), Unit::MmaSync | Unit::Fma))
}

/// Runs both arms of such a branch, and selects the results.
pub fn emit_branch(t: &Thread, branch: If) {
    let if_taken = t.inline(branch.body(), &[]);
    let if_not_taken = branch.otherwise().map_or(Vec::new(), |arm| t.inline(arm, &[]));
    let condition = t.one(branch.condition());
    let results: Vec<_> =
        if_taken.into_iter().zip(if_not_taken).map(|(yes, no)| t.select(condition, yes, no)).collect();
    t.bind(&branch.results(), &results);
}

/// The condition that a fill must apply for itself, since its branch does not.
pub fn of_fill(t: &Thread, fill: Op) -> Option<Value> {
    let branch = fill.parent()?.cast::<If>().filter(|&branch| is_predicated(branch))?;
    Some(t.one(branch.condition()))
}
