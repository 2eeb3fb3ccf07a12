//! `--explain`: the compiler's decisions and what came of them, as text, as JSON or as a page.

mod analysis;
mod decisions;
mod listing;
mod page;
mod ptxas;
mod slow_paths;
mod trace;

use std::collections::BTreeSet;

use anyhow::Result;
use minijinja::AutoEscape;
use serde_json::{Value, json};
use tilewright::{Arch, Diagnostic, Options, Output, Position, Severity};
use tilewright_ir::CallStack;
use tilewright_lowering::decision::Decision;

use self::trace::Trace;
use crate::files::{self, Input};
use crate::report::{message, messageln};
use crate::template::render;

const JSON_VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// On standard error
    Text,
    /// On standard output
    Json,
    /// One self-contained page, on standard output
    Html,
}

#[derive(clap::Args)]
pub struct Explain {
    /// Prints each decision with its reason and source line, then each kernel's instructions and resources
    #[arg(long = "explain", value_name = "FORMAT", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "text", ignore_case = true)]
    pub format: Option<Format>,
}

/// A compilation to explain.
pub struct Compiled<'a> {
    pub input: &'a Input,
    pub options: &'a Options,
    /// In place of the one in `options`: a fatbin has several.
    pub archs: &'a [Arch],
    pub output: &'a Output,
}

impl Explain {
    pub fn takes_standard_output(&self) -> bool {
        self.format.is_some_and(|format| format != Format::Text)
    }

    pub fn print(&self, compiled: &Compiled) -> Result<()> {
        match self.format {
            Some(Format::Text) => {
                compiled.print_decisions();
                let summary = json!({ "analysis": compiled.analysis_or_warning() });
                message!("{}", render(include_str!("summary.txt"), AutoEscape::None, &summary)?);
                Ok(())
            }
            Some(Format::Json) => files::print(format!("{:#}\n", compiled.report()).as_bytes()),
            Some(Format::Html) => files::print(page::of(compiled)?.as_bytes()),
            None => Ok(()),
        }
    }
}

impl Compiled<'_> {
    /// Neighbours that share a place share one quotation of it.
    fn print_decisions(&self) {
        self.missing_sources().iter().for_each(|warning| messageln!("warning: {warning}"));
        let stack_of =
            |decision: &Decision| CallStack(decision.position.iter().chain(&decision.callers).cloned().collect());
        for group in self.output.decisions.chunk_by(|(_, one), (_, next)| stack_of(one) == stack_of(next)) {
            let ((arch, last), others) = group.split_last().expect("groups are not empty");
            for (arch, decision) in others {
                let (position, message) = (decision.position.clone(), self.message(*arch, decision));
                messageln!("{}", Diagnostic { severity: Severity::Remark, position, message });
            }
            messageln!("{}", self.input.quote_stack(Severity::Remark, &stack_of(last), &self.message(*arch, last)));
        }
        self.output.ptxas_report.iter().for_each(|report| messageln!("{report}"));
    }

    fn message(&self, arch: Arch, decision: &Decision) -> String {
        if self.archs.len() > 1 { format!("{arch}: {decision}") } else { decision.to_string() }
    }

    /// A warning for each file that the decisions name and that cannot be read.
    fn missing_sources(&self) -> Vec<String> {
        let positions = self.output.decisions.iter().flat_map(|(_, it)| it.position.iter().chain(&it.callers));
        let files: BTreeSet<_> = positions.filter(|at| at.line > 0).map(|at| &at.file).collect();
        let missing = files.into_iter().filter(|file| self.input.text_of(file).is_none());
        missing
            .map(|file| format!("the source file {file} cannot be read from here, so its lines are not shown"))
            .collect()
    }

    fn report(&self) -> Value {
        let resources = |report| ptxas::usage(report).into_iter().map(ptxas::Usage::to_json).collect::<Value>();
        json!({
            "version": JSON_VERSION,
            "kernels": self.output.signatures,
            "decisions": self.decisions(),
            "warnings": self.warnings(),
            "resources": self.output.ptxas_report.as_deref().map(resources),
            "analysis": self.analysis_or_warning(),
        })
    }

    fn decisions(&self) -> Vec<Value> {
        let mut all = Vec::new();
        for (arch, decision) in &self.output.decisions {
            let mut object = decisions::describe(decision);
            object["arch"] = arch.to_string().into();
            object["location"] = locate(self.input, decision.position.as_ref());
            object["callers"] = decision.callers.iter().map(|at| locate(self.input, Some(at))).collect();
            object["message"] = self.message(*arch, decision).into();
            all.push(object);
        }
        all
    }

    fn warnings(&self) -> Vec<Value> {
        let describe = |Diagnostic { position, message, .. }: &Diagnostic| json!({ "message": message, "location": locate(self.input, position.as_ref()), "hint": null });
        let missing = self.missing_sources().into_iter();
        let missing = missing.map(|message| Diagnostic { severity: Severity::Warning, position: None, message });
        self.output.warnings.iter().cloned().chain(missing).map(|warning| describe(&warning)).collect()
    }

    /// The analysis goes down to PTX, which a program may fail to reach though it reached the stage asked for.
    fn analysis_or_warning(&self) -> Option<Vec<Value>> {
        let of_arch = |arch| analysis::of_kernels(&Trace::new(self, arch)?);
        let all: Result<Vec<_>, _> = self.each_arch().map(of_arch).collect();
        let warn = |error: &Diagnostic| messageln!("warning: no instructions or resources: {}", error.message);
        Some(all.inspect_err(warn).ok()?.concat())
    }

    fn each_arch(&self) -> impl Iterator<Item = Arch> {
        Arch::all().filter(|arch| self.archs.contains(arch))
    }
}

/// Null if there is no position.
fn locate(input: &Input, position: Option<&Position>) -> Value {
    let Some(position) = position else { return Value::Null };
    let source = input.line(position).map(|line| line.trim().to_owned());
    json!({ "file": position.file, "line": position.line, "column": position.column, "source": source })
}
