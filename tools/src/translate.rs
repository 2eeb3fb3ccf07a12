//! `tile-translate`.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use strum::VariantNames;
use tilewright::{Arch, Emit, HintOverride, Options};

use crate::explain::{Compiled, Explain, Format};
use crate::files::{self, Input};
use crate::stages::{self, Printed};

/// Compiles a tile program to PTX, or to any stage before or after it.
#[derive(Parser)]
#[command(name = "tile-translate", version, after_help = crate::ENVIRONMENT_HELP)]
struct Command {
    /// Tile dialect text, Tile IR bytecode, or a later stage that this tool printed; `-` is standard input
    file: PathBuf,
    /// The GPU architecture: sm_75, 80, 86, 87, 88, 89, 90, 100, 103, 107, 110, 120 or 121. A fatbin may have
    /// several, with commas [default: sm_90]
    #[arg(long, value_delimiter = ',')]
    arch: Vec<Arch>,
    /// tile, scheduled, gpu, nvvm, llvm, ptx, cubin, fatbin or tileirbc
    #[arg(long, value_name = "STAGE", default_value = "ptx", value_parser = stage)]
    emit: Emit,
    #[arg(long = "hint", value_name = "KEY=VALUE", help = HINT_HELP)]
    hints: Vec<HintOverride>,
    #[command(flatten)]
    explain: Explain,
    /// Keeps source locations in the output
    #[arg(long)]
    lineinfo: bool,
    /// Lets num_cta_in_cga be 16. The launcher must then allow non-portable cluster sizes, as tile-run does
    #[arg(long)]
    large_clusters: bool,
    /// Lets a kernel have more than 48 KiB of shared memory before sm_90. The launcher must then give it dynamic
    /// shared memory, as tile-run does
    #[arg(long)]
    dynamic_shared: bool,
    /// The file to write; `-` is standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
}

pub const HINT_HELP: &str = "Sets a hint on every op that takes it; `sm_90.KEY=VALUE` sets it for one architecture. \
    KEY is num_cta_in_cga, occupancy, num_worker_warps_per_cta, latency, allow_tma, allow_tcgen05, unroll or alignment";

fn stage(name: &str) -> Result<Emit, String> {
    name.parse().map_err(|_| format!("the stages are {}", Emit::VARIANTS.join(", ")))
}

pub fn main() -> Result<()> {
    let mut command: Command = crate::parse(std::env::args_os())?;
    let is_written = command.output != *"-" || !command.explain.takes_standard_output();
    let is_shown = is_written && command.output == *"-" && stdout().is_terminal();
    ensure!(command.emit.is_text() || !is_shown, "a {} is binary: name a file with -o", command.emit);
    let is_page = command.explain.format == Some(Format::Html);
    ensure!(!is_page || command.arch.len() <= 1, "--explain=html shows one architecture: give --arch only one");
    files::refuse_overwrite(&command.file, &command.output)?;
    let input = Input::read(&command.file)?;
    let mut options = Options::default();
    (options.hints, options.line_info) = (command.hints, command.lineinfo);
    (options.large_clusters, options.dynamic_shared) = (command.large_clusters, command.dynamic_shared);
    let printed = Printed::of(&input, command.emit)?;
    if command.arch.is_empty() {
        command.arch.push(printed.as_ref().map_or(Arch::default(), |printed| printed.arch));
    }
    options.arch = command.arch[0];
    let located = |error| input.error(error);
    let output = match (printed, &command.arch[..], command.emit) {
        (Some(printed), archs, emit) => {
            ensure!(archs == [printed.arch], "{} was compiled for {}: leave out --arch", input.name, printed.arch);
            ensure!(command.explain.format.is_none(), "--explain needs the tile program, not a later stage");
            printed.resume(&input, emit, &options)?
        }
        (None, [_], emit) => tilewright::compile(input.source(), emit, &options).map_err(located)?,
        (None, archs, Emit::Fatbin) => tilewright::bundle(input.source(), archs, &options).map_err(located)?,
        _ => bail!("only `--emit fatbin` takes several architectures"),
    };
    input.warn(&output);
    command.explain.print(&Compiled { input: &input, options: &options, archs: &command.arch, output: &output })?;
    let bytes = stages::labelled(output, command.emit, options.arch)?;
    if is_written { files::write(&command.output, &bytes) } else { Ok(()) }
}
