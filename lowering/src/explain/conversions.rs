//! The layout conversions that pass a whole tile through shared memory, and the ops that force them.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use tilewright_ir::ops::Entry;
use tilewright_ir::plan::{Attached, SharedRange};
use tilewright_ir::{Kind, Loc, Op, Value};

use crate::analysis::flow;
use crate::analysis::scheduled::compute_warps;
use crate::layout::{WARP_SIZE, tile_bytes};

pub struct Conversion {
    /// Of the op at which the tile is converted.
    pub loc: Loc,
    pub tile: String,
    pub bytes: usize,
    /// The op that gives the tile its layout, and the one that needs another.
    pub ends: [Loc; 2],
    /// A transposition between those two, or else the second of them.
    pub forced_by: Loc,
}

/// Of a scheduled entry. A tile with fewer elements than there are threads costs next to nothing.
pub fn conversions(entry: Entry) -> Vec<Conversion> {
    let threads = compute_warps(entry) * WARP_SIZE;
    let is_costly =
        |op: &Op| op.kind() == Kind::ConvertLayout && SharedRange::is_on(*op) && op.result().ty().size() > threads;
    let describe = |op: Op| {
        let (maker, before) = anchor(op.operand(0), earlier).unwrap_or((op, None));
        let (user, after) = anchor(op.result(), later).unwrap_or((op, None));
        let ty = op.result().ty().with_encoding(None);
        let (ends, forced_by) = ([maker.loc(), user.loc()], before.or(after).unwrap_or(user).loc());
        Conversion { loc: op.loc(), tile: ty.to_string(), bytes: tile_bytes(ty), ends, forced_by }
    };
    entry.walk().into_iter().filter(is_costly).map(describe).collect()
}

/// An op next to a tile, and the tiles on that op's other side.
type Step = (Op, Vec<Value>);

fn earlier(tile: Value) -> Vec<Step> {
    match tile.def().filter(|op| !op.kind().is_control_flow()) {
        Some(op) if op.kind() == Kind::LoadFence => vec![(op, vec![op.operand(tile.position())])],
        Some(op) => vec![(op, op.operands())],
        None => vec![(flow::owner(tile), flow::source_values(tile))],
    }
}

fn later(tile: Value) -> Vec<Step> {
    let step = |(user, position): (Op, usize)| match user.kind().is_control_flow() {
        true => (user, flow::destinations(user, position)),
        false => (user, user.results()),
    };
    tile.uses().into_iter().map(step).collect()
}

/// The nearest op in one direction that has a layout of its own, with a transposition on the way there if there is one.
fn anchor(tile: Value, steps: fn(Value) -> Vec<Step>) -> Option<(Op, Option<Op>)> {
    let (mut pending, mut seen) = (VecDeque::from([(tile, None)]), FxHashSet::default());
    while let Some((tile, transposition)) = pending.pop_front() {
        for (op, beyond) in steps(tile) {
            let kind = op.kind();
            if kind.is_access() || matches!(kind, Kind::UnitMma | Kind::Read | Kind::BulkStore | Kind::TensorLoad) {
                return Some((op, transposition));
            }
            let transposition = transposition.or((kind == Kind::Permute).then_some(op));
            let tiles = beyond.into_iter().filter(|&value| value.ty().is_tile() && seen.insert(value));
            pending.extend(tiles.map(|tile| (tile, transposition)));
        }
    }
    None
}
