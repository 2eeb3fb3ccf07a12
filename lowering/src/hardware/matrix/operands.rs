//! What the matrix units share as they emit an mma: reading its operands, and naming its types.
//!
//! A unit works through K in thin *slices*, so that only a little of each operand is in registers at a time. With
//! K = 64 and slices of 16, the low four bits of K lie within a slice, and the top two give its number.

use tilewright_ir::Value;
use tilewright_ir::ops::UnitMma;

use crate::layout::{Layout, Matmul, SharedLayout, apply, union};
use crate::thread::conversion::ptx_type;
use crate::thread::shared::Place;
use crate::thread::{Thread, element, register_indices, register_type};

/// The operands' positions, in the op and in the pairs that [`Matmul`] gives.
pub const LHS: usize = 0;
pub const RHS: usize = 1;

/// Some of an operand's elements, in registers.
pub struct Slice {
    pub layout: Layout,
    pub values: Vec<Value>,
}

/// The top bits of a slice's number, where a loop's counter supplies them at run time.
#[derive(Clone, Copy)]
pub struct Iteration {
    pub counter: Value,
    pub bits: usize,
}

/// One operand of an mma, cut into slices along K.
pub struct Operand {
    /// A tile in registers, or a shared buffer.
    source: Value,
    /// The layout of one slice.
    pub layout: Layout,
    /// The index bits that give a slice's number.
    number_bits: Vec<u32>,
}

impl Operand {
    /// The operand on this side, in slices of `slice_k`.
    pub fn new(t: &Thread, op: UnitMma, side: usize, slice_k: usize) -> Self {
        let matmul = Matmul::of(*op);
        let number_bits = matmul.k_bits()[side][slice_k.ilog2() as usize..].to_vec();
        let whole = &super::unit(op.unit()).operand_layouts(matmul, &t.layout(op.result()))[side];
        Self { source: op.operand(side), layout: whole.without_registers(union(&number_bits)), number_bits }
    }

    /// The slice of this number. Only an operand in shared memory can depend on an iteration.
    pub fn slice(&self, t: &Thread, number: usize, iteration: Option<Iteration>) -> Slice {
        let origin = apply(&self.number_bits, number as u32);
        let values = if self.source.ty().is_tile() {
            let whole = t.layout(self.source);
            let registers = t.get(self.source);
            register_indices(&self.layout).map(|index| registers[whole.register_of(index | origin)]).collect()
        } else {
            self.read_shared(t, origin, iteration)
        };
        Slice { layout: self.layout.clone(), values }
    }

    fn read_shared(&self, t: &Thread, origin: u32, iteration: Option<Iteration>) -> Vec<Value> {
        let shared = SharedLayout::of(self.source.ty());
        let moved = iteration.map(|Iteration { counter, bits }| {
            let top_bits = &self.number_bits[self.number_bits.len() - bits..];
            let offsets: Vec<u32> = top_bits.iter().map(|&bit| shared.offset(bit)).collect();
            (t.linear(counter, &offsets), union(&offsets))
        });
        let place = Place { start: t.one(self.source), offsets: &shared.offsets, origin, moved };
        t.read_tile(place, &self.layout, register_type(shared.tile))
    }
}

/// PTX's names for the types of the left and the right operand.
pub fn operand_types(op: UnitMma, matmul: Matmul) -> [String; 2] {
    [ptx_type(element(matmul.lhs), !op.lhs_unsigned()), ptx_type(element(matmul.rhs), !op.rhs_unsigned())]
}

/// The types of the result and the two operands as an instruction spells them: `f32.bf16.bf16`, or
/// `satfinite.s32.s8.u8`, since integer sums saturate.
pub fn type_suffix(op: UnitMma, matmul: Matmul) -> String {
    let accumulator = element(matmul.acc);
    let saturation = if accumulator.is_float() { "" } else { "satfinite." };
    let [lhs, rhs] = operand_types(op, matmul);
    format!("{saturation}{}.{lhs}.{rhs}", ptx_type(accumulator, true))
}
