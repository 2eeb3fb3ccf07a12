//! `tile-run` with no GPU: the author's mistakes, chosen blocks and estimates. The Python tests have more kinds of each.

use std::fs;

use serde_json::Value;

use super::{Desk, contains};
use crate::arrays::Format;

/// Each block copies 4 elements to the place that `{to}` names, as they are or as their logarithms.
fn copy(to: &str, tile: &str) -> String {
    format!(
        "tile.entry @copy(%x: !tile.ptr<f32>, %n: i32, %s: i32, %y: !tile.ptr<f32>, %m: i32, %t: i32) {{
  %first = arith.constant 0 : i32
  %own = tile.block_id x
  %from = tile.view %x [%n] strides [%s] : !tile.view<?xf32>
  %to = tile.view %y [%m] strides [%t] : !tile.view<?xf32>
  %tile, %read = tile.load %from[%own] : !tile.view<?xf32> -> tensor<4xf32>
  %logarithm = math.log %tile : tensor<4xf32>
  tile.store {tile}, %to[{to}] : tensor<4xf32> -> !tile.view<?xf32>
}}"
    )
}

fn save(desk: &Desk, name: &str, numbers: &[f32]) {
    Format::new("<f4", &[numbers.len() as u64]).save(&desk.path(name), numbers);
}

pub(super) fn run_names_the_authors_mistakes(desk: &Desk) {
    save(desk, "six.npy", &[1., 2., 3., 4., 5., 6.]);
    save(desk, "eight.npy", &[-1., 2., 3., 4., 5., 6., 7., 8.]);
    save(desk, "y.npy", &[0.; 8]);
    let cases = [
        (copy("%own", "%tile"), "--grid 2 six.npy", "k.mlir:6:18: ", "undefined"),
        (copy("%first", "%tile"), "--grid 2 eight.npy", "k.mlir:8:3: ", "race"),
        (copy("%own", "%tile"), "--grid 1 --find unwritten eight.npy", "k.mlir:", "no block"),
        (copy("%own", "%logarithm"), "--grid 2 --find NaN eight.npy", "k.mlir:7:16: ", "NaN"),
    ];
    for device in ["sim", "interp"] {
        for (program, options, place, word) in &cases {
            desk.write("k.mlir", program);
            let run = format!("tile-run k.mlir --device {device} {options} y.npy");
            let warnings = desk.succeeds(&run).stderr;
            [place, word, "warning: "].iter().for_each(|part| contains(&warnings, part));
            desk.fails(&format!("{run} --checks strict"), word);
        }
        desk.write("k.mlir", &cases[0].0);
        let run = format!("tile-run k.mlir --device {device} --grid 2");
        assert!(!desk.succeeds(&format!("{run} --checks off six.npy y.npy")).stderr.contains("warning"));
        desk.succeeds(&format!("{run} --checks strict --find unwritten eight.npy y.npy"));
    }
}

pub(super) fn run_takes_chosen_blocks(desk: &Desk) {
    desk.write("k.mlir", copy("%own", "%tile"));
    save(desk, "x.npy", &[1.; 12]);
    save(desk, "y.npy", &[0.; 12]);
    save(desk, "middle.npy", &[[0.; 4], [1.; 4], [0.; 4]].concat());
    for device in ["sim", "interp"] {
        let run = format!("tile-run k.mlir --device {device} --grid 3 x.npy y.npy");
        desk.succeeds(&format!("{run} --only-block 1 --expect y=middle.npy"));
        desk.fails(&format!("{run} --only-block 3"), "outside the grid");
    }
}

pub(super) fn run_estimates_and_ranks_with_no_arrays(desk: &Desk) {
    desk.write("k.mlir", fs::read("../examples/matmul.mlir").unwrap());
    let estimate = |size: usize, options: &str| {
        let (blocks, array) = (size / 128, format!("shape:{size}x{size}"));
        format!("tile-run k.mlir --grid {blocks},{blocks} {array} {array} {array} --estimate {options}")
    };
    let report = |size| serde_json::from_str::<Value>(&desk.succeeds(&estimate(size, "H100 --json")).stdout).unwrap();
    assert_eq!(report(512)["bound"], "too_few_blocks");
    assert_eq!(report(8192)["operations"].as_f64().map(|count| (count / 2f64.powi(40)).round()), Some(1.0));
    contains(&desk.succeeds(&estimate(4096, "a100 --roofline roof.svg")).stdout, "bound by");
    assert!(desk.read("roof.svg").starts_with(b"<svg"));
    contains(&desk.succeeds(&estimate(4096, "h100 --rank")).stdout, "occupancy=");
    desk.fails(&estimate(4096, "v100"), "h100");
}
