//! The accesses to each byte that a later access might conflict with.
//!
//! Copies and mmas touch aligned chunks of 16 bytes, so a chunk has one cell until its bytes' histories differ.

use rustc_hash::FxHashMap;

use super::{Observer, Plane, Stamp};

const CHUNK: usize = 16;
const CHUNKS_IN_A_PAGE: u64 = 16;
/// Below this many records, collecting the dead ones is not worth a pass over every cell.
const MIN_COLLECTION: usize = 1 << 21;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Mode {
    pub writes: bool,
    pub strong: bool,
    /// Done by a copy or `wgmma`, and so over only after a wait.
    pub asynchronous: bool,
    /// Done through the async proxy, as TMA and `wgmma` are.
    pub async_proxy: bool,
}

impl Mode {
    pub const READ: Self = Self { writes: false, strong: false, asynchronous: false, async_proxy: false };
    pub const WRITE: Self = Self { writes: true, ..Self::READ };
    pub const PROXY_READ: Self = Self { asynchronous: true, async_proxy: true, ..Self::READ };
    pub const PROXY_WRITE: Self = Self { writes: true, ..Self::PROXY_READ };
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Record {
    pub stamp: Stamp,
    pub pc: u32,
    pub mode: Mode,
}

/// Four lists of records, newest first. Zero is the empty list.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Cell {
    /// The last weak write, and any unordered with it that wrote the same value.
    writes: u32,
    reads: u32,
    /// The strong accesses of threads.
    strong: u32,
    /// TMA's reductions. They are atomic with each other, but not with the atomics of threads, whose proxy differs.
    reductions: u32,
}

impl Cell {
    /// In place of a list of writes, marks a chunk whose bytes have their own cells. `reads` then says where.
    const SPLIT: u32 = u32::MAX;
}

pub struct Access<'a> {
    record: Record,
    observer: Observer<'a>,
    in_shared: bool,
    /// The last change made to a cell. Neighbouring bytes mostly have the same history.
    last: Option<(Cell, Cell)>,
}

impl<'a> Access<'a> {
    pub fn new(record: Record, observer: Observer<'a>, in_shared: bool) -> Self {
        Self { record, observer, in_shared, last: None }
    }

    pub fn mode(&self) -> Mode {
        self.record.mode
    }

    /// What must be known of `earlier` for this access to follow it.
    fn plane(&self, earlier: &Record) -> Plane {
        match (self.record.mode.async_proxy && earlier.mode.writes && !earlier.mode.async_proxy, self.in_shared) {
            (false, _) => Plane::Happened,
            (true, true) => Plane::SharedFenced,
            (true, false) => Plane::GlobalFenced,
        }
    }

    fn follows(&self, earlier: &Record) -> Result<(), Conflict> {
        let Some(agent) = self.observer.first_unknown(earlier.stamp, self.plane(earlier)) else { return Ok(()) };
        let earlier = Record { stamp: Stamp::single(agent, earlier.stamp.time), ..*earlier };
        let happened = self.observer.knows_any(earlier.stamp, Plane::Happened);
        Err(if happened { Conflict::Unfenced(earlier) } else { Conflict::Unordered(earlier) })
    }
}

pub enum Conflict {
    Uninitialised,
    Unordered(Record),
    Unfenced(Record),
}

pub struct Shadow {
    /// Where each page's chunks start in `chunks`.
    pages: FxHashMap<u64, usize>,
    /// The last page looked up in global memory, and in shared memory. A copy goes back and forth between the two.
    last_pages: [(u64, usize); 2],
    chunks: Vec<Cell>,
    split_chunks: Vec<[Cell; CHUNK]>,
    unused_split_chunks: Vec<u32>,
    /// Each record with the next in its list.
    nodes: Vec<(Record, u32)>,
    /// The first node of the current instruction.
    fresh: u32,
    collect_at: usize,
}

impl Shadow {
    pub fn new() -> Self {
        Self {
            pages: FxHashMap::default(),
            last_pages: [(u64::MAX, 0); 2],
            chunks: Vec::new(),
            split_chunks: Vec::new(),
            unused_split_chunks: Vec::new(),
            nodes: vec![Default::default()],
            fresh: 1,
            collect_at: MIN_COLLECTION,
        }
    }

    /// Forgets every access, but keeps the allocations.
    pub fn clear(&mut self) {
        self.pages.clear();
        self.chunks.clear();
        self.split_chunks.clear();
        self.unused_split_chunks.clear();
        self.nodes.truncate(1);
        (self.last_pages, self.collect_at) = ([(u64::MAX, 0); 2], MIN_COLLECTION);
    }

