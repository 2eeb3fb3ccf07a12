//! The layout for a tile that passes from one shared buffer to another, in which a different dimension is contiguous.
//!
//! The tensor cores take 8-bit and 32-bit operands only with K contiguous, so attention's V has to be turned round. In a
//! layout that suits the reads alone, each element would be written by itself, and most of a warp's to one bank.
//!
//! This layout takes its low lane bits from the destination and its high ones from the source. For bytes that are read
//! along `n` and written along `k`:
//!
//! ```text
//! registers  k0 k1 n0 ..     four bytes along k make a word for `stmatrix`, and two along n a half for `ldmatrix.trans`
//! lanes      k2 k3 n1 n2 n3
//! ```

use tilewright_ir::{Kind, Op, Value};

use crate::layout::{BANK_BYTES, BitMap, Layout, SharedLayout, element_bytes, padded};

/// `stmatrix` takes a row of four words from neighbouring lanes, and `ldmatrix.trans` gives eight lanes a row.
const LANE_BITS_OF_DESTINATION: usize = 2;
const LANE_BITS_OF_SOURCE: usize = 3;

/// For the operand of a `sched.share`, if that turns round a tile that was read from shared memory.
pub fn layout(share: Op, warps: usize) -> Option<Layout> {
    let (source, source_bytes) = order_in_source(share.operand(0))?;
    let destination = SharedLayout::of(share.result().ty());
    let order = destination.order();

    let word_bits = (BANK_BYTES / element_bytes(destination.tile)).checked_ilog2()? as usize;
    let (in_word, along_destination) = order.get(..word_bits + LANE_BITS_OF_DESTINATION)?.split_at(word_bits);
    let half_bits = usize::from(source_bytes == 1);
    let (in_half, along_source) = source.get(..half_bits + LANE_BITS_OF_SOURCE)?.split_at(half_bits);
    let is_for_destination = |bit: &u32| in_word.contains(bit) || along_destination.contains(bit);
    if in_half.iter().chain(along_source).any(is_for_destination) {
        return None;
    }

    let is_placed = |bit: &u32| is_for_destination(bit) || in_half.contains(bit) || along_source.contains(bit);
    let rest: Vec<u32> = order.iter().copied().filter(|bit| !is_placed(bit)).collect();
    let warp_bits = warps.ilog2() as usize;
    let (repeats, for_warps) = rest.split_at(rest.len().saturating_sub(warp_bits));
    Some(Layout {
        registers: [in_word, in_half, repeats].concat(),
        lanes: [along_destination, along_source].concat(),
        warps: padded(for_warps, warp_bits),
    })
}

/// If a tile is computed element by element from a `sched.read`: its index bits from the fastest in that buffer to the
/// slowest, and the bytes of an element there.
fn order_in_source(tile: Value) -> Option<(Vec<u32>, usize)> {
    let op = tile.def()?;
    match op.kind() {
        Kind::Read => Some((SharedLayout::of(op.operand(0).ty()).order(), element_bytes(tile.ty()))),
        Kind::Reshape | Kind::Permute => {
            let (order, bytes) = order_in_source(op.operand(0))?;
            let to_result = BitMap::to_source(op).inverse();
            Some((order.into_iter().map(|bit| to_result.apply(bit)).collect(), bytes))
        }
        kind if kind.is_arithmetic() => order_in_source(op.operand(0)),
        _ => None,
    }
}
