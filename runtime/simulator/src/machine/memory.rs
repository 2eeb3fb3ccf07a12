//! The generic address space, and the memory that all blocks share.
//!
//! Each state space has a window of 2^32 bytes, and each global buffer or variable lies far from every other, so that
//! an address names what it was derived from even when it is out of bounds.

use std::sync::Arc;

use tilewright_abi::descriptor_pool;
use tilewright_abi::pages::{Backing, Pages, Writes};

use super::fault::{Fault, Outcome, invalid};
use super::heap::Heap;
use crate::ErrorKind;
use crate::decode::Space;
use crate::ptx::Variable;

/// Hopper keeps the first KiB of a block's shared memory for itself.
pub const SHARED_START: u64 = 1024;
/// A shared address holds its block's rank in the cluster from this bit up, as on the hardware.
pub const RANK_SHIFT: u32 = 24;
/// `.param` addresses from here up are offsets into local memory.
pub const CALL_PARAMETERS: u64 = 1 << 24;
const REGION_SHIFT: u32 = 36;
/// The driver aligns a module's variables to this, whatever more their `.align` asks for.
const LOAD_ALIGNMENT: u64 = 256;
const WINDOWS: [Space; 4] = [Space::Cluster, Space::Local, Space::Constant, Space::Parameter];

/// The generic address of `address` in `space`.
#[inline]
pub fn generic(space: Space, address: u64) -> u64 {
    let offset = u64::from(address as u32);
    match space {
        Space::Generic | Space::Global => address,
        Space::Shared | Space::Cluster => 1 << 32 | offset,
        Space::Local => 2 << 32 | offset,
        Space::Constant => 3 << 32 | offset,
        Space::Parameter | Space::CallParameter => match offset.checked_sub(CALL_PARAMETERS) {
            Some(local) => 2 << 32 | local,
            None => 4 << 32 | offset,
        },
    }
}

/// The space that a generic address falls in. Shared addresses give `Cluster`.
#[inline]
pub fn space_of(address: u64) -> Space {
    WINDOWS.get(((address >> 32) as usize).wrapping_sub(1)).copied().unwrap_or(Space::Global)
}

/// The block rank and offset of a shared address.
#[inline]
pub fn split_shared(address: u64) -> (usize, usize) {
    (address as u32 as usize >> RANK_SHIFT, address as usize % (1 << RANK_SHIFT))
}

pub fn shared_address(rank: usize, offset: usize) -> u64 {
    generic(Space::Shared, (rank << RANK_SHIFT | offset) as u64)
}

/// A little-endian number of up to eight bytes.
#[inline]
pub fn number(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

#[inline]
pub fn set_number(bytes: &mut [u8], value: u64) {
    match <&mut [u8; 4]>::try_from(&mut *bytes) {
        Ok(word) => *word = (value as u32).to_le_bytes(),
        Err(_) => bytes.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, value)| *byte = value),
    }
}

/// `length` bytes at `offset` of something that `name` describes.
#[inline]
pub fn within<'a>(bytes: &'a mut [u8], name: &str, offset: i64, length: usize) -> Outcome<&'a mut [u8]> {
    let size = bytes.len();
    let found = usize::try_from(offset).ok().and_then(|start| bytes.get_mut(start..start + length));
    found.ok_or_else(|| outside(name, size, offset, length))
}

#[cold]
fn outside(name: &str, size: usize, offset: i64, length: usize) -> Box<Fault> {
    Fault::new(ErrorKind::OutOfBounds, format!("{length} bytes at offset {offset} of {name}, which has {size} bytes"))
}

/// A buffer, a global variable, or what `malloc` gave.
struct Region {
    /// For messages.
    name: String,
    start: u64,
    contents: Contents,
    /// Whether blocks could tell each other something through it.
    can_communicate: bool,
}

enum Contents {
    Shared(Pages),
    Own(Vec<u8>),
}

pub struct Memory {
    /// The launch's buffers come first.
    regions: Vec<Region>,
    constants: Vec<u8>,
    pub parameters: Vec<u8>,
    pub heap: Heap,
    /// Whether some blocks of the grid run with another `Memory`.
    pub is_isolated: bool,
    pub has_tried_to_communicate: bool,
}

impl Memory {
    pub fn new(buffers: &[Arc<Backing>]) -> Self {
        let region = |(index, buffer): (usize, &Arc<Backing>)| Region {
            name: format!("buffer {index}"),
            start: Self::region_address(index),
            contents: Contents::Shared(Pages::new(buffer.clone())),
            can_communicate: true,
        };
        Self {
            regions: buffers.iter().enumerate().map(region).collect(),
            constants: Vec::new(),
            parameters: Vec::new(),
            heap: Heap::default(),
            is_isolated: false,
            has_tried_to_communicate: false,
        }
    }

