//! Makes each op agree with the layouts that its tiles were given, by converting or recomputing those that differ.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::ops::{Entry, Mma, UnitMma};
use tilewright_ir::plan::{Attached, MmaPlan};
use tilewright_ir::{Block, Builder, Element, Kind, Op, Value};

use super::rules::{self, has_one_layout, is_reindexing, tiles_among};
use crate::analysis::access::Vector;
use crate::analysis::flow;
use crate::layout::Layout;

pub fn reconcile_all(entry: Entry, warps: usize, recomputable: &FxHashSet<Value>) {
    let mut converter = Converter { warps, thin: recomputable.clone(), copies: FxHashMap::default() };
    for op in entry.walk() {
        let is_recomputable = op.results().iter().any(|result| recomputable.contains(result));
        if !is_recomputable {
            converter.reconcile(op);
            converter.note_if_thin(op);
        }
    }
}

/// `None` for a scalar, and for a recomputable tile.
fn layout_of(value: Value) -> Option<Layout> {
    Layout::from_attribute(value.ty().encoding())
}

fn first_layout(values: Vec<Value>) -> Option<Layout> {
    tiles_among(values).into_iter().find_map(layout_of)
}

struct Converter {
    warps: usize,
    /// The tiles that are computed again rather than converted: the recomputable ones, and those that cheap ops make from
    /// broadcasts.
    thin: FxHashSet<Value>,
    /// The tiles that have already been recomputed or converted in a block.
    copies: FxHashMap<(Value, Layout, Block), Value>,
}

impl Converter {
    fn reconcile(&mut self, op: Op) {
        // What an op wants may depend on its operands' present layouts, so all is settled before any changes.
        let mut wanted = Vec::new();
        for (position, operand) in op.operands().into_iter().enumerate() {
            if operand.ty().is_tile() {
                wanted.push((position, self.operand_layout(op, position)));
            }
        }
        for (position, layout) in &wanted {
            let converted = self.in_layout(op.operand(*position), layout, op);
            op.set_operand(*position, converted);
        }

        let first_operand = wanted.first().map(|(_, layout)| layout);
        if let Some(produced) = self.result_layout(op, first_operand) {
            for result in tiles_among(op.results()) {
                produce_in(op, result, &produced);
            }
        }
        if op.kind() == Kind::UnitMma {
            // The op and its types now say all that its plan did.
            MmaPlan::take(op);
        }
    }

    fn note_if_thin(&mut self, op: Op) {
        let is_thin = |operand: &Value| !operand.ty().is_tile() || self.thin.contains(operand);
        let has_no_floats =
            || op.operands().iter().all(|operand| !operand.ty().element().is_some_and(Element::is_float));
        let is_cheap = is_reindexing(op) || op.kind().is_arithmetic() && has_no_floats();
        if op.kind() == Kind::Broadcast || is_cheap && op.operands().iter().all(is_thin) {
            self.thin.extend(op.results());
        }
    }

    /// The layout in which the op takes this operand.
    fn operand_layout(&self, op: Op, position: usize) -> Layout {
        const ASSIGNED: &str = "every tile that is not recomputable has a layout";
        match op.kind() {
            Kind::UnitMma if position == 0 => rules::lhs_layout(UnitMma(op)),
            Kind::UnitMma if position >= Mma::FIRST_SCALE => {
                rules::scales_layout(UnitMma(op), position - Mma::FIRST_SCALE)
            }
            Kind::UnitMma => rules::accumulator_layout(UnitMma(op)),
            Kind::TensorStore => rules::moved_layout(op),
            Kind::FillGather => Vector::of(op).copy_layout(self.warps),
            kind if kind.is_access() => self.access_layout(op),
            kind if kind.is_control_flow() => first_layout(flow::destinations(op, position)).expect(ASSIGNED),
            _ if is_reindexing(op) => rules::source_layout(op, &layout_of(op.result()).expect(ASSIGNED)),
            _ if has_one_layout(op) => first_layout(op.results()).expect(ASSIGNED),
            _ => first_layout(op.operands()).unwrap_or_else(|| rules::default_layout(op.operand(position), self.warps)),
        }
    }

    /// The layout of the data that an access moves, if that is good enough, or else the best one for the access.
    fn access_layout(&self, op: Op) -> Layout {
        // The data follows the pointers among the operands.
        let data_first = op.operands().into_iter().rev().collect();
        let present = first_layout(op.results()).or_else(|| first_layout(data_first));
        let vector = Vector::of(op);
        present.filter(|layout| vector.accepts(layout)).unwrap_or_else(|| vector.layout(self.warps))
    }

    /// The layout in which the op makes its results, or `None` if it can make them in whichever they have.
    fn result_layout(&self, op: Op, first_operand: Option<&Layout>) -> Option<Layout> {
        match op.kind() {
            Kind::UnitMma => Some(rules::accumulator_layout(UnitMma(op))),
            Kind::Load => Some(self.access_layout(op)),
            Kind::Reduce => Some(rules::reduced_layout(op, first_operand?)),
            _ if has_one_layout(op) => first_operand.cloned(),
            _ => None,
        }
    }

    /// The value in this layout, made just before `user` if need be.
    fn in_layout(&mut self, value: Value, layout: &Layout, user: Op) -> Value {
        if !value.ty().is_tile() || layout_of(value).as_ref() == Some(layout) {
            return value;
        }
        let key = (value, layout.clone(), user.block());
        if let Some(&copy) = self.copies.get(&key) {
            return copy;
        }
        let copy = if self.thin.contains(&value) {
            let copy = self.recompute(value, layout, user);
            self.thin.insert(copy);
            copy
        } else {
            Builder::before(user).cast(Kind::ConvertLayout, value, layout.on(value.ty()))
        };
        self.copies.insert(key, copy);
        copy
    }

    fn recompute(&mut self, tile: Value, layout: &Layout, user: Op) -> Value {
        let op = tile.def().expect("a recomputable tile is an op's result");
        let operand_layout = if is_reindexing(op) { rules::source_layout(op, layout) } else { layout.clone() };
        let mut operands = Vec::new();
        for operand in op.operands() {
            operands.push(self.in_layout(operand, &operand_layout, user));
        }

        let b = Builder::before(user);
        b.set_loc(op.loc());
        if let Some(bits) = tile.as_constant() {
            // A constant's attribute holds its type too, so it cannot just be copied.
            return b.bits(layout.on(tile.ty()), bits);
        }
        let types: Vec<_> = op.results().iter().map(|result| layout.on(result.ty())).collect();
        b.like(op, &operands, &types, &[]).results()[tile.position()]
    }
}

/// Gives a result the layout in which its op makes it, and converts it for its users if they expect another.
fn produce_in(op: Op, result: Value, produced: &Layout) {
    if layout_of(result).as_ref() == Some(produced) {
        return;
    }
    let conversion = Builder::after(op).op(Kind::ConvertLayout, &[result]).results(&[result.ty()]);
    result.replace_with(conversion.result());
    // The conversion was one of those users.
    conversion.set_operand(0, result);
    result.set_ty(produced.on(result.ty()));
}
