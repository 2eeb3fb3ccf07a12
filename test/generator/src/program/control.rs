//! Loops and branches.

use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{Condition, For, If, NumBlocks, While};
use tilewright_ir::{Axis, Block, Element, IntPredicate, Kind, Ty, Value};

use super::dice::Dice;
use super::leaves::Secrecy;
use super::want::{Class, Want, is_common_float};
use super::{Coordinate, Frame, Generator};

/// About the most elements that one op may handle, over all its executions.
const WORK: usize = 1 << 15;
const MAX_DEPTH: usize = 4;

fn types(values: &[Value]) -> Vec<Ty> {
    values.iter().map(|value| value.ty()).collect()
}

impl Generator<'_> {
    /// The most iterations that a loop over tiles of this size should make here.
    pub fn most_iterations(&self, size: usize) -> usize {
        if self.frames.len() > MAX_DEPTH {
            1
        } else {
            (WORK / size.max(self.scale).max(512) / self.instances()).clamp(1, 9)
        }
    }

    pub fn iterations(&mut self, most: usize, d: &mut Dice) -> usize {
        self.option(85, d).map_or(1, |mut d| if d.percent(12) { 0 } else { d.between(most.min(2)..=most) })
    }

    /// Fills a block, in a frame with the current coordinates.
    pub fn within<T>(&mut self, block: Block, fill: impl FnOnce(&mut Self) -> T) -> T {
        self.frames.push(Frame { block, coordinates: self.coordinates(), made: Vec::new(), carried: None });
        let result = self.b.inside(block, || fill(self));
        self.frames.pop();
        result
    }

    /// A loop of any form, of at most `iterations` iterations. The iteration becomes the last coordinate.
    pub fn repeat(
        &mut self,
        iterations: usize,
        inits: &[Value],
        d: &mut Dice,
        body: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let (b, d) = (self.b, &mut d.child());
        let count = self.iteration_count(iterations, d);
        let iteration = |this: &mut Self, value, carried: &[Value]| {
            this.frame().coordinates.push(Coordinate { value, count: iterations.max(1) });
            body(this, carried)
        };
        if let Some(mut d) = self.option(12, d) {
            return self.while_loop(count, inits, &mut d, iteration);
        }
        if let Some(mut d) = self.option(12, d) {
            return self.guarded_loop(count, inits, &mut d, iteration);
        }
        let Some(mut odd) = self.option(25, d) else {
            return self.for_loop([b.i32(0), count, b.i32(1)], inits, d, iteration);
        };
        let (element, step) = (odd.pick(&[Element::I32, Element::I32, Element::I64]), odd.pick(&[1, 2, 3, 32]));
        let lower = b.bits(self.number(element), odd.pick(&[0, 0, 5, -7i64]) as u64);
        let (slack, mut step) = (odd.between(0..=step - 1) as i64, self.size(step, element, odd.secrecy()));
        // The step can differ between blocks, or between the iterations of an outer loop.
        if let Some(mut d) = self.option(30, &mut odd) {
            step = b.add(step, b.resize(d.pick(&self.coordinates()).value, element, true));
        }
        let upper = b.sub(b.add(b.mul(b.resize(count, element, true), step), lower), b.int_like(lower, slack));
        self.for_loop([lower, upper, step], inits, d, |this, counter, carried| {
            iteration(this, b.resize(b.binary(Kind::DivSI, b.sub(counter, lower), step), Element::I32, true), carried)
        })
    }

    /// `iterations`, or fewer in some blocks or outer iterations.
    fn iteration_count(&mut self, iterations: usize, d: &mut Dice) -> Value {
        let secrecy =
            self.option(75, d).map_or(Secrecy::Constant, |mut d| d.pick(&[Secrecy::Promised, Secrecy::Unknown]));
        let (b, count) = (self.b, self.size(iterations, Element::I32, secrecy));
        let count = self.option(6, d).map_or(count, |mut d| self.through_tile(count, &mut d));
        let Some(mut d) = self.option(20, d) else { return count };
        let varying = b.add(b.mul(d.pick(&self.coordinates()).value, b.i32(d.pick(&[1, 3]))), b.i32(d.pick(&[0, 1])));
        b.binary(Kind::MinSI, count, varying)
    }

    fn for_loop(
        &mut self,
        [lower, upper, step]: [Value; 3],
        inits: &[Value],
        d: &mut Dice,
        iteration: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let b = self.b;
        let block = Block::new(&[&[lower.ty()], &types(inits)[..]].concat(), b.loc());
        let all_inits = self.within(block, |this| {
            this.frame().carried = Some(Vec::new());
            let next = iteration(this, block.argument(0), &block.arguments()[1..]);
            let (more_inits, more_next): (Vec<_>, Vec<_>) = this.frame().carried.take().into_iter().flatten().unzip();
            b.op(Kind::ScfYield, &[next, more_next].concat()).done();
            [inits, &more_inits].concat()
        });
        let is_unsigned = lower.as_integer() == Some(0) && step.as_integer() == Some(1) && self.option(10, d).is_some();
        let op = For::build(b, lower, upper, step, all_inits.clone()).with(For::UNSIGNED, is_unsigned);
        let op = op.region(block).results(&types(&all_inits));
        self.hint(op, Hint::Unroll, d);
        op.results()[..inits.len()].to_vec()
    }

    /// A longer loop, in which a bounds check leaves `count` iterations. The position that it checks may start past the
    /// limit, and come below it by wrapping around.
    fn guarded_loop(
        &mut self,
        count: Value,
        inits: &[Value],
        d: &mut Dice,
        iteration: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let b = self.b;
        let (before_wrap, after_limit) = (d.pick(&[0, 0, 1, 3]), d.pick(&[0, 1, 4]));
        let stride = self.size(d.pick(&[1, 1, 3, 132]), Element::I32, d.secrecy());
        let first = match before_wrap {
            0 => self.size(d.pick(&[0, 5]), Element::I32, d.secrecy()),
            _ => b.i32(i32::MIN.into()),
        };
        let (start, limit) = (b.sub(first, b.mul(stride, b.i32(before_wrap))), b.add(first, b.mul(count, stride)));
        let upper = b.add(count, b.i32(before_wrap + after_limit));
        let (is_mirrored, is_negated) = (d.percent(30), d.percent(30));

        self.for_loop([b.i32(0), upper, b.i32(1)], inits, d, |this, counter, carried| {
            let position = b.add(start, b.mul(counter, stride));
            let condition = match (is_mirrored, is_negated) {
                (false, false) => b.compare(IntPredicate::Slt, position, limit),
                (false, true) => b.compare(IntPredicate::Sge, position, limit),
                (true, false) => b.compare(IntPredicate::Sgt, limit, position),
                (true, true) => b.compare(IntPredicate::Sle, limit, position),
            };
            let [work, idle] = [(); 2].map(|()| Block::new(&[], b.loc()));
            this.within(work, |this| {
                let next = iteration(this, b.sub(counter, b.i32(before_wrap)), carried);
                b.op(Kind::ScfYield, &next).done();
            });
            b.inside(idle, || b.op(Kind::ScfYield, carried).done());
            let (then, otherwise) = if is_negated { (idle, work) } else { (work, idle) };
            If::build(b, condition).region(then).region(otherwise).results(&types(carried)).results()
        })
    }

    /// Besides its count, the loop may stop on a condition that it computes.
    fn while_loop(
        &mut self,
        count: Value,
        inits: &[Value],
        d: &mut Dice,
        iteration: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let b = self.b;
        let inits = [&[b.i32(0)], inits].concat();
        let [before, after] = [(); 2].map(|()| Block::new(&types(&inits), b.loc()));
        b.inside(before, || {
            Condition::build(b, b.compare(IntPredicate::Slt, before.argument(0), count), before.arguments()).done()
        });
        self.within(after, |this| {
            let next = iteration(this, after.argument(0), &after.arguments()[1..]);
            let mut counter = b.add(after.argument(0), b.i32(1));
            if let Some(mut d) = this.option(40, d) {
                counter = b.select(this.value(&Want::any(Element::I1, &[], 2), &mut d), counter, count);
            }
            b.op(Kind::ScfYield, &[&[counter], &next[..]].concat()).done();
        });
        While::build(b, inits.clone()).region(before).region(after).results(&types(&inits)).results().split_off(1)
    }

    /// Shares out a number of jobs among the blocks along x, as a persistent kernel does. Only for the entry's block.
    pub fn persistently(&mut self, [rows, columns]: [usize; 2], d: &mut Dice, job: impl FnOnce(&mut Self)) {
        let (b, d) = (self.b, &mut d.child());
        let [jobs, width] = [rows * columns, columns].map(|number| self.size(number, Element::I32, d.secrecy()));
        let (queue, hidden) = (self.option(35, d), self.option(15, d));
        let numbered_job = |this: &mut Self, mut counter: Value| {
            if let Some(mut d) = hidden {
                counter = this.through_tile(counter, &mut d);
            }
            let row = Coordinate { value: b.binary(Kind::DivSI, counter, width), count: rows.max(1) };
            let column = Coordinate { value: b.binary(Kind::RemSI, counter, width), count: columns };
            this.frame().coordinates.splice(..1, [row, column]);
            // The last coordinate is not this loop's iteration, so nothing can advance with it.
            this.frame().carried = None;
            job(this);
        };
        if let Some(mut d) = queue {
            return self.for_each_queued(jobs, &mut d, numbered_job);
        }
        let bounds = [self.coordinates()[0].value, jobs, NumBlocks::build(b, Axis::X).value(jobs.ty())];
        self.for_loop(bounds, &[], d, |this, counter, _| {
            numbered_job(this, counter);
            Vec::new()
        });
    }

    /// `scf.if`, with an `else` if there are results or by chance.
    pub fn branch(&mut self, d: &mut Dice, mut arm: impl FnMut(&mut Self, &mut Dice) -> Vec<Value>) -> Vec<Value> {
        let (b, condition) = (self.b, self.value(&Want::any(Element::I1, &[], d.between(0..=2)), d));
        let mut fill = |d: &mut Dice| {
            let block = Block::new(&[], b.loc());
            (block, self.within(block, |this| types(&b.op(Kind::ScfYield, &arm(this, d)).done().operands())))
        };
        let (then, results) = fill(d);
        let otherwise = (!results.is_empty() || d.percent(40)).then(|| fill(d).0);
        If::build(b, condition).region(then).region(otherwise).results(&results).results()
    }

    pub fn branched(&mut self, want: &Want, d: &mut Dice) -> Value {
        self.branch(d, |this, d| vec![this.value(&want.share(2), d)])[0]
    }

    /// The result of a loop. A second carried value lags one iteration behind.
    pub fn looped(&mut self, want: &Want, d: &mut Dice) -> Value {
        let (b, most) = (self.b, self.most_iterations(want.size()));
        let iterations = self.iterations(most, d);
        let (kind, term) = accumulation(want, most, d);
        let (lags, turns, mut inner) = (d.percent(25), d.percent(25), d.child());
        let inits = self.operands(1 + usize::from(lags), &term.share(2), d);
        self.repeat(iterations, &inits, d, |this, carried| {
            let (d, mut old) = (&mut inner, carried[carried.len() - 1]);
            if want.bound().is_none() {
                this.frame().made.push((d.id, term.clone(), old));
            }
            if turns {
                old = b.reshape(b.permute(old, &d.permutation(want.shape.len())), &want.shape);
            }
            let new = this.value(&term.share(1), d);
            let next = match kind {
                Some(kind) => b.binary(kind, old, new),
                None => b.select(this.value(&Want::any(Element::I1, &want.shape, 0), d), old, new),
            };
            [next, carried[0]][..carried.len()].to_vec()
        })[0]
    }
}

/// An op that can take in a term on each iteration and stay within the wanted class (`None` selects), and the terms' class.
fn accumulation(want: &Want, iterations: usize, d: &mut Dice) -> (Option<Kind>, Want) {
    let is_float = want.element.is_float();
    match want.bound() {
        _ if is_float && !is_common_float(want.element) => (None, want.clone()),
        Some(bound) if bound > iterations => {
            (Some(if is_float { Kind::AddF } else { Kind::AddI }), want.small(bound / (iterations + 1)))
        }
        Some(_) => (None, want.clone()),
        None if is_float => (Some(d.pick(&[Kind::AddF, Kind::SubF, Kind::MaximumF])), want.classed(Class::Addend)),
        None => (Some(d.pick(&[Kind::AddI, Kind::SubI, Kind::XOrI])), want.clone()),
    }
}
