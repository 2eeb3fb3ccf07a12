//! `sched-split-roles`: moves the fills of rings that have mbarriers to a load warp, which CUTLASS calls the producer.
//!
//! ```text
//! %ring = sched.ring tma           %ring = sched.ring tma
//! for %k in 0..%n:                 sched.roles
//!   sched.fill %ring, %k      =>     load:     %map = sched.tensor_maps %view
//!   %b = sched.wait %ring                      for %k in 0..%n:  sched.fill %ring, %k through %map
//!   compute(%b)                                sched.drain %ring;  sched.free_maps %map
//!                                    compute:  for %k in 0..%n:  %b = sched.wait %ring;  compute(%b)
//! ```
//!
//! The rules:
//! - the load warp runs the backward slice of the fills: their scalar addressing, and the loops and branches around
//!   them. It therefore fills each ring exactly as often as the compute warps wait for it, and in the same order, in
//!   any nest of loops. A ring keeps its own cursors, so no mbarrier phase is ever computed from a loop's counter;
//! - the rings stay outside the roles, which share them. Everything else goes to the compute role;
//! - the load warp makes for itself each wait for earlier grids that every block makes;
//! - permission for later grids to launch, if given before the first fill, is put off until after the last. Their CTAs
//!   would only take the room of this grid's own, and settle unevenly on the SMs;
//! - a scalar that the load warp needs and cannot compute comes to it through a channel, and so does a signal for each
//!   `sched.order` of its fills. It runs the atomics that the plan gives it, and sends their results the other way;
//! - a view that is not known when the kernel starts gets a blank descriptor. A `sched.update_maps` fills that in just
//!   before the fill's loop, or before the fill if the view is made in that loop;
//! - the load warp drains its rings before it frees its descriptors, which a copy in flight may still read;
//! - if the plan has an L2 prefetch warp, that runs the same slice, with a `sched.prefetch` in place of each fill.
//!   It stays idle if there are channels;
//! - if the plan has an mma warp, that takes the mmas into accumulators with stages, with their waits and their own
//!   slice of the loops. The compute warps keep only the loads of those accumulators.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::ops::{Entry, Fill, GridDependency, OrderFills, Prefetch, Ring, Roles, UpdateMaps};
use tilewright_ir::plan::{Attached, Plan, Task};
use tilewright_ir::{Block, Builder, Dependency, Kind, Mapping, Op, Result, Value};

use super::channels::Channels;
use super::descriptors::{self, Descriptor};
use crate::analysis::load_warp::LoadWarp;
use crate::analysis::scheduled::{buffer_operands, buffer_origin, columns_of};
use crate::analysis::slice::{self, Slice};
use crate::analysis::{flow, tokens};
use crate::hardware::copy::has_mbarriers;
use crate::layout::SharedLayout;
use crate::{Target, rewrite};

