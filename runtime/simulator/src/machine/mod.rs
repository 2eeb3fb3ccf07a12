//! Runs a grid: admits clusters, and gives their warps turns of seeded length.

mod access;
mod barrier;
mod cluster;
mod collective;
mod control;
mod copy;
mod descriptor;
mod execute;
mod fault;
mod heap;
mod job;
mod kernel;
mod mbarrier;
mod memory;
mod mma;
mod printf;
mod tcgen05;
mod tensor_map;
mod tma;
mod warp;
mod wgmma;

use std::ops::Range;

use cluster::Cluster;
use execute::Executor;
use fastrand::Rng;
use fault::{Fault, Outcome};
pub use job::Job;
use kernel::Kernel;
pub use memory::Memory;
use warp::Warp;

use crate::order::Shadow;
use crate::{Error, ErrorKind, Report};

/// As many as an H100 has.
const MULTIPROCESSORS: u32 = 132;
/// Fruitless polls of memory after which a cluster counts as spinning, and after which all spin for ever.
const SPINNING: u64 = 100;
const SPINNING_FOR_EVER: u64 = 200_000;
/// How often a stuck cluster's mbarrier waits time out before it counts as deadlocked.
const TIMEOUTS: u32 = 8;

/// What all clusters share.
pub struct Device {
    memory: Memory,
    report: Report,
    random: Rng,
    /// Whether global memory has changed in this round.
    changed: bool,
    maps: tensor_map::Published,
}

struct Resident {
    cluster: Cluster,
    warps: Vec<Warp>,
}

/// Allocations of finished clusters, which are cheaper to reuse than to fault in again.
#[derive(Default)]
struct Spares {
    shadows: Vec<Shadow>,
    registers: Vec<Vec<u64>>,
}

struct Scheduler<'a> {
    kernel: &'a Kernel<'a>,
    device: &'a mut Device,
    residents: Vec<Resident>,
    /// The clusters that have yet to start, by their places among all that are to run.
    waiting: Range<u64>,
    spares: &'a mut Spares,
    on_cluster: &'a dyn Fn(),
    /// Whether nobody wants the result any more.
    is_abandoned: &'a dyn Fn() -> bool,
}

impl Scheduler<'_> {
    fn run(&mut self) -> Result<(), Error> {
        loop {
            while self.residents.len() < 2 && self.admit() {}
            if self.residents.is_empty() || (self.is_abandoned)() {
                return Ok(());
            }
            self.device.random.shuffle(&mut self.residents);
            for resident in &mut self.residents {
                let outcome = resident.round(self.kernel, self.device);
                outcome.map_err(|fault| fault.into_error(self.kernel, &resident.cluster))?;
            }
            for Resident { cluster, warps } in self.residents.extract_if(.., |resident| resident.is_finished()) {
                self.spares.shadows.push(cluster.shadow);
                self.spares.registers.extend(warps.into_iter().map(Warp::into_registers));
                (self.on_cluster)();
                self.device.changed = true;
            }
            self.watch_spinning()?;
        }
    }

    fn admit(&mut self) -> bool {
        let Some(place) = self.waiting.next() else { return false };
        let seat = (0..).find(|&seat| self.residents.iter().all(|other| other.cluster.seat != seat)).unwrap_or(0);
        let shadow = self.spares.shadows.pop().unwrap_or_else(Shadow::new);
        let cluster = Cluster::new(self.kernel, self.kernel.cluster_at(place), seat, shadow);
        let mut warps = Vec::new();
        for rank in 0..self.kernel.blocks_per_cluster() {
            for index in 0..self.kernel.warps_per_block() {
                let registers = self.spares.registers.pop().unwrap_or_default();
                warps.push(Warp::new(self.kernel, rank, index, registers, self.device.random.u32(6..=11)));
            }
        }
        self.residents.push(Resident { cluster, warps });
        true
    }

    /// When every cluster spins on memory, only one that has not started yet can release them.
    fn watch_spinning(&mut self) -> Result<(), Error> {
        if std::mem::take(&mut self.device.changed) {
            self.residents.iter_mut().for_each(|resident| resident.cluster.polls = 0);
            return Ok(());
        }
        let polls = self.residents.iter().map(|resident| resident.cluster.polls);
        let (least, total) = (polls.clone().min().unwrap_or(0), polls.sum::<u64>());
        let has_room = (self.residents.len() as u32 + 1) * self.kernel.blocks_per_cluster() <= MULTIPROCESSORS;
        if least < SPINNING || (has_room && self.admit()) || total < SPINNING_FOR_EVER {
            return Ok(());
        }
        let Resident { cluster, warps } = &self.residents[0];
        let fault = Fault::new(ErrorKind::Deadlock, "every resident block spins on memory that nothing changes");
        Err(fault.at(cluster.last_poll.unwrap_or(warps[0].site())).into_error(self.kernel, cluster))
    }
}

impl Resident {
    fn is_finished(&self) -> bool {
        self.warps.iter().all(|warp| warp.live == 0)
    }

    /// Gives each warp one turn.
    fn round(&mut self, kernel: &Kernel, device: &mut Device) -> Outcome {
        let before = device.report.counters.instructions;
        device.random.shuffle(&mut self.warps);
        for warp in self.warps.iter_mut().filter(|warp| warp.live != 0) {
            let length = 1 << device.random.u32(..=warp.pace);
            Executor::new(kernel, device, &mut self.cluster, warp).turn(length)?;
            if device.report.counters.instructions > kernel.options.step_limit && warp.live != 0 {
                let message = format!("still running after {} warp instructions", kernel.options.step_limit);
                return Err(Fault::new(ErrorKind::StepLimit, message).at(warp.site()));
            }
            self.cluster.land_due_loads(device)?;
        }
        if device.report.counters.instructions != before || self.cluster.land_any_load(device)? {
            return Ok(());
        }
        self.cluster.timeouts += 1;
        if self.cluster.timeouts > TIMEOUTS {
            return Err(fault::deadlock(kernel, &self.cluster, &mut self.warps));
        }
        self.warps.iter_mut().for_each(|warp| warp.times_out = true);
        Ok(())
    }
}
