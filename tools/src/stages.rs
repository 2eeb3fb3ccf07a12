//! Stages that `tile-translate` printed, and can go on from.
//!
//! The lowered code no longer says what its parameters point to, so a last line carries the manifest that the PTX will
//! start with: `// Stage gpu, for tile-translate to go on from: {"arch": ...}`.

use anyhow::{Context, Result, anyhow, ensure};
use tilewright::{Arch, Emit, Manifest, Options, Output};

use crate::files::Input;

const IN_ORDER: [Emit; 7] = [Emit::Scheduled, Emit::Gpu, Emit::Nvvm, Emit::Llvm, Emit::Ptx, Emit::Cubin, Emit::Fatbin];
const PURPOSE: &str = ", for tile-translate to go on from: ";

fn opening(stage: Emit) -> Option<String> {
    let comment = match stage {
        Emit::Scheduled | Emit::Gpu | Emit::Nvvm => "//",
        Emit::Llvm => ";",
        _ => return None,
    };
    Some(format!("{comment} Stage {stage}{PURPOSE}"))
}

/// The output, with the last line if its stage needs one.
pub fn labelled(output: Output, stage: Emit, arch: Arch) -> Result<Vec<u8>> {
    let Some(opening) = opening(stage) else { return Ok(output.bytes) };
    let manifest = serde_json::to_string(&Manifest { arch: arch.to_string(), kernels: output.signatures })?;
    Ok([output.bytes, format!("{opening}{manifest}\n").into_bytes()].concat())
}

pub struct Printed {
    stage: Emit,
    pub arch: Arch,
    manifest: Manifest,
}

impl Printed {
    /// `None` for anything but a printed stage. PTX counts only on the way to machine code.
    pub fn of(input: &Input, wanted: Emit) -> Result<Option<Self>> {
        let Some(text) = input.source().text() else { return Ok(None) };
        let labelled = |stage| {
            let opening = opening(stage)?;
            Some((stage, text.lines().rev().find_map(|line| line.strip_prefix(&opening))?))
        };
        let (stage, manifest) = match (IN_ORDER.into_iter().find_map(labelled), Manifest::of(&text)) {
            (Some((stage, json)), _) => {
                let damaged = || format!("the line of {} that names its stage is damaged", input.name);
                (stage, serde_json::from_str(json).with_context(damaged)?)
            }
            (None, Ok(Some(manifest))) if matches!(wanted, Emit::Cubin | Emit::Fatbin) => (Emit::Ptx, manifest),
            (None, _) => return Ok(None),
        };
        let arch = manifest.arch.parse().map_err(|cause| anyhow!("{}: {cause}", input.name))?;
        Ok(Some(Self { stage, arch, manifest }))
    }

    pub fn resume(self, input: &Input, wanted: Emit, options: &Options) -> Result<Output> {
        let (name, stage) = (&input.name, self.stage);
        let mut later = IN_ORDER.into_iter().skip_while(|&other| other != stage).skip(1);
        ensure!(later.any(|other| other == wanted), "{name} is at the stage `{stage}`, and `{wanted}` is not after it");
        ensure!(options.hints.is_empty(), "{name} is already planned: give hints with the tile program");
        tilewright_ir::exit_on_llvm_errors();
        let output = tilewright::internal::resume(input.source(), stage, self.manifest.kernels, wanted, options);
        Ok(output.map_err(|error| input.error(error))?)
    }
}
