//! What a program does: each statement leaves something in memory, or prints.

use tilewright_ir::ops::{Assert, Print};
use tilewright_ir::{Element, IntPredicate};

use super::Generator;
use super::dice::{Dice, when};
use super::want::{Want, exact_limit};

type Statement<'a> = fn(&mut Generator<'a>, &mut Dice);

impl<'a> Generator<'a> {
    pub fn program(&mut self, d: &mut Dice) {
        self.maybe(Self::wait_for_earlier_grids, 10, d);
        if d.percent(30) {
            let kernel = d.weighted::<Statement>(&[(7, Self::matmul), (3, Self::attention)]);
            self.scale = self.scale.min(1024);
            self.maybe_persistent(kernel, 35, d);
            self.maybe(Self::statement, 15, d);
        } else {
            self.maybe_persistent(Self::statements, when(self.scale <= 1024, 8), d);
        }
        self.maybe(Self::print, 3, d);
    }

    fn maybe(&mut self, statement: Statement<'a>, percent: usize, d: &mut Dice) {
        if let Some(mut d) = self.option(percent, d) {
            statement(self, &mut d);
        }
    }

    fn maybe_persistent(&mut self, body: Statement<'a>, percent: usize, d: &mut Dice) {
        let inner = &mut d.child();
        match self.option(when(self.coordinates().len() == 1, percent), d) {
            Some(mut d) => {
                let jobs = d.pick(&[[0, 1], [1, 1], [2, 1], [3, 1], [1, 3], [2, 2], [2, 2], [5, 1], [3, 2]]);
                self.persistently(jobs, &mut d, |this| this.maybe(body, 100, inner));
            }
            None => self.maybe(body, 100, inner),
        }
    }

    fn statements(&mut self, d: &mut Dice) {
        for percent in [100, when(self.scale <= 4096, 40), when(self.scale <= 1024, 15)] {
            self.maybe(Self::statement, percent, d);
        }
    }

    fn statement(&mut self, d: &mut Dice) {
        let statement = d.weighted::<Statement>(&[
            (60, Self::output_value),
            (6, Self::output_approximation),
            (6, Self::rewriting),
            (when(self.most_iterations(1) > 1, 20), Self::windowed),
            (when(self.most_iterations(1) > 1, 8), Self::bounded_arithmetic),
            (when(self.most_iterations(512) > 1, 3), Self::scattered_rows),
            (when(self.most_iterations(512) > 1, 3), Self::reread_rows),
            (when(self.most_iterations(512) > 1, 3), Self::scalar_search),
            (2, Self::wrapping_indices),
            (5, Self::contended_atomic),
            (4, Self::private_atomic),
            (6, Self::accumulation),
            (when(self.most_iterations(1) > 1, 8), Self::repeated),
            (when(self.frames.len() < 4, 5), Self::conditional),
            (1, Self::assertion),
        ]);
        statement(self, d);
    }

    /// A shape for a statement's tiles: often as large as the program's scale allows.
    pub fn shape(&self, d: &mut Dice) -> Vec<usize> {
        let size = if d.percent(40) { d.power(self.scale) } else { self.scale / d.power(4) };
        d.shape(size)
    }

    fn fuel(&self, d: &mut Dice) -> usize {
        d.between(
            1..=if self.scale > 4096 {
                3
            } else if self.scale > 1024 {
                6
            } else {
                12
            },
        )
    }

    fn output_value(&mut self, d: &mut Dice) {
        let mut want = Want::any(d.element(), &self.shape(d), self.fuel(d));
        if want.element.is_float() && exact_limit(want.element) > 0 && d.percent(45) {
            want = want.small(usize::MAX);
        }
        let value = self.value(&want, d);
        self.observe(value, want.tolerance(), d);
    }

    fn output_approximation(&mut self, d: &mut Dice) {
        use Element::*;
        let want = Want::any(d.pick(&[F32, F32, F32, F64, F16, BF16]), &self.shape(d), 2);
        // The maths library's code is long, and each thread has a copy of it for each of its elements.
        let want = if want.size() > 512 { want.shaped(&d.shape(512)) } else { want };
        let (value, tolerance) = self.approximation(&want, d);
        self.observe(value, Some(tolerance), d);
    }

    fn repeated(&mut self, d: &mut Dice) {
        let (iterations, inner) = (self.iterations(self.most_iterations(1).min(5), d), &mut d.child());
        self.repeat(iterations, &[], d, |this, _| {
            this.statements(inner);
            Vec::new()
        });
    }

    fn conditional(&mut self, d: &mut Dice) {
        self.branch(d, |this, d| {
            this.maybe(Self::statement, 100, d);
            Vec::new()
        });
    }

    /// An assertion that holds, though the compiler cannot know.
    fn assertion(&mut self, d: &mut Dice) {
        let (b, value) = (self.b, self.value(&Want::any(Element::I32, &self.shape(d), 2).small(99), d));
        Assert::build(b, b.compare(IntPredicate::Slt, value, b.int_like(value, 100)), "under 100".into()).done();
    }

    /// The program's only print, in its first block, since prints may interleave.
    fn print(&mut self, d: &mut Dice) {
        let choices = [
            (Element::I32, "%d"),
            (Element::I64, "%lld"),
            (Element::I8, "%4d"),
            (Element::I16, "%#x"),
            (Element::F32, "%.1f"),
            (Element::F16, "%g"),
        ];
        let ((element, conversion), size) = (d.pick(&choices), d.power(16));
        let (b, value) = (self.b, self.settled(&Want::any(element, &d.shape(size), 1), d));
        let block = self.linear(&self.coordinates());
        b.when(b.compare(IntPredicate::Eq, block, b.i32(0)), || {
            Print::build(b, vec![block, value], None, format!("block %d: {conversion}%%\n")).value(b.ctx().token());
        });
    }
}
