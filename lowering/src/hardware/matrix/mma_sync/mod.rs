//! `mma.sync`: one warp multiplies a 16×K fragment by a K×8 fragment, all in its own registers.

pub mod emit;
pub mod last_slice;
pub mod scaled;
mod slice;

use tilewright_ir::ops::UnitMma;
use tilewright_ir::plan::Unit;
use tilewright_ir::{Element, Op};

use super::scales::Format;
use super::unit::{LayoutWishes, MatrixUnit, PlannedMma};
use crate::Target;
use crate::decision::Reason;
use crate::layout::{Layout, Matmul, SharedLayout, WARP_SIZE, element_bytes};
use crate::target::speeds::Speeds;
use crate::target::usage::{Cost, Resource, Usage};
use crate::thread::Thread;

const ROWS: usize = 16;
const COLUMNS: usize = 8;
/// The bytes of K that one instruction takes, from Ampere on.
const SLICE_BYTES: usize = 32;

pub struct MmaSync;

impl MatrixUnit for MmaSync {
    fn kind(&self) -> Unit {
        Unit::MmaSync
    }

    fn instruction(&self) -> &'static str {
        "mma.sync"
    }

    fn obstacle(&self, matmul: Matmul, target: &Target) -> Option<Reason> {
        if matmul.scales.is_some() && !(target.has_scaled_mma_sync && Format::of(matmul).is_some()) {
            return Some(Reason::ScalesNotSupported);
        }
        let takes_element = match matmul.lhs.element() {
            Some(Element::F16) => true,
            Some(Element::BF16 | Element::TF32 | Element::I8) => target.has_ampere_units,
            Some(Element::F8E4M3 | Element::F8E5M2) => target.has_fp8,
            Some(Element::F64) => target.has_f64_tensor_cores,
            _ => false,
        };
        if !takes_element {
            return Some(Reason::ElementNotSupported { element: matmul.lhs.scalar().to_string() });
        }
        let k = instruction_k(matmul, target);
        (matmul.m() < ROWS || matmul.n() < COLUMNS || matmul.k() < k).then_some(Reason::MmaTooSmall { k })
    }

    /// A warp's part is about square, which takes the fewest operand fragments, unless it should hold whole rows.
    fn accumulator_layout(&self, matmul: Matmul, wishes: LayoutWishes) -> Layout {
        let rows = matmul.m_bits().split_off(ROWS.ilog2() as usize);
        let columns = matmul.n_bits().split_off(COLUMNS.ilog2() as usize);
        let prefers_rows = |rows: usize, columns: usize| wishes.keeps_rows_in_warps || rows + 1 >= columns;
        let warps = matmul.warp_bits(wishes.warps.ilog2() as usize, [rows, columns], prefers_rows);
        if is_double(matmul) {
            return matmul.double_accumulator_fragments(warps, wishes.contiguous_dims);
        }
        matmul.accumulator_fragments(warps)
    }

    /// `ldmatrix` can transpose 16-bit elements only. Any others must be contiguous along K, except for `f64`,
    /// whose plain loads have been arranged for row-major buffers.
    fn shared_layout(&self, matmul: Matmul, side: usize, as_loaded: SharedLayout) -> SharedLayout {
        if element_bytes(matmul.lhs) == 2 {
            return as_loaded;
        }
        let inner = if is_double(matmul) { matmul.rank() - 1 } else { matmul.k_dim(side) };
        SharedLayout::panels(matmul.operand(side), inner)
    }

    fn working_registers(&self) -> usize {
        48
    }

    fn cost(&self, mma: &PlannedMma, speeds: &Speeds) -> Cost {
        let [lhs, rhs] = self.operand_layouts(mma.matmul, mma.accumulator);
        let read = mma.operand_bytes(&rhs) + if mma.lhs_in_registers { 0.0 } else { mma.operand_bytes(&lhs) };
        let work_of_a_lane = (ROWS * COLUMNS * 16 / WARP_SIZE) as f64;
        let tensor_cycles = match is_double(mma.matmul) {
            true => mma.multiply_adds() / speeds.mma_sync_double,
            false => mma.tensor_work() / speeds.mma_sync,
        };
        let threads = Usage::of(Resource::Tensor, tensor_cycles)
            + speeds.instructions(mma.tensor_work() / work_of_a_lane)
            + speeds.shared_accesses(read);
        // The tensor cores have nothing to do until the first slice of K has been read.
        let slices = (mma.matmul.k() * element_bytes(mma.matmul.lhs)).div_ceil(SLICE_BYTES);
        let first_slice = speeds.shared_accesses(read / slices as f64)[Resource::Shared];
        let latency = first_slice + speeds.shared_latency + speeds.mma_sync_latency;
        Cost { threads, background: Usage::default(), latency }
    }

    fn emit(&self, t: &Thread, op: Op) {
        t.set(op.result(), emit::mma(t, UnitMma(op)));
    }
}

pub fn is_double(matmul: Matmul) -> bool {
    matmul.lhs.element() == Some(Element::F64)
}

/// The K of one fragment: 32 bytes, or 16 on Turing. For `f64` it is 8, unless the tile has only 4.
fn instruction_k(matmul: Matmul, target: &Target) -> usize {
    if is_double(matmul) {
        return matmul.k().clamp(4, 8);
    }
    let bytes = if target.has_ampere_units { SLICE_BYTES } else { SLICE_BYTES / 2 };
    bytes / element_bytes(matmul.lhs)
}
