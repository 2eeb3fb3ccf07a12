//! How a kernel that uses TMA starts.
//!
//! Before its first copy it needs mbarriers and descriptors. Each is a long chain of dependent instructions and cache
//! misses, so they are made side by side, by compute warps that have nothing else to do yet. For a matmul:
//!
//! ```text
//! warp 0     publishes and acquires the first load's descriptor  ─┐
//! warp 1     does so for the second load's                       ─┤
//! warp 2     does so for the store's                             ─┼─ barrier 0 ─ run the role
//! warp 3     initialises the mbarriers                           ─┤
//! load warp  works out its first addresses                       ─┘
//! ```
//!
//! The load warp comes to the barrier only when it is about to copy, or to enter a loop of copies. If other CTAs use this
//! one's mbarriers, every warp of the cluster also passes one `barrier.cluster`, so that nobody arrives at an mbarrier
//! that does not exist yet.

use rustc_hash::FxHashSet;
use tilewright_ir::IntPredicate::Eq;
use tilewright_ir::ods::nvvm;
use tilewright_ir::ops::{self, Ring, Roles, TensorMaps};
use tilewright_ir::plan::Task;
use tilewright_ir::{Kind, Op};

use super::deferred_store;
use super::descriptor_pool::Pool;
use crate::analysis::flow::{self, is_innermost_loop};
use crate::analysis::scheduled::is_in_load_role;
use crate::hardware::copy::{channel, ring};
use crate::layout::{LANE_BITS, WARP_SIZE};
use crate::thread::Thread;
use crate::thread::inline_ptx::control::compute_by_now;

/// The named barrier at which the compute warps, the load warp and the mma warp learn that the set-up is complete.
const SET_UP_BARRIER: i64 = 0;

/// The load warp's variable that says whether it has waited for the set-up. LLVM would leave an `i1` on the stack.
const HAS_WAITED: usize = 0;

fn maps_of(roles: Roles, task: Task) -> Option<TensorMaps> {
    roles.body_of(task)?.ops().into_iter().find_map(Op::cast)
}

/// The rings that the roles share, which stand before the `sched.roles`.
fn shared_rings(t: &Thread) -> Vec<Ring> {
    t.entry.body().ops().into_iter().filter_map(Op::cast).collect()
}

/// Whether other CTAs arrive at this one's mbarriers.
fn involves_cluster(t: &Thread) -> bool {
    t.has_cluster_mbarriers() || shared_rings(t).iter().any(|ring| ring.multicast().is_some())
}

fn all_maps(roles: Roles) -> Vec<TensorMaps> {
    [Task::Load, Task::Compute].into_iter().filter_map(|task| maps_of(roles, task)).collect()
}

/// For a kernel to run first. The pools' addresses are in a constant bank of their own, and a miss there holds a warp up.
/// The last compute warp takes that miss and the slots', while the others take those of the kernel's parameters.
pub fn prefetch_pools(t: &Thread) {
    let all_maps: Vec<_> = t.entry.body().ops().into_iter().filter_map(Op::cast).flat_map(all_maps).collect();
    if !all_maps.is_empty() {
        let is_last_warp = t.compare(Eq, t.shr(t.thread(), t.i32(LANE_BITS as i64)), t.i32(t.warps as i64 - 1));
        t.when(is_last_warp, || all_maps.iter().for_each(|&maps| Pool::of(t, maps).prefetch()));
    }
}

/// For every warp to run before the roles part. `init_others` initialises the mbarriers that copies do not use.
pub fn set_up(t: &Thread, roles: Roles, init_others: fn(&Thread)) {
    let all_maps = all_maps(roles);
    let descriptor_count: usize = all_maps.iter().map(|maps| maps.results().len()).sum();
    let initialiser = t.i32((descriptor_count % t.warps * WARP_SIZE) as i64);
    t.when(t.compare(Eq, t.thread(), initialiser), || {
        init_others(t);
        init_mbarriers(t);
    });
    if involves_cluster(t) {
        let arrive = t.start(nvvm::ClusterArriveRelaxedOperation::builder).aligned(t.ctx().unit().into());
        t.upstream(arrive.build()).done();
    }

    let mut first_warp = 0;
    for maps in all_maps {
        Pool::of(t, maps).publish(first_warp);
        first_warp += maps.results().len();
    }
}

