// An update in place of one array does not hold back the load from another.
#layout = #sched.layout<registers [1, 2] lanes [4, 8, 16, 32, 64] warps []>
!tile = tensor<128xf32, #layout>
!view = !tile.view<?xf32>
#vectors = #sched.vectors<dim = 0, width = 4>
#plan = #sched.plan<occupancy = 1, registers = 128, shared_bytes = 49152,
                    roles = [#sched.role<compute, warps = 1, registers = 128>]>
tile.entry @k(%p: !tile.ptr<f32>, %q: !tile.ptr<f32>, %n: i32)
    attributes {sched.progress = #sched.progress<after = share_mbarriers>, sched.plan = #plan} {
  %c1 = arith.constant 1 : i32
  %xs = tile.view %p [%n] strides[%c1] : !view
  %ys = tile.view %q [%n] strides[%c1] : !view
  %x, %read_x = tile.load %xs[%n] {sched.vectors = #vectors} : !view -> !tile
  %e = math.exp %x : !tile
  %wrote_x = tile.store %e, %xs[%n] after(%read_x) {sched.vectors = #vectors} : !tile -> !view
  %y, %read_y = tile.load %ys[%n] {sched.vectors = #vectors} : !view -> !tile
  %wrote_y = tile.store %y, %ys[%c1] after(%read_y) {sched.vectors = #vectors} : !tile -> !view
}
