//! A launch on the simulator or the interpreter, with the checks for its author's mistakes.
//!
//! Those checks need the tile program, since PTX no longer says which elements are undefined or which accesses tokens
//! order. So the interpreter always does them, and runs beside the simulator on the same arrays.

mod arrays;
mod progress;

use serde::Deserialize;
use tilewright::{Position, Source};
use tilewright_abi::pages::{SharedLaunch, Writes};
use tilewright_interpreter::{Captured, Finding, Mistake, Run, SourceLine, Watch};
use tilewright_ir::CallStack;
use tilewright_ir::ops::Entry;
use tilewright_simulator::{Counters, Host, Options, Program};

pub use self::arrays::Array;
use self::progress::Progress;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Checks {
    /// Reports mistakes as warnings
    #[default]
    Warn,
    /// Reports them as errors
    Strict,
    /// Does not look for them
    Off,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Find {
    /// The parts of an output that no block writes
    Unwritten,
    /// The ops that make a NaN or an infinity
    Nan,
}

pub struct Simulation<'a> {
    pub program: &'a Program,
    pub ptx: &'a str,
    pub launch: SharedLaunch,
    pub options: Options,
    pub host: Host,
}

pub struct Job<'a> {
    pub entry: &'a str,
    /// The tile program, if there is one, and its launch. Stored pointers differ between the two devices.
    pub source: Option<(Source<'a>, SharedLaunch)>,
    /// Without one, the interpreter's results count.
    pub simulation: Option<Simulation<'a>>,
    pub arrays: &'a [Array],
    pub checks: Checks,
    pub find: &'a [Find],
    pub capture: Option<SourceLine>,
}

pub struct Fault {
    pub stack: CallStack,
    pub message: String,
}

#[derive(Default)]
pub struct Outcome {
    /// For each buffer.
    pub writes: Vec<Writes>,
    pub printed: String,
    pub counters: Option<Counters>,
    pub findings: Vec<Finding>,
    pub captured: Vec<Captured>,
    pub fault: Option<Fault>,
}

impl Job<'_> {
    pub fn run(&self) -> Outcome {
        let needs_interpreter = self.checks != Checks::Off || !self.find.is_empty() || self.capture.is_some();
        let source = self.source.as_ref().filter(|_| needs_interpreter || self.simulation.is_none());
        let launches = source.map(|(_, launch)| launch).into_iter().chain(self.simulation.iter().map(|it| &it.launch));
        let progress = &Progress::new(self.entry, launches.map(SharedLaunch::block_count).collect());
        let (simulated, interpreted) = std::thread::scope(|scope| {
            let simulated = self.simulation.as_ref().map(|it| scope.spawn(|| it.run(self.entry, progress)));
            let interpreted =
                source.map(|(source, launch)| self.interpret(*source, launch, needs_interpreter, progress));
            (simulated.map(|thread| thread.join().expect("the simulator does not panic")), interpreted)
        });
        match simulated {
            None => interpreted.unwrap_or_default(),
            Some(simulated) => self.combine(simulated, interpreted.unwrap_or_default()),
        }
    }

    fn interpret(&self, source: Source, launch: &SharedLaunch, is_watched: bool, progress: &Progress) -> Outcome {
        let _span = tracing::info_span!("interpret").entered();
        let watch = Watch {
            mistakes: self.checks != Checks::Off,
            non_finite: self.find.contains(&Find::Nan),
            capture: self.capture.clone(),
            describe: &|buffer, offset| arrays::describe(self.arrays, buffer, offset),
        };
        let outcome = tilewright::internal::with_entry(source, self.entry, |entry| {
            let watch = Some(&watch).filter(|_| is_watched);
            let Run { writes, printed, mut observations, outcome } =
                tilewright_interpreter::run_shared(entry, launch, watch, &|| progress.advance());
            if self.find.contains(&Find::Unwritten) && outcome.is_ok() {
                observations.findings.extend(arrays::unwritten(self.arrays, &writes, &observations.writers));
            }
            let fault = outcome.err().map(|error| Fault { stack: error.loc.call_stack(), message: error.message });
            let (findings, captured) = (observations.findings, observations.captured);
            Ok(Outcome { writes, printed, counters: None, findings, captured, fault })
        });
        outcome.unwrap_or_else(|error| {
            let stack = CallStack(Vec::from_iter(error.position));
            Outcome { fault: Some(Fault { stack, message: error.message }), ..Outcome::default() }
        })
    }

    /// The simulator's results count. What stops only the interpreter is a finding, since the kernel runs without it.
    fn combine(&self, mut simulated: Outcome, interpreted: Outcome) -> Outcome {
        (simulated.findings, simulated.captured) = (interpreted.findings, interpreted.captured);
        match (&mut simulated.fault, interpreted.fault) {
            (Some(fault), Some(same)) if same_line(fault.stack.0.first(), same.stack.0.first()) => {
                fault.stack = same.stack
            }
            (Some(fault), _) => self.add_call_sites(&mut fault.stack),
            (None, Some(Fault { stack, message })) => {
                let message = format!("the checks ended early, because the interpreter faults here {message}");
                simulated.findings.push(Finding { mistake: Mistake::Fault, stack, message });
            }
            (None, None) => {}
        }
        simulated
    }

    /// PTX has only the innermost position. The call sites that all ops at that position share are certain.
    fn add_call_sites(&self, stack: &mut CallStack) {
        let (Some((source, _)), Some(position)) = (&self.source, stack.0.first().cloned()) else { return };
        let common = |entry: Entry| {
            let stacks = entry.walk().into_iter().map(|op| op.loc().call_stack().0);
            let shared_start = |one: Vec<Position>, other: Vec<Position>| {
                one.into_iter().zip(other).map_while(|(ours, theirs)| (ours == theirs).then_some(ours)).collect()
            };
            Ok(stacks.filter(|other| other.first() == Some(&position)).reduce(shared_start))
        };
        if let Ok(Some(common)) = tilewright::internal::with_entry(*source, self.entry, common) {
            stack.0 = common;
        }
    }
}

