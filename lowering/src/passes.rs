//! The passes by name, the order in which they must run, and the pipeline of each stage.

use std::sync::Once;

use tilewright_ir::ops::{Entry, Ring};
use tilewright_ir::plan::{Attached, CopyPlan, Plan, Progress, Step, Task};
use tilewright_ir::{Kind, Op, Pass, Pipeline, Result, fail, require};

use crate::hardware::{copy, matrix};
use crate::prepare::{expand, split_cluster, split_k};
use crate::schedule::*;
use crate::{Target, emit, plan};

/// A pass that takes each entry one step further.
struct Stepper {
    name: &'static str,
    run: fn(Entry, &Target) -> Result,
    /// Whether the entry would give wrong code, or none, if this pass were left out.
    is_needed: fn(Entry) -> bool,
}

/// Declares [`STEPPERS`], in the order of their steps, and MLIR's view of them.
macro_rules! steppers {
    ($($step:ident $name:literal, $run:path, $is_needed:expr, $summary:literal;)*) => {
        static STEPPERS: &[Stepper] = &[$(Stepper { name: $name, run: $run, is_needed: $is_needed }),*];
        static STEP_PASSES: &[Pass] =
            &[$(Pass { name: $name, summary: $summary, run: |module| advance(module, Step::$step) }),*];
    };
}

steppers! {
    Expand "tile-expand", expand::run, always,
        "Rewrite in the smaller set of ops that later passes handle";
    SplitCluster "tile-split-cluster", split_cluster::run, never,
        "Split a block's tiles over the CTAs of a cluster";
    Plan "tile-plan", plan::run, always,
        "Choose warps, matrix units, copy engines, stages and loop schedules";
    MergeBlocks "sched-merge-blocks", merge_blocks::run, never,
        "Let one CTA run several blocks in turn";
    Buffers "sched-buffers", buffers::run, |entry| any_op(entry, |op| op.kind() == Kind::Mma || CopyPlan::is_on(op)),
        "Give prefetched loads their rings, and mmas their operands";
    Prefetch "sched-prefetch", prefetch::run, |entry| any_op(entry, is_ring_of_compute_warps),
        "Run the compute warps' own fills ahead of their loop";
    SplitRoles "sched-split-roles", split_roles::run, has_load_warp,
        "Give the other fills to a load warp";
    Pipeline "sched-pipeline", pipeline::run, never,
        "Software-pipeline loops, so that arithmetic runs during mmas";
    AssignLayouts "sched-assign-layouts", assign_layouts::run, always,
        "Give every tile a layout, and convert between them";
    PlaceWaits "sched-place-waits", place_waits::run, |entry| has_load_warp(entry) || any_op(entry, matrix::is_async_mma),
        "Wait for asynchronous mmas, and release their buffers";
    DeferStores "sched-defer-stores", defer_stores::run, never,
        "Send a result during the mmas that follow it";
    Allocate "sched-allocate", allocate::run, always,
        "Place buffers and scratch in shared memory";
    Synchronise "sched-synchronise", synchronise::run, always,
        "Insert barriers and proxy fences";
    PingPong "sched-ping-pong", ping_pong::run, never,
        "Let two warpgroups issue their mmas alternately";
    ShareMbarriers "sched-share-mbarriers", share_mbarriers::run, never,
        "Give one set of mbarriers to rings that are always used together";
    BatchLoads "sched-batch-loads", batch_loads::run, never,
        "Issue the threads' own loads together, and prefetch an epilogue's tiles";
}

/// The passes before the first step and after the last.
static OTHER_PASSES: &[Pass] = &[
    Pass { name: "tile-split-k", summary: "Shrink a loop's K until its operands can be prefetched", run: run_split_k },
    Pass { name: "sched-emit", summary: "Write each thread's code", run: run_emit },
];

/// The names under which passes have been released.
static ALIASES: &[Pass] = &[
    Pass { name: "tile-split-depth", summary: "Another name for tile-split-k", run: run_split_k },
    Pass {
        name: "sched-rotate",
        summary: "Another name for sched-pipeline",
        run: |module| advance(module, Step::Pipeline),
    },
    Pass {
        name: "sched-take-turns",
        summary: "Another name for sched-ping-pong",
        run: |module| advance(module, Step::PingPong),
    },
];

static PIPELINES: [Pipeline; 5] = [
    Pipeline {
        name: "tile-to-scheduled",
        summary: "Simplify, plan, and carry the plan out",
        passes: "tile-to-planned,planned-to-scheduled",
    },
    Pipeline { name: "scheduled-to-gpu", summary: "Write each thread's code with upstream ops", passes: "sched-emit" },
    Pipeline {
        name: "gpu-to-nvvm",
        summary: "Convert to the LLVM and NVVM dialects",
        passes: "convert-nvgpu-to-nvvm,convert-scf-to-cf,gpu.module(convert-gpu-to-nvvm),reconcile-unrealized-casts",
    },
    Pipeline {
        name: "tile-to-planned",
        summary: "Internal: the first half of tile-to-scheduled, which ends with the plan",
        passes: "tile-split-k,tile-expand,canonicalize,loop-invariant-code-motion,cse,tile-split-cluster,tile-plan",
    },
    Pipeline {
        name: "planned-to-scheduled",
        summary: "Internal: the second half of tile-to-scheduled, which carries the plan out",
        passes: "sched-merge-blocks,sched-buffers,sched-prefetch,sched-split-roles,sched-pipeline,\
                 sched-assign-layouts,sched-place-waits,sched-defer-stores,sched-allocate,sched-synchronise,\
                 sched-ping-pong,sched-share-mbarriers,sched-batch-loads",
    },
];

