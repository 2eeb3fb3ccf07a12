//! A kernel's frame: its `gpu.func`, its launch attributes, and what it does before and after its body.

use tilewright_ir::ods::{self, gpu, nvvm};
use tilewright_ir::ops::{Entry, GridDependency};
use tilewright_ir::plan::{Attached, Cluster, Plan};
use tilewright_ir::{Attr, Block, Builder, Dependency, Op, Ty};

use super::{alloca, block_range, depth_first};
use crate::analysis::scheduled::is_in_load_role;
use crate::hardware::copy::tma::start_up;
use crate::hardware::matrix::wgmma::ping_pong;
use crate::layout::WARP_SIZE;
use crate::thread::symbols::Symbols;
use crate::thread::{EmitOp, Thread, element, register_type};
use crate::{Target, rewrite};

pub fn emit(entry: Entry, target: &Target, symbols: &Symbols, emit_op: EmitOp) {
    let function = declare(entry, symbols);
    let t = Thread::new(entry, function.body(), target, symbols, emit_op);
    for (parameter, argument) in entry.body().arguments().into_iter().zip(function.body().arguments()) {
        t.set(parameter, [t.narrowed(argument, register_type(parameter.ty()))]);
    }
    start_up::prefetch_pools(&t);
    block_range::open(&t);
    ping_pong::open(&t);
    alloca::with_heap(&t, || t.ops(entry.body()));
    t.upstream(t.start(gpu::ReturnOperation::builder).operands(&[]).build()).done();
    rewrite::erase_unneeded(function);
    // Beside mmas, the order of the arithmetic is part of the schedule.
    if t.plan.needs_all_registers && !t.has_mmas {
        depth_first::reorder(&t, function.body());
    }
}

/// Parameters narrower than a byte take a whole one.
fn parameter_type(ty: Ty) -> Ty {
    if element(ty).bits() < 8 { ty.ctx().integer(8) } else { register_type(ty) }
}

/// A `gpu.func` with an empty body. Its attributes make the driver turn a plain launch into the one that the plan
/// needs.
fn declare(entry: Entry, symbols: &Symbols) -> Op {
    let ctx = entry.ctx();
    let types: Vec<Ty> = entry.body().arguments().iter().map(|parameter| parameter_type(parameter.ty())).collect();
    let b = Builder::at_end(symbols.block, entry.loc());
    let function = b
        .start(gpu::GPUFuncOperation::builder)
        .body(ods::region(Block::new(&types, entry.loc())))
        .function_type(Attr::from(ctx.function(&types)).into());
    let function = b.upstream(function.build()).with("sym_name", entry.sym_name()).with("gpu.kernel", true).done();

    let plan = Plan::of(*entry);
    function.set("nvvm.reqntid", ctx.integers32(&[(plan.warps() * WARP_SIZE) as i32, 1, 1]));
    if plan.occupancy > 1 || plan.roles.len() > 1 || plan.needs_all_registers {
        function.set("nvvm.minctasm", plan.occupancy as i32);
    }
    if plan.reallocates_registers() {
        function.set("nvvm.maxnreg", plan.registers as i32);
    }
    if let Some(cluster) = Cluster::on(*entry) {
        function.set("nvvm.cluster_dim", ctx.integers32(&[cluster.ctas as i32, 1, 1]));
        function.set("nvvm.blocksareclusters", true);
    }
    function
}

/// `griddepcontrol`. Before sm_90 a grid never starts early, so there is nothing to wait for.
pub fn grid_dependency(t: &Thread, op: GridDependency) {
    if !t.target.has_hopper_units {
        return;
    }
    // The set-up needs nothing of the earlier grids, so it is over by the time that they are.
    if is_in_load_role(*op) {
        start_up::await_before(t, &[*op]);
    }
    let action = t.ctx().parse_attribute(match op.action() {
        Dependency::Wait => "#nvvm<grid_dep_action wait>",
        Dependency::Launch => "#nvvm<grid_dep_action launch_dependents>",
    });
    t.upstream(t.start(nvvm::GriddepcontrolOperation::builder).kind(action.into()).build()).done();
}
