//! The interface that every matrix unit has.

use tilewright_ir::Op;
use tilewright_ir::hints::Hint;
use tilewright_ir::ops::MmaWait;
use tilewright_ir::plan::Unit;

use crate::Target;
use crate::decision::{Feature, Reason};
use crate::layout::{Layout, Matmul, SharedLayout, element_bytes};
use crate::target::speeds::Speeds;
use crate::target::usage::Cost;
use crate::thread::Thread;

/// What the rest of the program would like of an accumulator's layout.
#[derive(Clone, Copy)]
pub struct LayoutWishes {
    pub warps: usize,
    /// Whether a warp should hold whole rows, because some mma takes another's result as its left operand.
    pub keeps_rows_in_warps: bool,
    /// For each operand, the dimension along which it is contiguous in shared memory.
    pub contiguous_dims: [usize; 2],
}

/// An mma as a plan would have it done.
pub struct PlannedMma<'a> {
    pub matmul: Matmul,
    pub accumulator: &'a Layout,
    pub lhs_in_registers: bool,
    /// The CTAs that each hold a part of the right operand for all of them.
    pub ctas: usize,
}

pub trait MatrixUnit: Sync {
    fn kind(&self) -> Unit;

    /// What an explanation calls the instruction.
    fn instruction(&self) -> &'static str;

    /// What an explanation says is missing when an mma cannot have this unit.
    fn feature(&self) -> Feature {
        Feature::TensorCores
    }

    fn is_on(&self, _target: &Target) -> bool {
        true
    }

    /// The hint with which a user can forbid it.
    fn switch(&self) -> Option<Hint> {
        None
    }

    /// Why the unit cannot take these types and shapes, if it cannot.
    fn obstacle(&self, matmul: Matmul, target: &Target) -> Option<Reason>;

    /// The warps that issue one instruction together.
    fn warps_per_instruction(&self) -> usize {
        1
    }

    /// Whether the warps go on while it multiplies.
    fn is_async(&self) -> bool {
        false
    }

    /// Whether it works on registers meanwhile. They can then not be spilled until it is waited for.
    fn pins_registers(&self) -> bool {
        false
    }

    /// Whether its accumulator is in tensor memory, and with it a left operand that threads supply. One thread then
    /// issues each mma for all compute warps.
    fn uses_tensor_memory(&self) -> bool {
        false
    }

    fn accumulator_layout(&self, matmul: Matmul, wishes: LayoutWishes) -> Layout;

    /// The layouts in which threads hold the operands, whether they come from registers or from shared memory.
    fn operand_layouts(&self, matmul: Matmul, accumulator: &Layout) -> [Layout; 2] {
        matmul.operand_fragments(accumulator)
    }

    /// Whether the left operand may come straight from registers.
    fn takes_lhs_from_registers(&self, _matmul: Matmul) -> bool {
        true
    }

    /// Whether it can read an operand from a buffer that already has this layout.
    fn can_read(&self, _matmul: Matmul, _side: usize, _buffer: &SharedLayout) -> bool {
        true
    }

    /// The layout in which to write an operand to shared memory. `as_loaded` would need no transposition.
    fn shared_layout(&self, matmul: Matmul, side: usize, as_loaded: SharedLayout) -> SharedLayout {
        if self.can_read(matmul, side, &as_loaded) {
            return as_loaded;
        }
        SharedLayout::panels(matmul.operand(side), matmul.k_dim(side))
    }

    /// The registers that a thread needs for operand fragments and addresses, beside its tiles.
    fn working_registers(&self) -> usize;

    fn cost(&self, mma: &PlannedMma, speeds: &Speeds) -> Cost;

    /// Writes one thread's code for a `sched.mma`, or for a `sched.tensor_mma` if the unit uses tensor memory.
    fn emit(&self, t: &Thread, op: Op);

    /// Writes the code for a wait. Only an asynchronous unit has one.
    fn emit_wait(&self, _t: &Thread, _op: MmaWait) {}
}

impl PlannedMma<'_> {
    pub fn warps(&self) -> usize {
        1 << self.accumulator.warps.len()
    }

    /// The multiply-adds of all threads. Those of threads that hold copies count too.
    pub fn multiply_adds(&self) -> f64 {
        ((self.accumulator.register_count() * self.matmul.k()) << self.accumulator.threads().len()) as f64
    }

    /// The same in units of 16-bit multiply-adds: tensor cores take the same time for the same bytes of K.
    pub fn tensor_work(&self) -> f64 {
        self.multiply_adds() * element_bytes(self.matmul.lhs) as f64 / 2.0
    }

    /// The bytes of an operand that all threads together take into registers, if they hold it in this layout.
    pub fn operand_bytes(&self, layout: &Layout) -> f64 {
        ((layout.register_count() * element_bytes(self.matmul.lhs)) << layout.threads().len()) as f64
    }
}
