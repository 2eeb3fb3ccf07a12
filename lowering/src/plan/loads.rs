//! Which loads may run ahead of their use, by which engines, and the selections of them that are worth timing.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{For, View};
use tilewright_ir::plan::{Cooperation, Engine, Task};
use tilewright_ir::{Kind, Op, Value};

use crate::analysis::facts::Facts;
use crate::analysis::flow;
use crate::analysis::load_warp::LoadWarp;
use crate::analysis::slice::{self, Slice};
use crate::analysis::tokens::{self, Fence};
use crate::decision::{Feature, Reason};
use crate::hardware::copy::{self, ASYNC_ENGINES, CopyEngine};
use crate::model::Program;

/// One load or gather, and what could be done with it.
pub struct Load {
    pub op: Op,
    /// Whether it is an mma's operand, which must get to shared memory in any case.
    pub is_operand: bool,
    /// Whether it is in a loop that holds no loop of mmas. Only such a load gains from more than one stage.
    pub repeats: bool,
    /// Whether it loads a large tile after a loop of mmas, as a matmul that adds a residual does.
    pub is_in_epilogue: bool,
    pub latency_hint: Option<usize>,
    /// How many channels a load warp would need for it.
    pub channels: usize,
    /// Whether its view is known only while the kernel runs.
    pub has_changing_view: bool,
    /// The engines that can prefetch it, the fastest first.
    pub engines: Vec<&'static dyn CopyEngine>,
    /// What stops the others.
    pub refusals: Vec<(Feature, Reason)>,
}

/// The loads that are prefetched, by their positions in the list of all, each with its engine.
pub type Selection = Vec<(usize, Engine)>;

/// How far beyond the mmas' operands a selection goes.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Operands,
    /// Also the repeating loads that the fastest engine can take.
    SameEngine,
    Everything,
}

pub fn survey(program: &Program, facts: &Facts) -> Vec<Load> {
    let operands: FxHashSet<_> = program.mmas.iter().flat_map(|&mma| flow::loaded_operands(mma)).collect();
    let around_mma_loops: FxHashSet<_> =
        program.mmas.iter().flat_map(|&mma| flow::enclosing_loops(mma).skip(1)).collect();
    let epilogue_loads = epilogue_loads(program);
    let mut loads = Vec::new();
    for &op in program.ops.iter().filter(|op| matches!(op.kind(), Kind::Load | Kind::Gather)) {
        let mut load = Load {
            op,
            is_operand: operands.contains(&op.result()),
            repeats: flow::enclosing_loops(op).next().is_some_and(|innermost| !around_mma_loops.contains(&innermost)),
            is_in_epilogue: epilogue_loads.contains(&op),
            latency_hint: program.target.hint(op, Hint::Latency),
            channels: 0,
            has_changing_view: op.kind() == Kind::Load && slice::launch_constant(vec![op.operand(0)]).is_none(),
            engines: Vec::new(),
            refusals: Vec::new(),
        };
        match obstacle_to_any_engine(&load, program) {
            Some(reason) => load.refusals.push((Feature::Prefetch, reason)),
            None => load.try_engines(program, facts),
        }
        loads.push(load);
    }
    loads
}

/// Leaves out a load that must wait for a write, since the load warp would stand still until the epilogue began.
fn epilogue_loads(program: &Program) -> FxHashSet<Op> {
    let mut accumulator_sizes = FxHashMap::default();
    for &mma in &program.mmas {
        accumulator_sizes.extend(flow::enclosing_loops(mma).map(|around| (around, mma.result().ty().size())));
    }
    let mut loads = FxHashSet::default();
    for graph in program.graphs.values() {
        let mut accumulator_size = None;
        for op in graph.nodes.iter().map(|node| node.op) {
            accumulator_size = accumulator_sizes.get(&op).or(accumulator_size);
            // A bias is one row, which the threads can load for themselves.
            let is_large = || accumulator_size.is_some_and(|&size| 4 * op.result().ty().size() >= size);
            if op.kind() == Kind::Load && is_large() && tokens::may_run_early(op) {
                loads.insert(op);
            }
        }
    }
    loads
}

fn obstacle_to_any_engine(load: &Load, program: &Program) -> Option<Reason> {
    let is_in_loop = flow::enclosing_loops(load.op).next().is_some();
    if !tokens::is_plain_read(load.op) {
        Some(Reason::NotWeak)
    } else if program.has_allocations {
        // A pointer may then be to shared memory, which no asynchronous copy reads.
        Some(Reason::MayAddressAllocation)
    } else if !load.is_operand && !load.is_in_epilogue && !is_in_loop {
        Some(Reason::NotInLoop)
    } else if load.op.result().ty().size() == 1 {
        Some(Reason::SingleElement)
    } else if Fence::of(load.op).is_some_and(|fence| program.ctas > 1 || load.is_in_every_iteration(fence.before)) {
        // In a cluster, the barrier that orders the load after other CTAs' writes stands right before it.
        Some(Reason::OrderedAfterWrite)
    } else {
        None
    }
}

impl Load {
    fn try_engines(&mut self, program: &Program, facts: &Facts) {
        for engine in ASYNC_ENGINES {
            let obstacle = engine.obstacle(self.op, program.target, facts).or_else(|| match engine.issuer() {
                Task::Load => self.obstacle_for_load_warp(program),
                _ => self.obstacle_for_compute_warps(),
            });
            match obstacle {
                Some(reason) => self.refusals.push((engine.feature(), reason)),
                None => self.engines.push(engine),
            }
        }
    }

