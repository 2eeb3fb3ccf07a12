//! How the simulator and the interpreter reach a launch's arrays without copying them.
//!
//! A run only reads the arrays, a page at a time and when the kernel first touches that page. What the kernel writes
//! stays in the run's own pages until the caller applies it. So several runs can share the arrays at once, and one that
//! faults leaves them as they were.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::{Argument, Launch};

pub const PAGE_BYTES: usize = 4096;
/// Pages that were only read are dropped once there are this many.
const CACHED_PAGES: usize = 4096;

/// Where a buffer's bytes are.
pub enum Backing {
    Bytes(Vec<u8>),
    /// In another process, whose `/proc/PID/mem` is the file.
    Process {
        memory: Arc<File>,
        address: u64,
        length: usize,
    },
}

impl Backing {
    pub fn length(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Process { length, .. } => *length,
        }
    }

    pub fn read(&self, offset: usize, into: &mut [u8]) -> io::Result<()> {
        match self {
            Self::Bytes(bytes) => into.copy_from_slice(&bytes[offset..offset + into.len()]),
            Self::Process { memory, address, .. } => memory.read_exact_at(into, address + offset as u64)?,
        }
        Ok(())
    }

    /// Whether any of these bytes would get another value.
    pub fn is_changed_by(&self, writes: &Writes, bytes: Range<usize>) -> io::Result<bool> {
        for (offset, new) in writes.runs() {
            let (start, end) = (offset.max(bytes.start), (offset + new.len()).min(bytes.end));
            if start < end && self.differs(start, &new[start - offset..end - offset])? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn differs(&self, offset: usize, new: &[u8]) -> io::Result<bool> {
        let old = &mut [0; PAGE_BYTES][..new.len()];
        self.read(offset, old).map(|()| old != new)
    }

    /// What already has its value is left alone, since it may be mapped read-only.
    pub fn apply(&mut self, writes: &Writes) -> io::Result<()> {
        for (offset, new) in writes.runs() {
            match self {
                Self::Bytes(bytes) => bytes[offset..offset + new.len()].copy_from_slice(new),
                Self::Process { memory, address, .. } => {
                    let (memory, address) = (memory.clone(), *address + offset as u64);
                    if self.differs(offset, new)? {
                        memory.write_all_at(new, address)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// A [`Launch`] whose buffers are shared.
#[derive(Clone)]
pub struct SharedLaunch {
    pub grid: [u32; 3],
    pub arguments: Vec<Argument>,
    pub buffers: Vec<Arc<Backing>>,
    /// The tile blocks to run, if not all of them.
    pub blocks: Option<Vec<[u32; 3]>>,
}

impl SharedLaunch {
    /// Lends a launch's buffers to `run`, and then applies what that has written to each.
    pub fn lend<T>(launch: &mut Launch, run: impl FnOnce(Self) -> (Vec<Writes>, T)) -> T {
        let buffers: Vec<_> = launch.buffers.drain(..).map(|bytes| Arc::new(Backing::Bytes(bytes))).collect();
        let (grid, arguments) = (launch.grid, launch.arguments.clone());
        let (writes, outcome) = run(Self { grid, arguments, buffers: buffers.clone(), blocks: None });
        for (number, buffer) in buffers.into_iter().enumerate() {
            let mut buffer = Arc::into_inner(buffer).expect("the run has let go of the buffers");
            writes.get(number).inspect(|writes| buffer.apply(writes).expect("a vector takes any write"));
            let Backing::Bytes(bytes) = buffer else { unreachable!("the buffers were vectors") };
            launch.buffers.push(bytes);
        }
        outcome
    }

    pub fn block_count(&self) -> u64 {
        match &self.blocks {
            Some(blocks) => blocks.len() as u64,
            None => self.grid.iter().fold(1, |count, &size| count.saturating_mul(size.into())),
        }
    }
}

struct Page {
    bytes: [u8; PAGE_BYTES],
    /// A bit for each byte.
    written: [u64; PAGE_BYTES / 64],
}

impl Page {
    #[inline]
    fn mark_written(&mut self, bytes: Range<usize>) {
        let mut start = bytes.start;
        while start < bytes.end {
            let count = (bytes.end - start).min(64 - start % 64);
            self.written[start / 64] |= u64::MAX >> (64 - count) << (start % 64);
            start += count;
        }
    }

    fn has_writes(&self) -> bool {
        self.written.iter().any(|&word| word != 0)
    }

    /// The first byte from `start` on that has been written, or that has not. Without one, the page's end.
    fn find(&self, mut start: usize, is_written: bool) -> usize {
        while start < PAGE_BYTES {
            let word = self.written[start / 64];
            match (if is_written { word } else { !word }) >> (start % 64) {
                0 => start = (start + 1).next_multiple_of(64),
                later => return start + later.trailing_zeros() as usize,
            }
        }
        PAGE_BYTES
    }

    fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = self.find(end, true);
            end = self.find(start, false);
            (start < end).then_some(start..end)
        })
    }
}

/// One run's view of a buffer.
pub struct Pages {
    backing: Arc<Backing>,
    length: usize,
    table: Vec<Option<Box<Page>>>,
    /// The numbers of the pages that were read in since the last were dropped.
    recent: Vec<usize>,
}

impl Pages {
    pub fn new(backing: Arc<Backing>) -> Self {
        let length = backing.length();
        let table = std::iter::repeat_with(|| None).take(length.div_ceil(PAGE_BYTES)).collect();
        Self { backing, length, table, recent: Vec::new() }
    }

    pub fn length(&self) -> usize {
        self.length
    }

    /// Lends bytes that lie inside the buffer, and inside one page.
    #[inline]
    pub fn bytes(&mut self, offset: usize, length: usize, will_write: bool) -> io::Result<&mut [u8]> {
        let (number, start) = (offset / PAGE_BYTES, offset % PAGE_BYTES);
        if self.table[number].is_none() {
            self.read_in(number)?;
        }
        let page = self.table[number].as_mut().expect("the page has been read in");
        if will_write {
            page.mark_written(start..start + length);
        }
        Ok(&mut page.bytes[start..start + length])
    }

    #[cold]
    fn read_in(&mut self, number: usize) -> io::Result<()> {
        if self.recent.len() == CACHED_PAGES {
            for old in self.recent.drain(..) {
                self.table[old].take_if(|page| !page.has_writes());
            }
        }
        let mut page = Box::new(Page { bytes: [0; _], written: [0; _] });
        let start = number * PAGE_BYTES;
        self.backing.read(start, &mut page.bytes[..PAGE_BYTES.min(self.length - start)])?;
        self.table[number] = Some(page);
        self.recent.push(number);
        Ok(())
    }

    pub fn into_writes(self) -> Writes {
        let pages = self.table.into_iter().enumerate().filter_map(|(number, page)| Some((number, page?)));
        Writes(pages.filter(|(_, page)| page.has_writes()).collect())
    }
}

/// What runs have written to one buffer.
#[derive(Default)]
pub struct Writes(BTreeMap<usize, Box<Page>>);

impl Writes {
    /// Adds the writes of a later run.
    pub fn merge(&mut self, later: Self) {
        for (number, new) in later.0 {
            let Some(page) = self.0.get_mut(&number) else {
                self.0.insert(number, new);
                continue;
            };
            for run in new.runs() {
                page.bytes[run.clone()].copy_from_slice(&new.bytes[run.clone()]);
                page.mark_written(run);
            }
        }
    }

    pub fn contains(&self, offset: usize) -> bool {
        let byte = offset % PAGE_BYTES;
        self.0.get(&(offset / PAGE_BYTES)).is_some_and(|page| page.written[byte / 64] >> (byte % 64) & 1 == 1)
    }

    /// Stretches of written bytes, in order, each with its offset in the buffer.
    pub fn runs(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.0
            .iter()
            .flat_map(|(number, page)| page.runs().map(move |run| (number * PAGE_BYTES + run.start, &page.bytes[run])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_written_bytes_reach_the_buffer_and_the_later_run_wins() {
        let length = (CACHED_PAGES + 2) * PAGE_BYTES - 5;
        let mut launch = Launch { grid: [1; 3], arguments: Vec::new(), buffers: vec![vec![7; length]] };
        SharedLaunch::lend(&mut launch, |shared| {
            let [mut first, mut second] = [0, 1].map(|_| Pages::new(shared.buffers[0].clone()));
            first.bytes(60, 80, true).unwrap().fill(1);
            // Reading every page drops the cached ones, but must keep the written one.
            for offset in (0..length).step_by(PAGE_BYTES) {
                assert_eq!(first.bytes(offset, 1, false).unwrap(), [7]);
            }
            assert_eq!(second.bytes(60, 1, false).unwrap(), [7]);
            second.bytes(128, 64, true).unwrap().fill(2);
            second.bytes(length - 1, 1, true).unwrap().fill(3);
            let mut writes = first.into_writes();
            writes.merge(second.into_writes());
            assert_eq!([59, 60, 191, 192].map(|offset| writes.contains(offset)), [false, true, true, false]);
            (vec![writes], ())
        });
        let mut expected = vec![7; length];
        expected[60..128].fill(1);
        expected[128..192].fill(2);
        expected[length - 1] = 3;
        assert!(launch.buffers[0] == expected);
    }
}
