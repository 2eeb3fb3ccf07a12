use strum::{Display, EnumString, IntoStaticStr};

macro_rules! kinds {
    ($($(#[$doc:meta])* $group:ident { $($kind:ident $name:literal)* })*) => {
        /// Every op that Tilewright reads, or builds without a generated builder.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr)]
        pub enum Kind {
            $($(#[strum(serialize = $name)] $kind,)*)*
            /// Any other op.
            Foreign,
        }

        impl Kind {$(
            $(#[$doc])*
            pub fn $group(self) -> bool {
                matches!(self, $(Self::$kind)|*)
            }
        )*}
    };
}

kinds! {
    /// Arithmetic that treats each element alone. These ops and `scf` are all that a tile program may use of upstream.
    is_arithmetic {
        AddI "arith.addi" SubI "arith.subi" MulI "arith.muli" MulUIExtended "arith.mului_extended"
        DivSI "arith.divsi" DivUI "arith.divui" RemSI "arith.remsi" RemUI "arith.remui"
        CeilDivSI "arith.ceildivsi" CeilDivUI "arith.ceildivui" FloorDivSI "arith.floordivsi"
        AndI "arith.andi" OrI "arith.ori" XOrI "arith.xori" ShLI "arith.shli" ShRSI "arith.shrsi" ShRUI "arith.shrui"
        MaxSI "arith.maxsi" MaxUI "arith.maxui" MinSI "arith.minsi" MinUI "arith.minui" AbsI "math.absi"
        MulSIExtended "arith.mulsi_extended" ExtSI "arith.extsi" ExtUI "arith.extui" TruncI "arith.trunci"
        CmpI "arith.cmpi" CmpF "arith.cmpf" Select "arith.select" ArithBitcast "arith.bitcast"
        AddF "arith.addf" SubF "arith.subf" MulF "arith.mulf" DivF "arith.divf" RemF "arith.remf" NegF "arith.negf"
        MaxNumF "arith.maxnumf" MinNumF "arith.minnumf" MaximumF "arith.maximumf" MinimumF "arith.minimumf"
        ExtF "arith.extf" TruncF "arith.truncf" SIToFP "arith.sitofp" UIToFP "arith.uitofp"
        FPToSI "arith.fptosi" FPToUI "arith.fptoui"
        AbsF "math.absf" Ceil "math.ceil" Floor "math.floor" Fma "math.fma" Sqrt "math.sqrt" Rsqrt "math.rsqrt"
        Exp "math.exp" Exp2 "math.exp2" Log "math.log" Log2 "math.log2" PowF "math.powf" FPowI "math.fpowi"
        Sin "math.sin" Cos "math.cos" Tan "math.tan" Sinh "math.sinh" Cosh "math.cosh" Tanh "math.tanh"
        Atan2 "math.atan2" Erf "math.erf" Erfc "math.erfc"
        Fp "tile.fp" Convert "tile.convert" Bitcast "tile.bitcast" Offset "tile.offset" Assume "tile.assume"
    }
    /// Ops that touch global memory through a view or pointers.
    is_access {
        Load "tile.load" Store "tile.store" Gather "tile.gather" Scatter "tile.scatter"
        Atomic "tile.atomic" CompareExchange "tile.compare_exchange" Multimem "tile.multimem"
    }
    /// Ops that move elements without computing.
    is_shape {
        Splat "tile.splat" Broadcast "tile.broadcast" Reshape "tile.reshape" Permute "tile.permute"
        Extract "tile.extract" Insert "tile.insert" Cat "tile.cat" Repack "tile.repack"
    }
    is_control_flow {
        For "scf.for" While "scf.while" If "scf.if" ScfYield "scf.yield" Condition "scf.condition"
    }
    /// The rest of what a tile program may hold.
    is_other_tile_op {
        Module "builtin.module" Entry "tile.entry" Return "tile.return" Global "tile.global"
        Constant "arith.constant" Poison "ub.poison" Iota "tile.iota" BlockId "tile.block_id" NumBlocks "tile.num_blocks"
        Mma "tile.mma" Reduce "tile.reduce" Scan "tile.scan" Yield "tile.yield"
        Join "tile.join" View "tile.view" AddressOf "tile.address_of" Alloca "tile.alloca"
        AliasFence "tile.alias_fence" GridDependency "tile.grid_dependency" Print "tile.print" Assert "tile.assert"
    }
    is_scheduled {
        ConvertLayout "sched.convert" Share "sched.share" Read "sched.read" Relabel "sched.relabel"
        Ring "sched.ring" Fill "sched.fill" Prefetch "sched.prefetch"
        PrefetchTile "sched.prefetch_tile" LoadFence "sched.load_fence"
        FillGather "sched.fill_gather" Commit "sched.commit" Wait "sched.wait"
        Release "sched.release" Drain "sched.drain" TensorMaps "sched.tensor_maps" FreeMaps "sched.free_maps"
        Channel "sched.channel" Send "sched.send" Receive "sched.receive" OrderFills "sched.order"
        UpdateMaps "sched.update_maps" BlockRange "sched.block_range" ResumeStore "sched.resume_store"
        BulkStore "sched.bulk_store" BulkWait "sched.bulk_wait" UnitMma "sched.mma" MmaWait "sched.mma_wait"
        Barrier "sched.barrier" ProxyFence "sched.proxy_fence" ClusterRank "sched.cluster_rank"
        Redistribute "sched.redistribute" ArriveInCluster "sched.cluster_arrive" AwaitCluster "sched.cluster_wait"
        TensorMemory "sched.tensor_memory" OpenTensorMemory "sched.open_tensor_memory"
        FreeTensorMemory "sched.free_tensor_memory" Columns "sched.columns" Clear "sched.clear" Publish "sched.publish"
        TensorStore "sched.tensor_store" TensorLoad "sched.tensor_load" TensorMma "sched.tensor_mma"
        TrapIf "sched.trap_if" Roles "sched.roles" End "sched.end"
    }
    /// The upstream ops of the per-thread level that a pass matches on, and the small pure ones that the emitter
    /// asks for again and again, which it looks up before it builds them.
    is_per_thread {
        GpuModule "gpu.module" GpuFunc "gpu.func" LlvmFunc "llvm.func"
        IndexCastUI "arith.index_castui" MemRefView "memref.view"
        MemRefAddress "memref.extract_aligned_pointer_as_index"
        LlvmPoison "llvm.mlir.poison" LlvmLoad "llvm.load" LlvmStore "llvm.store"
        LlvmBitcast "llvm.bitcast" IntToPtr "llvm.inttoptr" PtrToInt "llvm.ptrtoint" AddrSpaceCast "llvm.addrspacecast"
        InsertElement "llvm.insertelement" ExtractElement "llvm.extractelement" VectorInsert "vector.insert"
        ThreadIdX "nvvm.read.ptx.sreg.tid.x" SmId "nvvm.read.ptx.sreg.smid" SmCount "nvvm.read.ptx.sreg.nsmid"
        CtaIdX "nvvm.read.ptx.sreg.ctaid.x" CtaIdY "nvvm.read.ptx.sreg.ctaid.y" CtaIdZ "nvvm.read.ptx.sreg.ctaid.z"
        CtasX "nvvm.read.ptx.sreg.nctaid.x" CtasY "nvvm.read.ptx.sreg.nctaid.y" CtasZ "nvvm.read.ptx.sreg.nctaid.z"
        ClusterIdX "nvvm.read.ptx.sreg.clusterid.x" ClusterIdY "nvvm.read.ptx.sreg.clusterid.y"
        ClusterIdZ "nvvm.read.ptx.sreg.clusterid.z" ClustersX "nvvm.read.ptx.sreg.nclusterid.x"
        ClustersY "nvvm.read.ptx.sreg.nclusterid.y" ClustersZ "nvvm.read.ptx.sreg.nclusterid.z"
        ClusterCtaRank "nvvm.read.ptx.sreg.cluster.ctarank"
        Shuffle "nvvm.shfl.sync" Elect "nvvm.elect.sync"
        NvgpuLdMatrix "nvgpu.ldmatrix" StMatrix "nvvm.stmatrix" CopyAsync "nvvm.cp.async.shared.global"
    }
}
