//! The `tile` dialect and Tilewright's passes in a caller's own MLIR context.
//!
//! After [`register`], build or parse a module there. Then either [`compile`] it, or run the pipelines in a pass
//! manager of your own, between [`Lowering::start`] and [`Lowering::finish`].

/// The version of melior that these functions take.
pub use melior;
use melior::Context;
use melior::ir::Module;
use melior::ir::operation::{OperationLike, OperationPrintingFlags};

use crate::{Diagnostic, Emit, Options, Output, Source, error};

/// Stands for a file's name in messages.
const NAME: &str = "the module";

/// Adds the `tile` dialect, and the upstream dialects that it is lowered to, to a context. It also makes the passes
/// and pipelines of `tile-opt` known to every context. Calling it again does no harm.
pub fn register(context: &Context) {
    tilewright_ir::load_dialects(context);
    tilewright_lowering::register();
}

/// As [`compile`](crate::compile()), for a module of `tile.entry` ops. The module stays as it is.
pub fn compile(module: &Module, emit: Emit, options: &Options) -> Result<Output, Diagnostic> {
    crate::compile(Source { name: NAME, bytes: text(module)?.as_bytes() }, emit, options)
}

/// A compilation whose pipelines the caller runs, with passes of its own before and between them.
///
/// They are `tile-to-scheduled`, `scheduled-to-gpu` and `gpu-to-nvvm`, and report to the context's diagnostic handlers.
/// What lies between the first two is internal.
#[derive(Clone, Debug)]
pub struct Lowering {
    options: Options,
    checked: Output,
}

impl Lowering {
    /// Checks a module of `tile.entry` ops, and replaces it by one that has the options' architecture and hints.
    pub fn start<'c>(context: &'c Context, module: &mut Module<'c>, options: &Options) -> Result<Self, Diagnostic> {
        let as_text = Options { line_info: true, shows_target: true, ..options.clone() };
        let mut checked = compile(module, Emit::Tile, &as_text)?;
        let parsed = Module::parse(context, &String::from_utf8_lossy(&std::mem::take(&mut checked.bytes)));
        *module = parsed.ok_or_else(|| error("the context lacks the tile dialect: call `register` first"))?;
        Ok(Self { options: options.clone(), checked })
    }

    /// Takes the module on from `scheduled-to-gpu` or `gpu-to-nvvm`, to [`Emit::Nvvm`] or a later stage.
    ///
    /// The caller's passes must keep the kernels' parameters, and add only what the architecture has.
    pub fn finish(&self, module: &Module, emit: Emit) -> Result<Output, Diagnostic> {
        if matches!(emit, Emit::Tile | Emit::Scheduled | Emit::Gpu | Emit::TileIrBc) {
            return Err(error(format!("a lowered module cannot go back to `{emit}`")));
        }
        let text = text(module)?;
        let source = Source { name: NAME, bytes: text.as_bytes() };
        let mut output =
            crate::compile::resume(source, Emit::Gpu, self.checked.signatures.clone(), emit, &self.options)?;
        output.warnings.splice(..0, self.checked.warnings.iter().cloned());
        Ok(output)
    }
}

/// Modules cross between contexts as text, so nothing here depends on how the caller's is set up.
fn text(module: &Module) -> Result<String, Diagnostic> {
    let flags = OperationPrintingFlags::new().enable_debug_info(true, false);
    module.as_operation().to_string_with_flags(flags).map_err(|cause| error(format!("cannot print {NAME}: {cause}")))
}
