//! The toolbox for writing one thread's code.
//!
//! A [`Thread`] is a builder inside one kernel, together with the registers that each value of the scheduled entry has
//! become. `emit` and the modules of `hardware` write all of their code through it.
//!
//! | file | holds |
//! |---|---|
//! | `intrinsic`, `inline_ptx` | instructions that MLIR has no op for |
//! | `symbols`, `variable` | the module's globals and functions, and a thread's mutable state |
//! | `index` | the numbers of the thread and its block, and the bit arithmetic that applies a layout to them |
//! | `packing` | narrow elements in 32-bit words, vectors and structs |
//! | `sync` | shuffles, barriers and fences |
//! | `mbarrier`, `peer`, `cluster` | mbarriers, the shared memory of other CTAs, and the cluster barrier |
//! | `memory` | accesses to single scalars, and fences for the kernel's own bookkeeping |
//! | `conversion`, `minifloat` | conversions between number types |
//! | `placement` | addresses and bounds in global memory |
//! | `shared`, `exchange` | moves between registers and shared memory, and from one layout to another |
//! | `shuffles` | moves from one layout to another within each warp |
//! | `block` | emitting a block of ops, and carrying tiles in and out of it |

mod block;
mod cluster;
pub mod conversion;
pub mod exchange;
mod index;
pub mod inline_ptx;
mod intrinsic;
pub mod mbarrier;
mod memory;
mod minifloat;
pub mod packing;
pub mod peer;
pub mod placement;
pub mod shared;
mod shuffles;
pub mod symbols;
mod sync;
pub mod variable;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{Alloca, Entry};
use tilewright_ir::plan::{Attached, Cluster, Plan};
use tilewright_ir::{Attr, Block, Builder, Element, Op, Ty, Value};

use crate::Target;
use crate::analysis::scheduled::is_mma;
use crate::layout::Layout;
use symbols::Symbols;
use variable::Variable;

/// One thread's part of a tile: a scalar for each register of the tile's layout.
pub type Registers = Rc<[Value]>;

/// Writes the code of one scheduled op.
pub type EmitOp = fn(&Thread, Op);

pub struct Thread<'m> {
    builder: Builder,
    pub target: &'m Target,
    pub symbols: &'m Symbols,
    pub entry: Entry,
    pub plan: Plan,
    /// The number of compute warps.
    pub warps: usize,
    /// Whether one of the program's pointers may be to shared memory, so that its accesses need generic addresses.
    pub has_shared_allocas: bool,
    pub has_mmas: bool,
    /// How many batches of divisions the kernel has so far.
    pub division_batches: Cell<usize>,
    emit_op: EmitOp,
    /// The kernel's first block, where stack slots go.
    prologue: Block,
    /// The symbol and the type of the kernel's shared memory, once it has been declared.
    shared_global: OnceCell<(Attr, Ty)>,
    values: RefCell<FxHashMap<Value, Registers>>,
    /// The state of rings, descriptors and deferred stores. An op may have several variables, which it numbers.
    variables: RefCell<FxHashMap<(Op, usize), Variable>>,
    /// The stack slots that calls share, by their number of words.
    passing_slots: RefCell<FxHashMap<usize, Value>>,
}

impl std::ops::Deref for Thread<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

/// The type in which a thread holds one element. LLVM has no `tf32` and no floats of 8 bits or fewer.
pub fn register_type(ty: Ty) -> Ty {
    let ctx = ty.ctx();
    match element(ty) {
        Element::TF32 => ctx.number(Element::F32),
        small if small.bits() <= 8 => ctx.integer(small.bits()),
        other => ctx.number(other),
    }
}

/// The element type of a tile or a scalar. That of a pointer is `i64`.
pub fn element(ty: Ty) -> Element {
    ty.representation().expect("a number or a pointer")
}

impl<'m> Thread<'m> {
    /// Starts on the code of `entry`, which goes into `body`.
    pub fn new(entry: Entry, body: Block, target: &'m Target, symbols: &'m Symbols, emit_op: EmitOp) -> Self {
        let plan = Plan::of(*entry);
        let ops = entry.walk();
        let mut allocas = ops.iter().copied().filter_map(Op::cast::<Alloca>);
        Self {
            builder: Builder::at_end(body, entry.loc()).reusing_values(),
            target,
            symbols,
            entry,
            warps: plan.compute().warps,
            plan,
            has_shared_allocas: allocas.any(|alloca| !alloca.is_global()),
            has_mmas: ops.iter().copied().any(is_mma),
            division_batches: Cell::new(0),
            emit_op,
            prologue: body,
            shared_global: OnceCell::new(),
            values: RefCell::default(),
            variables: RefCell::default(),
            passing_slots: RefCell::default(),
        }
    }

    pub fn int(&self, bits: u32) -> Ty {
        self.ctx().integer(bits)
    }

    /// `#nvvm.name<body>`.
    pub fn nvvm_attribute(&self, name: &str, body: &str) -> Attr {
        self.ctx().parse_attribute(&format!("#nvvm.{name}<{body}>"))
    }

    pub fn cluster_size(&self) -> usize {
        Cluster::size_of(*self.entry)
    }

    pub fn layout(&self, value: Value) -> Layout {
        Layout::of(value.ty(), self.warps)
    }

    /// The registers of a scheduled value that has been emitted.
    pub fn get(&self, value: Value) -> Registers {
        self.values.borrow()[&value].clone()
    }

    /// The only register of a scalar, or the address of a shared buffer.
    pub fn one(&self, value: Value) -> Value {
        self.values.borrow()[&value][0]
    }

    pub fn set(&self, value: Value, registers: impl IntoIterator<Item = Value>) {
        // The iterator may read other values, so it must end before the map is borrowed.
        let registers = registers.into_iter().collect();
        self.values.borrow_mut().insert(value, registers);
    }

    /// Sets each register of the op's result to `make(index)`, for that register's part of the element's index.
    pub fn define(&self, op: Op, make: impl Fn(u32) -> Value) {
        let layout = self.layout(op.result());
        self.set(op.result(), register_indices(&layout).map(make));
    }
}

/// For each register of a layout, the part of an element's index that it determines.
pub fn register_indices(layout: &Layout) -> impl Iterator<Item = u32> {
    (0..layout.register_count()).map(|register| layout.index_of(register))
}
