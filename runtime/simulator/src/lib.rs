//! Runs PTX without a GPU, and reports races, missing waits and fences, bad addresses and deadlocks.
//!
//! `ptx` parses the text, `decode` gives each opcode its meaning, `machine` executes warps, and `order` tracks which
//! accesses happen before which. Fragment maps, descriptors and swizzles follow the PTX manual and share no code
//! with the compiler.

mod counters;
mod decode;
mod error;
mod host;
mod lanes;
mod machine;
mod number;
mod order;
mod ptx;

pub use counters::Counters;
pub use error::{Error, ErrorKind, SourceLocation};
pub use host::{Entry, Host, TensorMap};
use tilewright_abi::Launch;
use tilewright_abi::pages::{SharedLaunch, Writes};

/// A parsed PTX module.
pub struct Program(ptx::Module);

impl Program {
    /// Parses a module. An instruction or modifier that the simulator does not know is an error.
    pub fn parse(ptx: &str) -> Result<Self, Error> {
        ptx::parse(ptx).map(Self)
    }

    /// Runs the kernel `entry`, and updates the launch's buffers in place. The first fault ends the run.
    pub fn run(&self, entry: &str, launch: &mut Launch, options: &Options) -> Result<Report, Error> {
        self.run_with(entry, launch, options, &Host { checks_tcgen05_fences: true, ..Host::default() })
    }

    /// The same for an ordinary CUDA launch, as the kernels of other compilers need.
    pub fn run_with(&self, entry: &str, launch: &mut Launch, options: &Options, host: &Host) -> Result<Report, Error> {
        SharedLaunch::lend(launch, |launch| {
            machine::Job { module: &self.0, entry, launch: &launch, options, host, on_block: &|| {} }.run_whole()
        })
    }

    /// Internal to Tilewright: the same on every core, giving what was written to each buffer. `on_block` hears of each
    /// block of the grid that has finished.
    #[doc(hidden)]
    pub fn run_shared(
        &self,
        entry: &str,
        launch: &SharedLaunch,
        (options, host): (&Options, &Host),
        on_block: &(dyn Fn() + Sync),
    ) -> (Vec<Writes>, Result<Report, Error>) {
        machine::Job { module: &self.0, entry, launch, options, host, on_block }.run_in_batches()
    }

    /// The module's kernels.
    pub fn entries(&self) -> Vec<Entry> {
        let describe = |entry: &ptx::Function| Entry {
            name: entry.name.clone(),
            parameter_bytes: entry
                .parameters
                .iter()
                .map(|&index| self.0.variables[index as usize].size as usize)
                .collect(),
        };
        self.0.entries().map(describe).collect()
    }
}

/// Internal to Tilewright: the address that a kernel sees for the start of one of a launch's buffers.
#[doc(hidden)]
pub fn buffer_address(buffer: usize) -> u64 {
    machine::Memory::region_address(buffer)
}

/// How to run a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// Chooses the order of warps and the moments when asynchronous copies land.
    pub seed: u64,
    /// Looks for races, uninitialised reads, and missing waits and fences. Other faults are always reported.
    pub checks: bool,
    /// The size of the kernel's `.extern .shared` array.
    pub dynamic_shared_bytes: u32,
    /// The number of warp instructions after which the run is given up.
    pub step_limit: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: 0, checks: true, dynamic_shared_bytes: 0, step_limit: 2_000_000_000 }
    }
}

/// What a finished run leaves besides its buffers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    pub counters: Counters,
    /// The kernel's `printf` output.
    pub printed: String,
}
