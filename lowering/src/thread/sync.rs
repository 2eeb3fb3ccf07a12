//! How threads talk to each other: shuffles, barriers and fences.

use tilewright_ir::ods::nvvm;
use tilewright_ir::{Attr, Element, Value};

use super::{Thread, element};
use crate::layout::{LANE_BITS, WARP_SIZE};

/// The named barrier of the compute warps. Barrier 0 is for all threads, those of the load warp included.
const COMPUTE_BARRIER: i64 = 1;
/// The member mask of a whole warp.
const ALL_LANES: i64 = -1;

impl Thread<'_> {
    /// Keeps ptxas from moving loads or arithmetic across this point, which a barrier does not. `pmevent` only signals to
    /// a profiler, if there is one.
    pub fn keep_order(&self) {
        let event = self.start(nvvm::PMEventOperation::builder).event_id(Attr::integer(self.int(32), 0).into());
        self.upstream(event.build()).done();
    }

    /// `shfl.sync` over the whole warp. The mode says how `argument` picks the lane that is read.
    ///
    /// All lanes take the same path to it, so an equal shuffle that was made earlier serves again.
    fn shuffle(&self, mode: &str, word: Value, argument: Value) -> Value {
        let shuffle = self
            .start(nvvm::ShflOperation::builder)
            .res(self.int(32).into())
            .thread_mask(self.i32(ALL_LANES).into())
            .val(word.into())
            .offset(argument.into())
            .mask_and_clamp(self.i32(WARP_SIZE as i64 - 1).into())
            .kind(self.ctx().parse_attribute(&format!("#nvvm<shfl_kind {mode}>")).into());
        self.upstream(shuffle.build()).pure()
    }

    /// Lane 0's word, which ptxas then knows to be the same in the whole warp.
    pub fn uniform(&self, word: Value) -> Value {
        self.shuffle("idx", word, self.i32(0))
    }

    /// The warp's number in its CTA.
    pub fn warp(&self) -> Value {
        self.uniform(self.shr(self.thread(), self.i32(LANE_BITS as i64)))
    }

    /// The value that lane `own ^ flipped` holds.
    pub fn butterfly(&self, value: Value, flipped: usize) -> Value {
        self.shuffle_value("bfly", value, self.i32(flipped as i64))
    }

    /// The value that this lane holds.
    pub fn of_lane(&self, value: Value, lane: Value) -> Value {
        self.shuffle_value("idx", value, lane)
    }

    /// The value may be of any width, though a shuffle moves 32 bits.
    fn shuffle_value(&self, mode: &str, value: Value, argument: Value) -> Value {
        let swap = |word| self.shuffle(mode, word, argument);
        let bits = element(value.ty()).bits();
        let own = self.reinterpret(value, self.int(bits));
        let other = if bits == 64 {
            let halves: Vec<Value> = self.unpack(&[own], self.int(32)).into_iter().map(swap).collect();
            self.pack(&halves, 64)[0]
        } else {
            let word = swap(self.resize(own, Element::I32, false));
            self.resize(word, element(own.ty()), false)
        };
        self.reinterpret(other, value.ty())
    }

    /// `redux.sync` of an `i32` over the whole warp. The operation has LLVM's name, such as `add` or `umax`.
    pub fn redux(&self, operation: &str, word: Value) -> Value {
        let name = format!("llvm.nvvm.redux.sync.{operation}");
        self.call_intrinsic(&name, &[word, self.i32(ALL_LANES)], Some(word.ty())).value()
    }

    /// True in one lane of the warp, always the same.
    pub fn elect(&self) -> Value {
        let elect = self.start(nvvm::ElectSyncOperation::builder).pred(self.int(1).into());
        self.upstream(elect.build()).value()
    }

    /// Whether the condition holds in any lane of the warp.
    pub fn in_any_lane(&self, condition: Value) -> Value {
        let vote = self
            .start(nvvm::VoteSyncOperation::builder)
            .res(self.int(1).into())
            .mask(self.i32(ALL_LANES).into())
            .pred(condition.into())
            .kind(self.ctx().parse_attribute("#nvvm<vote_sync_kind any>").into());
        self.upstream(vote.build()).value()
    }

    /// Ends the thread. Barriers for all of a CTA's or a cluster's threads no longer wait for it.
    pub fn exit(&self) {
        self.upstream(self.start(nvvm::ExitOperation::builder).build()).done();
    }

    pub fn sync_warp(&self) {
        let sync = self.start(nvvm::SyncWarpOperation::builder).mask(self.i32(ALL_LANES).into());
        self.upstream(sync.build()).done();
    }

    /// `barrier.cta.ACTION` for this many warps, where the action is `sync` or `arrive`, with or without `.aligned`.
    ///
    /// It is an intrinsic because MLIR 22 cannot parse back an `nvvm.barrier` that has a location.
    pub fn named_barrier(&self, action: &str, number: Value, warps: usize) {
        let threads = self.i32((warps * WARP_SIZE) as i64);
        self.call_intrinsic(&format!("llvm.nvvm.barrier.cta.{action}.count"), &[number, threads], None).done();
    }

    /// Waits for all compute warps of the CTA. One warp needs no barrier of the hardware.
    pub fn barrier(&self) {
        if self.warps == 1 {
            return self.sync_warp();
        }
        self.named_barrier("sync.aligned", self.i32(COMPUTE_BARRIER), self.warps);
    }

    /// Orders ordinary accesses with those of the async proxy: in shared memory, or in global memory too.
    pub fn proxy_fence(&self, covers_global: bool) {
        let attribute = |text| self.ctx().parse_attribute(text).into();
        let fence = self.start(nvvm::FenceProxyOperation::builder);
        let fence = if covers_global {
            fence.kind(attribute("#nvvm.proxy_kind<async>"))
        } else {
            fence.kind(attribute("#nvvm.proxy_kind<async.shared>")).space(attribute("#nvvm.shared_space<cta>"))
        };
        self.upstream(fence.build()).done();
    }

    /// Orders accesses that reach the same memory through different virtual addresses.
    pub fn alias_fence(&self) {
        let kind = self.nvvm_attribute("proxy_kind", "alias");
        let fence = self.start(nvvm::FenceProxyOperation::builder).kind(kind.into());
        self.upstream(fence.build()).done();
    }
}
