//! `sched-buffers`: gives each prefetched load its ring, and each mma its operands.
//!
//! ```text
//! %t = tile.load %v[%k]                sched.fill %ring from %v[%k]
//! %p = tile.permute %t          =>     %b = sched.wait %ring
//! tile.mma %x, %p, %acc                sched.mma (sched.share %x), (sched.relabel %b), %acc
//! ```
//!
//! The fill still stands where the load stood: `sched-prefetch` and `sched-split-roles` move it ahead. Any user of the
//! tile but an mma gets it from a `sched.read`. A copy pads with zeros, so a select puts a gather's other padding in.
//! Where several loads take turns in one ring, its buffers have the size of the largest tile.
//!
//! A fill has no token. If one orders its load after a write, a `sched.order` takes that token instead, before the
//! outermost loop or branch around the load that holds no such write. The fills never move above that op.
//!
//! Where a right operand is transposed on its way to shared memory and the left one comes from another mma, both get
//! their K in the order that spares the left one its shuffles.
//!
//! An mma by tcgen05 becomes a `sched.tensor_mma`. Its accumulator stays in tensor memory for as long as only such mmas
//! add onto it, through any loops. A left operand from registers is stored there too.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{Entry, Fill, FillGather, Gather, Load, Mma, OrderFills, Permute, Ring, UnitMma, Wait};
use tilewright_ir::plan::{Attached, CopyPlan, MmaPlan, Slot, Supply, Task, Vectors};
use tilewright_ir::{Builder, Kind, Op, Result, Value};

use super::tensor_memory::{self, Accumulators};
use super::{k_order, streaming};
use crate::analysis::access::{Vector, nonzero_padding};
use crate::analysis::tokens::Fence;
use crate::hardware::{copy, matrix};
use crate::layout::{BitMap, Matmul, SharedLayout, dim_bits, dim_mask};
use crate::{Target, rewrite};

pub fn run(entry: Entry, target: &Target) -> Result {
    let accumulators = Accumulators::declare(entry, target)?;
    let read_once = FxHashMap::from_iter(streaming::conditions(entry));
    // Giving a load its ring may erase the conversion after it, so the loads are picked out first.
    let loads: Vec<_> =
        entry.walk().into_iter().filter(|&op| op.kind() != Kind::Store && CopyPlan::is_on(op)).collect();
    order_fills(&loads);
    loads.iter().filter(|&&load| CopyPlan::of(load).halved).for_each(|&load| tensor_memory::halve(Load(load)));
    let mut largest = FxHashMap::<usize, Op>::default();
    for &load in &loads {
        let so_far = largest.entry(CopyPlan::of(load).ring).or_insert(load);
        if own_layout(load).stride() > own_layout(*so_far).stride() {
            *so_far = load;
        }
    }
    let mut rings = FxHashMap::default();
    for load in loads {
        let number = CopyPlan::of(load).ring;
        let ring = *rings.entry(number).or_insert_with(|| new_ring(entry, largest[&number]));
        load_through(ring, load, read_once.get(&load).copied());
    }
    for op in rewrite::all_of(entry, Kind::Mma) {
        supply_operands(Mma(op), &accumulators);
    }
    accumulators.finish();
    rewrite::erase_unneeded(*entry);
    Ok(())
}

/// The loads that wait at the same place share one `sched.order`.
fn order_fills(loads: &[Op]) {
    let mut built = FxHashMap::<Op, OrderFills>::default();
    for &load in loads {
        let Some(Fence { before, mut tokens }) = Fence::of(load) else { continue };
        let mut for_load_warp = copy::uses_load_warp_engine(load);
        if let Some(shared) = built.remove(&before) {
            tokens.push(shared.after());
            for_load_warp |= shared.for_load_warp();
            shared.erase();
        }
        let b = Builder::before(before);
        built.insert(
            before,
            OrderFills(OrderFills::build(&b, b.join(&tokens), for_load_warp).results(&[b.ctx().token()])),
        );
    }
}

fn own_layout(load: Op) -> SharedLayout {
    copy::ring_layout(load, copy::engine(CopyPlan::of(load).engine))
}

/// A load warp's ring lasts as long as the kernel. One that the compute warps fill lasts as long as its loop.
fn new_ring(entry: Entry, load: Op) -> Ring {
    let plan = CopyPlan::of(load);
    let engine = copy::engine(plan.engine);
    let b = match engine.issuer() {
        Task::Compute => Builder::before(load.block().parent()),
        _ => Builder::at_start(entry.body(), load.loc()),
    };
    b.set_loc(load.loc());
    let buffer = own_layout(load).to_type();
    let multicast = (plan.multicast > 1).then_some(plan.multicast);
    Ring(Ring::build(&b, buffer, plan.stages, plan.engine, multicast).results(&[b.ctx().parse_type("!sched.ring")]))
}

/// In a software-pipelined loop, the ops that replace another run when it would have.
fn take_slot_of(replaced: Op, new: Value) -> Value {
    Slot::copy(replaced, new.def().expect("an op has just made the value"));
    new
}