/// A level of IR below the tile dialect, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Scheduled,
    Gpu,
    Nvvm,
}

impl Stage {
    /// The pipeline that reaches this stage from the one before. Decisions are reported as remarks.
    pub fn pipeline(self) -> &'static str {
        PIPELINES[self as usize].name
    }
}

/// Makes the passes and pipelines known to MLIR.
pub fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        tilewright_ir::register(STEP_PASSES, &PIPELINES);
        tilewright_ir::register(OTHER_PASSES, &[]);
        tilewright_ir::register(ALIASES, &[]);
    });
}

fn always(_: Entry) -> bool {
    true
}

fn never(_: Entry) -> bool {
    false
}

fn any_op(entry: Entry, holds: impl Fn(Op) -> bool) -> bool {
    entry.walk().into_iter().any(holds)
}

fn has_load_warp(entry: Entry) -> bool {
    Plan::on(*entry).is_some_and(|plan| plan.role(Task::Load).is_some())
}

fn is_ring_of_compute_warps(op: Op) -> bool {
    op.cast::<Ring>().is_some_and(|ring| !copy::has_mbarriers(ring))
}

fn last_step(entry: Entry) -> Option<Step> {
    Progress::on(*entry).map(|progress| progress.after)
}

/// Runs one step on every entry of a module.
fn advance(module: Op, step: Step) -> Result {
    let (stepper, target) = (&STEPPERS[step as usize], Target::of(module)?);
    require_not_emitted(module, stepper.name)?;
    if step == Step::Expand {
        accept_as_input(module)?;
        expand::check_globals(module)?;
    }
    for entry in Entry::all_in(module) {
        require_ready(entry, stepper.name, &STEPPERS[..step as usize])?;
        if last_step(entry) == Some(Step::Plan) {
            plan::verify(entry, target)?;
        }
        (stepper.run)(entry, target)?;
        Progress { after: step }.attach(*entry);
    }
    Ok(())
}

/// Requires that no pass has run but those of `earlier`, and that none of them that the entry needs is left out.
fn require_ready(entry: Entry, pass: &str, earlier: &[Stepper]) -> Result {
    let steps_done = last_step(entry).map_or(0, |step| step as usize + 1);
    let Some(left_out) = earlier.get(steps_done..) else {
        let last = STEPPERS[steps_done - 1].name;
        require!(last != pass, entry, "`{pass}` has already run on this entry");
        fail!(entry, "`{pass}` must run before `{last}`, which has already run on this entry")
    };
    match left_out.iter().find(|stepper| (stepper.is_needed)(entry)) {
        Some(missing) => fail!(entry, "`{pass}` needs `{}` to run first", missing.name),
        None => Ok(()),
    }
}

/// `sched-emit` leaves no entry to record its progress on, and a second run of it would drop the first one's code.
fn require_not_emitted(module: Op, pass: &str) -> Result {
    let has_code = module.body().ops().iter().any(|op| op.kind() == Kind::GpuModule);
    if has_code && Entry::all_in(module).is_empty() {
        require!(pass != "sched-emit", module, "`sched-emit` has already run on this module");
        fail!(module, "`{pass}` must run before `sched-emit`, which has already run on this module");
    }
    Ok(())
}

fn run_split_k(module: Op) -> Result {
    require_not_emitted(module, "tile-split-k")?;
    accept_as_input(module)?;
    let target = Target::of(module)?;
    Entry::all_in(module).into_iter().try_for_each(|entry| split_k::run(entry, target))
}

fn run_emit(module: Op) -> Result {
    require_not_emitted(module, "sched-emit")?;
    Entry::all_in(module).into_iter().try_for_each(|entry| require_ready(entry, "sched-emit", STEPPERS))?;
    emit::run(module)
}

/// Refuses a tile program that holds anything of the scheduled dialect, which would steer the code that it gets.
///
/// What `tile-expand` gives is still a tile program, so the traces of that one pass are removed instead.
pub fn accept_as_input(module: Op) -> Result {
    const ADVICE: &str = "tile-opt runs passes on later stages";
    for entry in Entry::all_in(module).into_iter().filter(|&entry| last_step(entry) == Some(Step::Expand)) {
        Progress::take(*entry);
        expand::remove_traps(entry);
    }
    for op in module.walk() {
        let has_layout = op.results().iter().any(|value| value.ty().encoding().is_some());
        let is_scheduled = op.kind().is_scheduled() || has_layout || Progress::is_on(op) && Plan::is_on(op);
        require!(!is_scheduled, op, "this program is already scheduled ({ADVICE})");
    }
    for op in std::iter::once(module).chain(module.walk()) {
        if let Some((name, _)) = op.attributes().into_iter().find(|(name, _)| name.starts_with("sched.")) {
            fail!(op, "`{name}` is the compiler's own attribute, and a tile program cannot carry it");
        }
    }
    Ok(())
}
