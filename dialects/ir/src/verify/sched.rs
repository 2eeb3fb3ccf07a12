//! Light checks of the scheduled dialect. That rings and descriptors come straight from their ops is in `types`.

use super::{arithmetic, expect, memory, tensor_memory, types};
use crate::ops::{
    BulkStore, Channel, Fill, FillGather, PrefetchTile, Redistribute, Ring, Roles, TensorMaps, UnitMma, View,
};
use crate::plan::{Engine, Task, Unit};
use crate::{Element, Kind, Op, Result, Ty, Value, require};

/// The tile in a buffer; any other type is its own content.
fn content(ty: Ty) -> Ty {
    ty.as_buffer().map_or(ty, |(tile, _)| tile)
}

fn ring_content(ring: Value) -> Ty {
    content(Ring::of(ring).buffer())
}

pub fn op(op: Op) -> Result {
    let result = || content(op.result().ty());
    let source = || content(op.operand(0).ty());
    match op.kind() {
        Kind::ConvertLayout | Kind::Share | Kind::Read => expect(op, "the resulting tile", result(), source()),
        Kind::Relabel => {
            let flat = |ty: Ty| ty.with_shape(&[ty.size()]);
            expect(op, "the resulting tile, flattened,", flat(result()), flat(source()))
        }
        Kind::Redistribute => redistribute(Redistribute(op)),
        Kind::Ring => ring(Ring(op)),
        Kind::Fill => {
            fits_ring(op, Fill(op).buffer(), Fill(op).ring())?;
            copy(op, content(Fill(op).buffer()), Fill(op).indices(), &Fill(op).steps())
        }
        Kind::BulkStore => copy(op, BulkStore(op).tile().ty(), BulkStore(op).indices(), &BulkStore(op).steps()),
        Kind::FillGather => fill_gather(FillGather(op)),
        Kind::Wait => fits_ring(op, op.result().ty(), op.operand(0)),
        Kind::TensorMaps => tensor_maps(TensorMaps(op)),
        Kind::Channel => {
            let is_sender = matches!(Channel(op).sender(), Task::Compute | Task::Load);
            require!(is_sender, op, "only the compute and load roles can send");
            Ok(())
        }
        Kind::Send | Kind::Receive => {
            let message = op.operands().into_iter().skip(1).chain(op.results()).next();
            let is_scalar = |value: Value| value.ty().size() == 1 && value.ty().representation().is_some();
            require!(message.is_none_or(is_scalar), op, "a channel holds one number or pointer");
            Ok(())
        }
        Kind::UnitMma => {
            require!(UnitMma(op).unit() != Unit::Tcgen05, op, "an mma by tcgen05 is a `sched.tensor_mma`");
            let types = [0, 1, 2].map(|position| content(op.operand(position).ty()));
            arithmetic::mma_types(op, types)?;
            arithmetic::mma_scales(op, types, &Vec::from_iter(UnitMma(op).scales().iter().map(|scales| scales.ty())))
        }
        Kind::TensorMemory | Kind::Columns | Kind::Publish | Kind::TensorStore | Kind::TensorLoad | Kind::TensorMma => {
            tensor_memory::op(op)
        }
        Kind::Roles => {
            let (roles, regions) = (Roles(op).roles().len(), op.blocks().len());
            require!(roles == regions, op, "there are {roles} roles, but {regions} regions");
            Ok(())
        }
        Kind::PrefetchTile => {
            let prefetch = PrefetchTile(op);
            copy(op, prefetch.lines(), prefetch.indices(), &prefetch.steps())
        }
        Kind::LoadFence => {
            let is_load = |op: Op| matches!(op.kind(), Kind::Load | Kind::Gather);
            let is_loaded = |tile: Value| tile.def().is_some_and(|op| is_load(op) && op.result() == tile);
            require!(op.operands().into_iter().all(is_loaded), op, "a load or a gather must give each tile");
            passes_through(op)
        }
        Kind::MmaWait => passes_through(op),
        _ => Ok(()),
    }
}

fn passes_through(op: Op) -> Result {
    let types = |values: Vec<Value>| values.into_iter().map(Value::ty).collect::<Vec<_>>();
    require!(types(op.operands()) == types(op.results()), op, "the results must have the tiles' types");
    Ok(())
}

fn redistribute(op: Redistribute) -> Result {
    let (source, result) = (op.source().ty(), op.result().ty());
    let mut shape = source.shape();
    require!(op.from().is_none() || op.from() != op.to(), op, "`from` and `to` must differ");
    for dim in op.from().into_iter().chain(op.to()) {
        require!(dim < shape.len().min(result.shape().len()), op, "the tiles have no dimension {dim}");
        shape[dim] = result.shape()[dim];
    }
    expect(*op, "the resulting tile", result, source.with_shape(&shape))
}

fn ring(op: Ring) -> Result {
    require!(op.get::<i64>("stages") > 0, op, "a ring has at least one stage");
    types::supported_data(op.buffer(), *op)
}

/// Only a ring that TMA fills can hold tiles of several types.
fn fits_ring(op: Op, buffer: Ty, ring: Value) -> Result {
    if Ring::of(ring).engine() != Engine::Tma {
        return expect(op, "the resulting tile", content(buffer), ring_content(ring));
    }
    types::supported_data(buffer, op)?;
    let bits = |tile: Ty| tile.size() * tile.representation().map_or(0, Element::bits) as usize;
    require!(bits(content(buffer)) <= bits(ring_content(ring)), op, "the tile is larger than the ring's buffers");
    Ok(())
}

/// A copy between a tile and the view that is the op's first operand.
fn copy(op: Op, tile: Ty, indices: Vec<Value>, steps: &[usize]) -> Result {
    let rank = View::of(op.operand(0)).ty().rank;
    require!(indices.len() == rank, op, "there must be {rank} indices, not {}", indices.len());
    // TMA rounds f32 to tf32 as it loads.
    let element = View::of(op.operand(0)).ty().element;
    let rounds =
        op.kind() == Kind::Fill && [element, tile].map(Ty::element) == [Some(Element::F32), Some(Element::TF32)];
    memory::tiling(op, if rounds { tile.with_scalar(element) } else { tile }, steps)
}

fn fill_gather(op: FillGather) -> Result {
    let tile = ring_content(op.ring());
    expect(*op, "the pointers", op.pointers().ty(), tile.with_scalar(tile.scalar().pointer_to()))?;
    op.mask().map_or(Ok(()), |mask| expect(*op, "the mask", mask.ty(), tile.with_element(Element::I1)))
}

fn tensor_maps(op: TensorMaps) -> Result {
    let count = op.results().len();
    require!(op.boxes().len() == count && op.views().len() <= count, op, "each view needs one box and one result");
    op.boxes().into_iter().try_for_each(|each| types::supported_data(each, *op))
}
