use std::cell::RefCell;
use std::fmt::Write;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::rc::Rc;

use melior::diagnostic::DiagnosticSeverity;
use melior::dialect::{DialectHandle, DialectRegistry};
use melior::ir;
use melior::pass::PassManager;
use mlir_sys::{
    MlirContext, MlirDialectHandle, MlirDialectRegistry, MlirModule, MlirStringRef, mlirDialectHandleInsertDialect,
    mlirGetDialectHandle__math__, mlirGetDialectHandle__nvgpu__, mlirGetDialectHandle__nvvm__,
    mlirGetDialectHandle__ub__, mlirGetDialectHandle__vector__, mlirOpPassManagerAddPipeline, mlirPassManagerRunOnOp,
};

use crate::handle::{collect, string_ref};
use crate::{Ctx, Diagnostic, Loc, Op, Severity};

unsafe extern "C" {
    fn mlirGetDialectHandle__tile__() -> MlirDialectHandle;
    fn mlirGetDialectHandle__sched__() -> MlirDialectHandle;
    fn tilewrightRegisterExtensions(registry: MlirDialectRegistry);
    fn tilewrightQuietDiagnostics(context: MlirContext);
    fn tilewrightParse(context: MlirContext, text: MlirStringRef, name: MlirStringRef) -> MlirModule;
}

fn dialects() -> impl Iterator<Item = DialectHandle> {
    let known_to_melior = [
        DialectHandle::arith(),
        DialectHandle::cf(),
        DialectHandle::gpu(),
        DialectHandle::llvm(),
        DialectHandle::memref(),
        DialectHandle::scf(),
    ];
    let others = [
        mlirGetDialectHandle__tile__,
        mlirGetDialectHandle__sched__,
        mlirGetDialectHandle__math__,
        mlirGetDialectHandle__nvgpu__,
        mlirGetDialectHandle__nvvm__,
        mlirGetDialectHandle__ub__,
        mlirGetDialectHandle__vector__,
    ];
    // SAFETY: each of these functions takes nothing, and returns the address of a static table.
    let others = others.map(|get| unsafe { DialectHandle::from_raw(get()) });
    known_to_melior.into_iter().chain(others)
}

// SAFETY: only the glue uses this name, and it declares the same signature.
#[unsafe(no_mangle)]
extern "C" fn tilewright_insert_dialects(registry: MlirDialectRegistry) {
    for dialect in dialects() {
        // SAFETY: the glue lends its registry for this call. melior cannot borrow a registry that it does not own.
        unsafe { mlirDialectHandleInsertDialect(dialect.to_raw(), registry) };
    }
}

/// Our dialects and the upstream ones that we use. Registering all of MLIR would triple the executables' size.
pub(super) fn registry() -> DialectRegistry {
    let registry = DialectRegistry::new();
    dialects().for_each(|dialect| dialect.insert_dialect(&registry));
    // SAFETY: this function owns the registry, and the glue does not keep it.
    unsafe { tilewrightRegisterExtensions(registry.to_raw()) };
    registry
}

/// Adds our dialects to a context, and loads those of tile programs.
pub fn load_dialects(context: &melior::Context) {
    context.append_dialect_registry(&registry());
    for dialect in ["tile", "arith", "math", "scf", "ub"] {
        context.get_or_load_dialect(dialect);
    }
}

fn convert(diagnostic: &melior::diagnostic::Diagnostic) -> Diagnostic {
    let severity = match diagnostic.severity() {
        DiagnosticSeverity::Error => Severity::Error,
        DiagnosticSeverity::Warning => Severity::Warning,
        DiagnosticSeverity::Note | DiagnosticSeverity::Remark => Severity::Remark,
    };
    // A message may quote a name that is not UTF-8. melior stops there with an error, at which `to_string` would panic.
    let mut message = String::new();
    if write!(message, "{diagnostic}").is_err() {
        message += "(text that is not UTF-8)";
    }
    let loc = Loc::from(diagnostic.location());
    if severity != Severity::Remark {
        message += &loc.call_stack().caller_lines();
    }
    Diagnostic { severity, position: loc.position(), message }
}

/// An MLIR context with our dialects, and the diagnostics reported in it.
pub struct Session {
    context: melior::Context,
    diagnostics: Rc<RefCell<Vec<Diagnostic>>>,
}

