// A loop that only reads scalars runs eight iterations at a time, with no hint.
tile.entry @kernel(%sizes: !tile.ptr<i32>, %out: !tile.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0) -> i32 : i32 {
    %place = tile.offset %sizes, %i : !tile.ptr<i32>, i32
    %size, %read = tile.gather %place : i32
    %next = arith.addi %sum, %size : i32
    scf.yield %next : i32
  }
  %old, %done = tile.atomic add %out, %total : i32
}
