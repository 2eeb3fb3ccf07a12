//! Internal to Tilewright: no stability is promised.
//!
//! Runs tile programs on the host. It is the plain statement of what each op means, and the oracle of the tests.
//!
//! `ops` gives each op's meaning as a function on bit patterns, `code` strings those together with jumps, and
//! `machine` runs the tile blocks. Undefined behaviour that can be seen cheaply is a located error. `checks` watches a
//! run for the mistakes that do not stop it.

mod checks;
mod code;
mod frame;
mod machine;
mod memory;
pub mod number;
mod ops;

use std::rc::Rc;

use tilewright_abi::pages::{SharedLaunch, Writes};
use tilewright_abi::{Argument, Launch};
use tilewright_ir::ops::Entry;
use tilewright_ir::{Diagnostic, Result, fail, require};

use crate::checks::Checker;
pub use crate::checks::{Captured, Finding, Mistake, Observations, SourceLine, Watch};
use crate::code::Code;
use crate::machine::World;
use crate::memory::Memory;

/// Bit patterns in row-major order, zero-extended. A scalar or token has one; a view has its base, extents and strides.
type Tile = Rc<[u64]>;

/// What a run leaves, even if it has faulted.
pub struct Run {
    /// For each buffer.
    pub writes: Vec<Writes>,
    pub printed: String,
    pub observations: Observations,
    pub outcome: Result,
}

/// Runs a verified entry over the launch's buffers. What it prints is added to `printed`, even if it then faults.
pub fn run(entry: Entry, launch: &mut Launch, printed: &mut String) -> std::result::Result<(), Diagnostic> {
    SharedLaunch::lend(launch, |launch| {
        let run = run_shared(entry, &launch, None, &|| {});
        printed.push_str(&run.printed);
        (run.writes, run.outcome.map_err(Diagnostic::from))
    })
}

/// The same without changing the buffers. `on_block` hears of each finished tile block.
pub fn run_shared(entry: Entry, launch: &SharedLaunch, watch: Option<&Watch>, on_block: &dyn Fn()) -> Run {
    let mut world = World::new(Memory::new(&launch.buffers), launch.grid);
    let mut observations = Observations::default();
    let outcome = arguments(entry, launch).and_then(|arguments| {
        let code = Code::of(entry)?;
        let mut checker = watch.map(|watch| Checker::new(entry, &code.sites, launch, watch));
        let blocks = machine::blocks_of(launch);
        let outcome = machine::run_grid(&code, &arguments, blocks, (&mut world, &mut checker), on_block);
        observations = checker.map(Checker::finish).unwrap_or_default();
        outcome
    });
    Run { writes: world.memory.into_writes(), printed: world.printed, observations, outcome }
}

/// The address that a program sees for the start of one of a launch's buffers.
pub fn buffer_address(buffer: usize) -> u64 {
    Memory::start_of(buffer)
}

fn arguments(entry: Entry, launch: &SharedLaunch) -> Result<Vec<Tile>> {
    let parameters = entry.body().arguments();
    let (wanted, given) = (parameters.len(), launch.arguments.len());
    require!(wanted == given, entry, "`{}` takes {wanted} arguments, not {given}", entry.sym_name());
    let bits = |position: usize| {
        let ty = parameters[position].ty();
        match launch.arguments[position] {
            Argument::Scalar(bits) => Ok(number::truncate(bits, ops::element(parameters[position]))),
            Argument::Pointer { .. } if ty.pointee().is_none() => {
                fail!(entry, "argument {position} is an array, but the parameter has type {ty}")
            }
            Argument::Pointer { buffer, .. } if buffer >= launch.buffers.len() => {
                fail!(entry, "argument {position} points into buffer {buffer}, which the launch lacks")
            }
            Argument::Pointer { buffer, offset } => Ok(Memory::start_of(buffer).wrapping_add(offset as u64)),
        }
    };
    (0..wanted).map(|position| Ok([bits(position)?].into())).collect()
}
