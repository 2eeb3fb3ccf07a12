//! Compiles GPU tile programs, as `tile` dialect text or CUDA Tile IR bytecode, to PTX or any stage on the way.
//!
//! ```no_run
//! use tilewright::{Emit, Options, Source};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let source = Source { name: "softmax.mlir", bytes: &std::fs::read("softmax.mlir")? };
//! let mut options = Options::default();
//! options.arch = "sm_80".parse()?;
//! options.hints.push("occupancy=4".parse()?);
//! let output = tilewright::compile(source, Emit::Ptx, &options)?;
//! output.remarks.iter().for_each(|remark| println!("{remark}"));
//! std::fs::write("softmax.ptx", output.bytes)?;
//! # Ok(())
//! # }
//! ```
//!
//! Other compilers make programs with [`build`], or in an MLIR context of their own with [`mlir`].

mod assemble;
pub mod build;
mod cache;
mod compile;
mod contain;
mod hints;
#[doc(hidden)]
pub mod internal;
mod kernel;
pub mod mlir;
mod options;
mod signature;
mod source;
mod toolchain;
pub mod tune;

pub use assemble::{Cubin, assemble};
pub use cache::Cache;
pub use compile::{Output, bundle, compile, interpret, interpret_into};
pub use hints::HintOverride;
pub use kernel::{ByTarget, Kernel};
pub use options::{Arch, Emit, Options};
pub use source::Source;
pub use tilewright_abi::{Argument, Element, Launch, Manifest, Parameter, Signature};
pub use tilewright_bytecode::VERSIONS as BYTECODE_VERSIONS;
pub use tilewright_ir::{Diagnostic, Position, Severity};
pub use tilewright_runtime as runtime;
pub use toolchain::Component;

/// Runs the manual's Rust blocks.
#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;

/// An error that belongs to no place in the source.
fn error(message: impl Into<String>) -> Diagnostic {
    Diagnostic { severity: Severity::Error, position: None, message: message.into() }
}
