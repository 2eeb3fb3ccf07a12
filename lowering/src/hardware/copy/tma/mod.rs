//! TMA, from sm_90: one thread asks for a whole box of a strided array, and the hardware does the addressing, the
//! bounds and the swizzle. It needs a descriptor of the array, and it counts the bytes that land on an mbarrier.

pub mod deferred_store;
mod descriptor;
pub mod descriptor_pool;
pub mod far;
pub mod load;
pub mod prefetch;
pub mod row_tails;
pub mod start_up;
pub mod store;
mod tile;
pub mod update;

use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{Convert, Store, View, Wait};
use tilewright_ir::plan::{Engine, Task};
use tilewright_ir::{Element, Kind, Op, Order, Padding, Rounding, Update};

use super::engine::{Completion, CopyEngine, PlannedCopy};
use crate::Target;
use crate::analysis::access::{moved_tile, row_alignment, unit_stride_dim};
use crate::analysis::facts::Facts;
use crate::analysis::slice;
use crate::decision::{Feature, Reason};
use crate::layout::{SharedLayout, element_bytes};
use crate::target::speeds::Speeds;
use crate::target::usage::Cost;
use crate::thread::Thread;

const MAX_RANK: usize = 5;
/// What the base address and every stride must be a multiple of.
const ALIGNMENT_BYTES: usize = 16;

pub struct Tma;

impl CopyEngine for Tma {
    fn kind(&self) -> Engine {
        Engine::Tma
    }

    fn feature(&self) -> Feature {
        Feature::Tma
    }

    fn obstacle(&self, access: Op, target: &Target, facts: &Facts) -> Option<Reason> {
        if !target.has_hopper_units {
            return Some(Reason::NotOnTarget);
        }
        if !matches!(access.kind(), Kind::Load | Kind::Store) {
            return Some(Reason::ThroughPointers);
        }
        if target.hint(access, Hint::AllowTma) == Some(0) {
            return Some(Reason::ForbiddenByHint);
        }
        let Some(inner) = unit_stride_dim(access) else { return Some(Reason::NotContiguous) };
        let (view, tile) = (View::of(access.operand(0)), moved_tile(access));
        let update = access.cast::<Store>().and_then(Store::update);
        let is_fixed = slice::launch_constant(vec![view.result()]).is_some();
        if access.memory_order() != Order::Weak && update.is_none() {
            Some(Reason::NotWeak)
        } else if update.is_some_and(|update| update != Update::Add || tile.element() == Some(Element::F64)) {
            Some(Reason::UpdateNotSupported)
        } else if view.ty().rank > MAX_RANK {
            Some(Reason::TooManyDimensions)
        } else if view.ty().index.element() != Some(Element::I32) {
            Some(Reason::WideIndices)
        } else if tile.element() == Some(Element::I1) {
            Some(Reason::NeedsRegisters)
        } else if access.kind() == Kind::Load && !matches!(view.padding(), None | Some(Padding::Zero)) {
            Some(Reason::PaddingNotZero)
        } else if !has_aligned_rows(access, inner, facts) {
            Some(Reason::RowsNotAligned)
        } else if SharedLayout::panels(tile, inner).boxes(1).is_none() {
            Some(Reason::RowsTooShort)
        } else if !is_fixed && access.kind() == Kind::Store {
            // Only the load warp updates its descriptors.
            Some(Reason::ViewChanges)
        } else {
            None
        }
    }

    fn completion(&self) -> Completion {
        Completion::Mbarrier
    }

    fn issuer(&self) -> Task {
        Task::Load
    }

    fn most_stages(&self) -> usize {
        8
    }

    /// Its mbarriers and its descriptor while that is built, and as much again for a store's.
    fn ring_overhead_bytes(&self) -> usize {
        512
    }

    /// TMA can round `f32` to `tf32`. On an H100 it rounds to nearest even, as the conversion does.
    fn absorbed_conversion(&self, load: Op) -> Option<Convert> {
        let [(user, _)] = load.result().uses()[..] else { return None };
        let convert = user.cast::<Convert>()?;
        let elements = [load.result(), convert.result()].map(|value| value.ty().element());
        let is_nearest = matches!(convert.rounding(), None | Some(Rounding::NearestEven));
        (is_nearest && elements == [Some(Element::F32), Some(Element::TF32)]).then_some(convert)
    }

    /// Locking a slot of the descriptor pool is one trip to cold memory, and TMA's fetch of a descriptor is another.
    fn start_up(&self, speeds: &Speeds) -> f64 {
        2.0 * speeds.dram_latency
    }

    fn cost(&self, copy: &PlannedCopy, speeds: &Speeds) -> Cost {
        // The compute warps only wait on one mbarrier, arrive on another, and step the ring's cursors.
        const RING_INSTRUCTIONS: f64 = 14.0;
        Cost {
            threads: speeds.instructions(RING_INSTRUCTIONS * copy.threads),
            background: copy.traffic(speeds),
            latency: speeds.memory_latency(copy.miss_rate),
        }
    }

    fn emit(&self, t: &Thread, op: Op) {
        load::fill(t, op);
    }

    fn emit_wait(&self, t: &Thread, op: Wait) {
        load::wait(t, op);
    }
}

fn has_aligned_rows(access: Op, inner: usize, facts: &Facts) -> bool {
    let is_aligned = |elements: usize| elements * element_bytes(moved_tile(access)) >= ALIGNMENT_BYTES;
    let mut outer_strides = View::of(access.operand(0)).strides();
    outer_strides.remove(inner);
    is_aligned(row_alignment(access, inner, facts))
        && outer_strides.into_iter().all(|stride| is_aligned(facts.divisor(stride)))
}
