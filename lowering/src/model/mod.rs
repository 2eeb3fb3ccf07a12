//! What a plan needs of an SM, and how long it will take.
//!
//! A [`Program`] is what the models know of an entry, and a [`Candidate`] is one way to run it. The resource model is
//! [`registers`], [`shared`], [`tensor_memory`] and [`occupancy`]. The cost model is [`work`], which prices each op,
//! and [`time`], which adds the prices up for the [`Extents`] of some launch.

mod candidate;
mod extents;
pub mod first_fit;
mod instructions;
mod launch;
pub mod occupancy;
mod program;
pub mod reduction;
pub mod registers;
mod sample;
pub mod shared;
pub mod tensor_memory;
#[cfg(test)]
mod tests;
pub mod time;
pub mod timeline;
pub mod work;

pub use candidate::{Candidate, LoopSchedule};
pub use extents::Extents;
pub use launch::Launch;
pub use program::Program;
pub use shared::SCRATCH_RESERVE;
