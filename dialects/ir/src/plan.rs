//! The plan: the attributes in which the planner records its choices, and from which later passes read them.
//!
//! `ods/SchedBase.td` defines how they print and parse. An op carries each under its own name:
//!
//! ```mlir
//! %a, %token = tile.load %view[%i, %k] {sched.copy = #sched.copy<engine = tma, stages = 4>} : ...
//! ```
//!
//! and a pass reads that as `CopyPlan::on(load)`.

use strum::{Display, EnumIter, FromRepr};

use crate::enums::enums;
use crate::handle::words::{Word, attributes};
use crate::ops::Field;
use crate::{Attr, Ctx, Element, Op};

enums! {
    /// The passes that leave their mark on an entry, in the order in which they run.
    Step: I32 {
        Expand, SplitCluster, Plan, MergeBlocks, Buffers, Prefetch, SplitRoles, Pipeline, AssignLayouts, PlaceWaits,
        DeferStores, Allocate, Synchronise, PingPong, ShareMbarriers, BatchLoads
    }
    /// What the warps of a role do.
    Task: I32 {
        /// They hold the tiles, and run every op that no other role takes.
        Compute,
        /// One warp fills rings ahead of the compute warps. CUTLASS calls it the producer.
        Load,
        /// One warp issues the tcgen05 mmas that need nothing from the compute warps.
        Mma,
        /// One warp asks L2 for the first tiles while the load warp is still waiting for its descriptors.
        Prefetch,
        /// They only complete a warpgroup, since `setmaxnreg` acts on whole warpgroups.
        Idle
    }
    /// The kinds of matrix unit.
    Unit: I32 { Fma, MmaSync, Wgmma, Tcgen05 }
    /// The kinds of copy engine.
    Engine: I32 { Direct, CpAsync, Tma }
    /// How an operand reaches an mma.
    Supply: I32 {
        /// Straight from the ring into which it was loaded.
        Ring,
        /// Written from registers to shared memory just before the mma.
        Shared,
        /// Written to shared memory once, outside the mma's loop.
        SharedOnce,
        /// For tcgen05, that is by way of tensor memory.
        Registers
    }
    /// How the CTAs of a cluster do one op together.
    Cooperation: I32 {
        /// A load that reads the same tile in every CTA, and so can be multicast.
        SameTile,
        /// A reduction or scan whose dimension continues through the CTAs, in the order of their ranks.
        AcrossCtas,
        /// A branch that only the first CTA takes, so that no cluster barrier can stand inside it.
        FirstCtaOnly
    }
}

attributes! {
    /// On an entry: how far it has been lowered.
    #[derive(Copy)]
    Progress "progress" {
        /// The last pass that has run.
        after: Step,
    }

    /// Some of a CTA's warps, and what they do.
    #[derive(Copy)]
    Role "role" {
        task: Task,
        warps: usize,
        /// The registers that each thread may use.
        registers: usize,
    }

    /// On an entry: the resources of a CTA.
    Plan "plan" {
        /// The CTAs that must fit on one SM.
        occupancy: usize,
        /// Each thread's registers at launch. A role that has another number gets it by `setmaxnreg`.
        registers: usize,
        /// The shared memory that a CTA may use.
        shared_bytes: usize,
        /// Whether a CTA runs several tile blocks in turn.
        merges_blocks: bool,
        /// Whether a thread is short of registers. ptxas must then be told that it may take `registers`: left to itself,
        /// it may take 32 and spill the rest.
        needs_all_registers: bool,
        /// In the order of their warps. The compute role comes first.
        roles: Vec<Role>,
    }

    /// On an entry: the CTAs that share one tile block.
    #[derive(Copy)]
    Cluster "cluster" {
        ctas: usize,
    }

    /// On an op of an entry that has a [`Cluster`].
    #[derive(Copy)]
    InCluster "in_cluster" {
        cooperation: Cooperation,
    }

    /// On a scalar atomic that the compute warps do not run themselves.
    #[derive(Copy)]
    RunBy "run_by" {
        task: Task,
    }

    /// On an access to global memory: how threads move its elements.
    #[derive(Copy)]
    Vectors "vectors" {
        /// The dimension that is contiguous in memory.
        dim: usize,
        /// How many elements along it may move in one instruction.
        width: usize,
        /// Whether a vector may lie only partly inside the bounds or the mask.
        ragged: bool,
        /// Whether the warps divide each row among them, rather than taking whole rows.
        splits_rows: bool,
        /// For a tile of pointers: along `dim` they come in groups of this many neighbours, which need not be aligned.
        consecutive: usize,
    }

    /// On a load or store that goes through shared memory. Any other access is made directly by the threads.
    #[derive(Copy)]
    CopyPlan "copy" {
        engine: Engine,
        /// For a load: the buffers in its ring.
        stages: usize,
        /// For a load: loads with the same number share one ring.
        ring: usize,
        /// For a load: the CTAs that each copy a part of the tile to all of them.
        multicast: usize,
        /// For a store: the shared memory through which it may stage its tile.
        staging_bytes: usize,
        /// For a store: whether it is sent during the mmas that follow it.
        deferred: bool,
        /// For a load that two CTAs could multicast: whether each keeps its half instead, for an mma by the pair.
        halved: bool,
    }

    /// On an mma.
    #[derive(Copy)]
    MmaPlan "mma" {
        unit: Unit,
        lhs: Supply,
        rhs: Supply,
        /// Whether the left operand, which the loop does not change, is read into registers before the loop's kernel.
        holds_lhs: bool,
        /// If the mma warp issues it: the accumulators in tensor memory that it fills in turn. Otherwise 0.
        stages: usize,
        /// The accumulator's `#sched.layout`.
        layout: Attr,
    }

    /// On a loop whose iterations overlap.
    #[derive(Copy)]
    LoopPlan "loop" {
        /// The stages of its software pipeline. Each op in the body has a [`Slot`].
        stages: usize,
        /// Whether two warpgroups issue their mmas alternately.
        ping_pong: bool,
    }

    /// On an op in the body of a software-pipelined loop.
    #[derive(Copy, PartialOrd, Ord)]
    Slot "slot" {
        /// By how many iterations the op is delayed.
        stage: usize,
        /// Its position in the pipelined body.
        order: usize,
    }

    /// On an op that owns shared memory. On an entry, it is all that the kernel uses.
    #[derive(Copy)]
    SharedRange "shared" {
        offset: usize,
        bytes: usize,
    }
}

