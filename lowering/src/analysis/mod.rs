//! Questions about a program that change nothing.

pub mod access;
pub mod accumulators;
pub mod dependences;
pub mod facts;
pub mod flow;
pub mod load_warp;
pub mod pressure;
pub mod ranges;
pub mod reads;
pub mod route;
pub mod scheduled;
pub mod scratch;
pub mod slice;
#[cfg(test)]
mod tests;
pub mod tokens;
