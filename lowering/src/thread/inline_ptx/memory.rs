//! Predicated loads, stores and atomics on global memory.
//!
//! LLVM has no predicated access. It would branch around each one, and ptxas keeps many loads in flight only if they
//! are in one basic block. Besides, LLVM 22 drops the order and the scope of an `atomicrmw`, and has no `multimem`.

use std::fmt;

use tilewright_ir::{Element, Order, Scope, Ty, Update, Value};

use super::{Operands, operand_list};
use crate::layout::element_bytes;
use crate::thread::conversion::ptx_type;
use crate::thread::packing::word_bits;
use crate::thread::{Thread, element};

/// The modifiers of an access, which print as PTX has them: `.relaxed.gpu.global`.
#[derive(Clone, Copy)]
pub struct Semantics {
    pub order: Order,
    pub scope: Scope,
    /// Whether the address may be of shared memory too.
    pub is_generic: bool,
}

impl fmt::Display for Semantics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.order != Order::Weak {
            let scope = match self.scope {
                Scope::Block => "cta",
                Scope::Device => "gpu",
                Scope::System => "sys",
            };
            write!(f, ".{}.{scope}", self.order)?;
        }
        f.write_str(if self.is_generic { "" } else { ".global" })
    }
}

/// Where one instruction goes, and whether it runs at all.
#[derive(Clone, Copy)]
pub struct Site {
    pub guard: Value,
    pub address: Value,
    pub semantics: Semantics,
}

/// The operation and the type of an atomic, such as `max.s32`.
fn update_suffix(update: Update, element: Element) -> String {
    let bits = element.bits();
    match update {
        Update::And | Update::Or | Update::Xor => format!("{update}.b{bits}"),
        Update::Exchange => format!("exch.b{bits}"),
        Update::Add if bits == 16 => format!("add.noftz.{element}"),
        Update::Add => format!("add.{}", ptx_type(element, false)),
        Update::Max | Update::Umax => format!("max.{}", ptx_type(element, update == Update::Max)),
        Update::Min | Update::Umin => format!("min.{}", ptx_type(element, update == Update::Min)),
    }
}

/// Consecutive elements as the registers of one `ld` or `st`.
struct Words {
    registers: Vec<Value>,
    /// The width of each in memory.
    bits: u32,
}

impl Words {
    fn of(t: &Thread, values: &[Value]) -> Self {
        let bits = word_bits(values.len(), element_bytes(values[0].ty()));
        let mut registers = t.pack(values, bits);
        if bits == 8 {
            // PTX has no 8-bit registers.
            registers[0] = t.resize(registers[0], Element::I16, false);
        }
        Self { registers, bits }
    }

    /// The elements in registers that are like these.
    fn unpack(&self, t: &Thread, mut registers: Vec<Value>, element: Ty) -> Vec<Value> {
        if self.bits == 8 {
            registers[0] = t.resize(registers[0], Element::I8, false);
        }
        t.unpack(&registers, element)
    }

    /// Such as `.v4.b32`.
    fn suffix(&self) -> String {
        match self.registers.len() {
            1 => format!(".b{}", self.bits),
            count => format!(".v{count}.b{}", self.bits),
        }
    }
}

/// `ld` of consecutive elements. Gives `fallback` where the guard is false. On a miss, L2 may fetch the neighbouring
/// sectors too.
pub fn load(t: &Thread, site: Site, fetches_neighbours: bool, fallback: &[Value]) -> Vec<Value> {
    let words = Words::of(t, fallback);
    let count = words.registers.len();
    let (guard, address) = (count, count + 1);
    let caching = if fetches_neighbours { ".L2::256B" } else { "" };
    let text =
        format!("@${guard} ld{}{caching}{} {}, [${address}];", site.semantics, words.suffix(), operand_list(0, count));
    let operands = Operands { updated: &words.registers, outputs: &[], inputs: &[site.guard, site.address] };
    words.unpack(t, t.asm(&text, operands), fallback[0].ty())
}

/// The same elements, with no instruction. LLVM cannot move their uses above this place.
pub fn pin(t: &Thread, values: &[Value]) -> Vec<Value> {
    let words = Words::of(t, values);
    words.unpack(t, t.asm("", Operands { updated: &words.registers, ..Operands::default() }), values[0].ty())
}

/// `prefetch.global.L2`, which every target has. LLVM selects its own only from sm_90.
pub fn prefetch(t: &Thread, guard: Value, address: Value) {
    t.effect("@$0 prefetch.global.L2 [$1];", &[guard, address]);
}

/// `st` of consecutive elements.
pub fn store(t: &Thread, site: Site, values: &[Value]) {
    let words = Words::of(t, values);
    let text = format!("@$0 st{}{} [$1], {};", site.semantics, words.suffix(), operand_list(2, words.registers.len()));
    t.effect(&text, &[&[site.guard, site.address], &words.registers[..]].concat());
}

