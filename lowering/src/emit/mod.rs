//! `sched-emit`: writes each thread's code with upstream ops. No decision is left to make here.
//!
//! Each entry becomes a `gpu.func`, and each tile becomes one scalar for each register of its layout. With two
//! registers,
//!
//! ```mlir
//! %sum = arith.addf %a, %b : tensor<256xf32, #layout>
//! ```
//!
//! becomes
//!
//! ```mlir
//! %sum0 = arith.addf %a0, %b0 : f32
//! %sum1 = arith.addf %a1, %b1 : f32
//! ```
//!
//! Pointers become `i64`, shared addresses `i32`, `tf32` becomes `f32`, and floats of 8 bits or fewer become integers.
//! Tokens and views leave no value. An instruction is an op of `nvgpu` where that can say it at no cost, else an op of
//! `nvvm` or an LLVM intrinsic, and inline PTX only where those are missing or give other code.
//!
//! If the plan is short of registers and has no mmas, each element's arithmetic is finished before the next one's.
//!
//! Rules:
//! - Every pass that the entry's plan needs must have run.
//! - A kernel keeps its name, so it is an error if PTX reserves that name or the generated code needs it.
//! - A public global whose name is taken gets another, with a warning.

mod alloca;
mod arithmetic;
mod block_range;
mod cluster;
mod combine;
mod control;
mod debug;
mod depth_first;
mod division;
mod float;
mod kernel;
mod module;
mod names;
mod roles;
mod shapes;

use tilewright_ir::ops::*;
use tilewright_ir::plan::Task;
use tilewright_ir::{Kind, Op, Result};

use crate::analysis::scheduled::{ring_of, task_of};
use crate::hardware::copy::{self, CopyEngine, channel, cp_async, direct, ring, tma};
use crate::hardware::matrix::{self, mma_sync, tcgen05};
use crate::layout::Layout;
use crate::thread::{Thread, inline_ptx};

pub fn run(module: Op) -> Result {
    module::rewrite(module, emit_op)
}

