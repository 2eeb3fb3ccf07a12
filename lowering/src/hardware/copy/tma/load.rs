//! Loads by TMA: the load warp fills a ring's stage, and the compute warps wait for it.
//!
//! A tile is copied as one or more boxes. With multicast, each CTA copies its share of the boxes to every CTA. Of a
//! 64×256 `f16` tile in a cluster of two, rank 0 copies the boxes at columns 0 and 64, and rank 1 those at 128 and 192.
//! Each CTA's full mbarrier expects the bytes of all four.
//!
//! A ring of one stage cannot run ahead, so DRAM would be idle whenever the compute warps hold the stage. In a loop, the
//! load warp therefore asks L2 for the tile before it waits. With two stages, that slowed more kernels than it helped.
//!
//! `nvgpu.tma.async.load` would need a descriptor that the host has encoded, and has no cache policy.

use tilewright_ir::ods::{self, nvvm};
use tilewright_ir::ops::{Fill, Ring, View, Wait};
use tilewright_ir::{Kind, Op, Value};

use super::descriptor::Descriptor;
use super::far::{self, Staged};
use super::start_up;
use super::tile::ViewTile;
use crate::analysis::flow;
use crate::analysis::scheduled::with_followers;
use crate::hardware::copy::ring::{self, Cursor};
use crate::layout::{SharedLayout, apply, tile_bytes};
use crate::thread::mbarrier::{Mbarrier, Scope};
use crate::thread::peer::CLUSTER_SPACE;
use crate::thread::{Thread, inline_ptx};

/// One tile on its way into one stage.
struct Load {
    op: Fill,
    tile: ViewTile,
    descriptor: Descriptor,
    buffer: SharedLayout,
    stage: Value,
    full: Mbarrier,
}

/// `sched.fill`: the load warp waits until the ring's next stage is empty, and starts to copy a tile into it. It does
/// the same for the ring's followers.
pub fn fill(t: &Thread, op: Op) {
    let fills = with_followers(op);
    let Some(&last) = fills.last() else { return };
    // The followers' indices may be worked out between the fills.
    let between = std::iter::successors(Some(op), |earlier| earlier.next()).take_while(|&other| other != last);
    between.filter(|other| other.kind() != Kind::Fill).for_each(|other| t.emit(other));
    start_up::await_before(t, &fills);

    let ring = Ring::of(Fill(op).ring());
    let stage = ring::position(t, ring, Cursor::Fill).stage;
    let full = ring::full_mbarrier(t, ring, stage);
    let loads: Vec<_> = fills.into_iter().map(|fill| Load::new(t, Fill(fill), stage, full)).collect();
    if ring.stages() == 1 && flow::enclosing_loops(op).next().is_some_and(flow::is_innermost_loop) {
        t.when(t.elect(), || loads.iter().for_each(|load| load.prefetch(t)));
    }
    ring::acquire_empty(t, ring);
    let by_tma = || {
        t.when(t.elect(), || {
            t.mbarrier_arrive_expecting(full, loads.iter().map(|load| tile_bytes(load.buffer.tile)).sum());
            loads.iter().for_each(|load| load.by_tma(t));
        });
    };
    let by_elements = || {
        loads.iter().for_each(|load| load.by_elements(t));
        t.when(t.elect(), || t.mbarrier_arrive(t.mbarrier_pointer(full), Scope::Cta));
    };
    far::choose(t, loads.iter().map(|load| &load.tile), by_tma, by_elements);
}

/// `sched.wait`: a compute warp waits until the next stage of the ring, and of its followers, is full.
pub fn wait(t: &Thread, op: Wait) {
    let ring = Ring::of(op.ring());
    if ring.follower() {
        return;
    }
    let stage = ring::acquire_full(t, ring, Scope::Cta);
    for wait in with_followers(*op).into_iter().map(Wait) {
        t.set(wait.result(), [ring::stage_address(t, Ring::of(wait.ring()), stage)]);
    }
}

/// `sched.drain`: the load warp waits until every stage has been released. Its copies have then done with their
/// descriptors, and no other CTA's arrival is still on its way to this one's shared memory.
pub fn drain(t: &Thread, op: Op) {
    let ring = Ring::of(op.operand(0));
    if ring.follower() {
        return;
    }
    start_up::await_before(t, &[op]);
    t.counted_loop([t.i32(0), t.i32(ring.stages() as i64), t.i32(1)], &[], |_, _| {
        ring::acquire_empty(t, ring);
        Vec::new()
    });
}

