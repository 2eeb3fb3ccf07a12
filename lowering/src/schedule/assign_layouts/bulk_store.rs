//! Stores by TMA. Each warp stages and sends the boxes that it alone holds, so no warp waits for another.
//!
//! Take a 64x128 tile of `f16` in an accumulator's layout, in which each of four warps holds 16 whole rows. A box is
//! at most 128 bytes wide, so it is 16x64, or 2 KiB, and each warp sends two. With 8 KiB for staging, each warp has one
//! buffer, and must wait for its first box to leave before it writes the second. With 16 KiB it has two.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{BulkStore, BulkWait, Entry, Store};
use tilewright_ir::plan::{Attached, CopyPlan, Vectors};
use tilewright_ir::{Builder, Kind, Op, Value};

use crate::Target;
use crate::analysis::access::Vector;
use crate::analysis::scheduled::{compute_block, compute_warps};
use crate::analysis::tokens::array_of;
use crate::decision::{Choice, Decision, Reason};
use crate::hardware::copy;
use crate::layout::{Layout, SharedLayout, dim_bits, element_bytes, tile_bytes, union};
use crate::schedule::descriptors::{self, Descriptor};

/// The widest swizzle.
const MAX_BOX_ROW_BYTES: usize = 128;
/// The narrowest swizzle.
const MIN_BOX_ROW_BYTES: usize = 32;
const MAX_BOX_ROWS: usize = 32;

/// How one store goes through shared memory.
struct Staging {
    store: Store,
    each_box: SharedLayout,
    /// How many boxes each warp can stage at once.
    buffers: usize,
}

/// Turns the stores that the plan offers to TMA into bulk stores, where their tile's layout suits.
pub fn form(entry: Entry, layouts: &FxHashMap<Value, Layout>) {
    let warps = compute_warps(entry);
    // `sched-buffers` has replaced the loads that had such a plan.
    let offered = entry.walk().into_iter().filter_map(|op| Some((Store(op), CopyPlan::take(op)?)));
    let try_staging = |(store, plan): (Store, CopyPlan)| {
        (store, plan, Staging::of(store, layouts.get(&store.tile()), plan.staging_bytes / warps, warps))
    };
    let attempts: Vec<_> = offered.map(try_staging).collect();

    // PTX promises atomicity only within one proxy.
    let staged: FxHashSet<Op> =
        attempts.iter().filter(|(.., staging)| staging.is_ok()).map(|(store, ..)| **store).collect();
    let by_threads = entry.walk().into_iter().filter(|op| op.is_atomic() && !staged.contains(op));
    let updated_by_threads: FxHashSet<_> = by_threads.map(|op| array_of(op.operand(0))).collect();

    let mut stagings = Vec::new();
    for (store, plan, attempt) in attempts {
        let mixes_proxies = store.is_atomic() && updated_by_threads.contains(&array_of(store.view()));
        match attempt.and_then(|staging| if mixes_proxies { Err(Reason::ThreadsUpdateArray) } else { Ok(staging) }) {
            Ok(staging) => {
                record(store, plan, None);
                stagings.push((staging, plan));
            }
            Err(reason) => record(store, plan, Some(reason)),
        }
    }
    if stagings.is_empty() {
        return;
    }

    let role = compute_block(entry);
    // The warp that frees the descriptors must know that every other is done with them.
    let b = Builder::before(role.terminator());
    BulkWait::build(&b, true).done();
    b.op(Kind::Barrier, &[]).done();

    let wanted: Vec<_> = stagings.iter().map(|(staging, _)| staging.descriptor()).collect();
    for ((staging, plan), map) in stagings.iter().zip(descriptors::build(role, &wanted)) {
        // `sched-defer-stores` has yet to read the plan.
        plan.attach(staging.replace_store(map));
    }
}

fn record(store: Store, plan: CopyPlan, obstacle: Option<Reason>) {
    let (vector, engine) = (Vector::of(*store), copy::engine(plan.engine).feature());
    let (op, tile) = (store.name(), vector.tile.to_string());
    let choice = match &obstacle {
        None => Choice::StagedStore { op, tile, engine },
        Some(reason) => {
            Decision::refuse(engine, reason.clone()).record(store.loc());
            Choice::Direct { op, tile, bytes: vector.width * element_bytes(vector.tile) }
        }
    };
    if let Some(value) = Target::of(*store).ok().and_then(|target| target.hint(*store, Hint::AllowTma)) {
        let declined = obstacle.map(|reason| Decision::decline_hint(Hint::AllowTma, value, reason));
        declined.unwrap_or(Decision::honour_hint(Hint::AllowTma, value)).record(store.loc());
    }
    Decision::choose(choice).record(store.loc());
}

impl Staging {
    fn of(store: Store, layout: Option<&Layout>, room_per_warp: usize, warps: usize) -> Result<Self, Reason> {
        let vector = Vector::of(*store);
        let each_box = layout.and_then(|layout| box_within_warp(&vector, layout)).ok_or(Reason::NoWholeBoxes)?;
        let useful_room = room_per_warp.min(tile_bytes(vector.tile) / warps);
        let boxes_that_fit = useful_room / tile_bytes(each_box.tile);
        if boxes_that_fit == 0 {
            return Err(Reason::NoRoomToStage);
        }
        Ok(Self { store, each_box, buffers: 1 << boxes_that_fit.ilog2() })
    }

    fn descriptor(&self) -> Descriptor {
        Descriptor { view: Some(self.store.view()), box_type: self.each_box.to_type() }
    }

    fn replace_store(&self, map: Value) -> Op {
        let store = self.store;
        let b = Builder::before(*store);
        let steps = store.tile_steps();
        let (view, indices, adds) = (store.view(), store.indices(), store.update().is_some());
        let bulk_store =
            BulkStore::build(&b, view, indices, store.tile(), map, store.after(), steps, self.buffers, adds)
                .results(&[b.ctx().token()]);
        Vectors::copy(*store, bulk_store);
        store.replace_with(&bulk_store.results());
        bulk_store
    }
}

/// The largest box that lies within one warp, if all of the warp's lanes hold a part of it.
fn box_within_warp(vector: &Vector, layout: &Layout) -> Option<SharedLayout> {
    let shape = vector.tile.shape();
    let column_dim = vector.dim;
    let row_dim = (0..shape.len()).rev().find(|&dim| dim != column_dim && shape[dim] > 1)?;
    let bits_within_warp = |dim: usize, max_extent: usize| -> Vec<u32> {
        let bits = dim_bits(&shape, dim).into_iter().take(max_extent.ilog2() as usize);
        bits.take_while(|bit| !layout.warps.contains(bit)).collect()
    };
    let column_bits = bits_within_warp(column_dim, MAX_BOX_ROW_BYTES / element_bytes(vector.tile));
    let row_bits = bits_within_warp(row_dim, MAX_BOX_ROWS);

    let mut extents = vec![1; shape.len()];
    extents[column_dim] = 1 << column_bits.len();
    extents[row_dim] = 1 << row_bits.len();
    let each_box = SharedLayout::panels(vector.tile.with_shape(&extents), column_dim);

    let box_bits = union(&column_bits) | union(&row_bits);
    let has_all_lanes = union(&layout.lanes) & !box_bits == 0;
    let is_replicated = layout.replica_bits() != 0;
    (each_box.panel() >= MIN_BOX_ROW_BYTES && has_all_lanes && !is_replicated).then_some(each_box)
}
