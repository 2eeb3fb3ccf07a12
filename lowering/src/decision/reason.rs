//! Why the compiler decided as it did. Each reason completes a sentence such as "no TMA: ...".

use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    // Anything.
    #[strum(to_string = "the target does not have it")]
    NotOnTarget,
    #[strum(to_string = "a hint forbids it")]
    ForbiddenByHint,

    // Unrolling and splitting K.
    #[strum(to_string = "the number of iterations is not a constant")]
    UnknownIterations,
    #[strum(to_string = "the unrolled loop would be too long")]
    LoopTooLong,
    #[strum(to_string = "the loop has too few iterations")]
    TooFewIterations,
    #[strum(to_string = "the loop's counter has too few bits for a larger factor")]
    CounterTooNarrow,
    #[strum(to_string = "more stages then fit in shared memory")]
    MoreStagesFit,

    // Clusters.
    #[strum(to_string = "the target has no clusters")]
    NoClusters,
    #[strum(to_string = "the target allows no more")]
    LargestCluster,
    #[strum(to_string = "the launch allows no more unless it sets the attribute for non-portable cluster sizes")]
    PortableClusterSize,
    #[strum(to_string = "an allocation belongs to one CTA")]
    AllocationInOneCta,
    #[strum(to_string = "no tile can be computed in separate parts")]
    NoTileSplits,
    #[strum(to_string = "no tile can be computed in more parts")]
    NoTileSplitsFurther,
    #[strum(to_string = "they do not fit in one SM's registers")]
    TilesOutgrowSm,
    #[strum(to_string = "the program has effects other than plain loads and stores")]
    OtherEffects,
    #[strum(to_string = "whole tiles would pass between the CTAs")]
    WholeTilesWouldMove,
    #[strum(to_string = "the CTAs would wait for each other in a loop")]
    ClusterBarrierInLoop,
    #[strum(to_string = "this access must follow what another CTA does")]
    FollowsAnotherCta,

    // The resources of a CTA.
    #[strum(to_string = "the tiles would not fit on an SM")]
    TilesDoNotFit,
    #[strum(to_string = "an SM has {resource} for no more")]
    SmIsFull { resource: String },
    #[strum(to_string = "there are not enough registers")]
    NotEnoughRegisters,
    #[strum(to_string = "the cost model expects no gain")]
    NoGain,
    #[strum(to_string = "the cost model expects this to be fastest, and bound by {bound}")]
    Fastest { bound: String },
    #[strum(to_string = "a view that the load warp uses depends on the block")]
    ViewDependsOnBlock,

    // Copy engines.
    #[strum(to_string = "it goes through pointers, not a view")]
    ThroughPointers,
    #[strum(to_string = "no dimension is known to be contiguous")]
    NotContiguous,
    #[strum(to_string = "it is not a weak access")]
    NotWeak,
    #[strum(to_string = "the view has more than five dimensions")]
    TooManyDimensions,
    #[strum(to_string = "the view has 64-bit indices")]
    WideIndices,
    #[strum(to_string = "booleans and pointers pass through registers")]
    NeedsRegisters,
    #[strum(to_string = "the padding is not zero")]
    PaddingNotZero,
    #[strum(to_string = "rows are not known to start on multiples of 16 bytes")]
    RowsNotAligned,
    #[strum(to_string = "the tile's rows are too short")]
    RowsTooShort,
    #[strum(to_string = "the view changes while the kernel runs")]
    ViewChanges,
    #[strum(to_string = "the view changes in every iteration of the load's loop")]
    ViewChangesInLoop,
    #[strum(to_string = "it only adds, to integers and to floats of 16 or 32 bits")]
    UpdateNotSupported,
    #[strum(to_string = "elements are not known to come in aligned groups of 4 bytes")]
    NoAlignedWords,
    #[strum(to_string = "the mask may change within a vector")]
    MaskSplitsVectors,
    #[strum(to_string = "in the tile's layout, no warp holds whole boxes")]
    NoWholeBoxes,
    #[strum(to_string = "no shared memory is left to stage the tile in")]
    NoRoomToStage,
    #[strum(to_string = "threads update the same array, and their atomics are not atomic with TMA's")]
    ThreadsUpdateArray,
    #[strum(to_string = "it pays only for the result of an mma, in a kernel that has a load warp")]
    StoreHidesNothing,
    #[strum(to_string = "the tile is so small that threads store it sooner")]
    StoreIsSmall,

    // Prefetching.
    #[strum(to_string = "it is not in a loop, so it has nothing to run ahead of")]
    NotInLoop,
    #[strum(to_string = "it is not directly in an innermost counted loop")]
    NotInInnermostLoop,
    #[strum(to_string = "it is a single element")]
    SingleElement,
    #[strum(to_string = "only a load can run ahead")]
    NotALoad,
    #[strum(to_string = "pointers may be to an allocation")]
    MayAddressAllocation,
    #[strum(to_string = "a token orders this load after a write in its own loop, or in its cluster")]
    OrderedAfterWrite,
    #[strum(to_string = "in each iteration its address, or whether it runs, depends on tiles or on ordered accesses")]
    AddressNeedsTiles,
    #[strum(to_string = "its address depends on the loop's results, or a store waits for it")]
    AddressNeedsLoop,
    #[strum(to_string = "it gives another load its address, and runs ahead in registers")]
    GivesAddress,
    #[strum(to_string = "the CTA has no room for a load warp")]
    NoRoomForLoadWarp,
    #[strum(to_string = "its buffers do not fit in shared memory")]
    BuffersDoNotFit,
    #[strum(to_string = "a ring has from 2 to 8 stages, and all rings must fit in shared memory")]
    RingLimits,

    // Matrix units.
    #[strum(to_string = "it needs 64 rows")]
    TooFewRows,
    #[strum(to_string = "they do not take these scales in a tile of this shape")]
    ScalesNotSupported,
    #[strum(to_string = "with 128 rows it needs 16 columns")]
    TooFewColumns,
    #[strum(to_string = "tensor memory has no room for the accumulator")]
    NoRoomInTensorMemory,
    #[strum(to_string = "it needs four warps")]
    TooFewWarps,
    #[strum(to_string = "the accumulator does not fit in registers")]
    AccumulatorTooLarge,
    #[strum(to_string = "they need an mma of at least 16x8x{k}")]
    MmaTooSmall { k: usize },
    #[strum(to_string = "they are not used for {element} on this target")]
    ElementNotSupported { element: String },
    #[strum(to_string = "so few sums are faster as a reduction, in which every thread has a share")]
    FasterAsReduction,

    // Overlap.
    #[strum(to_string = "no schedule that fits in registers is expected to gain")]
    NoScheduleGains,
    #[strum(to_string = "no mma keeps the compute warps busy meanwhile")]
    NoMmaToOverlap,
    #[strum(to_string = "a token orders another op after it")]
    OrderedBeforeOther,

    // The width of a thread's accesses.
    #[strum(to_string = "each element is updated on its own")]
    UpdatesEachElement,
    #[strum(to_string = "an ordered access moves one element at a time")]
    OrderedByElement,
    #[strum(to_string = "the tile's layout gives a thread only {bytes} neighbouring bytes")]
    NarrowLayout { bytes: usize },
    #[strum(to_string = "the tile's rows have only {bytes} bytes")]
    NarrowRows { bytes: usize },
    #[strum(to_string = "rows are only known to start on multiples of {bytes} bytes")]
    RowAlignment { bytes: usize },
    #[strum(to_string = "the pointers are only known to come in aligned runs of {bytes} bytes")]
    PointerAlignment { bytes: usize },
    #[strum(to_string = "the bounds or the mask are not known to end between vectors")]
    EdgeSplitsVectors,

    // Allocations.
    #[strum(to_string = "shared memory is aligned to only {bytes} bytes")]
    SharedAlignment { bytes: usize },
    #[strum(to_string = "the CUDA driver aligns a module's globals to only {bytes} bytes")]
    GlobalAlignment { bytes: usize },
    #[strum(to_string = "shared memory has no room for it")]
    NoRoomInShared,
}
