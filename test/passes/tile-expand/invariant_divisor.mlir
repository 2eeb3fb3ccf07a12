// The loop does not change the divisor, so only its reciprocal takes a division.
tile.entry @k(%p: !tile.ptr<i32>, %n: i32, %width: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  scf.for %i = %c0 to %n step %c1 : i32 {
    %row = arith.divui %i, %width : i32
    tile.scatter %row, %p : i32
  }
}