impl Default for Session {
    fn default() -> Self {
        let context = melior::Context::new_with_threading(false);
        load_dialects(&context);
        // SAFETY: the context was made just above, and the glue only sets its options.
        unsafe { tilewrightQuietDiagnostics(context.to_raw()) };
        let diagnostics = Rc::<RefCell<Vec<_>>>::default();
        let sink = diagnostics.clone();
        context.attach_diagnostic_handler(move |diagnostic| {
            sink.borrow_mut().push(convert(&diagnostic));
            true
        });
        Self { context, diagnostics }
    }
}

impl Session {
    pub fn ctx(&self) -> Ctx {
        Ctx(self.context.to_raw())
    }

    /// The warnings and remarks since the last call.
    pub fn take_diagnostics(&self) -> Vec<Diagnostic> {
        self.diagnostics.take()
    }

    /// Takes out the errors after something has failed, and gives the first.
    fn failure(&self) -> Diagnostic {
        let is_error = |diagnostic: &mut Diagnostic| diagnostic.severity == Severity::Error;
        let errors: Vec<_> = self.diagnostics.borrow_mut().extract_if(.., is_error).collect();
        errors.into_iter().next().unwrap_or_else(|| unlocated_error("MLIR gave no cause".into()))
    }

    pub fn empty_module(&self, loc: Loc) -> Module<'_> {
        self.own(ir::Module::new(loc.into()))
    }

    /// Parses and verifies text. `name` is the file name for locations.
    pub fn parse(&self, text: &str, name: &str) -> Result<Module<'_>, Diagnostic> {
        let unclosed = crate::check_text(text, name)?;
        // MLIR's lexer reads one byte past the end, expecting NUL.
        let terminated = format!("{text}\0");
        let source = string_ref(&terminated[..text.len()]);
        // melior's `Module::parse` cannot name the file, and panics on text that holds a NUL.
        // SAFETY: both strings outlive the call, and a NUL follows the source. The result is null or a new module,
        // which nothing else owns.
        let module =
            unsafe { ir::Module::from_option_raw(tilewrightParse(self.context.to_raw(), source, string_ref(name))) };
        if let Some(module) = module {
            return Ok(self.own(module));
        }
        let mut failure = self.failure();
        if unclosed > 0 {
            failure.message += " (a bracket is never closed, so the file may be cut short)";
        }
        Err(failure)
    }

    fn own(&self, module: ir::Module) -> Module<'_> {
        // From here on, our `Module` destroys the op.
        let module = ManuallyDrop::new(module);
        Module { op: module.as_operation().into(), session: PhantomData }
    }

    pub fn verify(&self, module: Op) -> Result<(), Diagnostic> {
        if module.verify() { Ok(()) } else { Err(self.failure()) }
    }

    /// Runs a textual pipeline of registered passes, verifying after each if asked to.
    pub fn run(&self, module: Op, passes: &str, verify_each: bool) -> Result<(), Diagnostic> {
        let manager = PassManager::new(&self.context);
        manager.enable_verifier(verify_each);
        let pipeline = manager.as_operation_pass_manager().to_raw();
        // melior's `parse_pass_pipeline` would demand `builtin.module(...)` around the passes.
        let message = collect(|callback, data| {
            // SAFETY: the manager and the text outlive the call, which uses the callback only before it returns.
            unsafe { mlirOpPassManagerAddPipeline(pipeline, string_ref(passes), callback, data) };
        });
        if !message.is_empty() {
            return Err(unlocated_error(message));
        }
        // melior's `PassManager::run` takes only a module that melior owns.
        // SAFETY: the manager lives to the end of this function, and the op is live.
        let worked = unsafe { mlirPassManagerRunOnOp(manager.to_raw(), module.0) }.value != 0;
        if worked { Ok(()) } else { Err(self.failure()) }
    }
}

fn unlocated_error(message: String) -> Diagnostic {
    Diagnostic { severity: Severity::Error, position: None, message }
}

/// Owns a `builtin.module`.
pub struct Module<'s> {
    op: Op,
    session: PhantomData<&'s Session>,
}

impl Deref for Module<'_> {
    type Target = Op;

    fn deref(&self) -> &Op {
        &self.op
    }
}

impl Clone for Module<'_> {
    fn clone(&self) -> Self {
        Self { op: self.op.duplicate(), session: PhantomData }
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        self.op.erase();
    }
}
