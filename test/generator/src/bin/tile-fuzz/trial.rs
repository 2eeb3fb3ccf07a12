//! One program on one architecture, from generation to verdict.

use std::cell::OnceCell;
use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tilewright::{Emit, Launch, Options, Signature};
use tilewright_generator::{Case, ENTRY, Recipe, generate};
use tilewright_runtime::Gpu;

use crate::export;

const GPU_TIMEOUT: Duration = Duration::from_secs(5);
/// Far more warp instructions than any generated program needs.
const STEP_LIMIT: u64 = 100_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Device {
    /// The PTX simulator, with its checks on
    Sim,
    /// The GPU
    Cuda,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    pub recipe: Recipe,
    pub arch: String,
    pub device: Device,
    pub assembles: bool,
    /// Where to export the program if it passes.
    pub export: Option<PathBuf>,
}

impl Trial {
    /// Whether it compiles as for cuTile's launchers. The script that replays exported programs launches as they do.
    pub fn is_portable(&self) -> bool {
        self.export.is_some() || self.recipe.seed % 2 == 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    /// The program is invalid, which is the generator's fault.
    Generate,
    Compile,
    Assemble,
    Run,
    Compare,
    Crash,
    Hang,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub stage: Stage,
    /// The part of the message that failures with one cause share.
    pub gist: String,
    pub message: String,
}

/// What only some programs make the compiler emit, and how it shows in PTX.
pub const FEATURES: [(&str, &str); 14] = [
    ("wgmma", "wgmma.mma_async"),
    ("tcgen05", "tcgen05.mma"),
    ("a pair of CTAs", "tcgen05.mma.cta_group::2"),
    ("block scales", ".block_scale"),
    ("TMA", "cp.async.bulk.tensor"),
    ("a cluster", ".reqnctapercluster"),
    ("distributed shared memory", "ld.shared::cluster"),
    ("multicast", "multicast::cluster"),
    ("a TMA reduction", "cp.reduce.async.bulk"),
    ("a vector atomic", "global.add.v"),
    ("f64 tensor cores", "row.col.f64"),
    ("redux.sync", "redux.sync"),
    ("a TMA prefetch", "cp.async.bulk.prefetch.tensor"),
    ("division in batches", "rcp.approx.ftz.f32"),
];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Success {
    /// Spent compiling, and running on the device.
    pub seconds: [f64; 2],
    /// Which of [`FEATURES`] the code has.
    pub features: [bool; FEATURES.len()],
}

pub type Verdict = Result<Success, Failure>;

impl Failure {
    /// `cause` is the message without its place. Numbers and type parameters in it are taken for incidental.
    pub fn new(stage: Stage, cause: &str, message: impl fmt::Display) -> Self {
        let line = cause.lines().next().unwrap_or_default();
        let words = line
            .split_whitespace()
            .take(24)
            .map(|word| if word.contains(|c: char| c.is_ascii_digit()) { "_" } else { word });
        let mut words: Vec<_> = words.collect();
        words.dedup();
        Self { stage, gist: words.join(" "), message: message.to_string() }
    }

    pub fn group(&self) -> (Stage, String) {
        (self.stage, self.gist.clone())
    }
}

fn at(stage: Stage) -> impl Fn(tilewright::Diagnostic) -> Failure {
    move |error| Failure::new(stage, &error.message, &error)
}

/// What a worker keeps from one trial to the next.
#[derive(Default)]
pub struct Bench {
    gpu: OnceCell<Result<Gpu, tilewright_runtime::Error>>,
}

impl Bench {
    pub fn attempt(&self, trial: &Trial) -> anyhow::Result<Verdict> {
        let mut options = Options::default();
        options.arch = trial.arch.parse().map_err(anyhow::Error::msg)?;
        options.line_info = trial.device == Device::Sim;
        let is_portable = trial.is_portable();
        (options.large_clusters, options.dynamic_shared) = (!is_portable, !is_portable);
        let case = generate(&trial.recipe);
        let passed = match self.check(trial, &case, &options) {
            Ok(passed) => passed,
            Err(failure) => return Ok(Err(failure)),
        };
        if let Some(path) = &trial.export {
            export::write_case(path, trial, &case, &passed)?;
        }
        Ok(Ok(Success { seconds: passed.seconds, features: FEATURES.map(|(_, mark)| passed.ptx.contains(mark)) }))
    }

    fn check(&self, trial: &Trial, case: &Case, options: &Options) -> Result<Passed, Failure> {
        let (expected, printed) = case.expected().map_err(at(Stage::Generate))?;
        let start = Instant::now();
        let output = tilewright::compile(case.source(), Emit::Ptx, options).map_err(at(Stage::Compile))?;
        let (ptx, compiling) = (String::from_utf8_lossy(&output.bytes).into_owned(), start.elapsed());
        if trial.assembles {
            let cause = |message: &str| message.rsplit_once("error").map_or(message, |parts| parts.1).to_string();
            tilewright::assemble(&ptx, options)
                .map_err(|error| Failure::new(Stage::Assemble, &cause(&error.message), &error))?;
        }
        let (start, mut launch) = (Instant::now(), case.launch.clone());
        let found = match trial.device {
            Device::Sim => Some(simulate(&ptx, &mut launch, trial.recipe.seed)?),
            Device::Cuda => self.launch(&ptx, &output.signatures[0], &mut launch).map(|()| None)?,
        };
        let running = start.elapsed();
        if let Some(difference) = case.difference(&launch.buffers, &expected) {
            return Err(Failure::new(Stage::Compare, "wrong result", difference));
        }
        if let Some(found) = found.filter(|found| *found != printed) {
            return Err(Failure::new(Stage::Compare, "wrong output", format!("printed {found:?}, not {printed:?}")));
        }
        Ok(Passed { ptx, expected, seconds: [compiling, running].map(|time| time.as_secs_f64()) })
    }

    fn launch(&self, ptx: &str, signature: &Signature, launch: &mut Launch) -> Result<(), Failure> {
        let gpu = self.gpu.get_or_init(Gpu::open).as_ref().map_err(Clone::clone);
        let module = gpu.and_then(|gpu| gpu.load(ptx.as_bytes()));
        // SAFETY: the interpreter has run this launch and found every access in bounds. A miscompiled kernel could
        // still stray, which is why trials run in a worker process.
        #[allow(unsafe_code)]
        let outcome = module.and_then(|module| unsafe { module.run_unchecked(signature, launch, GPU_TIMEOUT) });
        outcome.map_err(|error| Failure::new(Stage::Run, &error.to_string(), error))
    }
}

pub struct Passed {
    pub ptx: String,
    pub expected: Vec<Vec<u8>>,
    seconds: [f64; 2],
}

/// Gives what the kernel printed.
fn simulate(ptx: &str, launch: &mut Launch, seed: u64) -> Result<String, Failure> {
    let options = tilewright_simulator::Options { seed, step_limit: STEP_LIMIT, ..Default::default() };
    let report = tilewright_simulator::Program::parse(ptx).and_then(|program| program.run(ENTRY, launch, &options));
    let failure = |error: tilewright_simulator::Error| {
        Failure::new(Stage::Run, &format!("{}: {}", error.kind, error.message), error)
    };
    report.map(|report| report.printed).map_err(failure)
}
