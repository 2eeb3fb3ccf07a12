//! The GPUs for which a launch's time can be estimated.
//!
//! The H100's speeds are measured, and the H200 differs from it only in its memory, whose bandwidth is measured too. The
//! others take their rates from NVIDIA's data sheets and their latencies from the H100, and have not been checked.

use super::speeds::{HOPPER, Speeds};

#[derive(Debug, PartialEq)]
pub struct Gpu {
    pub name: &'static str,
    /// The name of its target.
    pub arch: &'static str,
    pub is_measured: bool,
    pub(crate) speeds: Speeds,
}

/// The share of its data sheet's bandwidth that an H100 reaches.
const DRAM_EFFICIENCY: f64 = 0.9;

/// `tensor` and `double` are an SM's multiply-adds in a cycle: of `f16` with sums in `f32`, and of `f64` by threads.
const fn from_data_sheet(sms: usize, megahertz: f64, gigabytes_a_second: f64, tensor: f64, double: f64) -> Speeds {
    Speeds {
        sms,
        cycles_per_microsecond: megahertz,
        launch: HOPPER.launch * megahertz / HOPPER.cycles_per_microsecond,
        dram: DRAM_EFFICIENCY * 1e3 * gigabytes_a_second / megahertz / sms as f64,
        mma_sync: tensor,
        double,
        ..HOPPER
    }
}

pub static GPUS: [Gpu; 6] = [
    Gpu { name: "h100", arch: "sm_90", is_measured: true, speeds: HOPPER },
    Gpu { name: "h200", arch: "sm_90", is_measured: true, speeds: Speeds { dram: 16.1, ..HOPPER } },
    Gpu {
        name: "a100",
        arch: "sm_80",
        is_measured: false,
        speeds: Speeds { mma_sync_double: 64.0, ..from_data_sheet(108, 1410.0, 2039.0, 1024.0, 32.0) },
    },
    Gpu {
        name: "rtx4090",
        arch: "sm_89",
        is_measured: false,
        speeds: from_data_sheet(128, 2520.0, 1008.0, 256.0, 2.0),
    },
    Gpu {
        name: "b200",
        arch: "sm_100",
        is_measured: false,
        speeds: Speeds { mma_sync_double: 64.0, ..from_data_sheet(148, 1965.0, 8000.0, 1024.0, 64.0) },
    },
    Gpu {
        name: "rtx5090",
        arch: "sm_120",
        is_measured: false,
        speeds: from_data_sheet(170, 2407.0, 1792.0, 256.0, 2.0),
    },
];

impl Gpu {
    /// Letter case, spaces and hyphens do not matter.
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let plain = name.to_ascii_lowercase().replace([' ', '-', '_'], "");
        GPUS.iter().find(|gpu| gpu.name == plain).ok_or_else(|| {
            let names: Vec<_> = GPUS.iter().map(|gpu| gpu.name).collect();
            format!("unknown GPU `{name}`; there are estimates for {}", names.join(", "))
        })
    }
}
