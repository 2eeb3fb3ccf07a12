//! The three places where a kernel can run.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tilewright::{Arch, Launch, Output, Signature};
use tilewright_ir::hints::Hint;
use tilewright_lowering::decision::{Outcome, Verdict};
use tilewright_runtime::{Gpu, Module};

use super::arguments::Bound;
use super::simulate::{self, Code};
use super::{Command, host, tuning};
use crate::files::{self, Input};
use crate::report::messageln;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Choice {
    /// The GPU
    Cuda,
    /// The PTX simulator, which also looks for races, missing waits and bad addresses
    Sim,
    /// The tile interpreter, which compiles nothing
    Interp,
}

pub enum Device {
    Cuda(Gpu),
    Simulator,
    Interpreter,
}

/// One entry, ready for a device.
pub struct Kernel<'a> {
    pub input: &'a Input,
    /// PTX for the simulator, and anything that the driver loads for a GPU.
    pub code: Vec<u8>,
    pub signature: &'a Signature,
    /// Whether the input is a tile program.
    pub has_source: bool,
}

impl Kernel<'_> {
    /// The threads of one CTA, if the code is PTX.
    fn threads(&self) -> Option<u32> {
        let (_, entry) = str::from_utf8(&self.code).ok()?.split_once(&format!(".entry {}(", self.signature.name))?;
        entry.split_once(".reqntid ")?.1.split([',', '\n']).next()?.trim().parse().ok()
    }
}

pub const GPU_TIMEOUT: Duration = Duration::from_secs(60);

impl Device {
    /// With no choice made, a missing GPU means the simulator; a broken one is an error.
    pub fn open(choice: Option<Choice>, ordinal: usize) -> Result<Self> {
        match choice {
            Some(Choice::Sim) => Ok(Self::Simulator),
            Some(Choice::Interp) => Ok(Self::Interpreter),
            Some(Choice::Cuda) | None => match Gpu::open_at(ordinal) {
                Err(tilewright_runtime::Error::NoGpu(_)) if choice.is_none() => Ok(Self::Simulator),
                gpu => Ok(Self::Cuda(gpu.context("cannot run on cuda (`--device sim` needs no GPU)")?)),
            },
        }
    }

    /// The wanted architecture if this device can run it, or else the device's own.
    pub fn arch(&self, wanted: Option<Arch>) -> Result<Arch> {
        let Self::Cuda(gpu) = self else { return Ok(wanted.unwrap_or_default()) };
        let (name, capability) = (gpu.name(), gpu.capability());
        let arch = wanted.or(Arch::for_capability(capability));
        let arch = arch.with_context(|| format!("the {name} (sm_{capability}) is older than Tilewright's targets"))?;
        ensure!(arch.runs_on(capability), "code for {arch} does not run on the {name} (sm_{capability})");
        Ok(arch)
    }

    /// Whether the code has clusters of 16 or is for a chip with more shared memory, and this GPU has no room for it.
    pub fn has_no_room_for(&self, output: &Output) -> bool {
        let Self::Cuda(gpu) = self else { return false };
        let is_refused = |module: Module| output.signatures.iter().any(|kernel| module.function_with(kernel).is_err());
        let large_cluster = Outcome::Hint { hint: Hint::NumCtaInCga, value: 16, verdict: Verdict::Honoured };
        let is_for_other_chip = |arch: &Arch| Some(*arch) != Arch::for_capability(gpu.capability());
        output.decisions.iter().any(|(arch, decision)| decision.outcome == large_cluster || is_for_other_chip(arch))
            && gpu.load(&output.bytes).is_ok_and(is_refused)
    }

    pub fn run(&self, kernel: &Kernel, launch: &mut Launch, arrays: &[Bound], command: &Command) -> Result<()> {
        let Kernel { input, ref code, signature, has_source } = *kernel;
        if let Self::Cuda(gpu) = self {
            if command.occupancy {
                let threads = kernel.threads().context("--occupancy needs a program or its PTX, not a fatbin")?;
                let blocks = gpu.load(code)?.function_with(signature)?.blocks_per_sm(threads)?;
                files::print(format!("{}: {blocks} CTAs fit on an SM\n", signature.name).as_bytes())?;
            }
            if command.timing.is_on() {
                return tuning::run(gpu, kernel, launch, command);
            }
            let (module, timeout) = (gpu.load(code)?, command.timeout.unwrap_or(GPU_TIMEOUT));
            // SAFETY: running the user's kernel on the user's arguments is this tool's purpose. As with any program
            // that they start, they answer for its accesses.
            #[allow(unsafe_code)]
            return Ok(unsafe { module.run_unchecked(signature, launch, timeout) }?);
        }
        let text = String::from_utf8_lossy(code);
        let program = matches!(self, Self::Simulator).then(|| simulate::parse(input, &text)).transpose()?;
        let ptx = program.as_ref().map(|program| (&*text, program, host::own_host()));
        simulate::run(Code { input, entry: &signature.name, has_source, ptx }, launch, arrays, command)
    }
}

/// Ends the process after `limit`, unless the result has been dropped by then.
pub fn watchdog(kernel: String, limit: Duration) -> impl Sized {
    let (alive, dropped) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || {
        if dropped.recv_timeout(limit) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
            messageln!("error: `{kernel}` did not finish in {limit:?}");
            std::process::exit(1);
        }
    });
    alive
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cuda(gpu) => write!(f, "cuda ({})", gpu.name()),
            Self::Simulator => f.write_str("sim"),
            Self::Interpreter => f.write_str("interp"),
        }
    }
}
