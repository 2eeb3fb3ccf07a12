//! `tcgen05`, which Blackwell's data-centre GPUs have: one thread starts a multiplication of up to 128×256.
//!
//! The accumulator is in tensor memory. The right operand is in shared memory, and the left one in either. Threads see
//! these tiles only through `tcgen05.ld` and `tcgen05.st`, which give them the same fragments as wgmma has.
//!
//! | file | holds |
//! |---|---|
//! | `memory` | the allocation, and the state of each tile's columns |
//! | `moves` | loads and stores of tiles |
//! | `multiply` | the mmas, and the waits for those that the compute warps issue |
//! | `mma_warp` | the mma warp's waits and signals: for operands, for accumulators, and between the CTAs of a pair |
//! | `scales` | the arrangement of block scales |
//! | `instructions` | the `nvvm` ops |

mod instructions;
pub mod memory;
pub mod mma_warp;
pub mod moves;
pub mod multiply;
pub mod scales;

use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{MmaWait, TensorMma};
use tilewright_ir::plan::Unit;
use tilewright_ir::{Element, Op};

use super::descriptor::{self, K_BYTES};
use super::mma_sync::{MmaSync, is_double};
use super::scales::Format;
use super::unit::{LayoutWishes, MatrixUnit, PlannedMma};
use crate::Target;
use crate::decision::{Feature, Reason};
use crate::layout::{Layout, Matmul, SharedLayout, TensorLayout, WARP_SIZE, element_bytes, tile_bytes};
use crate::target::WARPGROUP_WARPS;
use crate::target::speeds::Speeds;
use crate::target::usage::{Cost, Resource, Usage};
use crate::thread::Thread;

/// The shapes of one instruction.
const LEAST_ROWS: usize = 64;
pub const FULL_ROWS: usize = 128;
const LEAST_COLUMNS_OF_FULL_ROWS: usize = 16;
pub const MOST_COLUMNS: usize = 256;
/// A warp moves at least 16 rows, and 8 columns of tensor memory.
const FRAGMENT_ROW_BITS: usize = 4;
const FRAGMENT_COLUMN_BITS: usize = 3;

/// Of the compute warps' mmas. Each has an mbarrier to itself until it has been waited for.
pub const MOST_IN_FLIGHT: usize = 8;

pub struct Tcgen05;

impl MatrixUnit for Tcgen05 {
    fn kind(&self) -> Unit {
        Unit::Tcgen05
    }

