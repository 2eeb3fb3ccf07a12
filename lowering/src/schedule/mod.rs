//! The passes that carry out the plan. `passes.rs` has the order in which they run.

pub mod allocate;
pub mod assign_layouts;
pub mod batch_loads;
pub mod buffers;
mod channels;
mod completion;
pub mod defer_stores;
mod descriptors;
mod k_order;
pub mod merge_blocks;
pub mod ping_pong;
pub mod pipeline;
pub mod place_waits;
pub mod prefetch;
pub mod share_mbarriers;
pub mod split_roles;
mod streaming;
pub mod synchronise;
mod tensor_memory;
