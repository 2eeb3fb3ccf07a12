//! The registers that a plan needs in each compute thread, and those that an SM can give it.
//!
//! A 128×256 `f32` accumulator over 8 warps takes 128 registers a thread. With the allowances for scalars and for wgmma
//! that makes 160. Keeping the 16-bit result while the next tile is computed takes 64 more, so 224 in all.

use tilewright_ir::ops::{Entry, Mma};
use tilewright_ir::plan::{MmaPlan, Slot, Supply};
use tilewright_ir::{Op, Value};

use super::candidate::Candidate;
use super::program::Program;
use crate::analysis::access::moved_tile;
use crate::analysis::flow;
use crate::analysis::pressure::Pressure;
use crate::hardware::{copy, matrix};
use crate::layout::{Layout, Matmul, WARP_SIZE, element_bytes, tile_bytes};
use crate::target::{MAX_REGISTERS_PER_THREAD, PARTITIONS, REGISTER_STEP, REGISTERS_PER_LANE};

/// For loop counters, addresses, and values on their way from one instruction to the next.
pub const SCALARS: usize = 16;
/// For the counter and the bounds of a loop over merged blocks.
const BLOCK_LOOP: usize = 4;
/// Block scales take a register each, in four lanes for `mma.sync` and in four warps for tcgen05.
const COPIES_OF_A_SCALE: usize = 4;
/// The warps for which [`ctas_to_fit`] works out what an SM can hold.
const WARPS_OF_A_FULL_SM: usize = 24;

/// The registers that each thread gets if all warps of this many CTAs get the same.
pub fn equal_share(warps: usize, occupancy: usize) -> usize {
    let warps_in_partition = (warps * occupancy).div_ceil(PARTITIONS);
    let share = REGISTERS_PER_LANE / warps_in_partition / REGISTER_STEP * REGISTER_STEP;
    share.min(MAX_REGISTERS_PER_THREAD)
}

/// Over how many SMs a block must spread for its tiles to stay in registers.
pub fn ctas_to_fit(entry: Entry) -> usize {
    let for_tiles = (PARTITIONS * REGISTERS_PER_LANE - SCALARS * WARPS_OF_A_FULL_SM) * WARP_SIZE;
    Pressure::of(entry).least_peak(entry).div_ceil(for_tiles).next_power_of_two()
}

/// What an mma needs in each thread at the very least: its accumulator, and the allowances.
pub fn of_mma(unit: &dyn matrix::MatrixUnit, accumulator: &Layout) -> usize {
    accumulator.register_count() + unit.working_registers() + SCALARS
}

/// The most registers that a compute thread needs at once.
pub fn needed(program: &Program, candidate: &Candidate) -> usize {
    let threads = candidate.compute_threads();
    // Where the warps outnumber an accumulator's fragments, several hold each one.
    let accumulators = candidate.mmas.values().map(|mma| accumulator_of(mma).register_count());
    let tiles = accumulators.fold(program.peak_registers.div_ceil(threads), usize::max);

    let for_units = candidate.mmas.values().map(|mma| matrix::unit(mma.unit).working_registers()).max();
    let for_engines = candidate.copies.values().map(|copy| copy::engine(copy.engine).working_registers()).max();
    let for_block_loop = if candidate.plan.merges_blocks { BLOCK_LOOP } else { 0 };
    let allowances = SCALARS + for_units.unwrap_or(0) + for_engines.unwrap_or(0) + for_block_loop;

    let for_schedules = candidate.loops.iter().map(|(&op, loop_)| of_schedule(program, candidate, op, &loop_.slots));
    let deferred = candidate.copies.iter().filter(|(_, copy)| copy.deferred);
    let for_deferred: usize = deferred.map(|(&store, _)| tile_bytes(moved_tile(store)) / 4).sum();
    let scales_of = |&mma: &Op| Mma(mma).scales().iter().map(|scales| scales.ty().size()).sum::<usize>();
    let for_scales = COPIES_OF_A_SCALE * program.mmas.iter().map(scales_of).max().unwrap_or(0);
    let for_operands: usize = candidate.mmas.iter().map(|(&op, mma)| of_loaded_lhs(op, mma)).sum();
    tiles + allowances + for_operands + (for_schedules.max().unwrap_or(0) + for_deferred + for_scales).div_ceil(threads)
}

