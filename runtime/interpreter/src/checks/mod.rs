//! Watches a run for its author's mistakes, without changing what it computes.
//!
//! Each value may have a *shadow*. That of a tile says which elements are `undefined`, and that of a token is the clock
//! by which `order` finds `races`. `non_finite` and `capture` look only at a step's operands and results.

mod capture;
mod findings;
mod non_finite;
mod order;
mod provenance;
mod races;
mod undefined;

use tilewright_abi::pages::SharedLaunch;
use tilewright_ir::ops::Entry;
use tilewright_ir::{CallStack, Op};

use self::capture::Capture;
pub use self::capture::{Captured, SourceLine};
use self::findings::Findings;
pub use self::findings::{Finding, Mistake};
use self::non_finite::NonFinite;
use self::provenance::Targets;
use self::races::Races;
use self::undefined::{Sink, Spread};
use crate::Tile;
use crate::code::Site;
use crate::frame::Values;
use crate::machine::World;
use crate::ops::{Meaning, Outcome};

/// What to look for.
pub struct Watch<'a> {
    /// Undefined values and races.
    pub mistakes: bool,
    /// The ops that make a NaN or an infinity.
    pub non_finite: bool,
    pub capture: Option<SourceLine>,
    /// Names the element at an offset of a buffer.
    pub describe: &'a dyn Fn(usize, usize) -> String,
}

#[derive(Default)]
pub struct Observations {
    pub findings: Vec<Finding>,
    pub captured: Vec<Captured>,
    /// For each buffer, the first op that is known to address it for writing, whether or not that op has run.
    pub writers: Vec<Option<CallStack>>,
}

pub struct Checker<'a> {
    watch: &'a Watch<'a>,
    /// By site.
    spreads: Vec<Spread>,
    races: Races<'a>,
    non_finite: Option<NonFinite>,
    capture: Option<Capture>,
    findings: Findings<'a>,
    writers: Vec<Option<CallStack>>,
}

impl<'a> Checker<'a> {
    pub fn new(entry: Entry, sites: &'a [Op], launch: &SharedLaunch, watch: &'a Watch) -> Self {
        let targets = Targets::of(entry, launch);
        Self {
            watch,
            spreads: sites.iter().map(|&op| Spread::of(op)).collect(),
            writers: targets.writers.iter().map(|writer| writer.map(|op| op.loc().call_stack())).collect(),
            races: Races::new(sites, targets, watch.describe),
            non_finite: watch.non_finite.then(|| NonFinite::new(sites)),
            capture: watch.capture.as_ref().map(|line| Capture::new(sites, line)),
            findings: Findings::new(sites),
        }
    }

    /// Runs one op. Its operands are checked first, since an undefined address may well make it fault.
    pub fn compute(&mut self, site: Site, meaning: &Meaning, inputs: &Values, world: &mut World) -> Outcome<Values> {
        let spread = &self.spreads[site];
        let mut clock = None;
        if self.watch.mistakes {
            if let Some((origin, sink)) = spread.sink(inputs) {
                self.findings.undefined(origin, site, sink, world.block);
            }
            clock = self.races.before(site, inputs, world, &mut self.findings);
        }
        let mut outputs = Values::plain(meaning(world, &inputs.tiles)?);
        outputs.shadows = spread.shadows(site, inputs, &outputs.tiles, |shadows| meaning(world, shadows))?;
        if clock.is_some() {
            // A token is its op's last result.
            outputs.shadows.resize(outputs.tiles.len() - 1, None);
            outputs.shadows.push(clock);
        }
        self.races.after(site, &outputs.tiles);
        if let Some(non_finite) = &mut self.non_finite {
            non_finite.check(site, &inputs.tiles, &outputs, world.block, &mut self.findings);
        }
        Ok(outputs)
    }

    pub fn branches_on_undefined(&mut self, site: Site, shadow: &Tile, world: &World) {
        if self.watch.mistakes {
            self.findings.undefined(shadow[0], site, Sink::Branch, world.block);
        }
    }

    pub fn capture(&mut self, site: Site, results: &[Tile], world: &World) -> Outcome {
        self.capture.as_mut().map_or(Ok(()), |capture| capture.add(site, results, world.block))
    }

    pub fn finish(self) -> Observations {
        let captured = self.capture.map(|capture| capture.tiles).unwrap_or_default();
        Observations { findings: self.findings.all, captured, writers: self.writers }
    }
}
