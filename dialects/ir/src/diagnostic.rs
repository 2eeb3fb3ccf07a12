use std::fmt;

use crate::Loc;

/// A located failure inside a pass or verifier. It is valid as long as its session.
#[derive(Debug)]
pub struct Error {
    pub loc: Loc,
    pub message: String,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

/// Returns an [`Error`] at an op's location.
#[macro_export]
macro_rules! fail {
    ($op:expr, $($message:tt)*) => {
        return Err($crate::Error { loc: $op.loc(), message: format!($($message)*) })
    };
}

/// Returns an [`Error`] at an op's location unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $op:expr, $($message:tt)*) => {
        if !$condition {
            $crate::fail!($op, $($message)*);
        }
    };
}

/// A place in the user's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Position {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// A place in the user's source, and then each call site that led there. It is empty if the place is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct CallStack(pub Vec<Position>);

impl CallStack {
    pub fn callers(&self) -> &[Position] {
        self.0.get(1..).unwrap_or_default()
    }

    /// A line for each call site, to follow a message about the innermost place.
    pub fn caller_lines(&self) -> String {
        let line = |Position { file, line, column }: &Position| format!("\n  called from {file}:{line}:{column}");
        self.callers().iter().map(line).collect()
    }
}

/// For the middle of a sentence, so without columns.
impl fmt::Display for CallStack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let places: Vec<_> = self.0.iter().map(|Position { file, line, .. }| format!("{file}:{line}")).collect();
        match &places[..] {
            [] => f.write_str("an unknown line"),
            [only] => f.write_str(only),
            [first, callers @ ..] => write!(f, "{first} (called from {})", callers.join(", from ")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    /// One of the compiler's decisions, with its reason.
    Remark,
}

/// A message for the user that outlives its session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub position: Option<Position>,
    pub message: String,
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        let message = error.message + &error.loc.call_stack().caller_lines();
        Self { severity: Severity::Error, position: error.loc.position(), message }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(Position { file, line, column }) = &self.position {
            write!(f, "{file}:{line}:{column}: ")?;
        }
        write!(f, "{}: {}", self.severity, self.message)
    }
}

impl std::error::Error for Diagnostic {}
