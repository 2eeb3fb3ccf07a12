//! The names of the architectures, and what their code asks of the hardware and the driver.

use tilewright::Arch;

use super::timing::ON_THE_MOCK;
use super::{Desk, SCALE, contains};

pub(super) fn architectures_may_be_spelled_as_in_ptx(desk: &Desk) {
    let ptx = |words: &str| desk.succeeds(&format!("tile-translate {words}")).stdout;
    let plain = ptx("scale.mlir --arch sm_90");
    contains(&plain, ".minnctapersm 8");
    assert_eq!(ptx("scale.mlir --arch sm_90a"), plain);
    desk.write("specific.mlir", SCALE.replace("sm_90", "sm_90a"));
    assert_eq!(ptx("specific.mlir"), plain);
    contains(&ptx("scale.mlir --hint sm_90a.occupancy=3"), ".minnctapersm 3");
    desk.succeeds("tile-as scale.mlir --gpu-name sm_90a -o scale.cubin");
    desk.write("scale.ptx", plain);
    desk.succeeds("tile-run scale.ptx --arch sm_90a --grid 1 --device sim x.npy 2 --expect x=twice.npy");
    desk.fails("tile-translate scale.mlir --arch sm_80a", "unknown architecture `sm_80a`");
}

pub(super) fn the_manual_names_the_driver_for_each_target(desk: &Desk) {
    // From the release history in the PTX ISA manual.
    let first_drivers = [("7.8", 520), ("8.4", 550), ("9.0", 580)];
    let (_, section) = include_str!("../../../docs/targets.md").split_once("## Drivers").unwrap();
    for arch in Arch::all() {
        let ptx = desk.succeeds(&format!("tile-translate scale.mlir --arch {arch}")).stdout;
        let version = ptx.lines().find_map(|line| line.strip_prefix(".version ")).unwrap();
        let (_, driver) = first_drivers.iter().find(|(known, _)| *known == version).expect(version);
        let row = section.lines().find(|line| line.starts_with('|') && line.contains(&arch.to_string())).unwrap();
        contains(row, &format!("| {version} | {driver} "));
    }
}

/// ptxas ignores a `.minnctapersm` that the SM cannot hold, with a warning.
pub(super) fn occupancy_stops_at_what_an_sm_holds(desk: &Desk) {
    // From the CUDA programming guide's table of technical specifications.
    let most_ctas = [
        (75, 16),
        (80, 32),
        (86, 16),
        (87, 16),
        (88, 16),
        (89, 24),
        (90, 32),
        (100, 32),
        (103, 32),
        (107, 16),
        (110, 24),
        (120, 24),
        (121, 24),
    ];
    assert_eq!(most_ctas.len(), Arch::all().count());
    desk.write("small.mlir", "tile.entry @k() hints<occupancy = 32, num_worker_warps_per_cta = 1> {\n}\n");
    for (number, ctas) in most_ctas {
        let ptx = desk.succeeds(&format!("tile-translate small.mlir --arch sm_{number}")).stdout;
        contains(&ptx, &format!(".minnctapersm {ctas}\n"));
    }
}

const MATMUL: &str = include_str!("../../../examples/matmul.mlir");

pub(super) fn a_hint_or_the_environment_switches_back_to_mma_sync(desk: &Desk) {
    desk.write("matmul.mlir", MATMUL);
    let ptx = |words: &str| desk.succeeds(&format!("tile-translate matmul.mlir --arch sm_100 {words}")).stdout;
    contains(&ptx(""), "tcgen05.mma");
    let plain = ptx("--hint allow_tcgen05=false");
    assert!(plain.contains("mma.sync") && !plain.contains("tcgen05"));

    let switch = "TILEWRIGHT_HINTS=allow_tcgen05=false tile-as";
    let remarks = desk.succeeds(&format!("{switch} matmul.mlir --gpu-name sm_100 --remarks all -o k.cubin")).stderr;
    contains(&remarks, "no tcgen05: a hint forbids it");
    contains(&desk.succeeds(&format!("{switch} --version")).stdout, "hints: allow_tcgen05=false");
}

