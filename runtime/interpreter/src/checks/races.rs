//! Finds two accesses to one place, of which one writes, that nothing orders.
//!
//! Each element of an array that may be written remembers its last writes and reads. Two accesses that are not weak never
//! race, and nor does a store of the value that is already there. A store may also overwrite what it was computed from
//! without a token: that is how front ends update an array in place.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::View;
use tilewright_ir::{CallStack, Kind, Op, Order as MemoryOrder, Scope};

use super::findings::{Findings, Mistake};
use super::order::{self, EventId, MOST_LANES, Order};
use super::provenance::{self, Targets};
use crate::Tile;
use crate::code::Site;
use crate::frame::Values;
use crate::machine::{World, block_name};
use crate::memory::{Memory, Place};
use crate::ops::{Access, Tiling};

const CELLS_IN_A_PAGE: usize = 256;

#[derive(Clone, Copy, Default, PartialEq)]
struct Cell {
    weak_write: EventId,
    strong_write: EventId,
    /// The last read, and the last by another block than that.
    reads: [EventId; 2],
}

enum Addressing {
    /// With the position of a store's tile among the operands.
    View(Tiling, usize),
    Pointers(Access),
}

/// What an access op does, whatever its operands.
struct Traits {
    addressing: Addressing,
    lane: u32,
    reads: bool,
    writes: bool,
    takes_token: bool,
    order: MemoryOrder,
    scope: Scope,
}

enum Role {
    Access(Traits),
    /// It gives a token that follows those among its operands, which start at this position.
    Token(usize),
    Alloca,
    Other,
}

/// One execution of an access op.
struct Current<'a> {
    site: Site,
    event: EventId,
    block: [u32; 3],
    /// The clock of the token that it takes.
    after: &'a [u64],
}

pub struct Races<'a> {
    sites: &'a [Op],
    roles: Vec<Role>,
    targets: Targets,
    describe: &'a dyn Fn(usize, usize) -> String,
    history: History,
    order: Order,
    /// By the sites of a store and a load.
    is_in_place: FxHashMap<[Site; 2], bool>,
}

/// For each region, its pages of cells.
#[derive(Default)]
struct History(Vec<Vec<Option<Box<[Cell; CELLS_IN_A_PAGE]>>>>);

impl History {
    fn cell(&mut self, region: usize, index: usize) -> &mut Cell {
        if self.0.len() <= region {
            self.0.resize_with(region + 1, Vec::new);
        }
        let (pages, number) = (&mut self.0[region], index / CELLS_IN_A_PAGE);
        if pages.len() <= number {
            pages.resize_with(number + 1, || None);
        }
        &mut pages[number].get_or_insert_with(|| Box::new([Cell::default(); _]))[index % CELLS_IN_A_PAGE]
    }
}

impl Role {
    fn of(op: Op, accesses: &mut usize) -> Self {
        let addressing = match op.kind() {
            Kind::Load | Kind::Store => Addressing::View(Tiling::of(op), 1 + View::of(op.operand(0)).ty().rank),
            kind if kind.is_access() => Addressing::Pointers(Access::of(op)),
            Kind::Alloca => return Self::Alloca,
            Kind::Join | Kind::AliasFence | Kind::GridDependency | Kind::Print => {
                return Self::Token(op.operands().iter().take_while(|operand| !operand.ty().is_token()).count());
            }
            _ => return Self::Other,
        };
        *accesses += 1;
        Self::Access(Traits {
            addressing,
            lane: ((*accesses - 1) % MOST_LANES) as u32,
            reads: op.is_atomic() || !provenance::is_write(op),
            writes: provenance::is_write(op),
            takes_token: op.token_operand().is_some(),
            order: op.memory_order(),
            scope: op.memory_scope(),
        })
    }
}

impl<'a> Races<'a> {
    pub fn new(sites: &'a [Op], targets: Targets, describe: &'a dyn Fn(usize, usize) -> String) -> Self {
        let mut accesses = 0;
        let roles = sites.iter().map(|&op| Role::of(op, &mut accesses)).collect();
        let (history, is_in_place) = Default::default();
        Self { sites, roles, targets, describe, history, order: Order::new(), is_in_place }
    }

