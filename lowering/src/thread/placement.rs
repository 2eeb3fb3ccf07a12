//! Where in global memory each register of an access lies, and whether it is inside the bounds or the mask.
//!
//! An element's coordinate in a view is the sum of three parts: the tile's origin, the thread's part and the
//! register's. The first two are known only at run time, and are worked out once for the whole tile. The third is a
//! constant, so each register costs one addition and one comparison for each dimension.
//!
//! Take tile 3 of 128 elements, in a view of 400 `f32`. Its origin is 384, so 16 of its elements are inside. The thread
//! whose part is 12 starts at byte (384 + 12) × 4, and has room for 16 − 12 = 4: its registers with parts 0–3 are
//! inside, and any others are not.

use tilewright_ir::ops::{FillGather, Gather, View, Window};
use tilewright_ir::plan::{Attached, Vectors};
use tilewright_ir::{Element, IntPredicate, Kind, Op, Padding, Value};

use super::{Registers, Thread, register_indices};
use crate::analysis::access::{Vector, moved_tile};
use crate::layout::{Layout, coordinate, element_bytes, union};

/// One dimension of a tile of a view, as a thread sees it.
pub struct Extent {
    /// How many elements lie between the thread's first and the end of the view. It may be negative.
    room: Value,
    stride_bytes: Value,
}

pub enum Placement {
    /// A tile of a view. `first` is the address of the thread's first element.
    Window { shape: Vec<usize>, first: Value, dims: Vec<Extent> },
    /// A tile of pointers.
    Pointers { layout: Layout, pointers: Registers, mask: Option<Registers> },
}

/// How much of a vector is inside the bounds or the mask.
pub struct Coverage {
    pub all: Value,
    pub any: Value,
}

/// The value of a load's elements outside its view.
pub fn padding_value(padding: Option<Padding>) -> f64 {
    match padding {
        None | Some(Padding::Zero) => 0.0,
        Some(Padding::NegZero) => -0.0,
        Some(Padding::Nan) => f64::NAN,
        Some(Padding::PosInf) => f64::INFINITY,
        Some(Padding::NegInf) => f64::NEG_INFINITY,
    }
}

