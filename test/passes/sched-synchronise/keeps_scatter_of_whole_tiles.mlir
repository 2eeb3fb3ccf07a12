// Each iteration moves on by the tile's 128 elements, so an address always falls to the same thread.
#line = #sched.layout<registers [] lanes [1, 2, 4, 8, 16] warps [32, 64]>
!tile = tensor<128xi32, #line>
!pointers = tensor<128x!tile.ptr<i32>, #line>
#plan = #sched.plan<occupancy = 1, registers = 128, shared_bytes = 49152,
                    roles = [#sched.role<compute, warps = 4, registers = 128>]>
tile.entry @k(%p: !tile.ptr<i32>, %n: i32)
    attributes {sched.progress = #sched.progress<after = allocate>, sched.plan = #plan} {
  %c0 = arith.constant 0 : i32
  %step = arith.constant 128 : i32
  %line = tile.iota : !tile
  %start = tile.join()
  %end = scf.for %i = %c0 to %n step %step iter_args(%last = %start) -> !tile.token : i32 {
    %first = tile.splat %i : !tile
    %columns = arith.addi %first, %line : !tile
    %base = tile.splat %p : !pointers
    %pointers = tile.offset %base, %columns : !pointers, !tile
    %stored = tile.scatter %line, %pointers after(%last) : !tile
    scf.yield %stored : !tile.token
  }
}
