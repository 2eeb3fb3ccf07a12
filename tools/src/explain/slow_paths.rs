//! The slow paths that a kernel's author can mend, each with its remedy and what that would gain.
//!
//! A gain is for all the slow paths with one remedy, since aligning one operand of a matmul does little while the other
//! stays as it is. Where the remedy can be applied to a copy of the program, the planner says what it gains. Elsewhere
//! the gain is at most what the slow ops cost.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use serde_json::{Value, json};
use tilewright_ir::ops::Entry;
use tilewright_ir::{Kind, Op};
use tilewright_lowering::Target;
use tilewright_lowering::decision::{Choice, Decision, Outcome};
use tilewright_lowering::explain::{self, Context, Relief, Remedy};

use super::trace::{Trace, op_number};

#[derive(Default)]
struct SlowPath {
    causes: Vec<String>,
    advice: String,
    /// For conversions: each one's op, and its bytes.
    exchanges: Vec<(u32, usize)>,
}

struct Gain {
    speedup: f64,
    is_upper_bound: bool,
}

pub struct SlowPaths<'a> {
    trace: &'a Trace<'a>,
    kernel: String,
    /// The tile program's ops, by their numbers.
    ops: BTreeMap<u32, Op>,
    /// Each with the number of its op.
    paths: BTreeMap<Remedy, BTreeMap<u32, SlowPath>>,
}

/// The ops that come from each op of the tile program. One may have become several.
fn by_number(entry: Entry) -> BTreeMap<u32, Vec<Op>> {
    let mut ops = BTreeMap::<_, Vec<_>>::new();
    for op in std::iter::once(*entry).chain(entry.walk()) {
        op_number(op.loc()).inspect(|&number| ops.entry(number).or_default().push(op));
    }
    ops
}

/// Of the ops that one has become, the one that does its work. The others compute that one's operands.
fn principal(ops: &[Op]) -> Op {
    let moves_or_multiplies = ops.iter().find(|op| op.kind().is_access() || op.kind() == Kind::Mma);
    *moves_or_multiplies.or(ops.last()).expect("a number comes from an op")
}

impl<'a> SlowPaths<'a> {
    pub fn of(
        trace: &'a Trace,
        tile: Entry,
        scheduled: Entry,
        obstacles: &BTreeMap<Option<u32>, Vec<Decision>>,
    ) -> Self {
        let ops = by_number(tile).into_iter().map(|(number, ops)| (number, principal(&ops))).collect();
        let mut found = Self { trace, kernel: tile.sym_name(), ops, paths: BTreeMap::new() };
        let context = Context::of(tile, Target::named(&trace.arch.to_string()).expect("an architecture is a target"));

        let refusals = obstacles.iter().flat_map(|(&op, refusals)| refusals.iter().map(move |refusal| (op, refusal)));
        let spills =
            trace.decisions.iter().filter(|(_, it)| matches!(it.outcome, Outcome::Chose(Choice::Spill { .. })));
        for (number, decision) in refusals.chain(spills.map(|(op, spill)| (*op, spill))) {
            if let Some(&op) = number.and_then(|number| found.ops.get(&number))
                && let Some(remedy) = Remedy::of(decision, op, &context)
            {
                found.add(remedy, op, decision.to_string(), &context);
            }
        }
        for conversion in explain::conversions(scheduled) {
            let op_at = |loc| found.ops.get(&op_number(loc)?).copied();
            let (Some(forcing), Some(at)) = (op_at(conversion.forced_by), op_number(conversion.loc)) else { continue };
            let [from, to] = conversion
                .ends
                .map(|loc| format!("the {} at {}", op_at(loc).map_or("op".into(), Op::name), trace.place(loc)));
            let cause =
                format!("{} passes through shared memory, as {from} and {to} need different layouts", conversion.tile);
            found.add(Remedy::SameLayout, forcing, cause, &context).exchanges.push((at, conversion.bytes));
        }
        found
    }