    pub fn begin_instruction(&mut self) {
        if self.nodes.len() > self.collect_at {
            self.collect();
        }
        self.fresh = self.nodes.len() as u32;
    }

    /// Checks and records an access to the bytes `old` at `address`. A weak write gives its bytes as `new`.
    #[inline(always)]
    pub fn access(&mut self, access: &mut Access, address: u64, old: &[u8], new: &[u8]) -> Result<(), (u64, Conflict)> {
        // Most accesses are one whole chunk, whose history is that of the chunk before it.
        if let Some((last, after)) = access.last
            && old.len() == CHUNK
            && address.is_multiple_of(CHUNK as u64)
        {
            let chunk = self.chunk_index(address, access.in_shared);
            if self.chunks[chunk] == last {
                self.chunks[chunk] = after;
                return Ok(());
            }
        }
        self.access_chunks(access, address, old, new)
    }

    fn access_chunks(
        &mut self,
        access: &mut Access,
        address: u64,
        old: &[u8],
        new: &[u8],
    ) -> Result<(), (u64, Conflict)> {
        let mut done = 0;
        while done < old.len() {
            let here = address + done as u64;
            let end = old.len().min(done + CHUNK - here as usize % CHUNK);
            let (old, new) = (&old[done..end], new.get(done..end).unwrap_or_default());
            let chunk = self.chunk_index(here, access.in_shared);
            let before = self.chunks[chunk];
            if old.len() == CHUNK && before.writes != Cell::SPLIT {
                self.chunks[chunk] = self.changed(access, before, old, new).map_err(|conflict| (here, conflict))?;
            } else {
                self.access_bytes(access, chunk, here, old, new)?;
            }
            done = end;
        }
        Ok(())
    }

    /// The same within one chunk, byte by byte.
    fn access_bytes(
        &mut self,
        access: &mut Access,
        chunk: usize,
        address: u64,
        old: &[u8],
        new: &[u8],
    ) -> Result<(), (u64, Conflict)> {
        let (split, first) = (self.split(chunk), address as usize % CHUNK);
        let mut done = 0;
        while done < old.len() {
            let cells = &self.split_chunks[split][first + done..first + old.len()];
            let before = cells[0];
            let run = done..done + cells.iter().take_while(|&&cell| cell == before).count();
            let after = self.changed(access, before, &old[run.clone()], new.get(run.clone()).unwrap_or_default());
            let after = after.map_err(|conflict| (address + done as u64, conflict))?;
            self.split_chunks[split][first + run.start..first + run.end].fill(after);
            done = run.end;
        }
        let cells = &mut self.split_chunks[split];
        if first + old.len() == CHUNK && cells.iter().all(|&cell| cell == cells[0]) {
            self.chunks[chunk] = std::mem::take(cells)[0];
            self.unused_split_chunks.push(split as u32);
        }
        Ok(())
    }

    /// Gives each byte of a chunk a cell, and says where those are.
    fn split(&mut self, chunk: usize) -> usize {
        let whole = self.chunks[chunk];
        if whole.writes == Cell::SPLIT {
            return whole.reads as usize;
        }
        let place = self.unused_split_chunks.pop().unwrap_or_else(|| {
            self.split_chunks.push(Default::default());
            self.split_chunks.len() as u32 - 1
        });
        self.split_chunks[place as usize] = [whole; CHUNK];
        self.chunks[chunk] = Cell { writes: Cell::SPLIT, reads: place, ..Cell::default() };
        place as usize
    }

    #[inline]
    fn changed(&mut self, access: &mut Access, before: Cell, old: &[u8], new: &[u8]) -> Result<Cell, Conflict> {
        match access.last {
            Some((last, after)) if last == before => Ok(after),
            _ => self.step(access, before, || old == new),
        }
    }

    #[inline]
    fn chunk_index(&mut self, address: u64, in_shared: bool) -> usize {
        let chunk = address / CHUNK as u64;
        let (page, last_page) = (chunk / CHUNKS_IN_A_PAGE, &mut self.last_pages[usize::from(in_shared)]);
        if last_page.0 != page {
            let start = *self.pages.entry(page).or_insert_with(|| {
                let start = self.chunks.len();
                self.chunks.resize(start + CHUNKS_IN_A_PAGE as usize, Cell::default());
                start
            });
            *last_page = (page, start);
        }
        last_page.1 + (chunk % CHUNKS_IN_A_PAGE) as usize
    }

