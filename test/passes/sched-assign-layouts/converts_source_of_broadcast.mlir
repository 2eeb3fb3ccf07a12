// The second store needs another layout. The column is converted and broadcast again, rather than the whole tile.
!view = !tile.view<?x?xi32>
#plan = #sched.plan<occupancy = 1, registers = 128, shared_bytes = 49152,
                    roles = [#sched.role<compute, warps = 4, registers = 128>]>
tile.entry @k(%p: !tile.ptr<i32>, %n: i32)
    attributes {sched.progress = #sched.progress<after = pipeline>, sched.plan = #plan} {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %by_rows = tile.view %p [%n, %n] strides [%n, %c1] : !view
  %by_columns = tile.view %p [%n, %n] strides [%c1, %n] : !view
  %column, %read = tile.load %by_rows[%c0, %c0] {sched.vectors = #sched.vectors<dim = 0, width = 1>}
      : !view -> tensor<64x1xi32>
  %tile = tile.broadcast %column : tensor<64x1xi32> -> tensor<64x64xi32>
  tile.store %tile, %by_rows[%c0, %c1] {sched.vectors = #sched.vectors<dim = 1, width = 4>} : tensor<64x64xi32> -> !view
  tile.store %tile, %by_columns[%c1, %c1] {sched.vectors = #sched.vectors<dim = 0, width = 4>}
      : tensor<64x64xi32> -> !view
}
