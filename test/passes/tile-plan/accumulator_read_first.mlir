// The second mma could start at once, but it overwrites the state that the first one's operand is made from. It waits.
!view = !tile.view<?x?xf16>
!state = tensor<64x64xf32>
!half = tensor<64x64xf16>
tile.entry @k(%p: !tile.ptr<f16>, %out: !tile.ptr<f32>, %n: i32) hints<occupancy = 1, num_worker_warps_per_cta = 4> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %base = tile.assume %p divisor 16 : !tile.ptr<f16>
  %stride = tile.assume %n divisor 8 : i32
  %view = tile.view %base [%stride, %stride] strides [%stride, %c1] : !view
  %to = tile.view %out [%n, %n] strides [%n, %c1] : !tile.view<?x?xf32>
  %zero = arith.constant dense<0.0> : !state
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%state = %zero) -> !state : i32 {
    %a, %t0 = tile.load %view[%c0, %i] : !view -> !half
    %b, %t1 = tile.load %view[%i, %c0] : !view -> !half
    %narrow = arith.truncf %state : !state to !half
    %scores = tile.mma %narrow, %b, %zero : !half, !half -> !state
    %result = math.exp %scores : !state
    tile.store %result, %to[%i, %c0] : !state -> !tile.view<?x?xf32>
    %next = tile.mma %a, %b, %state : !half, !half -> !state
    scf.yield %next : !state
  }
}
