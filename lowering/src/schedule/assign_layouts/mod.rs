//! `sched-assign-layouts`: gives every tile a layout, once, and converts a tile where an op needs it in another.
//!
//! ```text
//! %acc = sched.mma ..                 %acc = sched.mma ..                   : #mma
//! %bias = tile.load ..                %loaded = tile.load ..                : #coalesced
//!                               =>    %bias = sched.convert %loaded         : #mma
//! %sum = arith.addf %acc, %bias       %sum = arith.addf %acc, %bias         : #mma
//! ```
//!
//! Some ops care about the layout: an mma needs the one of its instruction, and an access is fastest in one that makes
//! its vectors whole. These are the *anchors*. The pass works in three steps:
//!
//! 1. Each anchor spreads its layout, both ways, through pointwise ops and control flow, to the tiles that have none
//!    yet. Mmas go first, and their layouts also pass a broadcast that only doubles a tile. Then come operands that are
//!    transposed between two shared buffers, and accesses from the largest tile down. No tile's layout is changed afterwards.
//! 2. A store that the plan offers to TMA becomes a `sched.bulk_store`, if in its tile's layout each warp holds whole
//!    boxes, and there is shared memory to stage them in.
//! 3. Each op takes its operands in the layout in which it works. An operand that has another is converted.
//!
//! Three rules save conversions:
//! - an access accepts its tile's layout if that wastes little of each 32-byte sector, or if the tile is small;
//! - a tile that is a function of scalars and its own coordinates, such as a mask, is computed again in each layout
//!   that is needed;
//! - so is a tile of integers or pointers that is made from broadcasts. Only their small sources are then converted.

mod bulk_store;
mod convert;
mod propagate;
mod rules;
mod transposition;

use tilewright_ir::Result;
use tilewright_ir::ops::Entry;

use crate::analysis::flow;
use crate::analysis::scheduled::compute_warps;
use crate::{Target, rewrite};

pub fn run(entry: Entry, _: &Target) -> Result {
    let warps = compute_warps(entry);
    let recomputable = flow::recomputable(entry);
    let layouts = propagate::from_anchors(entry, warps, &recomputable);
    bulk_store::form(entry, &layouts);
    for (tile, layout) in &layouts {
        tile.set_ty(layout.on(tile.ty()));
    }
    convert::reconcile_all(entry, warps, &recomputable);
    // The recomputable tiles never got a layout: only their copies are still used.
    rewrite::erase_unneeded(*entry);
    Ok(())
}
