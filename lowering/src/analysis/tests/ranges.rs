use super::harness::expect;
use crate::analysis::ranges;

/// Expects what is known of each result's sign.
#[track_caller]
fn check(body: &str) {
    expect(body, |_, op| match (ranges::is_positive(op.result()), ranges::is_non_negative(op.result())) {
        (true, _) => "positive".into(),
        (false, true) => "not negative".into(),
        (false, false) => "unknown".into(),
    });
}

#[test]
fn constants_blocks_and_assumptions() {
    check(
        "%a = arith.constant 7 : i32           // => positive
         %b = arith.constant -1 : i32          // => unknown
         %c = tile.block_id x                  // => not negative
         %d = tile.num_blocks x                // => positive
         %e = tile.assume %n min 0 : i32       // => not negative
         %f = tile.assume %d divisor 4 : i32   // => positive
         %g = tile.assume %n divisor 4 : i32   // => unknown",
    );
}

#[test]
fn a_maximum_needs_one_bound_and_a_minimum_both() {
    check(
        "%a = arith.maxsi %n, %c1 : i32  // => positive
         %b = arith.minsi %n, %c1 : i32  // => unknown
         %c = arith.minsi %a, %c0 : i32  // => not negative",
    );
}

#[test]
fn arithmetic_that_cannot_wrap_around_keeps_its_bounds() {
    check(
        "%c8 = arith.constant 8 : i32
         %rows = tile.assume %n min 0 : i32
         %tiles = arith.ceildivsi %rows, %c8 : i32  // => not negative
         %more = arith.addi %tiles, %c1 : i32       // => positive
         %back = arith.muli %tiles, %c8 : i32       // => unknown
         %rest = arith.remsi %rows, %more : i32     // => not negative
         %any = arith.remsi %n, %c8 : i32           // => unknown
         %low = arith.andi %n, %c8 : i32            // => not negative",
    );
}

#[test]
fn what_may_wrap_around_has_no_bound() {
    check(
        "%blocks = tile.num_blocks x
         %a = arith.extsi %blocks : i32 to i64  // => positive
         %b = arith.extui %n : i32 to i64       // => not negative
         %c = arith.trunci %blocks : i32 to i8  // => unknown
         %d = arith.addi %blocks, %c1 : i32     // => unknown",
    );
}
