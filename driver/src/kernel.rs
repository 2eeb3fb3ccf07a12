//! One entry of a program, with its hints.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use tilewright_lowering::decision::Reason;
use tilewright_runtime::{Function, Gpu};

use crate::{Arch, Cache, Component, Diagnostic, Emit, HintOverride, Options, Output, Signature, Source, cache, error};

/// An entry of a program, and the hints to compile it with. It never changes, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Kernel {
    name: Arc<str>,
    bytes: Arc<[u8]>,
    entry: Arc<str>,
    /// In a canonical order, so that equal hints share a cache entry.
    hints: Vec<HintOverride>,
    ignores_own_hints: bool,
}

impl Kernel {
    /// Copies the source. Nothing is read or compiled yet.
    pub fn new(source: Source, entry: &str) -> Self {
        let (name, bytes) = (source.name.into(), source.bytes.into());
        Self { name, bytes, entry: entry.into(), hints: Vec::new(), ignores_own_hints: false }
    }

    /// A new kernel, with these hints in place of its earlier values for the same keys. Other hints stay.
    #[must_use]
    pub fn replace_hints(&self, hints: &[HintOverride]) -> Self {
        Self { hints: crate::hints::replace(&self.hints, hints), ..self.clone() }
    }

    /// Compiles to a cubin, or to PTX where there is no ptxas. The driver loads either.
    pub fn compile(&self, arch: Arch, cache: &Cache) -> Result<Arc<Output>, Diagnostic> {
        cache.compile(self.source(), loadable(), &self.options(arch))
    }

    /// Compiles for the GPU and loads the code. Keep the result: each call loads anew.
    ///
    /// Unlike the code from [`Kernel::compile`], this may have clusters of 16, if the GPU has room for them,
    /// and dynamic shared memory.
    pub fn load(&self, gpu: &Gpu, cache: &Cache) -> Result<Function, Diagnostic> {
        let arch = arch_of(gpu)?;
        let portable = self.with_portable_clusters(arch, cache)?;
        let large = self.with_large_clusters(&portable, arch, cache).transpose()?;
        large.and_then(|output| self.function(gpu, &output).ok()).map_or_else(|| self.function(gpu, &portable), Ok)
    }

    /// The code for our own launcher.
    pub(crate) fn with_portable_clusters(&self, arch: Arch, cache: &Cache) -> Result<Arc<Output>, Diagnostic> {
        cache.compile(self.source(), loadable(), &self.options_for_own_launcher(arch))
    }

    /// The same with large clusters, if its clusters would be larger than those of `portable`.
    pub(crate) fn with_large_clusters(
        &self,
        portable: &Output,
        arch: Arch,
        cache: &Cache,
    ) -> Option<Result<Arc<Output>, Diagnostic>> {
        let is_held_back =
            portable.decisions.iter().any(|(_, decision)| decision.reason == Some(Reason::PortableClusterSize));
        let options = Options { large_clusters: true, ..self.options_for_own_launcher(arch) };
        is_held_back.then(|| cache.compile(self.source(), loadable(), &options))
    }

    pub(crate) fn function(&self, gpu: &Gpu, output: &Output) -> Result<Function, Diagnostic> {
        let signature = self.signature(output)?;
        let function = gpu.load(&output.bytes).and_then(|module| module.function_with(signature));
        function.map_err(|cause| error(cause.to_string()))
    }

    fn signature<'a>(&self, output: &'a Output) -> Result<&'a Signature, Diagnostic> {
        let found = output.signatures.iter().find(|signature| *signature.name == *self.entry);
        found.ok_or_else(|| error(format!("{} has no entry `{}`", self.name, self.entry)))
    }

    /// The program with every choice left to the compiler.
    pub(crate) fn unhinted(&self) -> Self {
        Self { hints: Vec::new(), ignores_own_hints: true, ..self.clone() }
    }

    /// The source's name and the hints, as a command line would give them.
    pub(crate) fn label(&self) -> String {
        let hints = self.hints.iter().map(|hint| format!(" --hint {hint}"));
        let bare = if self.ignores_own_hints { " with no hints" } else { "" };
        format!("{}{bare}{}", self.name, hints.collect::<String>())
    }

    pub(crate) fn entry(&self) -> &str {
        &self.entry
    }

    pub(crate) fn key(&self, arch: Arch) -> (blake3::Hash, &str) {
        (cache::key(self.source(), loadable(), &self.options(arch)), &self.entry)
    }

    pub(crate) fn source(&self) -> Source<'_> {
        Source { name: &self.name, bytes: &self.bytes }
    }

    pub(crate) fn options_for_own_launcher(&self, arch: Arch) -> Options {
        Options { dynamic_shared: arch.0.gains_from_dynamic_shared(), ..self.options(arch) }
    }

    pub(crate) fn options(&self, arch: Arch) -> Options {
        Options { arch, hints: self.hints.clone(), ignores_own_hints: self.ignores_own_hints, ..Options::default() }
    }
}

fn loadable() -> Emit {
    if Component::Ptxas.path().is_some() { Emit::Cubin } else { Emit::Ptx }
}

pub(crate) fn arch_of(gpu: &Gpu) -> Result<Arch, Diagnostic> {
    let (name, capability) = (gpu.name(), gpu.capability());
    Arch::for_capability(capability)
        .ok_or_else(|| error(format!("the {name} (sm_{capability}) is older than Tilewright's targets")))
}

/// A default, and the values that some architectures have in its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ByTarget<T> {
    default: T,
    own: BTreeMap<u32, T>,
}

impl<T> ByTarget<T> {
    pub fn new(default: T) -> Self {
        Self { default, own: BTreeMap::new() }
    }

    #[must_use]
    pub fn on(mut self, arch: Arch, value: T) -> Self {
        self.own.insert(arch.0.number, value);
        self
    }

    pub fn get(&self, arch: Arch) -> &T {
        self.own.get(&arch.0.number).unwrap_or(&self.default)
    }

    /// The overrides that give the hint `key` these values, or why it cannot take them.
    pub fn hints(&self, key: &str) -> Result<Vec<HintOverride>, String>
    where
        T: Display,
    {
        let own = self.own.iter().map(|(number, value)| format!("sm_{number}.{key}={value}"));
        [format!("{key}={}", self.default)].into_iter().chain(own).map(|text| text.parse()).collect()
    }
}
