//! Which accesses happen before which, by Tile IR's memory model.
//!
//! Each execution of an access is an *event*, numbered in the order in which they ran. Within a block only tokens order
//! events. A token's clock has a *lane* for each access op, which holds that op's latest event that the token follows.
//!
//! Between blocks, an event follows another if tokens lead from the earlier to a release, an acquire reads what that
//! released, and tokens lead from the acquire to the later. There may be any number of such hops. Clocks do not carry
//! them, since every atomic of cuTile releases and acquires by default, and a clock would then grow with the grid.
//! Events keep links instead, and these are searched only when two accesses conflict.

use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Tile;
use crate::code::Site;

/// Zero is no event.
pub type EventId = u32;

/// Beyond this many, ops share lanes. That can hide a race, but raises no false alarm.
pub const MOST_LANES: usize = 256;

pub struct Event {
    pub block: [u32; 3],
    pub site: u32,
    pub lane: u32,
    /// The latest acquire in this block and lane, which may be this event.
    last_acquire: EventId,
}

/// What an event that is not weak has to do with others.
#[derive(Default)]
struct Link {
    /// The strong writes whose values it read.
    read_from: Vec<EventId>,
    earlier_acquire: EventId,
    /// The clock that it released.
    released: Option<Tile>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Role {
    Acquire,
    /// A write that was read, directly or through later read-modify-writes.
    Source,
}

/// A walk back from some acquires, which goes only as far as it has been asked to.
#[derive(Default)]
struct Search {
    acquires: Vec<EventId>,
    pending: BinaryHeap<(EventId, Role)>,
    seen: FxHashSet<(EventId, Role)>,
    /// By block and lane, the latest event that is known.
    known: FxHashMap<([u32; 3], u32), EventId>,
}

pub struct Order {
    events: Vec<Event>,
    links: FxHashMap<EventId, Link>,
    /// By seat and lane.
    last_acquires: FxHashMap<(usize, u32), EventId>,
    search: Search,
}

/// The clock of a token that follows all of these.
pub fn join<'a>(clocks: impl Iterator<Item = &'a Tile>) -> Option<Tile> {
    clocks.cloned().reduce(|one, other| {
        let lane = |clock: &Tile, lane: usize| clock.get(lane).copied().unwrap_or(0);
        (0..one.len().max(other.len())).map(|at| lane(&one, at).max(lane(&other, at))).collect()
    })
}

impl Order {
    pub fn new() -> Self {
        let none = Event { block: [0; 3], site: 0, lane: 0, last_acquire: 0 };
        let (links, last_acquires, search) = Default::default();
        Self { events: vec![none], links, last_acquires, search }
    }

    pub fn event(&self, id: EventId) -> &Event {
        &self.events[id as usize]
    }

    /// Gives the new event, and the clock of its token. `None` if the numbers have run out.
    pub fn add(
        &mut self,
        (block, seat): ([u32; 3], usize),
        site: Site,
        lane: u32,
        after: &[u64],
    ) -> Option<(EventId, Tile)> {
        let id = EventId::try_from(self.events.len()).ok()?;
        let last_acquire =
            self.last_acquires.get(&(seat, lane)).copied().filter(|&last| self.event(last).block == block);
        self.events.push(Event { block, site: site as u32, lane, last_acquire: last_acquire.unwrap_or(0) });
        let mut clock = after.to_vec();
        clock.resize(clock.len().max(lane as usize + 1), 0);
        clock[lane as usize] = id.into();
        Some((id, clock.into()))
    }

    /// Records what an event has read, and whether it has acquired that and released its clock.
    pub fn link(
        &mut self,
        id: EventId,
        seat: usize,
        mut read_from: Vec<EventId>,
        acquires: bool,
        has_written: bool,
        released: Option<Tile>,
    ) {
        read_from.sort_unstable();
        read_from.dedup();
        read_from.retain(|&source| source != id && self.links.contains_key(&source));
        let earlier_acquire = self.event(id).last_acquire;
        // A block that spins reads the same write again and again.
        let is_repeat = self.links.get(&earlier_acquire).is_some_and(|earlier| earlier.read_from == read_from);
        let passes_nothing_on = read_from.is_empty() || !has_written && (is_repeat || !acquires);
        if passes_nothing_on && released.is_none() {
            return;
        }
        if acquires {
            self.events[id as usize].last_acquire = id;
            self.last_acquires.insert((seat, self.event(id).lane), id);
        }
        self.links.insert(id, Link { read_from, earlier_acquire, released });
    }

    /// Whether an event comes before an access by `block` that takes a token with this clock.
    pub fn precedes(&mut self, id: EventId, block: [u32; 3], clock: &[u64]) -> bool {
        let (earlier_block, lane) = (self.event(id).block, self.event(id).lane);
        if earlier_block == block && clock.get(lane as usize).is_some_and(|&known| known >= id.into()) {
            return true;
        }
        let acquires: Vec<_> = self.acquires_behind(clock).collect();
        if acquires != self.search.acquires {
            let pending = acquires.iter().map(|&acquire| (acquire, Role::Acquire)).collect();
            self.search = Search { acquires, pending, ..Search::default() };
        }
        // Links lead only to earlier events, so none before the wanted one can lead to it.
        while self.search.known.get(&(earlier_block, lane)).is_none_or(|&known| known < id) {
            match self.search.pending.peek() {
                Some(&(next, _)) if next >= id => self.search_one(),
                _ => return false,
            }
        }
        true
    }

    fn acquires_behind(&self, clock: &[u64]) -> impl Iterator<Item = EventId> {
        clock.iter().map(|&id| self.event(id as EventId).last_acquire).filter(|&acquire| acquire != 0)
    }

    fn search_one(&mut self) {
        let Some((id, role)) = self.search.pending.pop().filter(|&next| self.search.seen.insert(next)) else { return };
        let Some(link) = self.links.get(&id) else { return };
        let mut found: Vec<_> = link.read_from.iter().map(|&source| (source, Role::Source)).collect();
        match (role, &link.released) {
            (Role::Acquire, _) => found.push((link.earlier_acquire, Role::Acquire)),
            (Role::Source, Some(clock)) => {
                found.extend(self.acquires_behind(clock).map(|acquire| (acquire, Role::Acquire)));
                for (lane, &latest) in (0..).zip(clock.iter()) {
                    let known = self.search.known.entry((self.events[id as usize].block, lane)).or_default();
                    *known = (*known).max(latest as EventId);
                }
            }
            (Role::Source, None) => {}
        }
        self.search.pending.extend(found);
    }
}
