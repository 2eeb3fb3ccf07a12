//! What the compiler chose or refused, where, and why.
//!
//! A pass records a decision as a value:
//!
//! ```text
//! Decision::refuse(Feature::Tma, Reason::RowsNotAligned).record(load.loc());
//! ```
//!
//! Everything that a user reads is a view of such values. Their `Display` is the MLIR remark, here `no TMA: rows are not
//! known to start on multiples of 16 bytes`, and the driver [`collect`]s them for the explanation's JSON and page. No
//! pass reads a decision: what later passes need is in the plan.

mod choice;
mod reason;

use std::cell::RefCell;
use std::fmt;

pub use choice::{Choice, Feature};
pub use reason::Reason;
use serde::{Deserialize, Serialize};
use tilewright_ir::hints::Hint;
use tilewright_ir::{Loc, Position};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub position: Option<Position>,
    /// The call sites that led to that position.
    #[serde(default)]
    pub callers: Vec<Position>,
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    pub runner_up: Option<RunnerUp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Chose(Choice),
    /// Something faster that the compiler could not use.
    Refused(Feature),
    /// What became of a hint that asked for `value`.
    Hint {
        hint: Hint,
        value: usize,
        verdict: Verdict,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Honoured,
    /// The hint got this value instead.
    Adjusted(usize),
    Declined,
}

/// The choice that the cost model found next best.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunnerUp {
    pub choice: Choice,
    /// How much longer the kernel is expected to take with it.
    pub percent_slower: usize,
}

thread_local! {
    /// Passes run under MLIR's pass manager, which carries no data of ours, on the thread that started it.
    static COLLECTED: RefCell<Option<Vec<Decision>>> = const { RefCell::new(None) };
}

/// Runs passes, and also gives the decisions that they recorded, in order.
pub fn collect<T>(run_passes: impl FnOnce() -> T) -> (T, Vec<Decision>) {
    let outer = COLLECTED.replace(Some(Vec::new()));
    let result = run_passes();
    (result, COLLECTED.replace(outer).unwrap_or_default())
}

impl Decision {
    fn new(outcome: Outcome) -> Self {
        Self { position: None, callers: Vec::new(), outcome, reason: None, runner_up: None }
    }

    pub(crate) fn choose(choice: Choice) -> Self {
        Self::new(Outcome::Chose(choice))
    }

    pub(crate) fn refuse(feature: Feature, reason: Reason) -> Self {
        Self::new(Outcome::Refused(feature)).because(reason)
    }

    /// A hint that asked for `wanted` and got `got`. The reason is given only if they differ.
    pub(crate) fn follow_hint(hint: Hint, wanted: usize, got: usize, reason_to_differ: Reason) -> Self {
        if got == wanted {
            return Self::honour_hint(hint, wanted);
        }
        Self::new(Outcome::Hint { hint, value: wanted, verdict: Verdict::Adjusted(got) }).because(reason_to_differ)
    }

    pub(crate) fn honour_hint(hint: Hint, value: usize) -> Self {
        Self::new(Outcome::Hint { hint, value, verdict: Verdict::Honoured })
    }

    pub(crate) fn decline_hint(hint: Hint, value: usize, reason: Reason) -> Self {
        Self::new(Outcome::Hint { hint, value, verdict: Verdict::Declined }).because(reason)
    }

    pub(crate) fn because(self, reason: Reason) -> Self {
        Self { reason: Some(reason), ..self }
    }

    pub(crate) fn ahead_of(self, runner_up: Option<RunnerUp>) -> Self {
        Self { runner_up, ..self }
    }

    pub(crate) fn record(self, loc: Loc) {
        loc.remark(&self.to_string());
        let located = Self { position: loc.position(), callers: loc.call_stack().callers().into(), ..self };
        COLLECTED.with_borrow_mut(|collected| collected.iter_mut().for_each(|all| all.push(located.clone())));
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.outcome {
            Outcome::Chose(choice) => write!(f, "{choice}")?,
            Outcome::Refused(feature) => write!(f, "no {feature}")?,
            Outcome::Hint { hint, value, verdict } => {
                write!(f, "hint {hint} = {} {verdict}", hint.spell(*value as i64))?;
                if let Verdict::Adjusted(got) = verdict {
                    write!(f, " to {got}")?;
                }
            }
        }
        if let Some(reason) = &self.reason {
            write!(f, ": {reason}")?;
        }
        if let Some(RunnerUp { choice, percent_slower }) = &self.runner_up {
            write!(f, " (next best, {percent_slower}% slower: {choice})")?;
        }
        Ok(())
    }
}
