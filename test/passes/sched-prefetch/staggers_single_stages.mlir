// With one stage each, a ring is filled while the other is read. Only the first is filled for the next iteration.
!buffer = !sched.buffer<tensor<128xf32>, [4, 8, 16, 32, 64, 128, 256]>
!view = !tile.view<?xf32>
#plan = #sched.plan<occupancy = 1, registers = 128, shared_bytes = 49152,
                    roles = [#sched.role<compute, warps = 4, registers = 128>]>
tile.entry @k(%p: !tile.ptr<f32>, %q: !tile.ptr<f32>, %n: i32)
    attributes {sched.progress = #sched.progress<after = buffers>, sched.plan = #plan} {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %first = sched.ring cp_async 1 x !buffer
  %second = sched.ring cp_async 1 x !buffer
  %keys = tile.view %p [%n] strides [%c1] : !view
  %values = tile.view %q [%n] strides [%c1] : !view
  scf.for %i = %c0 to %n step %c1 : i32 {
    sched.fill %first from %keys[%i] steps [128] : !view, i32
    %a = sched.wait %first : !buffer
    %key = sched.read %a : !buffer -> tensor<128xf32>
    sched.fill %second from %values[%i] steps [128] : !view, i32
    %b = sched.wait %second : !buffer
    %value = sched.read %b : !buffer -> tensor<128xf32>
    %product = arith.mulf %key, %value : tensor<128xf32>
    tile.store %product, %keys[%n] : tensor<128xf32> -> !view
  }
}
