//! `mlir-opt` with the registered passes, on a program in memory, and `mlir-lsp-server`.

use std::ffi::{CString, OsString, c_char, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use mlir_sys::{MlirDialectRegistry, MlirStringRef};

use crate::handle::string_ref;

/// Receives bytes, with the pointer that was passed beside it.
type Append = unsafe extern "C" fn(MlirStringRef, *mut c_void);

unsafe extern "C" {
    fn tilewrightOptParse(
        argc: i32,
        argv: *const *const c_char,
        registry: MlirDialectRegistry,
        append: Append,
        input: *mut c_void,
        output: *mut c_void,
    ) -> bool;
    fn tilewrightServeLanguage(argc: i32, argv: *const *const c_char, registry: MlirDialectRegistry) -> bool;
    fn tilewrightOptRun(
        program: MlirStringRef,
        name: MlirStringRef,
        registry: MlirDialectRegistry,
        append: Append,
        output: *mut c_void,
    ) -> bool;
}

/// # Safety
/// `bytes` must be readable, and `vector` must point to a `Vec<u8>` that nothing else is using.
unsafe extern "C" fn append(bytes: MlirStringRef, vector: *mut c_void) {
    if bytes.length > 0 {
        // SAFETY: the caller promises both pointers, and a string that is not empty has an address.
        unsafe { (*vector.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(bytes.data.cast::<u8>(), bytes.length)) }
    }
}

/// LLVM's globals keep pointers into the arguments, and read a pass's options only when the pass is built.
fn leaked(arguments: impl IntoIterator<Item = OsString>) -> Vec<*const c_char> {
    let arguments = arguments.into_iter().filter_map(|argument| CString::new(argument.into_vec()).ok());
    arguments.map(|argument| argument.into_raw().cast_const()).collect()
}

/// Runs MLIR's language server with our dialects, and says whether it ended in good order.
pub fn serve_language(arguments: impl IntoIterator<Item = OsString>) -> bool {
    let (pointers, registry) = (leaked(arguments), super::session::registry());
    // SAFETY: the arguments are C strings that are never freed, and the registry outlives the call.
    unsafe { tilewrightServeLanguage(pointers.len() as i32, pointers.as_ptr(), registry.to_raw()) }
}

/// The command line of `mlir-opt`. LLVM keeps the other options in globals, so a process has only one.
pub struct OptCommand {
    /// `-` is standard input.
    pub input: PathBuf,
    /// `-` is standard output.
    pub output: PathBuf,
    /// False for options that only list dialects or passes.
    pub needs_input: bool,
}

/// What `mlir-opt` would have written. Its diagnostics have gone to standard error.
pub struct OptResult {
    pub bytes: Vec<u8>,
    pub succeeded: bool,
}

impl OptCommand {
    /// Ends the process after `--help` or a malformed command line.
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Self {
        let pointers = leaked(arguments);
        let (registry, mut input, mut output) = (super::session::registry(), Vec::<u8>::new(), Vec::<u8>::new());
        // SAFETY: the arguments are C strings that are never freed, and `append` gets two distinct vectors of bytes.
        let needs_input = unsafe {
            let (input, output) = ((&raw mut input).cast(), (&raw mut output).cast());
            tilewrightOptParse(pointers.len() as i32, pointers.as_ptr(), registry.to_raw(), append, input, output)
        };
        Self { input: OsString::from_vec(input).into(), output: OsString::from_vec(output).into(), needs_input }
    }

    /// Runs the command's passes on text or MLIR bytecode. `name` stands for the file in diagnostics.
    pub fn run(&self, program: &[u8], name: &str) -> OptResult {
        let (registry, mut bytes) = (super::session::registry(), Vec::<u8>::new());
        let program = MlirStringRef { data: program.as_ptr().cast(), length: program.len() };
        // SAFETY: both strings and the registry outlive the call, and `append` gets a vector of bytes.
        let succeeded =
            unsafe { tilewrightOptRun(program, string_ref(name), registry.to_raw(), append, (&raw mut bytes).cast()) };
        OptResult { bytes, succeeded }
    }
}
