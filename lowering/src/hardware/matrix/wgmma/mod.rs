//! `wgmma`, which only sm_90 has: four warps multiply a 64×K tile by a K×N tile, asynchronously.
//!
//! The tensor cores read the right operand from shared memory through a descriptor, and the left one likewise or from
//! registers. The accumulator is in registers, 16 rows to a warp.

pub mod emit;
pub mod ping_pong;
mod register_operand;
mod shared_operand;

use tilewright_ir::Op;
use tilewright_ir::ops::{MmaWait, UnitMma};
use tilewright_ir::plan::Unit;

use super::descriptor;
use super::mma_sync::{MmaSync, is_double};
use super::unit::{LayoutWishes, MatrixUnit, PlannedMma};
use crate::Target;
use crate::decision::{Feature, Reason};
use crate::layout::{Layout, Matmul, SharedLayout, element_bytes};
use crate::target::WARPGROUP_WARPS;
use crate::target::speeds::Speeds;
use crate::target::usage::{Cost, Resource, Usage};
use crate::thread::Thread;

/// One instruction has 64 rows: four bits number a warp's rows, and two the warps of the warpgroup.
const ROW_BITS: usize = 6;
const ROW_BITS_OF_A_WARP: usize = 4;
/// Warpgroups split the columns no finer than one 128-byte panel of the right operand.
const LEAST_COLUMN_BITS: usize = 6;

/// The registers that ptxas wants beside one instruction's accumulator.
const SPARE_REGISTERS: usize = 32;

pub struct Wgmma;

impl MatrixUnit for Wgmma {
    fn kind(&self) -> Unit {
        Unit::Wgmma
    }

    fn instruction(&self) -> &'static str {
        "wgmma"
    }

    fn feature(&self) -> Feature {
        Feature::Wgmma
    }

    fn is_on(&self, target: &Target) -> bool {
        target.has_wgmma
    }

    fn obstacle(&self, matmul: Matmul, target: &Target) -> Option<Reason> {
        if !self.is_on(target) {
            return Some(Reason::NotOnTarget);
        }
        if is_double(matmul) {
            return Some(Reason::ElementNotSupported { element: matmul.lhs.scalar().to_string() });
        }
        let has_too_few_rows = matmul.m() < 1 << ROW_BITS;
        MmaSync.obstacle(matmul, target).or(has_too_few_rows.then_some(Reason::TooFewRows))
    }

    fn warps_per_instruction(&self) -> usize {
        WARPGROUP_WARPS
    }

    fn is_async(&self) -> bool {
        true
    }

    fn pins_registers(&self) -> bool {
        true
    }

    fn accumulator_layout(&self, matmul: Matmul, wishes: LayoutWishes) -> Layout {
        let mut rows = matmul.m_bits();
        let free_rows = rows.split_off(ROW_BITS);
        let free_columns = matmul.n_bits().into_iter().skip(LEAST_COLUMN_BITS).collect();
        let warpgroup_bits = (wishes.warps / WARPGROUP_WARPS).ilog2() as usize;
        let warpgroups = matmul.warp_bits(warpgroup_bits, [free_rows, free_columns], |_, _| true);
        matmul.accumulator_fragments([&rows[ROW_BITS_OF_A_WARP..], &warpgroups].concat())
    }

    fn can_read(&self, matmul: Matmul, side: usize, buffer: &SharedLayout) -> bool {
        descriptor::can_describe(matmul, side, buffer, element_bytes(matmul.lhs) == 2)
    }

    fn working_registers(&self) -> usize {
        16
    }

    fn cost(&self, mma: &PlannedMma, speeds: &Speeds) -> Cost {
        // For each 64 rows, a warpgroup reads its columns of the right operand again. So it does the left one's rows.
        let k_bytes = (mma.matmul.k() * element_bytes(mma.matmul.lhs)) as f64;
        let sums = mma.multiply_adds() / mma.matmul.k() as f64;
        let own_columns = mma.matmul.n_bits().into_iter().filter(|bit| !mma.accumulator.warps.contains(bit)).count();
        let rhs_bytes = sums / (1 << ROW_BITS) as f64 * k_bytes;
        let lhs_bytes = if mma.lhs_in_registers { 0.0 } else { sums / (1 << own_columns) as f64 * k_bytes };
        let background = Usage::of(Resource::Tensor, mma.tensor_work() / speeds.wgmma)
            + Usage::of(Resource::Shared, (lhs_bytes + rhs_bytes) / speeds.shared);
        // Each 32 bytes of K take an instruction and its two descriptors.
        let threads = speeds.instructions(3.0 * k_bytes / 32.0 * (32 * mma.warps()) as f64);
        Cost { threads, background, latency: speeds.wgmma_latency }
    }

    fn emit(&self, t: &Thread, op: Op) {
        t.set(op.result(), emit::mma(t, UnitMma(op)));
    }

    fn emit_wait(&self, t: &Thread, op: MmaWait) {
        emit::wait(t, op);
    }
}
