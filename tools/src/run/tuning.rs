//! `--tune` and `--bench`.
#![allow(unsafe_code)]

use std::env;
use std::io::{IsTerminal, stderr};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tilewright::tune::{Candidate, Progress, Search, Timing, TuneError, Tuning, Verdict};
use tilewright::{Cache, HintOverride, Kernel, Launch};
use tilewright_runtime::{Bench, Gpu};

use super::Command;
use super::device::{self, GPU_TIMEOUT};
use crate::files::{self, Input};
use crate::report::{message, messageln};

const BENCH_BUDGET: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(id = "timing")]
#[command(next_help_heading = "Timing and tuning (cuda)")]
pub struct Options {
    /// Also prints the kernel's median time with a flushed L2, and its bandwidth
    #[arg(long)]
    bench: bool,
    /// Searches for the fastest hints and variant, prints a table, and runs the winner
    #[arg(long, group = "search", conflicts_with_all = ["arch", "format"])]
    pub tune: bool,
    /// Values to search for one hint, in place of the default search. Every combination is tried
    #[arg(long = "try", value_name = "KEY=V1,V2", requires = "search", value_parser = axis)]
    axes: Vec<Axis>,
    /// Another program to search, with the same entry and parameters, and its own grid
    #[arg(long = "variant", value_name = "FILE@X[,Y[,Z]]", requires = "search", value_parser = variant)]
    variants: Vec<(PathBuf, [u32; 3])>,
    /// How far a candidate's floats may be from the unhinted kernel's, relatively [default: by type]
    #[arg(long, value_name = "T", requires = "tune", value_parser = super::tolerance)]
    tune_tolerance: Option<f64>,
    /// Searches again, even if a result is saved
    #[arg(long, requires = "tune")]
    retune: bool,
}

#[derive(Clone)]
struct Axis(Vec<HintOverride>);

fn axis(text: &str) -> Result<Axis, String> {
    let (key, values) = text.split_once('=').ok_or("expected KEY=V1,V2")?;
    values.split(',').map(|value| format!("{key}={value}").parse()).collect::<Result<_, _>>().map(Axis)
}

fn variant(text: &str) -> Result<(PathBuf, [u32; 3])> {
    let (file, grid) = text.rsplit_once('@').context("expected FILE@GRID, such as wide.mlir@32,16")?;
    Ok((file.into(), super::grid(grid)?))
}

impl Options {
    pub fn is_on(&self) -> bool {
        self.bench || self.tune
    }

    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.variants.iter().map(|(path, _)| path)
    }
}

/// The search that the command line asks for.
pub fn search<'a>(input: &Input, entry: &str, launch: &'a Launch, command: &Command) -> Result<Search<'a>> {
    let kernel = |input: &Input| Kernel::new(input.source(), entry).replace_hints(&command.hints);
    let mut search = Search::new(kernel(input), launch);
    for (path, grid) in &command.timing.variants {
        search.variants.push(Candidate { kernel: kernel(&Input::read(path)?), grid: *grid });
    }
    if !command.timing.axes.is_empty() {
        search.axes = command.timing.axes.iter().map(|axis| axis.0.clone()).collect();
    }
    Ok(search)
}

/// Searches, prints the table, and gives the winner.
fn tune(gpu: &Gpu, input: &Input, entry: &str, launch: &Launch, command: &Command) -> Result<Candidate> {
    let (options, start) = (&command.timing, Instant::now());
    let mut search = search(input, entry, launch, command)?;
    (search.tolerance, search.reuse) = (options.tune_tolerance, !options.retune);
    search.timeout = command.timeout.unwrap_or(search.timeout);
    // SAFETY: the user named these kernels and their arguments, and answers for their accesses.
    let outcome = unsafe { search.run_unchecked(gpu, &Cache::default(), show) };
    if stderr().is_terminal() {
        message!("{CLEAR_LINE}");
    }
    let can_read_again = options.inputs().chain([&command.file]).all(|path| path.is_file());
    match outcome {
        Ok(mut tuning) => {
            files::print(table(&tuning, start.elapsed()).as_bytes())?;
            Ok(tuning.candidates.swap_remove(tuning.winner).0)
        }
        Err(lost @ TuneError::Lost { is_recorded: true, .. }) if can_read_again => restart(&lost),
        Err(TuneError::Compile(error)) => Err(input.error(error).into()),
        Err(error) => Err(error.into()),
    }
}

