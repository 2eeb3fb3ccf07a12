//! Internal to Tilewright: what the tools need beyond the public interface.

use tilewright_ir::ops::Entry;
use tilewright_ir::{Op, Session};
use tilewright_lowering::explain::{self, Estimate, Gpu, Launch};

pub use crate::compile::{attach_target, resume};
use crate::contain::contained;
use crate::{Diagnostic, Kernel, Source, compile, error};

fn find_entry(module: Op, source: Source, name: &str) -> Result<Entry, Diagnostic> {
    let found = Entry::all_in(module).into_iter().find(|entry| entry.sym_name() == name);
    found.ok_or_else(|| error(format!("{} has no entry `{name}`", source.name)))
}

/// Reads a program, and lends one of its entries.
pub fn with_entry<T>(
    source: Source,
    name: &str,
    work: impl FnOnce(Entry) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    contained(|| {
        let session = Session::default();
        let module = source.read(&session)?;
        work(find_entry(*module, source, name)?)
    })
}

/// The cost model's view of a launch. `is_portable` plans as for cuTile's launchers.
pub fn estimate(
    kernel: &Kernel,
    launch: &Launch,
    gpu: &'static Gpu,
    is_portable: bool,
) -> Result<Estimate, Diagnostic> {
    let arch = gpu.arch.parse().map_err(error)?;
    let options = if is_portable { kernel.options(arch) } else { kernel.options_for_own_launcher(arch) };
    contained(|| {
        tilewright_lowering::register();
        let session = Session::default();
        let module = compile::read_with_hints(kernel.source(), &session, &options)?;
        attach_target(*module, &options);
        session.run(*module, "tile-to-planned", false)?;
        let estimate = explain::estimate(find_entry(*module, kernel.source(), kernel.entry())?, launch, gpu)?;
        // A plan may yet turn out not to fit.
        session.run(*module, "planned-to-scheduled", false)?;
        Ok(estimate)
    })
}
