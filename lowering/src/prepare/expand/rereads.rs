//! Keeps tiles in registers between loops that read the same ones, as the passes of a norm or a softmax over a row do.
//!
//! ```text
//! for j in 0..2: sum += load x[j]                  x0 = load x[0];  x1 = load x[1];  sum = x0 + x1
//! for j in 0..2: store y[j], load x[j] / sum       store y[0], x0 / sum;  store y[1], x1 / sum
//! ```
//!
//! With every SM full of such blocks, the second read waits as long as the first, and may no longer find the row in L2.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::hints::Hint;
use tilewright_ir::ops::{Entry, For};
use tilewright_ir::{Block, Builder, Kind, Mapping, Op, Value};

use super::unroll::{MOST_UNROLLED_OPS, constant_iterations};
use crate::analysis::slice::mapped;
use crate::analysis::{flow, tokens};
use crate::decision::{Choice, Decision};
use crate::{Target, rewrite};

/// As `f32`, these take a quarter of an SM's registers, which leaves room for several blocks.
const MOST_KEPT_ELEMENTS: usize = 16 << 10;
const MOST_ITERATIONS: usize = 16;
/// Each read is compared with all the earlier ones of its block.
const MOST_READS: usize = 64;

pub fn keep_in_registers(entry: Entry, target: &Target) {
    let mut by_block = FxHashMap::<Block, Vec<For>>::default();
    let mut blocks_in_order = Vec::new();
    for counted in rewrite::all_of(entry, Kind::For).into_iter().map(For).filter(|&it| can_unroll(it, target)) {
        by_block.entry(counted.block()).or_default().push(counted);
        blocks_in_order.push(counted.block());
    }
    for loops in blocks_in_order.into_iter().filter_map(|block| by_block.remove(&block)) {
        let first_reads = find_first_reads(&loops);
        let involved: FxHashSet<_> =
            first_reads.iter().flat_map(|(read, first)| [read.block(), first.block()]).collect();
        let mut copies = FxHashMap::default();
        let unrolled: Vec<_> = loops.into_iter().filter(|counted| involved.contains(&counted.body())).collect();
        for &counted in &unrolled {
            unroll(counted, &first_reads, &mut copies);
        }
        unrolled.into_iter().for_each(|counted| counted.erase());
    }
}

fn can_unroll(counted: For, target: &Target) -> bool {
    let ops = counted.walk();
    let is_short = |count: usize| (1..=MOST_ITERATIONS).contains(&count) && count * ops.len() <= MOST_UNROLLED_OPS;
    // A hint about a loop or its prefetching says that the author wants a loop.
    let is_plain = |&op: &Op| op.kind() != Kind::Mma && target.hint(op, Hint::Latency) <= Some(1);
    constant_iterations(counted).is_some_and(is_short)
        && counted.step().as_integer() > Some(0)
        && counted.lower().as_integer() >= Some(0)
        && target.hint(*counted, Hint::Unroll).is_none()
        && flow::is_innermost_loop(*counted)
        && ops.iter().all(is_plain)
}

/// For each read that repeats one of an earlier loop, that one.
fn find_first_reads(loops: &[For]) -> FxHashMap<Op, Op> {
    let is_of_unchanging_tile = |&op: &Op| {
        tokens::is_plain_read(op) && tokens::is_unordered(op) && !tokens::is_stored_to(tokens::array_of(op.operand(0)))
    };
    let reads: Vec<_> =
        loops.iter().flat_map(|counted| counted.body().ops()).filter(is_of_unchanging_tile).take(MOST_READS).collect();
    let mut first_reads = FxHashMap::default();
    let mut kept_elements = 0;
    for (at, &read) in reads.iter().enumerate() {
        let Some(&first) = reads[..at].iter().find(|&&earlier| Twins::are_same_read(earlier, read)) else { continue };
        if !first_reads.values().any(|&known| known == first) {
            let iterations = constant_iterations(For(read.block().parent())).expect("the loop can be unrolled");
            kept_elements += iterations * read.result().ty().size();
        }
        if kept_elements > MOST_KEPT_ELEMENTS {
            break;
        }
        first_reads.insert(read, first);
    }
    first_reads
}

/// Builds the iterations before the loop. `copies` has the tile that each read gives in each iteration.
fn unroll(counted: For, first_reads: &FxHashMap<Op, Op>, copies: &mut FxHashMap<(Op, usize), Value>) {
    let b = Builder::before(*counted);
    let body = counted.body().ops();
    let mut carried = counted.inits();
    for iteration in 0..constant_iterations(counted).expect("the loop can be unrolled") {
        let counter = b.add(counted.lower(), b.mul(counted.step(), b.int_like(counted.step(), iteration as i64)));
        let mut mapping: Mapping = counted.carried().into_iter().zip(carried).collect();
        mapping.insert(counted.counter(), counter);
        for &op in body.iter().filter(|op| op.kind() != Kind::ScfYield) {
            if let Some(&first) = first_reads.get(&op) {
                mapping.insert(op.result(), copies[&(first, iteration)]);
            } else if let copy = b.copy(op, &mut mapping)
                && tokens::is_plain_read(op)
            {
                copies.insert((op, iteration), copy.result());
            }
        }
        carried = counted.yielded().into_iter().map(|value| mapped(&mapping, value)).collect();
    }
    counted.results().into_iter().zip(carried).for_each(|(result, last)| result.replace_with(last));
    body.iter()
        .filter(|op| first_reads.contains_key(op))
        .for_each(|op| Decision::choose(Choice::KeepTiles).record(op.loc()));
}

/// Pairs of values that are known to be equal in the same iteration of two loops.
struct Twins(FxHashSet<(Value, Value)>);

impl Twins {
    fn are_same_read(first: Op, second: Op) -> bool {
        let [one, other] = [first, second].map(|read| For(read.block().parent()));
        let bounds = |counted: For| [counted.lower(), counted.upper(), counted.step()].map(Value::as_integer);
        let has_same_counter = bounds(one) == bounds(other) && one.counter().ty() == other.counter().ty();
        let mut twins = Self(FxHashSet::from_iter([(one.counter(), other.counter())]));
        // A wait for earlier grids may come between the two.
        let follows_the_same =
            first.token_operand() == second.token_operand() || tokens::predecessors(second).next().is_none();
        *one != *other && has_same_counter && follows_the_same && twins.do_the_same(first, second)
    }

    fn do_the_same(&mut self, first: Op, second: Op) -> bool {
        let inputs = |op: Op| Vec::from_iter(op.operands().into_iter().filter(|operand| !operand.ty().is_token()));
        let (ones, others) = (inputs(first), inputs(second));
        first.kind() == second.kind()
            && first.result().ty() == second.result().ty()
            && first.attributes() == second.attributes()
            && ones.len() == others.len()
            && ones.into_iter().zip(others).all(|(one, other)| self.are_equal(one, other))
    }

    fn are_equal(&mut self, one: Value, other: Value) -> bool {
        if one == other || self.0.contains(&(one, other)) {
            return true;
        }
        let is_pure = |op: &Op| {
            flow::is_pointwise(op.kind()) || matches!(op.kind(), Kind::Constant | Kind::Iota | Kind::Splat | Kind::View)
        };
        let Some((first, second)) = one.def().filter(is_pure).zip(other.def()) else { return false };
        let is_equal = one.position() == other.position() && self.do_the_same(first, second);
        if is_equal {
            self.0.insert((one, other));
        }
        is_equal
    }
}
