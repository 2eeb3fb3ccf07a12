//! Each hint has its stated effect on the code, and says what became of it.

use libtest_mimic::Trial;
use tilewright::{Emit, Options, Source};

macro_rules! trials {
    ($($test:ident)*) => {
        vec![$(Trial::test(concat!("hints::", stringify!($test)), || {
            $test();
            Ok(())
        })),*]
    };
}

pub fn trials() -> Vec<Trial> {
    trials! {
        clusters_exchange_only_where_they_must
        clusters_are_adjusted_or_declined_with_a_reason
        sixteen_ctas_are_opt_in
        tiles_that_outgrow_an_sm_get_a_cluster
        occupancy_bounds_registers_and_shared_memory
        occupancy_is_adjusted_where_it_cannot_be_met
        warps_set_the_threads
        latency_deepens_prefetch
        latency_on_one_load_deepens_its_loop
        forbidding_tma_touches_one_access
        loops_unroll
        buffers_are_aligned
        an_architectures_own_value_wins
    }
}

const COPY: &str = include_str!("../../examples/hinted_copy.mlir");
const SOFTMAX: &str = include_str!("../../examples/softmax.mlir");
const MATMUL: &str = include_str!("../../examples/matmul.mlir");
const ROW_SUMS: &str = include_str!("../hints/row_sums.mlir");
const LONG_SOFTMAX: &str = include_str!("../hints/long_softmax.mlir");
const BUFFERS: &str = "
tile.global @table = dense<7> : tensor<4xi32>
tile.entry @buffers(%out: !tile.ptr<i32>) {
  %first = tile.alloca 10000 align 1024 : !tile.ptr<i32>
  %second = tile.alloca 1 : !tile.ptr<i32>
  %table = tile.address_of @table : !tile.ptr<i32>
  %seven, %read = tile.gather %table : i32
  %one = tile.scatter %seven, %first : i32
  %other = tile.scatter %seven, %second : i32
}";

struct Compiled {
    code: String,
    /// The remarks, one to a line, and the report of ptxas.
    said: String,
}

/// `settings` are hints, and may name an architecture or `large_clusters`.
fn compile(text: &str, emit: Emit, settings: &str) -> Compiled {
    let mut options = Options::default();
    for word in settings.split_whitespace() {
        match word {
            "large_clusters" => options.large_clusters = true,
            hint if hint.contains('=') => options.hints.push(hint.parse().unwrap()),
            arch => options.arch = arch.parse().unwrap(),
        }
    }
    let output = tilewright::compile(Source { name: "hinted.mlir", bytes: text.as_bytes() }, emit, &options).unwrap();
    let remarks = output.remarks.into_iter().map(|remark| remark.message + "\n");
    Compiled { code: String::from_utf8_lossy(&output.bytes).into(), said: remarks.chain(output.ptxas_report).collect() }
}

/// The PTX holds each piece of `code` this many times, and a remark starts with `remark`.
#[track_caller]
fn check(text: &str, settings: &str, code: &[(&str, usize)], remark: &str) {
    let compiled = compile(text, Emit::Ptx, settings);
    let ptx = compiled.code.replace(" \t", " ");
    for &(piece, count) in code {
        assert_eq!(ptx.matches(piece).count(), count, "`{piece}` with {settings}");
    }
    assert!(compiled.said.lines().any(|line| line.starts_with(remark)), "with {settings}:\n{}", compiled.said);
}

/// The last number that stands before `unit`.
fn figure(text: &str, unit: &str) -> usize {
    text.rsplit_once(unit).unwrap().0.split_whitespace().last().unwrap().parse().unwrap()
}

fn clusters_exchange_only_where_they_must() {
    let (remote, honoured) = ("ld.shared::cluster", |ctas| format!("hint num_cta_in_cga = {ctas} honoured"));
    check(SOFTMAX, "num_cta_in_cga=1", &[(".reqnctapercluster", 0)], &honoured(1));
    // Each CTA can take one of four rows, but eight must share the columns.
    check(SOFTMAX, "num_cta_in_cga=4", &[(".reqnctapercluster 4", 1), (remote, 0)], &honoured(4));
    let eight = "num_cta_in_cga=8 num_worker_warps_per_cta=4";
    check(SOFTMAX, eight, &[(".reqnctapercluster 8", 1), (remote, 2 * 8)], &honoured(8));
    check(MATMUL, "num_cta_in_cga=2", &[(".reqnctapercluster 2", 1), (remote, 0)], "multicast to 2 CTAs");
}

