//! Index arithmetic about which the compiler can prove something, and nearly the same about which it must not.

use tilewright_ir::IntPredicate::*;
use tilewright_ir::ops::{Assume, Gather};
use tilewright_ir::{Element, Kind, Value};

use super::arrays::Purpose;
use super::dice::Dice;
use super::want::Want;
use super::{Generator, Input};

/// Sums and products of these come close to wrapping around, and some do.
const LANDMARKS: [i64; 10] = [i32::MIN as i64, -5, -1, 0, 1, 3, 64, 46_341, 1 << 30, i32::MAX as i64];

impl Generator<'_> {
    /// A loop that combines its counter with bounded parameters, and stores a digest of all that it computes.
    pub fn bounded_arithmetic(&mut self, d: &mut Dice) {
        let b = self.b;
        let mut values: Vec<_> = (0..4).map(|_| self.bounded_parameter(d)).collect();
        let divisors = [values[0], values[1]].map(|any| b.binary(Kind::MaxSI, any, b.i32(1)));
        let (iterations, inner) = (self.iterations(self.most_iterations(1), d), &mut d.child());
        let digest = self.repeat(iterations, &[b.i32(0)], d, |this, carried| {
            values.extend(this.coordinates().into_iter().map(|coordinate| coordinate.value));
            let mut digest = carried[0];
            for _ in 0..inner.between(1..=12) {
                let value = this.integer_op(&values, &divisors, inner);
                digest = b.add(b.mul(digest, b.i32(31)), value);
                values.push(value);
            }
            vec![digest]
        });
        self.observe(digest[0], None, d);
    }

    /// A parameter with true bounds, of which it often equals one.
    fn bounded_parameter(&mut self, d: &mut Dice) -> Value {
        let mut ends = [(); 3].map(|()| d.pick(&LANDMARKS));
        ends.sort();
        let (number, ty) = (d.pick(&ends), self.number(Element::I32));
        let parameter = self.parameter(ty, Input::Scalar(u64::from(number as u32)));
        Assume::build(self.b, parameter, None, None, None, Some(ends[0]), Some(ends[2]), None).value(ty)
    }

    fn integer_op(&self, values: &[Value], divisors: &[Value], d: &mut Dice) -> Value {
        use Kind::*;
        let (b, x, y) = (self.b, d.pick(values), d.pick(values));
        match d.between(0..=7) {
            0..=2 => b.binary(d.pick(&[AddI, SubI, MulI, MinSI, MaxSI, AndI, XOrI]), x, y),
            3 => b.binary(d.pick(&[ShRUI, ShRSI]), x, b.i32(d.pick(&[0, 1, 31]))),
            4 | 5 => {
                let divisor = if d.percent(70) { d.pick(divisors) } else { b.i32(d.pick(&[-3, 2, 7])) };
                b.binary(d.pick(&[DivSI, DivUI, RemSI, RemUI, CeilDivSI, CeilDivUI, FloorDivSI]), x, divisor)
            }
            _ => {
                let [lhs, rhs] = if d.percent(50) { [x, y] } else { [x, y].map(|it| b.resize(it, Element::I64, true)) };
                let holds = b.compare(d.pick(&[Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge]), lhs, rhs);
                b.select(holds, x, d.pick(values))
            }
        }
    }

    /// Two loops over a row, as in a norm. The second reads the same tiles, or ones that differ in some small way.
    pub fn reread_rows(&mut self, d: &mut Dice) {
        let (b, size) = (self.b, d.pick(&[32, 256, 512]));
        let (want, most) = (Want::any(Element::I32, &[size], 0), self.most_iterations(size));
        let bases = [(); 2].map(|()| self.aligned_array(&want, (most + 1) * size, d));
        let mut carried = vec![b.bits(self.ty(&want), 1)];
        for _ in 0..2 {
            let (base, shift) = (bases[usize::from(d.percent(10))], i64::from(d.percent(10)));
            let bounds = [d.percent(10).into(), most - usize::from(d.percent(10)), 1].map(|it| b.i32(it as i64));
            let pass = b.counted_loop(bounds, &carried, |counter, sums| {
                let first = b.add(b.mul(counter, b.i32(size as i64)), b.i32(shift));
                let columns = b.add(b.splat(first, &[size]), b.op(Kind::Iota, &[]).value(self.ty(&want)));
                let pointers = b.binary(Kind::Offset, b.splat(base, &[size]), columns);
                let read = Gather::build(b, pointers, None, None, self.inputs_are_ready);
                let tile = read.results(&[self.ty(&want), b.ctx().token()]).result();
                vec![b.add(b.mul(sums[0], b.int_like(tile, 31)), tile)]
            });
            carried = pass.results();
        }
        self.observe(carried[0], None, d);
    }

    /// A loop that walks through an array of scalars, as the search for a block's group does. Sometimes each place
    /// depends on what came before.
    pub fn scalar_search(&mut self, d: &mut Dice) {
        let (b, length) = (self.b, d.pick(&[0, 7, 8, 9, 16, 21]));
        let want = Want::any(Element::I32, &[], 0);
        let base = self.aligned_array(&want, length + 1, d);
        let (count, is_chained) = (self.size(length, Element::I32, d.secrecy()), d.percent(20));
        let search = b.counted_loop([b.i32(0), count, b.i32(1)], &[b.i32(1)], |counter, digests| {
            let place = if is_chained { b.add(counter, b.and(digests[0], b.i32(1))) } else { counter };
            let read = Gather::build(b, b.binary(Kind::Offset, base, place), None, None, self.inputs_are_ready);
            let item = read.results(&[self.ty(&want), b.ctx().token()]).result();
            vec![b.add(b.mul(digests[0], b.i32(31)), item)]
        });
        self.observe(search.results()[0], None, d);
    }

    /// A gather by 32-bit indices that count up and wrap around. Only those after the wrap are inside the array.
    pub fn wrapping_indices(&mut self, d: &mut Dice) {
        let (b, size) = (self.b, d.pick(&[256, 512]));
        let want = Want::any(Element::I32, &[size], 0);
        let base = self.aligned_array(&want, size, d);
        let before_wrap = d.pick(&[1, 33, 128, size - 1]);
        let first = self.size((1 << 31) - before_wrap, Element::I32, d.secrecy());
        let indices = b.add(b.splat(first, &[size]), b.op(Kind::Iota, &[]).value(self.ty(&want)));
        let shifted_base = b.splat(b.binary(Kind::Offset, base, b.i64(1 << 31)), &[size]);
        let offsets = if d.percent(50) { indices } else { b.resize(indices, Element::I64, true) };
        let zeros = b.int_like(indices, 0);
        let (pointers, has_wrapped) = (b.binary(Kind::Offset, shifted_base, offsets), b.compare(Slt, indices, zeros));
        let read = Gather::build(b, pointers, Some(has_wrapped), Some(zeros), self.inputs_are_ready);
        self.observe(read.results(&[self.ty(&want), b.ctx().token()]).result(), None, d);
    }

    /// A loop of ordered scatters of consecutive elements. They move on by whole tiles, or else overlap.
    pub fn scattered_rows(&mut self, d: &mut Dice) {
        let (b, size) = (self.b, d.pick(&[64, 256, 512]));
        let iterations = self.iterations(self.most_iterations(size), d);
        let shift = d.pick(&[0, size, size, size / 2, 33]);
        let want = Want::any(Element::I32, &[size], 0);
        let region = iterations * shift + size + 1;
        let base = self.aligned_array(&want, self.instances() * region, d);
        let start = b.mul(b.resize(self.linear(&self.coordinates()), Element::I64, true), b.i64(region as i64));
        let (shifts_pointer, inner) = (d.percent(50), &mut d.child());
        self.repeat(iterations, &[b.join(&[])], d, |this, tokens| {
            let iteration = this.coordinates().last().expect("this is in a loop").value;
            let moved = b.mul(iteration, b.i32(shift as i64));
            let line = b.op(Kind::Iota, &[]).value(this.ty(&want));
            let (first, columns) = match shifts_pointer {
                true => (b.binary(Kind::Offset, base, moved), line),
                false => (base, b.add(b.splat(moved, &[size]), line)),
            };
            let offsets = b.add(b.splat(start, &[size]), b.resize(columns, Element::I64, true));
            let pointers = b.binary(Kind::Offset, b.splat(first, &[size]), offsets);
            let tile = b.add(b.mul(line, b.int_like(line, 100)), b.splat(iteration, &[size]));
            vec![this.scatter((pointers, None), tile, Some(tokens[0]), &Purpose::writing(&want, None), inner).result()]
        });
    }
}
