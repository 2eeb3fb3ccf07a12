//! Runs a launch on one simulated GPU, or in batches on all cores.
//!
//! A batch is a stretch of the grid with a GPU of its own, which sees the buffers as they were at the launch. That is a
//! legal execution unless blocks communicate, which takes an atomic or another strong access. At the first of those, the
//! batches are thrown away and the whole grid runs on one GPU. The batches depend on the grid alone, and are merged in
//! order, so a seed gives the same run on any number of cores.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use fastrand::Rng;
use tilewright_abi::pages::{SharedLaunch, Writes};

use super::kernel::Kernel;
use super::{Device, Scheduler, Spares};
use crate::ptx::Module;
use crate::{Error, Host, Options, Report};

/// With four, clusters still share a multiprocessor, and follow each other on one.
const LEAST_CLUSTERS_IN_A_BATCH: u64 = 4;
const MOST_BATCHES: u64 = 256;

pub struct Job<'a> {
    pub module: &'a Module,
    pub entry: &'a str,
    pub launch: &'a SharedLaunch,
    pub options: &'a Options,
    pub host: &'a Host,
    pub on_block: &'a (dyn Fn() + Sync),
}

/// What some batches have done.
#[derive(Default)]
struct Part {
    writes: Vec<Writes>,
    report: Report,
    fault: Option<Error>,
    /// Whether the fault only says that the batch cannot run apart from the others.
    communicates: bool,
}

/// The batches that have finished.
#[derive(Default)]
struct Merger {
    merged: Part,
    merged_count: u64,
    /// Those that must wait for an earlier one.
    early: BTreeMap<u64, Part>,
}

impl Job<'_> {
    pub fn run_whole(&self) -> (Vec<Writes>, Result<Report, Error>) {
        self.run_part(None, &mut Spares::default(), &|| false).finish()
    }

    pub fn run_in_batches(&self) -> (Vec<Writes>, Result<Report, Error>) {
        let clusters = Kernel::load(self).map_or(0, |(kernel, _)| kernel.cluster_count());
        let size = clusters.div_ceil(MOST_BATCHES).max(LEAST_CLUSTERS_IN_A_BATCH);
        let batches = clusters.div_ceil(size);
        if batches < 2 {
            return self.run_whole();
        }
        let (next, has_ended, merger) = (AtomicU64::new(0), AtomicBool::new(false), Mutex::new(Merger::default()));
        let work = || {
            let mut spares = Spares::default();
            for batch in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&batch| batch < batches) {
                let places = batch * size..clusters.min((batch + 1) * size);
                let part = self.run_part(Some(places), &mut spares, &|| has_ended.load(Relaxed));
                let mut merger = merger.lock().expect("no batch panics");
                merger.add(batch, part);
                if merger.merged.fault.is_some() {
                    return has_ended.store(true, Relaxed);
                }
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| (0..cores.min(batches as usize)).for_each(|_| _ = scope.spawn(work)));
        let all = merger.into_inner().expect("no batch panics").merged;
        if all.communicates { self.run_whole() } else { all.finish() }
    }

    fn run_part(&self, batch: Option<Range<u64>>, spares: &mut Spares, is_abandoned: &dyn Fn() -> bool) -> Part {
        let (kernel, mut memory) = match Kernel::load(self) {
            Ok(loaded) => loaded,
            Err(refusal) => return Part { fault: Some(refusal), ..Part::default() },
        };
        memory.is_isolated = batch.is_some();
        let waiting = batch.unwrap_or(0..kernel.cluster_count());
        let random = Rng::with_seed(self.options.seed.wrapping_add(waiting.start));
        let mut device = Device { memory, report: Report::default(), random, changed: false, maps: Default::default() };
        let on_cluster = &|| (0..kernel.grid_blocks_per_cluster()).for_each(|_| (self.on_block)());
        let residents = Vec::new();
        let outcome =
            Scheduler { kernel: &kernel, device: &mut device, residents, waiting, spares, on_cluster, is_abandoned }
                .run();
        let communicates = device.memory.has_tried_to_communicate;
        Part { writes: device.memory.into_writes(), report: device.report, fault: outcome.err(), communicates }
    }
}

impl Merger {
    fn add(&mut self, batch: u64, part: Part) {
        self.early.insert(batch, part);
        while self.merged.fault.is_none()
            && let Some(part) = self.early.remove(&self.merged_count)
        {
            self.merged.append(part);
            self.merged_count += 1;
        }
    }
}

impl Part {
    fn append(&mut self, later: Self) {
        self.writes.resize_with(later.writes.len(), Writes::default);
        self.writes.iter_mut().zip(later.writes).for_each(|(writes, more)| writes.merge(more));
        self.report.counters.add(later.report.counters);
        self.report.printed += &later.report.printed;
        (self.fault, self.communicates) = (later.fault, later.communicates);
    }

    fn finish(self) -> (Vec<Writes>, Result<Report, Error>) {
        match self.fault {
            None => (self.writes, Ok(self.report)),
            Some(fault) => (self.writes, Err(Error { printed: self.report.printed, ..fault })),
        }
    }
}
