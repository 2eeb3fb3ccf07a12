//! The asynchronous mmas that are in flight at one point of a block, and the ops that must wait for them.

use tilewright_ir::ops::{Columns, For, Mma, MmaWait, Ring, UnitMma};
use tilewright_ir::{Block, Builder, Kind, Op, Value};

use crate::analysis::scheduled::{buffer_operands, buffer_owner, columns_of, columns_overlap, ring_of};
use crate::analysis::{flow, scratch};
use crate::hardware::copy::has_mbarriers;
use crate::hardware::matrix::is_async_mma;
use crate::hardware::matrix::tcgen05::MOST_IN_FLIGHT;

/// The mma that takes this one's result as its accumulator, if that is the result's only use. The tensor cores run
/// the two in order, so no wait is needed between them.
pub fn continuation(mma: Op) -> Option<Op> {
    let [(user, Mma::ACCUMULATOR)] = mma.results().first()?.uses()[..] else { return None };
    (is_async_mma(user) && user.block() == mma.block()).then_some(user)
}

/// Builds a `sched.mma_wait`, and makes the users of `tiles` take them from it, so that none can move above it.
pub fn build_wait(b: &Builder, tiles: &[Value], pending: usize) {
    let types: Vec<_> = tiles.iter().map(|tile| tile.ty()).collect();
    let wait = MmaWait::build(b, tiles.to_vec(), pending).results(&types);
    for (tile, awaited) in tiles.iter().zip(wait.results()) {
        tile.replace_with(awaited);
    }
    // The wait was one of those users.
    wait.set_operands(tiles);
}

/// Oldest first.
#[derive(Default)]
pub struct InFlight(Vec<IssuedMma>);

impl InFlight {
    pub fn issue(&mut self, mma: Op) {
        self.0.push(IssuedMma::of(mma));
    }

    /// Puts a wait before `op` if it conflicts with an mma in flight.
    pub fn wait_for_conflicts(&mut self, op: Op) {
        if self.0.is_empty() {
            return;
        }
        let demands = Demands::of(op);
        let needs_an_mbarrier = op.kind() == Kind::TensorMma && self.0.len() == MOST_IN_FLIGHT;
        let latest = self.0.iter().rposition(|mma| mma.conflicts_with(&demands));
        let Some(latest) = latest.or(needs_an_mbarrier.then_some(0)) else { return };
        let count = self.count_with_continuations(latest + 1);
        let completed: Vec<_> = self.0.drain(..count).collect();

        // A result that another of these mmas has accumulated onto no longer exists.
        let is_overwritten = |mma: &IssuedMma| completed.iter().any(|later| mma.continuation == Some(later.op));
        let results: Vec<_> =
            completed.iter().filter(|mma| !is_overwritten(mma)).flat_map(|mma| mma.op.results()).collect();
        build_wait(&Builder::before(op), &results, self.0.len());
    }

    /// How many mmas to complete, if the oldest `required` must be. A chain of mmas shares its accumulator's
    /// registers, which are in use until the last of them that has been issued is complete.
    fn count_with_continuations(&self, required: usize) -> usize {
        let mut count = required;
        for (position, mma) in self.0.iter().enumerate().skip(required) {
            if self.0[..count].iter().any(|earlier| earlier.continuation == Some(mma.op)) {
                count = position + 1;
            }
        }
        count
    }
}

/// What an op, with all that is inside it, asks of the mmas in flight.
struct Demands {
    op: Op,
    /// Whether nothing at all may be in flight.
    needs_all_complete: bool,
    takes_shared_memory: bool,
    operands: Vec<Value>,
    results: Vec<Value>,
    /// The rings that it fills or waits for.
    rings: Vec<Op>,
    /// The ops that use tensor memory.
    users_of_columns: Vec<Op>,
}

impl Demands {
    fn of(op: Op) -> Self {
        let inner = op.walk();
        let all = || std::iter::once(op).chain(inner.iter().copied());

        // `pending` counts mmas, so their number must not depend on the way taken. And a buffer that is held for
        // an unknown number of waits could be the one that the load warp needs next.
        let is_loop = |op: Op| matches!(op.kind(), Kind::For | Kind::While);
        let has_conditional_work = inner.iter().any(|&op| op.kind() == Kind::Wait || is_async_mma(op));
        let ends_block = op.next().is_none();

        let takes_shared_memory =
            |op: Op| matches!(op.kind(), Kind::Share | Kind::Ring | Kind::BulkStore) || scratch::need(op).is_some();
        Self {
            op,
            needs_all_complete: ends_block || has_conditional_work || all().any(is_loop),
            takes_shared_memory: all().any(takes_shared_memory),
            operands: all().flat_map(Op::operands).collect(),
            results: op.results(),
            rings: all().filter_map(ring_of).map(|ring| *ring).collect(),
            users_of_columns: all().filter(|&op| !columns_of(op).is_empty()).collect(),
        }
    }
}

