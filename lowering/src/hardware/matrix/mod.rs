//! Matrix units: the ways in which an SM can do a `tile.mma`. Each is a module that implements [`MatrixUnit`].

mod descriptor;
pub mod fma;
pub mod mma_sync;
mod operands;
mod scales;
pub mod tcgen05;
mod unit;
pub mod wgmma;

use tilewright_ir::ops::{Columns, TensorMma, UnitMma};
use tilewright_ir::plan::{MmaPlan, Unit};
use tilewright_ir::{Kind, Op};

pub use self::unit::{LayoutWishes, MatrixUnit, PlannedMma};
use crate::Target;
use crate::layout::Matmul;

/// Every unit, the fastest first. The last takes any mma that has no scales.
pub static UNITS: [&dyn MatrixUnit; 4] = [&tcgen05::Tcgen05, &wgmma::Wgmma, &mma_sync::MmaSync, &fma::Fma];

pub fn unit(kind: Unit) -> &'static dyn MatrixUnit {
    *UNITS.iter().find(|unit| unit.kind() == kind).expect("every kind of unit is listed")
}

/// Whether a plan keeps an mma's accumulator in tensor memory.
pub fn is_in_tensor_memory(plan: &MmaPlan) -> bool {
    unit(plan.unit).uses_tensor_memory()
}

/// The fastest unit that takes these types and shapes, given enough warps and registers.
pub fn fastest_unit(matmul: Matmul, target: &Target) -> &'static dyn MatrixUnit {
    *UNITS.iter().find(|unit| unit.obstacle(matmul, target).is_none()).expect("the last unit takes any mma")
}

/// The unit whose mmas a `sched.mma_wait` waits for. No target has two asynchronous ones.
pub fn async_unit(target: &Target) -> &'static dyn MatrixUnit {
    let found = UNITS.iter().find(|unit| unit.is_async() && unit.is_on(target));
    *found.expect("only a target with an asynchronous unit has waits")
}

pub fn fits_tensor_cores(matmul: Matmul, target: &Target) -> bool {
    fastest_unit(matmul, target).kind() != Unit::Fma
}

/// Whether the op is an mma that runs on after it is issued, until a `sched.mma_wait` completes it.
/// Those of the mma warp do not count, since it never waits for them.
pub fn is_async_mma(op: Op) -> bool {
    op.cast::<UnitMma>().is_some_and(|mma| unit(mma.unit()).is_async())
        || op.cast::<TensorMma>().is_some_and(|mma| Columns::of(mma.acc()).stages().is_none())
}

/// Whether an op is an mma whose warps issue all of its arithmetic themselves.
pub fn is_synchronous_mma(op: Op) -> bool {
    op.kind() == Kind::UnitMma && !is_async_mma(op)
}
