//! The matrix descriptors through which `wgmma` and `tcgen05` read shared memory.

use super::fault::{Outcome, invalid};
use super::tma::swizzle;

/// A matrix in shared memory, made of 8 × 16-byte core matrices.
pub struct Descriptor {
    start: u64,
    leading: u64,
    stride: u64,
    /// The width of the swizzle pattern in bytes. 16 is no swizzle.
    swizzle: u64,
}

impl Descriptor {
    pub fn of_wgmma(bits: u64) -> Outcome<Self> {
        if bits & 0x3fff_c000_c000_c000 != 0 {
            return invalid(format!("the matrix descriptor {bits:#018x} sets reserved bits or a base offset"));
        }
        Ok(Self::with_swizzle(bits, [16, 128, 64, 32][(bits >> 62) as usize]))
    }

    /// Bits 46 to 48 must hold 1. The swizzle has a third bit, below the two of `wgmma`'s, for atoms of 32 bytes.
    pub fn of_tcgen05(bits: u64) -> Outcome<Self> {
        if bits >> 46 & 7 != 1 {
            return invalid(format!("the matrix descriptor {bits:#018x} must have 1 in bits 46 to 48"));
        }
        if bits >> 61 & 1 == 1 {
            return invalid("the simulator has no swizzle atoms of 32 bytes");
        }
        // The base offset only shifts the swizzle's pattern. Triton leaves one in descriptors that have no swizzle.
        let ignored = if bits >> 62 == 0 { 7 << 49 } else { 0 };
        Self::of_wgmma(bits & !(1 << 46 | ignored))
    }

    fn with_swizzle(bits: u64, swizzle: u64) -> Self {
        let field = |shift: u32| (bits >> shift & 0x3fff) << 4;
        Self { start: field(0), leading: field(16), stride: field(32), swizzle }
    }

    /// The address of the `chunk`th 16 bytes of `row`. Rows run along k, or along m or n if `transposed`.
    #[inline]
    pub fn address(&self, row: u64, chunk: u64, transposed: bool) -> u64 {
        let chunks = self.swizzle / 16;
        let (row_step, chunk_step) =
            if transposed && chunks == 1 { (self.leading, self.stride) } else { (self.stride, self.leading) };
        let (panel, within) = (chunk >> chunks.ilog2(), chunk & (chunks - 1));
        let offset = row / 8 * row_step + row % 8 * self.swizzle + panel * chunk_step + within * 16;
        swizzle(self.start + offset, self.swizzle as usize)
    }
}