struct IssuedMma {
    op: Op,
    continuation: Option<Op>,
    /// The `sched.ring` or `sched.share` of each operand that is in shared memory.
    owners: Vec<Op>,
    /// Whether those operands stay as they are, whatever else in this block takes shared memory.
    has_protected_operands: bool,
    /// The values that may be written to the registers from which the mma reads its left operand.
    overwriters: Vec<Value>,
}

impl IssuedMma {
    fn of(op: Op) -> Self {
        let buffers = buffer_operands(op);
        let is_protected = |&buffer: &Value| {
            let is_from_outside = !op.block().parent().encloses(buffer);
            is_from_outside || buffer_owner(buffer).cast::<Ring>().is_some_and(has_mbarriers)
        };
        Self {
            op,
            continuation: continuation(op),
            owners: buffers.iter().map(|&buffer| buffer_owner(buffer)).collect(),
            has_protected_operands: buffers.iter().all(is_protected),
            overwriters: overwriters_of_lhs(op),
        }
    }

    /// Whether the op must not start while this mma is in flight.
    fn conflicts_with(&self, demands: &Demands) -> bool {
        let uses_tile = self.op.results().iter().any(|result| demands.operands.contains(result));
        let uses_columns = demands.users_of_columns.iter().any(|&user| conflicts_in_tensor_memory(self.op, user));
        let uses_result = uses_tile && self.continuation != Some(demands.op) || uses_columns;
        let overwrites_registers = demands.results.iter().any(|result| self.overwriters.contains(result));
        // A fill could overwrite the buffer, and a wait might never end unless the buffer is released first.
        let advances_ring = demands.rings.iter().any(|ring| self.owners.contains(ring));
        let may_reuse_memory = demands.takes_shared_memory && !self.has_protected_operands;
        demands.needs_all_complete || uses_result || overwrites_registers || advances_ring || may_reuse_memory
    }
}

/// Whether an op uses any of an mma's columns, other than by adding onto the same accumulator.
pub fn conflicts_in_tensor_memory(mma: Op, op: Op) -> bool {
    let overlaps = |own: Columns, other: Columns| {
        let accumulates = op.kind() == Kind::TensorMma && *own == *other && !own.is_operand();
        !accumulates && columns_overlap(own, other)
    };
    columns_of(mma).into_iter().any(|own| columns_of(op).into_iter().any(|other| overlaps(own, other)))
}

/// The values that take over the registers of an mma's left operand for the next iteration, if a loop carries it.
///
/// LLVM takes an operand to be dead once its mma has been issued, and keeps a carried value in the same registers in
/// every iteration. So it would compute the next value into registers that the tensor cores are still reading.
fn overwriters_of_lhs(mma: Op) -> Vec<Value> {
    let Some(innermost) = flow::enclosing_loops(mma).next() else { return Vec::new() };
    let block = mma.ancestry().find(|op| op.parent() == Some(innermost)).expect("the loop holds the mma").block();
    let is_carried = |value: &Value| value.def().is_none() && value.block() == block;
    let mut overwriters = Vec::new();
    for carried in same_registers(mma.operand(0), block).into_iter().filter(is_carried) {
        let next_values = match innermost.cast::<For>() {
            Some(counted) => vec![counted.yielded()[carried.position() - 1]],
            // The other region of an `scf.while` may pass any of these back in this position.
            None => block.terminator().operands(),
        };
        overwriters.extend(next_values.into_iter().flat_map(|next| same_registers(next, block)));
    }
    overwriters
}

/// A tile, and the earlier tiles of the block whose registers it may just give another name.
fn same_registers(tile: Value, block: Block) -> Vec<Value> {
    let mut found = Vec::new();
    let mut pending = vec![tile];
    while let Some(value) = pending.pop() {
        if !value.ty().is_tile() || found.contains(&value) || !block.parent().encloses(value) {
            continue;
        }
        found.push(value);
        let Some(op) = value.def() else { continue };
        match op.kind() {
            Kind::ConvertLayout | Kind::Bitcast | Kind::ArithBitcast | Kind::Assume => pending.push(op.operand(0)),
            Kind::Reshape | Kind::Permute | Kind::Broadcast | Kind::Extract => pending.push(op.operand(0)),
            Kind::MmaWait => pending.push(op.operand(value.position())),
            Kind::UnitMma => pending.push(UnitMma(op).acc()),
            _ => pending.extend(flow::sources(value).into_iter().map(|(user, position)| user.operand(position))),
        }
    }
    found
}
