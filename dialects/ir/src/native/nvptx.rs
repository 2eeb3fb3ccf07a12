use std::ffi::c_void;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use mlir_sys::{MlirOperation, MlirStringCallback, MlirStringRef};

use crate::Op;
use crate::handle::{collect, string_ref};

/// Mirrors the struct of the same fields in `shim/nvptx.cpp`.
#[repr(C)]
struct Request {
    chip: MlirStringRef,
    features: MlirStringRef,
    libdevice: MlirStringRef,
    passes: MlirStringRef,
    skipped_codegen_passes: MlirStringRef,
    codegen_level: u32,
    longest_block: u32,
    stop_at_llvm: bool,
    line_info: bool,
    debug_info: bool,
}

unsafe extern "C" {
    fn tilewrightNvptx(
        module: MlirOperation,
        request: &Request,
        callback: MlirStringCallback,
        data: *mut c_void,
    ) -> bool;
    fn tilewrightNvptxResume(
        text: MlirStringRef,
        name: MlirStringRef,
        request: &Request,
        callback: MlirStringCallback,
        data: *mut c_void,
    ) -> bool;
    safe fn tilewrightExitOnLlvmErrors();
}

/// LLVM aborts on code that it cannot select instructions for. After this, it ends the process with a message instead.
pub fn exit_on_llvm_errors() {
    tilewrightExitOnLlvmErrors();
}

/// One run of LLVM's optimiser and NVPTX back end.
pub struct Nvptx<'a> {
    pub chip: &'a str,
    pub features: &'a str,
    pub libdevice: Option<&'a Path>,
    /// A pipeline as `opt -passes` takes it.
    pub passes: &'a str,
    /// Passes to leave out of the back end, with commas between the names that `llc -debug-pass=Arguments` prints.
    pub skipped_codegen_passes: &'a str,
    /// From 0 to 3.
    pub codegen_level: u32,
    /// Basic blocks are cut into pieces of this many instructions for the back end.
    pub longest_block: Option<u32>,
    /// Gives the optimised LLVM IR instead of PTX.
    pub stop_at_llvm: bool,
    /// Maps the code to its ops' locations.
    pub line_info: bool,
    /// Also describes each function in DWARF.
    pub debug_info: bool,
}

impl Nvptx<'_> {
    /// Compiles a `gpu.module` of LLVM and NVVM ops.
    pub fn run(&self, module: Op) -> Result<String, String> {
        // SAFETY: the module is live, and `call` vouches for the rest.
        self.call(|request, callback, data| unsafe { tilewrightNvptx(module.0, request, callback, data) })
    }

    /// Generates code from LLVM IR as text, with no optimisation or linking. `name` stands for the file in messages.
    pub fn resume(&self, text: &str, name: &str) -> Result<String, String> {
        let (text, name) = (string_ref(text), string_ref(name));
        // SAFETY: both strings outlive the call, and `call` vouches for the rest.
        self.call(|request, callback, data| unsafe { tilewrightNvptxResume(text, name, request, callback, data) })
    }

    /// The request's strings borrow from `self`. The glue calls back only with `data`, and only before it returns.
    fn call(&self, glue: impl FnOnce(&Request, MlirStringCallback, *mut c_void) -> bool) -> Result<String, String> {
        let libdevice = self.libdevice.map_or(&[][..], |path| path.as_os_str().as_bytes());
        let request = Request {
            chip: string_ref(self.chip),
            features: string_ref(self.features),
            libdevice: string_ref(libdevice),
            passes: string_ref(self.passes),
            skipped_codegen_passes: string_ref(self.skipped_codegen_passes),
            codegen_level: self.codegen_level,
            longest_block: self.longest_block.unwrap_or(0),
            stop_at_llvm: self.stop_at_llvm,
            line_info: self.line_info,
            debug_info: self.debug_info,
        };
        let mut worked = false;
        let text = collect(|callback, data| worked = glue(&request, callback, data));
        if worked { Ok(text) } else { Err(text) }
    }
}
