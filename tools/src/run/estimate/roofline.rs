//! A launch on a roofline: its operations a second against its operations for each byte of DRAM, both on log scales.

use anyhow::Result;
use minijinja::AutoEscape;
use serde_json::{Value, json};
use tilewright_lowering::explain::{Estimate, Gpu};

use crate::template;

/// The plot's edges in the picture.
const LEFT: f64 = 70.0;
const RIGHT: f64 = 620.0;
const TOP: f64 = 56.0;
const BOTTOM: f64 = 350.0;

/// Whole powers of ten, stretched between two edges.
struct Axis {
    least: i32,
    most: i32,
    edges: [f64; 2],
}

impl Axis {
    /// It holds both values, with room to spare.
    fn around(values: [f64; 2], edges: [f64; 2]) -> Self {
        let [low, high] = [values[0].min(values[1]), values[0].max(values[1])].map(f64::log10);
        Self { least: (low - 1.0).floor() as i32, most: (high + 0.3).ceil() as i32, edges }
    }

    fn place(&self, value: f64) -> f64 {
        let share = (value.log10() - f64::from(self.least)) / f64::from(self.most - self.least);
        (self.edges[0] + share * (self.edges[1] - self.edges[0])).round()
    }

    fn ticks(&self) -> Value {
        let tick = |power: i32| {
            let label = if power.abs() < 4 { 10f64.powi(power).to_string() } else { format!("1e{power}") };
            json!({ "at": self.place(10f64.powi(power)), "label": label })
        };
        (self.least..=self.most).map(tick).collect()
    }
}

pub fn draw(estimate: &Estimate, gpu: &Gpu) -> Result<String> {
    let (peak, bandwidth) = (estimate.peak_operations / 1e12, estimate.peak_bytes / 1e12);
    // A plain copy has no place on a log scale, so it is drawn with one operation for each 16 bytes.
    let bytes = estimate.dram_bytes.max(1.0);
    let operations = if estimate.operations > 0.0 { estimate.operations } else { bytes / 16.0 };
    let (intensity, rate, ridge) = (operations / bytes, operations / estimate.microseconds / 1e6, peak / bandwidth);
    let (x, y) = (Axis::around([intensity, ridge], [LEFT, RIGHT]), Axis::around([rate, peak], [BOTTOM, TOP]));
    let start = 10f64.powi(x.least).max(10f64.powi(y.least) / bandwidth);
    let point = |intensity: f64, rate: f64| json!({ "x": x.place(intensity), "y": y.place(rate) });
    let values = json!({
        "title": format!("About {:.1} µs on the {}", estimate.microseconds, gpu.name),
        "cause": estimate.cause,
        "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM,
        "across": x.ticks(),
        "down": y.ticks(),
        "start": point(start, start * bandwidth),
        "ridge": point(ridge, peak),
        "kernel": point(intensity, rate),
        "ceiling": y.place(peak.min(intensity * bandwidth)),
        "roofs": format!("{peak:.0} TFLOP/s, {bandwidth:.2} TB/s"),
        "share": (100.0 * rate / peak.min(intensity * bandwidth)).round() as u32,
    });
    template::render(include_str!("roofline.svg"), AutoEscape::Html, &values)
}
