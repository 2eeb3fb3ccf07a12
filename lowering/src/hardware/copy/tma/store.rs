//! Stores by TMA. Each warp stages and sends the boxes that it holds, so no warp waits for another.
//!
//! Say that a warp holds 16 rows of a 128×256 `f16` tile. That is four boxes of 16×64. With four staging buffers it
//! writes them all to shared memory and sends them as one part. With two it sends four parts of one box each, and
//! writes one buffer while TMA reads the other. Each part is one bulk async-group.

use tilewright_ir::IntPredicate::{Eq, Sge};
use tilewright_ir::ods::{self, nvvm};
use tilewright_ir::ops::{BulkStore, View};
use tilewright_ir::{Attr, Value};

use super::descriptor::Descriptor;
use super::far::{self, Staged};
use super::row_tails::{self, StagedBox};
use super::tile::ViewTile;
use crate::layout::{BitMap, Layout, tile_bytes};
use crate::thread::Thread;
use crate::thread::shared::Place;

/// A warp's share of a store, cut into parts.
pub struct Parts {
    op: BulkStore,
    descriptor: Descriptor,
    pub count: usize,
    boxes_per_part: usize,
    /// Which thread and register holds each element of one box.
    within_box: Layout,
    /// Which warp holds each box, and the box's number in that warp in place of a register.
    of_boxes: Layout,
}

/// Where one part lies.
#[derive(Clone, Copy)]
struct Part {
    /// The offset in shared memory of its first staging buffer.
    start: Value,
    /// The index in the tile of its first element.
    first_index: Value,
}

/// `sched.bulk_store`, unless it is deferred.
pub fn store(t: &Thread, op: BulkStore) {
    let parts = Parts::of(t, op);
    let origins = t.origins(&op.indices(), &op.steps());
    let values = parts.values_box_by_box(t);
    for number in 0..parts.count {
        parts.send(t, t.i32(number as i64), &origins, &values);
    }
}

/// Waits until at most `pending` of the warp's parts are in flight, or with `read_only`, still being read from shared
/// memory. Only the elected lane has sent any, and the others pass at once.
pub fn await_parts(t: &Thread, pending: usize, read_only: bool) {
    let pending = Attr::integer(t.int(32), pending as i64);
    let mut wait = t.start(nvvm::CpAsyncBulkWaitGroupOperation::builder).group(pending.into());
    if read_only {
        wait = wait.read(t.ctx().unit().into());
    }
    t.upstream(wait.build()).done();
}

fn commit_part(t: &Thread) {
    t.upstream(t.start(nvvm::CpAsyncBulkCommitGroupOperation::builder).build()).done();
}

impl Parts {
    pub fn of(t: &Thread, op: BulkStore) -> Self {
        let descriptor = Descriptor::of(op.map(), op.view());
        let layout = t.layout(op.tile());
        let to_box = BitMap::between(&op.tile().ty().shape(), &descriptor.box_layout.tile.shape(), Some);
        let within_box = layout.mapped(&to_box);
        let of_boxes = layout.without_registers(!to_box.dropped());

        let boxes = of_boxes.register_count();
        let goes_at_once = op.buffers() == boxes && !op.deferred();
        let boxes_per_part = if goes_at_once { boxes } else { (op.buffers() / 2).max(1) };
        Self { op, descriptor, count: boxes / boxes_per_part, boxes_per_part, within_box, of_boxes }
    }

    /// How many of a thread's registers each part takes.
    pub fn registers_per_part(&self) -> usize {
        self.boxes_per_part * self.within_box.register_count()
    }

    /// From an index in a box to one in the tile.
    fn box_to_tile(&self) -> BitMap {
        BitMap::between(&self.descriptor.box_layout.tile.shape(), &self.op.tile().ty().shape(), Some)
    }

    fn box_bytes(&self) -> usize {
        tile_bytes(self.descriptor.box_layout.tile)
    }

    /// The thread's registers of the tile, in the order in which they are sent.
    pub fn values_box_by_box(&self, t: &Thread) -> Vec<Value> {
        let layout = t.layout(self.op.tile());
        let registers = t.get(self.op.tile());
        let box_to_tile = self.box_to_tile();
        let mut values = Vec::new();
        for number in 0..self.of_boxes.register_count() {
            for register in 0..self.within_box.register_count() {
                let index = self.of_boxes.index_of(number) | box_to_tile.apply(self.within_box.index_of(register));
                values.push(registers[layout.register_of(index)]);
            }
        }
        values
    }

    /// Stages and sends the part with this number. `values` are those of all parts, box by box.
    pub fn send(&self, t: &Thread, number: Value, origins: &[Value], values: &[Value]) {
        let op = self.op;
        let part = self.locate(t, number);
        // TMA must have read the part that last had these buffers.
        let parts_in_staging = op.buffers() / self.boxes_per_part;
        await_parts(t, parts_in_staging - 1, true);
        t.sync_warp();
        self.stage(t, part, number, values);
        t.proxy_fence(false);
        t.sync_warp();

        let shape = op.tile().ty().shape();
        let tile = ViewTile { view: View::of(op.view()), shape, steps: op.steps(), origins: origins.to_vec() };
        far::choose(t, [&tile], || self.send_by_tma(t, &tile, part), || self.send_by_elements(t, &tile, part));
    }

