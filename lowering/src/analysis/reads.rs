//! Which reads of an entry give the same tile whenever they run.
//!
//! [`super::tokens`] answers that for one read, by a search. This answers it for all of them in linear time.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::ops::Entry;
use tilewright_ir::{Op, Value};

use super::{flow, tokens};

pub struct Reads {
    /// For each address that is made from another, the pointer with which that began.
    arrays: FxHashMap<Value, Value>,
    written_arrays: FxHashSet<Value>,
    /// The tokens that follow an effect which a read could see.
    late_tokens: FxHashSet<Value>,
}

impl Reads {
    pub fn of(entry: Entry) -> Self {
        let (arrays, written_arrays) = Default::default();
        let mut reads = Self { arrays, written_arrays, late_tokens: late_tokens(entry) };
        for op in entry.walk() {
            if tokens::derives_address(op) {
                reads.arrays.insert(op.result(), reads.array_of(op));
            } else if tokens::may_write(op) {
                reads.written_arrays.insert(reads.array_of(op));
            }
        }
        reads
    }

    /// The pointer from which an op's address was made.
    pub fn array_of(&self, op: Op) -> Value {
        let address = op.operand(0);
        self.arrays.get(&address).copied().unwrap_or(address)
    }

    /// Whether an op is a read that [may run early](tokens::may_run_early), of an array that the entry never writes.
    pub fn is_free(&self, op: Op) -> bool {
        tokens::is_plain_read(op)
            && !self.written_arrays.contains(&self.array_of(op))
            && op.token_operand().is_none_or(|token| !self.late_tokens.contains(&token))
    }

    /// Whether it may also run late, since nothing is ordered after it.
    pub fn is_unordered(&self, op: Op) -> bool {
        self.is_free(op) && !op.token_result().is_some_and(Value::is_used)
    }
}

fn late_tokens(entry: Entry) -> FxHashSet<Value> {
    let mut followers = FxHashMap::<Value, Vec<Value>>::default();
    let mut pending = Vec::new();
    for token in flow::values_in(*entry).into_iter().filter(|value| value.ty().is_token()) {
        for earlier in tokens::earlier_tokens(token) {
            followers.entry(earlier).or_default().push(token);
        }
        if tokens::effect_behind(token).is_some_and(tokens::holds_reads_back) {
            pending.push(token);
        }
    }
    let mut late = FxHashSet::default();
    while let Some(token) = pending.pop() {
        late.insert(token);
        pending.extend(followers.remove(&token).unwrap_or_default());
    }
    late
}
