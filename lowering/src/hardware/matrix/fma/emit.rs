//! An mma by multiply-adds: one outer product for each *step* along K, while the next step's operands are on their way.
//!
//! A thread with 8×8 sums reads 8 elements of each operand in a step, and issues 64 multiply-adds. With K = 32 that
//! would be 2048 in all, so it runs a loop of two iterations of 16 steps.
//!
//! Registers lie in two banks, and a multiply-add issues in one cycle only if it reads each bank once. So one factor
//! must repeat from the instruction before, and the sum must not share a bank with the other. ptxas gets there if it
//! is kept from reordering the steps, and from tying the sums to the registers of a vector load or store.

use tilewright_ir::ops::UnitMma;
use tilewright_ir::plan::Unit;
use tilewright_ir::{Element, Op, Value};

use crate::hardware::matrix::MatrixUnit;
use crate::hardware::matrix::operands::{Iteration, LHS, Operand, RHS, Slice};
use crate::layout::{Matmul, SharedLayout, VECTOR_BYTES, apply, element_bytes, union};
use crate::thread::inline_ptx::arithmetic::{opaque_copy, saturating_add};
use crate::thread::{Thread, element};

/// The most multiply-adds in straight code. More would outgrow the instruction cache, so the rest of K becomes a loop.
const MOST_UNROLLED: usize = 1024;
/// With fewer sums than this, loads limit a thread, not its registers' banks.
const MANY_SUMS: usize = 32;
/// The most registers that one slice of an operand may take.
const SLICE_REGISTERS: usize = 32;

/// How one mma is cut into iterations, slices and steps.
struct Steps<'t> {
    t: &'t Thread<'t>,
    op: UnitMma,
    matmul: Matmul,
    operands: [Operand; 2],
    /// For each operand, the steps that one slice covers.
    per_slice: [usize; 2],
    per_iteration: usize,
    iterations: usize,
}

/// What a thread holds between two steps.
struct State {
    sums: Vec<Value>,
    slices: [Slice; 2],
}

impl State {
    fn registers(&self) -> Vec<Value> {
        [&self.sums[..], &self.slices[LHS].values, &self.slices[RHS].values].concat()
    }

    /// The inverse of [`Self::registers`].
    fn set_registers(&mut self, values: &[Value]) {
        let [lhs, rhs] = &mut self.slices;
        let registers = self.sums.iter_mut().chain(&mut lhs.values).chain(&mut rhs.values);
        for (register, &value) in registers.zip(values) {
            *register = value;
        }
    }
}

/// Gives the registers of the result.
pub fn mma(t: &Thread, op: UnitMma) -> Vec<Value> {
    let steps = Steps::new(t, op);
    let slices = [LHS, RHS].map(|side| steps.read_slice(side, 0, None));
    let mut state = State { sums: t.get(op.acc()).to_vec(), slices };
    if steps.iterations == 1 {
        steps.run_iteration(None, &mut state);
        return state.sums;
    }
    let bounds = [0, steps.iterations as i64, 1].map(|bound| t.i32(bound));
    let k_loop = t.counted_loop(bounds, &state.registers(), |counter, carried| {
        state.set_registers(carried);
        steps.run_iteration(Some(counter), &mut state);
        state.registers()
    });
    state.set_registers(&k_loop.results());
    state.sums
}

/// Takes the words of a tile as it enters or leaves a loop, which yields it as `yielded`. If they are this unit's sums,
/// gives copies that ptxas cannot tie to the registers of a vector load or store.
pub fn copy_at_loop_edge(t: &Thread, yielded: Value, words: Vec<Value>) -> Vec<Value> {
    let mma = yielded.def().and_then(Op::cast::<UnitMma>);
    let are_sums = mma.is_some_and(|mma| mma.unit() == Unit::Fma);
    if !are_sums || words.len() < MANY_SUMS || element_bytes(words[0].ty()) != 4 {
        return words;
    }
    let zero = t.opaque_zero();
    let copy = |sum: Value| if sum.as_constant().is_some() { sum } else { opaque_copy(t, sum, zero) };
    words.into_iter().map(copy).collect()
}

