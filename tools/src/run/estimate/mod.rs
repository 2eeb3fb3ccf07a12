//! `--estimate`: the cost model's time for a launch on a named GPU. Nothing runs.

mod roofline;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use tilewright::tune::Candidate;
use tilewright::{Diagnostic, Emit, Kernel};
use tilewright_lowering::explain::{Estimate, Gpu, Launch};

use super::arguments::Arguments;
use super::{Command, choose, tuning};
use crate::files::{self, Input};

const JSON_VERSION: u32 = 1;

#[derive(clap::Args)]
#[group(id = "estimating")]
#[command(next_help_heading = "Estimating, with no GPU")]
pub struct Options {
    /// In place of running the kernel, says how long it would take and why: h100, h200, a100, rtx4090, b200 or rtx5090
    #[arg(id = "estimate", long, value_name = "GPU", value_parser = Gpu::named)]
    #[arg(conflicts_with_all = ["device", "gpu", "arch", "expect", "counters", "format", "bench", "tune", "checking"])]
    pub gpu: Option<&'static Gpu>,
    /// Estimates the hints and variants that --tune would try, and prints them with the fastest first
    #[arg(long, group = "search", requires = "estimate", conflicts_with = "roofline")]
    rank: bool,
    /// Draws the launch on a roofline, as SVG
    #[arg(long, value_name = "FILE", requires = "estimate")]
    roofline: Option<PathBuf>,
    /// Prints JSON
    #[arg(long, requires = "estimate")]
    json: bool,
}

pub fn run(gpu: &'static Gpu, input: &Input, arguments: Arguments, command: &Command) -> Result<()> {
    let options = &command.estimating;
    for read in arguments.arrays.iter().map(|bound| &bound.array.path).chain([&command.file]) {
        options.roofline.iter().try_for_each(|path| files::refuse_overwrite(read, path))?;
    }
    let compiled = tilewright::compile(input.source(), Emit::Tile, &Default::default());
    let signatures = compiled.map_err(|error| input.error(error))?.signatures;
    let signature = choose(&signatures, |signature| &signature.name, command.entry.as_deref())?;
    let sizes = arguments.into_sizes(signature, command.grid)?;
    let estimate = |Candidate { kernel, grid }: &Candidate| {
        let launch = Launch { grid: grid.map(|size| size as usize), arguments: sizes.clone() };
        tilewright::internal::estimate(kernel, &launch, gpu, command.portable)
    };
    if options.rank {
        let launch = tilewright::Launch { grid: command.grid, arguments: Vec::new(), buffers: Vec::new() };
        let candidates = tuning::search(input, &signature.name, &launch, command)?.candidates();
        return rank(
            candidates.iter().map(|candidate| (candidate, estimate(candidate))).collect(),
            gpu,
            input,
            options,
        );
    }
    let kernel = Kernel::new(input.source(), &signature.name).replace_hints(&command.hints);
    let estimate = estimate(&Candidate { kernel, grid: command.grid }).map_err(|error| input.error(error))?;
    let picture = roofline::draw(&estimate, gpu)?;
    options.roofline.iter().try_for_each(|path| files::write(path, picture.as_bytes()))?;
    let text = text(&estimate, gpu);
    if !options.json {
        return files::print(text.as_bytes());
    }
    let mut report = to_json(&estimate, gpu);
    (report["text"], report["roofline"]) = (text.into(), picture.into());
    files::print(format!("{report:#}\n").as_bytes())
}

type Judged<'a> = (&'a Candidate, Result<Estimate, Diagnostic>);

fn rank(mut all: Vec<Judged>, gpu: &Gpu, input: &Input, options: &Options) -> Result<()> {
    let time = |(_, estimate): &Judged| estimate.as_ref().map_or(f64::INFINITY, |estimate| estimate.microseconds);
    all.sort_by(|one, other| time(one).total_cmp(&time(other)));
    if let Some((_, Err(error))) = all.first() {
        bail!(input.error(error.clone()));
    }
    if options.json {
        let row = |(candidate, estimate): &Judged| {
            let mut row =
                estimate.as_ref().map_or_else(|error| json!({ "error": error.message }), |it| to_json(it, gpu));
            row["candidate"] = candidate.to_string().into();
            row
        };
        return files::print(format!("{:#}\n", all.iter().map(row).collect::<Value>()).as_bytes());
    }
    let line = |(candidate, estimate): &Judged| match estimate {
        Ok(it) => format!("{:>10.1} µs  {:<14}  {candidate}\n", it.microseconds, bound_name(it).replace('_', " ")),
        Err(error) => format!("{:>13}  {:<14}  {candidate}: {}\n", "failed", "", error.message),
    };
    files::print(all.iter().map(line).collect::<String>().as_bytes())
}

fn bound_name(estimate: &Estimate) -> &'static str {
    estimate.bound.into()
}

fn to_json(estimate: &Estimate, gpu: &Gpu) -> Value {
    json!({
        "version": JSON_VERSION,
        "gpu": gpu.name,
        "microseconds": estimate.microseconds,
        "bound": bound_name(estimate),
        "cause": estimate.cause,
        "utilisation": estimate.utilisation.iter().cloned().collect::<BTreeMap<_, _>>(),
        "ctas": estimate.ctas,
        "ctas_per_sm": estimate.ctas_per_sm,
        "operations": estimate.operations,
        "dram_bytes": estimate.dram_bytes,
        "guessed_loops": estimate.guessed_loops.iter().map(ToString::to_string).collect::<Value>(),
    })
}

fn text(estimate: &Estimate, gpu: &Gpu) -> String {
    let Estimate { microseconds, cause, ctas, ctas_per_sm, operations, dram_bytes, .. } = estimate;
    let mut busy: Vec<_> = estimate.utilisation.iter().filter(|(_, share)| *share >= 0.05).collect();
    busy.sort_by(|one, other| other.1.total_cmp(&one.1));
    let mut lines = vec![
        format!("about {microseconds:.1} µs on the {}", gpu.name),
        format!("  bound by {cause}"),
        format!(
            "  {:.3} TFLOP/s and {:.3} TB/s of DRAM",
            operations / microseconds / 1e6,
            dram_bytes / microseconds / 1e6
        ),
        format!("  {ctas} CTAs, of which an SM holds {ctas_per_sm}"),
    ];
    lines.extend(busy.iter().map(|(resource, share)| format!("  {:3.0}% {resource}", 100.0 * share)));
    lines.extend(
        estimate.guessed_loops.iter().map(|at| format!("  the loop at {at} depends on data, so its length is a guess")),
    );
    if !gpu.is_measured {
        lines.push("  this GPU's speeds come from its data sheet, and no estimate for it has been checked".into());
    }
    lines.join("\n") + "\n"
}
