//! The way from source to each stage.

use tilewright_ir::{DIALECT_VERSION, Kind, Module, Op, Session};
use tilewright_lowering::decision::{self, Decision};
use tilewright_lowering::{Backend, Stage, needs_libdevice};

use crate::assemble::Image;
use crate::contain::contained;
use crate::{
    Arch, Component, Diagnostic, Emit, Launch, Manifest, Options, Severity, Signature, Source, assemble, error, hints,
    internal, signature,
};

/// A compiled program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// UTF-8 for the stages that are text.
    pub bytes: Vec<u8>,
    /// One for each entry.
    pub signatures: Vec<Signature>,
    pub warnings: Vec<Diagnostic>,
    /// The compiler's decisions, each with its reason and its place in the source.
    pub remarks: Vec<Diagnostic>,
    /// [`Cubin::report`](crate::Cubin::report), if ptxas ran.
    pub ptxas_report: Option<String>,
    /// Internal to Tilewright: the values that `remarks` put into words, each with the architecture that it is for.
    #[doc(hidden)]
    pub decisions: Vec<(Arch, Decision)>,
}

/// Compiles a program as far as `emit`. The first error ends the compilation.
pub fn compile(source: Source, emit: Emit, options: &Options) -> Result<Output, Diagnostic> {
    let _span = tracing::info_span!("compile").entered();
    contained(|| {
        let session = Session::default();
        let module = read_with_hints(source, &session, options)?;
        let signatures = signature::of_entries(*module)?;
        Compilation { session: &session, module: *module, first: Stage::Scheduled, signatures, options }.run(emit)
    })
}

pub(crate) fn read_with_hints<'s>(
    source: Source,
    session: &'s Session,
    options: &Options,
) -> Result<Module<'s>, Diagnostic> {
    let module = source.read(session)?;
    if options.ignores_own_hints {
        hints::strip(*module);
    }
    if !options.hints.is_empty() {
        hints::apply(&options.hints, *module);
        session.verify(*module)?;
    }
    Ok(module)
}

/// The passes read their options from the module.
pub fn attach_target(module: Op, options: &Options) {
    options.arch.0.attach_to(module);
    tilewright_lowering::set_large_clusters(module, options.large_clusters);
    tilewright_lowering::set_dynamic_shared(module, options.dynamic_shared);
}

/// Compiles on from the text of a stage after [`Emit::Tile`], to a later one.
pub fn resume(
    source: Source,
    reached: Emit,
    signatures: Vec<Signature>,
    emit: Emit,
    options: &Options,
) -> Result<Output, Diagnostic> {
    contained(|| {
        let text = source.text().ok_or_else(|| error(format!("{} is not text", source.name)))?;
        if matches!(reached, Emit::Llvm | Emit::Ptx) {
            let backend = Backend { target: options.arch.0, libdevice: None, line_info: false, debug_info: false };
            let ptx = match reached {
                Emit::Llvm => {
                    with_manifest(&backend.ptx_from_llvm(&text, source.name).map_err(error)?, &signatures, options)
                }
                _ => text.into_owned(),
            };
            let (bytes, ptxas_report) = from_ptx(ptx, &signatures, emit, options)?;
            return Ok(Output { bytes, signatures, ptxas_report, ..Output::default() });
        }
        let session = Session::default();
        let module = session.parse(&text, source.name)?;
        let is_gpu_module = module.body().ops().iter().map(|op| op.kind()).eq([Kind::GpuModule]);
        let first = match reached {
            Emit::Scheduled if is_gpu_module => return Err(error(format!("{} is past being scheduled", source.name))),
            Emit::Scheduled => Stage::Gpu,
            _ if is_gpu_module => Stage::Nvvm,
            _ => {
                let advice = "run tile-to-scheduled and scheduled-to-gpu";
                return Err(error(format!("{} is not one gpu.module: {advice}", source.name)));
            }
        };
        Compilation { session: &session, module: *module, first, signatures, options }.run(emit)
    })
}

fn with_manifest(code: &str, signatures: &[Signature], options: &Options) -> String {
    let manifest = Manifest { arch: options.arch.0.to_string(), kernels: signatures.to_vec() };
    format!("{}\n{code}", manifest.to_comment())
}

/// The PTX itself, a cubin or a fatbin, and the report of ptxas.
fn from_ptx(
    ptx: String,
    signatures: &[Signature],
    emit: Emit,
    options: &Options,
) -> Result<(Vec<u8>, Option<String>), Diagnostic> {
    if emit == Emit::Ptx {
        return Ok((ptx.into_bytes(), None));
    }
    let cubin = assemble(&ptx, options)?;
    let bytes = match emit {
        Emit::Fatbin => assemble::pack(&[Image { arch: options.arch, ptx, cubin: cubin.bytes }], signatures)?,
        _ => cubin.bytes,
    };
    Ok((bytes, Some(cubin.report)))
}