fn clusters_are_adjusted_or_declined_with_a_reason() {
    let none = [(".reqnctapercluster", 0)];
    let tiny = COPY.replace("4096xf32", "2xf32");
    check(&tiny, "", &[(".reqnctapercluster 2", 1)], "hint num_cta_in_cga = 4 adjusted to 2: no tile can");
    check(&COPY.replace("4096xf32", "1xf32"), "", &none, "hint num_cta_in_cga = 4 declined: no tile can");
    check(COPY, "sm_80 num_cta_in_cga=2", &none, "hint num_cta_in_cga = 2 declined: the target has no clusters");
    check(BUFFERS, "num_cta_in_cga=2", &none, "hint num_cta_in_cga = 2 declined: an allocation");
}

fn sixteen_ctas_are_opt_in() {
    let (eight, adjusted) = ([(".reqnctapercluster 8", 1)], "hint num_cta_in_cga = 16 adjusted to 8");
    check(COPY, "num_cta_in_cga=16", &eight, &format!("{adjusted}: the launch allows no more"));
    check(COPY, "num_cta_in_cga=16 large_clusters sm_120", &eight, &format!("{adjusted}: the target allows no more"));
    let honoured = "hint num_cta_in_cga = 16 honoured";
    check(COPY, "num_cta_in_cga=16 large_clusters", &[(".reqnctapercluster 16", 1)], honoured);
}

fn tiles_that_outgrow_an_sm_get_a_cluster() {
    let said = compile(LONG_SOFTMAX, Emit::Cubin, "").said;
    assert!(said.contains("8 CTAs share the tiles") && figure(&said, "bytes spill stores") == 0, "{said}");
}

/// An SM has 65,536 registers, and 228 KiB of shared memory of which each block loses one to the driver.
fn occupancy_bounds_registers_and_shared_memory() {
    for (text, blocks) in [(MATMUL, 1), (MATMUL, 2), (SOFTMAX, 8), (COPY, 32)] {
        let settings = format!("occupancy={blocks}");
        let (ptx, said) = (compile(text, Emit::Ptx, &settings).code, compile(text, Emit::Cubin, &settings).said);
        let threads: usize = ptx.split_once(".reqntid ").unwrap().1.split(',').next().unwrap().parse().unwrap();
        let (registers, shared) = (figure(&said, "registers, used"), figure(&said, "bytes of shared memory"));
        assert!(said.contains(&format!("hint occupancy = {blocks} honoured")), "{said}");
        assert!(blocks * threads * registers <= 65536 && blocks * (shared + 1024) <= 228 << 10, "{said}");
        assert!(blocks > 1 || shared > 114 << 10, "a block that has an SM to itself should use it: {said}");
    }
}

fn occupancy_is_adjusted_where_it_cannot_be_met() {
    check(MATMUL, "occupancy=32", &[(".minnctapersm 2", 1)], "hint occupancy = 32 adjusted to 2: the tiles");
    check(BUFFERS, "occupancy=8", &[], "hint occupancy = 8 adjusted to 5: an SM has shared memory for no more");
    let small = COPY.replace("4096xf32", "32xf32");
    check(&small, "sm_86 occupancy=24", &[], "hint occupancy = 24 adjusted to 16");
}

fn warps_set_the_threads() {
    let (hint, said) = ("num_worker_warps_per_cta", "hint num_worker_warps_per_cta");
    check(SOFTMAX, &format!("{hint}=1"), &[(".reqntid 32,", 1)], &format!("{said} = 1 honoured"));
    check(SOFTMAX, &format!("{hint}=32"), &[(".reqntid 1024,", 1)], &format!("{said} = 32 honoured"));
    check(MATMUL, &format!("{hint}=1"), &[], &format!("{said} = 1 adjusted to 4"));
}

/// One of the two kernels loads from a view, and the other gathers. All but two of a ring's stages stay in flight.
fn latency_deepens_prefetch() {
    check(ROW_SUMS, "latency=1", &[("cp.async", 0)], "hint latency = 1");
    check(ROW_SUMS, "latency=3", &[("cp.async.wait_group 1;", 2)], "hint latency = 3 honoured");
    check(ROW_SUMS, "latency=7", &[("cp.async.wait_group 5;", 2)], "hint latency = 7 honoured");
    check(ROW_SUMS, "latency=10", &[("cp.async.wait_group 6;", 2)], "hint latency = 10 adjusted to 8");
    check(MATMUL, "latency=3 occupancy=1", &[], "tile.load of tensor<128x64xf16>: TMA into 5 stages");
    check(COPY, "", &[("cp.async", 0)], "hint latency = 8 declined");
}

