//! Tensor maps: an encoding of the simulator's own, the hardware's limits, and the fences that hand a map to TMA.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::execute::Executor;
use super::fault::{Fault, Outcome, invalid};
use super::memory::{Memory, number, set_number, space_of};
use crate::decode::{MapField, Space, Type};
use crate::order::{Mode, Plane, Stamp};
use crate::{ErrorKind, lanes};

pub const MAP_BYTES: usize = 128;
const MAX_RANK: usize = 5;

/// The types that the codes of `.elemtype` stand for. The codes after these are for packed types.
const ELEMENT_TYPES: [&str; 13] =
    ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32.ftz", "f64", "bf16", "tf32", "tf32.ftz"];

/// A value of `.elemtype`.
#[derive(Clone, Copy)]
pub struct ElementType {
    pub name: &'static str,
    pub ty: Type,
    /// Whether a reduction flushes subnormal numbers to zero.
    pub flushes: bool,
}

impl ElementType {
    pub fn of_code(code: u64) -> Option<Self> {
        let name = *ELEMENT_TYPES.get(code as usize)?;
        let plain = name.trim_end_matches(".ftz");
        Some(Self { name, ty: Type::named(plain)?, flushes: plain != name })
    }

    pub fn bytes(self) -> usize {
        self.ty.bits() as usize / 8
    }
}

/// Where a field lies in a map.
fn slot(field: MapField, dimension: usize) -> Range<usize> {
    let (start, size) = match field {
        MapField::GlobalAddress => (0, 8),
        MapField::GlobalStride => (8, 8),
        MapField::GlobalDim => (48, 4),
        MapField::BoxDim => (68, 4),
        MapField::ElementStride => (88, 4),
        MapField::Rank => (108, 4),
        MapField::Elemtype => (112, 4),
        MapField::SwizzleMode => (116, 4),
        MapField::FillMode => (120, 4),
        MapField::InterleaveLayout => (124, 2),
        MapField::SwizzleAtomicity => (126, 2),
    };
    start + size * dimension..start + size * (dimension + 1)
}

/// What the host's `cuTensorMapEncodeTiled` would make of a map. The copies that use it check the hardware's limits.
pub fn encode(map: &crate::TensorMap, address: u64) -> Result<Vec<u8>, String> {
    let rank = map.extents.len();
    if !(1..=MAX_RANK).contains(&rank) || map.box_shape.len() != rank || map.strides.len() + 1 != rank {
        return Err(format!("a tensor map has 1 to {MAX_RANK} extents, as many for its box, and one stride fewer"));
    }
    let element = ELEMENT_TYPES.iter().position(|&name| name == map.element);
    let element = element.ok_or_else(|| format!("a tensor map's type is one of {}", ELEMENT_TYPES.join(", ")))?;
    let swizzle = [0, 32, 64, 128].iter().position(|&bytes| bytes == map.swizzle_bytes);
    let swizzle = swizzle.ok_or("a tensor map's swizzle is of 0, 32, 64 or 128 bytes")?;

    let mut bytes = vec![0; MAP_BYTES];
    let mut set = |field, dimension, value| set_number(&mut bytes[slot(field, dimension)], value);
    set(MapField::GlobalAddress, 0, address);
    set(MapField::Rank, 0, rank as u64 - 1);
    set(MapField::Elemtype, 0, element as u64);
    set(MapField::SwizzleMode, 0, swizzle as u64);
    set(MapField::FillMode, 0, map.fills_with_nan.into());
    for dimension in 0..rank {
        set(MapField::GlobalDim, dimension, map.extents[dimension].into());
        set(MapField::GlobalStride, dimension, map.strides.get(dimension).copied().unwrap_or(0));
        set(MapField::BoxDim, dimension, map.box_shape[dimension].into());
        set(MapField::ElementStride, dimension, 1);
    }
    Ok(bytes)
}