/// Compiles a program for several architectures, in place of `options.arch`, to one fatbin. Needs ptxas and fatbinary.
///
/// It holds a cubin and the PTX for each, and the kernels' signatures. A GPU with no cubin of its own compiles the
/// newest PTX that it can run: include an architecture before `sm_90` to serve every later GPU.
pub fn bundle(source: Source, archs: &[Arch], options: &Options) -> Result<Output, Diagnostic> {
    let (mut whole, mut images, mut reports) = (Output::default(), Vec::new(), Vec::new());
    for arch in Arch::all().filter(|arch| archs.contains(arch)) {
        let options = Options { arch, ..options.clone() };
        let mut output = compile(source, Emit::Ptx, &options)?;
        let ptx = String::from_utf8_lossy(&output.bytes).into_owned();
        let cubin = assemble(&ptx, &options)?;
        images.push(Image { arch, ptx, cubin: cubin.bytes });
        reports.push(cubin.report);
        output.warnings.retain(|warning| !whole.warnings.contains(warning));
        output.remarks.iter_mut().for_each(|remark| remark.message = format!("{arch}: {}", remark.message));
        whole.warnings.extend(output.warnings);
        whole.remarks.extend(output.remarks);
        whole.decisions.extend(output.decisions);
        whole.signatures = output.signatures;
    }
    if images.is_empty() {
        return Err(error("a bundle needs at least one architecture"));
    }
    Ok(Output { bytes: assemble::pack(&images, &whole.signatures)?, ptxas_report: Some(reports.join("\n")), ..whole })
}

/// Runs an entry on the interpreter, which states what each op means, and gives what it printed.
pub fn interpret(source: Source, entry: &str, launch: &mut Launch) -> Result<String, Diagnostic> {
    let mut printed = String::new();
    interpret_into(source, entry, launch, &mut printed)?;
    Ok(printed)
}

/// As [`interpret`], but adds what the entry prints to `printed`, so that a fault does not lose it.
pub fn interpret_into(
    source: Source,
    entry: &str,
    launch: &mut Launch,
    printed: &mut String,
) -> Result<(), Diagnostic> {
    let _span = tracing::info_span!("interpret").entered();
    internal::with_entry(source, entry, |entry| tilewright_interpreter::run(entry, launch, printed))
}

struct Compilation<'a> {
    session: &'a Session,
    module: Op,
    /// The first stage that is still to be reached.
    first: Stage,
    signatures: Vec<Signature>,
    options: &'a Options,
}

impl Compilation<'_> {
    fn run(self, emit: Emit) -> Result<Output, Diagnostic> {
        let (emitted, decisions) = decision::collect(|| self.emit(emit));
        let (bytes, ptxas_report) = emitted?;
        let decisions = decisions.into_iter().map(|decision| (self.options.arch, decision)).collect();
        let (remarks, warnings) =
            self.session.take_diagnostics().into_iter().partition(|diagnostic| diagnostic.severity == Severity::Remark);
        Ok(Output { bytes, signatures: self.signatures, warnings, remarks, ptxas_report, decisions })
    }

    /// The output, and the report of ptxas.
    fn emit(&self, emit: Emit) -> Result<(Vec<u8>, Option<String>), Diagnostic> {
        let text = match emit {
            Emit::Tile => {
                if self.options.shows_target {
                    attach_target(self.module, self.options);
                }
                self.module.set("tile.version", DIALECT_VERSION);
                self.text()
            }
            Emit::Scheduled => self.lower(Stage::Scheduled).map(|()| self.text())?,
            Emit::Gpu => self.lower(Stage::Gpu).map(|()| self.text())?,
            Emit::Nvvm => self.lower(Stage::Nvvm).map(|()| self.text())?,
            Emit::Llvm => self.backend()?.llvm(self.module).map_err(error)?,
            Emit::Ptx | Emit::Cubin | Emit::Fatbin => {
                return from_ptx(self.ptx()?, &self.signatures, emit, self.options);
            }
            Emit::TileIrBc => return Ok((tilewright_bytecode::write(self.module)?, None)),
        };
        Ok((text.into_bytes(), None))
    }

    fn text(&self) -> String {
        format!("{}\n", self.module.text(self.options.line_info).trim_end())
    }

    fn lower(&self, last: Stage) -> Result<(), Diagnostic> {
        tilewright_lowering::register();
        if self.first == Stage::Scheduled {
            attach_target(self.module, self.options);
        }
        let wanted = self.first..=last;
        for stage in [Stage::Scheduled, Stage::Gpu, Stage::Nvvm].into_iter().filter(|stage| wanted.contains(stage)) {
            let _span = tracing::info_span!("stage", name = stage.pipeline()).entered();
            self.session.run(self.module, stage.pipeline(), cfg!(debug_assertions))?;
        }
        Ok(())
    }

    /// Lowers the module as far as MLIR goes.
    fn backend(&self) -> Result<Backend<'static>, Diagnostic> {
        self.lower(Stage::Nvvm)?;
        let libdevice = needs_libdevice(self.module).then(|| Component::Libdevice.require("this program's maths"));
        Ok(Backend {
            target: self.options.arch.0,
            libdevice: libdevice.transpose()?,
            line_info: self.options.line_info,
            debug_info: self.options.device_debug,
        })
    }

    fn ptx(&self) -> Result<String, Diagnostic> {
        let target = self.options.arch.0;
        // Clients probe for bytecode versions with empty modules, on every start.
        let code = if self.module.body().first().is_none() {
            let (major, minor) = (target.ptx_version / 10, target.ptx_version % 10);
            format!(".version {major}.{minor}\n.target {}\n.address_size 64\n", target.chip)
        } else {
            self.backend()?.ptx(self.module).map_err(error)?
        };
        Ok(with_manifest(&code, &self.signatures, self.options))
    }
}
