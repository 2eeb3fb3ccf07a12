//! Reordering K in both operands of an mma, so that one mma's result is the next one's left operand as it stands.
//!
//! In an accumulator a thread has two neighbouring columns, and the next three lanes have the following pairs. A 16-bit
//! left operand is arranged the same way. But of an 8-bit one a thread must have four neighbours, and of a 32-bit one
//! just one, which would take shuffles. A sum does not depend on the order of K, so the columns that the thread has can
//! count as those that it needs. For bytes:
//!
//! ```text
//! lane 0 has columns   0 1 8 9
//! which become K       0 1 2 3
//! ```
//!
//! The right operand's rows must follow. That is free if the threads have to transpose it anyway.

use tilewright_ir::ops::Mma;
use tilewright_ir::plan::{Attached, MmaPlan, Slot, Supply};
use tilewright_ir::{Builder, Kind, Op, Value};

use crate::analysis::flow;
use crate::hardware::matrix;
use crate::layout::{Matmul, element_bytes};

/// The neighbours that a thread has in an accumulator, and the lanes that share a row.
const PAIR: usize = 2;
const LANES_OF_A_ROW: usize = 4;

/// `rhs_inner` is the dimension along which the threads get neighbours of the right operand.
pub fn is_worthwhile(op: Mma, plan: &MmaPlan, rhs_inner: usize) -> bool {
    let (matmul, unit) = (Matmul::of(*op), matrix::unit(plan.unit));
    let is_mma = |origin: Op| matches!(origin.kind(), Kind::Mma | Kind::UnitMma);
    unit.pins_registers()
        && matches!(element_bytes(matmul.lhs), 1 | 4)
        && plan.lhs == Supply::Registers
        && plan.rhs != Supply::Ring
        && rhs_inner != matmul.k_dim(1)
        && flow::find_origin(op.lhs(), is_mma).is_some()
}

/// The left (0) or right (1) operand in the new order.
pub fn reordered(b: &Builder, op: Mma, side: usize) -> Value {
    let (matmul, operand) = (Matmul::of(*op), op.operand(side));
    let shape = operand.ty().shape();
    let after_k: usize = shape[matmul.k_dim(side) + 1..].iter().product();
    // A column's number is cut into its pair of groups, its lane and its place in a pair. These move to where the
    // operand's fragment has them.
    let (groups, order) = if element_bytes(matmul.lhs) == 1 { (2, [0, 2, 1, 3, 4]) } else { (1, [0, 1, 3, 2, 4]) };
    let before = operand.ty().size() / (groups * LANES_OF_A_ROW * PAIR * after_k);
    let cut = b.reshape(operand, &[before, groups, LANES_OF_A_ROW, PAIR, after_k]);
    let permuted = b.permute(cut, &order);
    let reordered = b.reshape(permuted, &shape);
    // In a software pipeline, these ops go where the mma does.
    [cut, permuted, reordered].into_iter().filter_map(Value::def).for_each(|new| Slot::copy(*op, new));
    reordered
}
