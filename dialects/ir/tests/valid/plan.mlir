// Every attribute of a plan. Parameters of one type differ, so that `plan.rs` notices if two change places.
#layout = #sched.layout<registers [1] lanes [2, 4, 8, 0, 0] warps [0]>
#plan = #sched.plan<occupancy = 2, registers = 128, shared_bytes = 4096, merges_blocks = true, roles = [
  #sched.role<compute, warps = 4, registers = 216>, #sched.role<load, warps = 1, registers = 40>,
  #sched.role<prefetch, warps = 1, registers = 32>, #sched.role<idle, warps = 2, registers = 24>]>
!tile = tensor<4x4xf16>
!view = !tile.view<?x?xf16>

tile.entry @planned(%p: !tile.ptr<f16>, %n: i32) attributes {
    sched.progress = #sched.progress<after = plan>, sched.plan = #plan, sched.cluster = #sched.cluster<ctas = 8>,
    sched.shared = #sched.shared<offset = 16, bytes = 48>} {
  %view = tile.view %p [%n, %n] strides [%n, %n] : !view
  %one = arith.constant 1.0 : f16
  %job, %taken = tile.atomic add %p, %one {sched.run_by = #sched.run_by<load>} : f16
  scf.for %i = %n to %n step %n : i32 {
    %tile, %read = tile.load %view[%n, %i] {
        sched.vectors = #sched.vectors<dim = 1, width = 4, ragged = true>,
        sched.copy = #sched.copy<engine = cp_async, stages = 3, ring = 5, multicast = 2>,
        sched.in_cluster = #sched.in_cluster<same_tile>} : !view -> !tile
    %sum = tile.mma %tile, %tile, %tile {
        sched.mma = #sched.mma<unit = mma_sync, lhs = registers, rhs = shared_once, holds_lhs = true, layout = #layout>,
        sched.slot = #sched.slot<stage = 1, order = 7>} : !tile, !tile -> !tile
    tile.store %sum, %view[%n, %i] {
        sched.vectors = #sched.vectors<dim = 0, width = 2, splits_rows = true, consecutive = 8>,
        sched.copy = #sched.copy<engine = tma, staging_bytes = 512, deferred = true>} : !tile -> !view
  } {sched.loop = #sched.loop<stages = 2, ping_pong = true>}
}
