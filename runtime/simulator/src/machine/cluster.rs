//! The state that the warps of a cluster share. A kernel without clusters has clusters of one block.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::barrier::Barrier;
use super::fault::{Fault, Outcome, Site};
use super::kernel::{Kernel, position};
use super::mbarrier::Mbarrier;
use super::memory::{Memory, SHARED_START, space_of, split_shared};
use super::tcgen05::TensorMemory;
use super::tensor_map::Acquired;
use super::tma::Load;
use crate::ErrorKind;
use crate::decode::Space;
use crate::order::{Access, Clock, Shadow, Stamp};

/// Who an agent of the happens-before order acts for.
#[derive(Clone, Copy)]
pub enum Agent {
    Thread { rank: u32, thread: u32 },
    TensorLoads,
}

#[derive(Default)]
pub struct Block {
    pub id: [u32; 3],
    pub shared: Vec<u8>,
    pub live_warps: u32,
    pub barriers: [Barrier; 16],
    /// What the warps that have exited did.
    pub departed: Clock,
    /// By shared offset.
    pub mbarriers: FxHashMap<usize, Mbarrier>,
    /// By agent: the last arrival of each thread of another block, since the cluster barrier last opened.
    pub visits: FxHashMap<u32, (Stamp, Site)>,
    /// By agent: the last load or store that each thread of another block made here.
    pub guests: FxHashMap<u32, (Stamp, Site)>,
    /// The pool of `setmaxnreg`, in registers for each lane of one warp.
    pub free_registers: u32,
    /// By the tensor map's address.
    pub maps: FxHashMap<u64, Acquired>,
    /// By warpgroup: how many `wgmma`s its first warp to exit had issued.
    pub wgmma_counts: FxHashMap<u32, u64>,
    pub tensor_memory: TensorMemory,
}

pub struct Cluster {
    pub id: [u32; 3],
    /// Distinct among resident clusters.
    pub seat: u32,
    pub checks: bool,
    pub blocks: Vec<Block>,
    pub barrier: Barrier,
    pub shadow: Shadow,
    pub agents: Vec<Agent>,
    /// What a thread learns by reading a strong write to an address.
    pub releases: FxHashMap<u64, Rc<Clock>>,
    pub loads: Vec<Load>,
    /// By agent: the times of the `tcgen05` loads or stores that have had their wait, but no fence since.
    pub unpublished_moves: FxHashMap<u32, Range<u32>>,
    /// Fruitless polls since global memory last changed.
    pub polls: u64,
    pub last_poll: Option<Site>,
    /// Rounds in which nothing could run, since an mbarrier last had an arrival.
    pub timeouts: u32,
}

impl Cluster {
    pub fn new(kernel: &Kernel, id: [u32; 3], seat: u32, mut shadow: Shadow) -> Self {
        let ranks = 0..kernel.blocks_per_cluster();
        let block = |rank: u32| {
            let within = position(rank.into(), kernel.cluster_shape);
            Block {
                id: std::array::from_fn(|axis| id[axis] * kernel.cluster_shape[axis] + within[axis]),
                shared: vec![0xff; kernel.shared_end as usize],
                live_warps: kernel.warps_per_block(),
                ..Block::default()
            }
        };
        let threads = |rank| (0..32 * kernel.warps_per_block()).map(move |thread| Agent::Thread { rank, thread });
        shadow.clear();
        Self {
            id,
            seat,
            checks: kernel.options.checks,
            blocks: ranks.clone().map(block).collect(),
            barrier: Barrier::default(),
            shadow,
            agents: ranks.flat_map(threads).collect(),
            releases: FxHashMap::default(),
            loads: Vec::new(),
            unpublished_moves: FxHashMap::default(),
            polls: 0,
            last_poll: None,
            timeouts: 0,
        }
    }

    pub fn live_warps(&self) -> u32 {
        self.blocks.iter().map(|block| block.live_warps).sum()
    }

    /// Adds agents, and returns the number of the first.
    pub fn add_agents(&mut self, agents: impl IntoIterator<Item = Agent>) -> u32 {
        let first = self.agents.len();
        self.agents.extend(agents);
        first as u32
    }

    /// Checks and records an access outside local memory, and lends its bytes. A weak write gives its bytes as `new`.
    #[inline(always)]
    pub fn touch<'a>(
        &'a mut self,
        memory: &'a mut Memory,
        access: &mut Access,
        (address, length): (u64, usize),
        new: &[u8],
    ) -> Outcome<&'a mut [u8]> {
        let space = space_of(address);
        if access.mode().strong && space == Space::Global {
            memory.reach_other_blocks(address)?;
        }
        if self.checks && matches!(space, Space::Cluster | Space::Global) {
            let old = bytes(&mut self.blocks, memory, (address, length), false)?;
            if let Err((address, conflict)) = self.shadow.access(access, address, old, new) {
                return Err(self.explain(Fault::conflict(conflict, access.mode(), &memory.describe(address)), address));
            }
        }
        bytes(&mut self.blocks, memory, (address, length), access.mode().writes)
    }

    #[inline(always)]
    pub fn read<'a>(
        &'a mut self,
        memory: &'a mut Memory,
        access: &mut Access,
        address: u64,
        length: usize,
    ) -> Outcome<&'a [u8]> {
        Ok(self.touch(memory, access, (address, length), &[])?)
    }

    #[inline]
    pub fn write(&mut self, memory: &mut Memory, access: &mut Access, address: u64, new: &[u8]) -> Outcome {
        self.touch(memory, access, (address, new.len()), new)?.copy_from_slice(new);
        Ok(())
    }

    /// Bytes that a TMA load has yet to fill are a missing wait, and not just uninitialised.
    #[cold]
    fn explain(&self, fault: Box<Fault>, address: u64) -> Box<Fault> {
        if fault.kind == ErrorKind::Uninitialised && self.loads.iter().any(|load| load.covers(address)) {
            let offset = split_shared(address).1;
            return Fault::new(ErrorKind::MissingWait, format!("a TMA load to shared address {offset} is in flight"));
        }
        fault
    }
}

#[inline(always)]
fn bytes<'a>(
    blocks: &'a mut [Block],
    memory: &'a mut Memory,
    (address, length): (u64, usize),
    will_write: bool,
) -> Outcome<&'a mut [u8]> {
    if space_of(address) != Space::Cluster {
        return memory.bytes(address, length, will_write);
    }
    let (rank, offset) = split_shared(address);
    let holds = |block: &Block| offset >= SHARED_START as usize && offset + length <= block.shared.len();
    if blocks.get(rank).is_some_and(|block| block.live_warps > 0 && holds(block)) {
        return Ok(&mut blocks[rank].shared[offset..offset + length]);
    }
    Err(outside_shared_memory(blocks, address, length))
}

#[cold]
fn outside_shared_memory(blocks: &[Block], address: u64, length: usize) -> Box<Fault> {
    let (rank, offset) = split_shared(address);
    let problem = match blocks.get(rank) {
        None => format!("shared address {:#x} is in no block of the cluster", address as u32),
        Some(block) if block.live_warps == 0 => format!("the block of cluster rank {rank} has exited"),
        Some(block) => {
            let end = block.shared.len();
            format!("{length} bytes at shared address {offset}, but the block has only {SHARED_START}..{end}")
        }
    };
    Fault::new(ErrorKind::OutOfBounds, problem)
}
