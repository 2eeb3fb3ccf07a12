//! What the compiler and every device (GPU, simulator, interpreter) agree on.

#[doc(hidden)]
pub mod descriptor_pool;
#[doc(hidden)]
pub mod dynamic_shared;
mod element;
mod launch;
mod manifest;
#[doc(hidden)]
pub mod pages;
mod signature;

pub use element::Element;
pub use launch::{Argument, Launch};
pub use manifest::Manifest;
pub use signature::{Parameter, Signature};
