//! The command line's runs on the simulator and the interpreter, and what it says of them.

use anyhow::{Result, bail, ensure};
use tilewright::{Launch, Severity};
use tilewright_abi::pages::SharedLaunch;
use tilewright_simulator::{Host, Program};

use super::arguments::Bound;
use super::host::{self, Array, Checks, Fault, Find, Job, Outcome, Simulation};
use super::{Command, device};
use crate::files::{self, Input};
use crate::report::{Worded, messageln};

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "checking")]
#[command(next_help_heading = "Finding mistakes (sim, interp)")]
pub struct Options {
    /// What becomes of undefined values, races between blocks, and accesses that no token orders [default: warn]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    checks: Option<Checks>,
    /// Also looks for these, with commas between them
    #[arg(long, value_name = "WHAT", value_delimiter = ',', ignore_case = true)]
    find: Vec<Find>,
    /// Runs this tile block alone. Repeat it for several
    #[arg(long = "only-block", value_name = "X[,Y[,Z]]", value_parser = super::position)]
    blocks: Vec<[u32; 3]>,
}

/// What to run.
pub struct Code<'a> {
    pub input: &'a Input,
    pub entry: &'a str,
    /// Whether the input is a tile program.
    pub has_source: bool,
    /// For the simulator.
    pub ptx: Option<(&'a str, &'a Program, Host)>,
}

pub fn parse(input: &Input, ptx: &str) -> Result<Program, Worded> {
    Program::parse(ptx).map_err(|error| {
        let Fault { stack, message } = Fault::of_simulator(ptx, error);
        Worded(input.quote_stack(Severity::Error, &stack, &message))
    })
}

pub fn run(code: Code, launch: &mut Launch, arrays: &[Bound], command: &Command) -> Result<()> {
    let Options { checks, find, blocks } = &command.checking;
    let needs_source = !find.is_empty() || checks.is_some_and(|checks| checks != Checks::Off);
    ensure!(code.has_source || !needs_source, "PTX is already compiled: --checks and --find need the source");
    let blocks = Some(host::chosen_blocks(launch.grid, blocks.clone())?).filter(|blocks| !blocks.is_empty());
    let (checks, arrays) = (checks.unwrap_or_default(), Vec::from_iter(arrays.iter().enumerate().map(described)));
    let _watchdog = command.timeout.map(|limit| device::watchdog(code.entry.into(), limit));
    let outcome = SharedLaunch::lend(launch, |launch| {
        let launch = SharedLaunch { blocks, ..launch };
        let (seed, dynamic_shared_bytes) = (command.seed.unwrap_or(0), command.foreign.dynamic_shared);
        let options = tilewright_simulator::Options { seed, dynamic_shared_bytes, ..Default::default() };
        let simulation =
            code.ptx.map(|(ptx, program, host)| Simulation { program, ptx, launch: launch.clone(), options, host });
        let source = code.has_source.then(|| (code.input.source(), launch));
        let mut outcome =
            Job { entry: code.entry, source, simulation, arrays: &arrays, checks, find, capture: None }.run();
        (std::mem::take(&mut outcome.writes), outcome)
    });
    report(outcome, code.input, code.entry, checks, command.counters)
}

fn described((buffer, bound): (usize, &Bound)) -> Array {
    let (shape, item_bytes) = (bound.array.shape.clone(), bound.array.item_bytes);
    Array { name: bound.name(), buffer, offset: 0, shape, strides: bound.strides(), item_bytes }
}

fn report(outcome: Outcome, input: &Input, entry: &str, checks: Checks, with_counters: bool) -> Result<()> {
    files::print(outcome.printed.as_bytes())?;
    let severity = if checks == Checks::Strict { Severity::Error } else { Severity::Warning };
    for finding in &outcome.findings {
        messageln!("{}", input.quote_stack(severity, &finding.stack, &finding.message));
    }
    if let Some(Fault { stack, message }) = outcome.fault {
        let message = format!("`{entry}`: {message}");
        bail!(Worded(input.quote_stack(Severity::Error, &stack, &message)));
    }
    ensure!(checks != Checks::Strict || outcome.findings.is_empty(), Worded(String::new()));
    let counters = outcome.counters.filter(|_| with_counters);
    counters.map_or(Ok(()), |counters| files::print(counters.to_string().as_bytes()))
}
