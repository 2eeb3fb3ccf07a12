// Later grids may launch once the load warp has made its last fill, and not at the start.
!buffer = !sched.buffer<tensor<128xf32>, [4, 8, 16, 32, 64, 128, 256]>
!view = !tile.view<?xf32>
#plan = #sched.plan<occupancy = 1, registers = 128, shared_bytes = 49152,
                    roles = [#sched.role<compute, warps = 4, registers = 128>,
                             #sched.role<load, warps = 1, registers = 128>]>
tile.entry @k(%p: !tile.ptr<f32>, %n: i32)
    attributes {sched.progress = #sched.progress<after = prefetch>, sched.plan = #plan} {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %ring = sched.ring tma 2 x !buffer
  %view = tile.view %p [%n] strides [%c1] : !view
  %launched = tile.grid_dependency launch
  %waited = tile.grid_dependency wait after(%launched)
  scf.for %i = %c0 to %n step %c1 : i32 {
    sched.fill %ring from %view[%i] steps [128] : !view, i32
    %full = sched.wait %ring : !buffer
    %tile = sched.read %full : !buffer -> tensor<128xf32>
    tile.store %tile, %view[%n] : tensor<128xf32> -> !view
  }
}