    fn add(&mut self, remedy: Remedy, op: Op, cause: String, context: &Context) -> &mut SlowPath {
        let number = op_number(op.loc()).expect("the op was found by its number");
        let path = self.paths.entry(remedy).or_default().entry(number).or_default();
        if path.causes.is_empty() {
            path.advice = remedy.advice(op, context, &|other| self.trace.place(other.loc()));
        }
        if !path.causes.contains(&cause) {
            path.causes.push(cause);
        }
        path
    }

    /// The greatest gain comes first.
    pub fn describe(&self) -> Vec<Value> {
        let original = LazyCell::new(|| self.trace.planned(|_| {}).ok());
        let gain = |remedy, paths| self.gain(remedy, paths, self.entry_in(**original.as_ref()?));
        let mut groups: Vec<_> =
            self.paths.iter().map(|(&remedy, paths)| (remedy, paths, gain(remedy, paths))).collect();
        let speedup = |gain: &Option<Gain>| gain.as_ref().map_or(0.0, |gain| gain.speedup);
        groups.sort_by(|one, other| speedup(&other.2).total_cmp(&speedup(&one.2)));
        let mut described = Vec::new();
        for (remedy, paths, gain) in groups {
            for (&number, path) in paths {
                let fields = json!({
                    "op": self.ops[&number].name(),
                    "causes": path.causes,
                    "remedy": { "code": <&str>::from(remedy), "message": path.advice },
                    "gain": gain.as_ref().map(|gain| gain.describe(paths.len() - 1)),
                });
                described.push(self.trace.located(Some(number), fields));
            }
        }
        described
    }

    fn entry_in(&self, module: Op) -> Entry {
        let is_own = |entry: &Entry| entry.sym_name() == self.kernel;
        Entry::all_in(module).into_iter().find(is_own).expect("a copy has the same entries")
    }

    /// `None` if the program would not compile with the remedy.
    fn gain(&self, remedy: Remedy, paths: &BTreeMap<u32, SlowPath>, planned: Entry) -> Option<Gain> {
        let mut is_applied = true;
        let remedied = self.trace.planned(|module| {
            let ops = by_number(self.entry_in(module));
            is_applied = paths.keys().all(|number| remedy.apply(principal(&ops[number])));
        });
        if is_applied {
            let cycles = explain::typical_cycles(self.entry_in(*remedied.ok()?)).ok()?;
            return Some(Gain { speedup: explain::typical_cycles(planned).ok()? / cycles, is_upper_bound: false });
        }
        let ops = by_number(planned);
        let slow_ops = paths.keys().flat_map(|number| ops.get(number)).flatten().copied().collect();
        let relief = match remedy {
            Remedy::SmallerTiles => Relief::Crowding(slow_ops),
            Remedy::SameLayout => {
                let exchanges = paths.values().flat_map(|path| &path.exchanges);
                Relief::Exchanges(exchanges.filter_map(|(at, bytes)| Some((*ops.get(at)?.last()?, *bytes))).collect())
            }
            _ => Relief::Ops(slow_ops),
        };
        Some(Gain { speedup: explain::speedup_from(planned, relief).ok()?, is_upper_bound: true })
    }
}

impl Gain {
    fn describe(&self, others: usize) -> Value {
        let (speedup, hedge) = (self.speedup, if self.is_upper_bound { "at most" } else { "about" });
        let amount = match speedup {
            ..1.01 => "under 1%, as something else bounds the kernel".into(),
            ..1.5 => format!("{hedge} {:.0}% faster", 100.0 * (speedup - 1.0)),
            _ => format!("{hedge} {speedup:.1} times as fast"),
        };
        let together = match others {
            0 => String::new(),
            1 => ", with the other of its kind".into(),
            _ => format!(", with the {others} others of its kind"),
        };
        json!({ "speedup": speedup, "upper_bound": self.is_upper_bound, "message": amount + &together })
    }
}
