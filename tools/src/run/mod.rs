//! `tile-run`.

mod arguments;
mod array;
mod device;
mod estimate;
mod expect;
mod foreign;
mod host;
mod npy;
mod request;
mod simulate;
mod tuning;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};
use clap::Parser;
use tilewright::{Arch, Cache, Component, Emit, HintOverride, Launch, Manifest, Options, Output, Signature};

use self::arguments::{Arguments, Bound};
use self::device::{Choice, Device, Kernel};
use self::expect::Expectation;
use self::simulate::Code;
use crate::explain::{Compiled, Explain};
use crate::files::{self, Input};
use crate::report::messageln;

/// Runs a tile program on .npy arrays: on a GPU, on the PTX simulator or on the tile interpreter.
#[derive(Parser)]
#[command(name = "tile-run", version, after_help = crate::ENVIRONMENT_HELP)]
struct Command {
    /// Tile dialect text, Tile IR bytecode, PTX, or a fatbin from tile-translate; `-` is standard input
    file: PathBuf,
    /// The kernel's parameters, in order:
    ///   a number      one scalar; 0x... gives its bits
    ///   NAME.npy      a pointer, then the shape, then the strides in elements
    ///   ptr:NAME.npy  the pointer alone, to the array's bytes whatever its dtype
    ///   map:NAME.npy:BOX[:swizzle=BYTES][:type=NAME][:fill=nan]
    ///                 a tensor map with boxes such as 128x64, for PTX from another compiler
    ///   shape:AxB     as NAME.npy for an array of that shape, and bytes:N as ptr:, with --estimate
    #[arg(value_name = "ARG", verbatim_doc_comment, allow_negative_numbers = true)]
    arguments: Vec<String>,
    /// The number of tile blocks along each axis
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = grid)]
    grid: [u32; 3],
    /// The kernel to run, if there are several
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// [default: cuda where there is a GPU, else sim]
    #[arg(long, ignore_case = true)]
    device: Option<Choice>,
    /// Which GPU to run on, from 0 (cuda) [default: 0]
    #[arg(long, value_name = "N")]
    gpu: Option<usize>,
    /// The architecture to compile for [default: the GPU's, or sm_90]
    #[arg(long)]
    arch: Option<Arch>,
    #[arg(long = "hint", value_name = "KEY=VALUE", help = crate::translate::HINT_HELP)]
    hints: Vec<HintOverride>,
    /// Compiles as for cuTile's launchers: with no dynamic shared memory, and no cluster of more than 8
    #[arg(long, conflicts_with = "tune")]
    portable: bool,
    #[command(flatten)]
    explain: Explain,
    /// Afterwards each array is in DIR/NAME.npy. Inputs are never overwritten
    #[arg(long, value_name = "DIR", default_value = "out")]
    out_dir: PathBuf,
    /// Fails unless the argument NAME.npy ends up with the values of FILE.npy
    #[arg(long, value_name = "NAME=FILE.npy")]
    expect: Vec<expect::Request>,
    /// Lets a float differ from the expected value v by T × (1 + |v|)
    #[arg(long, value_name = "T", default_value_t = 0.0, requires = "expect", value_parser = tolerance)]
    tolerance: f64,
    /// Gives up on a kernel that runs for longer [default: 60 on cuda, else none]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Varies the order of warps and when asynchronous work completes (sim) [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Prints bytes and sectors moved, bank conflicts and tensor-core instructions (sim)
    #[arg(long)]
    counters: bool,
    /// Prints how many of the kernel's CTAs fit on an SM, by the driver's occupancy query (cuda)
    #[arg(long, conflicts_with_all = ["bench", "tune"])]
    occupancy: bool,
    #[command(flatten)]
    checking: simulate::Options,
    #[command(flatten)]
    estimating: estimate::Options,
    #[command(flatten)]
    timing: tuning::Options,
    #[command(flatten)]
    foreign: foreign::Options,
}

fn grid(text: &str) -> Result<[u32; 3]> {
    three_numbers(text, 1)
}

fn position(text: &str) -> Result<[u32; 3]> {
    three_numbers(text, 0)
}

fn three_numbers(text: &str, missing: u32) -> Result<[u32; 3]> {
    let sizes: Result<Vec<u32>, _> = text.split(',').map(|size| size.trim().parse()).collect();
    match sizes.as_deref() {
        Ok(&[x]) => Ok([x, missing, missing]),
        Ok(&[x, y]) => Ok([x, y, missing]),
        Ok(&[x, y, z]) => Ok([x, y, z]),
        _ => bail!("expected one to three whole numbers, such as 8 or 4,2"),
    }
}

