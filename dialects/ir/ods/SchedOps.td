// The scheduled dialect's ops. Internal: it changes without notice.

include "SchedBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Sched_Op<string mnemonic, list<Trait> traits = []> : Op<Sched_Dialect, mnemonic, traits # [VerifiedInRust]>;

def Sched_ConvertOp : Sched_Op<"convert", [Pure]> {
  let summary = "The same tile in another layout";
  let arguments = (ins AnyRankedTensor:$source);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}

def Sched_ShareOp : Sched_Op<"share"> {
  let summary = "Writes a tile to a new shared buffer";
  let arguments = (ins AnyRankedTensor:$source);
  let results = (outs Sched_Buffer:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` qualified(type($result))";
}

def Sched_ReadOp : Sched_Op<"read", [MemoryEffects<[MemRead]>]> {
  let summary = "Reads a shared buffer into registers";
  let arguments = (ins Sched_Buffer:$source);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$source attr-dict `:` qualified(type($source)) `->` type($result)";
}

def Sched_RelabelOp : Sched_Op<"relabel", [Pure]> {
  let summary = "The same shared memory as a reshaped or permuted tile";
  let arguments = (ins Sched_Buffer:$source);
  let results = (outs Sched_Buffer:$result);
  let assemblyFormat = "$source attr-dict `:` qualified(type($source)) `->` qualified(type($result))";
}

def Sched_RingOp : Sched_Op<"ring"> {
  let summary = "A ring of `stages` buffers, filled, awaited and released in turn";
  let description = [{
    The copy `engine` decides who fills the ring and how its readers learn that a buffer is full. With `multicast`,
    that many CTAs each fill a share of every buffer for all of them. The ring is `followed` if a token orders
    another op after its load, so that its waits must not move. `barriers` is the offset of its mbarriers.
    A `follower` has those of another ring: it is filled, awaited and released right after that one, and together with it.
  }];
  let arguments = (ins TypeAttrOf<Sched_Buffer>:$buffer, I64Attr:$stages, Sched_Engine:$engine,
                       OptionalAttr<I64Attr>:$multicast, UnitAttr:$followed, OptionalAttr<I64Attr>:$barriers,
                       UnitAttr:$follower);
  let results = (outs Sched_Ring:$result);
  let assemblyFormat = "$engine $stages `x` $buffer attr-dict";
}

def Sched_FillOp : Sched_Op<"fill", [AttrSizedOperandSegments]> {
  let summary = "Acquires a ring's next buffer and starts to copy a tile of a view into it";
  let description = [{
    Where `once` holds, nothing is expected to read the tile again, so L2 may drop it first. `own_buffer` is the
    buffer's type, if that is not the ring's.
  }];
  let arguments = (ins Tile_View:$view, Variadic<AnyType>:$indices, Sched_Ring:$ring, Optional<Sched_TensorMap>:$map,
                       Optional<I1>:$once, DenseI64ArrayAttr:$steps, OptionalAttr<TypeAttr>:$own_buffer);
  let assemblyFormat = [{
    $ring `from` $view `[` $indices `]` `steps` $steps (`through` $map^)? (`once` $once^)? attr-dict `:`
    qualified(type($view)) `,` type($indices)
  }];
}

def Sched_PrefetchOp : Sched_Op<"prefetch"> {
  let summary = "Asks L2 for the tile of a ring's first fill. When it comes to that ring again, the role ends";
  let arguments = (ins Tile_View:$view, Variadic<AnyType>:$indices, Sched_Ring:$ring, DenseI64ArrayAttr:$steps,
                       OptionalAttr<TypeAttr>:$own_buffer);
  let assemblyFormat = [{
    $ring `from` $view `[` $indices `]` `steps` $steps attr-dict `:` qualified(type($view)) `,` type($indices)
  }];
}

def Sched_PrefetchTileOp : Sched_Op<"prefetch_tile"> {
  let summary = "Asks L2 for a tile that the threads will load later. The layout of `lines` has one element of each cache line";
  let arguments = (ins Tile_View:$view, Variadic<AnyType>:$indices, DenseI64ArrayAttr:$steps, TypeAttr:$lines);
  let assemblyFormat = [{
    $view `[` $indices `]` `steps` $steps attr-dict `:` qualified(type($view)) (`,` type($indices)^)? `->` $lines
  }];
}

def Sched_LoadFenceOp : Sched_Op<"load_fence"> {
  let summary = "Passes the results of loads through, so that all those loads are issued before any result is used";
  let arguments = (ins Variadic<AnyType>:$tiles);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = "`(` $tiles `)` attr-dict `:` functional-type($tiles, $results)";
}

def Sched_FillGatherOp : Sched_Op<"fill_gather"> {
  let summary = "As `sched.fill`, through pointers; elements outside the mask become zero";
  let arguments = (ins AnyRankedTensor:$pointers, Sched_Ring:$ring, Optional<AnyRankedTensor>:$mask);
  let assemblyFormat = "$ring `from` $pointers `:` type($pointers) (`mask` $mask^ `:` type($mask))? attr-dict";
}

def Sched_CommitOp : Sched_Op<"commit"> {
  let summary = "Closes a group of `cp.async` fills";
  let assemblyFormat = "attr-dict";
}

def Sched_WaitOp : Sched_Op<"wait"> {
  let summary = "The ring's next buffer, once it is full; `pending` groups of `cp.async` fills may stay in flight";
  let arguments = (ins Sched_Ring:$ring, OptionalAttr<I64Attr>:$pending);
  let results = (outs Sched_Buffer:$result);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($result))";
}

def Sched_ReleaseOp : Sched_Op<"release"> {
  let summary = "Gives the oldest buffer that this role holds back to a bulk ring";
  let arguments = (ins Sched_Ring:$ring);
  let assemblyFormat = "$ring attr-dict";
}

def Sched_DrainOp : Sched_Op<"drain"> {
  let summary = "Waits until every buffer of a bulk ring has been released";
  let arguments = (ins Sched_Ring:$ring);
  let assemblyFormat = "$ring attr-dict";
}

def Sched_ChannelOp : Sched_Op<"channel"> {
  let summary = "A channel from the `sender` role to the other of the compute and load roles. It holds one message";
  let arguments = (ins Sched_Task:$sender);
  let results = (outs Sched_Channel:$result);
  let assemblyFormat = "`from` $sender attr-dict";
}

def Sched_SendOp : Sched_Op<"send"> {
  let summary = "Waits until a channel is empty, and puts a scalar or a bare signal in it";
  let arguments = (ins Sched_Channel:$channel, Optional<AnyType>:$value);
  let assemblyFormat = "$channel (`,` $value^ `:` type($value))? attr-dict";
}

def Sched_ReceiveOp : Sched_Op<"receive"> {
  let summary = "Waits for a channel's next message, and takes it out";
  let arguments = (ins Sched_Channel:$channel);
  let results = (outs Optional<AnyType>:$value);
  let assemblyFormat = "$channel attr-dict (`:` type($value)^)?";
}

def Sched_OrderOp : Sched_Op<"order"> {
  let summary = "Orders the fills that follow it after a token; with `for_load_warp`, those of the load warp too";
  let description = "A fill has no token, since it runs ahead. This op has no code: `sched-synchronise` does its work.";
  let arguments = (ins Tile_Token:$after, UnitAttr:$for_load_warp);
  let results = (outs Tile_Token:$token);
  let assemblyFormat = "`after` `(` $after `)` attr-dict";
}

def Sched_TensorMapsOp : Sched_Op<"tensor_maps"> {
  let summary = "For each view, takes a slot of global memory and builds there a descriptor of boxes like `boxes`";
  let description = "Boxes beyond the views give blank descriptors, for `sched.update_maps` to fill in.";
  let arguments = (ins Variadic<Tile_View>:$views, TypeArrayAttr:$boxes);
  let results = (outs Variadic<Sched_TensorMap>:$maps);
  let assemblyFormat = "$views `boxes` $boxes attr-dict `:` functional-type($views, $maps)";
}

def Sched_UpdateMapsOp : Sched_Op<"update_maps", [SameVariadicOperandSize]> {
  let summary = "Makes each descriptor describe its view, once the copies through it into its ring have landed";
  let arguments = (ins Variadic<Sched_TensorMap>:$maps, Variadic<Tile_View>:$views, Variadic<Sched_Ring>:$rings);
  let assemblyFormat = "$maps `to` $views `for` $rings attr-dict `:` type($views)";
}

def Sched_FreeMapsOp : Sched_Op<"free_maps"> {
  let summary = "Gives back the slots of this descriptor, and of those that were built with it";
  let arguments = (ins Sched_TensorMap:$map);
  let assemblyFormat = "$map attr-dict";
}

def Sched_BulkStoreOp : Sched_Op<"bulk_store", [AttrSizedOperandSegments]> {
  let summary = "A store in which each warp stages its boxes in some shared `buffers` and sends them by TMA";
  let description = [{
    With `adds`, each element is added atomically to what is there. A `deferred` store only keeps its tile in
    registers, for `sched.resume_store` to send.
  }];
  let arguments = (ins Tile_View:$view, Variadic<AnyType>:$indices, AnyRankedTensor:$tile, Sched_TensorMap:$map,
                       Optional<Tile_Token>:$after, DenseI64ArrayAttr:$steps, I64Attr:$buffers,
                       UnitAttr:$adds, UnitAttr:$deferred);
  let results = (outs Tile_Token:$token);
  let assemblyFormat = [{
    $tile `,` $view `[` $indices `]` `steps` $steps `through` $map (`after` `(` $after^ `)`)? attr-dict `:`
    type($tile) `,` qualified(type($view)) `,` type($indices)
  }];
}

def Sched_ResumeStoreOp : Sched_Op<"resume_store"> {
  let summary = "Sends the next part, or `all` that is left, of the deferred bulk store through this descriptor";
  let arguments = (ins Sched_TensorMap:$map, UnitAttr:$all);
  let assemblyFormat = "$map attr-dict";
}

def Sched_BulkWaitOp : Sched_Op<"bulk_wait"> {
  let summary = "Waits for this warp's bulk stores to land, or with `read_only` to leave shared memory";
  let arguments = (ins UnitAttr:$read_only);
  let assemblyFormat = "attr-dict";
}

def Sched_MmaOp : Sched_Op<"mma", [AllTypesMatch<["acc", "result"]>]> {
  let summary = "A matmul on one matrix unit. If the unit is asynchronous, `sched.mma_wait` completes it";
  let description = [{
    In a ping-pong loop, a warpgroup waits for the other's signal before the mma with `ping_pong_wait`, and signals
    the other after the mma with `ping_pong_signal`.
  }];
  let arguments = (ins AnyType:$lhs, Sched_Buffer:$rhs, AnyRankedTensor:$acc, Variadic<AnyRankedTensor>:$scales,
                       Sched_Unit:$unit, UnitAttr:$lhs_unsigned, UnitAttr:$rhs_unsigned, UnitAttr:$ping_pong_wait,
                       UnitAttr:$ping_pong_signal);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $unit $lhs `,` $rhs `,` $acc (`scales` `(` $scales^ `:` type($scales) `)`)?
    attr-dict `:` type($lhs) `,` qualified(type($rhs)) `->` type($result)
  }];
}

def Sched_TensorMemoryOp : Sched_Op<"tensor_memory"> {
  let summary = "The kernel's `columns` of tensor memory. If it is `paired`, two CTAs do each mma together";
  let arguments = (ins I64Attr:$columns, UnitAttr:$paired);
  let results = (outs Sched_TensorMemory:$result);
  let assemblyFormat = "$columns attr-dict";
}

def Sched_OpenTensorMemoryOp : Sched_Op<"open_tensor_memory"> {
  let summary = "Allocates the tensor memory, or waits until the compute role has. Every role that uses it starts so";
  let arguments = (ins Sched_TensorMemory:$memory);
  let assemblyFormat = "$memory attr-dict";
}

def Sched_FreeTensorMemoryOp : Sched_Op<"free_tensor_memory"> {
  let summary = "Gives the tensor memory back";
  let arguments = (ins Sched_TensorMemory:$memory);
  let assemblyFormat = "$memory attr-dict";
}

def Sched_ColumnsOp : Sched_Op<"columns"> {
  let summary = "Room for a `tile` in tensor memory, from the column `first`. Threads move it in the tile's layout";
  let description = [{
    It is an accumulator, unless it `is_operand`. With `stages`, there are that many accumulators side by side, which
    the mma warp fills in turn and the compute warps load.
  }];
  let arguments = (ins Sched_TensorMemory:$memory, I64Attr:$first, TypeAttrOf<AnyRankedTensor>:$tile,
                       UnitAttr:$is_operand, OptionalAttr<I64Attr>:$stages);
  let results = (outs Sched_Columns:$result);
  let assemblyFormat = "$memory `from` $first attr-dict `:` $tile";
}

def Sched_ClearOp : Sched_Op<"clear"> {
  let summary = "Starts an accumulator at zero. Of one with stages, it first waits until the next is free";
  let arguments = (ins Sched_Columns:$columns);
  let assemblyFormat = "$columns attr-dict";
}

def Sched_PublishOp : Sched_Op<"publish"> {
  let summary = "Hands an accumulator's stage to the compute warps, once the mmas into it are complete";
  let arguments = (ins Sched_Columns:$columns);
  let assemblyFormat = "$columns attr-dict";
}

def Sched_TensorStoreOp : Sched_Op<"tensor_store"> {
  let summary = "Writes a tile to tensor memory";
  let arguments = (ins AnyRankedTensor:$tile, Sched_Columns:$columns);
  let assemblyFormat = "$tile `to` $columns attr-dict `:` type($tile)";
}

def Sched_TensorLoadOp : Sched_Op<"tensor_load"> {
  let summary = "Reads an accumulator into registers. Of one with stages, it waits for the next and then frees it";
  let arguments = (ins Sched_Columns:$columns);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$columns attr-dict `:` type($result)";
}

def Sched_TensorMmaOp : Sched_Op<"tensor_mma"> {
  let summary = "An asynchronous matmul that adds to an accumulator in tensor memory";
  let description = [{
    In a pair of CTAs, each has its own rows of `lhs` and `acc`, and half of the columns of `rhs`. `scale_tiles` are the
    types that the scales had before they were arranged for tensor memory.
  }];
  let arguments = (ins AnyTypeOf<[Sched_Buffer, Sched_Columns]>:$lhs, Sched_Buffer:$rhs, Sched_Columns:$acc,
                       Variadic<Sched_Columns>:$scales, OptionalAttr<TypeArrayAttr>:$scale_tiles,
                       UnitAttr:$lhs_unsigned, UnitAttr:$rhs_unsigned);
  let assemblyFormat = [{
    $lhs `,` $rhs `into` $acc (`scales` $scales^)? attr-dict `:` type($lhs) `,` qualified(type($rhs))
  }];
}

def Sched_MmaWaitOp : Sched_Op<"mma_wait"> {
  let summary = "Waits until at most `pending` asynchronous mmas are in flight, and passes their tiles through";
  let arguments = (ins Variadic<AnyRankedTensor>:$tiles, I64Attr:$pending);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = "`pending` $pending `(` $tiles `)` attr-dict `:` functional-type($tiles, $results)";
}

def Sched_TrapIfOp : Sched_Op<"trap_if", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the launch if the condition holds. Unlike `tile.assert` it calls nothing, so it is nearly free";
  let description = "Only the simulator shows the message. With `only_simulated`, a GPU carries on.";
  let arguments = (ins I1:$condition, StrAttr:$message, UnitAttr:$only_simulated);
  let assemblyFormat = "$condition `,` $message attr-dict";
}

def Sched_BarrierOp : Sched_Op<"barrier"> {
  let summary = "A barrier for all compute warps";
  let assemblyFormat = "attr-dict";
}

def Sched_ProxyFenceOp : Sched_Op<"proxy_fence"> {
  let summary = "Orders this thread's shared accesses, or with `global` all of them, against TMA's and wgmma's";
  let arguments = (ins UnitAttr:$global);
  let assemblyFormat = "attr-dict";
}

def Sched_BlockRangeOp : Sched_Op<"block_range", [Pure]> {
  let summary = "The numbers of the blocks that this CTA runs; without `merges`, one iteration that stands for its own";
  let results = (outs I32:$first, I32:$end, I32:$step, I1:$merges);
  let assemblyFormat = "attr-dict";
}

def Sched_ClusterRankOp : Sched_Op<"cluster_rank", [Pure]> {
  let summary = "This CTA's position in its cluster";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Sched_RedistributeOp : Sched_Op<"redistribute", [Pure]> {
  let summary = "The same tile, shared out another way among the CTAs of a cluster";
  let description = [{
    The sources are the tile's parts along `from`, in the order of the CTAs; without it, the first CTA's is the whole.
    Each CTA's result is its part along `to`, or the whole. All CTAs must run the op together.
  }];
  let arguments = (ins AnyType:$source, OptionalAttr<I64Attr>:$from, OptionalAttr<I64Attr>:$to);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$source oilist(`from` $from | `to` $to) attr-dict `:` type($source) `->` type($result)";
}

def Sched_ClusterArriveOp : Sched_Op<"cluster_arrive"> {
  let summary = "Tells the cluster that this CTA's compute warps have come this far";
  let assemblyFormat = "attr-dict";
}

def Sched_ClusterWaitOp : Sched_Op<"cluster_wait"> {
  let summary = "Waits until every CTA has made the last arrival; their accesses before it are then complete";
  let assemblyFormat = "attr-dict";
}

def Sched_EndOp : Sched_Op<"end", [Pure, Terminator, HasParent<"RolesOp">]> {
  let summary = "Ends a role; implied in text";
  let assemblyFormat = "attr-dict";
}

def Sched_RolesOp : Sched_Op<"roles", [SingleBlockImplicitTerminator<"EndOp">]> {
  let summary = "Warp specialisation: each region is run by the warps of one of the `roles`";
  let arguments = (ins TypedArrayAttrBase<Sched_Role, "roles">:$roles);
  let regions = (region VariadicRegion<SizedRegion<1>>:$bodies);
  let assemblyFormat = "$roles $bodies attr-dict";
}
