//! What `--explain` reads off the scheduled and per-thread code. Nothing here runs in an ordinary compilation.

mod banks;
mod buffers;
mod conversions;
mod estimate;
mod gain;
mod layouts;
mod remedy;
mod threads;
mod what_if;
mod width;

pub use crate::model::Launch;
pub use crate::target::gpus::{GPUS, Gpu};
pub use banks::{SharedAccess, shared_accesses};
pub use buffers::{Buffer, buffers};
pub use conversions::{Conversion, conversions};
pub use estimate::{Bound, Estimate, estimate};
pub use gain::{Relief, speedup_from, typical_cycles};
pub use layouts::{Bases, LayoutUse, layouts};
pub use remedy::{Context, Remedy};
pub use threads::thread_count;
use tilewright_ir::ops::Entry;
use tilewright_ir::plan::{Attached, Cluster, Plan, SharedRange};
pub use width::width_obstacles;

use crate::analysis::scheduled::compute_warps;
pub use crate::model::occupancy::{Footprint, block_limits};

/// How a scheduled entry's blocks are made up.
pub struct Block {
    pub compute_warps: usize,
    /// What each compute thread may use after `setmaxnreg`, if the roles reallocate their registers.
    pub compute_registers: Option<usize>,
    pub cluster_size: usize,
    pub shared_bytes: usize,
}

impl Block {
    pub fn of(entry: Entry) -> Self {
        let plan = Plan::of(*entry);
        Self {
            compute_warps: compute_warps(entry),
            compute_registers: plan.reallocates_registers().then(|| plan.compute().registers),
            cluster_size: Cluster::size_of(*entry),
            shared_bytes: SharedRange::of(*entry).bytes,
        }
    }
}
