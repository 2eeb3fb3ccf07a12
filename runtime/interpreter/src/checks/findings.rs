//! The mistakes of one run, each told once.

use rustc_hash::FxHashSet;
use tilewright_ir::{CallStack, Kind, Op};

use super::undefined::{self, Origin, Sink};
use crate::code::Site;
use crate::machine::block_name;

/// More would only bury the first, which are the ones to fix.
const MOST_FINDINGS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Mistake {
    /// An undefined value reaches memory, an address or a branch.
    Undefined,
    /// Between two blocks.
    Race,
    /// Two accesses of one block that no token orders.
    Unordered,
    NonFinite,
    /// No block writes a part of an output.
    Unwritten,
    /// The interpreter faults on a run that the simulator finishes.
    Fault,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub mistake: Mistake,
    pub stack: CallStack,
    pub message: String,
}

/// Columns are left out, since the ops of one line make one mistake.
type Lines = Vec<(String, u32)>;

pub struct Findings<'a> {
    sites: &'a [Op],
    pub all: Vec<Finding>,
    seen_sites: FxHashSet<(Mistake, [Site; 2])>,
    seen_lines: FxHashSet<(Mistake, [Lines; 2])>,
}

impl<'a> Findings<'a> {
    pub fn new(sites: &'a [Op]) -> Self {
        Self { sites, all: Vec::new(), seen_sites: FxHashSet::default(), seen_lines: FxHashSet::default() }
    }

    pub fn has(&self, mistake: Mistake, sites: [Site; 2]) -> bool {
        self.seen_sites.contains(&(mistake, sites))
    }

    /// Reports a mistake at the first site. `message` is given where the second is.
    pub fn add(&mut self, mistake: Mistake, sites: [Site; 2], message: impl FnOnce(&CallStack) -> String) {
        if !self.seen_sites.insert((mistake, sites)) || self.all.len() == MOST_FINDINGS {
            return;
        }
        let [stack, other] = sites.map(|site| self.sites[site].loc().call_stack());
        let mut lines =
            [&stack, &other].map(|stack| Lines::from_iter(stack.0.iter().map(|at| (at.file.clone(), at.line))));
        lines.sort();
        if self.seen_lines.insert((mistake, lines)) || stack.0.is_empty() {
            self.all.push(Finding { mistake, message: message(&other), stack });
        }
    }

    /// The report stands where the value was made, since that is where it is mended.
    pub fn undefined(&mut self, origin: Origin, site: Site, sink: Sink, block: [u32; 3]) {
        let source = undefined::site_of(origin);
        let (cause, advice) = match self.sites[source].kind() {
            Kind::Load => (
                "this load has no padding mode, so its elements past the array's edge are undefined",
                "Give the load a padding mode, or mask those elements",
            ),
            Kind::Poison => ("nothing gives this value its elements, so they are undefined", "Give it a value"),
            kind if kind.is_access() => (
                "the elements that this access masks off are undefined",
                "Give them a value, or apply the same mask where they are used",
            ),
            _ => ("this divides by zero, and those results are undefined", "Mask them, or change the divisor"),
        };
        let message = |sink_stack: &CallStack| {
            format!("{cause}. In {}, one of them {sink} at {sink_stack}. {advice}", block_name(block))
        };
        self.add(Mistake::Undefined, [source, site], message);
    }
}
