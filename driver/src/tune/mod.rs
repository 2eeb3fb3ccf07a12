//! The autotuner: compile every candidate, drop the duplicates and the wrong ones, and race the rest.

mod compare;
mod race;
mod record;
mod trial;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tilewright_runtime::Gpu;

pub use self::race::Timing;
use self::record::Record;
use self::trial::Trial;
use crate::kernel::arch_of;
use crate::{Cache, Diagnostic, HintOverride, Kernel, Launch};

/// A kernel, and the grid to launch it with.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub kernel: Kernel,
    pub grid: [u32; 3],
}

/// What to search. Start from [`Search::new`], and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Search<'a> {
    kernel: Kernel,
    launch: &'a Launch,
    /// Other programs that compute the same from the same arguments, such as other tile sizes.
    pub variants: Vec<Candidate>,
    /// Each axis lists alternatives. The kernel and each variant are tried as they are, and with every choice of one
    /// hint from each axis.
    pub axes: Vec<Vec<HintOverride>>,
    /// A float may differ from the unhinted kernel's `v` by this times `|v|` plus its array's root mean square. The
    /// default depends on the type. Integers must be equal.
    pub tolerance: Option<f64>,
    /// For one run of one candidate. The default is 10 s.
    pub timeout: Duration,
    /// Timing stops after the round in which this has passed, clear winner or not. The default is 3 s.
    pub budget: Duration,
    /// Whether an earlier search's result may stand in. The default is true.
    pub reuse: bool,
}

/// What became of a candidate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Verdict {
    Timed(Timing),
    /// It has the code and the grid of the earlier candidate with this index.
    SameAs(usize),
    /// It did not compile, load or run, or its output was wrong.
    Failed(String),
}

/// The result of a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuning {
    /// The first is the unhinted kernel.
    pub candidates: Vec<(Candidate, Verdict)>,
    /// An index into `candidates`.
    pub winner: usize,
    /// Whether the timings rule out that another candidate is more than 1% faster.
    pub is_clear: bool,
    /// Whether this is an earlier search's result.
    pub is_reused: bool,
}

/// How far a search has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    Compiled { done: usize, total: usize },
    Checked { done: usize, total: usize },
    Timed { runs: usize, contenders: usize },
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TuneError {
    /// The unhinted kernel did not compile or load.
    #[error(transparent)]
    Compile(#[from] Diagnostic),
    /// The unhinted kernel did not run, or the GPU failed.
    #[error(transparent)]
    Run(#[from] tilewright_runtime::Error),
    /// A candidate faulted or hung, after which CUDA refuses all work from this process. If `is_recorded`, the same
    /// search in a new process skips that candidate.
    #[error("{candidate}: {cause}")]
    Lost { candidate: String, cause: tilewright_runtime::Error, is_recorded: bool },
}

const DEFAULT_AXES: [&[&str]; 4] = [
    &["num_cta_in_cga=1", "num_cta_in_cga=2"],
    &["occupancy=1", "occupancy=2", "occupancy=4"],
    &["num_worker_warps_per_cta=4", "num_worker_warps_per_cta=8"],
    &["latency=2", "latency=5", "latency=8"],
];

impl<'a> Search<'a> {
    /// Searches cluster sizes 1 and 2, occupancies 1, 2 and 4, warps 4 and 8, and latencies 2, 5 and 8. Candidates run on
    /// copies of the launch's buffers.
    pub fn new(kernel: Kernel, launch: &'a Launch) -> Self {
        let axes = DEFAULT_AXES.map(|axis| axis.iter().map(|hint| hint.parse().expect("a valid hint")).collect());
        let (timeout, budget) = (Duration::from_secs(10), Duration::from_secs(3));
        Self { kernel, launch, variants: Vec::new(), axes: axes.into(), tolerance: None, timeout, budget, reuse: true }
    }

    /// As [`Search::run_unchecked`], whose safety conditions apply here too.
    #[deprecated(note = "a kernel can write outside its buffers: use the unsafe `run_unchecked`")]
    #[allow(unsafe_code)]
    pub fn run(&self, gpu: &Gpu, cache: &Cache, progress: impl Fn(Progress) + Sync) -> Result<Tuning, TuneError> {
        // SAFETY: not guaranteed, which is why this is deprecated. Its documentation passes the conditions on.
        unsafe { self.run_unchecked(gpu, cache, progress) }
    }

    /// Finds the fastest candidate whose output agrees with the unhinted kernel's, and saves the result in the cache.
    ///
    /// # Safety
    /// The kernel and every variant must stay inside the launch's buffers, as for
    /// [`Stream::launch_unchecked`](tilewright_runtime::Stream::launch_unchecked).
    #[allow(unsafe_code)]
    pub unsafe fn run_unchecked(
        &self,
        gpu: &Gpu,
        cache: &Cache,
        progress: impl Fn(Progress) + Sync,
    ) -> Result<Tuning, TuneError> {
        let _span = tracing::info_span!("tune").entered();
        let (arch, candidates) = (arch_of(gpu)?, self.candidates());
        let key = record::key(self, &candidates, gpu, arch);
        let mut record = Record::read(cache, key);
        let mut saved = record.result.take();
        // A search that was cut short leaves no result, and keeps its list of what to avoid.
        if saved.take_if(|_| !self.reuse).is_some() {
            record.fatal.clear();
        }
        let is_reused = saved.is_some();
        let result = match saved {
            Some(result) => result,
            None => {
                let trial = Trial { search: self, candidates: &candidates, gpu, arch, cache, progress: &progress };
                // SAFETY: the caller answers for the programs, and hints do not change what a program accesses.
                unsafe { trial.run(record) }?
            }
        };
        let candidates = candidates.into_iter().zip(result.verdicts).collect();
        Ok(Tuning { candidates, winner: result.winner, is_clear: result.is_clear, is_reused })
    }

    /// Internal to Tilewright: all that the search would try.
    #[doc(hidden)]
    pub fn candidates(&self) -> Vec<Candidate> {
        let choices = self.axes.iter().filter(|axis| !axis.is_empty()).fold(vec![Vec::new()], |choices, axis| {
            choices.iter().flat_map(|choice| axis.iter().map(move |&hint| [choice, &[hint][..]].concat())).collect()
        });
        let own = Candidate { kernel: self.kernel.clone(), grid: self.launch.grid };
        let mut candidates = vec![Candidate { kernel: self.kernel.unhinted(), ..own }];
        for Candidate { kernel, grid } in [&own].into_iter().chain(&self.variants) {
            let hinted = choices.iter().filter(|choice| !choice.is_empty()).map(|choice| kernel.replace_hints(choice));
            candidates
                .extend([kernel.clone()].into_iter().chain(hinted).map(|kernel| Candidate { kernel, grid: *grid }));
        }
        candidates
    }
}

impl std::fmt::Display for Candidate {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [x, y, z] = self.grid;
        write!(f, "{} --grid {x},{y},{z}", self.kernel.label())
    }
}
