//! What an author can change to be rid of a slow path.
//!
//! A refusal is a slow path if the program causes it. The others are not the author's to mend: the target lacks the
//! feature, or the cost model found that it would gain nothing.

use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{Atomic, Entry, View};
use tilewright_ir::{Element, Kind, Op, Order, Update};

use crate::Target;
use crate::analysis::access::{moved_tile, unit_stride_dim};
use crate::analysis::facts::Facts;
use crate::analysis::tokens;
use crate::decision::{Choice, Decision, Feature, Outcome, Reason};
use crate::layout::{VECTOR_BYTES, element_bytes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Remedy {
    UnitStride,
    AlignRows,
    WholeVectors,
    ZeroPadding,
    SeparateArrays,
    DropHint,
    WeakerOrder,
    TensorCoreType,
    UseView,
    NarrowIndices,
    FewerDimensions,
    WiderRows,
    LargerMma,
    SmallerTiles,
    FixedView,
    SimpleAddress,
    NoAllocation,
    /// For a [`Conversion`](super::Conversion), which is no refusal.
    SameLayout,
}

/// What the remedies need to know of a tile program.
pub struct Context {
    facts: Facts,
    has_mmas: bool,
    has_warps_hint: bool,
}

impl Context {
    pub fn of(entry: Entry, target: &Target) -> Self {
        Self {
            facts: Facts::of(entry),
            has_mmas: entry.walk().iter().any(|op| op.kind() == Kind::Mma),
            has_warps_hint: target.hint(*entry, Hint::NumWorkerWarpsPerCta).is_some(),
        }
    }
}

impl Remedy {
    /// For a decision about an op of the tile program.
    pub fn of(decision: &Decision, op: Op, context: &Context) -> Option<Self> {
        use Reason::*;
        let feature = match decision.outcome {
            Outcome::Refused(feature) => feature,
            Outcome::Chose(Choice::Spill { .. }) => return Some(Self::SmallerTiles),
            _ => return None,
        };
        let has_view = matches!(op.kind(), Kind::Load | Kind::Store);
        // TMA serves only to keep the tensor cores fed, and no access of one element can be faster.
        if feature == Feature::Tma && !context.has_mmas || op.kind().is_access() && moved_tile(op).size() == 1 {
            return None;
        }
        let remedy = match decision.reason.as_ref()? {
            // cuTile promises nothing about the strides of such an array.
            NotContiguous | NoAlignedWords if has_view && View::of(op.operand(0)).strides().len() > 5 => {
                Self::FewerDimensions
            }
            NotContiguous if has_view => Self::UnitStride,
            RowsNotAligned | NoAlignedWords | RowAlignment { .. } if has_view => Self::AlignRows,
            EdgeSplitsVectors if has_view => Self::WholeVectors,
            NotContiguous
            | NoAlignedWords
            | PointerAlignment { .. }
            | MaskSplitsVectors
            | EdgeSplitsVectors
            | ThroughPointers => Self::UseView,
            PaddingNotZero => Self::ZeroPadding,
            OrderedAfterWrite | OrderedBeforeOther => Self::SeparateArrays,
            AddressNeedsLoop if ordered_with(op).is_some() => Self::SeparateArrays,
            AddressNeedsLoop | AddressNeedsTiles | NotInInnermostLoop => Self::SimpleAddress,
            ForbiddenByHint => Self::DropHint,
            TooFewWarps if context.has_warps_hint => Self::DropHint,
            NotWeak | OrderedByElement if !op.is_atomic() => Self::WeakerOrder,
            UpdatesEachElement if is_needlessly_ordered_sum(op) => Self::WeakerOrder,
            ElementNotSupported { .. } => Self::TensorCoreType,
            WideIndices => Self::NarrowIndices,
            TooManyDimensions => Self::FewerDimensions,
            RowsTooShort | NarrowRows { .. } | NoWholeBoxes => Self::WiderRows,
            TooFewRows | TooFewColumns | MmaTooSmall { .. } | ScalesNotSupported => Self::LargerMma,
            BuffersDoNotFit | NoRoomToStage | AccumulatorTooLarge | NoRoomInTensorMemory | NoRoomForLoadWarp => {
                Self::SmallerTiles
            }
            ViewChanges | ViewChangesInLoop => Self::FixedView,
            MayAddressAllocation => Self::NoAllocation,
            _ => return None,
        };
        // An op that the compiler turned into accesses, such as a shuffle by gather, has no address to mend.
        let is_for_any_op =
            matches!(remedy, Self::DropHint | Self::TensorCoreType | Self::LargerMma | Self::SmallerTiles);
        (is_for_any_op || op.kind().is_access()).then_some(remedy)
    }

    /// In the author's terms. `place` says where another op of the program is.
    pub fn advice(self, op: Op, context: &Context, place: &dyn Fn(Op) -> String) -> String {
        let vector = || VECTOR_BYTES / element_bytes(moved_tile(op));
        match self {
            Self::UnitStride => format!(
                "pass a contiguous array: its last stride must be 1, and the others multiples of {} elements",
                vector()
            ),
            Self::AlignRows => misalignment(op, vector(), &context.facts),
            Self::WholeVectors => format!(
                "pad the array so that its extent along dimension {} is a multiple of {} elements",
                unit_stride_dim(op).unwrap_or_default(),
                vector()
            ),
            Self::ZeroPadding => "pad with zeros, and put any other value in afterwards with a mask".into(),
            Self::SeparateArrays => {
                let other = ordered_with(op)
                    .map_or("a write".into(), |other| format!("the {} at {}", other.name(), place(other)));
                let effect = if op.kind() == Kind::Store {
                    "store from overlapping later work"
                } else {
                    "load from being prefetched"
                };
                format!("{other} keeps this {effect}. Give the two different arrays, or move one out of the loop")
            }
            Self::DropHint => "remove the hint that forbids it".into(),
            Self::WeakerOrder if op.is_atomic() => {
                "make the memory order relaxed, unless another block waits for this sum. It then adds whole vectors"
                    .into()
            }
            Self::WeakerOrder => {
                "make the access weak, and put any order that it needs on a flag of one element".into()
            }
            Self::TensorCoreType => "convert the operands to f16, bf16 or tf32, if their precision allows".into(),
            Self::UseView => format!(
                "where the indices count up by one, access a tile of the array instead. Otherwise let them, and any \
                 mask, come in aligned runs of {} along the last dimension",
                vector()
            ),
            Self::NarrowIndices => {
                "index the array with 32 bits, and pass it in parts if it is too large for that".into()
            }
            Self::FewerDimensions => "merge the array's leading dimensions until it has at most five".into(),
            Self::WiderRows => {
                format!("make the tile at least {} elements wide along the array's contiguous dimension", 2 * vector())
            }
            Self::LargerMma => {
                "give the mma more rows, columns or K, as the reason says. Pad its tiles if need be".into()
            }
            Self::SmallerTiles => "halve the largest tiles, or lower any hints for occupancy and latency".into(),
            Self::FixedView => "slice the array once, outside the loop, and move through it by the tile's index".into(),
            Self::SimpleAddress => "load directly in the innermost `for` loop, and compute the address from its \
                                    counter, not from loaded tiles"
                .into(),
            Self::NoAllocation => "keep the allocation's contents in a tile, or in an array that is a parameter".into(),
            Self::SameLayout => format!(
                "the {} at {} forces the conversion. Keep both sides in one order, or convert where the tile is \
                 smallest: after a reduction or a cast to a narrower type",
                op.name(),
                place(op)
            ),
        }
    }
}

/// The nearest write that tokens order before or after an access. For a store, any later access.
fn ordered_with(access: Op) -> Option<Op> {
    let counts = |other: &Op| *other != access && (access.kind() == Kind::Store || !tokens::is_plain_read(*other));
    let earlier = tokens::predecessors(access).filter(|_| access.kind() != Kind::Store);
    earlier.chain(tokens::successors(access)).find(counts)
}

/// cuTile's atomics acquire and release unless told otherwise, which rules out `red` and its vectors.
fn is_needlessly_ordered_sum(op: Op) -> bool {
    let is_narrow_float = matches!(moved_tile(op).element(), Some(Element::F16 | Element::BF16 | Element::F32));
    let is_unread_sum =
        op.cast::<Atomic>().is_some_and(|atomic| atomic.update() == Update::Add && !op.result().is_used());
    is_narrow_float && is_unread_sum && matches!(op.memory_order(), Order::Acquire | Order::AcqRel)
}

/// Names the parts of a view that are not known to be multiples of a vector.
fn misalignment(access: Op, vector: usize, facts: &Facts) -> String {
    let (view, inner) = (View::of(access.operand(0)), unit_stride_dim(access));
    let mut changes = Vec::new();
    for (dim, stride) in view.strides().into_iter().enumerate() {
        if Some(dim) != inner && facts.divisor(stride) < vector {
            changes.push(format!("pad the stride of dimension {dim} to a multiple of 16 bytes ({vector} elements)"));
        }
    }
    if facts.divisor(view.base()) < vector {
        changes.push("start the array, or its slice, on a multiple of 16 bytes".into());
    }
    if changes.is_empty() {
        changes.push(format!("let neighbouring tiles start a multiple of {vector} elements apart"));
    }
    changes.join(", and ")
}
