//! The interface that every copy engine has.

use tilewright_ir::Op;
use tilewright_ir::ops::{Convert, Wait};
use tilewright_ir::plan::{Engine, Task};

use crate::Target;
use crate::analysis::facts::Facts;
use crate::decision::{Feature, Reason};
use crate::target::speeds::Speeds;
use crate::target::usage::{Cost, Resource, Usage};
use crate::thread::Thread;

/// How those who read a tile learn that its copy is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// The tile goes straight to or from registers, whose scoreboard does the waiting.
    Registers,
    /// Each thread waits for its own group of copies, and a barrier then tells the others.
    CommitGroups,
    /// The bytes are counted on an mbarrier.
    Mbarrier,
}

/// An access to global memory as a plan would have it done.
pub struct PlannedCopy {
    pub bytes: f64,
    /// The vectors that threads would move, if they made the access.
    pub vectors: f64,
    pub threads: f64,
    /// Whether the access goes through a tile of pointers, each of which must be worked out.
    pub is_gathered: bool,
    pub is_atomic: bool,
    /// The share of the bytes that L2 does not have.
    pub miss_rate: f64,
    /// The CTAs that one read of the tile serves.
    pub multicast: f64,
}

pub trait CopyEngine: Sync {
    fn kind(&self) -> Engine;

    /// What an explanation calls it.
    fn feature(&self) -> Feature;

    /// Why it cannot make this access, if it cannot. Shared memory is always laid out by `SharedLayout::panels`.
    fn obstacle(&self, access: Op, target: &Target, facts: &Facts) -> Option<Reason>;

    fn completion(&self) -> Completion;

    /// The role that starts its loads.
    fn issuer(&self) -> Task {
        Task::Compute
    }

    /// The most stages that a ring gets without a `latency` hint.
    fn most_stages(&self) -> usize {
        0
    }

    /// The shared memory that each of its rings takes beside the buffers.
    fn ring_overhead_bytes(&self) -> usize {
        0
    }

    /// The registers that a compute thread needs for the addresses of a ring's fills.
    fn working_registers(&self) -> usize {
        0
    }

    /// The conversion of this load's result that the engine does while it copies, if there is one.
    fn absorbed_conversion(&self, _load: Op) -> Option<Convert> {
        None
    }

    /// The cycles from the start of a kernel until the engine can make its first copy.
    fn start_up(&self, _speeds: &Speeds) -> f64 {
        0.0
    }

    fn cost(&self, copy: &PlannedCopy, speeds: &Speeds) -> Cost;

    /// Writes one thread's code for an op that starts a copy: an access, or the fill of a ring.
    fn emit(&self, t: &Thread, op: Op);

    /// Writes the code that waits for a ring's next buffer. Only an engine that fills rings has any.
    fn emit_wait(&self, _t: &Thread, _op: Wait) {}
}

impl PlannedCopy {
    /// What the access asks of the memory system, whoever makes it.
    pub fn traffic(&self, speeds: &Speeds) -> Usage {
        let fetched = self.bytes / self.multicast;
        let missed = fetched * self.miss_rate;
        // A line that hits has been asked for by other blocks, which mostly run at the same time.
        let mut l2 = missed / speeds.l2 + (fetched - missed) / speeds.l2_same_lines;
        if self.is_atomic {
            // L2 updates one word at a time, however many an instruction brings. Their bytes arrive meanwhile.
            l2 = l2.max(self.vectors.max(self.bytes / 4.0) / speeds.atomics);
        }
        Usage::of(Resource::L2, l2)
            + Usage::of(Resource::Dram, missed / speeds.dram)
            + Usage::of(Resource::Shared, self.bytes / speeds.shared)
    }

    /// The instructions with which threads make the access: for each vector its address, its guard and itself.
    pub fn thread_instructions(&self) -> f64 {
        const FOR_THE_TILE: f64 = 12.0;
        let for_a_vector = if self.is_gathered { 7.0 } else { 4.0 };
        FOR_THE_TILE * self.threads + for_a_vector * self.vectors.max(self.threads)
    }
}
