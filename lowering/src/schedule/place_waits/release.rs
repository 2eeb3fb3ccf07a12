//! Gives each buffer of a ring with mbarriers back to the load warp, once nothing reads it any more.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{Ring, Wait};
use tilewright_ir::{Block, Builder, Kind, Op, Value};

use crate::analysis::scheduled::readers;
use crate::hardware::copy::has_mbarriers;
use crate::schedule::completion;

/// The waits directly in this block whose buffers must be released.
pub fn waits_to_release(block: Block) -> Vec<Wait> {
    let waits = block.ops().into_iter().filter_map(Op::cast::<Wait>);
    waits.filter(|wait| has_mbarriers(Ring::of(wait.ring()))).collect()
}

/// Releases the buffers for which this block waits. Its mmas already have their waits.
pub fn release_buffers(block: Block) {
    let mut latest_releases: FxHashMap<Value, Vec<Op>> = FxHashMap::default();
    for wait in waits_to_release(block) {
        let mut earlier = readers(wait.result());
        earlier.push(*wait);
        // `sched.release` frees a ring's oldest buffer, so the releases must come in the order of the waits.
        earlier.extend(latest_releases.remove(&wait.ring()).unwrap_or_default());
        latest_releases.insert(wait.ring(), release_after(wait, block, &earlier));
    }
}

/// Releases the buffer on every way through `block`, after those of `earlier` that are in it. Gives the new ops.
fn release_after(wait: Wait, block: Block, earlier: &[Op]) -> Vec<Op> {
    let is_inside = |op: &Op| op.ancestry().take_while(|op| op.kind() != Kind::Entry).any(|op| op.block() == block);
    let earlier: Vec<_> = earlier.iter().copied().filter(is_inside).collect();
    let b = match completion::of_all(block, &earlier) {
        // The last reader may come long before its branch ends, so each arm gets a release of its own.
        Some(branch) if branch.kind() == Kind::If && branch.blocks().len() == 2 => {
            return branch.blocks().into_iter().flat_map(|arm| release_after(wait, arm, &earlier)).collect();
        }
        // Releases keep the order of their waits, so that `sched-share-mbarriers` can pair them.
        Some(last) => {
            let mut later = std::iter::successors(last.next(), |op| op.next());
            Builder::before(later.find(|op| op.kind() != Kind::Release).expect("a block has a terminator"))
        }
        None => Builder::at_start(block, wait.loc()),
    };
    vec![b.op(Kind::Release, &[wait.ring()]).done()]
}
