use super::{Fill, Load, Prefetch, PrefetchTile, Store};
use crate::{Kind, Op, Value};

/// Which tile of its view an access moves. Along each dimension the tile starts at its index times its step.
pub struct Window {
    pub indices: Vec<Value>,
    pub steps: Vec<usize>,
}

impl Window {
    /// `None` unless the op is a load, a store, a fill or a prefetch.
    pub fn of(op: Op) -> Option<Self> {
        let (indices, steps) = match op.kind() {
            Kind::Load => (Load(op).indices(), Load(op).tile_steps()),
            Kind::Store => (Store(op).indices(), Store(op).tile_steps()),
            Kind::Fill => (Fill(op).indices(), Fill(op).steps()),
            Kind::Prefetch => (Prefetch(op).indices(), Prefetch(op).steps()),
            Kind::PrefetchTile => (PrefetchTile(op).indices(), PrefetchTile(op).steps()),
            _ => return None,
        };
        Some(Self { indices, steps })
    }
}