/// The estimate of pressure takes an operand that comes straight from a load to wait in shared memory. One that a loop
/// keeps in registers comes on top.
fn of_loaded_lhs(op: Op, mma: &MmaPlan) -> usize {
    if mma.lhs != Supply::Registers
        || !flow::is_loop_invariant(op.operand(0), op)
        || flow::loaded_operand(op, 0).is_empty()
    {
        return 0;
    }
    let matmul = Matmul::of(op);
    let [lhs, _] = matrix::unit(mma.unit).operand_layouts(matmul, &accumulator_of(mma));
    of_lhs(matmul, &lhs)
}

/// What each thread needs for a left operand in this layout.
pub fn of_lhs(matmul: Matmul, layout: &Layout) -> usize {
    layout.register_count() * element_bytes(matmul.lhs) / 4
}

/// The registers of each compute thread that do not fit.
pub fn spilled(program: &Program, candidate: &Candidate) -> usize {
    needed(program, candidate).saturating_sub(candidate.plan.compute().registers)
}

/// Whether a thread needs its whole budget or more, within what the estimate can tell.
pub fn needs_all(needed: usize, budget: usize) -> bool {
    needed + SCALARS >= budget
}

pub fn accumulator_of(mma: &MmaPlan) -> Layout {
    Layout::from_attribute(Some(mma.layout)).expect("the verifier demands a layout")
}

/// The registers, over all threads, that a loop's schedule needs beyond what program order does.
fn of_schedule(program: &Program, candidate: &Candidate, counted: Op, slots: &[Slot]) -> usize {
    let graph = &program.graphs[&counted.body()];
    let weigh = |value: Value| program.pressure.registers(value);
    let mut extra: usize = graph.crossing_values(slots).into_iter().map(weigh).sum();
    // For each position in the schedule, what the mmas that have started early hold there.
    let mut held_early = vec![0; slots.len()];
    for (number, slot) in slots.iter().enumerate() {
        let op = graph.nodes[number].op;
        let Some(mma) = candidate.mmas.get(&op) else { continue };
        if mma.holds_lhs {
            extra += tile_bytes(op.operand(0).ty()) / 4;
        }
        // An mma that starts ahead of earlier work holds its registers until that is done.
        let overtakes = |&earlier: &usize| {
            let has_tiles = graph.nodes[earlier].op.results().into_iter().any(|result| weigh(result) > 0);
            slots[earlier].stage == slot.stage && slots[earlier].order > slot.order && has_tiles
        };
        if let Some(last_overtaken) = (0..number).filter(overtakes).map(|earlier| slots[earlier].order).max() {
            let starts_afresh = weigh(Mma(op).acc()) == 0;
            let for_result = if starts_afresh { weigh(op.result()) } else { 0 };
            let for_lhs = if mma.lhs == Supply::Registers { weigh(op.operand(0)) } else { 0 };
            let meanwhile = held_early.iter_mut().take(last_overtaken + 1).skip(slot.order);
            meanwhile.for_each(|held| *held += for_result + for_lhs);
        }
    }
    extra += held_early.into_iter().max().unwrap_or(0);
    // Without a pipeline the extra registers are live for only part of an iteration. ptxas can lend that part the
    // allowance for scalars, and load those again afterwards.
    let is_pipeline = slots.iter().any(|slot| slot.stage > 0);
    if is_pipeline { extra } else { extra.saturating_sub(SCALARS * candidate.compute_threads()) }
}
