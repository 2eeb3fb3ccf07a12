// The broadcast doubles the mma's result, and each thread keeps both copies of its own elements. Nothing is converted.
#mma = #sched.layout<registers [1, 128, 8] lanes [2, 4, 16, 32, 64] warps [256, 512]>
!lhs = !sched.buffer<tensor<64x16xf16>, [2, 4, 8, 16, 32, 64, 144, 256, 512, 1024]>
!rhs = !sched.buffer<tensor<16x16xf16>, [2, 4, 8, 16, 32, 64, 144, 256]>
!matrix = !tile.view<?x?xf32>
#wide = #sched.vectors<dim = 1, width = 4>
#on_wgmma = #sched.mma<unit = wgmma, lhs = shared, rhs = shared, layout = #mma>
#plan = #sched.plan<occupancy = 1, registers = 128, shared_bytes = 49152,
                    roles = [#sched.role<compute, warps = 4, registers = 128>]>
tile.entry @k(%p: !tile.ptr<f32>, %n: i32)
    attributes {sched.progress = #sched.progress<after = pipeline>, sched.plan = #plan} {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %view = tile.view %p [%n, %n] strides [%n, %c1] : !matrix
  %a = ub.poison : !lhs
  %b = ub.poison : !rhs
  %zero = arith.constant dense<0.0> : tensor<64x16xf32>
  %sum = sched.mma wgmma %a, %b, %zero {sched.mma = #on_wgmma} : !lhs, !rhs -> tensor<64x16xf32>
  %deep = tile.reshape %sum : tensor<64x16xf32> -> tensor<64x1x16xf32>
  %twice = tile.broadcast %deep : tensor<64x1x16xf32> -> tensor<64x2x16xf32>
  %flat = tile.reshape %twice : tensor<64x2x16xf32> -> tensor<64x32xf32>
  tile.store %flat, %view[%c0, %c0] {sched.vectors = #wide} : tensor<64x32xf32> -> !matrix
}
