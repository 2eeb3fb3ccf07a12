//! Valid kernels, which must give the right answer under every schedule.

use half::f16;
use tilewright_simulator::Options;

use crate::cases::{Case, run_body, seeds};

/// `expected` gives the first `words` of the output.
#[track_caller]
fn check((threads, blocks): (u32, u32), body: &str, words: u32, expected: impl Fn(u32) -> u32) {
    for options in seeds() {
        let (output, _) = run_body(threads, blocks, body, &options).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(output[..words as usize], (0..words).map(&expected).collect::<Vec<_>>());
    }
}

#[test]
fn diverged_lanes_meet_again() {
    let body =
        "mov.u32 %r0, 0; mov.u32 %r1, 0; and.b32 %r2, %t, 1; cases: .branchtargets join, late; brx.idx %r2, cases;
        join: shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1; st.global.b32 [%own], %r0; ret;
        late: add.u32 %r0, %r0, 2; add.u32 %r1, %r1, 1; setp.lt.u32 %p, %r1, %t; @%p bra late; bra join;";
    check((40, 1), body, 40, |t| if t % 2 == 0 { 2 * (t + 1) } else { 0 });
}

#[test]
fn calls_return_to_each_caller() {
    let call = |to: &str| {
        format!(
            "{{ .param .b32 x; .param .b32 y; st.param.b32 [x], %t; call (y), twice, (x); ld.param.b32 {to}, [y]; }}"
        )
    };
    let body = format!(
        ".func (.param .b32 y) twice(.param .b32 x) {{
            .local .b32 frame; .reg .b32 %v; .reg .b64 %at;
            ld.param.b32 %v, [x]; cvta.local.u64 %at, frame; st.b32 [%at], %v; ld.local.b32 %v, [frame];
            add.u32 %v, %v, %v; st.param.b32 [y], %v; ret;
        }} ---
        mov.u32 %r0, 0; setp.lt.u32 %p, %t, 7; @%p bra skip; {} skip: {} add.u32 %r0, %r0, %r1; st.global.b32 [%own], %r0;",
        call("%r0"),
        call("%r1")
    );
    check((32, 1), &body, 32, |t| if t < 7 { 2 * t } else { 4 * t });
}

#[test]
fn a_lock_serves_every_lane_of_every_block() {
    let body = "again: atom.acquire.gpu.global.cas.b32 %r0, [%out+4], 0, 1; setp.ne.u32 %p, %r0, 0; @%p bra again;
        ld.global.b32 %r1, [%out]; add.u32 %r1, %r1, 1; st.global.b32 [%out], %r1; st.release.gpu.global.b32 [%out+4], 0;";
    check((64, 3), body, 1, |_| 192);
}

#[test]
fn blocks_can_wait_for_the_whole_grid() {
    let body = "red.global.add.u32 [%out], 1;
        again: ld.acquire.gpu.global.b32 %r0, [%out]; setp.lt.u32 %p, %r0, 9; @%p bra again;";
    check((1, 9), body, 1, |_| 9);
}

#[test]
fn equal_writes_and_neighbouring_bytes_do_not_race() {
    let body = "st.shared.b32 [smem+512], 7; ld.shared.b32 %r0, [smem+512];
        mov.u32 %r1, smem; add.u32 %r1, %r1, %t; st.shared.b8 [%r1], %t; ld.shared.u8 %r1, [%r1];
        add.u32 %r0, %r0, %r1; st.global.b32 [%own], %r0;";
    check((64, 1), body, 64, |t| t + 7);
}

#[test]
fn barriers_count_only_live_warps() {
    let body = "st.shared.b32 [%s], %t; setp.ge.u32 %p, %t, 64; @%p ret; setp.lt.u32 %q, %t, 40;
        bar.red.popc.u32 %r0, 0, %q; ld.shared.b32 %r1, [%s+128]; add.u32 %r0, %r0, %r1; st.global.b32 [%own], %r0;";
    check((96, 1), body, 64, |t| t + 72);
}

#[test]
fn instructions_that_hopper_lacks() {
    let convert = |instruction: &str| {
        let mut case = Case::first_of("ring");
        let (head, _) = case.ptx.split_once("    mov.u32 %thread").unwrap();
        case.ptx = head.replace("sm_80", "sm_120a")
            + &format!(".reg .b16 %h; .reg .b8 %n; {instruction}; st.global.b32 [%out], %r0; }}");
        u32::from_le_bytes(case.run(0).unwrap().0[..4].try_into().unwrap())
    };
    let e2m1 = |a, b| convert(&format!("cvt.rn.satfinite.e2m1x2.f32 %n, {a}, {b}; cvt.u32.u8 %r0, %n"));
    assert_eq!([e2m1("0.25", "0.75"), e2m1("-2.5", "5.0"), e2m1("100.0", "0f7FC00000")], [0x02, 0xc6, 0x77]);
    assert_eq!(convert("mov.b32 %r1, 0xf1; cvt.u8.u32 %n, %r1; cvt.rn.f16x2.e2m1x2 %r0, %n"), 0xc600_3800);
    let scale = |mode| convert(&format!("cvt.{mode}.satfinite.ue8m0x2.f32 %h, 3.0, 0f7F800000; cvt.u32.u16 %r0, %h"));
    assert_eq!([scale("rz"), scale("rp")], [0x80fe, 0x81fe]);
    assert_eq!(convert("mov.b16 %h, 0x8000; cvt.rn.bf16x2.ue8m0x2 %r0, %h"), 0x4000_0040);
    let mixed = |instruction| f32::from_bits(convert(&format!("mov.b16 %h, 0x4200; {instruction}")));
    assert_eq!(["sub.rn.f32.f16 %r0, %h, 0.5", "fma.rn.f32.bf16 %r0, %h, %h, 0.5"].map(mixed), [2.5, 1024.5]);
}

