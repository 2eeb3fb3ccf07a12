//! Finding one's way in a scheduled entry: its roles, and which op owns or reads each shared buffer.

use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{Alloca, BulkStore, Columns, Entry, ResumeStore, Ring, Roles, TensorMemory, Wait};
use tilewright_ir::plan::{Attached, Cooperation, Plan, Task};
use tilewright_ir::{Block, Kind, Op, Value};

use super::slice;
use crate::Target;
use crate::layout::{TensorLayout, element_bytes};
use crate::target::{LEAST_ALIGNMENT, MOST_ALIGNMENT};

/// The plan of the entry that holds this op.
pub fn plan_around(op: Op) -> Plan {
    op.ancestry().find_map(Plan::on).expect("the op is in a planned entry")
}

pub fn compute_warps(entry: Entry) -> usize {
    Plan::of(*entry).compute().warps
}

/// The block that the compute warps run.
pub fn compute_block(entry: Entry) -> Block {
    let roles = entry.body().ops().into_iter().find_map(Op::cast::<Roles>);
    roles.and_then(|roles| roles.body_of(Task::Compute)).unwrap_or(entry.body())
}

/// The task of the role that runs this op.
pub fn task_of(op: Op) -> Task {
    let in_role = op.ancestry().find_map(|op| op.parent()?.cast::<Roles>().map(|roles| (op.block(), roles)));
    let Some((body, roles)) = in_role else { return Task::Compute };
    let position = roles.blocks().iter().position(|&block| block == body).expect("the op is in one of them");
    roles.roles()[position].task
}

pub fn is_in_load_role(op: Op) -> bool {
    task_of(op) == Task::Load
}

pub fn is_read_by_mma_warp(ring: Ring) -> bool {
    ring.result().uses().into_iter().any(|(user, _)| task_of(user) == Task::Mma)
}

pub fn tensor_memory(entry: Entry) -> Option<TensorMemory> {
    std::iter::successors(entry.body().first(), |op| op.next()).find_map(Op::cast)
}

/// Whether the two CTAs of the cluster do each of tcgen05's mmas together.
pub fn is_paired(entry: Entry) -> bool {
    tensor_memory(entry).is_some_and(TensorMemory::paired)
}

/// The tiles in tensor memory that an op uses.
pub fn columns_of(op: Op) -> Vec<Columns> {
    op.operands().into_iter().filter_map(|operand| operand.def()?.cast()).collect()
}

pub fn columns_overlap(a: Columns, b: Columns) -> bool {
    let end = |it: Columns| it.first() + TensorLayout::of(it.tile()).columns() * it.stages().unwrap_or(1);
    a.first() < end(b) && b.first() < end(a)
}

/// The ring that an op fills, waits for or releases.
pub fn ring_of(op: Op) -> Option<Ring> {
    op.operands().into_iter().find_map(|operand| operand.def()?.cast())
}

/// The next op in the block that is more than scalar arithmetic, or another label for a buffer.
pub fn next_beyond_scalars(op: Op) -> Option<Op> {
    let is_light = |op: Op| op.kind() == Kind::Relabel || slice::is_uniform(op) && !op.kind().is_access();
    std::iter::successors(op.next(), |later| later.next()).find(|&later| !is_light(later))
}

/// A fill, wait or release, and then the same ops of the rings that follow its ring. It is empty for a follower's op.
pub fn with_followers(op: Op) -> Vec<Op> {
    let is_of_follower = |step: &Op| step.kind() == op.kind() && ring_of(*step).is_some_and(Ring::follower);
    if is_of_follower(&op) {
        return Vec::new();
    }
    std::iter::successors(Some(op), |&last| next_beyond_scalars(last).filter(is_of_follower)).collect()
}

/// The rings that have the same mbarriers as this one, itself included.
pub fn sharing_mbarriers(ring: Ring) -> impl Iterator<Item = Ring> {
    let rings = ring.block().ops().into_iter().filter_map(Op::cast::<Ring>);
    rings.filter(move |other| other.barriers() == ring.barriers())
}

/// The ring whose mbarriers and cursors this one uses: itself, unless it is a follower.
pub fn leader_of(ring: Ring) -> Ring {
    sharing_mbarriers(ring).find(|other| !other.follower()).expect("a follower has a leader")
}

/// The `sched.share` or `sched.wait` that gave this buffer, under whatever label.
pub fn buffer_origin(buffer: Value) -> Op {
    let op = buffer.def().expect("no loop carries a buffer");
    if op.kind() == Kind::Relabel { buffer_origin(op.operand(0)) } else { op }
}

/// The op that owns a buffer's memory: a `sched.share` or a `sched.ring`.
pub fn buffer_owner(buffer: Value) -> Op {
    let origin = buffer_origin(buffer);
    origin.cast::<Wait>().map_or(origin, |wait| *Ring::of(wait.ring()))
}

pub fn buffer_operands(op: Op) -> Vec<Value> {
    op.operands().into_iter().filter(|operand| operand.ty().as_buffer().is_some()).collect()
}

/// The ops that read a buffer, under whatever label.
pub fn readers(buffer: Value) -> Vec<Op> {
    let users = buffer.uses().into_iter().map(|(user, _)| user);
    users.flat_map(|user| if user.kind() == Kind::Relabel { readers(user.result()) } else { vec![user] }).collect()
}

/// The deferred store that this op sends a part of.
pub fn resumed_store(resume: ResumeStore) -> BulkStore {
    let store = resume.map().uses().into_iter().find_map(|(user, _)| user.cast());
    store.expect("a descriptor that is resumed has a store")
}

/// Whether all CTAs of the cluster synchronise in this op, and read each other's scratch.
pub fn exchanges_across_cluster(op: Op) -> bool {
    op.kind() == Kind::Redistribute || Cooperation::AcrossCtas.is_on(op)
}

/// Whether the CTAs of the cluster wait for each other in this op, or in one inside it.
pub fn has_cluster_barrier(op: Op) -> bool {
    let mut ops = std::iter::once(op).chain(op.walk());
    ops.any(|op| exchanges_across_cluster(op) || op.kind() == Kind::AwaitCluster)
}

/// An allocation's size and alignment in bytes.
pub fn footprint(op: Alloca, target: &Target) -> (usize, usize) {
    let hinted = target.hint(*op, Hint::Alignment).unwrap_or(1).min(MOST_ALIGNMENT);
    let bytes = op.count() as usize * op.result().ty().pointee().map_or(1, element_bytes);
    (bytes, (op.alignment().unwrap_or(1) as usize).max(hinted).max(LEAST_ALIGNMENT))
}

/// Whether the op is an mma, on any matrix unit.
pub fn is_mma(op: Op) -> bool {
    matches!(op.kind(), Kind::UnitMma | Kind::TensorMma)
}
