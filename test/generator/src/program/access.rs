//! Reads and writes of one tile of an array, through a view or through pointers.

use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{Gather, Load, Scatter, Store, View};
use tilewright_ir::{Element, IntPredicate, Kind, NewOp, Op, Order, Padding, Scope, Ty, Update, Value, ViewType};

use super::Generator;
use super::arrays::{Array, Dimension, Purpose};
use super::dice::{Dice, when};
use super::want::{Want, is_common_float};

impl Array {
    pub fn shape(&self) -> Vec<usize> {
        self.dims.iter().map(|dim| dim.size).collect()
    }

    fn tile(&self) -> Ty {
        self.base.ty().pointee().expect("the base is a pointer").with_shape(&self.shape())
    }

    fn steps(&self) -> Option<Vec<usize>> {
        Some(self.dims.iter().map(|dim| dim.step).collect()).filter(|steps| *steps != self.shape())
    }
}

/// Each element's position within the tile, for each dimension: `tile.iota`, unless it is shuffled.
pub type Lines = Vec<Value>;

impl Generator<'_> {
    /// What a removed value becomes.
    pub fn plain_leaf(&mut self, want: &Want, d: &mut Dice) -> Value {
        if Self::can_view(want) {
            self.read(&Purpose { is_plain: true, ..Purpose::reading(want) }, d)
        } else {
            self.constant(want, d)
        }
    }

    pub fn loaded(&mut self, want: &Want, d: &mut Dice) -> Value {
        self.read(&Purpose::reading(want), d)
    }

    pub fn gathered(&mut self, want: &Want, d: &mut Dice) -> Value {
        self.read_by_pointers(&Purpose::reading(want), d)
    }

    /// Loads from a new array.
    pub fn read(&mut self, purpose: &Purpose, d: &mut Dice) -> Value {
        use Padding::*;
        let (b, want, array) = (self.b, &purpose.want, self.array(purpose, d));
        let is_free = want.bound().is_none() && (is_common_float(want.element) || want.element == Element::F8E5M2);
        let is_maskable = want.element != Element::F8E8M0 || !array.is_ragged;
        let unusual = d.pick(&[NegZero, Nan, PosInf, NegInf]);
        let unpadded = when(is_maskable, if array.is_ragged { 1 } else { 10 });
        let padding = d.weighted(&[(10, Some(Zero)), (when(is_free, 5), Some(unusual)), (unpadded, None)]);
        let load = self.load(&array, padding, self.inputs_are_ready, purpose, d);
        match self.inside_extents(&array, &self.lines(&array)).filter(|_| padding.is_none()) {
            Some(inside) => b.select(inside, load.result(), b.bits(array.tile(), 0)),
            None => load.result(),
        }
    }

    pub fn load(
        &mut self,
        array: &Array,
        padding: Option<Padding>,
        after: Option<Value>,
        purpose: &Purpose,
        d: &mut Dice,
    ) -> Op {
        let (b, (view, indices)) = (self.b, self.view(array, padding, purpose, d));
        let load = self.ordered(Load::build(b, view, indices, after, array.steps()), Order::Acquire, purpose, d);
        self.hinted(load.results(&[array.tile(), b.ctx().token()]), purpose, d)
    }

    pub fn store(&mut self, array: &Array, tile: Value, after: Option<Value>, purpose: &Purpose, d: &mut Dice) -> Op {
        let (b, (view, indices)) = (self.b, self.view(array, None, purpose, d));
        let store =
            self.ordered(Store::build(b, view, indices, tile, after, array.steps()), Order::Release, purpose, d);
        self.hinted(store.results(&[b.ctx().token()]), purpose, d)
    }

    /// A store that combines each element with what is there.
    pub fn update(&mut self, array: &Array, tile: Value, update: Update, purpose: &Purpose, d: &mut Dice) -> Op {
        let (b, (view, indices)) = (self.b, self.view(array, None, purpose, d));
        let store = Store::build(b, view, indices, tile, None, array.steps()).with("update", update);
        self.hinted(store.ordered(Some(Order::Relaxed), Some(Scope::Device)).results(&[b.ctx().token()]), purpose, d)
    }

    /// The part of the array that starts at the tile along one dimension, as one group of a grouped matmul is.
    fn rest_of(&self, array: &Array, dim: usize) -> Array {
        let (b, mut rest, whole) = (self.b, array.clone(), &array.dims[dim]);
        let skipped = b.mul(self.index(array, whole), b.int_like(whole.extent, whole.step as i64));
        rest.base = b.binary(Kind::Offset, array.base, b.mul(skipped, whole.stride));
        rest.dims[dim].extent = b.binary(Kind::MaxSI, b.sub(whole.extent, skipped), b.int_like(skipped, 0));
        rest.dims[dim].coordinates.clear();
        rest
    }

    /// A view and the tile's indices. The view is made where the array is, or else where it is used.
    fn view(
        &mut self,
        array: &Array,
        padding: Option<Padding>,
        purpose: &Purpose,
        d: &mut Dice,
    ) -> (Value, Vec<Value>) {
        let b = self.b;
        let can_skip = |dim: &Dimension| !dim.coordinates.is_empty() && !dim.is_huge;
        let dims: Vec<_> = (0..array.dims.len()).filter(|&dim| can_skip(&array.dims[dim])).collect();
        let percent = when(!dims.is_empty() && purpose.want.element.bits() != 4, if purpose.is_hot { 30 } else { 3 });
        // Plain reads get this twist too, since mostly they reach TMA, whose descriptor must then change.
        let rest = self
            .option(when(purpose.is_hot || !purpose.is_plain, percent), d)
            .map(|mut d| self.rest_of(array, d.pick(&dims)));
        let array = rest.as_ref().unwrap_or(array);
        let ty = ViewType { rank: array.dims.len(), element: array.tile().scalar(), index: self.number(array.index) };
        let (extents, strides) = array.dims.iter().map(|dim| (dim.extent, dim.stride)).unzip();
        let build = || View::build(b, array.base, extents, strides, padding).value(ty.into());
        let is_made_here = self.twist(purpose, 20, d).is_some() || rest.is_some();
        let view = if is_made_here { build() } else { b.inside(array.base.block(), build) };
        (view, array.dims.iter().map(|dim| self.index(array, dim)).collect())
    }

    fn index(&self, array: &Array, dim: &Dimension) -> Value {
        self.b.resize(self.linear(&dim.coordinates), array.index, true)
    }

    fn ordered<'b>(&mut self, access: NewOp<'b>, strongest: Order, purpose: &Purpose, d: &mut Dice) -> NewOp<'b> {
        if purpose.is_synchronising {
            return access.ordered(Some(strongest), Some(d.scope()));
        }
        let Some(mut d) = self.twist(purpose, when(purpose.want.element.bits() != 4, 3), d) else { return access };
        access.ordered(Some(d.pick(&[Order::Relaxed, strongest])), Some(d.scope()))
    }

    fn hinted(&mut self, access: Op, purpose: &Purpose, d: &mut Dice) -> Op {
        for hint in [Hint::Latency, Hint::AllowTma] {
            if hint.applies_to(access.kind()) && !purpose.is_plain {
                self.hint(access, hint, d);
            }
        }
        access
    }

    pub fn lines(&self, array: &Array) -> Lines {
        let iota = |dim: &Dimension| self.b.op(Kind::Iota, &[]).value(self.number(array.index).with_shape(&[dim.size]));
        array.dims.iter().map(iota).collect()
    }

    /// Sometimes with the elements along one dimension in another order.
    pub fn shuffled_lines(&mut self, array: &Array, percent: usize, d: &mut Dice) -> Lines {
        let (b, mut lines) = (self.b, self.lines(array));
        if let Some(mut d) = self.option(when(!lines.is_empty(), percent), d) {
            let dim = d.between(0..=lines.len() - 1);
            let (line, last) = (lines[dim], array.dims[dim].size - 1);
            let scrambled = b.mul(line, b.int_like(line, d.pick(&[1, 1, 5])));
            lines[dim] =
                b.and(b.xor(scrambled, b.int_like(line, d.between(0..=last) as i64)), b.int_like(line, last as i64));
        }
        lines
    }

    fn positions(&self, array: &Array, dim: &Dimension, line: Value) -> Value {
        let (b, index) = (self.b, self.index(array, dim));
        b.add(b.splat(b.mul(index, b.int_like(index, dim.step as i64)), &[dim.size]), line)
    }

    pub fn pointers(&self, array: &Array, lines: &Lines) -> Value {
        let (b, shape) = (self.b, array.shape());
        let offsets = array.dims.iter().zip(lines).enumerate().map(|(number, (dim, &line))| {
            b.spread(b.mul(self.positions(array, dim, line), b.splat(dim.stride, &[dim.size])), number, &shape)
        });
        let base = b.splat(array.base, &shape);
        offsets.reduce(|sum, more| b.add(sum, more)).map_or(base, |offsets| b.binary(Kind::Offset, base, offsets))
    }

    /// The mask that a ragged array needs.
    pub fn inside_extents(&self, array: &Array, lines: &Lines) -> Option<Value> {
        let (b, shape) = (self.b, array.shape());
        let checks =
            array.dims.iter().zip(lines).enumerate().filter(|_| array.is_ragged).map(|(number, (dim, &line))| {
                let less = if dim.is_huge { IntPredicate::Ult } else { IntPredicate::Slt };
                let inside = b.compare(less, self.positions(array, dim, line), b.splat(dim.extent, &[dim.size]));
                b.spread(inside, number, &shape)
            });
        checks.reduce(|all, more| b.and(all, more))
    }

    /// The mask that the array needs, sometimes with further holes.
    pub fn mask(&mut self, array: &Array, lines: &Lines, d: &mut Dice) -> Option<Value> {
        let needed = self.inside_extents(array, lines);
        let Some(mut d) = self.option(15, d) else { return needed };
        let holes = self.value(&Want::any(Element::I1, &array.shape(), 0), &mut d);
        Some(needed.map_or(holes, |needed| self.b.and(needed, holes)))
    }

    /// Gathers from a new array.
    pub fn read_by_pointers(&mut self, purpose: &Purpose, d: &mut Dice) -> Value {
        let (b, want, array) = (self.b, &purpose.want, self.array(purpose, d));
        let mut lines = self.lines(&array);
        let indirection = self.option(when(!lines.is_empty(), 20), d);
        let carried = self.option(when(indirection.is_none(), 60), d).and_then(|_| self.carried_pointers(&array));
        if let Some(mut d) = indirection {
            let dim = d.between(0..=lines.len() - 1);
            let any = self.value_by(Self::loaded, &Want::any(array.index, &want.shape[dim..=dim], 0), &mut d);
            lines[dim] = b.and(any, b.int_like(any, want.shape[dim] as i64 - 1));
        }
        let mut pointers = carried.unwrap_or_else(|| self.pointers(&array, &lines));
        if self.option(5, d).is_some() {
            pointers = b.bitcast(b.bitcast(pointers, self.number(Element::I64)), array.base.ty());
        }
        let mask = self.mask(&array, &lines, d);
        let other = mask.map(|_| match self.option(30, d) {
            Some(mut d) => self.value(&Want { fuel: 0, ..want.clone() }, &mut d),
            None => b.bits(array.tile(), 0),
        });
        self.gather(pointers, mask.zip(other), self.inputs_are_ready, purpose, d).result()
    }

    /// Pointers that the enclosing loop carries and advances, if its iteration moves the tile.
    fn carried_pointers(&mut self, array: &Array) -> Option<Value> {
        let (b, iteration) = (self.b, self.coordinates().pop()?.value);
        self.frame().carried.as_ref()?;
        let walked =
            array.dims.iter().position(|dim| dim.coordinates.last().is_some_and(|last| last.value == iteration))?;
        let (init, advance) = b.inside(self.frames[self.frames.len() - 2].block, || {
            let (mut first, dim) = (array.clone(), &array.dims[walked]);
            first.dims[walked].coordinates.last_mut().expect("found above").value = b.i32(0);
            let advance = b.mul(dim.stride, b.int_like(dim.stride, dim.step as i64));
            (self.pointers(&first, &self.lines(array)), b.splat(advance, &array.shape()))
        });
        let pointers = self.frame().block.add_argument(init.ty(), b.loc());
        self.frame().carried.as_mut()?.push((init, b.binary(Kind::Offset, pointers, advance)));
        Some(pointers)
    }

    pub fn gather(
        &mut self,
        pointers: Value,
        masked: Option<(Value, Value)>,
        after: Option<Value>,
        purpose: &Purpose,
        d: &mut Dice,
    ) -> Op {
        let (b, (mask, other)) = (self.b, masked.unzip());
        let gather = self.ordered(Gather::build(b, pointers, mask, other, after), Order::Acquire, purpose, d);
        let tile = pointers.ty().with_element(purpose.want.element);
        self.hinted(gather.results(&[tile, b.ctx().token()]), purpose, d)
    }

    pub fn scatter(
        &mut self,
        (pointers, mask): (Value, Option<Value>),
        tile: Value,
        after: Option<Value>,
        purpose: &Purpose,
        d: &mut Dice,
    ) -> Op {
        let b = self.b;
        let scatter = self.ordered(Scatter::build(b, pointers, mask, tile, after), Order::Release, purpose, d);
        self.hinted(scatter.results(&[b.ctx().token()]), purpose, d)
    }

    /// Writes a value to a new array, in which each execution has a place of its own.
    pub fn observe(&mut self, value: Value, tolerance: Option<f64>, d: &mut Dice) {
        let d = &mut d.child();
        if self.recipe.focus.is_some() || !self.keeps(d) {
            return;
        }
        let (value, purpose) = self.output(value, tolerance);
        let purpose = &Purpose { is_hot: purpose.want.size() >= 1024, ..purpose };
        let array = self.array(purpose, d);
        if let Some(mut d) = self.option(when(purpose.want.element.bits() != 4, 22), d) {
            let lines = self.shuffled_lines(&array, 25, &mut d);
            let places = (self.pointers(&array, &lines), self.mask(&array, &lines, &mut d));
            self.scatter(places, value, None, purpose, &mut d);
        } else {
            self.store(&array, value, None, purpose, d);
        }
    }

    pub fn store_plainly(&mut self, value: Value, tolerance: Option<f64>, d: &mut Dice) {
        let (value, purpose) = self.output(value, tolerance);
        let purpose = &Purpose { is_plain: true, ..purpose };
        let array = self.array(purpose, d);
        self.store(&array, value, None, purpose, d);
    }

    /// The value in a type that can be stored, and what an array for it is like.
    fn output(&self, value: Value, tolerance: Option<f64>) -> (Value, Purpose) {
        let want = Want::any(value.ty().element().expect("a number"), &value.ty().shape(), 0);
        match want.element {
            _ if Self::can_view(&want) => (value, Purpose::writing(&want, tolerance)),
            Element::I4 => self.output(self.b.resize(value, Element::I8, true), tolerance),
            _ => self.output(self.b.convert(value, Element::F16), tolerance),
        }
    }
}

impl Dice {
    pub fn scope(&mut self) -> Scope {
        self.pick(&[Scope::Block, Scope::Device, Scope::Device, Scope::System])
    }
}