    /// What was written to each buffer.
    pub fn into_writes(self) -> Vec<Writes> {
        let writes = |region: Region| match region.contents {
            Contents::Shared(pages) => Some(pages.into_writes()),
            Contents::Own(_) => None,
        };
        self.regions.into_iter().map_while(writes).collect()
    }

    /// Comes before a strong access, which blocks that are isolated from each other cannot make.
    pub fn reach_other_blocks(&mut self, address: u64) -> Outcome {
        if self.is_isolated && self.region_of(address).is_some_and(|(index, _)| self.regions[index].can_communicate) {
            self.has_tried_to_communicate = true;
            return invalid("this access needs the whole grid");
        }
        Ok(())
    }

    /// Regions start just below a multiple of 2^32, so that address arithmetic in 32 bits goes wrong soon.
    pub fn region_address(index: usize) -> u64 {
        ((index as u64 + 1) << REGION_SHIFT) + (1 << (REGION_SHIFT - 1)) - LOAD_ALIGNMENT
    }

    /// Returns the variable's address in its own space.
    pub fn add_variable(&mut self, variable: &Variable, addresses: &[u64]) -> u64 {
        let mut bytes = vec![0; variable.size as usize];
        bytes[..variable.initial.len()].copy_from_slice(&variable.initial);
        for &(offset, pointee) in &variable.pointers {
            let slot = &mut bytes[offset..offset + 8];
            set_number(slot, number(slot).wrapping_add(addresses[pointee as usize]));
        }
        if variable.space == Space::Global {
            let name = format!("`{}`", variable.name);
            return self.push_region(name, bytes, 0, !descriptor_pool::is_symbol(&variable.name));
        }
        let start = self.constants.len().next_multiple_of(variable.alignment.min(LOAD_ALIGNMENT) as usize);
        self.constants.resize(start, 0);
        self.constants.extend(bytes);
        start as u64
    }

    /// Returns the region's address, which is an odd multiple of `alignment`.
    pub fn add_region(&mut self, name: &str, bytes: Vec<u8>, alignment: u64) -> u64 {
        self.push_region(name.into(), bytes, alignment, false)
    }

    fn push_region(&mut self, name: String, bytes: Vec<u8>, offset: u64, can_communicate: bool) -> u64 {
        let start = Self::region_address(self.regions.len()) + offset;
        self.regions.push(Region { name, start, contents: Contents::Own(bytes), can_communicate });
        start
    }

    /// Leaves a region with no bytes, and a name that says why.
    pub fn replace_region(&mut self, address: u64, name: &str) {
        if let Some((index, _)) = self.region_of(address) {
            (self.regions[index].name, self.regions[index].contents) = (name.into(), Contents::Own(Vec::new()));
        }
    }

    fn region_of(&self, address: u64) -> Option<(usize, i64)> {
        let index = ((address >> REGION_SHIFT) as usize).checked_sub(1)?;
        Some((index, address.wrapping_sub(self.regions.get(index)?.start) as i64))
    }

    /// Global, constant or parameter bytes. Every access is aligned, and so lies in one page.
    #[inline]
    pub fn bytes(&mut self, address: u64, length: usize, will_write: bool) -> Outcome<&mut [u8]> {
        if let Some((index, offset)) = self.region_of(address) {
            let Region { name, contents, .. } = &mut self.regions[index];
            return match contents {
                Contents::Own(bytes) => within(bytes, name, offset, length),
                Contents::Shared(pages) if offset < 0 || offset as usize + length > pages.length() => {
                    Err(outside(name, pages.length(), offset, length))
                }
                Contents::Shared(pages) => pages
                    .bytes(offset as usize, length, will_write)
                    .or_else(|cause| invalid(format!("the host cannot read offset {offset} of {name}: {cause}"))),
            };
        }
        let offset = i64::from(address as u32);
        match space_of(address) {
            Space::Constant => within(&mut self.constants, "constant memory", offset, length),
            Space::Parameter => within(&mut self.parameters, "the kernel's parameters", offset, length),
            _ => Err(Fault::new(ErrorKind::OutOfBounds, format!("address {address:#x} is in no buffer"))),
        }
    }

    pub fn describe(&self, address: u64) -> String {
        match (self.region_of(address), space_of(address), split_shared(address)) {
            (Some((index, offset)), ..) => format!("offset {offset} of {}", self.regions[index].name),
            (_, Space::Cluster, (0, offset)) => format!("shared address {offset}"),
            (_, Space::Cluster, (rank, offset)) => format!("shared address {offset} of cluster rank {rank}"),
            _ => format!("address {address:#x}"),
        }
    }
}
