//! Internal to Tilewright: no stability is promised.
//!
//! The `tile` and `sched` dialects, their verifiers, and the typed handles and builder that every other crate
//! uses to read and write MLIR. They reach MLIR through melior. The few direct calls into C, and so all `unsafe`
//! code, are in `handle` and `native`.

mod build;
mod diagnostic;
mod enums;
pub mod format;
mod handle;
pub mod hints;
mod kind;
mod native;
pub mod ods;
pub mod ops;
pub mod plan;
mod text;
mod verify;

pub use build::{Builder, BuiltOp, Mapping, NewOp};
pub use diagnostic::{CallStack, Diagnostic, Error, Position, Result, Severity};
pub use enums::*;
pub use handle::{Attr, Block, Ctx, Loc, Op, Ty, Value, ViewType};
pub use kind::Kind;
pub use native::{
    Module, Nvptx, OptCommand, OptResult, Pass, Pipeline, Session, exit_on_llvm_errors, load_dialects, register,
    serve_language,
};
pub use text::check_text;
pub use tilewright_abi::Element;

/// The version of the dialect's text, stored in a module's `tile.version` attribute. Text without one is version 1.
pub const DIALECT_VERSION: i64 = 1;
