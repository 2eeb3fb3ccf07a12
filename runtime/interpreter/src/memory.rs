//! Global memory: the launch's buffers, globals and allocas, far apart in one address space.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tilewright_abi::pages::{Backing, PAGE_BYTES, Pages, Writes};
use tilewright_ir::{Element, Op};

use crate::number::truncate;
use crate::ops::Outcome;

/// Each region owns this many address bits, and starts in their middle so that a miss on either side can be named.
const REGION_BITS: u32 = 44;
const MIDDLE: u64 = 1 << (REGION_BITS - 1);

/// Where one element is.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: u64,
    pub element: Element,
    /// For a 4-bit element: whether it is in the byte's high half.
    pub is_high: bool,
}

impl Place {
    pub fn at(address: u64, element: Element) -> Self {
        Self { address, element, is_high: false }
    }

    /// The element `count` further on in a packed array.
    pub fn advanced(self, count: u64) -> Self {
        if self.element.bits() == 4 {
            Self { address: self.address.wrapping_add(count / 2), is_high: count % 2 == 1, ..self }
        } else {
            Self { address: self.address.wrapping_add(count.wrapping_mul(self.element.bytes().into())), ..self }
        }
    }

    fn shift(self) -> u32 {
        if self.is_high { 4 } else { 0 }
    }
}

/// A `tile.global`, or a `tile.alloca` and the seat of the tile block that ran it.
pub type Owner = (Op, usize);

pub struct Memory {
    regions: Vec<Pages>,
    buffer_count: usize,
    owned: FxHashMap<Owner, usize>,
}

impl Memory {
    pub fn new(buffers: &[Arc<Backing>]) -> Self {
        let regions = buffers.iter().cloned().map(Pages::new).collect();
        Self { regions, buffer_count: buffers.len(), owned: FxHashMap::default() }
    }

    pub fn into_writes(self) -> Vec<Writes> {
        self.regions.into_iter().take(self.buffer_count).map(Pages::into_writes).collect()
    }

    /// The region that an address is near, and the address's offset from its start.
    pub fn locate(address: u64) -> (usize, i64) {
        let region = ((address >> REGION_BITS) as usize).wrapping_sub(1);
        (region, (address & (2 * MIDDLE - 1)).wrapping_sub(MIDDLE) as i64)
    }

    pub fn start_of(region: usize) -> u64 {
        (region as u64 + 1) << REGION_BITS | MIDDLE
    }

    pub fn address_of(&self, owner: Owner) -> Option<u64> {
        self.owned.get(&owner).map(|&region| Self::start_of(region))
    }

    /// Gives the owner's region these contents, making the region if need be.
    pub fn allocate(&mut self, owner: Owner, contents: Vec<u8>) -> u64 {
        let pages = Pages::new(Arc::new(Backing::Bytes(contents)));
        let region = *self.owned.entry(owner).or_insert(self.regions.len());
        match self.regions.get_mut(region) {
            Some(old) => *old = pages,
            None => self.regions.push(pages),
        }
        Self::start_of(region)
    }

    /// Whether an element lies inside its region.
    pub fn holds(&self, place: Place) -> bool {
        let (region, offset) = Self::locate(place.address);
        let end = offset + i64::from(place.element.bytes());
        offset >= 0 && self.regions.get(region).is_some_and(|pages| end as usize <= pages.length())
    }

    pub fn read(&mut self, place: Place) -> Outcome<u64> {
        let bits = number(self.bytes(place, 1, false)?);
        Ok(match place.element {
            Element::I1 => (bits != 0).into(),
            element => truncate(bits >> place.shift(), element),
        })
    }

    /// Appends `count` neighbouring elements, of a type that fills its bytes.
    pub fn read_run(&mut self, mut next: Place, count: usize, elements: &mut Vec<u64>) -> Outcome {
        let end = elements.len() + count;
        while elements.len() < end {
            let bytes = self.bytes(next, end - elements.len(), false)?;
            let size = next.element.bytes() as usize;
            match size {
                2 => elements.extend(bytes.as_chunks().0.iter().map(|&two| u64::from(u16::from_le_bytes(two)))),
                4 => elements.extend(bytes.as_chunks().0.iter().map(|&four| u64::from(u32::from_le_bytes(four)))),
                _ => elements.extend(bytes.chunks(size).map(number)),
            }
            next = next.advanced((bytes.len() / size) as u64);
        }
        Ok(())
    }

    pub fn write(&mut self, place: Place, bits: u64) -> Outcome {
        let bytes = self.bytes(place, 1, true)?;
        if place.element.bits() == 4 {
            bytes[0] = bytes[0] & !(0xf << place.shift()) | (bits as u8) << place.shift();
        } else {
            bytes.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, new)| *byte = new);
        }
        Ok(())
    }

    /// The bytes of an element, and of up to `most` in all that follow it in its array and its page.
    fn bytes(&mut self, Place { address, element, .. }: Place, most: usize, will_write: bool) -> Outcome<&mut [u8]> {
        let ((region, offset), size) = (Self::locate(address), element.bytes() as usize);
        let Some(pages) = self.regions.get_mut(region) else {
            return Err(format!("address {address:#x} is out of bounds: it is near no array"));
        };
        let length = pages.length();
        let name = || if region < self.buffer_count { format!("array {region}") } else { "a global or alloca".into() };
        if address & (size as u64 - 1) != 0 {
            return Err(format!("the {element} at byte {offset} of {} is misaligned", name()));
        }
        let Some(start) = usize::try_from(offset).ok().filter(|start| start + size <= length) else {
            return Err(format!(
                "the {element} at byte {offset} of {} is out of bounds: there are {length} bytes",
                name()
            ));
        };
        let room = (length - start).min(PAGE_BYTES - start % PAGE_BYTES) & !(size - 1);
        let bytes = pages.bytes(start, room.min(most * size), will_write);
        bytes.map_err(|cause| format!("the host cannot read byte {offset} of {}: {cause}", name()))
    }
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