/// `@guard opcode result, [address], operands`. Gives `fallback` where the guard is false.
fn with_result(t: &Thread, site: Site, opcode: &str, operands: &[Value], fallback: Value) -> Value {
    let rest: String = (0..operands.len()).map(|number| format!(", ${}", 3 + number)).collect();
    let inputs = [&[site.guard, site.address], operands].concat();
    t.asm(&format!("@$1 {opcode} $0, [$2]{rest};"), Operands { updated: &[fallback], outputs: &[], inputs: &inputs })[0]
}

/// `@guard opcode [address], operand`.
fn without_result(t: &Thread, site: Site, opcode: &str, operand: Value) {
    t.effect(&format!("@$0 {opcode} [$1], $2;"), &[site.guard, site.address, operand]);
}

/// `atom`. Gives the old value, or zero where the guard is false.
pub fn atomic(t: &Thread, site: Site, update: Update, operand: Value) -> Value {
    let opcode = format!("atom{}.{}", site.semantics, update_suffix(update, element(operand.ty())));
    with_result(t, site, &opcode, &[operand], t.bits(operand.ty(), 0))
}

/// `red`: an atomic that does not wait for the old value.
pub fn reduce(t: &Thread, site: Site, update: Update, operand: Value) {
    let opcode = format!("red{}.{}", site.semantics, update_suffix(update, element(operand.ty())));
    without_result(t, site, &opcode, operand);
}

/// `red.add` of consecutive floats, each of which is added atomically. 16-bit ones go in pairs.
pub fn add_vector(t: &Thread, site: Site, values: &[Value]) {
    let ty = element(values[0].ty());
    let (operation, registers, register_type) = match ty {
        Element::F32 => ("add", values.to_vec(), ty.to_string()),
        _ => ("add.noftz", t.pack(values, 32), format!("{ty}x2")),
    };
    let (vector, operands) = match registers.len() {
        1 => (String::new(), "$2".into()),
        count => (format!(".v{count}"), operand_list(2, count)),
    };
    let text = format!("@$0 red{}.{operation}{vector}.{register_type} [$1], {operands};", site.semantics);
    t.effect(&text, &[&[site.guard, site.address], &registers[..]].concat());
}

/// `atom.cas`. Gives the old value, or `expected` where the guard is false.
pub fn compare_exchange(t: &Thread, site: Site, expected: Value, desired: Value) -> Value {
    let opcode = format!("atom{}.cas.b{}", site.semantics, element(expected.ty()).bits());
    with_result(t, site, &opcode, &[expected, desired], expected)
}

/// `multimem.ld_reduce` of one element of 32 or 64 bits. Gives zero where the guard is false.
pub fn multimem_load(t: &Thread, site: Site, update: Update, element: Element) -> Value {
    let opcode = format!("multimem.ld_reduce{}.{}", site.semantics, update_suffix(update, element));
    with_result(t, site, &opcode, &[], t.bits(t.ctx().number(element), 0))
}

/// As [`multimem_load`], of a word that holds two 16-bit floats.
pub fn multimem_load_pair(t: &Thread, site: Site, update: Update, element: Element) -> Value {
    let precision = if update == Update::Add { ".acc::f32" } else { "" };
    let opcode = format!("multimem.ld_reduce{}.{update}{precision}.{element}x2", site.semantics);
    with_result(t, site, &opcode, &[], t.i32(0))
}

/// `multimem.st` of one element of 32 or 64 bits.
pub fn multimem_store(t: &Thread, site: Site, value: Value) {
    without_result(t, site, &format!("multimem.st{}.b{}", site.semantics, element(value.ty()).bits()), value);
}

/// `multimem.red` of one element of 32 or 64 bits.
pub fn multimem_reduce(t: &Thread, site: Site, update: Update, operand: Value) {
    let opcode = format!("multimem.red{}.{}", site.semantics, update_suffix(update, element(operand.ty())));
    without_result(t, site, &opcode, operand);
}

/// `multimem.red.add` of a word that holds two 16-bit floats.
pub fn multimem_add_pair(t: &Thread, site: Site, element: Element, pair: Value) {
    without_result(t, site, &format!("multimem.red{}.add.{element}x2", site.semantics), pair);
}

/// Where `guard` holds, a `cp.async` of `bytes` from global to shared memory, all but `bytes_to_read` of which are zeros.
pub fn copy_if(t: &Thread, guard: Value, cache: &str, [to, from]: [Value; 2], bytes: usize, bytes_to_read: Value) {
    let instruction = format!("@$0 cp.async.{cache}.shared.global [$1], [$2], {bytes}, $3;");
    t.effect(&instruction, &[guard, to, from, bytes_to_read]);
}