fn tolerance(text: &str) -> Result<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0).context("expected a number such as 1e-3")
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

pub fn main() -> Result<()> {
    if std::env::args_os().skip(1).eq([request::FLAG]) {
        return request::serve();
    }
    let command: Command = crate::parse(std::env::args_os())?;
    let input = Input::read(&command.file)?;
    let arguments = Arguments::read(&command.arguments)?;
    if let Some(gpu) = command.estimating.gpu {
        return estimate::run(gpu, &input, arguments, &command);
    }
    let text = input.source().text();
    match text.filter(|text| foreign::is_ptx(text) && Manifest::of(text) == Ok(None)) {
        Some(ptx) => command.run_foreign(&input, &ptx, arguments),
        None => command.run_own(&input, arguments),
    }
}

impl Command {
    fn run_own(&self, input: &Input, arguments: Arguments) -> Result<()> {
        ensure!(
            self.foreign == foreign::Options::default(),
            "--block, --cluster, --dynamic-shared and --tcgen05-fences are for PTX from another compiler"
        );
        let device = self.device()?;
        let (code, signatures, has_source) = self.prepare(input, &device)?;
        let signature = choose(&signatures, |signature| &signature.name, self.entry.as_deref())?;
        let (launch, arrays) = arguments.into_launch(signature, self.grid)?;
        let kernel = Kernel { input, code, signature, has_source };
        self.run_and_check(launch, &arrays, |launch| device.run(&kernel, launch, &arrays, self))
    }

    fn run_foreign(&self, input: &Input, ptx: &str, arguments: Arguments) -> Result<()> {
        let needs_gpu = self.gpu.is_some() || self.occupancy || self.timing.is_on();
        let is_simulated = !needs_gpu && self.device.is_none_or(|device| device == Choice::Sim);
        ensure!(is_simulated, "PTX from another compiler runs only on `--device sim`");
        ensure!(
            self.hints.is_empty() && self.explain.format.is_none() && self.arch.is_none(),
            "PTX is already compiled: --arch, --hint and --explain need the source"
        );
        let program = simulate::parse(input, ptx)?;
        let entries = program.entries();
        let entry = choose(&entries, |entry| &entry.name, self.entry.as_deref())?;
        let (launch, host, arrays) = self.foreign.launch(entry, arguments, self.grid)?;
        let code = Code { input, entry: &entry.name, has_source: false, ptx: Some((ptx, &program, host)) };
        self.run_and_check(launch, &arrays, |launch| simulate::run(code, launch, &arrays, self))
    }

    /// Writes the arrays after the run, and compares them with the expected ones.
    fn run_and_check(
        &self,
        mut launch: Launch,
        arrays: &[Bound],
        run: impl FnOnce(&mut Launch) -> Result<()>,
    ) -> Result<()> {
        let expectations = self.expect.iter().map(|request| request.read(arrays)).collect::<Result<Vec<_>>>()?;
        self.protect_inputs(arrays, &expectations)?;
        run(&mut launch)?;
        self.write(arrays, &launch)?;
        expectations.iter().try_for_each(|expectation| {
            let number = expectation.buffer;
            let verdict = expectation.check(&arrays[number], &launch.buffers[number], self.tolerance)?;
            files::print(format!("{verdict}\n").as_bytes())
        })
    }

    fn device(&self) -> Result<Device> {
        let needs_simulator = self.counters || self.seed.is_some();
        let needs_gpu = self.gpu.is_some() || self.occupancy || self.timing.is_on();
        let choice = self.device.or(needs_simulator.then_some(Choice::Sim)).or(needs_gpu.then_some(Choice::Cuda));
        ensure!(!needs_simulator || choice == Some(Choice::Sim), "--seed and --counters are for `--device sim`");
        ensure!(
            !needs_gpu || choice == Some(Choice::Cuda),
            "--occupancy, --gpu, --bench and --tune are for `--device cuda`"
        );
        if self.checking == simulate::Options::default() {
            return Device::open(choice, self.gpu.unwrap_or(0));
        }
        ensure!(choice != Some(Choice::Cuda), "--checks, --find and --only-block are for `--device sim` or `interp`");
        Device::open(choice.or(Some(Choice::Sim)), 0)
    }

