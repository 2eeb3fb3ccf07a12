//! `--explain=html`. All that comes from the user passes through the template's escaping, and none reaches the script.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use minijinja::AutoEscape;
use serde_json::{Value, json};
use tilewright::{Diagnostic, Emit};
use tilewright_ir::ops::Entry;
use tilewright_lowering::decision::Decision;
use tilewright_lowering::explain::{self, Bases, LayoutUse};

use super::listing::{self, Line};
use super::trace::{Trace, op_number};
use super::{Compiled, analysis, decisions};
use crate::files::Input;

/// How much of a file that bytecode points into is shown around the lines that it names.
const CONTEXT_LINES: u32 = 3;

pub fn of(compiled: &Compiled) -> Result<String> {
    let arch = compiled.each_arch().next().unwrap_or_default();
    let values = Trace::new(compiled, arch).and_then(|trace| values(compiled, &trace));
    // The position would be in the traced text, which the user has not seen.
    let values = values.map_err(|error| compiled.input.error(Diagnostic { position: None, ..error }))?;
    crate::template::render(include_str!("page.html"), AutoEscape::Html, &values)
}

fn values(compiled: &Compiled, trace: &Trace) -> Result<Value, Diagnostic> {
    let describe = |(op, decision): &(Option<u32>, Decision)| {
        let mut object = decisions::describe(decision);
        // The runner-up has a column of its own.
        object["message"] = Decision { runner_up: None, ..decision.clone() }.to_string().into();
        trace.located(*op, object)
    };
    // An op that was unrolled, or copied for a pipeline, has its decisions once for each copy.
    let mut seen = HashSet::new();
    let decisions = trace.decisions.iter().filter(|(op, decision)| seen.insert((*op, decision.to_string())));
    let warnings = compiled.output.warnings.iter().map(|warning| warning.to_string()).chain(compiled.missing_sources());
    Ok(json!({
        "name": compiled.input.name,
        "arch": trace.arch.to_string(),
        "hints": compiled.options.hints.iter().map(ToString::to_string).collect::<Value>(),
        "stages": stages(compiled.input, trace)?,
        "tile": trace.tile.lines().collect::<Value>(),
        "analysis": analysis::of_kernels(trace)?,
        "decisions": decisions.map(describe).collect::<Value>(),
        "warnings": warnings.collect::<Value>(),
        "layouts": layouts(trace)?,
        "style": include_str!("page.css"),
        "script": concat!(include_str!("links.js"), include_str!("layouts.js")),
    }))
}

fn stages(input: &Input, trace: &Trace) -> Result<Vec<Value>, Diagnostic> {
    let stage = |name: &str, lines: &[Line], is_shown: bool| {
        let lines: Value = lines.iter().map(|line| json!({ "text": line.text, "ops": line.op.as_slice() })).collect();
        json!({ "name": name, "shown": is_shown, "lines": lines })
    };
    let (source, is_text) = (source_lines(input, trace), input.source().text().is_some());
    let tile = (1..).zip(trace.tile.lines()).map(|(at, text)| json!({ "text": text, "ops": [at], "number": at }));
    let mut stages = vec![
        json!({ "name": "source", "shown": true, "lines": source }),
        json!({ "name": "tile", "shown": !is_text, "lines": tile.collect::<Value>() }),
        stage("scheduled", &listing::of_mlir(&trace.scheduled), true),
        stage("gpu", &listing::of_mlir(&trace.stage(Emit::Gpu)?), false),
        stage("nvvm", &listing::of_mlir(&trace.stage(Emit::Nvvm)?), false),
        stage("llvm", &listing::of_llvm(&trace.stage(Emit::Llvm)?), false),
        stage("ptx", &trace.ptx, true),
    ];
    stages.drain(..usize::from(source.is_empty()));
    Ok(stages)
}

/// The input if it is text, and the part of each other file that the program came from.
fn source_lines(input: &Input, trace: &Trace) -> Vec<Value> {
    let mut files = BTreeMap::<&str, BTreeMap<u32, Vec<u32>>>::new();
    // A line that calls a function leads to that function's ops.
    for (&op, stack) in &trace.stacks {
        for position in &stack.0 {
            files.entry(&position.file).or_default().entry(position.line).or_default().push(op);
        }
    }
    let mut lines = Vec::new();
    for (file, ops) in files {
        let Some(text) = input.text_of(file) else {
            lines.push(json!({ "text": format!("{file} (not found)"), "ops": [], "heading": true }));
            lines.extend(ops.iter().map(|(at, ops)| json!({ "text": "…", "ops": ops, "number": at })));
            continue;
        };
        let is_near = |at: u32| ops.range(at.saturating_sub(CONTEXT_LINES)..=at + CONTEXT_LINES).next().is_some();
        lines.push(json!({ "text": file, "ops": [], "heading": true }));
        for (at, text) in (1..).zip(text.lines()).filter(|&(at, _)| file == input.name || is_near(at)) {
            lines.push(json!({ "text": text, "ops": ops.get(&at).cloned().unwrap_or_default(), "number": at }));
        }
    }
    lines
}

fn layouts(trace: &Trace) -> Result<Vec<Value>, Diagnostic> {
    let aliases: BTreeMap<_, _> =
        trace.scheduled.lines().filter_map(|line| line.split_once(" = ")).map(|(name, text)| (text, name)).collect();
    let describe = |LayoutUse { spelling, shape, bases, locs }| {
        let ops: Vec<_> = locs.into_iter().filter_map(op_number).collect();
        let mut layout = match bases {
            Bases::Distributed([registers, lanes, warps]) => {
                json!({ "shared": false, "registers": registers, "lanes": lanes, "warps": warps })
            }
            Bases::Shared { offsets, element_bytes } => {
                json!({ "shared": true, "offsets": offsets, "element_bytes": element_bytes })
            }
        };
        layout["name"] = aliases.get(&*spelling).copied().unwrap_or("layout").into();
        (layout["shape"], layout["ops"]) = (shape.into(), ops.into());
        layout
    };
    let module = trace.parse(&trace.scheduled)?;
    let mut all: Vec<_> = Entry::all_in(*module).into_iter().flat_map(explain::layouts).collect();
    all.sort_by_key(|layout| Reverse(layout.shape.iter().product::<usize>()));
    Ok(all.into_iter().map(describe).collect())
}