pub(super) fn only_our_own_launchers_get_dynamic_shared_memory(desk: &Desk) {
    desk.write("matmul.mlir", MATMUL);
    let ptx = |words: &str| desk.succeeds(&format!("tile-translate matmul.mlir {words}")).stdout;
    assert!(!ptx("--arch sm_80").contains("shared$kib"));
    assert_eq!(ptx("--arch sm_90 --dynamic-shared"), ptx("--arch sm_90"));
    let dynamic = ptx("--arch sm_80 --dynamic-shared --hint latency=4");
    contains(&dynamic, ".extern .shared .align 1024 .b8 shared$matmul[]");
    contains(&dynamic, "shared$kib$matmul[64]");

    // The mock checks that the launch has just the bytes that the module asks for, and has been allowed them.
    desk.mock_the_driver();
    let scale = desk.succeeds("tile-translate scale.mlir --arch sm_80").stdout;
    desk.write("large.ptx", scale + ".visible .global .align 1 .b8 shared$kib$scale[100];\n");
    let line = format!("LD_LIBRARY_PATH=. tile-run large.ptx {ON_THE_MOCK}");
    desk.succeeds(&line);
    desk.fails(&format!("MOCK=small_shared {line}"), "needs 102400 bytes of shared memory, and this GPU has 65536");
}

/// ptxas makes such a copy a call into the driver there, and then ignores `setmaxnreg` too.
pub(super) fn no_copy_names_the_cluster_on_sm_120(desk: &Desk) {
    desk.write("matmul.mlir", MATMUL);
    let ptx = desk.succeeds("tile-translate matmul.mlir --arch sm_120 --hint num_cta_in_cga=2").stdout;
    contains(&ptx, "cp.async.bulk.tensor.2d.shared::cta.global");
    assert!(!ptx.contains("shared::cluster.global"));
}

/// Two threads swap their words of an array, through dynamic shared memory.
const FOREIGN: &str = ".version 8.0\n.target sm_80\n.address_size 64\n.extern .shared .align 4 .b8 words[];
.visible .entry swap(.param .u64 array) {
    .reg .b32 %own, %other, %word, %start;
    .reg .b64 %address;
    ld.param.u64 %address, [array];
    mov.u32 %own, %tid.x;
    mad.wide.u32 %address, %own, 4, %address;
    mov.u32 %start, words;
    xor.b32 %other, %own, 1;
    mad.lo.u32 %own, %own, 4, %start;
    mad.lo.u32 %other, %other, 4, %start;
    ld.global.b32 %word, [%address];
    st.shared.b32 [%own], %word;
    bar.sync 0;
    ld.shared.b32 %word, [%other];
    st.global.b32 [%address], %word;
}
";

pub(super) fn the_simulator_checks_other_compilers_ptx(desk: &Desk) {
    let launch = "--grid 1 --block 2 ptr:x.npy";
    desk.write("swap.ptx", FOREIGN);
    desk.succeeds(&format!("tile-run swap.ptx {launch} --dynamic-shared 8 --out-dir once"));
    desk.fails(&format!("tile-run swap.ptx {launch} --dynamic-shared 8 --expect x=x.npy"), "2 of 6 elements differ");
    desk.succeeds("tile-run swap.ptx --grid 1 --block 2 ptr:once/x.npy --dynamic-shared 8 --expect x=x.npy");
    desk.fails(&format!("tile-run swap.ptx {launch} --dynamic-shared 4"), "out-of-bounds access");
    desk.write("racy.ptx", FOREIGN.replace("bar.sync 0;", ""));
    desk.fails(&format!("tile-run racy.ptx {launch} --dynamic-shared 8"), "race");
}
