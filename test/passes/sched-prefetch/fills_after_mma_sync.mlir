// The copies run two iterations ahead, so they can wait until the warps have issued their `mma.sync`s.
!lhs = !sched.buffer<tensor<64x16xf16>, [2, 4, 8, 16, 32, 64, 144, 256, 512, 1024]>
!rhs = !sched.buffer<tensor<16x16xf16>, [2, 4, 8, 16, 32, 64, 144, 256]>
#plan = #sched.plan<occupancy = 1, registers = 128, shared_bytes = 49152,
                    roles = [#sched.role<compute, warps = 4, registers = 128>]>
tile.entry @k(%p: !tile.ptr<f16>, %n: i32)
    attributes {sched.progress = #sched.progress<after = buffers>, sched.plan = #plan} {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %left = sched.ring cp_async 4 x !lhs
  %right = sched.ring cp_async 3 x !rhs
  %view = tile.view %p [%n, %n] strides [%n, %c1] : !tile.view<?x?xf16>
  %acc = ub.poison : tensor<64x16xf32>
  scf.for %i = %c0 to %n step %c1 : i32 {
    sched.fill %left from %view[%c0, %i] steps [64, 16] : !tile.view<?x?xf16>, i32, i32
    %a = sched.wait %left : !lhs
    sched.fill %right from %view[%i, %c0] steps [16, 16] : !tile.view<?x?xf16>, i32, i32
    %b = sched.wait %right : !rhs
    %sum = sched.mma mma_sync %a, %b, %acc : !lhs, !rhs -> tensor<64x16xf32>
  }
}