fn same_line(one: Option<&Position>, other: Option<&Position>) -> bool {
    one.zip(other).is_some_and(|(one, other)| (&one.file, one.line) == (&other.file, other.line))
}

impl Simulation<'_> {
    fn run(&self, entry: &str, progress: &Progress) -> Outcome {
        let _span = tracing::info_span!("simulate").entered();
        let settings = (&self.options, &self.host);
        match self.program.run_shared(entry, &self.launch, settings, &|| progress.advance()) {
            (writes, Ok(report)) => {
                Outcome { writes, printed: report.printed, counters: Some(report.counters), ..Outcome::default() }
            }
            (_, Err(mut error)) => {
                let printed = std::mem::take(&mut error.printed);
                Outcome { printed, fault: Some(Fault::of_simulator(self.ptx, error)), ..Outcome::default() }
            }
        }
    }
}

impl Fault {
    /// Quotes the fault's instruction.
    pub fn of_simulator(ptx: &str, mut error: tilewright_simulator::Error) -> Self {
        let position = error.location.take().map(|at| Position { file: at.file, line: at.line, column: at.column });
        let instruction = error.ptx_line.and_then(|line| ptx.lines().nth(line.checked_sub(1)? as usize));
        let instruction = instruction.map(|text| format!("\n  PTX | {:.400}", text.trim())).unwrap_or_default();
        Self { stack: CallStack(Vec::from_iter(position)), message: format!("{error}{instruction}") }
    }
}

/// How Tilewright's own kernels are launched.
pub fn own_host() -> Host {
    let mut host = Host::default();
    host.checks_tcgen05_fences = true;
    host
}

/// Puts the chosen blocks in the grid's order, each once, or says which is outside the grid.
pub fn chosen_blocks(grid: [u32; 3], mut blocks: Vec<[u32; 3]>) -> anyhow::Result<Vec<[u32; 3]>> {
    if let Some(block) = blocks.iter().find(|block| block.iter().zip(grid).any(|(&at, size)| at >= size)) {
        anyhow::bail!("block {block:?} is outside the grid {grid:?}");
    }
    blocks.sort_by_key(|&[x, y, z]| [z, y, x]);
    blocks.dedup();
    Ok(blocks)
}
