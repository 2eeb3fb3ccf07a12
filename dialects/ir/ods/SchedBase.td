// The scheduled dialect, its types, and the attributes that make up a plan. Internal: it changes without notice.

include "TileBase.td"

def Sched_Dialect : Dialect {
  let name = "sched";
  let cppNamespace = "::tilewright::sched";
  let summary = "Internal: a tile program with every decision made";
  let description = [{
    Every tile has a `#sched.layout`; shared buffers, rings, asynchronous waits, barriers and warp roles are explicit.
    Ops of the tile dialect that need none of these stay as they are.
  }];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
}

//===-- Layouts and types ---------------------------------------------------===//

def Sched_Layout : AttrDef<Sched_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "for each bit of a register, lane and warp number, the bit of the row-major index that it sets";
  let parameters = (ins "::mlir::DenseI64ArrayAttr":$registers, "::mlir::DenseI64ArrayAttr":$lanes,
                        "::mlir::DenseI64ArrayAttr":$warps);
  let assemblyFormat = "`<` `registers` $registers `lanes` $lanes `warps` $warps `>`";
}

def Sched_Buffer : TypeDef<Sched_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "a tile in shared memory: for each bit of the row-major index, what it XORs into the byte offset";
  let parameters = (ins "::mlir::Type":$tile, "::mlir::DenseI64ArrayAttr":$offsets);
  let assemblyFormat = "`<` $tile `,` $offsets `>`";
}

def Sched_Ring : TypeDef<Sched_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "a queue of shared buffers";
}

def Sched_Channel : TypeDef<Sched_Dialect, "Channel"> {
  let mnemonic = "channel";
  let summary = "a way from one role to another, for one scalar or signal at a time";
}

def Sched_TensorMap : TypeDef<Sched_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "a TMA descriptor";
}

def Sched_TensorMemory : TypeDef<Sched_Dialect, "TensorMemory"> {
  let mnemonic = "tensor_memory";
  let summary = "a CTA's allocation of tensor memory";
}

def Sched_Columns : TypeDef<Sched_Dialect, "Columns"> {
  let mnemonic = "columns";
  let summary = "the columns of tensor memory that hold one tile";
}

//===-- Enumerations. src/plan.rs explains each case, and lists them in the same order. ---===//

def Sched_Step : Tile_Enum<"Step", [
  "expand", "split_cluster", "plan", "merge_blocks", "buffers", "prefetch", "split_roles", "pipeline",
  "assign_layouts", "place_waits", "defer_stores", "allocate", "synchronise", "ping_pong", "share_mbarriers",
  "batch_loads"]>;
def Sched_Task : Tile_Enum<"Task", ["compute", "load", "mma", "prefetch", "idle"]>;
def Sched_Unit : Tile_Enum<"Unit", ["fma", "mma_sync", "wgmma", "tcgen05"]>;
def Sched_Engine : Tile_Enum<"Engine", ["direct", "cp_async", "tma"]>;
def Sched_Supply : Tile_Enum<"Supply", ["ring", "shared", "shared_once", "registers"]>;
def Sched_Cooperation : Tile_Enum<"Cooperation", ["same_tile", "across_ctas", "first_cta_only"]>;

//===-- The plan. src/plan.rs explains each parameter, and lists them in the same order. --===//

// An op carries one of these under the attribute's own name: `{sched.copy = #sched.copy<tma, stages = 4>}`.
class Sched_Attr<string name, string attrMnemonic, string attrSummary> : AttrDef<Sched_Dialect, name> {
  let mnemonic = attrMnemonic;
  let summary = attrSummary;
  let assemblyFormat = "`<` struct(params) `>`";
}
class Count<string default> : DefaultValuedParameter<"uint64_t", default>;
def Flag : DefaultValuedParameter<"bool", "false">;

def Sched_Progress : Sched_Attr<"Progress", "progress", "on an entry: the last pass that has run"> {
  let parameters = (ins EnumParameter<Sched_Step>:$after);
}

def Sched_Role : Sched_Attr<"Role", "role", "some of a CTA's warps, and what they do"> {
  let parameters = (ins EnumParameter<Sched_Task>:$task, "uint64_t":$warps, "uint64_t":$registers);
  let assemblyFormat = "`<` $task `,` struct($warps, $registers) `>`";
}

def Sched_Plan : Sched_Attr<"Plan", "plan", "on an entry: the resources of a CTA"> {
  let parameters = (ins "uint64_t":$occupancy, "uint64_t":$registers, "uint64_t":$shared_bytes,
                        Flag:$merges_blocks, Flag:$needs_all_registers, "::mlir::ArrayAttr":$roles);
}

def Sched_Cluster : Sched_Attr<"Cluster", "cluster", "on an entry: the CTAs that share one tile block"> {
  let parameters = (ins "uint64_t":$ctas);
}

def Sched_InCluster : Sched_Attr<"InCluster", "in_cluster", "on an op: how the CTAs of a cluster do it together"> {
  let parameters = (ins EnumParameter<Sched_Cooperation>:$cooperation);
  let assemblyFormat = "`<` $cooperation `>`";
}

def Sched_RunBy : Sched_Attr<"RunBy", "run_by", "on a scalar atomic: the role that runs it, and tells the others"> {
  let parameters = (ins EnumParameter<Sched_Task>:$task);
  let assemblyFormat = "`<` $task `>`";
}

def Sched_Vectors : Sched_Attr<"Vectors", "vectors", "on an access: how many elements a thread moves at once"> {
  let parameters = (ins "uint64_t":$dim, "uint64_t":$width, Flag:$ragged, Flag:$splits_rows, Count<"1">:$consecutive);
}

def Sched_CopyPlan : Sched_Attr<"CopyPlan", "copy", "on a load or store: its copy engine and shared memory"> {
  let parameters = (ins EnumParameter<Sched_Engine>:$engine, Count<"0">:$stages, Count<"0">:$ring,
                        Count<"1">:$multicast, Count<"0">:$staging_bytes, Flag:$deferred, Flag:$halved);
}

def Sched_MmaPlan : Sched_Attr<"MmaPlan", "mma", "on an mma: its matrix unit, and where its operands come from"> {
  let parameters = (ins EnumParameter<Sched_Unit>:$unit, EnumParameter<Sched_Supply>:$lhs,
                        EnumParameter<Sched_Supply>:$rhs, Flag:$holds_lhs, Count<"0">:$stages,
                        "::mlir::Attribute":$layout);
}

def Sched_LoopPlan : Sched_Attr<"LoopPlan", "loop", "on a loop: how its iterations overlap"> {
  let parameters = (ins "uint64_t":$stages, Flag:$ping_pong);
}

def Sched_Slot : Sched_Attr<"Slot", "slot", "on an op of a software-pipelined loop: when it runs"> {
  let parameters = (ins "uint64_t":$stage, "uint64_t":$order);
}

def Sched_SharedRange : Sched_Attr<"SharedRange", "shared", "on an op that owns shared memory: which bytes"> {
  let parameters = (ins "uint64_t":$offset, "uint64_t":$bytes);
}