fn with_hint_on(access: &str, hint: &str) -> String {
    assert!(MATMUL.contains(access));
    MATMUL.replace(access, &format!("{access} hints<{hint}>"))
}

/// Groups of `cp.async` land in order, so the other load of the loop must not hold the hinted one back.
fn latency_on_one_load_deepens_its_loop() {
    let hinted = with_hint_on("%lhs_view[%i, %step]", "latency = 6");
    // Of six stages, one is being filled, one is read, and one is held for the previous iteration's wgmma.
    check(&hinted, "allow_tma=false", &[("cp.async.wait_group 3;", 2)], "hint latency = 6 honoured");
}

fn forbidding_tma_touches_one_access() {
    let accesses = ["%lhs_view[%i, %step]", "%rhs_view[%step, %j]", "%out_view[%i, %j]"];
    let tiles = ["load of tensor<128x64xf16>", "load of tensor<64x128xf16>", "store of tensor<128x128xf16>"];
    for (hinted, access) in accesses.into_iter().enumerate() {
        let Compiled { code, said } =
            compile(&with_hint_on(access, "allow_tma = false"), Emit::Scheduled, "occupancy=1");
        assert_eq!(said.matches("hint allow_tma = false honoured").count(), 1);
        assert_eq!(tiles.map(|tile| said.contains(&format!("{tile}: TMA"))), [0, 1, 2].map(|own| own != hinted));
        assert_eq!(code.matches(" through ").count(), 2, "two accesses should go through descriptors:\n{code}");
    }
    check(MATMUL, "allow_tma=false", &[("cp.async.bulk", 0)], "hint allow_tma = false honoured");
}

/// Each thread loads two vectors an iteration, in each of two kernels. A loop that is not unrolled takes the remainder.
fn loops_unroll() {
    let (load, fixed) = ("ld.global.v4", ROW_SUMS.replace("to %steps", "to %c1024"));
    let by = |factor: &str| format!("num_worker_warps_per_cta=4 latency=1 unroll={factor}");
    check(ROW_SUMS, &by("false"), &[(load, 4), ("nounroll", 2)], "hint unroll = false honoured");
    let strided = ROW_SUMS.replace("step %c1 ", "step %c1024 ");
    check(&strided, &by("false"), &[("nounroll", 2)], "hint unroll = false honoured");
    check(ROW_SUMS, &by("4"), &[(load, 4 * (4 + 1))], "hint unroll = 4 honoured");
    check(
        ROW_SUMS,
        &by("true"),
        &[(load, 4)],
        "hint unroll = true declined: the number of iterations is not a constant",
    );
    assert!(compile(&fixed, Emit::Scheduled, "unroll=true").said.contains("hint unroll = true adjusted to"));
}

fn buffers_are_aligned() {
    for verdict in ["hint alignment = 4096 adjusted to 1024", "hint alignment = 4096 adjusted to 256"] {
        check(BUFFERS, "alignment=4096", &[(".align 256 .b8 table", 1)], verdict);
    }
    for (settings, offset) in [("", 40000), ("alignment=256", 40192)] {
        let Compiled { code, said } = compile(BUFFERS, Emit::Scheduled, settings);
        assert!(code.contains(&format!("offset = {offset}, bytes = 4>")), "{code}");
        assert_eq!(said.contains("hint alignment = 256 honoured"), offset > 40000);
    }
}

fn an_architectures_own_value_wins() {
    let settings = "sm_90.num_worker_warps_per_cta=2 num_worker_warps_per_cta=8";
    check(SOFTMAX, settings, &[(".reqntid 64,", 1)], "hint num_worker_warps_per_cta = 2 honoured");
    check(SOFTMAX, &format!("{settings} sm_80"), &[(".reqntid 256,", 1)], "hint num_worker_warps_per_cta = 8 honoured");
    // The program has values of its own for sm_90 and sm_100, and only one of them is replaced.
    check(COPY, "sm_90.num_cta_in_cga=2", &[(".reqnctapercluster 2", 1)], "hint occupancy = 8 honoured");
    check(COPY, "sm_90.num_cta_in_cga=2 sm_100", &[(".reqnctapercluster 8", 1)], "hint occupancy = 8 honoured");
}
