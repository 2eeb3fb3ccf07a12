//! What the compiler can choose, and what it can fail to use.

use serde::{Deserialize, Serialize};
use strum::Display;

/// Something that makes a kernel faster. A refusal reads "no {feature}: {reason}".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    #[strum(to_string = "TMA")]
    Tma,
    #[strum(to_string = "cp.async")]
    CpAsync,
    #[strum(to_string = "prefetch")]
    Prefetch,
    #[strum(to_string = "16-byte accesses")]
    WideVectors,
    #[strum(to_string = "vector across an edge")]
    VectorsAtEdges,
    #[strum(to_string = "wgmma")]
    Wgmma,
    #[strum(to_string = "tcgen05")]
    Tcgen05,
    #[strum(to_string = "tensor cores")]
    TensorCores,
    #[strum(to_string = "block scaling by the tensor cores")]
    ScaledMma,
    #[strum(to_string = "cluster to share the tiles")]
    Cluster,
    #[strum(to_string = "merging of blocks")]
    MergedBlocks,
    #[strum(to_string = "software pipeline")]
    Pipeline,
    #[strum(to_string = "overlap of the store with the next mmas")]
    DeferredStore,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    // Before planning.
    #[strum(to_string = "each iteration runs as {parts} with a smaller K")]
    SplitK { parts: usize },
    #[strum(to_string = "the loop ends where this check would first fail, so that its loads can run ahead")]
    BoundLoop,
    #[strum(to_string = "an earlier loop has read these tiles, so both are unrolled and the tiles stay in registers")]
    KeepTiles,
    #[strum(to_string = "the loop only reads scalars, so it is unrolled and {factor} iterations load at once")]
    UnrollScalars { factor: usize },
    #[strum(to_string = "{ctas} CTAs share the tiles")]
    Cluster { ctas: usize },
    #[strum(to_string = "the CTAs combine their totals through distributed shared memory")]
    CombineAcrossCluster,
    #[strum(to_string = "this tile passes between the CTAs through distributed shared memory")]
    Redistribute,
    #[strum(to_string = "a cluster barrier comes first")]
    ClusterBarrier,

    // The plan.
    #[strum(
        to_string = "{warps} compute warps; budgets for {occupancy} blocks per SM: {registers} registers a thread, \
                         {shared_bytes} bytes of shared memory"
    )]
    Resources { warps: usize, occupancy: usize, registers: usize, shared_bytes: usize },
    #[strum(to_string = "about {registers} registers of each thread may spill")]
    Spill { registers: usize },
    #[strum(to_string = "a CTA runs several blocks in turn, where the grid has more than the GPU holds")]
    MergeBlocks,
    #[strum(to_string = "{op} of {tile}: {engine} into {stages} stages")]
    Ring { op: String, tile: String, engine: Feature, stages: usize },
    #[strum(to_string = "{op} of {tile}: {engine} from shared memory")]
    StagedStore { op: String, tile: String, engine: Feature },
    #[strum(to_string = "{op} of {tile}: by the threads, and its addresses allow vectors of {bytes} bytes")]
    Direct { op: String, tile: String, bytes: usize },
    #[strum(to_string = "the load warp updates the descriptor whenever the view has changed")]
    UpdateDescriptor,
    #[strum(to_string = "the load warp runs this atomic ahead, and sends its result to the compute warps")]
    AtomicInLoadWarp,
    #[strum(to_string = "multicast to {ctas} CTAs")]
    Multicast { ctas: usize },
    #[strum(to_string = "tile.mma of {m}x{n}x{k}: {instruction}; left operand from {lhs}, right from {rhs}")]
    Mma { m: usize, n: usize, k: usize, instruction: String, lhs: String, rhs: String },
    #[strum(to_string = "the mma warp issues it, into {stages} stages of tensor memory")]
    MmaWarp { stages: usize },
    #[strum(to_string = "each CTA of the pair loads half, and one mma reads both halves")]
    HalveForPair,
    #[strum(to_string = "after the first iteration, the left operand stays in registers")]
    HoldOperand,
    #[strum(to_string = "the loop is software-pipelined: {delayed} of its ops run one iteration late")]
    Pipeline { delayed: usize },
    #[strum(to_string = "the loop's ops are reordered, so that arithmetic runs during its mmas")]
    Reorder,
    #[strum(to_string = "two warpgroups issue their mmas in ping-pong")]
    PingPong,
    #[strum(to_string = "the store overlaps the next mmas")]
    DeferStore,

    // Carrying the plan out.
    #[strum(to_string = "the load warp waits here for the compute warps")]
    LoadWarpWaits,
    #[strum(to_string = "{bytes} bytes of shared memory")]
    SharedMemory { bytes: usize },
    #[strum(to_string = "the allocation comes from the device's heap")]
    Heap,
}