    fn instruction(&self) -> &'static str {
        "tcgen05.mma"
    }

    fn feature(&self) -> Feature {
        Feature::Tcgen05
    }

    fn is_on(&self, target: &Target) -> bool {
        target.has_tensor_memory
    }

    fn switch(&self) -> Option<Hint> {
        Some(Hint::AllowTcgen05)
    }

    fn obstacle(&self, matmul: Matmul, target: &Target) -> Option<Reason> {
        let is_integer = matmul.lhs.element() == Some(Element::I8) && matmul.scales.is_none();
        let takes_scales = Format::of(matmul).is_some() && matmul.m() >= FULL_ROWS && matmul.rank() == 2;
        if !self.is_on(target) {
            Some(Reason::NotOnTarget)
        } else if is_double(matmul) || is_integer && !target.has_integer_tcgen05 {
            Some(Reason::ElementNotSupported { element: matmul.lhs.scalar().to_string() })
        } else if matmul.scales.is_some() && !takes_scales {
            Some(Reason::ScalesNotSupported)
        } else if let Some(reason) = MmaSync.obstacle(Matmul { scales: None, ..matmul }, target) {
            Some(reason)
        } else if matmul.m() < LEAST_ROWS {
            Some(Reason::TooFewRows)
        } else {
            (matmul.m() >= FULL_ROWS && matmul.n() < LEAST_COLUMNS_OF_FULL_ROWS).then_some(Reason::TooFewColumns)
        }
    }

    /// It takes a warpgroup to reach all lanes of tensor memory.
    fn warps_per_instruction(&self) -> usize {
        WARPGROUP_WARPS
    }

    fn is_async(&self) -> bool {
        true
    }

    fn uses_tensor_memory(&self) -> bool {
        true
    }

    fn accumulator_layout(&self, matmul: Matmul, wishes: LayoutWishes) -> Layout {
        let in_memory = TensorLayout::of(matmul.acc);
        let mut free_rows = matmul.m_bits().split_off(FRAGMENT_ROW_BITS);
        free_rows.retain(|bit| !in_memory.quarter_bits().contains(bit));
        let free_columns = matmul.n_bits().split_off(FRAGMENT_COLUMN_BITS);
        let warpgroup_bits = (wishes.warps / WARPGROUP_WARPS).ilog2() as usize;
        let warpgroups = matmul.warp_bits(warpgroup_bits, [free_rows, free_columns], |_, _| true);
        matmul.accumulator_fragments([in_memory.quarter_bits(), &warpgroups].concat())
    }

    /// The left operand is stored only once, so warps that divide the accumulator's columns divide its K.
    fn operand_layouts(&self, matmul: Matmul, accumulator: &Layout) -> [Layout; 2] {
        let [mut lhs, rhs] = matmul.operand_fragments(accumulator);
        let [mut k_bits, _] = matmul.k_bits();
        let mut free_k = k_bits.split_off((K_BYTES / element_bytes(matmul.lhs)).ilog2() as usize);
        for base in lhs.warps.iter_mut().filter(|base| **base == 0) {
            *base = free_k.pop().unwrap_or(0);
        }
        lhs.registers.retain(|base| !lhs.warps.contains(base));
        [lhs, rhs]
    }

    /// `tf32` could be transposed only with a swizzle that our buffers do not have, and 4-bit elements not at all.
    fn can_read(&self, matmul: Matmul, side: usize, buffer: &SharedLayout) -> bool {
        let has_pairs = matches!(Format::of(matmul), Some(Format::Mxfp4 | Format::Nvfp4));
        descriptor::can_describe(matmul, side, buffer, element_bytes(matmul.lhs) <= 2 && !has_pairs)
    }

    fn takes_lhs_from_registers(&self, matmul: Matmul) -> bool {
        matmul.scales.is_none()
    }

    /// One load or store moves up to this many, which must be neighbours.
    fn working_registers(&self) -> usize {
        32
    }

    fn cost(&self, mma: &PlannedMma, speeds: &Speeds) -> Cost {
        let matmul = mma.matmul;
        // An instruction takes as long for 64 rows as for 128.
        let row_blocks = matmul.m().div_ceil(FULL_ROWS);
        let sums = matmul.acc.size() / matmul.m() * row_blocks * FULL_ROWS;
        let work = (sums * matmul.k() * element_bytes(matmul.lhs)) as f64 / 2.0;
        let lhs_reads = if mma.lhs_in_registers { 0 } else { matmul.n().div_ceil(MOST_COLUMNS) };
        let bytes = lhs_reads * tile_bytes(matmul.lhs) + row_blocks * tile_bytes(matmul.rhs) / mma.ctas;
        let background = Usage::of(Resource::Tensor, work / speeds.tcgen05)
            + Usage::of(Resource::Shared, bytes as f64 / speeds.shared);
        // Each 32 bytes of K take an instruction and its two descriptors, in one warp.
        let steps = matmul.k() * element_bytes(matmul.lhs) / K_BYTES;
        let threads = speeds.instructions((3 * steps * row_blocks * WARP_SIZE) as f64);
        Cost { threads, background, latency: speeds.wgmma_latency }
    }

    fn emit(&self, t: &Thread, op: Op) {
        multiply::mma(t, TensorMma(op));
    }

    fn emit_wait(&self, t: &Thread, op: MmaWait) {
        multiply::wait(t, op);
    }
}
