// The smallest pipelined matmul that wgmma takes, and whose result TMA stores.
tile.entry @product(%a: !tile.ptr<f16>, %b: !tile.ptr<f16>, %out: !tile.ptr<f32>, %steps: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c32 = arith.constant 32 : i32
  %c64 = arith.constant 64 : i32
  %k = arith.constant 256 : i32
  %a_base = tile.assume %a divisor 16 : !tile.ptr<f16>
  %b_base = tile.assume %b divisor 16 : !tile.ptr<f16>
  %out_base = tile.assume %out divisor 16 : !tile.ptr<f32>
  %lhs_view = tile.view %a_base [%c64, %k] strides [%k, %c1] padding(zero) : !tile.view<?x?xf16>
  %rhs_view = tile.view %b_base [%k, %c32] strides [%c32, %c1] padding(zero) : !tile.view<?x?xf16>
  %out_view = tile.view %out_base [%c64, %c32] strides [%c32, %c1] : !tile.view<?x?xf32>
  %zero = arith.constant dense<0.0> : tensor<64x32xf32>
  %product = scf.for %step = %c0 to %steps step %c1 iter_args(%sum = %zero) -> tensor<64x32xf32> : i32 {
    %lhs, %lhs_read = tile.load %lhs_view[%c0, %step] : !tile.view<?x?xf16> -> tensor<64x16xf16>
    %rhs, %rhs_read = tile.load %rhs_view[%step, %c0] : !tile.view<?x?xf16> -> tensor<16x32xf16>
    %next = tile.mma %lhs, %rhs, %sum : tensor<64x16xf16>, tensor<16x32xf16> -> tensor<64x32xf32>
    scf.yield %next : tensor<64x32xf32>
  }
  tile.store %product, %out_view[%c0, %c0] : tensor<64x32xf32> -> !tile.view<?x?xf32>
}
