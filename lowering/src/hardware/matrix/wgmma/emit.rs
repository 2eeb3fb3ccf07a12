//! An mma as a group of `wgmma.mma_async` instructions.
//!
//! One instruction takes 64 rows, up to 256 columns, and 32 bytes of K. A 256×128×64 `f16` mma on two warpgroups gives
//! each 128 rows, and so eight `m64n128k16`: for each of the four steps along K, one on accumulator registers 0–63 and
//! one on 64–127. B is always in shared memory. A is there too, or in registers.

use tilewright_ir::ops::{For, MmaWait, UnitMma};
use tilewright_ir::{Kind, Op, Value};

use super::{SPARE_REGISTERS, ping_pong, register_operand, shared_operand};
use crate::hardware::matrix::descriptor::{K_BYTES, SharedOperand};
use crate::hardware::matrix::operands::type_suffix;
use crate::layout::{Layout, Matmul, apply, dim_bits, element_bytes};
use crate::thread::inline_ptx::wgmma::{self, Accumulator, Wgmma, WgmmaForm, WgmmaLhs};
use crate::thread::{Thread, element};

/// The limits of one instruction.
const MOST_COLUMNS: usize = 256;
const FEWEST_COLUMNS: usize = 8;

/// An instruction's 64 rows are spread over 128 threads, so a thread has one element for every two columns.
const COLUMNS_PER_REGISTER: usize = 2;

/// `sched.mma`: issues the instructions, and gives the accumulator's registers. Only a wait or a wgmma may use them.
pub fn mma(t: &Thread, op: UnitMma) -> Vec<Value> {
    let matmul = Matmul::of(*op);
    let layout = t.layout(op.result());
    let acc = t.get(op.acc());
    let bytes = element_bytes(matmul.lhs);
    let n = instruction_columns(t, matmul, &layout);
    let k = K_BYTES / bytes;
    let lhs = Lhs::of(t, op, k);
    let rhs = shared_operand::of(t, op, 1);

    // The first instruction on each register can overwrite it, which saves filling it with zeros.
    let starts_at_zero = op.acc().as_constant() == Some(0);
    let to_operands = matmul.operand_maps();
    let k_bits = matmul.k_bits();
    let registers = n / COLUMNS_PER_REGISTER;
    let mut instructions = Vec::new();
    for first_k in (0..matmul.k() as u32).step_by(k) {
        for first_register in (0..acc.len()).step_by(registers) {
            let acc_index = layout.index_of(first_register);
            let operand_index = |side: usize| to_operands[side].apply(acc_index) | apply(&k_bits[side], first_k);
            instructions.push(Wgmma {
                accumulators: first_register..first_register + registers,
                lhs: lhs.slice(t, operand_index(0)),
                rhs_descriptor: rhs.descriptor(t, operand_index(1)),
                accumulates: first_k > 0 || !starts_at_zero,
            });
        }
    }

    let transposes = match &lhs {
        _ if bytes != 2 => Vec::new(),
        Lhs::Shared(lhs) => vec![lhs.is_transposed, rhs.is_transposed],
        Lhs::Registers(_) => vec![rhs.is_transposed],
    };
    let has_signs = element(matmul.acc).is_float();
    let form = WgmmaForm { n, k, types: type_suffix(op, matmul), has_signs, transposes };
    let accumulator = match starts_at_zero {
        true => Accumulator::Undefined { ty: acc[0].ty(), count: acc.len() },
        false => Accumulator::Registers(&acc),
    };
    ping_pong::around(t, op, || wgmma::issue_group(t, &form, &instructions, accumulator))
}

/// `sched.mma_wait`: waits for all but the latest mmas, and hands their registers back to the other instructions.
pub fn wait(t: &Thread, op: MmaWait) {
    if follows_next_operand(op) {
        t.keep_order();
    }
    let mut registers = Vec::new();
    for tile in op.tiles() {
        registers.extend_from_slice(&t.get(tile));
    }
    t.bind(&op.results(), &wgmma::wait(t, op.pending(), &registers));
}

