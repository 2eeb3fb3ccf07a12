//! Which stores go out through shared memory, and whether one can be sent during the mmas that follow it.

use rustc_hash::FxHashSet;
use tilewright_ir::plan::{CopyPlan, Task};
use tilewright_ir::{Kind, Op, Value};

use crate::analysis::access::moved_tile;
use crate::analysis::facts::Facts;
use crate::analysis::{flow, tokens};
use crate::decision::{Feature, Reason};
use crate::hardware::copy::{ASYNC_ENGINES, CopyEngine};
use crate::layout::{VECTOR_BYTES, WARP_SIZE, tile_bytes};
use crate::model::{Candidate, Program, time};
use crate::target::WARPGROUP_WARPS;

/// Two warpgroups store this much with one instruction in each thread, which is less than staging it would take.
const MOST_UNSTAGED_BYTES: usize = 2 * WARPGROUP_WARPS * WARP_SIZE * VECTOR_BYTES;

/// One store or scatter, and what could be done with it.
pub struct Store {
    pub op: Op,
    /// Whether it is in an innermost loop with mmas, each of whose iterations would have to wait for it.
    pub is_beside_mmas: bool,
    /// Whether its tile is made from an mma's result, and so has a layout that threads cannot store well.
    follows_mma: bool,
    /// The engine that can send it from shared memory, or what stops that.
    pub engine: Result<&'static dyn CopyEngine, (Feature, Reason)>,
}

pub fn survey(program: &Program, facts: &Facts) -> Vec<Store> {
    // Only an engine that works through descriptors can copy out of shared memory.
    let engine = *ASYNC_ENGINES.iter().find(|engine| engine.issuer() == Task::Load).expect("such an engine exists");
    let from_mmas = tiles_made_from_mmas(program);
    let survey = |&op: &Op| {
        let follows_mma = op.operands().iter().any(|operand| from_mmas.contains(operand));
        let obstacle = engine.obstacle(op, program.target, facts);
        let obstacle = obstacle.or_else(|| (!follows_mma).then_some(Reason::StoreHidesNothing));
        let own_loop = flow::enclosing_loops(op).next().filter(|around| program.innermost_loops.contains(around));
        let is_beside_mmas =
            own_loop.is_some() && program.mmas.iter().any(|&mma| flow::enclosing_loops(mma).next() == own_loop);
        let is_small = own_loop.is_none() && !op.is_atomic() && tile_bytes(moved_tile(op)) <= MOST_UNSTAGED_BYTES;
        let obstacle = obstacle.or(is_small.then_some(Reason::StoreIsSmall));
        Store {
            op,
            is_beside_mmas,
            follows_mma,
            engine: obstacle.map_or(Ok(engine), |reason| Err((engine.feature(), reason))),
        }
    };
    program.ops.iter().filter(|op| matches!(op.kind(), Kind::Store | Kind::Scatter)).map(survey).collect()
}

/// The results of mmas, and the tiles that are made from them with no reduction.
fn tiles_made_from_mmas(program: &Program) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    let mut pending: Vec<_> = program.mmas.iter().map(|mma| mma.result()).collect();
    while let Some(tile) = pending.pop() {
        if !found.insert(tile) {
            continue;
        }
        for (user, position) in tile.uses() {
            let keeps_elements = flow::is_pointwise(user.kind()) || user.kind() == Kind::Extract;
            pending.extend(if keeps_elements { user.results() } else { flow::destinations(user, position) });
        }
    }
    found
}

/// The scratch with which the threads could give each tile that they store a good layout in one round.
pub fn scratch_bytes(stores: &[Store]) -> usize {
    let converted = stores.iter().filter(|store| store.follows_mma && store.engine.is_err());
    converted.map(|store| tile_bytes(moved_tile(store.op))).max().unwrap_or(0)
}

/// The bytes of the stores that can be staged and that `counts` picks.
pub fn staged_bytes(stores: &[Store], counts: impl Fn(&Store) -> bool) -> usize {
    let staged = stores.iter().filter(|store| store.engine.is_ok() && counts(store));
    staged.map(|store| tile_bytes(moved_tile(store.op))).sum()
}

/// Shares out the spare shared memory equally among the stores that can be staged. Those beside mmas come first.
pub fn stage(stores: &[Store], spare_bytes: usize) -> Vec<(Op, CopyPlan)> {
    let staged = stores.iter().filter(|store| store.engine.is_ok());
    let (first, others): (Vec<&Store>, Vec<&Store>) = staged.partition(|store| store.is_beside_mmas);
    let for_first = staged_bytes(stores, |store| store.is_beside_mmas).min(spare_bytes);
    let mut plans = Vec::new();
    for (group, bytes) in [(first, for_first), (others, spare_bytes - for_first)] {
        for store in &group {
            let engine = store.engine.clone().expect("the store can be staged").kind();
            let staging_bytes = bytes / group.len();
            plans.push((
                store.op,
                CopyPlan { engine, stages: 0, ring: 0, multicast: 1, staging_bytes, deferred: false, halved: false },
            ));
        }
    }
    plans
}

/// The kernel's only staged store, if it follows a loop that keeps mmas in flight and both are run again.
pub fn after_accumulating_loop(program: &Program, candidate: &Candidate) -> Option<Op> {
    let staged: Vec<_> = candidate.copies.keys().copied().filter(|op| op.kind() == Kind::Store).collect();
    let [store] = staged[..] else { return None };
    let is_repeated = candidate.plan.merges_blocks || flow::enclosing_loops(store).next().is_some();
    let mut earlier = program.graphs[&store.block()].nodes.iter().map(|node| node.op).take_while(|&op| op != store);
    // With an mma warp, the whole epilogue runs during the next mmas as it is.
    let can_gain = is_repeated && candidate.plan.role(Task::Mma).is_none();
    (can_gain && earlier.any(|op| time::only_accumulates(program, candidate, op))).then_some(store)
}

/// Whether a token orders some other op after this store. That op could then not wait for a part that is yet to be sent.
pub fn is_followed(store: Op) -> bool {
    tokens::successors(store).any(|later| later != store)
}
