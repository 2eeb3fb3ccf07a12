use super::typed_ops;
use crate::plan::{Engine, Role, Task, Unit};
use crate::{Block, Op, Ty, Value};

typed_ops! {
    Ring() { buffer: Ty, stages: usize, engine: Engine, multicast: Option<usize> }
    Fill segmented (view: Value, indices: Vec<Value>, ring: Value, map: Option<Value>, once: Option<Value>) {
        steps: Vec<usize>, own_buffer: Option<Ty>
    }
    Prefetch(view: Value, indices: Vec<Value>, ring: Value) { steps: Vec<usize>, own_buffer: Option<Ty> }
    PrefetchTile(view: Value, indices: Vec<Value>) { steps: Vec<usize>, lines: Ty }
    LoadFence(tiles: Vec<Value>) {}
    FillGather(pointers: Value, ring: Value, mask: Option<Value>) {}
    Wait(ring: Value) { pending: Option<usize> }
    Channel() { sender: Task }
    OrderFills(after: Value) { for_load_warp: bool }
    TensorMaps(views: Vec<Value>) { boxes: Vec<Ty> }
    UpdateMaps(maps: Vec<Value>, views: Vec<Value>, rings: Vec<Value>) {}
    BulkStore segmented (view: Value, indices: Vec<Value>, tile: Value, map: Value, after: Option<Value>) {
        steps: Vec<usize>, buffers: usize, adds: bool
    }
    ResumeStore(map: Value) { all: bool }
    BulkWait() { read_only: bool }
    UnitMma(lhs: Value, rhs: Value, acc: Value, scales: Vec<Value>) { unit: Unit, lhs_unsigned: bool, rhs_unsigned: bool }
    TensorMemory() { columns: usize, paired: bool }
    Columns(memory: Value) { first: usize, tile: Ty, is_operand: bool, stages: Option<usize> }
    TensorStore(tile: Value, columns: Value) {}
    TensorMma(lhs: Value, rhs: Value, acc: Value, scales: Vec<Value>) { scale_tiles: Option<Vec<Ty>>, lhs_unsigned: bool, rhs_unsigned: bool }
    MmaWait(tiles: Vec<Value>) { pending: usize }
    ProxyFence() { global: bool }
    Redistribute(source: Value) { from: Option<usize>, to: Option<usize> }
    TrapIf(condition: Value) { message: String, only_simulated: bool }
    Roles() { roles: Vec<Role> }
}

/// Declares a getter and a setter for each attribute that a later pass adds to an op.
macro_rules! added_later {
    ($($op:ident { $($name:ident, $set:ident: $type:ty;)* })*) => {$(
        impl $op {$(
            pub fn $name(self) -> $type {
                self.get(stringify!($name))
            }

            pub fn $set(self, value: $type) {
                self.set(stringify!($name), value);
            }
        )*}
    )*};
}

added_later! {
    Ring {
        followed, set_followed: bool;
        follower, set_follower: bool;
        barriers, set_barriers: Option<usize>;
    }
    BulkStore {
        deferred, set_deferred: bool;
    }
    UnitMma {
        ping_pong_wait, set_ping_pong_wait: bool;
        ping_pong_signal, set_ping_pong_signal: bool;
    }
}

impl Ring {
    pub fn of(ring: Value) -> Ring {
        ring.def().and_then(Op::cast).expect("a ring comes straight from sched.ring")
    }
}

impl Fill {
    pub fn buffer(self) -> Ty {
        self.own_buffer().unwrap_or_else(|| Ring::of(self.ring()).buffer())
    }
}

impl Channel {
    pub fn of(channel: Value) -> Channel {
        channel.def().and_then(Op::cast).expect("a channel comes straight from sched.channel")
    }
}

impl TensorMaps {
    pub fn of(map: Value) -> TensorMaps {
        map.def().and_then(Op::cast).expect("a descriptor comes straight from sched.tensor_maps")
    }
}

impl Columns {
    pub fn of(columns: Value) -> Columns {
        columns.def().and_then(Op::cast).expect("columns come straight from sched.columns")
    }

    pub fn allocation(self) -> TensorMemory {
        TensorMemory::of(self.memory())
    }
}

impl TensorMemory {
    pub fn of(memory: Value) -> TensorMemory {
        memory.def().and_then(Op::cast).expect("tensor memory comes straight from sched.tensor_memory")
    }
}

impl Roles {
    /// The code of the role with this task, if there is one.
    pub fn body_of(self, task: Task) -> Option<Block> {
        let position = self.roles().iter().position(|role| role.task == task)?;
        Some(self.blocks()[position])
    }
}
