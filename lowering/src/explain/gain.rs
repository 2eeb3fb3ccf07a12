//! What the cost model expects a change to gain, over the planner's typical launches.

use tilewright_ir::ops::Entry;
use tilewright_ir::{Op, Result};

use crate::Target;
use crate::model::time::Timing;
use crate::model::work::{Supposition, Work};
use crate::model::{Candidate, Extents, Program, registers};

/// A cost that a planned entry could be rid of.
pub enum Relief {
    /// All that these ops take, but for the bytes that they move.
    Ops(Vec<Op>),
    /// The exchange of so many bytes at each op. Layouts are assigned after planning, so the plan does not count those.
    Exchanges(Vec<(Op, usize)>),
    /// The same as `Ops`, and the spills too.
    Crowding(Vec<Op>),
}

/// The time of a planned entry.
pub fn typical_cycles(entry: Entry) -> Result<f64> {
    cycles_supposing(entry, Vec::new(), true)
}

/// How many times as fast a planned entry would be.
pub fn speedup_from(entry: Entry, relief: Relief) -> Result<f64> {
    let planned = typical_cycles(entry)?;
    let free = |ops: Vec<Op>| ops.into_iter().map(|op| (op, Supposition::Free)).collect();
    Ok(match relief {
        Relief::Ops(ops) => planned / cycles_supposing(entry, free(ops), true)?,
        Relief::Crowding(ops) => planned / cycles_supposing(entry, free(ops), false)?,
        Relief::Exchanges(exchanges) => {
            let exchanges = exchanges.into_iter().map(|(op, bytes)| (op, Supposition::Exchanges(bytes))).collect();
            cycles_supposing(entry, exchanges, true)? / planned
        }
    })
}

fn cycles_supposing(entry: Entry, suppositions: Vec<(Op, Supposition)>, counts_spills: bool) -> Result<f64> {
    let program = Program::of(entry, Target::of(*entry)?);
    let candidate = Candidate::read(&program);
    let mut work = Work::of(&program, candidate.warps(), &candidate.mmas);
    work.suppositions.extend(suppositions);
    let timing = Timing { program: &program, candidate: &candidate, work: &work, extents: &Extents::typical(&program) };
    let needed = registers::needed(&program, &candidate);
    let needed = if counts_spills { needed } else { needed.min(candidate.plan.compute().registers) };
    Ok(timing.of_typical_launches(needed).0)
}
