//! Loads and stores through views.

use tilewright_ir::ops::{Load, Store, View};
use tilewright_ir::{Element, Kind, Op, Padding, Rounding};

use super::access::updated;
use super::{Meaning, Outcome, element, token};
use crate::Tile;
use crate::memory::Place;
use crate::number::{encode, signed, truncate, unspecified};

pub fn load(op: Load) -> Meaning {
    let tiling = Tiling::of(*op);
    let outside = padding(View::of(op.view()).padding(), tiling.element);
    Box::new(move |world, inputs| {
        let rows = tiling.rows(inputs)?;
        let mut tile = Vec::with_capacity(rows.size());
        for (number, &row) in rows.rows.iter().enumerate() {
            if rows.stride == 1 && tiling.element.bits() >= 8 {
                world.memory.read_run(rows.place(row, 0), row.inside, &mut tile)?;
            } else {
                for column in 0..row.inside {
                    tile.push(world.memory.read(rows.place(row, column))?);
                }
            }
            tile.resize((number + 1) * rows.width, outside);
        }
        Ok(vec![tile.into(), token()])
    })
}

/// Elements of a view may share an address. Any of them may win, and here the last one does.
pub fn store(op: Store) -> Meaning {
    let (tiling, update) = (Tiling::of(*op), op.update());
    Box::new(move |world, inputs| {
        let tile = &inputs[1 + tiling.shape.len()];
        for (position, place) in tiling.rows(inputs)?.places() {
            let bits = match update {
                Some(update) => updated(update, world.memory.read(place)?, tile[position], tiling.element),
                None => tile[position],
            };
            world.memory.write(place, bits)?;
        }
        Ok(vec![token()])
    })
}

fn padding(padding: Option<Padding>, element: Element) -> u64 {
    let value = match padding {
        None => return unspecified(element),
        Some(Padding::Zero) => return 0,
        Some(Padding::NegZero) => -0.0,
        Some(Padding::Nan) => f64::NAN,
        Some(Padding::PosInf) => f64::INFINITY,
        Some(Padding::NegInf) => f64::NEG_INFINITY,
    };
    match element {
        // Converting would saturate, but this type does have infinities: it is the high byte of an `f16`.
        Element::F8E5M2 => encode(value, Element::F16, Rounding::NearestEven) >> 8,
        _ => encode(value, element, Rounding::NearestEven),
    }
}

/// How one access cuts a view into tiles.
pub struct Tiling {
    shape: Vec<usize>,
    steps: Vec<usize>,
    element: Element,
    index: Element,
}

/// Where one tile's elements are. A row runs along the last dimension.
pub struct Rows {
    base: Place,
    /// The elements in a row, and the distance between neighbours.
    width: usize,
    stride: u64,
    rows: Vec<Row>,
}

#[derive(Clone, Copy)]
struct Row {
    /// Of its first element, in elements from the view's base.
    offset: u64,
    /// How many of its elements are inside the extents. They come first.
    inside: usize,
}

impl Rows {
    pub fn size(&self) -> usize {
        self.rows.len() * self.width
    }

    pub fn is_all_inside(&self) -> bool {
        self.rows.iter().all(|row| row.inside == self.width)
    }

    fn offset(&self, row: Row, column: usize) -> u64 {
        row.offset.saturating_add((column as u64).saturating_mul(self.stride))
    }

    fn place(&self, row: Row, column: usize) -> Place {
        self.base.advanced(self.offset(row, column))
    }

    /// Each element that is inside the extents, by its position in the tile.
    pub fn places(&self) -> impl Iterator<Item = (usize, Place)> {
        self.rows.iter().enumerate().flat_map(move |(number, &row)| {
            (0..row.inside).map(move |column| (number * self.width + column, self.place(row, column)))
        })
    }
}

impl Tiling {
    /// Of a load or a store.
    pub fn of(op: Op) -> Self {
        let (tile, steps) = match op.kind() {
            Kind::Load => (op.result(), Load(op).tile_steps()),
            _ => (Store(op).tile(), Store(op).tile_steps()),
        };
        let index = View::of(op.operand(0)).ty().index.element().expect("indices are integers");
        Self { shape: tile.ty().shape(), steps, element: element(tile), index }
    }

    /// The operands start with view and indices. Extents, strides and indices are unsigned.
    pub fn rows(&self, operands: &[Tile]) -> Outcome<Rows> {
        let (view, rank) = (&operands[0], self.shape.len());
        let base = Place::at(view[0], self.element);
        let mut tile = Rows { base, width: 1, stride: 0, rows: vec![Row { offset: 0, inside: 1 }] };
        for dim in 0..rank {
            let (extent, stride) = (view[1 + dim], view[1 + rank + dim]);
            let start = self.start(operands[1 + dim][0], extent, dim)?;
            let inside = extent.saturating_sub(start).min(self.shape[dim] as u64) as usize;
            // Each element so far becomes a row along this dimension.
            let row_from = |row: Row, column: usize| Row {
                offset: tile.offset(row, column).saturating_add(start.saturating_mul(stride)),
                inside: if column < row.inside { inside } else { 0 },
            };
            let rows = tile.rows.iter().flat_map(|&row| (0..tile.width).map(move |column| row_from(row, column)));
            tile = Rows { base, width: self.shape[dim], stride, rows: rows.collect() };
        }
        let is_too_far = |row: &Row| row.inside > 0 && i64::try_from(tile.offset(*row, row.inside - 1)).is_err();
        if tile.rows.iter().any(is_too_far) {
            return Err("an element's offset in the view is 2^63 or more: strides are unsigned".into());
        }
        Ok(tile)
    }

    /// The tile's first coordinate along a dimension. Tile IR leaves a tile that starts past the extent undefined. Here
    /// it is all padding, unless its index was meant to be negative or its start would wrap around.
    fn start(&self, index: u64, extent: u64, dim: usize) -> Outcome<u64> {
        let (step, signed_index) = (self.steps[dim] as u64, signed(index, self.index));
        match index.checked_mul(step).filter(|&start| truncate(start, self.index) == start) {
            Some(start) if start < extent || signed_index >= 0 => Ok(start),
            _ if signed_index < 0 => Err(format!(
                "the index along dimension {dim} is negative: {signed_index} is read as {index}, outside the view"
            )),
            _ => Err(format!("index {index} times step {step} along dimension {dim} does not fit {}", self.index)),
        }
    }
}
