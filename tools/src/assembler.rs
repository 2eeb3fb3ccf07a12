//! `tile-as`: the command line of NVIDIA's `tileiras`, and the messages that its clients parse.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser, ValueEnum};
use tilewright::{
    Arch, BYTECODE_VERSIONS, Component, Diagnostic, Emit, HintOverride, Options, Output, Position, Severity,
};

use crate::files::{self, Input};
use crate::report::{Worded, messageln};

/// Compiles Tile IR bytecode to a cubin, or to PTX where there is no ptxas. The CUDA driver loads either.
///
/// It takes the command line of NVIDIA's tileiras. Link it as `tileiras` on PATH, and cuTile compiles with it.
#[derive(Parser)]
#[command(name = "tile-as", version, after_help = crate::ENVIRONMENT_HELP, args_override_self = true)]
struct Command {
    /// Tile IR bytecode or tile dialect text; `-` is standard input
    #[arg(required_unless_present = "list_versions")]
    file: Option<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "elf.o")]
    output_file: PathBuf,
    #[arg(long, visible_alias = "arch", value_name = "ARCH", default_value_t, help = architectures_help())]
    gpu_name: Arch,
    /// How hard ptxas optimises, from 0 to 3
    #[arg(short = 'O', long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(0..=3))]
    opt_level: u8,
    /// Maps machine code to source lines
    #[arg(long)]
    lineinfo: bool,
    /// Makes unoptimised code for a debugger, with DWARF for its kernels and lines
    #[arg(short = 'g', long)]
    device_debug: bool,
    /// Sets hints, as tile-translate's --hint does. cuTile passes none, so the environment can give them
    #[arg(long = "hint", value_name = "KEY=VALUE", value_delimiter = ',', env = crate::HINTS_VARIABLE)]
    hints: Vec<HintOverride>,
    /// Prints the bytecode versions that can be read
    #[arg(long)]
    list_versions: bool,
    #[command(flatten)]
    remarks: Remarks,
    #[command(flatten)]
    foreign: Foreign,
}

