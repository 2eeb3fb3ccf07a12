use super::harness::expect_with;
use crate::analysis::pressure::Pressure;

/// A `!row` takes 256 registers over all threads.
const ALIASES: &str = "!row = tensor<256xf32>  !view = !tile.view<?xf32>  !square = tensor<16x16xf32>";
const VIEW: &str = "%view = tile.view %p [%n] strides [%c1] : !view";

/// Expects the registers of each op's first result.
#[track_caller]
fn check(body: &str) {
    expect_with(ALIASES, "", &format!("{VIEW}\n{body}"), |program, op| {
        Pressure::of(program.entry).registers(op.result()).to_string()
    });
}

#[track_caller]
fn check_peak(body: &str, expected: usize) {
    expect_with(ALIASES, "", &format!("{VIEW} // => {expected}\n{body}"), |program, _| {
        Pressure::of(program.entry).least_peak(program.entry).to_string()
    });
}

#[test]
fn a_tile_takes_a_register_for_each_four_bytes() {
    check(
        "%row, %t = tile.load %view[%c0] : !view -> !row           // => 256
         %halves = tile.convert %row : !row -> tensor<256xf16>     // => 128
         %doubles = tile.convert %row : !row -> tensor<256xf64>    // => 512
         %mask = arith.cmpf olt, %row, %row : !row                 // => 0
         %scalar = arith.negf %x : f32                             // => 0",
    );
}

#[test]
fn what_can_be_made_again_or_repeats_takes_none() {
    check(
        "%iota = tile.iota : tensor<256xi32>                                  // => 0
         %ramp = arith.sitofp %iota : tensor<256xi32> to !row                 // => 0
         %short, %t0 = tile.load %view[%c0] : !view -> tensor<1xf32>          // => 1
         %repeated = tile.broadcast %short : tensor<1xf32> -> !row            // => 0
         %squares = arith.mulf %repeated, %repeated : !row                    // => 0
         %row, %t1 = tile.load %view[%c0] : !view -> !row
         %scaled = arith.mulf %row, %repeated : !row                          // => 256",
    );
}

#[test]
fn an_operand_that_is_only_loaded_waits_in_shared_memory() {
    check(
        "%a, %t0 = tile.load %view[%c0] : !view -> !row                    // => 0
         %lhs = tile.reshape %a : !row -> !square                          // => 0
         %b, %t1 = tile.load %view[%c1] : !view -> !row                    // => 256
         %negated = arith.negf %b : !row
         %rhs = tile.reshape %negated : !row -> !square                    // => 256
         %zero = arith.constant dense<0.0> : !square                       // => 0
         %sum = tile.mma %lhs, %rhs, %zero : !square, !square -> !square   // => 256",
    );
}

#[test]
fn a_result_reuses_the_registers_of_an_operand_that_dies() {
    check_peak(&exp_then_add("%b", STORE_B), 256);
    check_peak(&exp_then_add("%a", STORE_B), 512);
}

#[test]
fn a_tile_within_a_run_of_elementwise_ops_takes_no_registers() {
    check_peak(&exp_then_add("%a", ""), 256);
}

const STORE_B: &str = "tile.store %b, %view[%c1] : !row -> !view";

fn exp_then_add(addend: &str, between: &str) -> String {
    format!(
        "%a, %t = tile.load %view[%c0] : !view -> !row
         %b = math.exp %a : !row
         {between}
         %c = arith.addf %b, {addend} : !row
         tile.store %c, %view[%c0] : !row -> !view"
    )
}

/// `%a` is last used before `%b` and `%c` are loaded.
const USES_THEN_LOADS: &str = "tile.store %a, %view[%c0] : !row -> !view
    %b, %t1 = tile.load %view[%c0] : !view -> !row
    %c, %t2 = tile.load %view[%c1] : !view -> !row
    %d = arith.addf %b, %c : !row
    tile.store %d, %view[%c0] : !row -> !view";

#[test]
fn a_loop_keeps_what_it_captures_but_a_branch_does_not() {
    let load = "%a, %t0 = tile.load %view[%c0] : !view -> !row";
    check_peak(&format!("{load}\n scf.if %flag {{\n {USES_THEN_LOADS} }}"), 2 * 256);
    check_peak(&format!("{load}\n scf.for %i = %c0 to %n step %c1 : i32 {{\n {USES_THEN_LOADS} }}"), 3 * 256);
}

#[test]
fn a_carried_tile_counts_once_beside_those_that_outlive_the_loop() {
    check_peak(
        "%first, %t0 = tile.load %view[%c0] : !view -> !row
         %later, %t1 = tile.load %view[%c1] : !view -> !row
         %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %first) -> !row : i32 {
           %row, %t2 = tile.load %view[%i] : !view -> !row
           %next = arith.addf %sum, %row : !row
           scf.yield %next : !row
         }
         %both = arith.addf %total, %later : !row
         tile.store %both, %view[%c0] : !row -> !view",
        3 * 256,
    );
}

#[test]
fn a_tile_that_is_reduced_at_once_need_not_exist() {
    check_peak(
        "%a, %t = tile.load %view[%c0] : !view -> !row
         %squares = arith.mulf %a, %a : !row
         %sum = tile.reduce %squares dim 0 identities [0.0 : f32] : !row -> f32 (%lhs: f32, %rhs: f32) {
           %z = arith.addf %lhs, %rhs : f32
           tile.yield %z : f32
         }
         tile.store %a, %view[%c1] : !row -> !view",
        256,
    );
}
