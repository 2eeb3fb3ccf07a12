//! What each GPU offers, as one row of a table: capacities and instructions here, rates and latencies in [`speeds`].
//!
//! The capacities of an SM are those of the CUDA programming guide's "Technical Specifications per Compute Capability".

pub mod gpus;
pub mod speeds;
pub mod usage;

use std::sync::LazyLock;

use tilewright_ir::hints::{Hint, Hints};
use tilewright_ir::{Op, Result, fail};

use self::speeds::{HOPPER, Speeds};

/// The size of a TMA descriptor.
pub const DESCRIPTOR_BYTES: usize = 128;
/// What the start of shared memory is a multiple of. The widest swizzle repeats at this distance.
pub const MOST_ALIGNMENT: usize = 1024;
/// The driver loads a module's globals at a multiple of this, whatever their `.align` asks for.
pub const GLOBAL_ALIGNMENT: usize = 256;
/// What every allocation is a multiple of: the widest vector, and what `malloc` promises.
pub const LEAST_ALIGNMENT: usize = 16;
pub const MBARRIER_BYTES: usize = 8;

/// An SM has four partitions. Each has a warp scheduler, a register file and a tensor core, for every fourth warp.
pub const PARTITIONS: usize = 4;
/// A warpgroup has one warp in each partition.
pub const WARPGROUP_WARPS: usize = PARTITIONS;
pub const MAX_WARPS_PER_CTA: usize = 32;
/// The registers in a partition's file, for each of a warp's 32 lanes.
pub const REGISTERS_PER_LANE: usize = 512;
/// A thread gets its registers in multiples of this.
pub const REGISTER_STEP: usize = 8;
pub const MAX_REGISTERS_PER_THREAD: usize = 255;
/// The columns of an SM's tensor memory.
pub const TENSOR_COLUMNS: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// 90 for `sm_90`.
    pub number: u32,
    /// The name for LLVM and ptxas.
    pub chip: &'static str,
    /// The PTX version that we write, times ten. Clusters need 9.0.
    pub ptx_version: u32,
    /// The most static shared memory that ptxas grants a kernel.
    pub(crate) static_shared: usize,
    /// What a CTA may use: the same, unless its launcher gives it dynamic shared memory.
    pub(crate) shared_per_block: usize,
    pub(crate) shared_per_sm: usize,
    pub(crate) warps_per_sm: usize,
    /// The most resident CTAs, however small they are. It does not follow from `warps_per_sm`.
    pub blocks_per_sm: usize,
    /// In CTAs, for a launch that allows more than the portable size.
    pub(crate) largest_cluster: usize,
    /// `cp.async`, `redux.sync`, and `mma.sync` on more than `f16`.
    pub(crate) has_ampere_units: bool,
    /// `mma.sync` on, and conversions of, 8-bit floats.
    pub(crate) has_fp8: bool,
    /// Tensor cores for `f64`. The guide lists none for the other targets, although ptxas takes the instruction there.
    pub(crate) has_f64_tensor_cores: bool,
    /// TMA, clusters, `stmatrix`, `setmaxnreg` and `bf16` atomics.
    pub(crate) has_hopper_units: bool,
    pub(crate) has_wgmma: bool,
    /// TMA into other CTAs. Elsewhere ptxas makes any copy to `.shared::cluster` a call of a routine in the driver.
    pub(crate) has_multicast: bool,
    /// Tensor memory and tcgen05.
    pub(crate) has_tensor_memory: bool,
    pub(crate) has_integer_tcgen05: bool,
    pub(crate) has_scaled_mma_sync: bool,
}

/// `shared_kib` is for a CTA, then for an SM.
const fn row(
    number: u32,
    chip: &'static str,
    ptx_version: u32,
    shared_kib: [usize; 2],
    warps_per_sm: usize,
    blocks_per_sm: usize,
) -> Target {
    Target {
        number,
        chip,
        ptx_version,
        static_shared: shared_kib[0] << 10,
        shared_per_block: shared_kib[0] << 10,
        shared_per_sm: shared_kib[1] << 10,
        warps_per_sm,
        blocks_per_sm,
        largest_cluster: match number {
            ..90 => 1,
            90..120 => 16,
            _ => 8,
        },
        has_ampere_units: number >= 80,
        has_fp8: number >= 89,
        has_f64_tensor_cores: matches!(number, 80 | 90 | 100),
        has_hopper_units: number >= 90,
        has_wgmma: number == 90,
        has_multicast: matches!(number, 90 | 100 | 103 | 107 | 110),
        has_tensor_memory: matches!(number, 100 | 103 | 107 | 110),
        has_integer_tcgen05: matches!(number, 100 | 110),
        has_scaled_mma_sync: matches!(number, 120 | 121),
    }
}

