//! `tile-plan`: lists the ways to run a kernel, drops those that do not fit, and writes the cheapest on the ops.
//!
//! ```text
//! tile.entry @k(...) {sched.plan = <occupancy = 1, roles = [<compute, warps = 8, ..>, <load, warps = 1, ..>, ..]>}
//!   %a = tile.load ..    {sched.copy = <engine = tma, stages = 4>, sched.vectors = <dim = 1, width = 8>}
//!   %c = tile.mma ..     {sched.mma = <unit = wgmma, lhs = ring, rhs = ring, layout = ..>}
//! ```
//!
//! A candidate is a number of warps, an occupancy, a copy engine for each load, and a division of the registers among
//! the roles. From those follow each mma's matrix unit, each ring's stages and each loop's schedule. The cost model
//! times it for typical launches. A hint narrows the candidates, and is adjusted only if none of those fits.
//!
//! Whatever is refused falls back on plain loads and stores and on multiply-adds, which take any program. The only
//! op that this pass may change is a block-scaled mma that no plan could give to the tensor cores.

mod list_scheduler;
mod loads;
mod loops;
mod mma_warp;
mod mmas;
mod record;
mod rings;
mod roles;
mod search;
mod stores;
mod vectors;
mod verify;

use tilewright_ir::Result;
use tilewright_ir::ops::Entry;

pub use self::verify::verify;
use crate::Target;
use crate::analysis::facts::Facts;
use crate::model::Program;

pub fn run(entry: Entry, target: &Target) -> Result {
    mmas::remove_unusable_scales(entry, target);
    let facts = Facts::of(entry);
    vectors::choose(entry, target, &facts);
    let program = Program::of(entry, target);
    let search = search::Search::new(&program, &facts);
    let (best, runner_up) = search.cheapest();
    best.candidate.write(&program);
    roles::give_atomics_to_load_warp(&program, &best.candidate);
    record::decisions(&search, &best, runner_up.as_ref());
    Ok(())
}
