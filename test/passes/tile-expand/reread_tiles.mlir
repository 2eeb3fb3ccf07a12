// The second loop reads what the first has read. Both are unrolled, and each tile is loaded once.
!view = !tile.view<?xf32>
!tile = tensor<128xf32>
tile.entry @k(%p: !tile.ptr<f32>, %q: !tile.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %x = tile.view %p [%n] strides [%c1] : !view
  %y = tile.view %q [%n] strides [%c1] : !view
  %zero = arith.constant dense<0.0> : !tile
  %total = scf.for %j = %c0 to %c2 step %c1 iter_args(%sum = %zero) -> !tile : i32 {
    %part, %read = tile.load %x[%j] : !view -> !tile
    %next = arith.addf %sum, %part : !tile
    scf.yield %next : !tile
  }
  scf.for %j = %c0 to %c2 step %c1 : i32 {
    %part, %read = tile.load %x[%j] : !view -> !tile
    %share = arith.divf %part, %total : !tile
    tile.store %share, %y[%j] : !tile -> !view
  }
}