/// Spelled as LLVM lists an option's values, because FlashInfer looks for `=sm_90` to learn that a GPU is supported.
fn architectures_help() -> String {
    let values: Vec<_> = Arch::all().map(|arch| format!("={arch}")).collect();
    format!("The GPU architecture: {}", values.join(" "))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Remarks")]
struct Remarks {
    /// Reports the compiler's decisions. They have no categories: any value but `none` gives them all
    #[arg(long, value_name = "CATEGORY", ignore_case = true, action = clap::ArgAction::Append)]
    #[arg(visible_aliases = ["remarks-passed", "remarks-missed", "remarks-failed", "remarks-analysis"])]
    remarks: Vec<Category>,
    /// Whether remarks go to standard error or to a file
    #[arg(long, value_name = "FORMAT", default_value = "command-line", ignore_case = true)]
    remark_format: Format,
    /// The file for remarks in YAML
    #[arg(long, value_name = "FILE", default_value = "tileir_remarks.yaml")]
    remarks_output_file: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Category {
    None,
    All,
    Memory,
    Tensorcore,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    CommandLine,
    Yaml,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options that only NVIDIA's compiler acts on")]
struct Foreign {
    /// Ignored: there is no host code
    #[arg(long, value_name = "ARCH")]
    host_arch: Option<String>,
    /// Ignored: there is no host code
    #[arg(long, value_name = "OS")]
    host_os: Option<String>,
    /// Ignored, with a warning
    #[arg(long, value_name = "TOOL")]
    sanitize: Option<String>,
    /// Ignored, with a warning
    #[arg(long, value_name = "FILE")]
    apply_controls: Option<PathBuf>,
    /// Refused: preview features are not supported
    #[arg(long, value_name = "FEATURE")]
    preview: Vec<String>,
    /// Refused: tile libraries are a preview feature
    #[arg(short, value_name = "LIBRARY")]
    libraries: Vec<PathBuf>,
}

impl Foreign {
    fn check(&self) -> Result<()> {
        ensure!(self.preview.is_empty(), "Tilewright does not support the preview `{}`", self.preview.join(","));
        ensure!(self.libraries.is_empty(), "Tilewright does not support tile libraries (-l)");
        if self.sanitize.is_some() {
            messageln!("warning: --sanitize is ignored: run the program under compute-sanitizer");
        }
        if self.apply_controls.is_some() {
            messageln!("warning: --apply-controls is ignored");
        }
        Ok(())
    }
}

/// `tileiras` also takes its long options with one dash, as in `-arch=sm_90`.
fn with_two_dashes<T: CommandFactory>(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut command = T::command();
    command.build();
    let names: Vec<_> = command.get_arguments().filter_map(clap::Arg::get_long_and_visible_aliases).flatten().collect();
    let is_long = |text: &str| text.strip_prefix('-')?.split('=').next().map(|name| names.contains(&name));
    let respell = |argument: OsString| match argument.to_str() {
        Some("--help-list" | "--help-hidden" | "--help-list-hidden") => "--help".into(),
        Some(text) if is_long(text) == Some(true) => format!("-{text}").into(),
        _ => argument,
    };
    arguments.map(respell).collect()
}

pub fn main() -> Result<()> {
    let command: Command = crate::parse(with_two_dashes::<Command>(env::args_os()))?;
    let Some(file) = command.file.filter(|_| !command.list_versions) else {
        let lines: String = BYTECODE_VERSIONS.iter().map(|(major, minor)| format!("{major}.{minor}\n")).collect();
        return files::print(lines.as_bytes());
    };
    command.foreign.check()?;
    files::refuse_overwrite(&file, &command.output_file)?;
    if command.remarks.are_wanted() && matches!(command.remarks.remark_format, Format::Yaml) {
        files::refuse_overwrite(&file, &command.remarks.remarks_output_file)?;
    }
    let mut options = Options::default();
    (options.arch, options.opt_level) = (command.gpu_name, command.opt_level);
    options.hints = command.hints;
    (options.line_info, options.device_debug) = (command.lineinfo, command.device_debug);
    let output = compile(&Input::read(&file)?, &options).map_err(|error| Worded(located(&error)))?;
    output.warnings.iter().for_each(|warning| messageln!("{}", located(warning)));
    command.remarks.write(&output)?;
    files::write(&command.output_file, &output.bytes)
}

fn compile(input: &Input, options: &Options) -> Result<Output, Diagnostic> {
    let mut output = tilewright::compile(input.source(), Emit::Ptx, options)?;
    // A module with no kernel is a probe for bytecode versions, whose answer must not depend on ptxas.
    if !output.signatures.is_empty() && Component::Ptxas.path().is_some() {
        let cubin = tilewright::assemble(&String::from_utf8_lossy(&output.bytes), options)?;
        let remark =
            |line: &str| Diagnostic { severity: Severity::Remark, position: None, message: line.trim().into() };
        output.remarks.extend(cubin.report.lines().filter(|line| !line.contains("Compile time")).map(remark));
        output.bytes = cubin.bytes;
    }
    Ok(output)
}

fn located(Diagnostic { severity, position, message }: &Diagnostic) -> String {
    match position {
        Some(Position { file, line, column }) => format!("loc(\"{file}\":{line}:{column}): {severity}: {message}"),
        None => format!("{severity}: {message}"),
    }
}

impl Remarks {
    fn are_wanted(&self) -> bool {
        self.remarks.iter().any(|&category| category != Category::None)
    }

    fn write(&self, output: &Output) -> Result<()> {
        if !self.are_wanted() {
            return Ok(());
        }
        match self.remark_format {
            Format::CommandLine => output.remarks.iter().for_each(|remark| messageln!("{}", located(remark))),
            Format::Yaml => {
                let kernels: Vec<_> = output.signatures.iter().map(|signature| signature.name.as_str()).collect();
                let documents: String = output.remarks.iter().map(|remark| yaml(remark, &kernels.join(", "))).collect();
                files::write(&self.remarks_output_file, documents.as_bytes())?;
            }
        }
        Ok(())
    }
}

/// One of LLVM's optimisation records. A JSON string is a YAML scalar too.
fn yaml(remark: &Diagnostic, function: &str) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let place = remark.position.iter().map(|Position { file, line, column }| {
        format!("DebugLoc:        {{ File: {}, Line: {line}, Column: {column} }}\n", quoted(file))
    });
    format!(
        "--- !Analysis\nPass:            Tilewright\nName:            Decision\n{}Function:        {}\n\
         Args:\n  - Remark:      {}\n...\n",
        place.collect::<String>(),
        quoted(function),
        quoted(&remark.message)
    )
}

/// Prints Tile IR bytecode as tile dialect text.
#[derive(Parser)]
#[command(name = "tileirdisasm", version)]
struct Disassembler {
    /// Tile IR bytecode; `-` is standard input
    file: PathBuf,
    /// Prints each op's source location
    #[arg(long)]
    print_debug_info: bool,
}

pub fn disassemble() -> Result<()> {
    let command: Disassembler = crate::parse(with_two_dashes::<Disassembler>(env::args_os()))?;
    let input = Input::read(&command.file)?;
    let mut options = Options::default();
    options.line_info = command.print_debug_info;
    let output = tilewright::compile(input.source(), Emit::Tile, &options);
    files::print(&output.map_err(|error| Worded(located(&error)))?.bytes)
}
