//! Building the TMA descriptors of a role. The kernel does that itself, since the host passes it none.

use tilewright_ir::ops::TensorMaps;
use tilewright_ir::{Block, Builder, Kind, Ty, Value};

use crate::rewrite;

/// What one descriptor says.
#[derive(Clone, Copy, PartialEq)]
pub struct Descriptor {
    /// `None` leaves the descriptor blank, for a `sched.update_maps` to fill in.
    pub view: Option<Value>,
    /// The `!sched.buffer` type of the box that one instruction copies.
    pub box_type: Ty,
}

/// Builds descriptors at the start of a role, and frees them at its end. Gives a `!sched.tensor_map` for each of
/// `wanted`; equal ones get the same, unless they are blank.
pub fn build(role: Block, wanted: &[Descriptor]) -> Vec<Value> {
    let mut distinct: Vec<Descriptor> = Vec::new();
    let mut positions = vec![0; wanted.len()];
    let (fixed, blank): (Vec<_>, Vec<_>) = wanted.iter().enumerate().partition(|(_, one)| one.view.is_some());
    for (number, descriptor) in fixed.into_iter().chain(blank) {
        let earlier = distinct.iter().position(|other| other == descriptor && descriptor.view.is_some());
        positions[number] = earlier.unwrap_or(distinct.len());
        if earlier.is_none() {
            distinct.push(*descriptor);
        }
    }
    let views: Vec<_> = distinct.iter().filter_map(|descriptor| descriptor.view).collect();
    let box_types = distinct.iter().map(|descriptor| descriptor.box_type).collect();

    let b = rewrite::hoist_to_start(role, views.clone());
    if let Some(view) = views.first() {
        b.set_loc(view.loc());
    }
    let map_types = vec![b.ctx().parse_type("!sched.tensor_map"); distinct.len()];
    let maps = TensorMaps::build(&b, views, box_types).results(&map_types).results();

    Builder::before(role.terminator()).op(Kind::FreeMaps, &[maps[0]]).done();
    positions.into_iter().map(|position| maps[position]).collect()
}