fn init_mbarriers(t: &Thread) {
    for ring in shared_rings(t).into_iter().filter(|ring| !ring.follower()) {
        ring::init_mbarriers(t, ring);
    }
    for channel in t.entry.body().ops().into_iter().filter_map(Op::cast) {
        channel::init_mbarriers(t, channel);
    }
    t.init_cluster_mbarriers();
    // TMA signals the mbarriers from the async proxy.
    t.proxy_fence(false);
    if involves_cluster(t) {
        t.mbarrier_init_fence();
    }
}

/// Runs `body`, the code of one role, with the waits for the set-up that its task needs.
pub fn around_role(t: &Thread, task: Task, body: impl FnOnce()) {
    match task {
        Task::Compute => {
            await_set_up(t);
            t.open_cluster_barrier();
            body();
        }
        Task::Mma => {
            await_set_up(t);
            body();
        }
        // Its ops that need the set-up call `await_before`.
        Task::Load => body(),
        Task::Prefetch | Task::Idle => {
            body();
            await_cluster(t);
        }
    }
}

/// Every warp has arrived at `barrier.cluster`, and must pass it before it exits.
pub fn await_cluster(t: &Thread) {
    if involves_cluster(t) {
        t.upstream(t.start(nvvm::ClusterWaitOperation::builder).build()).done();
    }
}

fn await_set_up(t: &Thread) {
    let roles = [Task::Compute, Task::Load, Task::Mma].into_iter().filter_map(|task| t.plan.role(task));
    t.named_barrier("sync", t.i32(SET_UP_BARRIER), roles.map(|role| role.warps).sum());
    await_cluster(t);
}

/// Comes before each op of the load warp that needs the set-up, or before several that are emitted together.
pub fn await_before(t: &Thread, users: &[Op]) {
    if !flow::enclosing_loops(users[0]).next().is_some_and(is_innermost_loop) {
        await_once(t, users[0], users);
    }
}

/// Comes before any loop. In the load warp's innermost ones every instruction counts, so this acts for their ops.
pub fn await_before_loop(t: &Thread, op: Op) {
    if !is_in_load_role(op) || !is_innermost_loop(op) {
        return;
    }
    use Kind::*;
    let mut users = op.walk();
    users.retain(|user| matches!(user.kind(), Fill | UpdateMaps | Send | Receive | GridDependency));
    if users.is_empty() {
        return;
    }
    // Indices can take hundreds of cycles to work out, which should pass while the descriptors are being published.
    let indices = users.iter().filter_map(|user| user.cast::<ops::Fill>()).flat_map(|fill| fill.indices());
    indices.filter(|&index| !op.encloses(index)).for_each(|index| compute_by_now(t, t.one(index)));
    await_once(t, op, &users);
}

/// Waits for the set-up just before `place`, unless the load warp has done so, and finds the users' descriptors.
fn await_once(t: &Thread, place: Op, users: &[Op]) {
    let roles = place.ancestry().find_map(Op::cast::<Roles>).expect("the op is in the load role");
    let maps = maps_of(roles, Task::Load).expect("the load role has descriptors");
    let pool = Pool::of(t, maps);

    let mut earlier = std::iter::successors(place.block().first(), |op| op.next()).take_while(|&op| op != place);
    let has_waited =
        |op: Op| op.kind() == Kind::Drain && !Ring::of(op.operand(0)).follower() || op.kind() == Kind::Fill;
    if !earlier.any(has_waited) {
        t.when(t.compare(Eq, t.read_variable(*maps, HAS_WAITED)[0], t.i32(0)), || {
            await_set_up(t);
            t.write_variable(*maps, HAS_WAITED, &[t.i32(1)]);
        });
    }
    let operands: FxHashSet<_> = users.iter().flat_map(|user| user.operands()).collect();
    maps.results().into_iter().filter(|map| operands.contains(map)).for_each(|map| pool.bind(map));
}

/// `sched.tensor_maps`. The compute warps have waited for the set-up by now, and the load warp has not.
pub fn open_descriptors(t: &Thread, maps: TensorMaps) {
    let pool = Pool::of(t, maps);
    if pool.task() == Task::Load {
        return t.open_variable(*maps, HAS_WAITED, &[t.i32(0)]);
    }
    // A release takes a trip to L2. The compute warps have time for one now, and the load warp has at its end.
    pool.release_writes();
    maps.results().into_iter().for_each(|map| pool.bind(map));
    deferred_store::open_all(t, maps.block());
}

/// `sched.free_maps`.
pub fn close_descriptors(t: &Thread, op: Op) {
    let pool = Pool::of(t, TensorMaps::of(op.operand(0)));
    if pool.task() == Task::Load {
        pool.release_writes();
    }
    pool.free();
}
