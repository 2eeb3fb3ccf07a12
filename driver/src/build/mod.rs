//! Builds tile programs, for compilers that target Tilewright.
//!
//! ```
//! use tilewright::build::{Access, Program};
//! use tilewright::{Element, Emit, Options};
//!
//! # fn main() -> Result<(), tilewright::Diagnostic> {
//! let mut program = Program::new("double");
//! program.entry("double", |b| {
//!     let (base, length) = (b.pointer_parameter(Element::F32)?, b.parameter(Element::I32)?);
//!     let (view, i) = (b.view(base, &[length], &[b.i32(1)?], None)?, b.block_id(0)?);
//!     let (tile, read) = b.load(view, &[i], &[1024], Access::new())?;
//!     b.store(view, &[i], b.add(tile, tile)?, Access::new().after(read))?;
//!     Ok(())
//! })?;
//! let output = tilewright::compile(program.source(), Emit::Ptx, &Options::default())?;
//! assert!(output.remarks.iter().flat_map(|remark| &remark.position).all(|at| at.file.ends_with(".rs")));
//! # Ok(())
//! # }
//! ```
//!
//! Each call is checked as it is made. A mistake is a [`Diagnostic`] at the line of that call, or at the position
//! given to [`Builder::at`], and the builder stays usable. Remarks and line information carry the same positions.
//!
//! A tile's dimensions are powers of two, and a scalar has the shape `[]`. Shapes and elements never change by
//! themselves: see [`Builder::broadcast`] and [`Builder::convert`].

mod arithmetic;
mod builder;
mod combine;
mod control;
mod function;
mod memory;
mod shapes;

use std::panic::Location;
use std::rc::Rc;

use tilewright_ir::ops::Global;
use tilewright_ir::{self as ir, Attr, DIALECT_VERSION, Op, Session};

pub use arithmetic::{Mode, Rounding};
pub use builder::{Builder, Value};
pub use control::Counter;
pub use function::Function;
pub use memory::{Access, Order, Padding, Scope, Update};

use crate::{Diagnostic, Element, Position, Severity, Source};

/// What the builder's calls give.
pub type Result<T> = std::result::Result<T, Diagnostic>;

/// Finished kernels. It is plain data, which any thread may compile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    name: String,
    entries: Vec<String>,
    globals: Vec<(String, Element)>,
    /// The module in the `tile` dialect, with locations.
    text: String,
}

const END: &str = "}\n";

impl Program {
    /// A program with no kernel yet. The name is for messages.
    pub fn new(name: &str) -> Self {
        let text = format!("module attributes {{tile.version = {DIALECT_VERSION}}} {{\n{END}");
        Self { name: name.into(), entries: Vec::new(), globals: Vec::new(), text }
    }

    /// Adds a kernel, whose parameters and body `build` gives. After an error the program is as it was.
    #[track_caller]
    pub fn entry(&mut self, name: &str, build: impl FnOnce(&Builder) -> Result<()>) -> Result<()> {
        self.add(name, None, build)
    }

    /// As [`Program::entry`], with the kernel and all inside it [at](Builder::at) a position in a front end's source.
    pub fn entry_at(
        &mut self,
        position: &Position,
        name: &str,
        build: impl FnOnce(&Builder) -> Result<()>,
    ) -> Result<()> {
        self.add(name, Some(position.clone()), build)
    }

    /// Adds an array that lives as long as the loaded program, and starts with these little-endian bytes. Entries that
    /// are added later reach it through [`Builder::address_of`], and the host finds it by its name.
    #[track_caller]
    pub fn global(&mut self, name: &str, element: Element, bytes: &[u8]) -> Result<()> {
        let (position, width) = (caller(), element.bytes() as usize);
        self.require_new(name, &position)?;
        if bytes.is_empty() || !bytes.len().is_multiple_of(width) {
            return Err(error_at(&position, format!("{} bytes are not one or more whole {element}s", bytes.len())));
        }
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let numbers: Vec<u64> = bytes.chunks(width).map(number).collect();
        let session = Session::default();
        let module = session.empty_module(session.ctx().loc(&position.file, position.line, position.column));
        let global = add_global(*module, name, element, &numbers);
        session.verify(global)?;
        self.append(&global.text(true));
        self.globals.push((name.into(), element));
        Ok(())
    }

    /// The program as [`compile`](crate::compile()), [`interpret`](crate::interpret), [`Cache`](crate::Cache) and
    /// [`Kernel`](crate::Kernel) take it. The bytes are `tile` dialect text, which the tools read too.
    pub fn source(&self) -> Source<'_> {
        Source { name: &self.name, bytes: self.text.as_bytes() }
    }

    #[track_caller]
    fn add(&mut self, name: &str, at: Option<Position>, build: impl FnOnce(&Builder) -> Result<()>) -> Result<()> {
        let position = at.clone().unwrap_or(caller());
        self.require_new(name, &position)?;
        let session = Rc::new(Session::default());
        let module = session.empty_module(session.ctx().loc(&position.file, position.line, position.column));
        // The verifier needs only each global's name and type.
        for (name, element) in &self.globals {
            add_global(*module, name, *element, &[0]);
        }
        let builder = Builder::new(session.clone(), *module, name, at);
        build(&builder)?;
        self.append(&builder.finish()?);
        self.entries.push(name.into());
        Ok(())
    }

    fn require_new(&self, name: &str, position: &Position) -> Result<()> {
        let taken_by = if self.entries.iter().any(|entry| entry == name) {
            "an entry"
        } else if self.globals.iter().any(|(global, _)| global == name) {
            "a global"
        } else {
            return Ok(());
        };
        Err(error_at(position, format!("the program already has {taken_by} `{name}`")))
    }

    fn append(&mut self, op: &str) {
        self.text.insert_str(self.text.len() - END.len(), &format!("{op}\n"));
    }
}

fn add_global(module: Op, name: &str, element: Element, numbers: &[u64]) -> Op {
    let value = Attr::numbers(module.ctx().number(element).with_shape(&[numbers.len()]), numbers);
    Global::build(&ir::Builder::at_end(module.body(), module.loc()), name.into(), value, None).done()
}

fn error_at(position: &Position, message: String) -> Diagnostic {
    Diagnostic { severity: Severity::Error, position: Some(position.clone()), message }
}

#[track_caller]
fn caller() -> Position {
    let caller = Location::caller();
    Position { file: caller.file().into(), line: caller.line(), column: caller.column() }
}

/// Returns an error at a call's position unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $call:expr, $($message:tt)*) => {
        if !$condition {
            return Err($call.error(format!($($message)*)));
        }
    };
}
use ensure;

/// Declares public enumerations whose cases the dialect has under the same names.
macro_rules! mirrored {
    ($($(#[$doc:meta])* $name:ident { $($(#[$case_doc:meta])* $case:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$case_doc])* $case),* }

        impl $name {
            fn internal(self) -> tilewright_ir::$name {
                match self { $(Self::$case => tilewright_ir::$name::$case),* }
            }
        }
    )*};
}
use mirrored;
