//! Which tile blocks a CTA runs, when blocks are merged.
//!
//! The grid is the caller's, so it has a CTA for every block. Both are cut into waves of as many as the GPU holds at
//! once. The first wave of CTAs takes half of the waves of blocks, the next takes half of the rest, and so on down to
//! one. Later CTAs exit at once. With 1,100 blocks and room for 132 CTAs there are 8 whole waves and 44 blocks more:
//!
//! | CTAs | run the blocks | each CTA runs |
//! |---|---|---|
//! | 0–131 | 0–527 | 4, which are 132 apart |
//! | 132–263 | 528–791 | 2 |
//! | 264–395 | 792–923 | 1 |
//! | 396–527 | 924–1,055 | 1 |
//! | 528–571 | 1,056–1,099 | 1 |
//!
//! The hardware starts a CTA whenever another ends, so the short ones even out whatever the long ones leave uneven.

use tilewright_ir::IntPredicate::{Eq, Uge, Ult};
use tilewright_ir::{Axis, Element, Kind, Value};

use crate::rewrite;
use crate::thread::Thread;

/// A larger grid would overflow the arithmetic, and is not merged.
const MOST_BLOCKS: i64 = 1 << 29;

/// For a kernel to run first. It works out every `sched.block_range`, and a CTA with no blocks leaves at once.
///
/// The CTA runs the blocks numbered `first`, `first + step` and so on, below `end`. If they are not merged, the range has
/// one number, which stands for the CTA's own block.
pub fn open(t: &Thread) {
    let ranges = rewrite::all_of(t.entry, Kind::BlockRange);
    if ranges.is_empty() {
        return;
    }
    let sizes = [Axis::X, Axis::Y, Axis::Z].map(|axis| t.resize(t.num_blocks(axis), Element::I64, false));
    let wide_count = t.mul(t.mul(sizes[0], sizes[1]), sizes[2]);
    let (block_count, step) = (t.resize(wide_count, Element::I32, false), wave_size(t));
    // With fewer than two waves each CTA would get its own block anyway. So short kernels skip the divisions.
    let has_two_waves = t.compare(Uge, block_count, t.add(step, step));
    let is_merged = t.and(has_two_waves, t.compare(Ult, wide_count, t.i64(MOST_BLOCKS)));
    let bounds = t.branch(is_merged, |is_merged| {
        if !is_merged {
            return vec![t.i32(0), t.i32(1)];
        }
        let [first, end] = own_share(t, block_count, step);
        t.when(t.compare(Uge, first, end), || t.exit());
        vec![first, end]
    });
    for range in ranges {
        t.bind(&range.results(), &[bounds[0], bounds[1], step, is_merged]);
    }
}

/// The number of this CTA's first block, and the end of its blocks.
fn own_share(t: &Thread, block_count: Value, wave_size: Value) -> [Value; 2] {
    let [x, y, z] = [Axis::X, Axis::Y, Axis::Z].map(|axis| t.block_id(axis));
    let row = t.add(t.mul(z, t.num_blocks(Axis::Y)), y);
    let own_number = t.add(t.mul(row, t.num_blocks(Axis::X)), x);
    let one = t.i32(1);
    let whole_waves = t.binary(Kind::DivUI, block_count, wave_size);
    let own_wave = t.binary(Kind::DivUI, own_number, wave_size);

    // `left` is the number of whole waves that earlier CTAs leave, above one more bit. That bit keeps it at 1 for
    // the CTAs that take the partial wave, and it is 0 only after them. In the example it goes 17, 8, 4, 2, 1, 0.
    let left_at_first = t.add(t.add(whole_waves, whole_waves), one);
    let left = t.shr(left_at_first, t.binary(Kind::MinUI, own_wave, t.i32(31)));
    let first_block_of_last = |waves: Value| t.mul(t.sub(whole_waves, waves), wave_size);

    let share_start = first_block_of_last(t.shr(left, one));
    let place_in_wave = t.sub(own_number, t.mul(own_wave, wave_size));
    let end_without_whole_waves = t.select(t.compare(Eq, left, one), block_count, t.i32(0));
    let has_whole_waves = t.compare(Ult, one, left);
    let share_end = first_block_of_last(t.shr(left, t.i32(2)));
    [t.add(share_start, place_in_wave), t.select(has_whole_waves, share_end, end_without_whole_waves)]
}

/// How many tile blocks the GPU holds at once.
fn wave_size(t: &Thread) -> Value {
    let resident_ctas = t.mul(t.special(Kind::SmCount), t.i32(t.plan.occupancy as i64));
    let resident_blocks = t.shr(resident_ctas, t.i32(t.cluster_size().ilog2().into()));
    t.binary(Kind::MaxUI, resident_blocks, t.i32(1))
}
