//! For each mma: its matrix unit, its accumulator's layout, and how its operands get there.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{Entry, Mma, Permute};
use tilewright_ir::plan::{CopyPlan, MmaPlan, Supply, Unit};
use tilewright_ir::{Kind, Op, Value};

use crate::analysis::flow;
use crate::decision::{Decision, Feature, Reason};
use crate::hardware::copy;
use crate::hardware::matrix::{LayoutWishes, MatrixUnit, UNITS};
use crate::layout::{BitMap, Matmul, SharedLayout};
use crate::model::tensor_memory::{self, Placement};
use crate::model::{Program, registers, shared};
use crate::prepare::expand;
use crate::target::{MAX_REGISTERS_PER_THREAD, WARPGROUP_WARPS};
use crate::{Target, rewrite};

/// A larger left operand goes through shared memory, which leaves the registers to the accumulator.
const MOST_OPERAND_REGISTERS: usize = 64;

/// What a candidate has settled before it comes to its mmas.
pub struct Setting<'a> {
    pub program: &'a Program<'a>,
    pub warps: usize,
    /// For each compute thread.
    pub registers: usize,
    /// Of tensor memory.
    pub columns: usize,
    pub copies: &'a FxHashMap<Op, CopyPlan>,
    pub keeps_rows_in_warps: bool,
    pub invariants: Invariants,
}

/// Where the operands wait that an mma's loop does not change, from the most shared memory to the least.
#[derive(Clone, Copy, PartialEq)]
pub enum Invariants {
    InBuffers,
    /// A left one stays in registers, if there are enough.
    LhsInRegisters,
    /// No operand keeps a buffer for the whole loop.
    WrittenEachTime,
}

/// Multiplies by the scales in `bf16` wherever no candidate could give them to the tensor cores: if a cluster has
/// divided the tile too finely, a hint forbids the unit, or tensor memory is full.
pub fn remove_unusable_scales(entry: Entry, target: &Target) {
    while entry.walk().into_iter().filter_map(Op::cast::<Mma>).any(|mma| !mma.scales().is_empty()) {
        let program = Program::of(entry, target);
        let plainest = Setting {
            program: &program,
            warps: WARPGROUP_WARPS,
            registers: MAX_REGISTERS_PER_THREAD,
            columns: tensor_memory::budget(target, 1),
            copies: &FxHashMap::default(),
            keeps_rows_in_warps: false,
            invariants: Invariants::WrittenEachTime,
        };
        let unusable = with_unusable_scales(&program, &plainest.plan_all());
        if unusable.is_empty() {
            return;
        }
        for mma in unusable {
            Decision::refuse(Feature::ScaledMma, Reason::ScalesNotSupported).record(mma.loc());
            expand::remove_scales(mma, target);
        }
        rewrite::erase_unneeded(*entry);
    }
}

/// The block-scaled mmas that these plans leave to multiply-adds, which take no scales.
pub fn with_unusable_scales(program: &Program, plans: &FxHashMap<Op, MmaPlan>) -> Vec<Mma> {
    let by_fma = program.mmas.iter().filter(|&op| plans[op].unit == Unit::Fma).map(|&op| Mma(op));
    by_fma.filter(|mma| !mma.scales().is_empty()).collect()
}

/// Whether some mma's left operand is made from another's result. It then needs no exchange if warps hold whole rows.
pub fn feed_each_other(program: &Program) -> bool {
    program.mmas.iter().any(|mma| is_from_mma(mma.operand(0)))
}

fn is_from_mma(tile: Value) -> bool {
    flow::find_origin(tile, |origin| origin.kind() == Kind::Mma).is_some()
}