impl Load {
    fn new(t: &Thread, op: Fill, stage: Value, full: Mbarrier) -> Self {
        let buffer = SharedLayout::of(op.buffer());
        let origins = t.origins(&op.indices(), &op.steps());
        let tile = ViewTile { view: View::of(op.view()), shape: buffer.tile.shape(), steps: op.steps(), origins };
        let descriptor = Descriptor::of(op.map().expect("a TMA fill has a descriptor"), op.view());
        Self { op, tile, descriptor, buffer, stage, full }
    }

    fn ring(&self) -> Ring {
        Ring::of(self.op.ring())
    }

    /// For one thread to run.
    fn by_tma(&self, t: &Thread) {
        let Some(is_read_once) = self.op.once() else { return self.copy_boxes(t, None) };
        // Any policy, even the normal one, slows the copies of a tile that many SMs read. So the two cases are two
        // pieces of code, rather than two values of one operand.
        t.branch(t.one(is_read_once), |is_read_once| {
            self.copy_boxes(t, is_read_once.then(|| inline_ptx::tma::evict_first_policy(t)));
            Vec::new()
        });
    }

    /// Nothing is multicast here: the tile is far in every CTA, so each fills its own stage.
    fn by_elements(&self, t: &Thread) {
        let index_bits = self.buffer.order();
        let offsets = index_bits.iter().map(|&bit| self.buffer.offset(bit)).collect();
        let start = ring::stage_address(t, self.ring(), self.stage);
        let staged = Staged { start, first_index: t.i32(0), index_bits, offsets };
        far::load(t, &self.tile, &staged, self.descriptor.rounds_to_tf32());
    }

    /// For one thread to run. It asks L2 for this CTA's share of the boxes.
    fn prefetch(&self, t: &Thread) {
        self.for_each_box(t, |_, coordinates| {
            let prefetch = t
                .start(nvvm::CpAsyncBulkTensorPrefetchOperation::builder)
                .tma_descriptor(self.descriptor.pointer(t).into())
                .coordinates(&ods::values(coordinates))
                .im_2_col_offsets(&[]);
            t.upstream(prefetch.build()).segments([1, coordinates.len(), 0, 0]).done();
        });
    }

    fn copy_boxes(&self, t: &Thread, cache_policy: Option<Value>) {
        self.for_each_box(t, |address, coordinates| self.copy_box(t, address, coordinates, cache_policy));
    }

    /// Gives `act` the shared address and the coordinates of each box in this CTA's share.
    fn for_each_box(&self, t: &Thread, act: impl Fn(Value, &[Value])) {
        let ctas = ring::receiving_ctas(self.ring());
        let box_bits = self.buffer.boxes(ctas).expect("the planner has checked that boxes cover the tile").bits;
        // Of the index bits that tell the boxes apart, the CTA's rank gives the highest.
        let (own_bits, rank_bits) = box_bits.split_at(box_bits.len() - ctas.ilog2() as usize);
        let rank_offsets: Vec<_> = rank_bits.iter().map(|&bit| self.buffer.plain_offset(bit)).collect();
        let rank = t.rank();
        let share_index = t.linear(rank, rank_bits);
        let share_start = t.add(ring::stage_address(t, self.ring(), self.stage), t.linear(rank, &rank_offsets));

        for number in 0..1 << own_bits.len() {
            let index = apply(own_bits, number);
            let address = t.add(share_start, t.i32(self.buffer.plain_offset(index).into()));
            act(address, &self.descriptor.coordinates(t, &self.tile, share_index, index));
        }
    }

    fn copy_box(&self, t: &Thread, address: Value, coordinates: &[Value], cache_policy: Option<Value>) {
        // A CTA's own shared addresses are also valid in the cluster's space, where they name the same bytes.
        let destination = match t.target.has_multicast {
            true => t.pointer(t.absolute(address), CLUSTER_SPACE),
            false => t.shared_pointer(address),
        };
        let receivers = self.ring().multicast().map(|ctas| t.bits(t.int(16), (1 << ctas) - 1));
        let mut copy = t
            .start(nvvm::CpAsyncBulkTensorGlobalToSharedClusterOperation::builder)
            .dst_mem(destination.into())
            .tma_descriptor(self.descriptor.pointer(t).into())
            .coordinates(&ods::values(coordinates))
            .mbar(t.mbarrier_pointer(self.full).into())
            .im_2_col_offsets(&[]);
        if !t.target.has_multicast {
            copy = copy.is_cta_only(t.ctx().boolean(true).into());
        }
        if let Some(mask) = receivers {
            copy = copy.multicast_mask(mask.into());
        }
        if let Some(policy) = cache_policy {
            copy = copy.l_2_cache_hint(policy.into());
        }
        let segments = [1, 1, coordinates.len(), 1, 0, receivers.iter().len(), cache_policy.iter().len(), 0];
        t.upstream(copy.build()).segments(segments).done();
    }
}
