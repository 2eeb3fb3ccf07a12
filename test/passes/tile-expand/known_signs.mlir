// Numbers that cannot be negative are divided as unsigned ones. A sum may wrap around, and stays signed.
tile.entry @k(%p: !tile.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c8 = arith.constant 8 : i32
  %rows = tile.assume %n min 0 : i32
  %block = tile.block_id x
  %row = arith.remsi %block, %rows : i32
  %is_negative = arith.cmpi slt, %row, %c0 : i32
  %sum = arith.addi %rows, %c8 : i32
  %tiles = arith.floordivsi %sum, %c8 : i32
  %either = arith.select %is_negative, %row, %tiles : i32
  tile.scatter %either, %p : i32
}