pub static TARGETS: [Target; 13] = [
    row(75, "sm_75", 78, [48, 64], 32, 16),
    row(80, "sm_80", 78, [48, 164], 64, 32),
    row(86, "sm_86", 78, [48, 100], 48, 16),
    row(87, "sm_87", 78, [48, 164], 48, 16),
    row(88, "sm_88", 90, [48, 100], 48, 16),
    row(89, "sm_89", 84, [48, 100], 48, 24),
    row(90, "sm_90a", 90, [227, 228], 64, 32),
    row(100, "sm_100a", 90, [227, 228], 64, 32),
    row(103, "sm_103a", 90, [227, 228], 64, 32),
    // LLVM 22 and ptxas 13.0 know this chip only by its family, for which ptxas grants no more shared memory.
    row(107, "sm_100f", 90, [48, 228], 32, 16),
    row(110, "sm_110a", 90, [227, 228], 48, 24),
    row(120, "sm_120a", 90, [99, 100], 48, 24),
    row(121, "sm_121a", 90, [99, 100], 48, 24),
];

static WITH_DYNAMIC_SHARED: LazyLock<[Target; TARGETS.len()]> = LazyLock::new(|| {
    TARGETS.map(|target| Target { shared_per_block: target.shared_per_sm - target.reserved_shared(), ..target })
});

const ATTRIBUTE: &str = "tile.arch";
const LARGE_CLUSTERS: &str = "tile.large_clusters";
const DYNAMIC_SHARED: &str = "tile.dynamic_shared";
const DEFAULT: &str = "sm_90";

impl Target {
    /// From a name such as `sm_90` or `sm_90a`, in any letter case.
    pub fn named(name: &str) -> Option<&'static Target> {
        let name = name.to_ascii_lowercase();
        let is_named = |target: &&Target| match name.strip_suffix('a') {
            Some(plain) => target.has_hopper_units && plain == target.to_string(),
            None => name == target.to_string(),
        };
        TARGETS.iter().find(is_named)
    }

    /// Makes the passes compile this module for this target.
    pub fn attach_to(&self, module: Op) {
        module.set(ATTRIBUTE, self.to_string());
    }

    /// The shared memory that the driver keeps for each CTA.
    pub(crate) fn reserved_shared(&self) -> usize {
        if self.has_ampere_units { 1024 } else { 0 }
    }

    /// Whether a CTA can have more shared memory if that is dynamic.
    pub fn gains_from_dynamic_shared(&self) -> bool {
        self.static_shared + self.reserved_shared() < self.shared_per_sm
    }

    /// Only Hopper has been measured, so every target is planned with its speeds.
    pub(crate) fn speeds(&self) -> &'static Speeds {
        &HOPPER
    }

    /// The value that a hint on this op has for this target.
    pub(crate) fn hint(&self, op: Op, hint: Hint) -> Option<usize> {
        Hints::of(op).get(hint, self.number).map(|value| value as usize)
    }

    /// The target of the module that holds `op`.
    pub(crate) fn of(op: Op) -> Result<&'static Target> {
        let name = op.ancestry().find_map(|op| op.attribute(ATTRIBUTE)?.as_string()).unwrap_or(DEFAULT.into());
        let Some(target) = Self::named(&name) else { fail!(op, "unknown architecture `{name}`") };
        let may_be_dynamic = op.ancestry().any(|op| op.get(DYNAMIC_SHARED));
        Ok(WITH_DYNAMIC_SHARED.iter().find(|other| may_be_dynamic && other.number == target.number).unwrap_or(target))
    }
}

/// Says whether whoever launches the module's kernels will allow them clusters of more than the portable size.
pub fn set_large_clusters(module: Op, are_allowed: bool) {
    module.set(LARGE_CLUSTERS, are_allowed);
}

/// Says whether that launcher will also give them the dynamic shared memory that they ask for.
pub fn set_dynamic_shared(module: Op, is_allowed: bool) {
    module.set(DYNAMIC_SHARED, is_allowed);
}

pub(crate) fn allows_large_clusters(op: Op) -> bool {
    op.ancestry().any(|op| op.get(LARGE_CLUSTERS))
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "sm_{}", self.number)
    }
}