/// Hands an op to the code for its family. Ops with regions come back here through [`Thread::ops`].
fn emit_op(t: &Thread, op: Op) {
    let set_scalar = |value| t.set(op.result(), [value]);
    match op.kind() {
        // Tokens and views have no registers.
        Kind::Join | Kind::View | Kind::OrderFills => {}
        Kind::Select | Kind::Poison if op.result().ty().is_token() => {}

        Kind::Constant | Kind::Poison => shapes::constant(t, op),
        Kind::Iota => shapes::iota(t, op),
        Kind::Splat => t.define(op, |_| t.one(op.operand(0))),
        Kind::Reshape | Kind::Broadcast | Kind::Permute => shapes::rename_registers(t, op),
        Kind::ConvertLayout | Kind::Extract => shapes::rearrange(t, op),
        Kind::Share => shapes::share(t, op),
        Kind::Read => shapes::read(t, op),
        Kind::Relabel => set_scalar(t.one(op.operand(0))),

        Kind::Convert => arithmetic::convert(t, Convert(op)),
        kind if kind.is_arithmetic() => arithmetic::elementwise(t, op),
        Kind::Reduce => combine::reduce(t, Reduce(op)),
        Kind::Scan => combine::scan(t, Scan(op)),

        Kind::For | Kind::While => {
            tma::start_up::await_before_loop(t, op);
            mma_sync::last_slice::around_loop(t, op, || control::any_loop(t, op));
        }
        Kind::If if cp_async::predicate::is_predicated(If(op)) => cp_async::predicate::emit_branch(t, If(op)),
        Kind::If => control::branch(t, If(op)),
        Kind::Roles => roles::roles(t, Roles(op)),

        Kind::BlockId => set_scalar(t.block_id(BlockId(op).axis())),
        Kind::NumBlocks => set_scalar(t.num_blocks(NumBlocks(op).axis())),
        // The kernel has worked it out at its start.
        Kind::BlockRange => {}
        Kind::ClusterRank => set_scalar(t.special(Kind::ClusterCtaRank)),
        Kind::Redistribute => cluster::redistribute(t, Redistribute(op)),
        Kind::ArriveInCluster => t.arrive_in_cluster(),
        Kind::AwaitCluster => t.await_cluster(),

        Kind::AddressOf => {
            let global = AddressOf(op).target().expect("the verifier has found the global");
            set_scalar(t.symbol_address(&names::of_global(global)));
        }
        Kind::Alloca => set_scalar(alloca::address(t, Alloca(op))),
        kind if kind.is_access() => copy::DIRECT.emit(t, op),

        Kind::UnitMma => matrix::unit(UnitMma(op).unit()).emit(t, op),
        Kind::MmaWait => matrix::async_unit(t.target).emit_wait(t, MmaWait(op)),
        Kind::TensorMemory => tcgen05::memory::declare(t, TensorMemory(op)),
        Kind::Columns => tcgen05::memory::declare_columns(t, Columns(op)),
        Kind::OpenTensorMemory => tcgen05::memory::open(t, op),
        Kind::FreeTensorMemory => tcgen05::memory::free(t, TensorMemory::of(op.operand(0))),
        Kind::TensorStore => tcgen05::moves::store(t, TensorStore(op)),
        Kind::TensorLoad => tcgen05::moves::load(t, op),
        Kind::TensorMma => matrix::async_unit(t.target).emit(t, op),
        Kind::Clear => tcgen05::mma_warp::clear(t, Columns::of(op.operand(0))),
        Kind::Publish => tcgen05::mma_warp::publish(t, Columns::of(op.operand(0))),
        Kind::Wait if task_of(op) == Task::Mma => tcgen05::mma_warp::await_operand(t, Wait(op)),
        Kind::Release if task_of(op) == Task::Mma => tcgen05::mma_warp::release_operand(t, Ring::of(op.operand(0))),

        Kind::Ring => ring::open(t, Ring(op)),
        Kind::Fill | Kind::FillGather => engine_of_ring(op).emit(t, op),
        Kind::Commit => cp_async::emit::commit(t),
        Kind::Wait => engine_of_ring(op).emit_wait(t, Wait(op)),
        Kind::Release if Ring::of(op.operand(0)).follower() => {}
        Kind::Release => ring::release(t, Ring::of(op.operand(0))),
        Kind::Channel => channel::open(t, Channel(op)),
        Kind::Send | Kind::Receive => roles::use_channel(t, op),
        Kind::UpdateMaps => tma::update::update_descriptors(t, UpdateMaps(op)),
        Kind::Drain => tma::load::drain(t, op),
        Kind::TensorMaps => tma::start_up::open_descriptors(t, TensorMaps(op)),
        Kind::FreeMaps => tma::start_up::close_descriptors(t, op),
        Kind::BulkStore if BulkStore(op).deferred() => tma::deferred_store::hold(t, BulkStore(op)),
        Kind::BulkStore => tma::store::store(t, BulkStore(op)),
        Kind::ResumeStore => tma::deferred_store::resume(t, ResumeStore(op)),
        Kind::BulkWait => tma::store::await_parts(t, 0, BulkWait(op).read_only()),
        Kind::Prefetch => tma::prefetch::prefetch(t, op),
        Kind::PrefetchTile => {
            let lines = PrefetchTile(op).lines();
            direct::emit::prefetch_lines(t, op, &Layout::of(lines, t.warps), lines.shape());
        }
        Kind::LoadFence => direct::emit::load_fence(t, op),

        Kind::Barrier => t.barrier(),
        Kind::ProxyFence => t.proxy_fence(ProxyFence(op).global()),
        Kind::AliasFence => t.alias_fence(),
        Kind::GridDependency => kernel::grid_dependency(t, GridDependency(op)),

        Kind::Print => debug::print(t, Print(op)),
        Kind::Assert => debug::assert(t, Assert(op)),
        Kind::TrapIf => {
            let trap = TrapIf(op);
            inline_ptx::control::trap_if(t, t.one(trap.condition()), &trap.message(), trap.only_simulated());
        }
        kind => panic!("`{kind}` cannot be emitted: run the passes in order"),
    }
}

fn engine_of_ring(op: Op) -> &'static dyn CopyEngine {
    copy::engine(ring_of(op).expect("the op uses a ring").engine())
}
