//! What each op means. Types and attributes are read once, into a function from operands to results.

mod access;
mod assume;
mod combine;
mod float;
mod integer;
mod mma;
mod print;
mod shape;
mod storage;
mod view;

pub use access::Access;
pub use combine::Combination;
pub use integer::counting;
use tilewright_ir::ops::{AddressOf, Alloca, Assert, Assume, BlockId, Constant, Load, Mma, NumBlocks, Print, Store};
use tilewright_ir::{Element, Kind, Op, Result, Value, fail};
pub use view::Tiling;

use crate::Tile;
use crate::machine::World;
use crate::number::{truncate, unspecified};

/// A failure gets its location from the machine.
pub type Outcome<T = ()> = std::result::Result<T, String>;

/// From an op's operands to its results.
pub type Meaning = Box<dyn Fn(&mut World, &[Tile]) -> Outcome<Vec<Tile>>>;

pub fn meaning(op: Op) -> Result<Meaning> {
    Ok(match op.kind() {
        Kind::Constant => constant(Constant(op))?,
        Kind::Poison => repeated(op, unspecified(op.result().ty().representation().unwrap_or(Element::I1))),
        // Each block runs in program order, and one grid at a time: that honours every token and fence.
        Kind::Join | Kind::AliasFence | Kind::GridDependency => fixed(token()),
        Kind::Iota => fixed((0..op.result().ty().size() as u64).map(|i| truncate(i, element(op.result()))).collect()),
        Kind::BlockId => along_axis(BlockId(op).axis() as usize, |world| world.block),
        Kind::NumBlocks => along_axis(NumBlocks(op).axis() as usize, |world| world.grid),
        Kind::Select => pure(select),
        Kind::Bitcast | Kind::ArithBitcast | Kind::Reshape => pure(|inputs| inputs[0].clone()),
        Kind::Assume => assume::assume(Assume(op)),
        Kind::Assert => assume::assert(Assert(op)),
        Kind::Print => print::print(Print(op)),
        Kind::Mma => mma::mma(Mma(op)),
        Kind::View => pure(|inputs| inputs.iter().map(|scalar| scalar[0]).collect()),
        Kind::Load => view::load(Load(op)),
        Kind::Store => view::store(Store(op)),
        Kind::AddressOf => storage::address_of(AddressOf(op))?,
        Kind::Alloca => storage::alloca(Alloca(op)),
        kind if kind.is_access() => Access::of(op).meaning(op),
        kind if kind.is_shape() => shape::meaning(op),
        _ => match integer::meaning(op).or_else(|| float::meaning(op)) {
            Some(meaning) => meaning,
            None => fail!(op, "the interpreter runs the tile level only, and `{}` is not part of it", op.name()),
        },
    })
}

/// The type of a value's elements, with pointers counted as `i64`.
pub fn element(value: Value) -> Element {
    value.ty().representation().expect("the value is verified to hold numbers or pointers")
}

/// How many bytes one step of these pointers covers.
fn pointee_bytes(pointers: Value) -> Option<u64> {
    Some(pointers.ty().pointee()?.representation()?.bytes().into())
}

fn token() -> Tile {
    [0].into()
}

/// An op with one result that depends on the operands alone.
fn pure(function: impl Fn(&[Tile]) -> Tile + 'static) -> Meaning {
    Box::new(move |_, inputs| Ok(vec![function(inputs)]))
}

fn fixed(tile: Tile) -> Meaning {
    pure(move |_| tile.clone())
}

fn repeated(op: Op, bits: u64) -> Meaning {
    fixed(std::iter::repeat_n(bits, op.result().ty().size()).collect())
}

/// Applies a function of up to three operands to each position, and keeps the bits that the result's type has.
fn elementwise(op: Op, function: impl Fn([u64; 3]) -> u64 + 'static) -> Meaning {
    let mask = truncate(u64::MAX, element(op.result()));
    pure(move |inputs| {
        let [a, b, c] = [0, 1, 2].map(|position| &*inputs[position.min(inputs.len() - 1)]);
        (0..a.len()).map(|i| function([a[i], b[i], c[i]]) & mask).collect()
    })
}

/// The coordinates of an element from its row-major position.
fn coordinates(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut all = vec![0; shape.len()];
    for (coordinate, size) in all.iter_mut().zip(shape).rev() {
        (*coordinate, position) = (position % size, position / size);
    }
    all
}

/// How far apart neighbours along each dimension are, in row-major order.
fn strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|dim| shape[dim + 1..].iter().product()).collect()
}

fn constant(op: Constant) -> Result<Meaning> {
    let Some(numbers) = op.value().as_numbers() else { fail!(op, "a constant must list its numbers") };
    Ok(if let [bits] = numbers[..] { repeated(*op, bits) } else { fixed(numbers.into()) })
}

fn along_axis(axis: usize, read: fn(&World) -> [u32; 3]) -> Meaning {
    Box::new(move |world, _| Ok(vec![[read(world)[axis].into()].into()]))
}

fn select(inputs: &[Tile]) -> Tile {
    let arm = |condition: u64| &inputs[if condition == 0 { 2 } else { 1 }];
    match *inputs[0] {
        [condition] => arm(condition).clone(),
        _ => inputs[0].iter().enumerate().map(|(i, &condition)| arm(condition)[i]).collect(),
    }
}
