//! Plain multiply-adds, which take any type and shape. Each thread holds a block of the accumulator, and for each step
//! of K adds to it the outer product of a column of the left operand and a row of the right, read from shared memory.

pub mod emit;

use tilewright_ir::ops::UnitMma;
use tilewright_ir::plan::Unit;
use tilewright_ir::{Element, Op};

use super::unit::{LayoutWishes, MatrixUnit, PlannedMma};
use crate::Target;
use crate::decision::Reason;
use crate::layout::{LANE_BITS, Layout, Matmul, SharedLayout, VECTOR_BYTES, element_bytes, padded};
use crate::target::speeds::Speeds;
use crate::target::usage::{Cost, Resource, Usage};
use crate::thread::Thread;

pub struct Fma;

impl MatrixUnit for Fma {
    fn kind(&self) -> Unit {
        Unit::Fma
    }

    fn instruction(&self) -> &'static str {
        "multiply-adds"
    }

    fn obstacle(&self, _: Matmul, _: &Target) -> Option<Reason> {
        None
    }

    /// A thread's block is as square as can be, which takes the fewest operands for its multiply-adds.
    fn accumulator_layout(&self, matmul: Matmul, wishes: LayoutWishes) -> Layout {
        let warp_bits = wishes.warps.ilog2() as usize;
        let beyond_lanes = (matmul.acc.size().ilog2() as usize).saturating_sub(LANE_BITS);
        let all = [matmul.m_bits(), matmul.n_bits()];
        let warps = matmul.warp_bits(warp_bits.min(beyond_lanes), all.clone(), |rows, columns| rows >= columns);

        let within_warp = all.map(|bits| bits.into_iter().filter(|bit| !warps.contains(bit)).collect());
        let mut lanes = lane_bits(matmul, within_warp, wishes);
        lanes.extend(matmul.batch_bits().into_iter().filter(|bit| !warps.contains(bit)));
        Layout { registers: Vec::new(), lanes: padded(&lanes, LANE_BITS), warps: padded(&warps, warp_bits) }
            .completed(matmul.acc)
    }

    fn operand_layouts(&self, matmul: Matmul, accumulator: &Layout) -> [Layout; 2] {
        let maps = matmul.operand_maps();
        [0, 1].map(|side| {
            Layout { registers: Vec::new(), ..accumulator.mapped(&maps[side]) }.completed(matmul.operand(side))
        })
    }

    fn takes_lhs_from_registers(&self, _: Matmul) -> bool {
        false
    }

    fn shared_layout(&self, matmul: Matmul, side: usize, _: SharedLayout) -> SharedLayout {
        SharedLayout::panels(matmul.operand(side), matmul.rank() - 1)
    }

    fn working_registers(&self) -> usize {
        48
    }

    fn cost(&self, mma: &PlannedMma, speeds: &Speeds) -> Cost {
        let pipe = if mma.matmul.acc.element() == Some(Element::F64) { Resource::Double } else { Resource::Issue };
        let operands = self.operand_layouts(mma.matmul, mma.accumulator);
        let bytes = mma.operand_bytes(&operands[0]) + mma.operand_bytes(&operands[1]);
        // Neighbouring lanes read the same vectors, which halves shared memory's work.
        let loads = speeds.instructions(bytes / VECTOR_BYTES as f64);
        let reads = Usage::of(Resource::Shared, bytes / 2.0 / speeds.shared);
        let threads = speeds.instructions_on(pipe, mma.multiply_adds()) + loads + reads;
        Cost { threads, background: Usage::default(), latency: speeds.shared_latency }
    }

    fn emit(&self, t: &Thread, op: Op) {
        t.set(op.result(), emit::mma(t, UnitMma(op)));
    }
}

/// Picks the lanes' bits from the row and column bits within a warp.
fn lane_bits(matmul: Matmul, free: [Vec<u32>; 2], wishes: LayoutWishes) -> Vec<u32> {
    // An operand that is contiguous along K is held for several steps, so a thread takes fewer elements of it.
    let is_along_k = [0, 1].map(|side| wishes.contiguous_dims[side] != matmul.rank() - 2 + side);
    let bias_to_rows = usize::from(is_along_k == [true, false]);
    let mut counts = [0, 0];
    for _ in 0..LANE_BITS.min(free[0].len() + free[1].len()) {
        let [rows, columns] = [0, 1].map(|side| free[side].len() - counts[side]);
        let takes_column = rows == 0 || columns >= rows + bias_to_rows;
        counts[usize::from(takes_column)] += 1;
    }

    // Where an operand is contiguous across the block, a thread keeps neighbours and reads them as one vector.
    // Otherwise the lanes take the neighbours, which spreads them over the banks.
    let vector_bits = (VECTOR_BYTES / element_bytes(matmul.lhs)).ilog2() as usize;
    let [along_rows, mut lanes] = [0, 1].map(|side| {
        let kept_by_thread = if is_along_k[side] { 0 } else { vector_bits.min(free[side].len() - counts[side]) };
        free[side][kept_by_thread..][..counts[side]].to_vec()
    });

    // A wide shared load takes half the time if lanes one or two apart want the same address. So each operand must
    // leave one of the two lowest lane bits to the other.
    if let Some((&first, rest)) = along_rows.split_first() {
        lanes.insert(lanes.len().min(1), first);
        lanes.extend(rest);
    }
    lanes
}