/// An operand that is contiguous along K is read in vectors, which cover several steps.
fn steps_per_slice(t: &Thread, op: UnitMma, side: usize) -> usize {
    let matmul = Matmul::of(*op);
    let rank = matmul.acc.shape().len();
    let k_dim = if side == LHS { rank - 1 } else { rank - 2 };
    if SharedLayout::of(op.operand(side).ty()).inner() != k_dim {
        return 1;
    }
    let layout = &super::Fma.operand_layouts(matmul, &t.layout(op.result()))[side];
    let registers_per_step = layout.without_registers(union(&matmul.k_bits()[side])).register_count();
    let widest_vector = matmul.k().min(VECTOR_BYTES / element_bytes(matmul.lhs));
    (SLICE_REGISTERS / registers_per_step).clamp(1, widest_vector)
}

impl<'t> Steps<'t> {
    fn new(t: &'t Thread<'t>, op: UnitMma) -> Self {
        let matmul = Matmul::of(*op);
        let per_slice = [LHS, RHS].map(|side| steps_per_slice(t, op, side));
        let operands = [LHS, RHS].map(|side| Operand::new(t, op, side, per_slice[side]));
        let sums = t.layout(op.result()).register_count();
        let per_iteration = (MOST_UNROLLED / sums).clamp(per_slice[LHS].max(per_slice[RHS]), matmul.k());
        Self { t, op, matmul, operands, per_slice, per_iteration, iterations: matmul.k() / per_iteration }
    }

    /// The slice of an operand that starts at this step of an iteration, in the type in which it is multiplied.
    fn read_slice(&self, side: usize, step: usize, counter: Option<Value>) -> Slice {
        let t = self.t;
        let iteration = counter.map(|counter| Iteration { counter, bits: self.iterations.ilog2() as usize });
        let Slice { layout, values } = self.operands[side].slice(t, step / self.per_slice[side], iteration);
        let from = element([self.matmul.lhs, self.matmul.rhs][side]);
        let values = if from.is_float() {
            t.widen_floats(&values, from)
        } else {
            let is_unsigned = [self.op.lhs_unsigned(), self.op.rhs_unsigned()][side];
            values.into_iter().map(|value| t.resize(value, Element::I32, !is_unsigned)).collect()
        };
        Slice { layout, values }
    }

    /// Runs one iteration, and leaves the next one's first slices. The last reads those of the first again, for nobody.
    fn run_iteration(&self, counter: Option<Value>, state: &mut State) {
        let t = self.t;
        for step in 0..self.per_iteration {
            let next_step = (step + 1) % self.per_iteration;
            let next_counter = counter.map(|counter| t.add(counter, t.i32((next_step == 0).into())));
            let read_next = |side| self.read_slice(side, next_step, next_counter);

            // A slice of one step is read ahead. A wider one waits until its predecessor's registers come free.
            let read_ahead = [LHS, RHS].map(|side| (self.per_slice[side] == 1).then(|| read_next(side)));
            self.add_outer_product(step, state);
            for (side, slice) in read_ahead.into_iter().enumerate() {
                if let Some(slice) = slice {
                    state.slices[side] = slice;
                } else if next_step.is_multiple_of(self.per_slice[side]) {
                    state.slices[side] = read_next(side);
                }
            }
            if state.sums.len() >= MANY_SUMS {
                t.keep_order();
            }
        }
    }

    fn add_outer_product(&self, step: usize, state: &mut State) {
        let (t, matmul) = (self.t, self.matmul);
        let layout = t.layout(self.op.result());
        let to_operand = matmul.operand_maps();
        let k_bits = matmul.k_bits();
        let k_part = [LHS, RHS].map(|side| apply(&k_bits[side], (step % self.per_slice[side]) as u32));
        let columns = 1 << layout.registers.iter().filter(|&&bit| (bit as usize) < matmul.n()).count();

        for position in 0..state.sums.len() {
            // Every other row runs backwards, so that each instruction shares a factor with the one before.
            let is_odd_row = position & columns != 0;
            let register = if is_odd_row { position ^ (columns - 1) } else { position };
            let [lhs, rhs] = [LHS, RHS].map(|side| {
                let index = to_operand[side].apply(layout.index_of(register)) | k_part[side];
                let slice = &state.slices[side];
                slice.values[slice.layout.register_of(index)]
            });
            let sum = state.sums[register];
            state.sums[register] = if element(matmul.acc).is_float() {
                t.intrinsic("llvm.fma", &[lhs, rhs, sum])
            } else {
                saturating_add(t, sum, t.mul(lhs, rhs))
            };
        }
    }
}
