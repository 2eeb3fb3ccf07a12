//! When a wgmma must take a copy of an A operand that is in registers.
//!
//! ptxas 13.0 may give the registers of A to a later wgmma although a loop still needs them. So an operand that
//! outlives its wgmma is copied first, by an XOR with a zero that neither LLVM nor ptxas can see through. The simulator
//! cannot show this fault: `test/fixtures/sm_90/held_operand.mlir` does, on a GPU.

use rustc_hash::FxHashSet;
use tilewright_ir::ops::UnitMma;
use tilewright_ir::{Kind, Op, Value};

use crate::analysis::flow;
use crate::hardware::matrix::is_async_mma;

pub fn needs_copy(op: UnitMma) -> bool {
    !dies_at_its_use(op.lhs(), &mut FxHashSet::default()) && !is_held_throughout(op)
}

/// Whether the tile has one use, and nothing needs its registers after that.
fn dies_at_its_use(tile: Value, seen: &mut FxHashSet<Value>) -> bool {
    let [(user, _)] = tile.uses()[..] else { return false };
    let is_used_again_by_loop = flow::is_loop_invariant(tile, user);
    if is_used_again_by_loop {
        return false;
    }
    // A tile that only renames others has their registers, so the same must hold for them.
    let sources = match tile.def() {
        Some(op) if may_only_rename(op) => vec![op.operand(tile.position())],
        Some(op) if !op.kind().is_control_flow() => return writes_new_registers(op),
        _ => flow::sources(tile).into_iter().map(|(op, position)| op.operand(position)).collect(),
    };
    seen.insert(tile) && sources.into_iter().all(|source| dies_at_its_use(source, seen))
}

fn may_only_rename(op: Op) -> bool {
    matches!(op.kind(), Kind::ConvertLayout | Kind::Reshape | Kind::Permute | Kind::MmaWait | Kind::LoadFence)
}

fn writes_new_registers(op: Op) -> bool {
    op.kind().is_arithmetic() || op.kind().is_access() || op.kind() == Kind::Read
}

/// Whether A was read just for a loop whose wgmmas are all in flight at once, and so cannot share registers.
/// The queries of a software-pipelined attention loop are such an operand.
fn is_held_throughout(op: UnitMma) -> bool {
    let body = op.block();
    let mut from_read_on = std::iter::successors(op.lhs().def_of(Kind::Read), |op| op.next());
    let next_mma_or_loop = from_read_on.find(|&op| is_async_mma(op) || op.kind().is_control_flow());
    let is_read_for_loop = op.lhs().uses().len() == 1 && next_mma_or_loop == Some(body.parent());

    let before_first_wait = body.ops().into_iter().take_while(|op| op.kind() != Kind::MmaWait);
    let issued_together = before_first_wait.filter(|&op| is_async_mma(op)).count();
    let issued_in_loop = body.walk().into_iter().filter(|&op| is_async_mma(op)).count();
    is_read_for_loop && issued_together == issued_in_loop
}
