#rows = #sched.layout<registers [1] lanes [2, 4, 8, 0, 0] warps [0]>
#columns = #sched.layout<registers [4] lanes [8, 1, 2, 0, 0] warps [0]>
!buffer = !sched.buffer<tensor<4x4xf16>, [2, 4, 8, 16]>
!turned = !sched.buffer<tensor<4x4xf16>, [8, 16, 2, 4]>
!tile = tensor<4x4xf16, #rows>
!view = !tile.view<?x?xf16>

tile.entry @scheduled(%p: !tile.ptr<f16>, %n: i32) {
  %view = tile.view %p [%n, %n] strides [%n, %n] : !view
  %tile, %t0 = tile.load %view[%n, %n] : !view -> !tile
  %permuted = tile.permute %tile [1, 0] : !tile -> tensor<4x4xf16, #columns>
  %back = sched.convert %permuted : tensor<4x4xf16, #columns> -> !tile
  %shared = sched.share %back : !tile -> !buffer
  sched.barrier
  sched.proxy_fence {global}
  %turned = sched.relabel %shared : !buffer -> !turned
  %read = sched.read %turned : !turned -> !tile
  %plain = sched.ring cp_async 2 x !buffer
  %pointers = tile.splat %p : tensor<4x4x!tile.ptr<f16>, #rows>
  %mask = arith.constant dense<true> : tensor<4x4xi1, #rows>
  sched.fill_gather %plain from %pointers : tensor<4x4x!tile.ptr<f16>, #rows> mask %mask : tensor<4x4xi1, #rows>
  sched.commit
  %first = sched.wait %plain {pending = 0} : !buffer
  %bulk = sched.ring tma 3 x !buffer {multicast = 2}
  %map = sched.tensor_maps %view boxes [!buffer] : (!view) -> (!sched.tensor_map)
  %blank = sched.tensor_maps boxes [!buffer] : () -> (!sched.tensor_map)
  %jobs = sched.channel from load
  %signals = sched.channel from compute
  %ordered = sched.order after(%t0) {for_load_warp}
  %range:4 = sched.block_range
  sched.prefetch_tile %view[%n, %n] steps [4, 4] : !view, i32, i32 -> !tile
  %single = tile.view %p [] strides [] : !tile.view<f16>
  sched.prefetch_tile %single[] steps [] : !tile.view<f16> -> f16
  %fenced = sched.load_fence(%tile) : (!tile) -> !tile
  %true = arith.constant true
  %rank = sched.cluster_rank
  sched.trap_if %true, "never"
  sched.roles [#sched.role<load, warps = 1, registers = 40>, #sched.role<compute, warps = 2, registers = 40>] {
    sched.prefetch %bulk from %view[%n, %rank] steps [4, 4] : !view, i32, i32
    sched.fill %bulk from %view[%n, %rank] steps [4, 4] through %map : !view, i32, i32
    sched.send %jobs, %n : i32
    sched.receive %signals
    sched.update_maps %blank to %view for %bulk : !view
    sched.drain %bulk
  }, {
    %job = sched.receive %jobs : i32
    sched.send %signals
    %full = sched.wait %bulk : !buffer
    %pending = sched.mma wgmma %shared, %full, %tile : !buffer, !buffer -> !tile
    %product = sched.mma_wait pending 0 (%pending) : (!tile) -> !tile
    sched.release %bulk
    %t1 = sched.bulk_store %product, %view[%n, %n] steps [4, 4] through %map after(%t0) {buffers = 2} : !tile, !view, i32, i32
    sched.resume_store %map {all}
    sched.bulk_wait {read_only}
    %columns = sched.redistribute %product from 0 to 1 : !tile -> tensor<8x2xf16>
    sched.cluster_arrive
    sched.cluster_wait
  }
  sched.free_maps %map
}

#sums = #sched.layout<registers [1, 64] lanes [2, 4, 8, 16, 32] warps [128, 256]>
#factors = #sched.layout<registers [1, 128, 8] lanes [2, 4, 16, 32, 64] warps [256, 512]>
!weights = !sched.buffer<tensor<16x8xf16>, [32, 64, 144, 2, 4, 8, 16]>

tile.entry @in_tensor_memory() {
  %memory = sched.tensor_memory 32
  %sums = sched.columns %memory from 0 {stages = 2} : tensor<64x8xf32, #sums>
  %factors = sched.columns %memory from 16 {is_operand} : tensor<64x16xf16, #factors>
  sched.open_tensor_memory %memory
  %lhs = ub.poison : tensor<64x16xf16, #factors>
  %rhs = ub.poison : !weights
  sched.clear %sums
  sched.tensor_store %lhs to %factors : tensor<64x16xf16, #factors>
  sched.tensor_mma %factors, %rhs into %sums : !sched.columns, !weights
  sched.publish %sums
  %product = sched.tensor_load %sums : tensor<64x8xf32, #sums>
  sched.free_tensor_memory %memory
}
