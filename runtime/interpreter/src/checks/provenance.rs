//! What the program's text says about the arrays that it writes. Most of a kernel's accesses read arrays that it never
//! writes, and those need no watching.

use rustc_hash::FxHashSet;
use tilewright_abi::Argument;
use tilewright_abi::pages::SharedLaunch;
use tilewright_ir::ops::{Entry, Multimem, Store};
use tilewright_ir::{Kind, Op, Value};

use crate::ops::{Access, element};

pub struct Targets {
    /// For each buffer, the first op that addresses it for writing.
    pub writers: Vec<Option<Op>>,
    /// Whether some write goes through an address that was loaded or made from a number, and so may be anywhere.
    pub has_unknown: bool,
    /// The size of the smallest element that is written.
    pub least_bytes: usize,
}

pub fn is_write(op: Op) -> bool {
    match op.kind() {
        Kind::Load | Kind::Gather => false,
        Kind::Multimem => Multimem(op).tile().is_some(),
        kind => kind.is_access(),
    }
}

impl Targets {
    pub fn of(entry: Entry, launch: &SharedLaunch) -> Self {
        let mut targets = Self { writers: vec![None; launch.buffers.len()], has_unknown: false, least_bytes: 8 };
        let mut seen = FxHashSet::default();
        for op in entry.walk().into_iter().filter(|&op| is_write(op)) {
            let written = op.cast::<Store>().map_or_else(|| Access::of(op).element, |store| element(store.tile()));
            targets.least_bytes = targets.least_bytes.min(written.bytes() as usize);
            for source in sources(op.operand(0), is_address, &mut seen) {
                match source.def() {
                    Some(maker) => targets.has_unknown |= makes_unknown_address(maker),
                    None if source.block() != entry.body() => {}
                    None => match launch.arguments[source.position()] {
                        Argument::Pointer { buffer, .. } => _ = targets.writers[buffer].get_or_insert(op),
                        Argument::Scalar(_) => targets.has_unknown = true,
                    },
                }
            }
        }
        targets
    }

    /// Regions after the buffers are globals and allocations.
    pub fn may_write(&self, region: usize) -> bool {
        self.has_unknown || self.writers.get(region).is_none_or(Option::is_some)
    }
}

fn is_address(value: Value) -> bool {
    value.ty().pointee().is_some() || value.ty().as_view().is_some()
}

fn makes_unknown_address(op: Op) -> bool {
    let from_number = matches!(op.kind(), Kind::Bitcast | Kind::Repack) && !is_address(op.operand(0));
    op.kind().is_access() || from_number
}

/// Whether what `store` writes may have been computed from what `load` gave.
pub fn is_computed_from(store: Op, load: Op) -> bool {
    let mut seen = FxHashSet::default();
    let data = store.operands().into_iter().filter(|operand| !operand.ty().is_token());
    data.flat_map(|operand| sources(operand, |value| !value.ty().is_token(), &mut seen))
        .any(|source| source == load.result())
}

/// A value, and all that it may be made from by way of values that `follows` accepts, less those already `seen`.
fn sources(value: Value, follows: fn(Value) -> bool, seen: &mut FxHashSet<Value>) -> Vec<Value> {
    let (mut found, mut pending) = (Vec::new(), vec![value]);
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        found.push(value);
        pending.extend(direct_sources(value).into_iter().filter(|&source| follows(source)));
    }
    found
}

fn direct_sources(value: Value) -> Vec<Value> {
    let owner = value.def().unwrap_or_else(|| value.block().parent());
    if !owner.kind().is_control_flow() {
        return owner.operands();
    }
    // What a loop or a branch passes on ends each list of values: its operands, arguments, results and yields.
    let own_list = if value.def().is_some() { owner.results() } else { value.block().arguments() };
    let from_end = own_list.len() - value.position();
    let lists = owner.blocks().into_iter().map(|block| block.terminator()).chain([owner]).map(Op::operands);
    lists.filter_map(|list| list.get(list.len().checked_sub(from_end)?).copied()).collect()
}