    fn step(&mut self, access: &mut Access, cell: Cell, unchanged: impl Fn() -> bool) -> Result<Cell, Conflict> {
        let (record, mode) = (access.record, access.record.mode);
        let is_reduction = mode.strong && mode.async_proxy;
        if !is_reduction {
            self.list(cell.reductions).try_for_each(|earlier| access.follows(earlier))?;
        }
        let after = if is_reduction {
            self.check_last_write(access, cell)?;
            self.list(cell.reads).chain(self.list(cell.strong)).try_for_each(|earlier| access.follows(earlier))?;
            Cell { reductions: self.push(record, cell.reductions), ..cell }
        } else if !mode.writes {
            self.check_read(access, cell)?;
            match mode.strong {
                true => Cell { strong: self.push(record, cell.strong), ..cell },
                false => Cell { reads: self.push(record, cell.reads), ..cell },
            }
        } else if mode.strong {
            self.check_last_write(access, cell)?;
            self.list(cell.reads).try_for_each(|earlier| access.follows(earlier))?;
            Cell { strong: self.push(record, cell.strong), ..cell }
        } else {
            self.list(cell.strong).try_for_each(|earlier| access.follows(earlier))?;
            let conflict = self.list(cell.writes).chain(self.list(cell.reads)).try_for_each(|e| access.follows(e));
            match conflict {
                Ok(()) => Cell { writes: self.push(record, 0), ..Cell::default() },
                Err(Conflict::Unordered(_)) if cell.writes != 0 && unchanged() => {
                    return Ok(Cell { writes: self.push(record, cell.writes), ..cell });
                }
                Err(conflict) => return Err(conflict),
            }
        };
        access.last = Some((cell, after));
        Ok(after)
    }

    fn check_read(&self, access: &Access, cell: Cell) -> Result<(), Conflict> {
        let mut strong_writes = self.list(cell.strong).filter(|earlier| earlier.mode.writes);
        if access.in_shared && cell.writes == 0 && strong_writes.clone().next().is_none() {
            return Err(Conflict::Uninitialised);
        }
        self.check_last_write(access, cell)?;
        if access.record.mode.strong { Ok(()) } else { strong_writes.try_for_each(|earlier| access.follows(earlier)) }
    }

    /// All the listed writes gave the same value, so following any one of them is enough.
    fn check_last_write(&self, access: &Access, cell: Cell) -> Result<(), Conflict> {
        if self.list(cell.writes).any(|write| access.observer.knows_any(write.stamp, access.plane(write))) {
            return Ok(());
        }
        self.list(cell.writes).try_for_each(|write| access.follows(write))
    }

    fn list(&self, head: u32) -> impl Iterator<Item = &Record> + Clone {
        walk(&self.nodes, head)
    }

    fn push(&mut self, record: Record, head: u32) -> u32 {
        let (newest, _) = &mut self.nodes[head as usize];
        // Lanes of one instruction that meet at an address share a node.
        if head >= self.fresh
            && *newest == (Record { stamp: Stamp { lanes: newest.stamp.lanes, ..record.stamp }, ..record })
        {
            newest.stamp.lanes |= record.stamp.lanes;
            return head;
        }
        self.nodes.push((record, head));
        self.nodes.len() as u32 - 1
    }

    /// Drops the records that no cell reaches, and those that a later access by the same agent stands in for.
    fn collect(&mut self) {
        let old = std::mem::replace(&mut self.nodes, vec![Default::default()]);
        let mut moved = vec![0; old.len()];
        let mut seen = FxHashMap::default();
        let whole_chunks = self.chunks.iter_mut().filter(|cell| cell.writes != Cell::SPLIT);
        let cells = whole_chunks.chain(self.split_chunks.as_flattened_mut());
        for head in cells.flat_map(|Cell { writes, reads, strong, reductions }| [writes, reads, strong, reductions]) {
            if *head != 0 && moved[*head as usize] == 0 {
                moved[*head as usize] = self.nodes.len() as u32;
                seen.clear();
                for record in walk(&old, *head) {
                    let lanes = seen.entry((record.stamp.agent, record.mode)).or_insert(0);
                    if record.stamp.lanes & !*lanes != 0 || (record.mode.writes && !record.mode.strong) {
                        *lanes |= record.stamp.lanes;
                        self.nodes.push((*record, self.nodes.len() as u32 + 1));
                    }
                }
                let last = self.nodes.len() - 1;
                self.nodes[last].1 = 0;
            }
            *head = moved[*head as usize];
        }
        let cell_count = self.chunks.len() + CHUNK * self.split_chunks.len();
        self.collect_at = MIN_COLLECTION.max(2 * self.nodes.len()).max(cell_count / 4);
    }
}

fn walk(nodes: &[(Record, u32)], mut next: u32) -> impl Iterator<Item = &Record> + Clone {
    std::iter::from_fn(move || {
        (next != 0).then(|| {
            let node = &nodes[next as usize];
            next = node.1;
            &node.0
        })
    })
}
