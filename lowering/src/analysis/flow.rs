//! How values pass through structured control flow, and which tiles can be made anywhere.
//!
//! ```text
//! %result = scf.for ... iter_args(%carried = %init) { ... scf.yield %next }
//! ```
//!
//! Here `%init` and `%next` are the [`sources`] of both `%carried` and `%result`, which are their [`destinations`].

use rustc_hash::FxHashSet;
use tilewright_ir::ops::{Entry, For, Mma, While};
use tilewright_ir::{Element, Kind, Op, Value};

use crate::layout::{BitMap, dim_mask};

/// The operands of `scf.for` that come before its initial values: the lower bound, the upper bound and the step.
const FOR_BOUNDS: usize = 3;

/// The op that gives this result, or whose region has this block argument.
pub fn owner(value: Value) -> Op {
    value.def().unwrap_or_else(|| value.block().parent())
}

/// The operands, as (op, position), that can become this block argument or result of a loop or branch.
pub fn sources(value: Value) -> Vec<(Op, usize)> {
    let owner = owner(value);
    let position = value.position();
    let is_argument = value.def().is_none();
    match owner.kind() {
        Kind::For if value == For(owner).counter() => Vec::new(),
        Kind::For => {
            let carried = if is_argument { position - 1 } else { position };
            vec![(owner, FOR_BOUNDS + carried), (owner.body().terminator(), carried)]
        }
        Kind::If => owner.blocks().into_iter().map(|block| (block.terminator(), position)).collect(),
        Kind::While if is_argument && value.block() == While(owner).before() => {
            vec![(owner, position), (While(owner).after().terminator(), position)]
        }
        // The first operand of `scf.condition` is the condition itself.
        Kind::While => vec![(*While(owner).test(), 1 + position)],
        _ => Vec::new(),
    }
}

/// The values of the operands that [`sources`] gives.
pub fn source_values(value: Value) -> Vec<Value> {
    sources(value).into_iter().map(|(op, position)| op.operand(position)).collect()
}

/// The block arguments and results that this operand of a loop, branch or terminator can become.
pub fn destinations(user: Op, position: usize) -> Vec<Value> {
    let is_terminator = matches!(user.kind(), Kind::ScfYield | Kind::Condition);
    let owner = if is_terminator { user.block().parent() } else { user };
    let carried_by_for = |carried: usize| vec![For(owner).carried()[carried], owner.results()[carried]];
    match (owner.kind(), user.kind()) {
        (Kind::For, Kind::For) if position >= FOR_BOUNDS => carried_by_for(position - FOR_BOUNDS),
        (Kind::For, Kind::ScfYield) => carried_by_for(position),
        (Kind::If, Kind::ScfYield) => vec![owner.results()[position]],
        (Kind::While, Kind::Condition) if position >= 1 => {
            vec![While(owner).after().argument(position - 1), owner.results()[position - 1]]
        }
        (Kind::While, Kind::While | Kind::ScfYield) => vec![While(owner).before().argument(position)],
        _ => Vec::new(),
    }
}

/// The loops around an op, innermost first.
pub fn enclosing_loops(op: Op) -> impl Iterator<Item = Op> {
    op.ancestry().skip(1).filter(|outer| matches!(outer.kind(), Kind::For | Kind::While))
}

/// Whether `user` is in a loop, and `value` is made outside the innermost one.
pub fn is_loop_invariant(value: Value, user: Op) -> bool {
    enclosing_loops(user).next().is_some_and(|innermost| !innermost.encloses(value))
}

/// Whether a loop holds no other.
pub fn is_innermost_loop(op: Op) -> bool {
    op.walk().iter().all(|inner| !matches!(inner.kind(), Kind::For | Kind::While))
}

/// Every value that an op's regions define, however deeply nested.
pub fn values_in(op: Op) -> Vec<Value> {
    let block_arguments = |op: Op| op.blocks().into_iter().flat_map(|block| block.arguments());
    let mut values: Vec<_> = block_arguments(op).collect();
    for inner in op.walk() {
        values.extend(block_arguments(inner));
        values.extend(inner.results());
    }
    values
}