pub fn run(entry: Entry, _: &Target) -> Result {
    let fills = load_warp_fills(entry.body());
    if fills.is_empty() {
        return Ok(());
    }
    let launches_dependents = remove_early_launches(entry, fills[0]);
    let mut roots: Vec<_> = fills.iter().map(|fill| **fill).collect();
    let is_for_load_warp = |op: Op| op.cast().is_some_and(OrderFills::for_load_warp);
    roots.extend(entry.walk().into_iter().filter(|&op| tokens::is_opening_wait(op) || is_for_load_warp(op)));
    // The load warp's copies have no tokens, which alone tell that a view must wait for earlier grids.
    let have_fixed_views: Vec<_> =
        fills.iter().map(|fill| slice::launch_constant(vec![fill.view()]).is_some()).collect();
    let mut load_warp = LoadWarp::as_planned(*entry, roots);
    let channels = Channels::insert(entry, &mut load_warp);
    let mut addressing = load_warp.slice;
    addressing.ops.retain(|&op| !is_load_warp_ring(op));

    let end = entry.body().terminator();
    let (shared, mut work): (Vec<Op>, Vec<Op>) = entry.body().ops().into_iter().partition(|&op| is_shared(op));
    work.retain(|&op| op != end);
    let rings: Vec<_> = shared.into_iter().filter(|&op| is_load_warp_ring(op)).collect();

    let b = Builder::before(end);
    let load = load_role(&b, entry, &addressing, &rings, launches_dependents);
    let mut bodies = vec![(Task::Load, load)];
    if Plan::of(*entry).role(Task::Prefetch).is_some() && channels.is_empty() {
        bodies.push((Task::Prefetch, prefetch_role(&b, entry, &addressing)));
    }
    let for_mma_warp = ops_of_mma_warp(entry);
    if !for_mma_warp.is_empty() {
        bodies.push((Task::Mma, mma_role(&b, entry, &for_mma_warp)));
    }
    let compute = new_role(&b, || {});
    bodies.push((Task::Compute, compute));
    build_roles(&b, &Plan::of(*entry), &bodies);

    for op in work {
        op.move_before(compute.terminator());
    }
    for fill in fills {
        fill.erase();
    }
    leave_to_mma_warp(entry, for_mma_warp);
    channels.leave_to_compute_role();
    add_descriptors(load, &have_fixed_views);
    rewrite::erase_unneeded(*entry);
    Ok(())
}

/// Says whether it found any. One that follows a write stays, since the load warp could overtake that.
fn remove_early_launches(entry: Entry, first_fill: Fill) -> bool {
    let earlier_ops = entry.walk().into_iter().take_while(|&op| op != *first_fill);
    let launches: Vec<_> = earlier_ops.filter(|&op| tokens::is_opening_launch(op)).collect();
    for &launch in &launches {
        launch.replace_with(&[Builder::before(launch).join(&launch.operands())]);
    }
    !launches.is_empty()
}

fn is_shared(op: Op) -> bool {
    is_load_warp_ring(op) || matches!(op.kind(), Kind::Channel | Kind::TensorMemory | Kind::Columns)
}

fn is_load_warp_ring(op: Op) -> bool {
    op.cast::<Ring>().is_some_and(has_mbarriers)
}

fn load_warp_fills(block: Block) -> Vec<Fill> {
    let fills = block.walk().into_iter().filter_map(Op::cast::<Fill>);
    fills.filter(|fill| has_mbarriers(Ring::of(fill.ring()))).collect()
}

/// A role's block, with whatever `build_body` builds with `b`.
fn new_role(b: &Builder, build_body: impl FnOnce()) -> Block {
    let (body, _) = b.block(&[], Kind::End, |_| {
        build_body();
        Vec::new()
    });
    body
}

/// One warp runs its ops in order, so the copies need no tokens.
fn copy_slice(b: &Builder, entry: Entry, slice: &Slice) {
    let no_order = b.join(&[]);
    let tokens = slice.given.iter().filter(|value| value.ty().is_token());
    let mut mapping: Mapping = tokens.map(|&token| (token, no_order)).collect();
    slice.copy_block(b, entry.body(), &mut mapping);
}

fn load_role(b: &Builder, entry: Entry, addressing: &Slice, rings: &[Op], launches_dependents: bool) -> Block {
    new_role(b, || {
        copy_slice(b, entry, addressing);
        if launches_dependents {
            GridDependency::build(b, None, Dependency::Launch).value(b.ctx().token());
        }
        for ring in rings {
            b.op(Kind::Drain, &[ring.result()]).done();
        }
    })
}

fn prefetch_role(b: &Builder, entry: Entry, addressing: &Slice) -> Block {
    let body = new_role(b, || copy_slice(b, entry, addressing));
    for fill in load_warp_fills(body) {
        Prefetch::build(
            &Builder::before(*fill),
            fill.view(),
            fill.indices(),
            fill.ring(),
            fill.steps(),
            fill.own_buffer(),
        )
        .done();
        fill.erase();
    }
    body
}