fn load_through(ring: Ring, load: Op, is_read_once: Option<Value>) {
    if load.token_result().is_some_and(Value::is_used) {
        ring.set_followed(true);
    }
    let (b, layout) = (Builder::before(load), own_layout(load));
    let fill = match load.cast::<Gather>() {
        Some(gather) => FillGather::build(&b, gather.pointers(), ring.result(), gather.mask()),
        None => {
            let load = Load(load);
            let (steps, own_buffer) = (load.tile_steps(), Some(layout.to_type()).filter(|&own| own != ring.buffer()));
            Fill::build(&b, load.view(), load.indices(), ring.result(), None, is_read_once, steps, own_buffer)
        }
    };
    Vectors::copy(load, fill.done());

    let buffer = take_slot_of(load, Wait::build(&b, ring.result(), None).value(layout.to_type()));
    let mut tile = take_slot_of(load, b.op(Kind::Read, &[buffer]).value(layout.tile));
    if let Some((mask, padding)) = load.cast::<Gather>().and_then(|gather| gather.mask().zip(nonzero_padding(gather))) {
        tile = take_slot_of(load, b.select(mask, tile, padding));
    }
    if let Some(convert) = copy::engine(ring.engine()).absorbed_conversion(load) {
        convert.replace_with(&[tile]);
    }
    load.replace_with(&[tile, load.token_operand().unwrap_or_else(|| b.join(&[]))]);
}

/// The buffer of the ring that an operand comes from, seen as that operand.
fn from_ring(b: &Builder, mma: Op, operand: Value) -> Value {
    let op = operand.def().expect("the plan found a load");
    if op.kind() == Kind::Read {
        return op.operand(0);
    }
    let source = from_ring(b, mma, op.operand(0));
    let relabelled = SharedLayout::of(source.ty()).relabelled(operand.ty(), &BitMap::to_source(op));
    take_slot_of(mma, b.cast(Kind::Relabel, source, relabelled.to_type()))
}

/// The dimension along which threads got neighbouring elements of a tile, from a load or from an mma.
fn contiguous_dim(mut tile: Value) -> Option<usize> {
    while let Some(op) = tile.def().filter(|op| op.kind().is_arithmetic()) {
        tile = op.operands().into_iter().find(|operand| operand.ty().is_tile())?;
    }
    let op = tile.def().filter(|_| tile.ty().is_tile())?;
    let shape = tile.ty().shape();
    match op.kind() {
        Kind::Permute => {
            let before = contiguous_dim(op.operand(0))?;
            Permute(op).order().iter().position(|&from| from == before)
        }
        Kind::Reshape => {
            let first_bit = *dim_bits(&op.operand(0).ty().shape(), contiguous_dim(op.operand(0))?).first()?;
            (0..shape.len()).find(|&dim| dim_mask(&shape, dim) & first_bit != 0)
        }
        Kind::Extract => contiguous_dim(op.operand(0)),
        Kind::Read => Some(SharedLayout::of(op.operand(0).ty()).inner()),
        Kind::Mma | Kind::UnitMma => Some(shape.len() - 1),
        kind => kind.is_access().then(|| Vector::of(op).dim),
    }
}

fn supply_operands(op: Mma, accumulators: &Accumulators) {
    let (b, matmul, plan) = (Builder::before(*op), Matmul::of(*op), MmaPlan::of(*op));
    let rank = matmul.rank();
    let inner = |side: usize| contiguous_dim(op.operand(side)).filter(|&dim| dim + 2 >= rank).unwrap_or(rank - 1);
    let reorders_k = k_order::is_worthwhile(op, &plan, inner(1));
    let operand =
        |b: &Builder, side: usize| if reorders_k { k_order::reordered(b, op, side) } else { op.operand(side) };
    let share = |b: &Builder, side: usize| {
        let as_loaded = SharedLayout::panels(op.operand(side).ty(), inner(side));
        let layout = matrix::unit(plan.unit).shared_layout(matmul, side, as_loaded);
        b.op(Kind::Share, &[operand(b, side)]).value(layout.to_type())
    };
    let supplies = [plan.lhs, plan.rhs];
    let [lhs, rhs] = [0, 1].map(|side| match supplies[side] {
        Supply::Ring => from_ring(&b, *op, op.operand(side)),
        Supply::Shared => take_slot_of(*op, share(&b, side)),
        Supply::SharedOnce => share(&Builder::after_value(op.operand(side)), side),
        Supply::Registers => operand(&b, side),
    });
    if matrix::is_in_tensor_memory(&plan) {
        return accumulators.multiply(op, [lhs, rhs]);
    }
    let scheduled =
        UnitMma::build(&b, lhs, rhs, op.acc(), op.scales(), plan.unit, op.lhs_unsigned(), op.rhs_unsigned())
            .results(&[matmul.acc]);
    plan.attach(scheduled);
    op.replace_with(&[take_slot_of(*op, scheduled.result())]);
}
