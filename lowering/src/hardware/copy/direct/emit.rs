//! Loads, stores and atomics that threads issue themselves, between global memory and their registers.
//!
//! Every instruction is predicated, so the edge of a view costs no branch. A vector may straddle that edge: in a row of
//! 10 `f32`, the third vector of four has only two elements inside. Its guard is then false, and one branch at the end,
//! which few warps take, moves the elements of such *partial* vectors one by one.

use tilewright_ir::ops::{Atomic, Gather, Scatter, Store, View};
use tilewright_ir::{Attr, Kind, Op, Value};

use super::atomic;
use crate::analysis::access::{SECTOR_BYTES, Vector, is_ragged};
use crate::analysis::scheduled::is_in_load_role;
use crate::analysis::{flow, scratch, tokens};
use crate::hardware::copy::channel;
use crate::layout::{Layout, apply, tile_bytes, union};
use crate::thread::inline_ptx::memory::{self, Semantics, Site};
use crate::thread::placement::{Coverage, Placement, padding_value};
use crate::thread::{Thread, element, register_indices, register_type};

/// For each vector that a thread moves, the register's part of each of its elements' indices.
pub fn vectors(vector: &Vector, layout: &Layout) -> Vec<Vec<u32>> {
    let width = vector.width_in(layout);
    let within = &vector.bits()[..width.ilog2() as usize];
    let indices_from = |first: u32| (0..width as u32).map(|position| first | apply(within, position)).collect();
    register_indices(&layout.without_registers(union(within))).map(indices_from).collect()
}

/// Emits a load, store, gather, scatter, atomic or multimem access.
pub fn access(t: &Thread, op: Op) {
    let tile = match op.kind() {
        Kind::Store => Store(op).tile(),
        Kind::Scatter => Scatter(op).tile(),
        _ => op.result(),
    };
    let access = Access::new(t, op, tile);
    let mut values = match op.kind() {
        Kind::Store | Kind::Scatter => return access.store(&t.get(tile)),
        Kind::Atomic if super::reduction(op).is_some() => return access.store(&t.get(Atomic(op).tile())),
        Kind::Load | Kind::Gather => access.load(),
        _ => access.read_modify_write(),
    };
    // One thread has acted for its replicas, which need its result too.
    if op.is_atomic() && is_in_load_role(op) {
        values[0] = channel::from_first_lane(t, values[0]);
    } else if scratch::shares_result(op) {
        values = t.exchange(op, [&access.layout, &access.layout], &values, None);
    }
    t.set(tile, values);
}

/// `sched.load_fence`. The tiles pass through as the words in which they were loaded, so that costs no instruction.
pub fn load_fence(t: &Thread, fence: Op) {
    t.keep_order();
    for (tile, fenced) in fence.operands().into_iter().zip(fence.results()) {
        let (layout, load) = (t.layout(tile), tile.def().expect("a load gives the tile"));
        let mut values = t.get(tile).to_vec();
        for indices in vectors(&Vector::of(load), &layout) {
            let registers: Vec<_> = indices.into_iter().map(|index| layout.register_of(index)).collect();
            let loaded: Vec<_> = registers.iter().map(|&register| values[register]).collect();
            registers.into_iter().zip(memory::pin(t, &loaded)).for_each(|(register, value)| values[register] = value);
        }
        t.set(fenced, values);
    }
}

/// Asks L2 for the cache lines of a tile of a view. The layout has one element of each.
pub fn prefetch_lines(t: &Thread, op: Op, lines: &Layout, shape: Vec<usize>) {
    let placement = t.placement(op, lines, shape);
    for index in register_indices(lines) {
        let is_inside = t.is_inside(&placement, index).unwrap_or_else(|| t.boolean(true));
        memory::prefetch(t, is_inside, t.address(&placement, index));
    }
}

/// Whether a loop reads no more than a sector at a time. It usually walks along an array, and would wait for DRAM at each.
fn creeps_along(t: &Thread, op: Op) -> bool {
    let is_global_read = tokens::is_plain_read(op) && !t.has_shared_allocas;
    is_global_read && tile_bytes(op.result().ty()) <= SECTOR_BYTES && flow::enclosing_loops(op).next().is_some()
}

/// What all the instructions of one access share.
struct Access<'t> {
    t: &'t Thread<'t>,
    op: Op,
    layout: Layout,
    placement: Placement,
    /// True in the one thread of each set of replicas that acts for it. `None` if all act.
    acts: Option<Value>,
    semantics: Semantics,
    fetches_neighbours: bool,
}

/// A vector that may be only partly inside.
struct PartialVector {
    is_partial: Value,
    indices: Vec<u32>,
}

impl<'t> Access<'t> {
    fn new(t: &'t Thread<'t>, op: Op, tile: Value) -> Self {
        let layout = t.layout(tile);
        let placement = t.placement(op, &layout, tile.ty().shape());
        // Replicas may all do a plain read, which is cheaper than telling them its result.
        let acts = if tokens::is_plain_read(op) { None } else { t.is_first_of(layout.replica_bits()) };
        let semantics =
            Semantics { order: op.memory_order(), scope: op.memory_scope(), is_generic: t.has_shared_allocas };
        let fetches_neighbours = t.target.has_ampere_units && creeps_along(t, op);
        Self { t, op, layout, placement, acts, semantics, fetches_neighbours }
    }

