//! The `gpu.module` that takes the place of a module's entries and globals.

use tilewright_ir::hints::Hint;
use tilewright_ir::ods::{self, gpu};
use tilewright_ir::ops::{Entry, Global};
use tilewright_ir::{Attr, Block, Builder, Op, Result, require};

use super::{kernel, names};
use crate::Target;
use crate::decision::{Decision, Reason};
use crate::layout::element_bytes;
use crate::target::{GLOBAL_ALIGNMENT, LEAST_ALIGNMENT};
use crate::thread::symbols::{Linkage, Symbols};
use crate::thread::{EmitOp, element};

pub fn rewrite(module: Op, emit_op: EmitOp) -> Result {
    let target = Target::of(module)?;
    let entries = Entry::all_in(module);
    for &entry in &entries {
        names::check_kernel(entry)?;
    }

    let old_ops = module.body().ops();
    let symbols = Symbols::new(add_gpu_module(module));
    for &op in &old_ops {
        if let Some(global) = op.cast::<Global>() {
            declare_global(&symbols, global, target);
        } else if let Some(entry) = op.cast::<Entry>() {
            kernel::emit(entry, target, &symbols, emit_op);
        }
    }
    check_names_are_free(&entries, &symbols)?;

    for op in old_ops {
        op.erase();
    }
    for (name, _) in module.attributes() {
        if name.starts_with("tile.") {
            module.set(&name, None::<Attr>);
        }
    }
    Ok(())
}

/// Gives the body of the new `gpu.module`.
fn add_gpu_module(module: Op) -> Block {
    let body = Block::new(&[], module.loc());
    let b = Builder::at_end(module.body(), module.loc());
    let gpu_module = b
        .start(gpu::GPUModuleOperation::builder)
        .body_region(ods::region(body))
        .sym_name(b.ctx().string("tilewright").into());
    b.upstream(gpu_module.build()).done();
    module.set("gpu.container_module", true);
    body
}

/// Only now is it known which functions of the driver and of libdevice the kernels call.
fn check_names_are_free(entries: &[Entry], symbols: &Symbols) -> Result {
    // Upstream's lowering turns the `math` ops that are left into calls.
    let has_math_ops = || symbols.block.walk().iter().any(|op| op.name().starts_with("math."));
    let uses_libdevice = || symbols.any_name(names::belongs_to_libdevice) || has_math_ops();
    for &entry in entries {
        let name = entry.sym_name();
        let is_declared = symbols.any_name(|declared| declared == name);
        let may_be_linked = names::belongs_to_libdevice(&name) && uses_libdevice();
        require!(
            !is_declared && !may_be_linked,
            entry,
            "this program's code needs the name `{name}`: rename the kernel"
        );
    }
    Ok(())
}

fn declare_global(symbols: &Symbols, global: Global, target: &Target) {
    let ty = global.value().ty();
    let length = if element(ty).bits() == 4 { ty.size().div_ceil(2) } else { ty.size() * element_bytes(ty) };
    let contents = if global.is_zero() { None } else { Some(initial_bytes(global)) };

    // LLVM and ptxas rely on whatever is declared, so the declaration must promise no more than the driver keeps.
    let stated_alignment = global.alignment().unwrap_or(1) as usize;
    let limit = Reason::GlobalAlignment { bytes: GLOBAL_ALIGNMENT };
    if stated_alignment > GLOBAL_ALIGNMENT {
        global.loc().warn(&format!("this global may not be aligned to {stated_alignment} bytes: {limit}"));
    }
    let mut alignment = stated_alignment.clamp(LEAST_ALIGNMENT, GLOBAL_ALIGNMENT);
    if let Some(hinted) = target.hint(*global, Hint::Alignment) {
        let granted = hinted.min(GLOBAL_ALIGNMENT);
        Decision::follow_hint(Hint::Alignment, hinted, granted, limit).record(global.loc());
        alignment = alignment.max(granted);
    }

    let name = names::of_global(global);
    if !global.is_private() && name != global.sym_name() {
        global.loc().warn(&format!("PTX has another use for this global's name, so the host must ask for `{name}`"));
    }
    let linkage = if global.is_private() { Linkage::Internal } else { Linkage::External };
    symbols.bytes(&Builder::before(*global), &name, length, contents.as_deref(), alignment, linkage);
}

/// A global's value as memory holds it: little-endian, and with the first of two 4-bit elements in a byte's low half.
fn initial_bytes(global: Global) -> Vec<u8> {
    let ty = global.value().ty();
    let stated = global.value().as_numbers().expect("a global holds numbers");
    // A splat states one number for all elements.
    let numbers: Vec<u64> = stated.into_iter().cycle().take(ty.size()).collect();
    if element(ty).bits() == 4 {
        let byte = |pair: &[u64]| (pair[0] | pair.get(1).map_or(0, |high| high << 4)) as u8;
        return numbers.chunks(2).map(byte).collect();
    }
    let width = element_bytes(ty);
    numbers.into_iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(width)).collect()
}
