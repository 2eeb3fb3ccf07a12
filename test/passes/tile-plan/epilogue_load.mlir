// A large tile that is added after the loop gets a ring of one stage. The threads must convert the result to store it,
// so the operands leave room for that.
!view = !tile.view<?x?xf16>
!acc = tensor<128x128xf32>
tile.entry @k(%p: !tile.ptr<f16>, %out: !tile.ptr<f32>, %n: i32)
    hints<occupancy = 1, num_worker_warps_per_cta = 8> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %base = tile.assume %p divisor 16 : !tile.ptr<f16>
  %stride = tile.assume %n divisor 8 : i32
  %view = tile.view %base [%stride, %stride] strides [%stride, %c1] : !view
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> !acc : i32 {
    %a, %t0 = tile.load %view[%c0, %i] : !view -> tensor<128x64xf16>
    %b, %t1 = tile.load %view[%i, %c0] : !view -> tensor<64x128xf16>
    %next = tile.mma %a, %b, %acc : tensor<128x64xf16>, tensor<64x128xf16> -> !acc
    scf.yield %next : !acc
  }
  %residual, %t2 = tile.load %view[%c1, %c1] : !view -> tensor<128x128xf16>
  %wide = arith.extf %residual : tensor<128x128xf16> to !acc
  %result = arith.addf %sum, %wide : !acc
  %to = tile.view %out [%n, %n] strides [%n, %c1] : !tile.view<?x?xf32>
  tile.store %result, %to[%c0, %c0] : !acc -> !tile.view<?x?xf32>
}
