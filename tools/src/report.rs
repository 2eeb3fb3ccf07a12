//! Messages on standard error.

use std::fmt;
use std::path::Path;

use tilewright::{Diagnostic, Output, Position, Severity};
use tilewright_ir::CallStack;

use crate::files::Input;

/// As `eprint!`, which would panic if standard error were full or closed. There is nowhere to report that.
macro_rules! message {
    ($($format:tt)*) => {{
        _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!($($format)*));
    }};
}

/// As [`message!`], with a newline.
macro_rules! messageln {
    ($($format:tt)*) => {
        $crate::report::message!("{}\n", format_args!($($format)*))
    };
}
pub(crate) use {message, messageln};

/// An error whose text is complete, with its own `error:`.
#[derive(Debug)]
pub struct Worded(pub String);

impl fmt::Display for Worded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Worded {}

pub fn failure(error: &anyhow::Error) {
    match error.downcast_ref() {
        Some(Worded(text)) if text.is_empty() => {}
        Some(Worded(text)) => messageln!("{text}"),
        None => messageln!("error: {error:#}"),
    }
}

impl Input {
    pub fn error(&self, diagnostic: Diagnostic) -> Worded {
        Worded(self.quote(&diagnostic))
    }

    pub fn warn(&self, output: &Output) {
        output.warnings.iter().for_each(|warning| messageln!("{}", self.quote(warning)));
    }

    /// A message over its line, and then each call site over its own.
    pub fn quote_stack(&self, severity: Severity, stack: &CallStack, message: &str) -> String {
        let mut text =
            self.quote(&Diagnostic { severity, position: stack.0.first().cloned(), message: message.into() });
        for caller in stack.callers() {
            let Position { file, line, column } = caller;
            text += &format!("\n  called from {file}:{line}:{column}{}", self.quotation(caller));
        }
        text
    }

    /// The diagnostic, over the line that it is about.
    pub fn quote(&self, diagnostic: &Diagnostic) -> String {
        format!("{diagnostic}{}", diagnostic.position.as_ref().map_or(String::new(), |at| self.quotation(at)))
    }

    fn quotation(&self, position: &Position) -> String {
        self.line(position).map_or(String::new(), |line| format!("\n{:>5} | {:.400}", position.line, line.trim()))
    }

    pub fn line(&self, position: &Position) -> Option<String> {
        Some(self.text_of(&position.file)?.lines().nth(position.line.checked_sub(1)? as usize)?.into())
    }

    /// Bytecode points into the Python or C++ file that it came from.
    pub fn text_of(&self, file: &str) -> Option<String> {
        if file == self.name {
            return Some(self.source().text()?.into());
        }
        let path = Some(Path::new(file)).filter(|path| path.is_file())?;
        Some(Input::read(path).ok()?.source().text()?.into())
    }
}
