//! Internal to Tilewright: the executables are the interface, and this library promises no stability.
//!
//! Each executable holds all the tools, and acts as the one whose name it is called by. So one copy of LLVM and a few
//! links make a whole installation.

// These macros panic on a full or closed stream. `files` and `report` have what to use instead.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod assembler;
mod explain;
mod files;
pub mod numbers;
mod opt;
mod report;
mod run;
mod stages;
mod template;
mod translate;

use std::env;
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use clap_complete::Shell;
use tilewright::Component;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::FmtSpan;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
pub enum Tool {
    #[strum(serialize = "tile-as", serialize = "tileiras")]
    As,
    /// cuTile looks for it beside `tileiras`, to dump programs as text.
    #[strum(serialize = "tileirdisasm")]
    Disassemble,
    #[strum(serialize = "tile-lsp-server")]
    LanguageServer,
    #[strum(serialize = "tile-opt")]
    Opt,
    #[strum(serialize = "tile-run")]
    Run,
    #[strum(serialize = "tile-translate")]
    Translate,
}

impl Tool {
    /// The tool that this process's name asks for.
    pub fn invoked() -> Option<Self> {
        Path::new(&env::args_os().next()?).file_name()?.to_str()?.parse().ok()
    }
}

/// Runs the tool that the process is named after, or else this one.
pub fn main(default: Tool) -> ExitCode {
    let outcome = start_tracing().and_then(|()| match Tool::invoked().unwrap_or(default) {
        Tool::As => assembler::main(),
        Tool::Disassemble => assembler::disassemble(),
        Tool::LanguageServer => opt::serve(),
        Tool::Opt => opt::main(),
        Tool::Run => run::main(),
        Tool::Translate => translate::main(),
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            report::failure(&error);
            ExitCode::FAILURE
        }
    }
}

const ENVIRONMENT_HELP: &str = "Environment:
  TILEWRIGHT_CACHE The folder in which tile-run's --tune and --bench keep kernels and results; empty for none
  TILEWRIGHT_LOG   `info` prints each pass and step with its time; `debug` and `trace` print more
  TILEWRIGHT_CUDA  The only CUDA toolkit in which to look for ptxas, fatbinary and libdevice";

fn start_tracing() -> anyhow::Result<()> {
    if let Ok(level) = env::var("TILEWRIGHT_LOG") {
        let level: LevelFilter = level.parse().map_err(|error| anyhow::anyhow!("TILEWRIGHT_LOG: {error}"))?;
        let format = tracing_subscriber::fmt().with_timer(tracing_subscriber::fmt::time::uptime()).with_target(false);
        // It would report a failed write with `eprintln!`, and panic.
        let format = format.log_internal_errors(false);
        format.with_max_level(level).with_span_events(FmtSpan::CLOSE).with_writer(std::io::stderr).init();
    }
    Ok(())
}

const HINTS_VARIABLE: &str = "TILEWRIGHT_HINTS";

/// Clients key their caches on this, so it names all that decides our output: this build, the toolkit, and any hints.
fn version() -> String {
    let build = buildid::build_id().map_or("unknown".into(), hex::encode);
    let &(major, minor) = tilewright::BYTECODE_VERSIONS.iter().max().expect("some bytecode version is supported");
    let [ptxas, libdevice] = [Component::Ptxas, Component::Libdevice]
        .map(|component| component.path().map_or("not found".into(), Path::to_string_lossy));
    let hints = env::var(HINTS_VARIABLE).map_or(String::new(), |hints| format!("\nhints: {hints}"));
    format!(
        "(Tilewright) {}, build {build}\nTile IR bytecode up to release {major}.{minor}, V{major}.{minor}.0\n\
         ptxas: {ptxas}\nlibdevice: {libdevice}{hints}",
        env!("CARGO_PKG_VERSION")
    )
}

/// Parses a command line, or exits after an error, the help, the version or completions. The version is worked out
/// only if it is asked for.
fn parse<T: clap::Parser>(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> anyhow::Result<T> {
    let completions = clap::Arg::new("completions").long("completions").value_name("SHELL").exclusive(true);
    let completions = completions.value_parser(clap::value_parser!(Shell)).ignore_case(true).help_heading(None);
    let mut command = T::command().arg(completions.help("Prints a script that completes this tool's options"));
    let stop = match command.try_get_matches_from_mut(arguments) {
        Ok(matches) => match matches.get_one::<Shell>("completions") {
            Some(&shell) => {
                let (name, mut script) = (command.get_name().to_owned(), Vec::new());
                clap_complete::generate(shell, &mut command, name, &mut script);
                files::print(&script)?;
                std::process::exit(0)
            }
            None => return Ok(T::from_arg_matches(&matches)?),
        },
        Err(stop) => stop,
    };
    let text = match stop.kind() {
        clap::error::ErrorKind::DisplayVersion => format!("{} {}\n", T::command().get_name(), version()),
        // clap colours the help for a terminal, but would ignore a failure to write it to a file.
        clap::error::ErrorKind::DisplayHelp if !std::io::stdout().is_terminal() => stop.to_string(),
        _ => stop.exit(),
    };
    files::print(text.as_bytes())?;
    std::process::exit(0)
}
