use super::harness::{expect, list};
use crate::analysis::facts::{Fact, Facts};
use crate::layout::bits_of;

/// Expects the parts of each result's fact that say something.
#[track_caller]
fn check(body: &str) {
    expect(body, |program, op| {
        let Fact { zeros, same, run, .. } = Facts::of(program.entry).get(op.result());
        let parts = [
            (zeros > 0).then(|| format!("zeros {zeros}")),
            (same != 0).then(|| format!("same {:?}", bits_of(same))),
            (!run.is_empty()).then(|| format!("run {run:?}")),
        ];
        list(parts.into_iter().flatten())
    });
}

#[test]
fn a_ramp_survives_any_constant_addend_but_no_extension() {
    let body = "%i = tile.iota : tensor<8xi32>
         %unknown = tile.splat %n : tensor<8xi32>
         %a = arith.addi %i, %unknown : tensor<8xi32>                   // => [1, 2, 4]
         %b = arith.subi %unknown, %i : tensor<8xi32>                   // => []
         %c = arith.addi %i, %a : tensor<8xi32>                         // => []
         %d = arith.extsi %a : tensor<8xi32> to tensor<8xi64>           // => []
         %wide = arith.extsi %i : tensor<8xi32> to tensor<8xi64>
         %start = arith.extsi %unknown : tensor<8xi32> to tensor<8xi64>
         %e = arith.addi %start, %wide : tensor<8xi64>                  // => [1, 2, 4]";
    expect(body, |program, op| format!("{:?}", Facts::of(program.entry).get(op.result()).ramp));
}

#[test]
fn the_worked_example() {
    check(
        "%stride = tile.assume %n divisor 4 : i32
         %length = tile.assume %n divisor 8 : i32
         %across = tile.iota : tensor<16xi32>
         %one_row = tile.reshape %across : tensor<16xi32> -> tensor<1x16xi32>
         %column = tile.broadcast %one_row : tensor<1x16xi32> -> tensor<4x16xi32>  // => same [16, 32], run [1, 2, 4, 8]
         %down = tile.iota : tensor<4xi32>
         %one_column = tile.reshape %down : tensor<4xi32> -> tensor<4x1xi32>
         %row = tile.broadcast %one_column : tensor<4x1xi32> -> tensor<4x16xi32>
         %strides = tile.splat %stride : tensor<4x16xi32>
         %start = arith.muli %row, %strides : tensor<4x16xi32>         // => zeros 2, same [1, 2, 4, 8]
         %offset = arith.addi %start, %column : tensor<4x16xi32>       // => run [1, 2]
         %lengths = tile.splat %length : tensor<4x16xi32>
         %mask = arith.cmpi slt, %column, %lengths : tensor<4x16xi32>  // => same [1, 2, 4, 16, 32]",
    );
}

#[test]
fn adding_or_subtracting_keeps_only_an_aligned_run() {
    check(
        "%i = tile.iota : tensor<8xi32>
         %unknown = tile.splat %n : tensor<8xi32>
         %twelve = arith.constant dense<12> : tensor<8xi32>
         %a = arith.addi %i, %unknown : tensor<8xi32>  // => none
         %b = arith.addi %twelve, %i : tensor<8xi32>   // => run [1, 2]
         %c = arith.subi %i, %twelve : tensor<8xi32>   // => run [1, 2]
         %d = arith.subi %twelve, %i : tensor<8xi32>   // => none",
    );
}

#[test]
fn only_a_comparison_that_flips_between_runs_is_constant_within_them() {
    check(
        "%i = tile.iota : tensor<8xi32>
         %four = arith.constant dense<4> : tensor<8xi32>
         %a = arith.cmpi ult, %i, %four : tensor<8xi32>  // => same [1, 2]
         %b = arith.cmpi sgt, %four, %i : tensor<8xi32>  // => same [1, 2]
         %c = arith.cmpi sle, %i, %four : tensor<8xi32>  // => none
         %d = arith.cmpi eq, %i, %four : tensor<8xi32>   // => none",
    );
}

#[test]
fn quotients_and_remainders() {
    check(
        "%i = tile.iota : tensor<8xi32>
         %four = arith.constant dense<4> : tensor<8xi32>
         %three = arith.constant dense<3> : tensor<8xi32>
         %a = arith.divui %i, %four : tensor<8xi32>   // => same [1, 2]
         %b = arith.remui %i, %four : tensor<8xi32>   // => run [1, 2]
         %c = arith.andi %i, %three : tensor<8xi32>   // => run [1, 2]
         %d = arith.remui %i, %three : tensor<8xi32>  // => none
         %e = arith.divsi %i, %four : tensor<8xi32>   // => none",
    );
}

#[test]
fn a_run_stops_below_the_sign_bit() {
    check(
        "%i = tile.iota : tensor<256xi32>
         %narrow = arith.trunci %i : tensor<256xi32> to tensor<256xi8>
         %wide = arith.extsi %narrow : tensor<256xi8> to tensor<256xi32>  // => run [1, 2, 4, 8, 16, 32, 64]",
    );
}

#[test]
fn a_pointer_is_aligned_in_its_own_elements() {
    check(
        "%floats = tile.assume %p divisor 16 : !tile.ptr<f32>               // => zeros 2
         %halves = tile.bitcast %floats : !tile.ptr<f32> -> !tile.ptr<f16>  // => zeros 3
         %next = tile.offset %floats, %c1 : !tile.ptr<f32>, i32             // => none",
    );
}

#[test]
fn a_loop_keeps_what_holds_in_every_iteration() {
    check(
        "%c4 = arith.constant 4 : i32
         %c32 = arith.constant 32 : i32
         %end = scf.for %i = %c32 to %n step %c4 iter_args(%at = %c32) -> i32 : i32 {  // => zeros 3
           %twice = arith.shli %i, %c1 : i32                                           // => zeros 3
           %next = arith.addi %at, %twice : i32
           scf.yield %next : i32
         }",
    );
}