    fn locate(&self, t: &Thread, number: Value) -> Part {
        let buffers = self.op.buffers() as i64;
        let first_box = t.mul(number, t.i32(self.boxes_per_part as i64));
        let buffer_in_warp = t.and(first_box, t.i32(buffers - 1));
        let buffer = t.add(t.mul(t.warp(), t.i32(buffers)), buffer_in_warp);
        let start = t.add(t.mul(buffer, t.i32(self.box_bytes() as i64)), t.owned_address(*self.op));

        let warp_index = t.linear(t.warp(), &self.of_boxes.warps);
        let first_index = t.or(warp_index, t.linear(first_box, &self.of_boxes.registers));
        Part { start, first_index }
    }

    /// The staging buffer of one of a part's boxes.
    fn box_address(&self, t: &Thread, part: Part, box_number: usize) -> Value {
        t.add(part.start, t.i32((box_number * self.box_bytes()) as i64))
    }

    /// Writes a part to its buffers. Registers cannot be indexed, so a number known only at run time takes a branch.
    fn stage(&self, t: &Thread, part: Part, number: Value, values: &[Value]) {
        let write = |values: &[Value]| {
            for (box_number, values) in values.chunks(self.within_box.register_count()).enumerate() {
                let place = Place::new(self.box_address(t, part, box_number), &self.descriptor.box_layout.offsets);
                t.write_tile(place, &self.within_box, values, true);
            }
        };
        for (candidate, values) in (0..).zip(values.chunks(self.registers_per_part())) {
            match number.as_integer() {
                Some(known) if known == candidate => write(values),
                Some(_) => {}
                None => t.when(t.compare(Eq, number, t.i32(candidate)), || write(values)),
            }
        }
    }

    fn send_by_tma(&self, t: &Thread, tile: &ViewTile, part: Part) {
        // A store must not have a negative coordinate. A tile that gets here with one is outside its view.
        let may_be_inside = t.all(tile.origins.iter().map(|&origin| Some(t.compare(Sge, origin, t.i32(0)))));
        let descriptor = self.descriptor.pointer(t);
        let mut copies = Vec::new();
        for box_number in 0..self.boxes_per_part {
            let coordinates =
                self.descriptor.coordinates(t, tile, part.first_index, self.of_boxes.index_of(box_number));
            copies.push((t.shared_pointer(self.box_address(t, part, box_number)), coordinates));
        }
        t.when(t.elect(), || {
            t.only_if(may_be_inside, || {
                for (source, coordinates) in &copies {
                    let send = if self.op.adds() { add_box } else { copy_box };
                    send(t, descriptor, *source, coordinates);
                }
            });
            commit_part(t);
        });

        if row_tails::may_exist(self.op) {
            let staged_box = |box_number: usize| StagedBox {
                start: self.box_address(t, part, box_number),
                first_index: t.or(part.first_index, t.i32(self.of_boxes.index_of(box_number).into())),
            };
            let boxes: Vec<_> = (0..self.boxes_per_part).map(staged_box).collect();
            row_tails::store(t, tile, &self.descriptor, &boxes, self.op.adds());
        }
    }

    fn send_by_elements(&self, t: &Thread, tile: &ViewTile, part: Part) {
        let box_layout = &self.descriptor.box_layout;
        let box_to_tile = self.box_to_tile();
        let mut staged =
            Staged { start: part.start, first_index: part.first_index, index_bits: Vec::new(), offsets: Vec::new() };
        // The low bits of an element's number place it in its box, and the high bits choose the box.
        for bit in box_layout.order() {
            staged.index_bits.push(box_to_tile.apply(bit));
            staged.offsets.push(box_layout.offset(bit));
        }
        for position in 0..self.boxes_per_part.ilog2() as usize {
            staged.index_bits.push(self.of_boxes.registers[position]);
            staged.offsets.push((self.box_bytes() as u32) << position);
        }
        far::store(t, tile, &staged, self.op.adds());
        // The group is empty, but later waits count one for each part.
        t.when(t.elect(), || commit_part(t));
    }
}

fn copy_box(t: &Thread, descriptor: Value, source: Value, coordinates: &[Value]) {
    let copy = t
        .start(nvvm::CpAsyncBulkTensorSharedCTAToGlobalOperation::builder)
        .tma_descriptor(descriptor.into())
        .src_mem(source.into())
        .coordinates(&ods::values(coordinates));
    t.upstream(copy.build()).segments([1, 1, coordinates.len(), 0, 0]).done();
}

fn add_box(t: &Thread, descriptor: Value, source: Value, coordinates: &[Value]) {
    let add = t
        .start(nvvm::CpAsyncBulkTensorReduceOperation::builder)
        .tma_descriptor(descriptor.into())
        .src_mem(source.into())
        .red_kind(t.nvvm_attribute("tma_redux_kind", "add").into())
        .coordinates(&ods::values(coordinates));
    t.upstream(add.build()).segments([1, 1, coordinates.len(), 0]).done();
}
