//! What TMA and its pool of descriptors need, and LLVM 22 lacks.

use tilewright_ir::{Order, Value};

use super::Operands;
use crate::target::DESCRIPTOR_BYTES;
use crate::thread::Thread;

/// As [`Thread::absolute`], but LLVM can neither hoist this nor merge it with another.
///
/// If the code before the roles part takes the address of shared memory in the usual way, LLVM may keep the one value
/// for every role. ptxas then holds it in an ordinary register, and builds each wgmma descriptor there: 134
/// instructions in the loop of `examples/matmul.mlir`, rather than 81.
pub fn absolute_afresh(t: &Thread, address: Value) -> Value {
    let name = t.shared_memory_name().replace('$', "$$");
    let start =
        t.asm(&format!("mov.u32 $0, {name};"), Operands { updated: &[], outputs: &[t.int(32)], inputs: &[] })[0];
    t.add(start, address)
}

/// The whole warp copies a descriptor from shared to global memory, and releases it to the tensormap proxy.
///
/// `tensormap.cp_fenceproxy` has neither an op nor an intrinsic.
pub fn publish_descriptor(t: &Thread, global_address: Value, shared_address: Value) {
    let text = format!(
        "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned \
         [$0], [$1], {DESCRIPTOR_BYTES};"
    );
    t.effect(&text, &[global_address, absolute_afresh(t, shared_address)]);
}

/// The cache policy that makes what a copy reads the first to leave L2.
///
/// `createpolicy` has neither an op nor an intrinsic.
pub fn evict_first_policy(t: &Thread) -> Value {
    t.instruction("createpolicy.fractional.L2::evict_first.b64", &[], t.int(64))
}

/// Where `guard` holds, sets bits of a global word and gives its old value. Elsewhere it gives 0.
///
/// `llvm.atomicrmw` has no predicate, and the descriptor pool goes on working while the answer is on its way.
pub fn relaxed_fetch_or(t: &Thread, guard: Value, address: Value, bits: i64) -> Value {
    let operands = Operands { updated: &[t.i32(0)], outputs: &[], inputs: &[guard, address] };
    t.asm(&format!("@$1 atom.relaxed.gpu.global.or.b32 $0, [$2], {bits};"), operands)[0]
}

/// Where `guard` holds, adds to a global word with release semantics.
///
/// LLVM 22 drops the ordering of an `llvm.atomicrmw` on its way to PTX.
pub fn release_add(t: &Thread, guard: Value, address: Value, addend: i64) {
    t.effect(&format!("@$0 red.release.gpu.global.add.u32 [$1], {addend};"), &[guard, address]);
}

/// Clears bits of a global word.
///
/// `llvm.atomicrmw` always becomes `atom`, which sends an answer back. `red` does not.
pub fn clear_bits(t: &Thread, address: Value, bits: i64, order: Order) {
    t.effect(&format!("red.{order}.gpu.global.and.b32 [$0], {};", !bits), &[address]);
}