    /// Checks and records an op that is about to run. Gives the clock of its token.
    pub fn before(&mut self, site: Site, inputs: &Values, world: &mut World, findings: &mut Findings) -> Option<Tile> {
        let traits = match &self.roles[site] {
            Role::Access(traits) => traits,
            Role::Token(first) => return order::join(inputs.shadows.iter().skip(*first).flatten()),
            Role::Alloca | Role::Other => return None,
        };
        let after = inputs.shadow(inputs.tiles.len() - 1).filter(|_| traits.takes_token);
        let touched = self.touched(traits, &inputs.tiles, world);
        if touched.is_empty() {
            return after.cloned();
        }
        let (order, reads, after) = (traits.order, traits.reads, after.map_or(&[][..], |clock| clock));
        let (event, clock) = self.order.add((world.block, world.seat), site, traits.lane, after)?;
        let read_from = self.record(&Current { site, event, block: world.block, after }, &touched, world, findings);
        if order != MemoryOrder::Weak {
            let acquires = matches!(order, MemoryOrder::Acquire | MemoryOrder::AcqRel);
            let releases = matches!(order, MemoryOrder::Release | MemoryOrder::AcqRel);
            let has_written = touched.iter().any(|(_, new)| new.is_some());
            let released = (releases && has_written).then(|| clock.clone());
            self.order.link(
                event,
                world.seat,
                if reads { read_from } else { Vec::new() },
                acquires,
                has_written,
                released,
            );
        }
        Some(clock)
    }

    /// An allocation starts with no history, though it has the address of an earlier one.
    pub fn after(&mut self, site: Site, results: &[Tile]) {
        if let Role::Alloca = self.roles[site]
            && let Some(pages) = self.history.0.get_mut(Memory::locate(results[0][0]).0)
        {
            pages.clear();
        }
    }

    /// The watched elements that the op accesses, each with the value that it writes there.
    fn touched(&self, traits: &Traits, operands: &[Tile], world: &mut World) -> Vec<(Place, Option<u64>)> {
        let is_watched = |address: u64| self.targets.may_write(Memory::locate(address).0);
        let mut touched = Vec::new();
        match &traits.addressing {
            Addressing::View(tiling, tile) => {
                if is_watched(operands[0][0])
                    && let Ok(rows) = tiling.rows(operands)
                {
                    let new = |position: usize| traits.writes.then(|| operands[*tile][position]);
                    touched.extend(rows.places().map(|(position, place)| (place, new(position))));
                }
            }
            Addressing::Pointers(access) => {
                for (position, &address) in operands[0].iter().enumerate() {
                    if access.is_active(operands, position) && is_watched(address) {
                        let place = Place::at(address, access.element);
                        let mut is_expected =
                            |expected: usize| world.memory.read(place) == Ok(operands[expected][position]);
                        let written = access.tile.filter(|_| access.expected.is_none_or(&mut is_expected));
                        touched.push((place, written.map(|tile| operands[tile][position])));
                    }
                }
            }
        }
        // The op itself reports an access that is out of bounds.
        touched.retain(|&(place, _)| world.memory.holds(place));
        touched
    }

    /// Gives the strong writes whose values were there.
    fn record(
        &mut self,
        current: &Current,
        touched: &[(Place, Option<u64>)],
        world: &mut World,
        findings: &mut Findings,
    ) -> Vec<EventId> {
        let (shift, mut read_from) = (self.targets.least_bytes.ilog2(), Vec::new());
        // Neighbouring elements mostly have the same history.
        let mut last_change = None;
        for &(place, new) in touched {
            let (region, offset) = Memory::locate(place.address);
            let bytes = offset as usize..offset as usize + place.element.bytes() as usize;
            for index in bytes.start >> shift..=(bytes.end - 1) >> shift {
                let before = *self.history.cell(region, index);
                let after = match last_change {
                    Some((last, after)) if last == (before, new.is_some()) => after,
                    _ => {
                        read_from.push(before.strong_write);
                        let conflict = self.conflict(current, before, new.is_some(), findings);
                        let after = self.changed(current, before, new.is_some(), conflict.is_none());
                        last_change = conflict.is_none().then_some(((before, new.is_some()), after));
                        let is_harmless = |world: &mut World| {
                            self.is_plain_store(current.site) && world.memory.read(place).ok() == new
                        };
                        if let Some(earlier) = conflict.filter(|_| !is_harmless(world)) {
                            self.report(current, earlier, (region, bytes.start), findings);
                        }
                        after
                    }
                };
                *self.history.cell(region, index) = after;
            }
        }
        read_from
    }