/// Only a new process gets the GPU back. What was compiled is in the cache.
fn restart(lost: &TuneError) -> Result<Candidate> {
    messageln!("warning: {lost}\nstarting again without that candidate");
    let mut words = env::args_os();
    let cause =
        std::process::Command::new(env::current_exe()?).arg0(words.next().unwrap_or_default()).args(words).exec();
    bail!("cannot start again: {cause}")
}

const CLEAR_LINE: &str = "\r\x1b[K";

/// A terminal gets one line that changes, and a log the end of each step.
fn show(progress: Progress) {
    let (text, is_milestone) = match progress {
        Progress::Compiled { done, total } => (format!("compiled {done} of {total} candidates"), done == total),
        Progress::Checked { done, total } => (format!("checked {done} of {total} distinct kernels"), done == total),
        Progress::Timed { runs, contenders } => {
            (format!("timed {runs} rounds: {contenders} still in the race"), runs >= 8 && runs.is_power_of_two())
        }
        _ => return,
    };
    if stderr().is_terminal() {
        message!("{CLEAR_LINE}{text}");
    } else if is_milestone {
        messageln!("{text}");
    }
}

fn table(tuning: &Tuning, elapsed: Duration) -> String {
    let mut rows: Vec<_> = tuning.candidates.iter().enumerate().collect();
    rows.sort_by_key(|&(index, (_, verdict))| match verdict {
        _ if index == tuning.winner => (0, Duration::ZERO),
        Verdict::Timed(timing) => (0, timing.median),
        Verdict::SameAs(_) => (1, Duration::ZERO),
        _ => (2, Duration::ZERO),
    });
    let row = |(index, (candidate, verdict)): (usize, &(Candidate, Verdict))| match verdict {
        Verdict::Timed(Timing { median, runs, .. }) => {
            format!("{index:>3} {median:>10.2?} {runs:>4} runs  {candidate}\n")
        }
        Verdict::SameAs(first) => format!("{index:>3} {:>20}  {candidate}\n", format!("same code as {first}")),
        Verdict::Failed(cause) => format!("{index:>3} {:>20}  {candidate}: {cause}\n", "failed"),
        _ => String::new(),
    };
    let origin = if tuning.is_reused { "saved earlier".into() } else { format!("found in {elapsed:.1?}") };
    let doubt = if tuning.is_clear { "" } else { ", too close to call" };
    let rows: String = rows.into_iter().map(row).collect();
    format!("{rows}winner ({origin}{doubt}): {}\n", tuning.candidates[tuning.winner].0)
}

/// Runs the kernel, or the winner of its search, and times it if asked to.
pub fn run(gpu: &Gpu, kernel: &device::Kernel, launch: &mut Launch, command: &Command) -> Result<()> {
    let function = &if command.timing.tune {
        let winner = tune(gpu, kernel.input, &kernel.signature.name, launch, command)?;
        launch.grid = winner.grid;
        winner.kernel.load(gpu, &Cache::default()).map_err(|error| kernel.input.error(error))?
    } else {
        gpu.load(&kernel.code)?.function_with(kernel.signature)?
    };
    // SAFETY: the user named this kernel and its arguments, and answers for its accesses.
    let mut bench = unsafe { Bench::new_unchecked(gpu, launch, command.timeout.unwrap_or(GPU_TIMEOUT)) }?;
    let buffers = bench.run(function, launch.grid)?.to_vec();
    if command.timing.bench {
        let Timing { median, low, high, runs, .. } = Timing::measure(&mut bench, function, launch.grid, BENCH_BUDGET)?;
        let bytes: usize = buffers.iter().map(Vec::len).sum();
        let (name, rate) = (&function.signature().name, bytes as f64 / median.as_secs_f64() / 1e9);
        let times = format!("{median:.2?} ({low:.2?} to {high:.2?}, {runs} runs)");
        files::print(format!("{name}: {times}, {rate:.1} GB/s over the arrays' {bytes} bytes\n").as_bytes())?;
    }
    launch.buffers = buffers;
    Ok(())
}
