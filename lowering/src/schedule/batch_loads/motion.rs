//! How far up its block a load may move, and moving it there.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::ops::Entry;
use tilewright_ir::{Kind, Op, Value};

use super::is_addressing;
use crate::analysis::pressure::Pressure;
use crate::analysis::reads::Reads;
use crate::analysis::scheduled::{compute_warps, ring_of};
use crate::analysis::tokens;
use crate::layout::{Layout, WARP_SIZE, element_bytes};

/// With so few registers for tiles, an SM still holds most of the warps that it can.
const FREE_REGISTERS: usize = 24;
/// A load with no more registers than this moves up even where it joins no batch, as ptxas would have moved it.
const FEW_REGISTERS: usize = 2;

/// Loads with nothing but addressing between them.
pub struct Batch {
    pub loads: Vec<Op>,
    /// The registers of a thread that hold tiles after the last load.
    pub registers: usize,
}

pub struct Mover {
    warps: usize,
    /// The registers of a thread that hold tiles just before each op.
    live: FxHashMap<Op, usize>,
    peak: usize,
    reads: Reads,
}

/// Where a load may go.
struct Destination {
    /// The position that the load, or the first op of its addressing, would have.
    position: usize,
    /// The last load of the batch that ends just above.
    batch: Option<Op>,
}

impl Mover {
    pub fn new(entry: Entry) -> Self {
        let warps = compute_warps(entry);
        let mut live = Pressure::of(entry).before_each_op(entry);
        live.values_mut().for_each(|registers| *registers = registers.div_ceil(warps * WARP_SIZE));
        let peak = live.values().copied().max().unwrap_or(0);
        Self { warps, live, peak, reads: Reads::of(entry) }
    }

    /// Moves the load that ends `ops`, both in its block and in `ops`. It joins a batch, or starts one.
    pub fn move_up(&mut self, ops: &mut [Op], batches: &mut FxHashMap<Op, Batch>, budget: usize) {
        let load = ops[ops.len() - 1];
        let own = self.registers(load);
        let (destination, addressing) = self.find_destination(ops, batches, budget);

        let end = load.next().expect("a block has a terminator");
        let moves = |op: &Op| *op == load || addressing.contains(op);
        let reordered = &mut ops[destination.position..];
        reordered.sort_by_key(|op| !moves(op));
        reordered.iter().for_each(|op| op.move_before(end));
        for passed in reordered.iter().filter(|op| !moves(op)).flat_map(|&op| with_nested(op)) {
            self.live.entry(passed).and_modify(|live| *live += own);
        }

        let joined = destination.batch.and_then(|last| batches.remove(&last));
        let mut batch = joined.unwrap_or_else(|| Batch { loads: Vec::new(), registers: self.live[&load] });
        self.live.insert(load, batch.registers);
        batch.registers += own;
        batch.loads.push(load);
        batches.insert(load, batch);
    }

    /// Searches upwards from the load that ends `ops`. It also gives the addressing that it has met on the way.
    fn find_destination(
        &self,
        ops: &[Op],
        batches: &FxHashMap<Op, Batch>,
        budget: usize,
    ) -> (Destination, FxHashSet<Op>) {
        let (&load, earlier) = ops.split_last().expect("the ops end with the load");
        let own = self.registers(load);
        let has_room = |live: usize| live + own <= self.peak.max(FREE_REGISTERS).min(budget);
        let mut needed: FxHashSet<_> = load.operands().into_iter().collect();
        let mut addressing = FxHashSet::default();
        let mut best = Destination { position: earlier.len(), batch: None };
        for (position, &op) in earlier.iter().enumerate().rev() {
            if let Some(batch) = batches.get(&op) {
                if !has_room(batch.registers) || batch.loads.iter().any(|other| needed.contains(&other.result())) {
                    break;
                }
                best = Destination { position: position + 1, batch: Some(op) };
            }
            if op.results().iter().any(|result| needed.contains(result)) {
                if !is_addressing(op) {
                    break;
                }
                needed.extend(op.operands());
                addressing.insert(op);
                continue;
            }
            let is_passable = |op: Op| self.live.get(&op).copied().is_none_or(has_room) && self.can_pass(load, op);
            if !with_nested(op).all(is_passable) {
                break;
            }
            if best.batch.is_none() && own <= FEW_REGISTERS {
                best.position = position;
            }
        }
        (best, addressing)
    }

    /// Whether a load may move above an op. The ops in its regions are asked about too.
    fn can_pass(&self, load: Op, op: Op) -> bool {
        use Kind::*;
        let is_parameter = |array: Value| array.def().is_none() && array.block().parent().kind() == Entry;
        match op.kind() {
            For | While | GridDependency | TrapIf | Assert | Alloca => false,
            // It is emitted together with its leader's op, so nothing may come between the two.
            _ if ring_of(op).is_some_and(|ring| ring.follower()) => false,
            _ if self.reads.is_free(load) => true,
            If | ScfYield => true,
            Store | Scatter if tokens::is_plain_write(op) => {
                let [read, written] = [load, op].map(|access| self.reads.array_of(access));
                read != written && is_parameter(read) && is_parameter(written)
            }
            _ => is_addressing(op) || tokens::is_plain_read(op),
        }
    }

    fn registers(&self, load: Op) -> usize {
        let tile = load.result().ty();
        (Layout::of(tile, self.warps).register_count() * element_bytes(tile)).div_ceil(4)
    }
}

fn with_nested(op: Op) -> impl Iterator<Item = Op> {
    std::iter::once(op).chain(op.walk())
}
