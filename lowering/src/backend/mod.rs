//! From the NVVM stage to LLVM IR and PTX.

mod for_ptxas;

use std::path::Path;

use rustc_hash::FxHashMap;
use tilewright_ir::{Kind, Nvptx, Op};

use crate::Target;

/// The emitter has already unrolled, vectorised and numbered values, so a short pipeline does as well as `-O3`.
const PASSES: &str = "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,\
                      loop-mssa(licm,loop-rotate),early-cse,adce)";
/// Moves nothing from one line to another.
const PLAIN_PASSES: &str = "function(sroa)";
/// LLVM's optimisations take quadratic time and memory over a longer chain of values, so they are left to ptxas.
const LONGEST_OPTIMISED_CHAIN: usize = 8192;
/// Straight-line strength reduction takes quadratic time or worse, and rarely changes what ptxas makes of the code.
const STRENGTH_REDUCTION: &str = "slsr";
/// Passes of code generation whose time grows with the square of a block's length, and the most ops that each is given.
/// CodeGenPrepare starts the block again after some changes, and n-ary reassociation renumbers it after each.
const QUADRATIC_PASSES: [(&str, usize); 2] = [(CODEGEN_PREPARE, 16384), ("nary-reassociate", 8192)];
const CODEGEN_PREPARE: &str = "codegenprepare";
/// Instruction selection is worse than linear in a block's length too. So a program that goes without CodeGenPrepare,
/// which would join the pieces again, has its blocks cut to this many instructions.
const LONGEST_BLOCK: u32 = 1024;
const LIBDEVICE_PASSES: &str = "nvvm-reflect,function(simplifycfg),always-inline,globaldce";

fn gpu_module(module: Op) -> Option<Op> {
    module.body().ops().into_iter().find(|op| op.kind() == Kind::GpuModule)
}

/// Whether a module at the NVVM stage calls NVIDIA's maths library.
pub fn needs_libdevice(module: Op) -> bool {
    let declarations = gpu_module(module).into_iter().flat_map(|gpu| gpu.body().ops());
    let mut declarations = declarations.filter(|op| op.kind() == Kind::LlvmFunc && op.blocks().is_empty());
    declarations.any(|op| op.get::<String>("sym_name").starts_with("__nv_"))
}

fn has_long_chain(module: Op) -> bool {
    let (ops, mut lengths) = (module.walk(), FxHashMap::<Op, usize>::default());
    ops.len() > LONGEST_OPTIMISED_CHAIN
        && ops.into_iter().any(|op| {
            let before = op.operands().into_iter().filter_map(|operand| lengths.get(&operand.def()?).copied()).max();
            lengths.insert(op, before.unwrap_or(0) + 1);
            before >= Some(LONGEST_OPTIMISED_CHAIN)
        })
}

pub struct Backend<'a> {
    pub target: &'a Target,
    /// `libdevice.10.bc`, if [`needs_libdevice`].
    pub libdevice: Option<&'a Path>,
    /// Maps PTX to source lines with `.loc`.
    pub line_info: bool,
    /// Writes DWARF, and leaves the code in the order of the source.
    pub debug_info: bool,
}

/// How much work LLVM is given, which depends on the program's size. Printed LLVM IR records it in a comment.
struct Effort {
    optimises: bool,
    skipped_passes: String,
}

impl Effort {
    const MARK: &str = "; Code generation: -O";

    fn to_comment(&self) -> String {
        format!("{}{} without {}\n", Self::MARK, u8::from(self.optimises), self.skipped_passes)
    }

    fn of_text(llvm: &str) -> Self {
        let recorded = llvm.lines().find_map(|line| line.strip_prefix(Self::MARK)?.split_once(" without "));
        let (level, skipped) = recorded.unwrap_or(("1", STRENGTH_REDUCTION));
        Self { optimises: level != "0", skipped_passes: skipped.into() }
    }
}

impl Backend<'_> {
    pub fn llvm(&self, module: Op) -> Result<String, String> {
        let effort = self.effort(module);
        // LLVM cannot parse the order of uses that it prints for inline PTX, and code generation does not need it.
        let text = self.compile(module, &effort, true)?;
        let lines = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("uselistorder ptr asm "));
        Ok(lines.collect::<String>() + &effort.to_comment())
    }

    pub fn ptx(&self, module: Op) -> Result<String, String> {
        Ok(for_ptxas::respelled(&self.compile(module, &self.effort(module), false)?))
    }

    /// Goes on from what [`Self::llvm`] printed.
    pub fn ptx_from_llvm(&self, text: &str, name: &str) -> Result<String, String> {
        Ok(for_ptxas::respelled(&self.run(&Effort::of_text(text), false, |nvptx| nvptx.resume(text, name))?))
    }

    fn effort(&self, module: Op) -> Effort {
        let op_count = module.walk().len();
        let mut skipped = vec![STRENGTH_REDUCTION];
        skipped.extend(QUADRATIC_PASSES.iter().filter(|&&(_, most_ops)| op_count > most_ops).map(|&(name, _)| name));
        Effort { optimises: !self.debug_info && !has_long_chain(module), skipped_passes: skipped.join(",") }
    }

    fn compile(&self, module: Op, effort: &Effort, stop_at_llvm: bool) -> Result<String, String> {
        let gpu_module = gpu_module(module).ok_or("the module has not been lowered")?;
        self.run(effort, stop_at_llvm, |nvptx| nvptx.run(gpu_module))
    }

    fn run<T>(&self, effort: &Effort, stop_at_llvm: bool, work: impl FnOnce(&Nvptx) -> T) -> T {
        let _span = tracing::info_span!("llvm").entered();
        let own = if effort.optimises { PASSES } else { PLAIN_PASSES };
        let passes = if self.libdevice.is_some() { format!("{LIBDEVICE_PASSES},{own}") } else { own.into() };
        work(&Nvptx {
            chip: self.target.chip,
            features: &format!("+ptx{}", self.target.ptx_version),
            libdevice: self.libdevice,
            passes: &passes,
            skipped_codegen_passes: &effort.skipped_passes,
            codegen_level: effort.optimises.into(),
            longest_block: effort.skipped_passes.contains(CODEGEN_PREPARE).then_some(LONGEST_BLOCK),
            stop_at_llvm,
            line_info: self.line_info,
            debug_info: self.debug_info,
        })
    }
}
