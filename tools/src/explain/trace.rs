//! A second compilation in which everything can be traced to the op that it came from.
//!
//! Source positions do not tell ops apart: a line of Python holds many, an inlined function repeats its own, and
//! bytecode may have none. So the program is printed as tile text, which has one op on a line, and that text is
//! compiled. An *op number* is a line of it.

use std::collections::BTreeMap;

use serde_json::Value;
use tilewright::{Arch, Component, Diagnostic, Emit, Options, Source};
use tilewright_ir::{CallStack, Loc, Module, Op, Session};
use tilewright_lowering::Stage;
use tilewright_lowering::decision::Decision;

use super::Compiled;
use super::listing::{self, Line};
use crate::report::messageln;

/// The file that locations name in the traced stages.
pub const FILE: &str = "tile";

pub struct Trace<'a> {
    compiled: &'a Compiled<'a>,
    pub arch: Arch,
    session: Session,
    pub tile: String,
    pub scheduled: String,
    pub ptx: Vec<Line>,
    /// The decisions, each with its op's number.
    pub decisions: Vec<(Option<u32>, Decision)>,
    /// Empty without ptxas.
    pub ptxas_report: String,
    /// Where the ops came from, by their numbers.
    pub stacks: BTreeMap<u32, CallStack>,
}

pub fn op_number(loc: Loc) -> Option<u32> {
    loc.position().filter(|position| position.file == FILE).map(|position| position.line)
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The hints are in the tile text already.
fn options(arch: Arch, compiled: &Compiled) -> Options {
    let mut options = Options::default();
    (options.arch, options.line_info) = (arch, true);
    options.large_clusters = compiled.options.large_clusters;
    options.dynamic_shared = compiled.options.dynamic_shared;
    options
}

fn compile(tile: &str, emit: Emit, arch: Arch, compiled: &Compiled) -> Result<tilewright::Output, Diagnostic> {
    tilewright::compile(Source { name: FILE, bytes: tile.as_bytes() }, emit, &options(arch, compiled))
}

impl<'a> Trace<'a> {
    pub fn new(compiled: &'a Compiled, arch: Arch) -> Result<Self, Diagnostic> {
        let _span = tracing::info_span!("explain").entered();
        let mut options = compiled.options.clone();
        (options.arch, options.line_info) = (arch, true);
        let located = text(tilewright::compile(compiled.input.source(), Emit::Tile, &options)?.bytes);
        let session = Session::default();
        let (tile, stacks) = number_ops(&session, &located)?;
        let [scheduled, ptx] = [Emit::Scheduled, Emit::Ptx].map(|emit| compile(&tile, emit, arch, compiled));
        let (scheduled, ptx) = (text(scheduled?.bytes), ptx?);
        let with_op_number = |decision: Decision| (decision.position.as_ref().map(|at| at.line), decision);
        let decisions = ptx.decisions.into_iter().map(|(_, decision)| with_op_number(decision)).collect();
        let ptx = text(ptx.bytes);
        options.line_info = false;
        let ptxas_report = ptxas_report(compiled, &ptx, &options);
        Ok(Self {
            compiled,
            arch,
            session,
            tile,
            scheduled,
            ptx: listing::of_ptx(&ptx),
            decisions,
            ptxas_report,
            stacks,
        })
    }

    /// A stage that only the page shows.
    pub fn stage(&self, emit: Emit) -> Result<String, Diagnostic> {
        Ok(text(compile(&self.tile, emit, self.arch, self.compiled)?.bytes))
    }

    pub fn parse(&self, stage: &str) -> Result<Module<'_>, Diagnostic> {
        self.session.parse(stage, FILE)
    }

    /// Each thread's code.
    pub fn per_thread(&self) -> Result<Module<'_>, Diagnostic> {
        let module = self.parse(&self.scheduled)?;
        self.session.run(*module, Stage::Gpu.pipeline(), false)?;
        Ok(module)
    }

    /// Where an op is, for the middle of a sentence.
    pub fn place(&self, loc: Loc) -> String {
        match op_number(loc) {
            Some(op) => self.stacks.get(&op).map_or(format!("line {op} of --emit tile"), CallStack::to_string),
            None => CallStack::default().to_string(),
        }
    }

    /// Plans a copy of the tile program that `edit` has changed.
    pub fn planned(&self, edit: impl FnOnce(Op)) -> Result<Module<'_>, Diagnostic> {
        let module = self.parse(&self.tile)?;
        edit(*module);
        tilewright::internal::attach_target(*module, &options(self.arch, self.compiled));
        self.session.verify(*module)?;
        self.session.run(*module, "tile-to-planned", false)?;
        Ok(module)
    }

    /// Adds to a JSON object the op that it is about, and that op's place in the source.
    pub fn located(&self, op: Option<u32>, mut object: Value) -> Value {
        let stack = op.and_then(|op| self.stacks.get(&op)).cloned().unwrap_or_default();
        let locate = |position| super::locate(self.compiled.input, position);
        object["location"] = locate(stack.0.first());
        object["callers"] = stack.callers().iter().map(|caller| locate(Some(caller))).collect();
        object["tile_line"] = op.into();
        object
    }
}

/// The program's text without locations, and the source position of the op on each of its lines.
fn number_ops(session: &Session, located: &str) -> Result<(String, BTreeMap<u32, CallStack>), Diagnostic> {
    let original = session.parse(located, FILE)?;
    let tile = original.text(false);
    let numbered = session.parse(&tile, FILE)?;
    let pairs = numbered.walk().into_iter().zip(original.walk());
    // Backwards, so that an op wins over the implied terminator that shares its line.
    let stacks = pairs.rev().filter_map(|(op, original)| Some((op_number(op.loc())?, original.loc().call_stack())));
    let mut all = BTreeMap::new();
    all.extend(stacks.filter(|(_, stack)| !stack.0.is_empty()));
    Ok((tile, all))
}

fn ptxas_report(compiled: &Compiled, ptx: &str, options: &Options) -> String {
    match &compiled.output.ptxas_report {
        Some(report) => report.clone(),
        None if Component::Ptxas.path().is_none() => String::new(),
        None => tilewright::assemble(ptx, options).map(|cubin| cubin.report).unwrap_or_else(|error| {
            messageln!("warning: no registers or spills: {}", error.message);
            String::new()
        }),
    }
}
