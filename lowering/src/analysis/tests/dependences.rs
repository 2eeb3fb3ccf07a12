use tilewright_ir::Op;
use tilewright_ir::plan::Slot;

use super::harness::{Program, expect};
use crate::analysis::dependences::Dependences;
use crate::analysis::reads::Reads;

/// The graph of an op's block, and the op's number in it.
fn graph_around(op: Op) -> (Dependences, usize) {
    let graph = Dependences::of(op.block(), &Reads::of(op.ancestry().find_map(Op::cast).unwrap()));
    let number = graph.nodes.iter().position(|node| node.op == op).expect("every op but the terminator is a node");
    (graph, number)
}

fn names(program: &Program, graph: &Dependences, numbers: &[usize]) -> String {
    program.op_names(numbers.iter().map(|&number| graph.nodes[number].op))
}

/// Expects the ops that each op follows in its own iteration, and then any from the iteration before.
#[track_caller]
fn check(body: &str) {
    expect(body, |program, op| {
        let (graph, number) = graph_around(op);
        let node = &graph.nodes[number];
        let [same, previous] = [&node.after, &node.after_previous].map(|numbers| names(program, &graph, numbers));
        if node.after_previous.is_empty() { same } else { format!("{same}; previous {previous}") }
    });
}

/// Gives the ops of a loop these stages and positions. The loop's line expects the values that cross between the
/// stages. An op's line expects what it waits for in the pipelined body, or `too early`.
#[track_caller]
fn check_slots(slots: &[(usize, usize)], body: &str) {
    let slots: Vec<_> = slots.iter().map(|&(stage, order)| Slot { stage, order }).collect();
    expect(body, |program, op| {
        if op.kind().is_control_flow() {
            return program.value_names(Dependences::of(op.body(), &Reads::of(program.entry)).crossing_values(&slots));
        }
        let (graph, number) = graph_around(op);
        let awaited = names(program, &graph, &graph.waits_for(number, &slots));
        if graph.allows(number, &slots) { awaited } else { "too early".into() }
    });
}

#[test]
fn an_op_follows_the_ops_of_its_block_that_it_uses() {
    check(
        "%outside = arith.negf %x : f32
         scf.for %i = %c0 to %n step %c1 : i32 {
           %a = arith.sitofp %i : i32 to f32   // => none
           %b = math.exp %outside : f32        // => none
           %c = arith.addf %a, %b : f32        // => %a, %b
           %d = arith.negf %c : f32            // => %c
         }",
    );
}

#[test]
fn a_carried_value_comes_from_the_iteration_before() {
    check(
        "%r, %s = scf.for %i = %c0 to %n step %c1 iter_args(%u = %x, %v = %x) -> (f32, f32) : i32 {
           %a = arith.negf %v : f32      // => none; previous %b
           %b = arith.addf %a, %u : f32  // => %a; previous %a
           scf.yield %a, %b : f32, f32
         }",
    );
}

#[test]
fn a_branch_uses_all_that_its_ops_do() {
    check(
        "%r = scf.for %i = %c0 to %n step %c1 iter_args(%u = %x) -> f32 : i32 {
           %a = arith.negf %x : f32
           %unused = math.exp %x : f32
           %b = scf.if %flag -> f32 {  // => %a; previous %c
             %inner = arith.negf %a : f32
             scf.yield %inner : f32
           } else {
             scf.yield %u : f32
           }
           %c = arith.negf %b : f32
           scf.yield %c : f32
         }",
    );
}

#[test]
fn effects_keep_their_order_around_the_loop() {
    check(
        "scf.for %i = %c0 to %n step %c1 : i32 {
           %first = tile.scatter %x, %q : f32  // => none; previous %last
           %pure = arith.negf %x : f32         // => none
           scf.if %flag {                      // => %first
             tile.print \"taken\"
           }
           %last = tile.scatter %x, %q : f32   // => scf.if
         }",
    );
}

#[test]
fn a_read_moves_freely_unless_a_write_or_a_token_is_involved() {
    check(
        "%write = tile.scatter %x, %q : f32
         %free, %t0 = tile.gather %p : f32                    // => none
         %written, %t1 = tile.gather %q : f32                 // => %write
         %followed, %t2 = tile.gather %p : f32                // => %written
         %following, %t3 = tile.gather %p after(%write) : f32 // => %write, %followed
         %joined = tile.join(%t2)",
    );
}

#[test]
fn the_second_stage_takes_values_from_the_first_without_waiting() {
    check_slots(
        &[(0, 2), (0, 3), (1, 0), (1, 1)],
        "scf.for %i = %c0 to %n step %c1 : i32 {  // => %b
           %a = arith.negf %x : f32      // => none
           %b = math.exp %a : f32        // => %a
           %c = arith.addf %b, %x : f32  // => none
           %d = arith.mulf %b, %c : f32  // => %c
         }",
    );
}

#[test]
fn the_counter_crosses_and_a_carried_value_stays_with_its_successor() {
    check_slots(
        &[(0, 0), (1, 1), (1, 2), (1, 3)],
        "%r, %s = scf.for %i = %c0 to %n step %c1  // => argument 0, argument 1
             iter_args(%u = %x, %v = %x) -> (f32, f32) : i32 {
           %early = arith.negf %u : f32
           %index = arith.sitofp %i : i32 to f32
           %scaled = arith.mulf %index, %u : f32
           %late = arith.addf %scaled, %v : f32
           scf.yield %early, %late : f32, f32
         }",
    );
}

#[test]
fn the_first_stage_waits_for_what_the_second_yields() {
    let body = |expected: &str| {
        format!(
            "%r = scf.for %i = %c0 to %n step %c1 iter_args(%u = %x) -> f32 : i32 {{
               %early = arith.negf %u : f32  // => {expected}
               %late = math.exp %early : f32
               scf.yield %late : f32
             }}"
        )
    };
    check_slots(&[(0, 1), (1, 0)], &body("%late"));
    check_slots(&[(0, 0), (1, 1)], &body("too early"));
    check_slots(&[(0, 0), (0, 1)], &body("none"));
}

#[test]
fn a_user_cannot_have_an_earlier_stage_or_position() {
    let body = "scf.for %i = %c0 to %n step %c1 : i32 {
                  %a = arith.negf %x : f32  // => none
                  %b = math.exp %a : f32    // => too early
                }";
    check_slots(&[(1, 0), (0, 1)], body);
    check_slots(&[(0, 1), (0, 0)], body);
    check_slots(&[(1, 0), (1, 0)], body);
}
