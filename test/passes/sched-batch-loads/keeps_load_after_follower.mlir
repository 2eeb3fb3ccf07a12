// A follower's wait is emitted with its leader's, so a load does not pass it.
!buffer = !sched.buffer<tensor<128xf32>, [4, 8, 16, 32, 64, 128, 256]>
#plan = #sched.plan<occupancy = 1, registers = 128, shared_bytes = 49152,
                    roles = [#sched.role<compute, warps = 4, registers = 128>,
                             #sched.role<load, warps = 1, registers = 128>]>
tile.entry @k(%p: !tile.ptr<f32>)
    attributes {sched.progress = #sched.progress<after = share_mbarriers>, sched.plan = #plan} {
  %a = sched.ring tma 2 x !buffer {barriers = 0}
  %b = sched.ring tma 2 x !buffer {barriers = 0, follower}
  %x = sched.wait %a : !buffer
  %y = sched.wait %b : !buffer
  %scale, %read = tile.gather %p {sched.vectors = #sched.vectors<dim = 0, width = 1>} : f32
}
