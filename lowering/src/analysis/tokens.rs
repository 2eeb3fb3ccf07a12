//! What the token graph says about the order of memory accesses.
//!
//! An access gives a token, and may take one. Only such a chain orders two accesses; their order in the text does not.

use rustc_hash::FxHashSet;
use tilewright_ir::ops::{For, GridDependency};
use tilewright_ir::{Dependency, Kind, Op, Order, Value};

use super::flow;

/// The op that gives a token by its own effect. `None` if the token only stands for others.
pub(super) fn effect_behind(token: Value) -> Option<Op> {
    token.def().filter(|op| !op.kind().is_control_flow() && !matches!(op.kind(), Kind::Join | Kind::Select))
}

/// The tokens that must be available before this one is.
pub(super) fn earlier_tokens(token: Value) -> Vec<Value> {
    match token.def().filter(|op| !op.kind().is_control_flow()) {
        Some(op) => op.operands().into_iter().filter(|operand| operand.ty().is_token()).collect(),
        None => flow::source_values(token),
    }
}

/// The tokens that `step` reaches from `first`, each once. It is lazy, so that a search can stop on a long chain.
fn walk(first: Option<Value>, step: impl Fn(Value) -> Vec<Value>) -> impl Iterator<Item = Value> {
    let mut seen = FxHashSet::default();
    let mut pending = Vec::from_iter(first);
    std::iter::from_fn(move || {
        let token = std::iter::from_fn(|| pending.pop()).find(|&token| seen.insert(token))?;
        pending.extend(step(token));
        Some(token)
    })
}

/// The ops that must complete before this one, directly or through others. In a loop it can be one of them.
pub fn predecessors(op: Op) -> impl Iterator<Item = Op> {
    walk(op.token_operand(), earlier_tokens).filter_map(effect_behind)
}

/// The ops that must wait for this one.
pub fn successors(op: Op) -> impl Iterator<Item = Op> {
    let later_tokens = |token: Value| {
        let passed_on = |(user, position): (Op, usize)| match user.kind().is_control_flow() {
            true => flow::destinations(user, position),
            false => Vec::from_iter(user.token_result()),
        };
        token.uses().into_iter().flat_map(passed_on).collect()
    };
    let users = walk(op.token_result(), later_tokens).flat_map(|token| token.uses());
    users.filter_map(|(user, _)| effect_behind(user.token_result()?))
}

/// A weak load or gather. Two of them never need ordering.
pub fn is_plain_read(op: Op) -> bool {
    matches!(op.kind(), Kind::Load | Kind::Gather) && op.memory_order() == Order::Weak
}

/// A store that neither reads anything back nor releases what came before it. One that updates is relaxed.
pub fn is_plain_write(op: Op) -> bool {
    matches!(op.kind(), Kind::Store | Kind::BulkStore | Kind::Scatter)
        && (op.memory_order() == Order::Weak || op.is_atomic())
}

/// Whether a program can tell nothing of when other blocks run, since it only reads and writes plainly.
pub fn has_only_plain_accesses(entry: Op) -> bool {
    // The effects of an op with regions are those of the ops inside, which the walk visits too.
    let has_own_effect = |op: &Op| op.blocks().is_empty() && !op.has_no_effect();
    let is_harmless =
        |op: Op| is_plain_read(op) || is_plain_write(op) || matches!(op.kind(), Kind::TrapIf | Kind::GridDependency);
    entry.walk().into_iter().filter(has_own_effect).all(is_harmless)
}

/// A wait for earlier grids that every block makes once. Each role can make it for itself.
pub fn is_opening_wait(op: Op) -> bool {
    let is_wait = op.cast::<GridDependency>().is_some_and(|op| op.action() == Dependency::Wait);
    is_wait && op.parent().is_some_and(runs_every_block)
}

fn is_launch(op: Op) -> bool {
    op.cast::<GridDependency>().is_some_and(|op| op.action() == Dependency::Launch)
}

/// Permission for later grids to launch that every block gives, with at most a wait for earlier grids before it.
pub fn is_opening_launch(op: Op) -> bool {
    is_launch(op) && op.parent().is_some_and(runs_every_block) && predecessors(op).all(is_opening_wait)
}

/// Whether an op's body is the whole of a tile block's work: the entry, a role, or the loop over merged blocks.
pub fn runs_every_block(op: Op) -> bool {
    match op.cast::<For>() {
        Some(counted) => counted.lower().def_of(Kind::BlockRange).is_some(),
        None => matches!(op.kind(), Kind::Entry | Kind::Roles),
    }
}

/// Whether a read that is ordered after this op could tell if it ran first, and so needs word from the compute warps.
pub(super) fn holds_reads_back(op: Op) -> bool {
    !is_plain_read(op) && !is_opening_wait(op) && !is_launch(op)
}

/// Whether a read may happen as early as the start of the kernel, or else the [opening wait](is_opening_wait) that it
/// follows.
pub fn may_run_early(op: Op) -> bool {
    is_plain_read(op) && !predecessors(op).any(holds_reads_back)
}

/// Whether a read may also happen late, or twice: nothing is ordered after it either.
pub fn is_unordered(op: Op) -> bool {
    !op.token_result().is_some_and(|token| token.is_used()) && may_run_early(op)
}

/// How early a read can start that follows a write, an acquire or some other effect.
pub struct Fence {
    /// The read, or the outermost loop or branch around it that holds none of those effects.
    pub before: Op,
    /// The tokens from outside that op for which the read waits.
    pub tokens: Vec<Value>,
}

impl Fence {
    /// `None` for a read that [may run early](may_run_early).
    pub fn of(read: Op) -> Option<Self> {
        if may_run_early(read) {
            return None;
        }
        let mut fence = Self { before: read, tokens: Vec::from_iter(read.token_operand()) };
        for outer in read.ancestry().skip(1).take_while(|outer| outer.kind().is_control_flow()) {
            let within = |token: Value| if outer.encloses(token) { earlier_tokens(token) } else { Vec::new() };
            let mut tokens = Vec::new();
            for token in walk(read.token_operand(), within) {
                if !outer.encloses(token) {
                    tokens.push(token);
                } else if effect_behind(token).is_some_and(holds_reads_back) {
                    return Some(fence);
                }
            }
            fence = Self { before: outer, tokens };
        }
        Some(fence)
    }
}

/// Whether the op's result addresses the same array as its first operand.
pub(super) fn derives_address(op: Op) -> bool {
    use Kind::*;
    matches!(op.kind(), View | Assume | Offset | Splat | Reshape | Broadcast | ConvertLayout)
}

/// The pointer from which a view or a tile of pointers was made.
pub fn array_of(address: Value) -> Value {
    match address.def() {
        Some(op) if derives_address(op) => array_of(op.operand(0)),
        _ => address,
    }
}

pub(super) fn may_write(op: Op) -> bool {
    use Kind::*;
    matches!(op.kind(), Store | BulkStore | Scatter | Atomic | CompareExchange | Multimem)
}

/// Whether the program stores through an address made from this one. Front ends update in place with no token.
pub fn is_stored_to(address: Value) -> bool {
    let stores_through_it = |user: Op| may_write(user) || derives_address(user) && is_stored_to(user.result());
    // An address is always an op's first operand.
    address.uses().into_iter().any(|(user, position)| position == 0 && stores_through_it(user))
}