    /// Whether an op stands in the load's own loop, so that the load cannot run ahead of that op for long.
    fn is_in_every_iteration(&self, op: Op) -> bool {
        let own_loop = flow::enclosing_loops(self.op).next();
        self.repeats && flow::enclosing_loops(op).any(|around| Some(around) == own_loop)
    }

    /// A load warp must work out when and where to load. It can be told what it cannot compute, but must then wait.
    fn obstacle_for_load_warp(&mut self, program: &Program) -> Option<Reason> {
        if program.mmas.is_empty() {
            return Some(Reason::NoMmaToOverlap);
        }
        // A descriptor can change only once the copies through it have landed.
        if self.has_changing_view && self.is_in_every_iteration(*View::of(self.op.operand(0))) {
            return Some(Reason::ViewChangesInLoop);
        }
        let load_warp = LoadWarp::at_most(*program.entry, [self.op]);
        let signals = usize::from(!tokens::may_run_early(self.op));
        self.channels = load_warp.received().count() + load_warp.taken_over().count() + signals;
        let waits_each_time = load_warp.received().any(|value| self.is_in_every_iteration(flow::owner(value)));
        waits_each_time.then_some(Reason::AddressNeedsTiles)
    }

    /// The compute warps must work out the load's operands some iterations early.
    fn obstacle_for_compute_warps(&self) -> Option<Reason> {
        let Some(counted) = self.op.parent().and_then(Op::cast::<For>).filter(|_| self.repeats) else {
            return Some(Reason::NotInInnermostLoop);
        };
        let is_addressing = |op: &Op| {
            flow::is_pointwise(op.kind())
                || slice::is_uniform(*op)
                || tokens::is_unordered(*op)
                || matches!(op.kind(), Kind::Constant | Kind::Iota | Kind::Splat)
        };
        let slice = Slice::of_values(*counted, self.op.operands());
        let is_independent = slice.ops.iter().all(is_addressing) && !slice.ops.contains(&self.op);
        let is_awaited = self.op.token_result().is_some_and(Value::is_used);
        (!is_independent || is_awaited).then_some(Reason::AddressNeedsLoop)
    }

    /// The CTAs that one copy by this engine can serve. Each would have to wait for all to update a descriptor.
    pub fn multicast(&self, engine: &dyn CopyEngine, program: &Program) -> usize {
        let ctas = program.ctas;
        let can_multicast = program.target.has_multicast
            && engine.issuer() == Task::Load
            && Cooperation::SameTile.is_on(self.op)
            && !self.has_changing_view
            && copy::ring_layout(self.op, engine).boxes(ctas).is_some();
        if can_multicast { ctas } else { 1 }
    }

    fn is_asked_for(&self) -> bool {
        self.is_operand || self.repeats && self.latency_hint > Some(1)
    }
}

pub fn has_load_warp(selection: &Selection) -> bool {
    selection.iter().any(|&(_, engine)| copy::engine(engine).issuer() == Task::Load)
}

/// The distinct selections: for each engine as the fastest that is allowed, each [`Reach`], with the loads of epilogues
/// and without.
pub fn selections(loads: &[Load]) -> Vec<Selection> {
    let mut all = Vec::new();
    for first in 0..ASYNC_ENGINES.len() {
        for reach in [Reach::Operands, Reach::SameEngine, Reach::Everything] {
            for with_epilogues in [false, true] {
                let selection = select(loads, &ASYNC_ENGINES[first..], reach, with_epilogues);
                // A load warp that fills each ring only once has nothing to run ahead of.
                let keeps_busy =
                    |&(at, engine): &(usize, Engine)| loads[at].repeats && copy::engine(engine).issuer() == Task::Load;
                let is_pointless = has_load_warp(&selection) && !selection.iter().any(keeps_busy);
                if !is_pointless && !all.contains(&selection) {
                    all.push(selection);
                }
            }
        }
    }
    all
}

fn select(loads: &[Load], allowed: &[&dyn CopyEngine], reach: Reach, with_epilogues: bool) -> Selection {
    let mut selection = Selection::new();
    for (at, load) in loads.iter().enumerate() {
        let mut usable = load.engines.iter().map(|engine| engine.kind());
        let Some(engine) = usable.find(|&kind| allowed.iter().any(|other| other.kind() == kind)) else { continue };
        let is_within_reach = reach == Reach::Everything || reach == Reach::SameEngine && engine == allowed[0].kind();
        let is_optional = load.repeats && load.latency_hint.is_none();
        if load.is_asked_for() || is_optional && is_within_reach || with_epilogues && load.is_in_epilogue {
            selection.push((at, engine));
        }
    }
    let addressing = loads_that_give_addresses(loads, &selection);
    selection.retain(|&(at, _)| !addressing.contains(&loads[at].op));
    selection
}

/// A load from which the compute warps work out another's address runs ahead with it, in registers.
pub fn loads_that_give_addresses(loads: &[Load], selection: &Selection) -> FxHashSet<Op> {
    let mut operands_by_loop = FxHashMap::<Op, Vec<_>>::default();
    for &(at, engine) in selection {
        if copy::engine(engine).issuer() == Task::Compute {
            let op = loads[at].op;
            operands_by_loop.entry(op.block().parent()).or_default().extend(op.operands());
        }
    }
    operands_by_loop.into_iter().flat_map(|(counted, operands)| Slice::of_values(counted, operands).ops).collect()
}