#[test]
fn generic_addresses_keep_their_space() {
    let body = "cvt.u64.u32 %d0, %s; cvta.shared.u64 %d0, %d0; st.b32 [%d0], %t; ld.shared.b32 %r0, [%s];
        isspacep.shared %p, %d0; isspacep.shared %q, %own; @%q trap; @%p st.b32 [%own], %r0;";
    check((32, 1), body, 32, |t| t);
}

#[test]
fn integer_pairs_are_independent() {
    let body = "mov.b32 %r0, 0x0001ffff; add.s16x2 %r0, %r0, 0xfffd0002; max.s16x2 %r1, %r0, 0x00050000;
        max.u16x2 %r2, %r0, 0x00050002; st.global.v4.b32 [%out], {%r0, %r1, %r2, 0};";
    check((1, 1), body, 3, |index| [0xfffe_0001, 0x0005_0001, 0xfffe_0002][index as usize]);
}

#[test]
fn printf() {
    let format = b"%d|%5.2f|%lld|%#x|%hhd|%e|100%%\n".map(|byte| byte.to_string()).join(", ");
    let body = format!(
        ".extern .func (.param .b32 n) vprintf(.param .b64 f, .param .b64 a); .global .b8 text[40] = {{{format}}}; ---
        .local .align 8 .b8 list[40]; .param .b64 f; .param .b64 a; .param .b32 n;
        st.local.b32 [list], -3; st.local.f64 [list+8], 2.5; st.local.b64 [list+16], -5000000000;
        st.local.v2.b32 [list+24], {{255, 255}}; st.local.f64 [list+32], 1024.0;
        cvta.global.u64 %d0, text; st.param.b64 [f], %d0; cvta.local.u64 %d0, list; st.param.b64 [a], %d0;
        call.uni (n), vprintf, (f, a);"
    );
    let (_, report) = run_body(2, 1, &body, &Options::default()).unwrap();
    assert_eq!(report.printed, "-3| 2.50|-5000000000|0xff|-1|1.024000e+03|100%\n".repeat(2));
}

#[test]
fn sectors_and_bank_conflicts() {
    let count = |body: &str| run_body(32, 1, body, &Options::default()).unwrap().1.counters;
    let strided = |bytes: u32, rest: &str| count(&format!("mov.u32 %s, smem; mad.lo.u32 %s, %t, {bytes}, %s; {rest}"));
    let conflicts = [0, 4, 8, 12, 128].map(|bytes| strided(bytes, "st.shared.b32 [%s], 1;").bank_conflicts);
    assert_eq!(conflicts, [0, 0, 1, 0, 31]);
    let conflicts = [16, 32, 128].map(|bytes| strided(bytes, "st.shared.v4.b32 [%s], {1, 2, 3, 4};").bank_conflicts);
    assert_eq!(conflicts, [0, 4, 28]);
    let counters = count(
        "ld.global.b32 %r0, [%own+4]; bar.warp.sync -1;
        mad.wide.u32 %own, %t, 32, %out; st.global.b16 [%own+2], 0;",
    );
    assert_eq!([counters.global_bytes_read, counters.global_sectors_read], [128, 5]);
    assert_eq!([counters.global_bytes_written, counters.global_sectors_written], [64, 32]);
}

#[test]
fn crlf_and_a_byte_order_mark_change_nothing() {
    let mut case = Case::first_of("ring");
    let clean = case.run(0).unwrap();
    case.ptx = format!("\u{feff}{}", case.ptx.replace('\n', "\r\n"));
    assert_eq!(case.run(0).unwrap(), clean);
}

#[test]
fn matmul_is_right_under_every_schedule() {
    let case = Case::first_of("matmul");
    let halves =
        |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&pair| f16::from_le_bytes(pair).to_f32()).collect::<Vec<_>>();
    let input = halves(&case.launch.buffers[0]);
    let rows: Vec<_> = input.chunks(256).collect();
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let expected: Vec<_> = (0..256 * 256).map(|at| dot(rows[at / 256], rows[256 + at % 256])).collect();
    for options in seeds() {
        let (output, report) = case.run(options.seed).unwrap_or_else(|error| panic!("{error}"));
        assert!(halves(&output) == expected);
        assert_eq!(report.counters.tensor_multiply_adds, 256 * 256 * 256);
        assert_eq!([report.counters.global_bytes_read, report.counters.global_bytes_written], [3 << 17, 1 << 17]);
    }
}

#[test]
fn lanes_at_a_barrier_wait_for_one_that_takes_long() {
    let body = "setp.eq.u32 %p, %t, 1; mov.u32 %r0, 0; @%p bra detour;
        meet: bar.sync 0; st.global.b32 [%own], %r0; ret;
        detour: add.u32 %r0, %r0, 1; setp.lt.u32 %p, %r0, 20000; @%p bra detour; bra meet;";
    for options in seeds() {
        assert_eq!(run_body(64, 1, body, &options).unwrap().0[..3], [0, 20000, 0]);
    }
}
