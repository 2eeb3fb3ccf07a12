//! What each part of a kernel's shared memory is for.

use tilewright_ir::ops::{BulkStore, Entry, Ring};
use tilewright_ir::plan::{Attached, SharedRange};
use tilewright_ir::{Kind, Loc, Op};

use crate::layout::SharedLayout;
use crate::target::MBARRIER_BYTES;

/// A range of shared memory. Ranges that are never live together may overlap.
pub struct Buffer {
    pub loc: Loc,
    pub purpose: String,
    pub offset: usize,
    pub bytes: usize,
}

/// A scheduled entry's shared memory, by offset.
pub fn buffers(entry: Entry) -> Vec<Buffer> {
    let mut buffers = Vec::new();
    for op in entry.walk() {
        let Some(SharedRange { offset, bytes }) = SharedRange::on(op) else { continue };
        buffers.push(Buffer { loc: op.loc(), purpose: purpose(op), offset, bytes });
        if let Some(offset) = op.cast::<Ring>().filter(|ring| !ring.follower()).and_then(Ring::barriers) {
            // Each stage has one mbarrier for when it is full, and one for when it is empty.
            let bytes = 2 * Ring(op).stages() * MBARRIER_BYTES;
            buffers.push(Buffer { loc: op.loc(), purpose: "the ring's mbarriers".into(), offset, bytes });
        }
    }
    buffers.sort_by_key(|buffer| buffer.offset);
    buffers
}

fn purpose(op: Op) -> String {
    match op.kind() {
        Kind::Ring => format!("a ring of {} × {}", Ring(op).stages(), SharedLayout::of(Ring(op).buffer()).tile),
        Kind::Share => format!("an mma's operand, {}", SharedLayout::of(op.result().ty()).tile),
        Kind::BulkStore => format!("staging for a TMA store of {}", BulkStore(op).tile().ty().with_encoding(None)),
        Kind::TensorMaps => "TMA descriptors while they are built".into(),
        Kind::Channel => "a channel between the load warp and the compute warps".into(),
        Kind::Roles => "the mbarriers that synchronise the cluster".into(),
        Kind::TensorMemory => "the address of tensor memory, and the mbarriers of the compute warps' mmas".into(),
        Kind::Columns => "the mbarriers of an accumulator in tensor memory".into(),
        Kind::Alloca => "an allocation".into(),
        Kind::ConvertLayout => format!("scratch to change the layout of {}", op.result().ty().with_encoding(None)),
        kind => format!("scratch for {kind}"),
    }
}
