//! `sched-merge-blocks`: lets one CTA run several blocks in turn, so that its rings stay full from one to the next.
//!
//! ```text
//! body(block_id)     =>     for number in sched.block_range:  body(coordinates of number)
//! ```
//!
//! A kernel with a load warp takes microseconds to start and to finish, with its SM idle. The launch cannot be changed,
//! so the first CTAs do the work and the others exit. The plan asks for it only if:
//! - the kernel reallocates registers among its roles, which fixes how many CTAs an SM holds;
//! - every role has registers to spare, for the loop and its coordinates;
//! - it is not persistent already;
//! - it only makes plain loads and stores, so that no block can tell when another runs;
//! - its descriptors are the same for every block.

use tilewright_ir::ops::{BlockId, Entry, NumBlocks};
use tilewright_ir::plan::{Attached, Plan};
use tilewright_ir::{Axis, Builder, Kind, Result, Value};

use crate::analysis::slice;
use crate::hardware::copy;
use crate::{Target, rewrite};

pub fn run(entry: Entry, _: &Target) -> Result {
    if !Plan::of(*entry).merges_blocks {
        return Ok(());
    }
    // Descriptors are built once, so what computes their views stays outside the loop.
    let described = entry.walk().into_iter().filter(|&op| copy::uses_load_warp_engine(op));
    let views = described.map(|access| access.operand(0)).collect();
    let outside = slice::launch_constant(views).expect("the plan is verified");
    let old_ids = rewrite::all_of(entry, Kind::BlockId);
    let mut work = entry.body().ops();
    let b = Builder::before(work.pop().expect("an entry has a terminator"));
    b.set_loc(entry.loc());

    let (int, flag) = (b.ctx().integer(32), b.ctx().integer(1));
    let range = b.op(Kind::BlockRange, &[]).results(&[int, int, int, flag]).results();
    let [first, end, step, merges] = range[..] else { unreachable!("the op has four results") };
    let over_blocks = b.counted_loop([first, end, step], &[], |number, _| {
        let new_ids = coordinates(&b, number, merges);
        for &old in &old_ids {
            old.result().replace_with(new_ids[BlockId(old).axis() as usize]);
        }
        Vec::new()
    });
    for op in work.into_iter().filter(|op| !outside.contains(op)) {
        op.move_before(over_blocks.body().terminator());
    }
    rewrite::erase_unneeded(*entry);
    Ok(())
}

/// The position in the grid of the block with this number, or of the CTA's own block if the grid is not merged.
fn coordinates(b: &Builder, number: Value, merges: Value) -> Vec<Value> {
    b.branch(merges, |merges| {
        let mut rest = number;
        let along = |axis: Axis| {
            if !merges {
                return BlockId::build(b, axis).value(number.ty());
            }
            let size = NumBlocks::build(b, axis).value(number.ty());
            let quotient = b.binary(Kind::DivUI, rest, size);
            let remainder = b.sub(rest, b.mul(quotient, size));
            rest = quotient;
            remainder
        };
        [Axis::X, Axis::Y, Axis::Z].map(along).to_vec()
    })
}
