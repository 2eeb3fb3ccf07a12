//! The tcgen05 instructions, as `nvvm` ops. An address in tensor memory is an `i32`.

use tilewright_ir::ods::nvvm;
use tilewright_ir::{Attr, Value};

use crate::analysis::scheduled::is_paired;
use crate::hardware::matrix::scales::Format;
use crate::thread::Thread;
use crate::thread::mbarrier::Mbarrier;

/// LLVM's address space for tensor memory.
const TENSOR_SPACE: u32 = 6;

/// All tcgen05 instructions of a kernel must name the same size of group.
fn cta_group(t: &Thread) -> Attr {
    t.nvvm_attribute("cta_group", if is_paired(t.entry) { "cta_2" } else { "cta_1" })
}

pub fn pointer(t: &Thread, address: Value) -> Value {
    t.pointer(address, TENSOR_SPACE)
}

/// One warp takes the CTA's only allocation, and leaves its address at this place in shared memory.
pub fn allocate(t: &Thread, shared_address: Value, columns: usize) {
    let allocate = t
        .start(nvvm::Tcgen05AllocOperation::builder)
        .addr(t.shared_pointer(shared_address).into())
        .n_cols(t.i32(columns as i64).into())
        .group(cta_group(t).into());
    t.upstream(allocate.build()).done();
    let relinquish = t.start(nvvm::Tcgen05RelinquishAllocPermitOperation::builder).group(cta_group(t).into());
    t.upstream(relinquish.build()).done();
}

pub fn free(t: &Thread, address: Value, columns: usize) {
    let free = t
        .start(nvvm::Tcgen05DeallocOperation::builder)
        .taddr(pointer(t, address).into())
        .n_cols(t.i32(columns as i64).into())
        .group(cta_group(t).into());
    t.upstream(free.build()).done();
}

fn fence(t: &Thread, side: &str) {
    let fence = t.start(nvvm::Tcgen05FenceOperation::builder).kind(t.nvvm_attribute("tcgen05_fence", side).into());
    t.upstream(fence.build()).done();
}

/// Keeps later tcgen05 instructions after the barriers and mbarrier waits so far.
pub fn fence_after_sync(t: &Thread) {
    fence(t, "after");
}

/// Waits for the thread's loads or stores, which `direction` names, and keeps them before later barriers.
pub fn complete_moves(t: &Thread, direction: &str) {
    let wait = t.start(nvvm::Tcgen05WaitOperation::builder).kind(t.nvvm_attribute("tcgen05_wait", direction).into());
    t.upstream(wait.build()).done();
    fence(t, "before");
}

pub fn load(t: &Thread, shape: &str, address: Value, words: usize) -> Vec<Value> {
    let load = t
        .start(nvvm::Tcgen05LdOperation::builder)
        .res(t.int(32).vector(&[words]).into())
        .tmem_addr(pointer(t, address).into())
        .shape(t.nvvm_attribute("tcgen05_ldst_shape", shape).into());
    t.items_of(t.upstream(load.build()).value(), t.int(32), words)
}

pub fn store(t: &Thread, shape: &str, address: Value, words: &[Value]) {
    let store = t
        .start(nvvm::Tcgen05StOperation::builder)
        .tmem_addr(pointer(t, address).into())
        .val(t.vector_of(words).into())
        .shape(t.nvvm_attribute("tcgen05_ldst_shape", shape).into());
    t.upstream(store.build()).done();
}

/// `lhs` is a descriptor or a [`pointer`], and `rhs` a descriptor. `form` is the instruction descriptor.
pub fn mma(t: &Thread, kind: &str, accumulator: Value, [lhs, rhs]: [Value; 2], form: u32, accumulates: Value) {
    let mma = t
        .start(nvvm::Tcgen05MMAOperation::builder)
        .matrix_d(pointer(t, accumulator).into())
        .matrix_a(lhs.into())
        .matrix_b(rhs.into())
        .idesc(t.i32(form.into()).into())
        .enable_input_d(accumulates.into())
        .kind(t.nvvm_attribute("tcgen05_mma_kind", kind).into())
        .cta_group(cta_group(t).into());
    t.upstream(mma.build()).segments([1, 1, 1, 1, 1, 0, 0]).done();
}

/// As [`mma`], with the addresses of the operands' scales.
pub fn scaled_mma(
    t: &Thread,
    format: Format,
    accumulator: Value,
    [lhs, rhs, lhs_scales, rhs_scales]: [Value; 4],
    form: u32,
    accumulates: Value,
) {
    let block = if format == Format::Nvfp4 { "block16" } else { "block32" };
    let mma = t
        .start(nvvm::Tcgen05MMABlockScaleOperation::builder)
        .matrix_d(pointer(t, accumulator).into())
        .matrix_a(lhs.into())
        .matrix_b(rhs.into())
        .idesc(t.i32(form.into()).into())
        .enable_input_d(accumulates.into())
        .scale_a(pointer(t, lhs_scales).into())
        .scale_b(pointer(t, rhs_scales).into())
        .kind(t.nvvm_attribute("block_scale_kind", format.kind()).into())
        .cta_group(cta_group(t).into())
        .block_scale(t.nvvm_attribute("tcgen05_mma_block_scale", block).into());
    t.upstream(mma.build()).done();
}

/// Arrives at the mbarrier in each of the cluster's first `ctas` CTAs, or in this CTA alone if that is 1, once all of
/// this thread's mmas so far are complete.
pub fn commit(t: &Thread, mbarrier: Mbarrier, ctas: usize) {
    let mut commit = t
        .start(nvvm::Tcgen05CommitOperation::builder)
        .addr(t.mbarrier_pointer(mbarrier).into())
        .group(cta_group(t).into());
    if ctas > 1 {
        commit = commit.multicast_mask(t.bits(t.int(16), (1 << ctas) - 1).into());
    }
    t.upstream(commit.build()).done();
}
