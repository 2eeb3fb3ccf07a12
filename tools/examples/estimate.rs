//! Prints the cost model's times, for tools/bench/judge_model.py.
//!
//! Each line of standard input is a JSON object with a `source` file, a `gpu`, a `grid` and the launch's `arguments`.
//! Each line of output has the `microseconds`, the `bound`, and whether any loop's length `is_guessed`.

use anyhow::{Context, Error, Result};
use serde_json::{Value, from_value, json};
use tilewright::{Emit, Kernel, Options, Source};
use tilewright_lowering::explain::{Gpu, Launch};

fn main() -> Result<()> {
    for line in std::io::stdin().lines() {
        println!("{}", answer(serde_json::from_str(&line?)?)?);
    }
    Ok(())
}

fn answer(mut request: Value) -> Result<Value> {
    let name: String = from_value(request["source"].take())?;
    let source = Source { name: &name, bytes: &std::fs::read(&name)? };
    let entries = tilewright::compile(source, Emit::Tile, &Options::default())?.signatures;
    let kernel = Kernel::new(source, &entries.first().context("the program has no entry")?.name);
    let gpu = Gpu::named(request["gpu"].as_str().context("no GPU is named")?).map_err(Error::msg)?;
    let launch =
        Launch { grid: from_value(request["grid"].take())?, arguments: from_value(request["arguments"].take())? };
    let estimate = tilewright::internal::estimate(&kernel, &launch, gpu, true)?;
    let is_guessed = !estimate.guessed_loops.is_empty();
    Ok(json!({ "microseconds": estimate.microseconds, "bound": estimate.cause, "is_guessed": is_guessed }))
}
