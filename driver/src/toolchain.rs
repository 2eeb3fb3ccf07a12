//! Finds the parts of NVIDIA's toolkit that Tilewright can use.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::{Diagnostic, error};

/// Names the one toolkit to use.
const VARIABLE: &str = "TILEWRIGHT_CUDA";

/// A part of NVIDIA's toolkit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Component {
    Ptxas,
    Fatbinary,
    /// The maths library, for functions such as `sin` and `pow`.
    Libdevice,
}

impl Component {
    /// Where the component is. Each is looked for once, when first needed: under `$TILEWRIGHT_CUDA` alone if that is
    /// set; else in a `.toolchain` folder above the executable, among the packages of a wheel, beside the ptxas on
    /// `PATH`, under `$CUDA_HOME`, `$CUDA_PATH` and `/usr/local/cuda`, then in pip's packages for each Python on
    /// `PATH`.
    pub fn path(self) -> Option<&'static Path> {
        static FOUND: [OnceLock<Option<PathBuf>>; 3] = [const { OnceLock::new() }; 3];
        let search = || toolkits().find_map(|toolkit| toolkit.join(self.place()).canonicalize().ok());
        FOUND[self as usize].get_or_init(search).as_deref()
    }

    pub(crate) fn require(self, purpose: &str) -> Result<&'static Path, Diagnostic> {
        self.path().ok_or_else(|| {
            let package = if self == Self::Libdevice { "nvidia-nvvm" } else { "nvidia-cuda-nvcc" };
            let advice = match folder(VARIABLE) {
                Some(toolkit) => format!("{VARIABLE} is set, and there is no {}", toolkit.join(self.place()).display()),
                None => format!("run `pip install {package}`, or set {VARIABLE} to a CUDA toolkit's folder"),
            };
            error(format!("{purpose} needs {self}, which was not found: {advice}"))
        })
    }

    fn place(self) -> &'static str {
        match self {
            Self::Ptxas => "bin/ptxas",
            Self::Fatbinary => "bin/fatbinary",
            Self::Libdevice => "nvvm/libdevice/libdevice.10.bc",
        }
    }
}

fn folder(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Folders that may hold a toolkit, best first.
fn toolkits() -> Box<dyn Iterator<Item = PathBuf>> {
    if let Some(toolkit) = folder(VARIABLE) {
        return Box::new([toolkit].into_iter());
    }
    let executable = env::current_exe().unwrap_or_default();
    let checkout = executable.ancestors().map(|folder| folder.join(".toolchain")).find(|folder| folder.is_dir());
    // A wheel has the executable in `tilewright/bin`, the C library in `tilewright/lib`, and its dependencies beside
    // `tilewright`.
    let library = process_path::get_dylib_path().filter(|path| path.is_absolute());
    let own_files = [executable.clone()].into_iter().chain(library);
    let wheel = own_files.filter_map(|file| Some(file.ancestors().nth(3)?.join("nvidia/cu13")));
    let path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let on_path = path.clone().into_iter().filter_map(|bin| {
        let ptxas = bin.join("ptxas").canonicalize().ok()?;
        Some(ptxas.parent()?.parent()?.to_owned())
    });
    let installed = [folder("CUDA_HOME"), folder("CUDA_PATH"), Some("/usr/local/cuda".into())].into_iter().flatten();
    let pythons = path.into_iter().filter_map(|bin| Some(bin.parent()?.to_owned()));
    let pip = pythons.chain(folder("HOME").map(|home| home.join(".local"))).flat_map(pip_toolkits);
    Box::new(checkout.into_iter().flat_map(pip_toolkits).chain(wheel).chain(on_path).chain(installed).chain(pip))
}

fn pip_toolkits(prefix: PathBuf) -> impl Iterator<Item = PathBuf> {
    let pattern = format!("{}/lib/python3*/*-packages/nvidia/cu13", glob::Pattern::escape(&prefix.to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten()
}