/// An attribute that ops carry under a name of its own.
pub trait Attached: Field + Sized {
    const NAME: &str;

    /// `None` if the attribute is of another kind.
    fn from_attribute(attr: Attr) -> Option<Self>;

    fn on(op: Op) -> Option<Self> {
        op.get(Self::NAME)
    }

    fn is_on(op: Op) -> bool {
        op.attribute(Self::NAME).is_some()
    }

    /// For an attribute that the plan's verifier demands, or that an earlier pass always leaves.
    fn of(op: Op) -> Self {
        Self::on(op).unwrap_or_else(|| panic!("`{}` lacks `{}`", op.name(), Self::NAME))
    }

    fn attach(self, op: Op) {
        op.set(Self::NAME, self);
    }

    /// Removes the attribute, and gives what it was.
    fn take(op: Op) -> Option<Self> {
        let old = Self::on(op);
        op.set(Self::NAME, None::<Attr>);
        old
    }

    /// Gives `to` the attribute that `from` has, or none.
    fn copy(from: Op, to: Op) {
        to.set(Self::NAME, from.attribute(Self::NAME));
    }
}

impl Plan {
    pub fn role(&self, task: Task) -> Option<Role> {
        self.roles.iter().copied().find(|role| role.task == task)
    }

    pub fn compute(&self) -> Role {
        self.roles[0]
    }

    /// The number of a role's first warp within the CTA.
    pub fn first_warp(&self, task: Task) -> usize {
        self.roles.iter().take_while(|role| role.task != task).map(|role| role.warps).sum()
    }

    /// The warps of all roles.
    pub fn warps(&self) -> usize {
        self.roles.iter().map(|role| role.warps).sum()
    }

    /// Whether some roles give up registers to others with `setmaxnreg`.
    pub fn reallocates_registers(&self) -> bool {
        self.roles.iter().any(|role| role.registers != self.registers)
    }
}

impl Cluster {
    /// The CTAs that run one tile block of this entry.
    pub fn size_of(entry: Op) -> usize {
        Self::on(entry).map_or(1, |cluster| cluster.ctas)
    }
}

impl Cooperation {
    pub fn is_on(self, op: Op) -> bool {
        InCluster::on(op).is_some_and(|marked| marked.cooperation == self)
    }

    pub fn attach(self, op: Op) {
        InCluster { cooperation: self }.attach(op);
    }
}

impl Field for Vec<Role> {
    fn read(attr: Option<Attr>) -> Self {
        Vec::<Attr>::read(attr).into_iter().filter_map(Role::from_attribute).collect()
    }

    fn write(self, ctx: Ctx) -> Option<Attr> {
        self.into_iter().filter_map(|role| role.write(ctx)).collect::<Vec<_>>().write(ctx)
    }
}

impl Word for Vec<Role> {
    fn to_word(self, ctx: Ctx) -> u64 {
        self.write(ctx).expect("a list is always written").to_word(ctx)
    }

    fn from_word(word: u64) -> Self {
        Self::read(Some(Attr::from_word(word)))
    }
}
