//! Builds a program from the top down: statements ask for values of some type and class, and values ask for operands.
//!
//! A region is filled before its op is inserted. Whatever is appended to an enclosing block meanwhile therefore comes
//! before that op, which is how views are hoisted and loops gain carried values.

mod access;
mod arrays;
mod combiners;
mod control;
mod conversions;
mod dependences;
mod dice;
mod elementwise;
mod indices;
mod leaves;
mod matmuls;
mod ordered;
mod shapes;
mod statements;
mod tidy;
mod values;
mod want;
mod windows;

use tilewright::{Argument, Launch};
use tilewright_ir::hints::{Hint, Hints};
use tilewright_ir::ops::{BlockId, Entry};
use tilewright_ir::{Axis, Block, Builder, Element, Kind, Op, Session, Ty, Value};

use self::dice::Dice;
use self::want::Want;
use crate::{Buffer, Case, ENTRY, Recipe};

pub fn generate(recipe: &Recipe) -> Case {
    build(recipe, false)
}

/// The same program, with assertions that its values are as exact as the generator believes.
pub fn generate_audited(recipe: &Recipe) -> Case {
    build(recipe, true)
}

/// What a parameter is given.
enum Input {
    Scalar(u64),
    Array(Buffer, Vec<u8>),
}

/// An `i32` that is below `count`: a block's position, or a loop's iteration.
#[derive(Clone, Copy)]
struct Coordinate {
    value: Value,
    count: usize,
}

/// A block under construction.
struct Frame {
    block: Block,
    /// Together these tell apart all executions of the block, in the whole grid.
    coordinates: Vec<Coordinate>,
    /// Values to use again, each with its part's id.
    made: Vec<(u64, Want, Value)>,
    /// In the body of an `scf.for`: the initial and next value of each argument added along the way.
    carried: Option<Vec<(Value, Value)>>,
}

struct Generator<'a> {
    b: &'a Builder,
    recipe: &'a Recipe,
    module: Op,
    is_audited: bool,
    /// The most elements in a tile that is not part of a matmul.
    scale: usize,
    /// Whether its matmuls are as in a library: large, from zero, and with operands straight from memory.
    has_plain_matmuls: bool,
    frames: Vec<Frame>,
    inputs: Vec<Input>,
    /// The token of a wait for earlier grids, which loads of inputs then follow.
    inputs_are_ready: Option<Value>,
    parts: Vec<u64>,
    values: Vec<u64>,
}

fn build(recipe: &Recipe, is_audited: bool) -> Case {
    let session = Session::default();
    let loc = session.ctx().unknown_loc();
    let (module, body) = (session.empty_module(loc), Block::new(&[], loc));
    let (b, d) = (&Builder::at_end(body, loc), &mut Dice::new(recipe.seed).child());
    let scale = d.weighted(&[(50, 32), (70, 256), (60, 1024), (16, 4096), (3, 16384), (1, 65536)]);
    let frames = vec![Frame { block: body, coordinates: Vec::new(), made: Vec::new(), carried: None }];
    let (inputs, inputs_are_ready, parts, values) = Default::default();
    let has_plain_matmuls = d.percent(20);
    let mut generator = Generator {
        b,
        recipe,
        module: *module,
        is_audited,
        scale,
        has_plain_matmuls,
        frames,
        inputs,
        inputs_are_ready,
        parts,
        values,
    };
    let grid = generator.grid(&mut d.child());
    generator.program(&mut d.child());
    b.op(Kind::Return, &[]).done();
    let draft = Entry::build(&Builder::at_end(module.body(), loc), ENTRY.into()).region(body).done();
    if recipe.is_folded {
        tilewright_lowering::register();
        session.run(*module, "canonicalize,cse", true).unwrap_or_else(|error| panic!("cannot fold: {error}"));
    }
    let (entry, is_used) = tidy::entry(draft);
    generator.entry_hints(entry, d);

    let (mut launch, mut buffers) = (Launch { grid, arguments: Vec::new(), buffers: Vec::new() }, Vec::new());
    for (input, _) in generator.inputs.into_iter().zip(is_used).filter(|(_, is_used)| *is_used) {
        launch.arguments.push(match input {
            Input::Scalar(bits) => Argument::Scalar(bits),
            Input::Array(buffer, bytes) => {
                buffers.push(buffer);
                launch.buffers.push(bytes);
                Argument::Pointer { buffer: buffers.len() - 1, offset: 0 }
            }
        });
    }
    Case { text: module.text(false), launch, buffers, parts: generator.parts, values: generator.values }
}

