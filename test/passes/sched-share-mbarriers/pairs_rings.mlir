// The second ring is always used right after the first, so it takes the first one's mbarriers.
!buffer = !sched.buffer<tensor<128xf32>, [4, 8, 16, 32, 64, 128, 256]>
#plan = #sched.plan<occupancy = 1, registers = 128, shared_bytes = 49152,
                    roles = [#sched.role<compute, warps = 4, registers = 128>,
                             #sched.role<load, warps = 1, registers = 128>]>
tile.entry @k() attributes {sched.progress = #sched.progress<after = ping_pong>, sched.plan = #plan} {
  %a = sched.ring tma 2 x !buffer {barriers = 0}
  %b = sched.ring tma 2 x !buffer {barriers = 32}
  %x = sched.wait %a : !buffer
  %c1 = arith.constant 1 : i32
  %y = sched.wait %b : !buffer
  sched.release %a
  sched.release %b
}