impl Setting<'_> {
    pub fn plan_all(&self) -> FxHashMap<Op, MmaPlan> {
        let mut plans: FxHashMap<_, _> = self.program.mmas.iter().map(|&op| (op, self.plan(op, &UNITS))).collect();
        loop {
            let placement = Placement::of(&self.program.ops, &plans, self.columns);
            if placement.fits() {
                return plans;
            }
            // An accumulator that has no room in tensor memory stays in registers, and an operand goes to shared memory.
            let unplaced = placement.chains.iter().zip(&placement.accumulators).filter(|(_, first)| first.is_none());
            let in_registers: Vec<_> = UNITS.into_iter().filter(|unit| !unit.uses_tensor_memory()).collect();
            for &mma in unplaced.flat_map(|(chain, _)| &chain.mmas) {
                plans.insert(*mma, self.plan(*mma, &in_registers));
            }
            for (&mma, _) in placement.operands.iter().filter(|(_, first)| first.is_none()) {
                plans.insert(mma, MmaPlan { lhs: Supply::Shared, ..plans[&mma] });
            }
        }
    }

    fn wishes(&self, contiguous_dims: [usize; 2]) -> LayoutWishes {
        LayoutWishes { warps: self.warps, keeps_rows_in_warps: self.keeps_rows_in_warps, contiguous_dims }
    }

    /// Why an mma cannot have this unit in this setting, if it cannot.
    pub fn obstacle(&self, matmul: Matmul, unit: &dyn MatrixUnit) -> Option<Reason> {
        if let Some(reason) = unit.obstacle(matmul, self.program.target) {
            return Some(reason);
        }
        if unit.switch().is_some_and(|switch| self.program.target.hint(*self.program.entry, switch) == Some(0)) {
            return Some(Reason::ForbiddenByHint);
        }
        if self.warps < unit.warps_per_instruction() {
            return Some(Reason::TooFewWarps);
        }
        let accumulator = || unit.accumulator_layout(matmul, self.wishes([matmul.rank() - 1; 2]));
        let would_spill = unit.pins_registers() && registers::of_mma(unit, &accumulator()) > self.registers;
        would_spill.then_some(Reason::AccumulatorTooLarge)
    }

    fn plan(&self, op: Op, units: &[&dyn MatrixUnit]) -> MmaPlan {
        let matmul = Matmul::of(op);
        let unit = *units.iter().find(|&&unit| self.obstacle(matmul, unit).is_none()).expect("one unit takes any mma");
        let rings = [0, 1].map(|side| self.in_ring(op.operand(side)).filter(|ring| unit.can_read(matmul, side, ring)));
        let contiguous_dims = rings.each_ref().map(|ring| ring.as_ref().map_or(matmul.rank() - 1, SharedLayout::inner));
        let accumulator = unit.accumulator_layout(matmul, self.wishes(contiguous_dims));

        let fits_registers = || {
            let [lhs, _] = unit.operand_layouts(matmul, &accumulator);
            let own = registers::of_lhs(matmul, &lhs);
            let would_spill = unit.pins_registers() && own + registers::of_mma(unit, &accumulator) > self.registers;
            // Warpgroups that divide the columns would each compute, and keep, all that the operand is made from.
            let is_repeated = unit.pins_registers() && lhs.replica_bits() != 0 && !is_from_mma(op.operand(0));
            own <= MOST_OPERAND_REGISTERS && !would_spill && !is_repeated
        };
        let [lhs, rhs] = [0, 1].map(|side| {
            let operand = op.operand(side);
            let is_invariant = flow::is_loop_invariant(operand, op);
            let may_use_registers = side == 0 && unit.takes_lhs_from_registers(matmul);
            let stays_in_registers =
                || is_invariant && self.invariants == Invariants::LhsInRegisters && fits_registers();
            if rings[side].is_some() {
                Supply::Ring
            } else if may_use_registers
                && (!shared::holds_both_operands(matmul, self.program.target) || stays_in_registers())
            {
                Supply::Registers
            } else if is_invariant && self.invariants != Invariants::WrittenEachTime {
                Supply::SharedOnce
            } else if may_use_registers && !self.must_move(operand) && fits_registers() {
                Supply::Registers
            } else {
                Supply::Shared
            }
        });
        MmaPlan { unit: unit.kind(), lhs, rhs, holds_lhs: false, stages: 0, layout: accumulator.to_attribute(op.ctx()) }
    }

    /// The layout in which a load's ring already holds this operand, if one does.
    fn in_ring(&self, operand: Value) -> Option<SharedLayout> {
        in_ring(operand, self.copies)
    }

    /// Whether a left operand has to pass through shared memory to reach its threads. The mma may as well read it there.
    fn must_move(&self, lhs: Value) -> bool {
        self.is_just_loaded(lhs) || is_transposed_result(lhs)
    }

    /// Whether threads load a tile and only move it about. It then has a layout for coalescing, not for an mma.
    fn is_just_loaded(&self, tile: Value) -> bool {
        tile.def().is_some_and(|op| match op.kind() {
            Kind::Reshape | Kind::Permute | Kind::Extract => self.is_just_loaded(op.operand(0)),
            kind => kind.is_access() && !self.copies.contains_key(&op),
        })
    }
}

/// Whether a tile is made from an mma's result by a transposition, so that its rows lie across the warps.
fn is_transposed_result(tile: Value) -> bool {
    tile.def().is_some_and(|op| match op.kind() {
        Kind::Convert | Kind::Reshape => is_transposed_result(op.operand(0)),
        Kind::Permute => {
            Permute(op).order().last() != Some(&(tile.ty().shape().len() - 1)) && is_from_mma(op.operand(0))
        }
        _ => false,
    })
}

/// The layout in which a load's ring holds this tile, if one does.
pub fn in_ring(tile: Value, copies: &FxHashMap<Op, CopyPlan>) -> Option<SharedLayout> {
    let op = tile.def()?;
    match op.kind() {
        Kind::Reshape | Kind::Permute => {
            Some(in_ring(op.operand(0), copies)?.relabelled(tile.ty(), &BitMap::to_source(op)))
        }
        // The ring has the converted type only if the engine does the conversion.
        Kind::Convert => {
            let load = op.operand(0).def()?;
            let absorbed = copy::engine(copies.get(&load)?.engine).absorbed_conversion(load);
            absorbed.and_then(|_| in_ring(op.operand(0), copies))
        }
        _ => Some(copy::ring_layout(op, copy::engine(copies.get(&op)?.engine))),
    }
}
