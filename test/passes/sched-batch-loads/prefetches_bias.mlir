// The bias that follows the loop of mmas is asked for before it.
tile.entry @k(%p: !tile.ptr<f32>, %q: !tile.ptr<f32>, %n: i32) hints<num_worker_warps_per_cta = 1> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %biases = tile.view %p [%n, %n] strides[%n, %c1] : !tile.view<?x?xf32>
  %out = tile.view %q [%n, %n] strides[%n, %c1] : !tile.view<?x?xf32>
  %ones = arith.constant dense<1.0> : tensor<16x16xf16>
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
  %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zeros) -> tensor<16x16xf32> : i32 {
    %next = tile.mma %ones, %ones, %acc : tensor<16x16xf16>, tensor<16x16xf16> -> tensor<16x16xf32>
    scf.yield %next : tensor<16x16xf32>
  }
  %row = tile.block_id x
  %bias, %read = tile.load %biases[%row, %c0] : !tile.view<?x?xf32> -> tensor<16x16xf32>
  %result = arith.addf %sum, %bias : tensor<16x16xf32>
  %done = tile.store %result, %out[%row, %c0] : tensor<16x16xf32> -> !tile.view<?x?xf32>
}
