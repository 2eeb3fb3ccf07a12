//! Control flow.

use tilewright_ir::Value;

use crate::thread::Thread;

/// A predicated `trap` with the reason in a comment, which the simulator quotes. `llvm.trap` cannot carry one.
///
/// A GPU only counts a `pmevent` for profilers, while the simulator stops at a marked one as at a trap.
pub fn trap_if(t: &Thread, condition: Value, reason: &str, only_simulated: bool) {
    let instruction = if only_simulated { "pmevent 0; // fault:" } else { "trap; //" };
    let comment = reason.replace(|letter: char| !letter.is_ascii_alphanumeric(), " ");
    t.effect(&format!("@$0 {instruction} {comment}"), &[condition]);
}

/// `.pragma "nounroll"`, at the top of a do-while loop's body.
///
/// An `scf.for` takes a loop annotation instead. That of a do-while ends up on an `llvm.cond_br`, where MLIR 22 stores
/// it as a discardable attribute, and then does not translate it.
pub fn forbid_unrolling(t: &Thread) {
    t.effect(".pragma \"nounroll\";", &[]);
}

/// Uses a value with no instruction, so that LLVM cannot sink its computation to a later place.
pub fn compute_by_now(t: &Thread, value: Value) {
    t.effect("", &[value]);
}
