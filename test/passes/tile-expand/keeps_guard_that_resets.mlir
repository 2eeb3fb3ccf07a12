// An iteration that fails the check still changes the sum, so it must run.
tile.entry @kernel(%data: !tile.ptr<f32>, %n: i32, %first: i32, %limit: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %rows = tile.view %data [%n] strides [%c1] : !tile.view<?xf32>
  %zeros = arith.constant dense<0.0> : tensor<32xf32>
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zeros) -> tensor<32xf32> : i32 {
    %is_within = arith.cmpi slt, %i, %limit : i32
    %next = scf.if %is_within -> tensor<32xf32> {
      %row, %read = tile.load %rows[%i] : !tile.view<?xf32> -> tensor<32xf32>
      %more = arith.addf %sum, %row : tensor<32xf32>
      scf.yield %more : tensor<32xf32>
    } else {
      scf.yield %zeros : tensor<32xf32>
    }
    scf.yield %next : tensor<32xf32>
  }
  %done = tile.store %total, %rows[%c0] : tensor<32xf32> -> !tile.view<?xf32>
}
