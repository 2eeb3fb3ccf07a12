//! Sessions, passes and the NVPTX back end: the Rust side of the C++ shim.
#![allow(unsafe_code)]

mod nvptx;
mod opt;
mod passes;
mod session;

use std::panic::{AssertUnwindSafe, catch_unwind};

use mlir_sys::{MlirAttribute, MlirOperation, MlirStringRef};

pub use nvptx::{Nvptx, exit_on_llvm_errors};
pub use opt::{OptCommand, OptResult, serve_language};
pub use passes::{Pass, Pipeline, register};
pub use session::{Module, Session, load_dialects};

use crate::handle::owned;
use crate::{Attr, Error, Op, Result, verify};

/// Runs Rust code for a C++ caller: an error or a panic becomes a diagnostic and `false`.
fn reported(op: Op, work: impl FnOnce() -> Result) -> bool {
    let loc = op.loc();
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let literal = panic.downcast_ref::<&str>().copied();
        let cause = formatted.or(literal).unwrap_or("unknown cause");
        Err(Error { loc, message: format!("internal compiler error: {cause}") })
    });
    outcome.map_err(Error::emit).is_ok()
}

// SAFETY: only the glue uses this name, and it declares the same signature.
#[unsafe(no_mangle)]
extern "C" fn tilewright_verify_op(op: MlirOperation) -> bool {
    reported(Op(op), || verify::op(Op(op)))
}

// SAFETY: as above.
#[unsafe(no_mangle)]
extern "C" fn tilewright_verify_attribute(op: MlirOperation, name: MlirStringRef, value: MlirAttribute) -> bool {
    // SAFETY: the glue passes an attribute's name, which the context owns.
    let name = unsafe { owned(name) };
    reported(Op(op), || verify::attribute(Op(op), &name, Attr(value)))
}
