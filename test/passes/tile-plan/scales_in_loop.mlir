// The row of scales is loaded one iteration ahead, but only once the mma has been issued: the tensor cores come first.
!view = !tile.view<?x?xf16>
!acc = tensor<128x128xf32>
tile.entry @k(%p: !tile.ptr<f16>, %q: !tile.ptr<f32>, %out: !tile.ptr<f32>, %n: i32)
    hints<occupancy = 1, num_worker_warps_per_cta = 8> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %base = tile.assume %p divisor 16 : !tile.ptr<f16>
  %other = tile.assume %q divisor 16 : !tile.ptr<f32>
  %stride = tile.assume %n divisor 8 : i32
  %view = tile.view %base [%stride, %stride] strides [%stride, %c1] : !view
  %floats = tile.view %other [%stride, %stride] strides [%stride, %c1] : !tile.view<?x?xf32>
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> !acc : i32 {
    %row, %t2 = tile.load %floats[%i, %c0] : !tile.view<?x?xf32> -> tensor<1x128xf32>
    %scales = tile.broadcast %row : tensor<1x128xf32> -> !acc
    %a, %t0 = tile.load %view[%c0, %i] : !view -> tensor<128x64xf16>
    %b, %t1 = tile.load %view[%i, %c0] : !view -> tensor<64x128xf16>
    %part = tile.mma %a, %b, %zero : tensor<128x64xf16>, tensor<64x128xf16> -> !acc
    %next = math.fma %part, %scales, %acc : !acc
    scf.yield %next : !acc
  }
  %to = tile.view %out [%n, %n] strides [%n, %c1] : !tile.view<?x?xf32>
  tile.store %sum, %to[%c0, %c0] : !acc -> !tile.view<?x?xf32>
}