    /// Whether this thread acts, and the condition holds.
    fn guard(&self, condition: Option<Value>) -> Value {
        self.t.all([self.acts, condition]).unwrap_or_else(|| self.t.boolean(true))
    }

    fn is_inside(&self, index: u32) -> Option<Value> {
        self.t.is_inside(&self.placement, index)
    }

    fn site(&self, index: u32, guard: Value) -> Site {
        Site { guard, address: self.t.address(&self.placement, index), semantics: self.semantics }
    }

    /// Calls `emit` with each vector's indices, and a guard that is true if it is wholly inside.
    fn for_whole_vectors(&self, mut emit: impl FnMut(&[u32], Value)) -> Vec<PartialVector> {
        let is_ragged = is_ragged(self.op);
        let mut partial = Vec::new();
        for indices in vectors(&Vector::of(self.op), &self.layout) {
            if is_ragged && indices.len() > 1 {
                let Coverage { all, any } = self.t.coverage(&self.placement, &indices);
                emit(&indices, self.guard(Some(all)));
                partial.push(PartialVector { is_partial: self.guard(Some(self.t.xor(all, any))), indices });
            } else {
                emit(&indices, self.guard(self.is_inside(indices[0])));
            }
        }
        partial
    }

    /// Whether any of these vectors is in fact partial. `None` if there are none.
    fn any_is_partial(&self, vectors: &[PartialVector]) -> Option<Value> {
        vectors.iter().map(|vector| vector.is_partial).reduce(|any, next| self.t.or(any, next))
    }

    /// The index of each element of these vectors, and a guard that is true if it is inside and still has to move.
    fn leftovers(&self, vectors: &[PartialVector]) -> Vec<(u32, Value)> {
        let mut elements = Vec::new();
        for PartialVector { is_partial, indices } in vectors {
            for &index in indices {
                let guard = self.is_inside(index).map_or(*is_partial, |is_inside| self.t.and(*is_partial, is_inside));
                elements.push((index, guard));
            }
        }
        elements
    }

    /// The elements with these indices, out of all the thread's registers.
    fn pick(&self, values: &[Value], indices: &[u32]) -> Vec<Value> {
        indices.iter().map(|&index| values[self.layout.register_of(index)]).collect()
    }

    /// What a load gives outside its view, or a gather outside its mask.
    fn fallback(&self) -> Vec<Value> {
        if let Some(other) = self.op.cast::<Gather>().and_then(Gather::other) {
            return self.t.get(other).to_vec();
        }
        let ty = self.op.result().ty();
        let mut bits = 0;
        if element(ty).is_float() {
            let padding = self.op.operand(0).def().and_then(Op::cast::<View>).and_then(View::padding);
            bits = Attr::float(ty.scalar(), padding_value(padding)).as_numbers().expect("a float is a number")[0];
        }
        vec![self.t.bits(register_type(ty), bits); self.layout.register_count()]
    }

    /// Overwrites the elements with these indices, where the guard is true.
    fn load_into(&self, values: &mut [Value], indices: &[u32], guard: Value) {
        let loaded =
            memory::load(self.t, self.site(indices[0], guard), self.fetches_neighbours, &self.pick(values, indices));
        for (&index, value) in indices.iter().zip(loaded) {
            values[self.layout.register_of(index)] = value;
        }
    }

    fn load(&self) -> Vec<Value> {
        let mut values = self.fallback();
        let partial = self.for_whole_vectors(|indices, guard| self.load_into(&mut values, indices, guard));
        let Some(any_is_partial) = self.any_is_partial(&partial) else { return values };
        self.t.branch(any_is_partial, |is_taken| {
            let mut values = values.clone();
            if is_taken {
                for (index, guard) in self.leftovers(&partial) {
                    self.load_into(&mut values, &[index], guard);
                }
            }
            values
        })
    }

    /// Writes the values, or combines them with what is there if the op is a reduction.
    fn store(&self, values: &[Value]) {
        let update = super::reduction(self.op);
        let store = |indices: &[u32], guard: Value| {
            let (site, vector) = (self.site(indices[0], guard), self.pick(values, indices));
            match update {
                Some(update) => atomic::reduce(self.t, site, update, &vector),
                None => memory::store(self.t, site, &vector),
            }
        };
        let partial = self.for_whole_vectors(store);
        let Some(any_is_partial) = self.any_is_partial(&partial) else { return };
        self.t.when(any_is_partial, || {
            for (index, guard) in self.leftovers(&partial) {
                store(&[index], guard);
            }
        });
    }

    /// Atomics that give old values, and multimem accesses, go one element at a time.
    fn read_modify_write(&self) -> Vec<Value> {
        let mut results = Vec::new();
        for (register, index) in register_indices(&self.layout).enumerate() {
            let site = self.site(index, self.guard(self.is_inside(index)));
            results.push(atomic::one_element(self.t, self.op, site, register));
        }
        results
    }
}
