use std::fmt;

/// Totals over a run. Instructions count once for each warp that executes them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    pub instructions: u64,
    pub global_bytes_read: u64,
    pub global_bytes_written: u64,
    /// The distinct 32-byte sectors that each instruction reads, summed.
    pub global_sectors_read: u64,
    pub global_sectors_written: u64,
    pub shared_bytes_read: u64,
    pub shared_bytes_written: u64,
    /// The extra passes over shared memory needed because lanes want different words of one bank.
    pub bank_conflicts: u64,
    /// `mma` and `wgmma` instructions.
    pub tensor_instructions: u64,
    pub tensor_multiply_adds: u64,
    pub tma_copies: u64,
    /// Arrivals at block and cluster barriers.
    pub barriers: u64,
}

impl Counters {
    /// Each counter with its field's name and its description.
    fn rows(&mut self) -> [(&'static str, &'static str, &mut u64); 12] {
        [
            ("instructions", "warp instructions", &mut self.instructions),
            ("global_bytes_read", "global bytes read", &mut self.global_bytes_read),
            ("global_bytes_written", "global bytes written", &mut self.global_bytes_written),
            ("global_sectors_read", "global sectors read", &mut self.global_sectors_read),
            ("global_sectors_written", "global sectors written", &mut self.global_sectors_written),
            ("shared_bytes_read", "shared bytes read", &mut self.shared_bytes_read),
            ("shared_bytes_written", "shared bytes written", &mut self.shared_bytes_written),
            ("bank_conflicts", "shared bank conflicts", &mut self.bank_conflicts),
            ("tensor_instructions", "tensor-core instructions", &mut self.tensor_instructions),
            ("tensor_multiply_adds", "tensor-core multiply-adds", &mut self.tensor_multiply_adds),
            ("tma_copies", "TMA copies", &mut self.tma_copies),
            ("barriers", "barrier arrivals", &mut self.barriers),
        ]
    }

    /// Internal to Tilewright: each field's name and value.
    #[doc(hidden)]
    pub fn by_name(&self) -> Vec<(&'static str, u64)> {
        self.clone().rows().into_iter().map(|(name, _, count)| (name, *count)).collect()
    }

    pub(crate) fn add(&mut self, mut other: Self) {
        for ((.., total), (.., more)) in self.rows().into_iter().zip(other.rows()) {
            *total += *more;
        }
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.clone().rows().iter().try_for_each(|(_, description, count)| writeln!(f, "{description:<26}{count:>14}"))
    }
}
