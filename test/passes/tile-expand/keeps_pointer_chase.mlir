// Each load needs the one before it, so unrolling would gain nothing.
tile.entry @kernel(%links: !tile.ptr<i32>, %out: !tile.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%at = %c0) -> i32 : i32 {
    %place = tile.offset %links, %at : !tile.ptr<i32>, i32
    %next, %read = tile.gather %place : i32
    scf.yield %next : i32
  }
  %old, %done = tile.atomic add %out, %last : i32
}