/// The ops that fill accumulators with stages, in program order.
fn ops_of_mma_warp(entry: Entry) -> Vec<Op> {
    let fills_stages =
        |op: &Op| op.kind() != Kind::TensorLoad && columns_of(*op).iter().any(|it| it.stages().is_some());
    entry.walk().into_iter().filter(fills_stages).collect()
}

fn mma_role(b: &Builder, entry: Entry, own_ops: &[Op]) -> Block {
    let is_for_each_role = |op: &Op| op.kind() == Kind::OpenTensorMemory || tokens::is_opening_wait(*op);
    let roots = entry.walk().into_iter().filter(is_for_each_role).chain(own_ops.iter().copied());
    let mut slice = Slice::of_ops_given(*entry, roots, |value| value.ty().is_token());
    slice.ops.retain(|&op| !is_shared(op));
    new_role(b, || copy_slice(b, entry, &slice))
}

/// Erases the mma warp's ops from the compute role, and the waits for their operands.
fn leave_to_mma_warp(entry: Entry, ops: Vec<Op>) {
    let waits: FxHashSet<_> = ops.iter().flat_map(|&op| buffer_operands(op)).map(buffer_origin).collect();
    ops.into_iter().for_each(Op::erase);
    if !waits.is_empty() {
        rewrite::erase_unneeded(*entry);
        waits.into_iter().for_each(Op::erase);
    }
}

fn build_roles(b: &Builder, plan: &Plan, bodies: &[(Task, Block)]) {
    let roles = bodies.iter().filter_map(|&(task, _)| plan.role(task)).collect();
    let mut op = Roles::build(b, roles);
    for &(_, body) in bodies {
        op = op.region(body);
    }
    op.done();
}

/// Makes each fill of the load warp go through a descriptor.
fn add_descriptors(load: Block, have_fixed_views: &[bool]) {
    let fills = load_warp_fills(load);
    let wanted: Vec<_> =
        fills.iter().zip(have_fixed_views).map(|(&fill, &is_fixed)| descriptor_for(fill, is_fixed)).collect();
    let maps = descriptors::build(load, &wanted);
    let changing = fills.iter().zip(&maps).zip(&wanted).filter(|(_, descriptor)| descriptor.view.is_none());
    update_descriptors(changing.map(|((&fill, &map), _)| (fill, map)));
    for (fill, map) in fills.into_iter().zip(maps) {
        let b = Builder::before(*fill);
        Fill::build(
            &b,
            fill.view(),
            fill.indices(),
            fill.ring(),
            Some(map),
            fill.once(),
            fill.steps(),
            fill.own_buffer(),
        )
        .done();
        fill.erase();
    }
}

/// The descriptors of one loop are updated together, so that their fences overlap.
fn update_descriptors(changing: impl Iterator<Item = (Fill, Value)>) {
    let mut by_place = FxHashMap::<Op, Vec<(Fill, Value)>>::default();
    for (fill, map) in changing {
        let own_loop = flow::enclosing_loops(*fill).next().filter(|own| !own.encloses(fill.view()));
        by_place.entry(own_loop.unwrap_or(*fill)).or_default().push((fill, map));
    }
    for (place, updates) in by_place {
        let (views, rings) = updates.iter().map(|(fill, _)| (fill.view(), fill.ring())).unzip();
        let maps = updates.into_iter().map(|(_, map)| map).collect();
        UpdateMaps::build(&Builder::before(place), maps, views, rings).done();
    }
}

fn descriptor_for(fill: Fill, is_fixed: bool) -> Descriptor {
    let ring = Ring::of(fill.ring());
    // With multicast, each CTA copies a share of the buffer, and so needs a box of its own.
    let fewest_boxes = ring.multicast().unwrap_or(1);
    let boxes = SharedLayout::of(fill.buffer()).boxes(fewest_boxes).expect("the planner checked that boxes cover it");
    Descriptor { view: is_fixed.then_some(fill.view()), box_type: boxes.each.to_type() }
}