    /// The code for the device, its kernels, and whether it was compiled here.
    fn prepare(&self, input: &Input, device: &Device) -> Result<(Vec<u8>, Vec<Signature>, bool)> {
        let source = input.source();
        let text = source.text();
        let image = text.as_deref().map_or(source.bytes, str::as_bytes);
        if let Some(manifest) = Manifest::of_image(image).map_err(Error::msg)? {
            ensure!(text.is_some() || !image.starts_with(b"//"), "{} is damaged: PTX holds no NUL bytes", input.name);
            self.accept_compiled(&manifest, text.is_some(), device)?;
            return Ok((image.into(), manifest.kernels, false));
        }
        let mut options = Options::default();
        (options.arch, options.hints) = (device.arch(self.arch)?, self.hints.clone());
        options.line_info = matches!(device, Device::Simulator);
        (options.large_clusters, options.dynamic_shared) = (!self.portable, !self.portable);
        self.announce(device, options.arch);
        let mut output = self.compile(input, device, &options)?;
        if device.has_no_room_for(&output) {
            (options.large_clusters, options.dynamic_shared) = (false, false);
            output = self.compile(input, device, &options)?;
        }
        input.warn(&output);
        self.explain.print(&Compiled { input, options: &options, archs: &[options.arch], output: &output })?;
        Ok((output.bytes, output.signatures, true))
    }

    fn compile(&self, input: &Input, device: &Device, options: &Options) -> Result<Output> {
        let output = if self.timing.is_on() {
            let emit = if Component::Ptxas.path().is_some() { Emit::Cubin } else { Emit::Ptx };
            Cache::default().compile(input.source(), emit, options).map(Arc::unwrap_or_clone)
        } else {
            let emit = if let Device::Interpreter = device { Emit::Tile } else { Emit::Ptx };
            tilewright::compile(input.source(), emit, options)
        };
        Ok(output.map_err(|error| input.error(error))?)
    }

    /// The driver itself chooses among a fatbin's architectures.
    fn accept_compiled(&self, manifest: &Manifest, is_ptx: bool, device: &Device) -> Result<()> {
        let kind = if is_ptx { "PTX" } else { "a fatbin" };
        ensure!(
            self.hints.is_empty() && self.explain.format.is_none() && !self.timing.tune,
            "{kind} is already compiled: --hint, --explain and --tune need the source"
        );
        if !is_ptx {
            ensure!(matches!(device, Device::Cuda(_)), "a fatbin runs only on cuda, not on {device}");
            ensure!(self.arch.is_none(), "--arch cannot choose among a fatbin's architectures ({})", manifest.arch);
            return Ok(());
        }
        let arch: Arch = manifest.arch.parse().map_err(Error::msg)?;
        ensure!(!matches!(device, Device::Interpreter), "the interpreter runs tile programs, not PTX");
        ensure!(self.arch.is_none_or(|wanted| wanted == arch), "this PTX was compiled for {arch}");
        self.announce(device, device.arch(Some(arch))?);
        Ok(())
    }

    fn announce(&self, device: &Device, arch: Arch) {
        if self.device.is_none() && !self.timing.is_on() {
            messageln!("running {arch} PTX on {device}");
        }
    }

    fn protect_inputs(&self, arrays: &[Bound], expectations: &[Expectation]) -> Result<()> {
        let expected = expectations.iter().map(|expectation| &expectation.path);
        for input in
            arrays.iter().map(|bound| &bound.array.path).chain(expected).chain([&self.file]).chain(self.timing.inputs())
        {
            for bound in arrays {
                files::refuse_overwrite(input, &bound.destination(&self.out_dir))
                    .context("choose another --out-dir")?;
            }
        }
        Ok(())
    }

    fn write(&self, arrays: &[Bound], launch: &Launch) -> Result<()> {
        arrays.iter().zip(&launch.buffers).try_for_each(|(bound, buffer)| {
            let folder = &self.out_dir;
            std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
            bound.write(folder, buffer)
        })
    }
}

fn choose<'a, E>(entries: &'a [E], name_of: fn(&E) -> &String, wanted: Option<&str>) -> Result<&'a E> {
    let names = || entries.iter().map(|entry| name_of(entry).as_str()).collect::<Vec<_>>().join(", ");
    match (entries, wanted) {
        ([], _) => bail!("the program has no entry"),
        ([only], None) => Ok(only),
        (_, None) => bail!("the program has several entries. Choose one with --entry: {}", names()),
        (_, Some(name)) => {
            let found = entries.iter().find(|entry| name_of(entry) == name);
            found.with_context(|| format!("the program has no entry `{name}`, only {}", names()))
        }
    }
}
