//! Accesses to single scalars, and fences for the kernel's own bookkeeping in global memory.
//!
//! An address here is an `i64` in global memory.

use tilewright_ir::ods::{llvm, nvvm};
use tilewright_ir::{Attr, Ty, Value};

use super::Thread;
use super::symbols::{GENERIC_SPACE, GLOBAL_SPACE};
use crate::target::DESCRIPTOR_BYTES;

/// Cases of the LLVM dialect's `AtomicOrdering`. It calls the first `monotonic`.
const RELAXED: i64 = 2;
const ACQUIRE: i64 = 4;

/// LLVM's name for PTX's scope `gpu`.
const GPU_SCOPE: &str = "device";

impl Thread<'_> {
    /// A plain load of one scalar, through a pointer into any address space.
    pub fn load(&self, pointer: Value, ty: Ty) -> Value {
        let load = self.start(llvm::LoadOperation::builder).res(ty.into()).addr(pointer.into());
        self.upstream(load.build()).value()
    }

    pub fn store(&self, pointer: Value, value: Value) {
        let store = self.start(llvm::StoreOperation::builder).value(value.into()).addr(pointer.into());
        self.upstream(store.build()).done();
    }

    /// `ld.relaxed.gpu` of 64 bits.
    pub fn load_relaxed(&self, address: Value) -> Value {
        let load = self
            .start(llvm::LoadOperation::builder)
            .res(self.int(64).into())
            .addr(self.pointer(address, GLOBAL_SPACE).into())
            .alignment(Attr::integer(self.int(64), 8).into())
            .ordering(Attr::integer(self.int(64), RELAXED).into())
            .syncscope(self.ctx().string(GPU_SCOPE).into());
        self.upstream(load.build()).value()
    }

    /// `st.relaxed.gpu` of 64 bits.
    pub fn store_relaxed(&self, address: Value, value: Value) {
        let store = self
            .start(llvm::StoreOperation::builder)
            .value(value.into())
            .addr(self.pointer(address, GLOBAL_SPACE).into())
            .alignment(Attr::integer(self.int(64), 8).into())
            .ordering(Attr::integer(self.int(64), RELAXED).into())
            .syncscope(self.ctx().string(GPU_SCOPE).into());
        self.upstream(store.build()).done();
    }

    /// `fence.acquire.gpu`: makes an earlier relaxed read an acquire.
    pub fn acquire_fence(&self) {
        let fence = self
            .start(llvm::FenceOperation::builder)
            .ordering(Attr::integer(self.int(64), ACQUIRE).into())
            .syncscope(self.ctx().string(GPU_SCOPE).into());
        self.upstream(fence.build()).done();
    }

    /// `fence.proxy.tensormap::generic.acquire`: lets this thread's TMA copies see the descriptor at this address.
    pub fn acquire_descriptor(&self, address: Value) {
        let fence = self
            .start(nvvm::FenceProxyAcquireOperation::builder)
            .addr(self.pointer(address, GENERIC_SPACE).into())
            .size(self.i32(DESCRIPTOR_BYTES as i64).into())
            .scope(self.nvvm_attribute("mem_scope", "gpu").into());
        self.upstream(fence.build()).done();
    }

    /// `prefetch.tensormap`: has TMA fetch the descriptor at this address.
    pub fn prefetch_descriptor(&self, address: Value) {
        let prefetch = self
            .start(nvvm::PrefetchOperation::builder)
            .addr(self.pointer(address, GENERIC_SPACE).into())
            .tensormap(self.ctx().unit().into());
        self.upstream(prefetch.build()).done();
    }
}
