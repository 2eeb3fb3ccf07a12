// A thread that is short of registers takes each of its two elements through both ops before the other.
tile.entry @kernel(%out: !tile.ptr<f32>) hints<occupancy = 32, num_worker_warps_per_cta = 2> {
  %places = tile.iota : tensor<128xi32>
  %numbers = tile.convert %places : tensor<128xi32> -> tensor<128xf32>
  %squares = arith.mulf %numbers, %numbers : tensor<128xf32>
  %base = tile.splat %out : tensor<128x!tile.ptr<f32>>
  %pointers = tile.offset %base, %places : tensor<128x!tile.ptr<f32>>, tensor<128xi32>
  %done = tile.scatter %squares, %pointers : tensor<128xf32>
}