    fn traits(&self, site: Site) -> &Traits {
        let Role::Access(traits) = &self.roles[site] else { unreachable!("only an access makes events") };
        traits
    }

    fn is_plain_store(&self, site: Site) -> bool {
        !self.traits(site).reads
    }

    /// An earlier event that races with this one, and has not been reported yet.
    fn conflict(&mut self, current: &Current, cell: Cell, writes: bool, findings: &Findings) -> Option<EventId> {
        let reads = if writes { cell.reads } else { [0; 2] };
        let mut earlier = [cell.weak_write, cell.strong_write, reads[0], reads[1]].into_iter();
        earlier.find(|&id| id != 0 && id != current.event && self.races_with(current, id, findings))
    }

    fn races_with(&mut self, current: &Current, id: EventId, findings: &Findings) -> bool {
        let (site, is_own) = (self.order.event(id).site as Site, self.order.event(id).block == current.block);
        let is_strong = |site: Site| {
            let traits = self.traits(site);
            traits.order != MemoryOrder::Weak && (is_own || traits.scope != Scope::Block)
        };
        let mistake = if is_own { Mistake::Unordered } else { Mistake::Race };
        if is_strong(site) && is_strong(current.site)
            || findings.has(mistake, [current.site, site])
            || self.order.precedes(id, current.block, current.after)
        {
            return false;
        }
        let (store, load) = (self.sites[current.site], self.sites[site]);
        let may_be_in_place = is_own && !self.traits(site).writes;
        let is_in_place = || provenance::is_computed_from(store, load);
        !(may_be_in_place && *self.is_in_place.entry([current.site, site]).or_insert_with(is_in_place))
    }

    fn changed(&self, current: &Current, cell: Cell, writes: bool, is_ordered: bool) -> Cell {
        let is_weak = self.traits(current.site).order == MemoryOrder::Weak;
        let [last_read, other_read] = cell.reads;
        match (writes, is_weak) {
            (true, true) if is_ordered => Cell { weak_write: current.event, ..Cell::default() },
            (true, true) => Cell { weak_write: current.event, ..cell },
            (true, false) => Cell { strong_write: current.event, ..cell },
            _ if self.order.event(last_read).block == current.block => {
                Cell { reads: [current.event, other_read], ..cell }
            }
            _ => Cell { reads: [current.event, last_read], ..cell },
        }
    }

    fn report(&self, current: &Current, id: EventId, (region, offset): (usize, usize), findings: &mut Findings) {
        let earlier = self.order.event(id);
        let sites = [current.site, earlier.site as Site];
        let [own, other] = sites.map(|site| self.traits(site));
        let verb = |traits: &Traits| if traits.writes { "writes" } else { "reads" };
        let (block, place) = (block_name(current.block), (self.describe)(region, offset));
        let (own_verb, other_verb) = (verb(own), verb(other));
        if earlier.block == current.block {
            return findings.add(Mistake::Unordered, sites, |at: &CallStack| {
                format!(
                    "{block} {own_verb} {place} here and {other_verb} it at {at}, and no token orders the two. \
                     cuTile orders only the accesses that go through one parameter"
                )
            });
        }
        let advice = match own.order != MemoryOrder::Weak && other.order != MemoryOrder::Weak {
            true => "An atomic whose scope is the block is not atomic with other blocks",
            false => "Give each block its own elements, use an atomic, or order the blocks by release and acquire",
        };
        findings.add(Mistake::Race, sites, |at: &CallStack| {
            let other_block = block_name(earlier.block);
            format!(
                "race between blocks: {block} {own_verb} {place}, which {other_block} {other_verb} at {at}. {advice}"
            )
        });
    }
}
