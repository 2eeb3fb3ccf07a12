//! `tile-opt` and `tile-lsp-server`: MLIR's own drivers, with our dialects and passes.
//!
//! MLIR parses the command line and runs the passes. The files are read and written here, as in the other tools.

use std::borrow::Cow;
use std::env;
use std::ffi::OsString;
use std::io::{IsTerminal, stdin};

use anyhow::{Context, Result, ensure};
use tilewright_ir::OptCommand;

use crate::files::{self, Input};
use crate::report::{Worded, messageln};

const MLIR_BYTECODE_MAGIC: &[u8] = b"ML\xEFR";

pub fn main() -> Result<()> {
    as_mlir_tool("tile-opt", optimise)
}

/// MLIR would answer `--version` with its own, and knows our passes only once they are registered.
fn as_mlir_tool(name: &str, run: impl FnOnce(Vec<OsString>) -> Result<()>) -> Result<()> {
    let arguments: Vec<_> = env::args_os().collect();
    if arguments.iter().any(|argument| argument == "--version") {
        return files::print(format!("{name} {}\n", crate::version()).as_bytes());
    }
    tilewright_lowering::register();
    run(arguments)
}

fn optimise(arguments: Vec<OsString>) -> Result<()> {
    let command = OptCommand::parse(arguments);
    // MLIR has already said what went wrong.
    let failure = || Worded(String::new());
    if !command.needs_input {
        ensure!(command.run(b"", "").succeeded, failure());
        return Ok(());
    }
    if command.input == *"-" && stdin().is_terminal() {
        messageln!("reading the program from standard input; Ctrl-D ends it");
    }
    let input = Input::read(&command.input)?;
    let result = command.run(&checked_program(&input)?, &input.name);
    // Under `--split-input-file`, standard output also gets the parts that worked, as it does from `mlir-opt`.
    if result.succeeded || command.output == *"-" {
        files::write(&command.output, &result.bytes)?;
    }
    ensure!(result.succeeded, failure());
    Ok(())
}

/// Speaks the Language Server Protocol on the standard streams, until the editor ends it.
pub fn serve() -> Result<()> {
    as_mlir_tool("tile-lsp-server", |arguments| {
        ensure!(tilewright_ir::serve_language(arguments), "the editor left without shutting the server down");
        Ok(())
    })
}

/// MLIR's parser has no limits, and would call other encodings and kinds of file "unexpected character".
fn checked_program(input: &Input) -> Result<Cow<'_, [u8]>> {
    let (name, source) = (&input.name, input.source());
    if source.bytes.starts_with(MLIR_BYTECODE_MAGIC) {
        return Ok(source.bytes.into());
    }
    ensure!(
        !tilewright_bytecode::is_bytecode(source.bytes),
        "{name} is Tile IR bytecode, which tile-opt does not read. `tile-translate --emit tile` turns it into text"
    );
    let text = source.text().with_context(|| format!("{name} is neither MLIR text nor MLIR bytecode"))?;
    tilewright_ir::check_text(&text, name).map_err(|error| input.error(error))?;
    // Without a byte-order mark, MLIR gets the file's own bytes, so that strings in a legacy encoding survive.
    let has_mark = matches!(source.bytes, [0xEF, 0xBB, 0xBF, ..] | [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    Ok(if has_mark { text.into_owned().into_bytes().into() } else { source.bytes.into() })
}
