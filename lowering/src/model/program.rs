//! What the models know of an entry. It is worked out once, and serves for every candidate.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::ops::{Entry, For};
use tilewright_ir::plan::Cluster;
use tilewright_ir::{Block, Kind, Op, Value};

use crate::Target;
use crate::analysis::dependences::Dependences;
use crate::analysis::flow;
use crate::analysis::pressure::Pressure;
use crate::analysis::reads::Reads;
use crate::target::speeds::Speeds;

pub struct Program<'a> {
    pub entry: Entry,
    pub target: &'a Target,
    /// The target's, unless an estimate is for some other GPU.
    pub speeds: &'static Speeds,
    /// Every op, in program order.
    pub ops: Vec<Op>,
    pub mmas: Vec<Op>,
    /// The CTAs that run one tile block.
    pub ctas: usize,
    /// Whether some pointer may be to shared memory.
    pub has_allocations: bool,
    pub pressure: Pressure,
    /// The most registers, over all threads, that tiles need at once.
    pub peak_registers: usize,
    /// The same at the ops of each block alone.
    pub block_peaks: FxHashMap<Block, usize>,
    pub recomputable: FxHashSet<Value>,
    /// The graph of the entry's body, and of each block of its loops and branches.
    pub graphs: FxHashMap<Block, Dependences>,
    /// The loops that hold no other loop.
    pub innermost_loops: FxHashSet<Op>,
}

impl<'a> Program<'a> {
    pub fn of(entry: Entry, target: &'a Target) -> Self {
        let ops = entry.walk();
        let control_flow = ops.iter().filter(|op| op.kind().is_control_flow());
        let blocks = std::iter::once(entry.body()).chain(control_flow.flat_map(|op| op.blocks()));
        let loops: Vec<_> = ops.iter().copied().filter(|op| matches!(op.kind(), Kind::For | Kind::While)).collect();
        let outer: FxHashSet<_> = loops.iter().filter_map(|&op| flow::enclosing_loops(op).next()).collect();
        let reads = Reads::of(entry);
        let pressure = Pressure::of(entry);
        let block_peaks = pressure.peaks(entry);
        Self {
            entry,
            target,
            speeds: target.speeds(),
            mmas: ops.iter().copied().filter(|op| op.kind() == Kind::Mma).collect(),
            ctas: Cluster::size_of(*entry),
            has_allocations: ops.iter().any(|op| op.kind() == Kind::Alloca),
            peak_registers: block_peaks.values().copied().max().unwrap_or(0),
            block_peaks,
            pressure,
            recomputable: flow::recomputable(entry),
            graphs: blocks.map(|block| (block, Dependences::of(block, &reads))).collect(),
            innermost_loops: loops.into_iter().filter(|op| !outer.contains(op)).collect(),
            ops,
        }
    }

    /// Whether the author means each block to stay on its SM and take many tiles. The sign is a loop that strides by a
    /// value known only at run time, such as the grid's size, or one that runs other loops until its work is gone.
    pub fn is_persistent(&self) -> bool {
        self.ops.iter().any(|&op| match op.kind() {
            Kind::For => For(op).step().as_constant().is_none(),
            Kind::While => !self.innermost_loops.contains(&op),
            _ => false,
        })
    }
}