/// Whether an op computes each element from one element of each operand.
pub fn is_pointwise(kind: Kind) -> bool {
    kind.is_arithmetic() || matches!(kind, Kind::Reshape | Kind::Permute | Kind::Broadcast)
}

/// The tiles that are functions of scalars and of their own coordinates, so that any thread can compute any element.
pub fn recomputable(entry: Entry) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    for op in entry.walk() {
        let is_local = is_pointwise(op.kind()) || matches!(op.kind(), Kind::Constant | Kind::Iota | Kind::Splat);
        let is_available = |operand: &Value| !operand.ty().is_tile() || found.contains(operand);
        if is_local && op.operands().iter().all(is_available) {
            found.extend(op.results().into_iter().filter(|result| result.ty().is_tile()));
        }
    }
    found
}

/// The first op that satisfies `wanted`, searching from a tile back through control flow, and through pointwise ops
/// that keep its size.
pub fn find_origin(tile: Value, wanted: impl Fn(Op) -> bool) -> Option<Op> {
    let mut seen = FxHashSet::default();
    let mut pending = vec![tile];
    while let Some(value) = pending.pop() {
        if !value.ty().is_tile() || !seen.insert(value) {
            continue;
        }
        match value.def() {
            Some(op) if wanted(op) => return Some(op),
            Some(op) if is_pointwise(op.kind()) && op.kind() != Kind::Broadcast => pending.extend(op.operands()),
            _ => pending.extend(source_values(value)),
        }
    }
    None
}

/// The values from an mma's left (0) or right (1) operand back to the access that it comes from unchanged. It is empty
/// if the operand is computed.
pub fn loaded_operand(mma: Op, side: usize) -> Vec<Value> {
    let mut tile = mma.operand(side);
    let mut chain = vec![tile];
    while let Some(op) = tile.def() {
        if op.kind().is_access() {
            return chain;
        }
        if !keeps_operand_in_buffer(op) {
            break;
        }
        tile = op.operand(0);
        chain.push(tile);
    }
    Vec::new()
}

/// Each tile of the right [`loaded_operand`], with its dimension that becomes the mma's columns. `None` unless each
/// has one such dimension, and no other use.
pub fn column_dims(mma: Op) -> Option<Vec<(Value, usize)>> {
    let mut columns = *mma.operand(1).ty().shape().last()? as u32 - 1;
    let mut dims = Vec::new();
    for tile in loaded_operand(mma, 1) {
        let shape = tile.ty().shape();
        let dim = (0..shape.len()).find(|&dim| dim_mask(&shape, dim) == columns).filter(|_| tile.uses().len() == 1)?;
        dims.push((tile, dim));
        if let Some(permute) = tile.def_of(Kind::Permute) {
            columns = BitMap::to_source(permute).apply(columns);
        }
    }
    Some(dims)
}

/// The mmas that take an access's tile unchanged, as [`loaded_operand`] means it.
pub fn mmas_fed_by(access: Op) -> Vec<Op> {
    let (mut mmas, mut pending) = (Vec::new(), vec![access.result()]);
    while let Some(tile) = pending.pop() {
        for (user, position) in tile.uses() {
            if user.kind() == Kind::Mma && position < Mma::ACCUMULATOR {
                mmas.push(user);
            } else if keeps_operand_in_buffer(user) {
                pending.push(user.result());
            }
        }
    }
    mmas
}

/// A copy can round to `tf32` on the way, and the tensor cores read a buffer in any order.
pub fn keeps_operand_in_buffer(op: Op) -> bool {
    let rounds_to_tf32 = op.kind() == Kind::Convert && op.result().ty().element() == Some(Element::TF32);
    rounds_to_tf32 || matches!(op.kind(), Kind::Reshape | Kind::Permute)
}

/// [`loaded_operand`] for both sides.
pub fn loaded_operands(mma: Op) -> Vec<Value> {
    [loaded_operand(mma, 0), loaded_operand(mma, 1)].concat()
}