/// A valid map. Dimension 0 is the contiguous one, and those past the rank have one element.
#[derive(Clone, Copy)]
pub struct TensorMap {
    pub address: u64,
    pub element: ElementType,
    pub extents: [u64; MAX_RANK],
    /// In bytes.
    pub strides: [u64; MAX_RANK],
    pub box_shape: [usize; MAX_RANK],
    /// The width of the swizzle pattern in bytes. 16 is no swizzle.
    pub swizzle: usize,
    pub fills_with_nan: bool,
}

impl TensorMap {
    fn decode(bytes: &[u8], rank: usize) -> Outcome<Self> {
        let get = |field, dimension| number(&bytes[slot(field, dimension)]);
        let each = |field| std::array::from_fn(|dimension| if dimension < rank { get(field, dimension) } else { 1 });
        let require = |holds: bool, rule: &str| if holds { Ok(()) } else { invalid(format!("a tensor map's {rule}")) };
        require(get(MapField::Rank, 0) + 1 == rank as u64, "rank must be that of the copy")?;
        let Some(element) = ElementType::of_code(get(MapField::Elemtype, 0)) else {
            return invalid("the simulator has no tensor maps of packed types");
        };
        let swizzle = get(MapField::SwizzleMode, 0);
        let is_plain = get(MapField::InterleaveLayout, 0) == 0 && get(MapField::SwizzleAtomicity, 0) == 0;
        require(
            is_plain && swizzle < 4 && each(MapField::ElementStride) == [1; MAX_RANK],
            "element strides must be 1, and the simulator has no interleaving or wide swizzle atoms",
        )?;
        let stride =
            |dimension| if (1..rank).contains(&dimension) { get(MapField::GlobalStride, dimension - 1) } else { 0 };
        let map = Self {
            address: get(MapField::GlobalAddress, 0),
            element,
            extents: each(MapField::GlobalDim),
            strides: std::array::from_fn(stride),
            box_shape: each(MapField::BoxDim).map(|extent: u64| extent as usize),
            swizzle: 16 << swizzle,
            fills_with_nan: get(MapField::FillMode, 0) != 0,
        };
        require(map.address.is_multiple_of(16), "address must be a multiple of 16")?;
        require(map.strides.iter().all(|s| s % 16 == 0 && s >> 40 == 0), "strides must be multiples of 16 below 2^40")?;
        require(!map.extents.contains(&0), "extents must not be zero")?;
        // The driver's documents allow 2^32, but an H100 then stops at the copy with an illegal instruction.
        require(map.extents.iter().all(|&extent| extent <= 1 << 31), "extents must be at most 2^31")?;
        require(map.box_shape.iter().all(|extent| (1..=256).contains(extent)), "box must have extents of 1 to 256")?;
        require(map.row_bytes().is_multiple_of(16), "box must have rows of a multiple of 16 bytes")?;
        require(swizzle == 0 || map.row_bytes() <= map.swizzle, "box must have rows no wider than its swizzle")?;
        require(!map.fills_with_nan || matches!(element.ty, Type::Float(..)), "fill can be NaN only for floats")?;
        Ok(map)
    }

    pub fn row_bytes(&self) -> usize {
        self.box_shape[0] * self.element.bytes()
    }
}

/// A map is aligned to only half its size, so it may lie in two pages.
fn map_bytes(memory: &mut Memory, address: u64) -> Outcome<Vec<u8>> {
    let mut contents = memory.bytes(address, MAP_BYTES / 2, false)?.to_vec();
    contents.extend_from_slice(memory.bytes(address + MAP_BYTES as u64 / 2, MAP_BYTES / 2, false)?);
    Ok(contents)
}

/// The maps in global memory that have been released to the tensor map proxy.
#[derive(Default)]
pub struct Published {
    contents: FxHashMap<u64, Vec<u8>>,
    /// A release fence names no address, so after one any map counts as released.
    everything: bool,
}

impl Published {
    pub fn release_all(&mut self) {
        self.everything = true;
    }
}

/// A map as a block last acquired it, and when its threads did so.
#[derive(Default)]
pub struct Acquired {
    contents: Vec<u8>,
    fences: Vec<Stamp>,
}