/// The N of the instructions: as many of a warpgroup's columns as one can take.
fn instruction_columns(t: &Thread, matmul: Matmul, layout: &Layout) -> usize {
    let shape = matmul.acc.shape();
    let column_bits = dim_bits(&shape, shape.len() - 1);
    let own_columns = 1 << column_bits.iter().take_while(|bit| !layout.warps.contains(bit)).count();
    // ptxas fits each instruction into the registers at launch, whatever `setmaxnreg` gives the role later.
    let free_registers = t.plan.registers.saturating_sub(SPARE_REGISTERS);
    let columns_that_fit = (free_registers * COLUMNS_PER_REGISTER).max(FEWEST_COLUMNS);
    MOST_COLUMNS.min(own_columns).min(1 << columns_that_fit.ilog2())
}

/// Where A is.
enum Lhs {
    Shared(SharedOperand),
    Registers(RegisterOperand),
}

struct RegisterOperand {
    tile: Value,
    layout: Layout,
    /// The index bits that tell apart a thread's elements for one instruction, in the instruction's order.
    fragment_bits: Vec<u32>,
    /// If the instructions must take copies of the registers, the zero to XOR them with.
    opaque_zero: Option<Value>,
}

impl Lhs {
    fn of(t: &Thread, op: UnitMma, k: usize) -> Self {
        let tile = op.lhs();
        if !tile.ty().is_tile() {
            return Self::Shared(shared_operand::of(t, op, 0));
        }
        let [wanted, _] = Matmul::of(*op).operand_fragments(&t.layout(op.result()));
        let fragment_bits = wanted.registers[..(k / COLUMNS_PER_REGISTER).ilog2() as usize].to_vec();
        // The shuffle keeps the copies from being hoisted out of a loop.
        let opaque_zero = register_operand::needs_copy(op).then(|| t.butterfly(t.opaque_zero(), 1));
        Self::Registers(RegisterOperand { tile, layout: t.layout(tile), fragment_bits, opaque_zero })
    }

    /// The operand of the instruction whose slice of A starts at this index.
    fn slice(&self, t: &Thread, index: u32) -> WgmmaLhs {
        match self {
            Self::Shared(operand) => WgmmaLhs::Descriptor(operand.descriptor(t, index)),
            Self::Registers(operand) => WgmmaLhs::Registers(operand.words(t, index)),
        }
    }
}

impl RegisterOperand {
    fn words(&self, t: &Thread, first_index: u32) -> Vec<Value> {
        let registers = t.get(self.tile);
        let mut fragment = Vec::new();
        for position in 0..1 << self.fragment_bits.len() {
            let index = first_index | apply(&self.fragment_bits, position);
            fragment.push(registers[self.layout.register_of(index)]);
        }
        let words = t.pack(&fragment, 32);
        match self.opaque_zero {
            Some(zero) => words.into_iter().map(|word| t.xor(word, zero)).collect(),
            None => words,
        }
    }
}

/// Whether the arithmetic just before this wait makes an operand that the next iteration will write to shared memory.
/// ptxas would move the wait above that arithmetic. Barriers keep the warpgroups in step, so the tensor cores would idle.
fn follows_next_operand(wait: MmaWait) -> bool {
    let Some(counted) = wait.parent().and_then(Op::cast::<For>).filter(|_| wait.pending() == 0) else { return false };
    let is_shared = |carried: Value| carried.uses().iter().any(|(user, _)| user.kind() == Kind::Share);
    let is_made_before = |next: Value| next.def().is_some_and(|op| op.block() == wait.block() && op.is_before(*wait));
    let mut successors = counted.carried().into_iter().zip(counted.yielded());
    successors.any(|(carried, next)| is_shared(carried) && is_made_before(next))
}
