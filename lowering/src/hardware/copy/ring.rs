//! Rings of shared buffers, which let a load run ahead of the ops that read it.
//!
//! Filling, waiting and releasing each keep a cursor of their own: a stage, and the parity of the times that it has
//! wrapped around. In a ring of three stages a cursor goes (0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (2, 1), (0, 0). No
//! phase is worked out from a loop's counter, so a ring carries on across any nest of loops.
//!
//! A ring that the load warp fills has two mbarriers for each stage:
//!
//! | mbarrier | its phase ends when | who waits |
//! |---|---|---|
//! | full | the load warp has arrived, and the copy's bytes have landed | the compute warps |
//! | empty | each compute warp, of each CTA that the stage is multicast to, has released it | the load warp |
//!
//! If the mma warp reads a ring, it takes the place of the compute warps. A follower has the mbarriers and the cursors
//! of its leader, whose ops act for both.

use tilewright_ir::IntPredicate::{Eq, Ult};
use tilewright_ir::ops::Ring;
use tilewright_ir::{Element, Value};

use crate::analysis::scheduled::{is_paired, is_read_by_mma_warp, sharing_mbarriers};
use crate::layout::SharedLayout;
use crate::target::MBARRIER_BYTES;
use crate::thread::Thread;
use crate::thread::mbarrier::{Mbarrier, Scope};

#[derive(Clone, Copy)]
pub enum Cursor {
    Fill,
    Wait,
    Release,
}

/// Where a cursor stands.
#[derive(Clone, Copy)]
pub struct Position {
    pub stage: Value,
    pub parity: Value,
}

/// `sched.ring`: puts the cursors at the first stage.
pub fn open(t: &Thread, ring: Ring) {
    for cursor in [Cursor::Fill, Cursor::Wait, Cursor::Release] {
        t.open_variable(*ring, cursor as usize, &[t.i32(0), t.i32(0)]);
    }
}

pub fn position(t: &Thread, ring: Ring, cursor: Cursor) -> Position {
    let fields = t.read_variable(*ring, cursor as usize);
    let stage = if ring.stages() == 1 { t.i32(0) } else { fields[0] };
    Position { stage, parity: fields[1] }
}

/// Moves a cursor on by one stage, and gives where it stood.
pub fn advance(t: &Thread, ring: Ring, cursor: Cursor) -> Position {
    let Position { stage, parity } = position(t, ring, cursor);
    let wraps = t.compare(Eq, stage, t.i32(ring.stages() as i64 - 1));
    let next_stage = t.select(wraps, t.i32(0), t.add(stage, t.i32(1)));
    let next_parity = t.select(wraps, t.xor(parity, t.i32(1)), parity);
    t.write_variable(*ring, cursor as usize, &[next_stage, next_parity]);
    Position { stage, parity }
}

/// The offset of a stage's buffer in the kernel's shared memory.
pub fn stage_address(t: &Thread, ring: Ring, stage: Value) -> Value {
    let stride = t.i32(SharedLayout::of(ring.buffer()).stride() as i64);
    t.add(t.mul(stage, stride), t.owned_address(*ring))
}

/// The full mbarriers come first, and then the empty ones.
fn first_mbarrier(ring: Ring) -> usize {
    ring.barriers().expect("`sched-allocate` has placed the ring's mbarriers")
}

pub fn full_mbarrier(t: &Thread, ring: Ring, stage: Value) -> Mbarrier {
    t.mbarrier(first_mbarrier(ring), stage)
}

pub fn empty_mbarrier(t: &Thread, ring: Ring, stage: Value) -> Mbarrier {
    t.mbarrier(first_mbarrier(ring) + ring.stages() * MBARRIER_BYTES, stage)
}

/// The CTAs that each stage is copied to.
pub fn receiving_ctas(ring: Ring) -> usize {
    ring.multicast().unwrap_or(1)
}

/// The CTAs that must release a stage before it is filled again: all that receive the ring's tiles or a follower's.
fn releasing_ctas(ring: Ring) -> usize {
    sharing_mbarriers(ring).map(receiving_ctas).fold(1, usize::max)
}

/// For one thread to run when the kernel starts.
pub fn init_mbarriers(t: &Thread, ring: Ring) {
    let (fillers, readers) = if !is_read_by_mma_warp(ring) {
        (t.i32(1), t.warps * releasing_ctas(ring))
    } else if is_paired(t.entry) {
        // The pair's leader also waits for word from the other CTA, and releases the stage for both.
        let is_leader = t.resize(t.compare(Eq, t.rank(), t.i32(0)), Element::I32, false);
        (t.add(t.i32(1), is_leader), 1)
    } else {
        (t.i32(1), receiving_ctas(ring))
    };
    for stage in 0..ring.stages() {
        let stage = t.i32(stage as i64);
        t.mbarrier_init_counting(full_mbarrier(t, ring, stage), fillers);
        t.mbarrier_init(empty_mbarrier(t, ring, stage), readers);
    }
}

/// The load warp waits until its next stage is empty, and moves its cursor past that stage.
pub fn acquire_empty(t: &Thread, ring: Ring) {
    let Position { stage, parity } = position(t, ring, Cursor::Fill);
    let empty = empty_mbarrier(t, ring, stage);
    // This waits for the releases of the round before. A new mbarrier counts as having ended the phase before its
    // first, so the first round passes at once.
    t.mbarrier_wait(empty, t.xor(parity, t.i32(1)), Scope::Cta);
    advance(t, ring, Cursor::Fill);
}

/// The load warp waits until every copy that it has started has landed.
pub fn await_landed(t: &Thread, ring: Ring) {
    let next = position(t, ring, Cursor::Fill);
    t.counted_loop([t.i32(0), t.i32(ring.stages() as i64), t.i32(1)], &[], |stage, _| {
        // The stages from the cursor on were last filled in the round before.
        let parity = t.select(t.compare(Ult, stage, next.stage), next.parity, t.xor(next.parity, t.i32(1)));
        t.mbarrier_wait(full_mbarrier(t, ring, stage), parity, Scope::Cta);
        Vec::new()
    });
}

/// A warp waits until its next stage is full, and gives that stage.
pub fn acquire_full(t: &Thread, ring: Ring, scope: Scope) -> Value {
    let Position { stage, parity } = position(t, ring, Cursor::Wait);
    t.mbarrier_wait(full_mbarrier(t, ring, stage), parity, scope);
    advance(t, ring, Cursor::Wait).stage
}

/// `sched.release`: a compute warp has done with its oldest stage. Lane `n` tells the CTA of rank `n`.
pub fn release(t: &Thread, ring: Ring) {
    let stage = position(t, ring, Cursor::Release).stage;
    let empty = empty_mbarrier(t, ring, stage);
    let ctas = releasing_ctas(ring);
    let arrives = t.compare(Ult, t.lane(), t.i32(ctas as i64));
    // One lane arrives for the whole warp, so the others must have finished reading.
    t.sync_warp();
    let pointer = if ctas == 1 { t.mbarrier_pointer(empty) } else { t.peer_mbarrier_pointer(t.lane(), empty) };
    t.when(arrives, || t.mbarrier_arrive(pointer, Scope::Cta));
    // The lanes must be seen to rejoin here. If LLVM merges this branch with a later one, ptxas takes the cursors for
    // divergent and moves every wgmma descriptor out of the uniform registers.
    t.sync_warp();
    advance(t, ring, Cursor::Release);
}