impl Thread<'_> {
    /// The coordinates of a tile's first element.
    pub fn origins(&self, indices: &[Value], steps: &[usize]) -> Vec<Value> {
        let origin = |(&index, &step): (&Value, &usize)| self.mul(self.one(index), self.int_like(index, step as i64));
        indices.iter().zip(steps).map(origin).collect()
    }

    pub fn stride_bytes(&self, view: View, dim: usize) -> Value {
        let stride = self.resize(self.one(view.strides()[dim]), Element::I64, false);
        self.mul(stride, self.i64(element_bytes(view.ty().element) as i64))
    }

    /// The placement of an access that moves a tile of this layout and shape.
    pub fn placement(&self, op: Op, layout: &Layout, shape: Vec<usize>) -> Placement {
        if let Some(window) = Window::of(op) {
            return self.place_window(View::of(op.operand(0)), &window, layout, shape);
        }
        // Scatters and atomics have their mask where a gather has.
        let mask = match op.cast::<FillGather>() {
            Some(fill) => fill.mask(),
            None => Gather(op).mask(),
        };
        let pointers = self.neighbours_by_offsets(op, layout, &shape);
        Placement::Pointers { layout: layout.clone(), pointers, mask: mask.map(|mask| self.get(mask)) }
    }

    /// The pointers of an access. Of those that are consecutive only the first is worked out, and the others add a
    /// constant to it. That becomes a part of the instruction, and takes no registers.
    fn neighbours_by_offsets(&self, op: Op, layout: &Layout, shape: &[usize]) -> Registers {
        let pointers = self.get(op.operand(0));
        let Some(Vectors { dim, consecutive, .. }) = Vectors::on(op).filter(|vectors| vectors.consecutive > 1) else {
            return pointers;
        };
        let mut group_bits = Vector::of(op).bits();
        group_bits.truncate(consecutive.ilog2() as usize);
        let within_group = union(&group_bits);
        let pointee_bytes = element_bytes(moved_tile(op)) as i64;
        let pointer = |index: u32| {
            let distance = i64::from(coordinate(shape, dim, index & within_group));
            self.add(pointers[layout.register_of(index & !within_group)], self.i64(distance * pointee_bytes))
        };
        register_indices(layout).map(pointer).collect()
    }

    fn place_window(&self, view: View, window: &Window, layout: &Layout, shape: Vec<usize>) -> Placement {
        let wide = |value| self.resize(value, Element::I64, false);
        let origins = self.origins(&window.indices, &window.steps);
        // The tile's start and the thread's offset stay apart, as a loop usually moves only the first.
        let mut tile_start = self.one(view.base());
        let mut thread_offset = self.i64(0);
        let mut dims = Vec::new();
        for (dim, origin) in origins.into_iter().enumerate() {
            let stride_bytes = self.stride_bytes(view, dim);
            let bases: Vec<u32> = layout.threads().iter().map(|&base| coordinate(&shape, dim, base)).collect();
            let thread_part = self.thread_part(&bases);
            let inside = self.elements_inside(self.one(view.extents()[dim]), origin, shape[dim]);
            tile_start = self.add(tile_start, self.mul(wide(origin), stride_bytes));
            thread_offset = self.add(self.mul(wide(thread_part), stride_bytes), thread_offset);
            dims.push(Extent { room: self.sub(inside, thread_part), stride_bytes });
        }
        Placement::Window { shape, first: self.add(tile_start, thread_offset), dims }
    }

    /// How many of `size` elements from `origin` on lie below `extent`, as an `i32`. No step can wrap around.
    fn elements_inside(&self, extent: Value, origin: Value, size: usize) -> Value {
        let to_end = self.sub(extent, self.binary(Kind::MinUI, origin, extent));
        let inside = self.binary(Kind::MinUI, to_end, self.int_like(to_end, size as i64));
        self.resize(inside, Element::I32, false)
    }

    /// The address of an element. Here and below, `index` is the register's part of the element's index.
    pub fn address(&self, placement: &Placement, index: u32) -> Value {
        match placement {
            Placement::Pointers { layout, pointers, .. } => pointers[layout.register_of(index)],
            Placement::Window { shape, first, dims } => {
                let mut address = *first;
                for (dim, extent) in dims.iter().enumerate() {
                    let distance = coordinate(shape, dim, index);
                    if distance != 0 {
                        address = self.add(address, self.mul(extent.stride_bytes, self.i64(distance.into())));
                    }
                }
                address
            }
        }
    }

    /// `None` if the element is always inside.
    pub fn is_inside(&self, placement: &Placement, index: u32) -> Option<Value> {
        match placement {
            Placement::Pointers { layout, mask, .. } => mask.as_ref().map(|mask| mask[layout.register_of(index)]),
            Placement::Window { shape, dims, .. } => {
                let has_room = |(dim, extent): (usize, &Extent)| {
                    let distance = self.i32(coordinate(shape, dim, index).into());
                    Some(self.compare(IntPredicate::Sgt, extent.room, distance))
                };
                self.all(dims.iter().enumerate().map(has_room))
            }
        }
    }

    /// For the vector of the elements with these indices.
    pub fn coverage(&self, placement: &Placement, indices: &[u32]) -> Coverage {
        let inside = |&index: &u32| self.is_inside(placement, index).unwrap_or_else(|| self.boolean(true));
        match placement {
            // A view can only cut off the end of a vector.
            Placement::Window { .. } => Coverage { all: inside(&indices[indices.len() - 1]), any: inside(&indices[0]) },
            Placement::Pointers { .. } => {
                let combined = |kind| indices.iter().map(inside).reduce(|x, y| self.binary(kind, x, y));
                let [all, any] = [Kind::AndI, Kind::OrI].map(|kind| combined(kind).expect("a vector has elements"));
                Coverage { all, any }
            }
        }
    }

    /// How many of `width` elements along `dim`, from `index` on, are inside.
    pub fn count_inside(&self, placement: &Placement, index: u32, dim: usize, width: usize) -> Value {
        let count = match placement {
            Placement::Window { shape, dims, .. } => {
                let room = self.sub(dims[dim].room, self.i32(coordinate(shape, dim, index).into()));
                self.binary(Kind::MinSI, room, self.i32(width as i64))
            }
            Placement::Pointers { .. } => self.i32(width as i64),
        };
        match self.is_inside(placement, index) {
            Some(is_inside) => self.select(is_inside, count, self.i32(0)),
            None => count,
        }
    }
}