impl Executor<'_> {
    pub fn replace_map_field(&mut self, space: Space, field: MapField) -> Outcome {
        let addresses = self.addresses(0, space, MAP_BYTES)?;
        let dimension = if self.sources.len() == 4 { self.uniform(2) as usize } else { 0 };
        if dimension >= MAX_RANK {
            return invalid(format!("a tensor map has no dimension {dimension}"));
        }
        let slot = slot(field, dimension);
        for lane in lanes::each(self.active) {
            let new = &mut [0; 8][..slot.len()];
            set_number(new, self.value(self.sources.len() - 1, lane));
            self.write_lane(lane, Mode::WRITE, addresses[lane] + slot.start as u64, new)?;
        }
        Ok(())
    }

    /// `tensormap.cp_fenceproxy`, in which each lane copies one word.
    pub fn publish_map(&mut self) -> Outcome {
        let (to, from) = (self.addresses(0, Space::Global, MAP_BYTES)?, self.addresses(2, Space::Shared, MAP_BYTES)?);
        if self.active != lanes::ALL || to != [to[0]; 32] || from != [from[0]; 32] {
            return invalid("all 32 lanes must copy the same tensor map");
        }
        // TMA fetches a map some time after the instruction that names it.
        if self.cluster.checks && self.cluster.loads.iter().any(|load| load.reads_map_at(to[0])) {
            return Err(Fault::new(ErrorKind::MissingWait, "a load through this tensor map is still in flight"));
        }
        let mut contents = Vec::new();
        for lane in 0..32 {
            let offset = 4 * lane as u64;
            contents.extend_from_slice(self.lane_bytes(lane, Mode::READ, (from[0] + offset, 4), &[])?);
            self.write_lane(lane, Mode::WRITE, to[0] + offset, &contents[4 * lane..])?;
        }
        self.device.maps.contents.insert(to[0], contents);
        Ok(())
    }

    pub fn acquire_map(&mut self) -> Outcome {
        let addresses = self.addresses(0, Space::Generic, MAP_BYTES)?;
        for lane in lanes::each(self.active) {
            let contents = map_bytes(&mut self.device.memory, addresses[lane])?;
            let acquired = self.cluster.blocks[self.warp.rank as usize].maps.entry(addresses[lane]).or_default();
            if acquired.contents != contents {
                *acquired = Acquired { contents, fences: Vec::new() };
            }
            let stamp = self.warp.knowledge.stamp(1 << lane);
            if !acquired.fences.iter().any(|earlier| (earlier.agent, earlier.lanes) == (stamp.agent, stamp.lanes)) {
                acquired.fences.push(stamp);
            }
        }
        Ok(())
    }

    /// The map at `address`, as a copy by `lane` sees it.
    pub fn tensor_map(&mut self, address: u64, lane: usize, rank: usize) -> Outcome<TensorMap> {
        let place = self.device.memory.describe(address);
        let contents = &map_bytes(&mut self.device.memory, address)?[..];
        let (published, observer) = (&self.device.maps, self.warp.knowledge.observer(lane));
        let is_current = |acquired: &Acquired| {
            acquired.contents == contents && acquired.fences.iter().any(|&at| observer.knows_any(at, Plane::Happened))
        };
        // A map among the parameters comes from the host, and needs no fence.
        let lacking = if !self.cluster.checks || space_of(address) == Space::Parameter {
            None
        } else if !published.everything && published.contents.get(&address).is_none_or(|known| known != contents) {
            Some("released with tensormap.cp_fenceproxy")
        } else if !self.cluster.blocks[self.warp.rank as usize].maps.get(&address).is_some_and(is_current) {
            Some("acquired with fence.proxy.tensormap")
        } else {
            None
        };
        match lacking {
            None => TensorMap::decode(contents, rank),
            Some(step) => Err(Fault::new(
                ErrorKind::MissingFence,
                format!("the tensor map at {place} was not {step} since it changed"),
            )),
        }
    }
}
