// Rings with different numbers of stages wrap around at different times.
!buffer = !sched.buffer<tensor<128xf32>, [4, 8, 16, 32, 64, 128, 256]>
#plan = #sched.plan<occupancy = 1, registers = 128, shared_bytes = 49152,
                    roles = [#sched.role<compute, warps = 4, registers = 128>,
                             #sched.role<load, warps = 1, registers = 128>]>
tile.entry @k() attributes {sched.progress = #sched.progress<after = ping_pong>, sched.plan = #plan} {
  %a = sched.ring tma 2 x !buffer {barriers = 0}
  %b = sched.ring tma 3 x !buffer {barriers = 32}
  %x = sched.wait %a : !buffer
  %y = sched.wait %b : !buffer
  sched.release %a
  sched.release %b
}
