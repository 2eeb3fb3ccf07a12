// Bytes are read along one dimension and written along the other. Lanes take bits of both.
!read = !sched.buffer<tensor<32x16xi8>, [1, 2, 4, 8, 16, 32, 64, 128, 256]>
!written = !sched.buffer<tensor<32x16xi8>, [16, 32, 64, 128, 1, 2, 4, 8, 256]>
#plan = #sched.plan<occupancy = 1, registers = 128, shared_bytes = 49152,
                    roles = [#sched.role<compute, warps = 4, registers = 128>]>
tile.entry @k() attributes {sched.progress = #sched.progress<after = pipeline>, sched.plan = #plan} {
  %ring = sched.ring cp_async 2 x !read
  %full = sched.wait %ring : !read
  %tile = sched.read %full : !read -> tensor<32x16xi8>
  %turned = sched.share %tile : tensor<32x16xi8> -> !written
  sched.barrier
}