impl Generator<'_> {
    /// Whether the recipe keeps this part.
    fn keeps(&mut self, part: &Dice) -> bool {
        let is_kept = !self.recipe.removed.contains(&part.id);
        self.parts.extend(is_kept.then_some(part.id));
        is_kept
    }

    /// A complication that occurs with this chance, unless the recipe removes it.
    fn option(&mut self, percent: usize, d: &mut Dice) -> Option<Dice> {
        let mut part = d.child();
        (part.percent(percent) && self.keeps(&part)).then_some(part)
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the entry's frame stays")
    }

    fn coordinates(&self) -> Vec<Coordinate> {
        self.frames.last().expect("the entry's frame stays").coordinates.clone()
    }

    /// How often the current block can run, in the whole grid.
    fn instances(&self) -> usize {
        count_of(&self.coordinates())
    }

    /// Builds ahead of every loop and branch.
    fn hoisted<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        self.b.inside(self.frames[0].block, || build(self))
    }

    fn number(&self, element: Element) -> Ty {
        self.b.ctx().number(element)
    }

    fn ty(&self, want: &Want) -> Ty {
        self.number(want.element).with_shape(&want.shape)
    }

    fn parameter(&mut self, ty: Ty, input: Input) -> Value {
        self.inputs.push(input);
        self.frames[0].block.add_argument(ty, self.b.loc())
    }

    /// The coordinates as one `i32` below [`count_of`] them.
    fn linear(&self, coordinates: &[Coordinate]) -> Value {
        let Some((first, rest)) = coordinates.split_first() else { return self.b.i32(0) };
        let b = self.b;
        rest.iter().fold(first.value, |outer, inner| b.add(b.mul(outer, b.i32(inner.count as i64)), inner.value))
    }

    fn grid(&mut self, d: &mut Dice) -> [u32; 3] {
        let choices = [[2, 1, 1], [3, 1, 1], [2, 1, 1], [2, 2, 1], [1, 3, 1], [5, 1, 1], [2, 1, 2], [1, 2, 2]];
        let choices = &choices[..if self.scale > 4096 { 1 } else { choices.len() }];
        let grid = self.option(60, d).map_or([1; 3], |mut d| d.pick(choices));
        for (axis, count) in [Axis::X, Axis::Y, Axis::Z].into_iter().zip(grid) {
            if count > 1 || axis == Axis::X {
                let value = BlockId::build(self.b, axis).value(self.number(Element::I32));
                self.frame().coordinates.push(Coordinate { value, count: count as usize });
            }
        }
        grid
    }

    fn entry_hints(&mut self, entry: Op, d: &mut Dice) {
        self.hint(entry, Hint::NumCtaInCga, d);
        self.hint(entry, Hint::Occupancy, d);
        self.hint(entry, Hint::NumWorkerWarpsPerCta, d);
    }

    /// Sometimes gives the op this hint.
    fn hint(&mut self, op: Op, hint: Hint, d: &mut Dice) {
        let (percent, values): (usize, &[i64]) = match hint {
            Hint::NumCtaInCga if self.has_plain_matmuls => (60, &[2]),
            // Matmuls gain most from small clusters, which multicast their operands.
            Hint::NumCtaInCga if op.walk().iter().any(|inner| inner.kind() == Kind::Mma) => {
                (55, &[1, 2, 2, 2, 2, 2, 2, 2, 4, 4, 8, 16])
            }
            Hint::NumCtaInCga => (40, &[1, 2, 2, 2, 2, 2, 4, 4, 4, 8, 16]),
            Hint::Occupancy => (15, &[1, 2, 2, 3, 4, 8, 16, 32]),
            Hint::NumWorkerWarpsPerCta => (25, &[1, 1, 2, 2, 4, 4, 8, 8, 16, 32]),
            Hint::Latency => (15, &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]),
            Hint::AllowTma => (10, &[0, 0, 1]),
            Hint::AllowTcgen05 => (5, &[0, 0, 1]),
            Hint::Unroll => (15, &[0, 1, 2, 2, 3, 4]),
            Hint::Alignment => (30, &[1, 16, 128, 4096]),
        };
        if let Some(mut d) = self.option(percent, d) {
            let mut hints = Hints::of(op);
            hints.0.insert((d.weighted(&[(8, None), (2, Some(90)), (1, Some(80))]), hint), d.pick(values));
            hints.attach_to(op);
        }
    }
}

fn count_of(coordinates: &[Coordinate]) -> usize {
    coordinates.iter().map(|coordinate| coordinate.count).product()
}
