//! Liveness of tiles: the most registers that they need at once, estimated before layouts are known.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::ops::Entry;
use tilewright_ir::plan::{Attached, Vectors};
use tilewright_ir::{Block, Element, Kind, Op, Value};

use super::flow;
use crate::layout::tile_bytes;

/// Knows which tiles of an entry take registers.
pub struct Pressure {
    free: FxHashSet<Value>,
}

/// The tiles that are live at some point, and their registers.
#[derive(Clone, Default)]
struct Live {
    tiles: FxHashSet<Value>,
    registers: usize,
}

impl Pressure {
    pub fn of(entry: Entry) -> Self {
        // A tile that depends only on its coordinates is made again where it is used.
        let mut free = flow::recomputable(entry);
        let ops = entry.walk();
        for &op in &ops {
            // A broadcast shares its source's registers, and so does arithmetic on broadcasts alone.
            let is_repeated = |operand: &Value| free.contains(operand) || !operand.ty().is_tile();
            if op.kind() == Kind::Broadcast || op.kind().is_arithmetic() && op.operands().iter().all(is_repeated) {
                free.extend(op.results());
            }
        }
        // An operand that goes from a load to an mma waits in shared memory.
        free.extend(ops.into_iter().filter(|op| op.kind() == Kind::Mma).flat_map(flow::loaded_operands));
        Self { free }
    }

    /// The 32-bit registers, summed over all threads, that hold a value. Scalars are left to the planner's allowance.
    pub fn registers(&self, value: Value) -> usize {
        let ty = value.ty();
        // Masks and addresses are used as soon as they are made.
        let is_fleeting = matches!(ty.element(), None | Some(Element::I1));
        if !ty.is_tile() || is_fleeting || self.free.contains(&value) { 0 } else { tile_bytes(ty).div_ceil(4) }
    }

    /// The most registers that are live at any point of the entry, at best. When it runs short, ptxas reduces each element
    /// of an elementwise op's result as soon as that is made.
    pub fn least_peak(&self, entry: Entry) -> usize {
        let ends_elementwise_run = |op: Op| {
            let is_made_for_it =
                |source: Value| source.uses().len() == 1 && source.def().and_then(Op::next) == Some(op);
            let is_of_arithmetic = |source: Value| source.def().is_some_and(|maker| maker.kind().is_arithmetic());
            op.kind() == Kind::Reduce && is_made_for_it(op.operand(0)) && is_of_arithmetic(op.operand(0))
        };
        let counts = self.before_each_op(entry).into_iter().filter(|&(op, _)| !ends_elementwise_run(op));
        counts.map(|(_, registers)| registers).max().unwrap_or(0)
    }

    /// For each block, the most registers that are live at one of its own ops.
    pub fn peaks(&self, entry: Entry) -> FxHashMap<Block, usize> {
        let mut peaks = FxHashMap::<Block, usize>::default();
        for (op, registers) in self.before_each_op(entry) {
            let peak = peaks.entry(op.block()).or_default();
            *peak = registers.max(*peak);
        }
        peaks
    }

    /// The registers that are live as each op starts. Ops in the midst of an elementwise run are left out.
    pub fn before_each_op(&self, entry: Entry) -> FxHashMap<Op, usize> {
        let mut counts = FxHashMap::default();
        self.count_live(entry.body(), Live::default(), &mut counts);
        counts
    }

    /// Walks a block backwards from the tiles that are live after it.
    fn count_live(&self, block: Block, mut live: Live, counts: &mut FxHashMap<Op, usize>) {
        let ops = block.ops();
        for (position, &op) in ops.iter().enumerate().rev() {
            for result in op.results() {
                if live.tiles.remove(&result) {
                    live.registers -= self.registers(result);
                }
            }
            let used_inside = op.walk().into_iter().flat_map(|inner| inner.operands());
            let captured: Vec<_> = used_inside.filter(|&value| value.ty().is_tile() && !op.encloses(value)).collect();
            // A loop's next iteration needs what it captures again, but a branch is done with it at its last use.
            if op.kind() != Kind::If {
                self.add(&mut live, &captured);
            }
            for inner in op.blocks() {
                self.count_live(inner, live.clone(), counts);
            }
            self.add(&mut live, &captured);
            self.add(&mut live, &op.operands());
            if !is_within_elementwise_run(op, position.checked_sub(1).map(|before| ops[before])) {
                counts.insert(op, live.registers + held_addresses(op));
            }
        }
    }

    fn add(&self, live: &mut Live, values: &[Value]) {
        for &value in values {
            let registers = self.registers(value);
            if registers > 0 && live.tiles.insert(value) {
                live.registers += registers;
            }
        }
    }
}

/// Each instruction of an atomic through pointers has a 64-bit address of its own. ptxas works them all out first.
fn held_addresses(op: Op) -> usize {
    let pointers = op.is_atomic().then(|| op.operand(0).ty()).filter(|ty| ty.is_tile());
    let width = Vectors::on(op).map_or(1, |vectors| vectors.width);
    pointers.map_or(0, |pointers| 2 * pointers.size() / width)
}

/// Whether the op and the one before it work element by element. ptxas can take a few elements at a time through such
/// a run of ops, so the tiles between them never exist as a whole.
fn is_within_elementwise_run(op: Op, previous: Option<Op>) -> bool {
    let is_elementwise =
        |op: Op| op.kind().is_arithmetic() || matches!(op.kind(), Kind::Constant | Kind::Splat | Kind::Broadcast);
    is_elementwise(op) && previous.is_some_and(is_elementwise)
}
