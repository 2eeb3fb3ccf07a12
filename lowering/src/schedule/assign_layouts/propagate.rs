//! Chooses each tile's layout, by spreading those of the anchors.
//!
//! ```text
//! %x = tile.load ..                     64x128, contiguous along its rows
//! %m = tile.reduce %x dim 1             64
//! %b = tile.broadcast (reshape %m)      64x128
//! %y = arith.subf %x, %b
//! tile.store %y
//! ```
//!
//! The load is the first anchor, and gives `%x` its coalesced layout. From there that reaches `%y` and `%b` unchanged,
//! and `%m` without the bits of dimension 1. When the store has its turn, `%y` already has a layout, and keeps it.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::ops::{Entry, UnitMma};
use tilewright_ir::plan::{Attached, Vectors};
use tilewright_ir::{Kind, Op, Value};

use super::rules::{self, has_one_layout, is_reindexing, tiles_among};
use super::transposition;
use crate::analysis::access::Vector;
use crate::analysis::flow;
use crate::layout::Layout;
use crate::rewrite;

/// A tile, and a layout that it takes unless it has one already.
type Proposal = (Value, Layout);

/// A layout for every tile that is not recomputable.
pub fn from_anchors(entry: Entry, warps: usize, recomputable: &FxHashSet<Value>) -> FxHashMap<Value, Layout> {
    let mut propagation = Propagation { warps, recomputable, layouts: FxHashMap::default() };
    propagation.spread_from_mmas(entry);
    for share in rewrite::all_of(entry, Kind::Share) {
        propagation.spread(Vec::from_iter(transposition::layout(share, warps).map(|it| (share.operand(0), it))));
    }
    propagation.spread_from_accesses(entry);
    propagation.layouts
}

struct Propagation<'a> {
    warps: usize,
    recomputable: &'a FxHashSet<Value>,
    layouts: FxHashMap<Value, Layout>,
}

impl Propagation<'_> {
    fn spread_from_mmas(&mut self, entry: Entry) {
        let (mut results, mut operands) = (Vec::new(), Vec::new());
        for op in entry.walk() {
            match op.kind() {
                Kind::UnitMma => {
                    results.push((op.result(), rules::accumulator_layout(UnitMma(op))));
                    operands.push((UnitMma(op).lhs(), rules::lhs_layout(UnitMma(op))));
                    for (side, scales) in UnitMma(op).scales().into_iter().enumerate() {
                        operands.push((scales, rules::scales_layout(UnitMma(op), side)));
                    }
                }
                Kind::TensorLoad => results.push((op.result(), rules::moved_layout(op))),
                Kind::TensorStore => operands.push((op.operand(0), rules::moved_layout(op))),
                _ => {}
            }
        }
        // Every mma claims its own result before any layout spreads, so that another mma's cannot get there first.
        self.layouts.extend(results.iter().cloned());
        for (result, layout) in results {
            self.spread(neighbours(result, &layout));
        }
        for operand in operands {
            self.spread(vec![operand]);
        }
        for broadcast in rewrite::all_of(entry, Kind::Broadcast) {
            let doubled = self.layouts.get(&broadcast.operand(0)).and_then(|it| rules::doubled_layout(broadcast, it));
            self.spread(Vec::from_iter(doubled.map(|layout| (broadcast.result(), layout))));
        }
    }

    /// Goes from the largest tiles to the smallest. A tile that no access reaches takes its turn by size too, with a
    /// default layout: otherwise the store of a reduction's small result would dictate the layout of its large source.
    fn spread_from_accesses(&mut self, entry: Entry) {
        let is_anchor = |op: &Op| has_one_layout(*op) && Vectors::is_on(*op);
        let mut accesses: Vec<_> = entry.walk().into_iter().filter(is_anchor).map(|op| (op, Vector::of(op))).collect();
        accesses.sort_by_key(|(_, vector)| (Reverse(vector.tile.size()), vector.width));
        let mut accesses = accesses.into_iter().peekable();

        let mut tiles = tiles_among(flow::values_in(*entry));
        tiles.sort_by_key(|tile| Reverse(tile.ty().size()));
        for tile in tiles {
            while let Some((access, vector)) = accesses.next_if(|(_, vector)| vector.tile.size() >= tile.ty().size()) {
                let values = [access.operands(), access.results()].concat();
                self.spread(propose(values, &vector.layout(self.warps)));
            }
            if self.needs_layout(tile) {
                self.spread(vec![(tile, rules::default_layout(tile, self.warps))]);
            }
        }
    }

    fn needs_layout(&self, value: Value) -> bool {
        value.ty().is_tile() && !self.recomputable.contains(&value) && !self.layouts.contains_key(&value)
    }

    /// Breadth first, so that a tile takes its layout by the shortest way.
    fn spread(&mut self, proposals: Vec<Proposal>) {
        let mut pending = VecDeque::from(proposals);
        while let Some((tile, layout)) = pending.pop_front() {
            if !self.needs_layout(tile) {
                continue;
            }
            for tile in with_same_type(tile) {
                pending.extend(neighbours(tile, &layout));
                self.layouts.insert(tile, layout.clone());
            }
        }
    }
}

fn propose(values: Vec<Value>, layout: &Layout) -> Vec<Proposal> {
    values.into_iter().map(|value| (value, layout.clone())).collect()
}

/// The tile, and any other that must have its type: a loop's block argument and its result are one tile.
fn with_same_type(tile: Value) -> Vec<Value> {
    let mut tiles = match flow::sources(tile).first() {
        Some(&(user, position)) => flow::destinations(user, position),
        None => Vec::new(),
    };
    tiles.retain(|&other| other != tile);
    tiles.push(tile);
    tiles
}

/// The tiles next to `tile`, each with the layout in which it needs no conversion if `tile` has this one.
fn neighbours(tile: Value, layout: &Layout) -> Vec<Proposal> {
    let mut same: Vec<_> = flow::sources(tile).into_iter().map(|(op, position)| op.operand(position)).collect();
    let mut derived = Vec::new();
    match tile.def() {
        Some(op) if is_reindexing(op) => derived.push((op.operand(0), rules::source_layout(op, layout))),
        Some(op) if has_one_layout(op) => same.extend([op.operands(), op.results()].concat()),
        Some(op) if op.kind() == Kind::UnitMma => same.push(UnitMma(op).acc()),
        Some(op) if op.kind() == Kind::Reduce => same.extend(op.results()),
        _ => {}
    }
    for (user, position) in tile.uses() {
        match user.kind() {
            Kind::Reshape | Kind::Permute => derived.push((user.result(), rules::reindexed_layout(user, layout))),
            Kind::Extract => derived.extend(rules::extracted_layout(user, layout).map(|part| (user.result(), part))),
            Kind::Reduce => {
                same.extend(user.operands());
                derived.extend(propose(user.results(), &rules::reduced_layout(user, layout)));
            }
            _ if has_one_layout(user) => same.extend([user.results(), user.operands()].concat()),
            _ => same.extend(flow::destinations(user, position)),
        }
    }
    let mut proposals = propose(same, layout);
    proposals.extend(derived);
    proposals
}
