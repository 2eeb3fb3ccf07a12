//! One launch on the simulator or the interpreter, for the Python package. Internal: both sides ship together.
//!
//! Standard input is a [`Request`] on one line, then the bytecode, then the PTX. Standard output is a [`Reply`]. The
//! arrays stay in the caller's memory, which this process reads and writes through a descriptor that it inherits. A
//! kernel's fault is part of the reply, not a failure of the tool. The caller keeps standard input open until the reply
//! has come, so an earlier end of input means that the caller has died.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, Read};
use std::os::fd::{FromRawFd, RawFd};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tilewright::{Argument, Element, Source};
use tilewright_abi::pages::{Backing, SharedLaunch, Writes};
use tilewright_interpreter::{Captured, Finding, SourceLine, number};
use tilewright_ir::CallStack;
use tilewright_simulator::{Options, Program};

use super::host::{self, Array, Checks, Fault, Find, Job, Outcome, Simulation};
use crate::files;

/// The only argument of `tile-run` that asks for this. The number is the format's version.
pub const FLAG: &str = "--internal-request-3";

#[derive(Deserialize)]
struct Request {
    seed: u64,
    entry: String,
    grid: [u32; 3],
    blocks: Option<Vec<[u32; 3]>>,
    arguments: Vec<Value>,
    bytecode_size: u64,
    /// Zero for the interpreter.
    ptx_size: u64,
    /// The caller's `/proc/self/mem`.
    memory: RawFd,
    spans: Vec<Span>,
    /// The buffers after the spans. Each is the table of a list of arrays, in words of 64 bits.
    tables: Vec<Vec<Value>>,
    arrays: Vec<Array>,
    checks: Checks,
    find: Vec<Find>,
    /// A file, a line and a block.
    capture: Option<(String, u32, [u32; 3])>,
    timeout: Option<f64>,
}

/// A buffer in the caller's memory.
#[derive(Deserialize)]
struct Span {
    address: u64,
    length: usize,
    /// The start and end of each part that must not change, and what to say if it does.
    protected: Vec<(usize, usize, String)>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Value {
    Bits(u64),
    /// A buffer's number, and an offset in bytes.
    Pointer(usize, usize),
}

#[derive(Default, Serialize)]
struct Reply {
    printed: String,
    counters: Option<BTreeMap<&'static str, u64>>,
    findings: Vec<Message>,
    tiles: Vec<Tile>,
    fault: Option<Message>,
    is_timed_out: bool,
}

#[derive(Serialize)]
struct Message {
    kind: &'static str,
    message: String,
    stack: CallStack,
}

#[derive(Serialize)]
struct Tile {
    /// As NumPy spells it.
    dtype: &'static str,
    shape: Vec<usize>,
    hex: String,
}

/// Held from the end of the run, so that running out of time cannot leave the arrays half written.
static ENDING: Mutex<()> = Mutex::new(());

pub fn serve() -> Result<()> {
    let mut input = io::stdin().lock();
    let mut line = String::new();
    input.read_line(&mut line).context("cannot read the request")?;
    let request: Request = serde_json::from_str(&line).context("the request is malformed")?;
    let (bytecode, ptx) = (section(&mut input, request.bytecode_size)?, section(&mut input, request.ptx_size)?);
    drop(input);
    std::thread::spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1)
    });
    if let Some(limit) = request.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        std::thread::spawn(move || {
            std::thread::sleep(limit);
            let _ending = ENDING.lock();
            _ = Reply { is_timed_out: true, ..Reply::default() }.send();
            std::process::exit(0)
        });
    }
    // SAFETY: the caller has passed this descriptor on, and nothing else here uses it.
    #[allow(unsafe_code)]
    let memory = Arc::new(unsafe { File::from_raw_fd(request.memory) });
    let mut outcome = request.run(&memory, &bytecode, &String::from_utf8_lossy(&ptx))?;
    std::mem::forget(ENDING.lock());
    let is_refused = request.checks == Checks::Strict && !outcome.findings.is_empty();
    if outcome.fault.is_none() && !is_refused {
        let complaint = request.write_back(&memory, &outcome.writes).context("cannot write to the arrays")?;
        outcome.fault = complaint.map(|message| Fault { stack: CallStack::default(), message });
    }
    Reply::of(outcome).send()
}

fn section(input: impl Read, size: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(size).read_to_end(&mut bytes).context("cannot read the request")?;
    ensure!(bytes.len() as u64 == size, "the request is cut short");
    Ok(bytes)
}

impl Span {
    fn backing(&self, memory: &Arc<File>) -> Backing {
        Backing::Process { memory: memory.clone(), address: self.address, length: self.length }
    }
}

impl Request {
    /// `address_of` gives the address of a buffer on the device.
    fn launch(&self, memory: &Arc<File>, address_of: fn(usize) -> u64) -> Result<SharedLaunch> {
        let word = |value: &Value| match *value {
            Value::Bits(bits) => bits.to_le_bytes(),
            Value::Pointer(buffer, offset) => address_of(buffer).wrapping_add(offset as u64).to_le_bytes(),
        };
        let argument = |value: &Value| match *value {
            Value::Bits(bits) => Argument::Scalar(bits),
            Value::Pointer(buffer, offset) => Argument::Pointer { buffer, offset },
        };
        let tables = self.tables.iter().map(|table| Backing::Bytes(table.iter().flat_map(word).collect()));
        Ok(SharedLaunch {
            grid: self.grid,
            arguments: self.arguments.iter().map(argument).collect(),
            buffers: self.spans.iter().map(|span| span.backing(memory)).chain(tables).map(Arc::new).collect(),
            blocks: self.blocks.clone().map(|blocks| host::chosen_blocks(self.grid, blocks)).transpose()?,
        })
    }

    fn run(&self, memory: &Arc<File>, bytecode: &[u8], ptx: &str) -> Result<Outcome> {
        let program = (!ptx.is_empty()).then(|| Program::parse(ptx)).transpose()?;
        let (launch, host) = (self.launch(memory, tilewright_simulator::buffer_address)?, host::own_host());
        let options = Options { seed: self.seed, ..Options::default() };
        let source = Source { name: "kernel", bytes: bytecode };
        let job = Job {
            entry: &self.entry,
            source: Some((source, self.launch(memory, tilewright_interpreter::buffer_address)?)),
            simulation: program.as_ref().map(|program| Simulation { program, ptx, launch, options, host }),
            arrays: &self.arrays,
            checks: self.checks,
            find: &self.find,
            capture: self.capture.clone().map(|(file, line, block)| SourceLine { file, line, block }),
        };
        Ok(job.run())
    }

    /// Applies the writes, unless the kernel has changed what it may not: then says what that was.
    fn write_back(&self, memory: &Arc<File>, writes: &[Writes]) -> io::Result<Option<String>> {
        for (span, writes) in self.spans.iter().zip(writes) {
            for (start, end, complaint) in &span.protected {
                if span.backing(memory).is_changed_by(writes, *start..*end)? {
                    return Ok(Some(complaint.clone()));
                }
            }
        }
        self.spans.iter().zip(writes).try_for_each(|(span, writes)| span.backing(memory).apply(writes))?;
        Ok(None)
    }
}

impl Reply {
    fn of(outcome: Outcome) -> Self {
        let finding = |Finding { mistake, stack, message }| Message { kind: mistake.into(), message, stack };
        Self {
            printed: outcome.printed,
            counters: outcome.counters.map(|counters| counters.by_name().into_iter().collect()),
            findings: outcome.findings.into_iter().map(finding).collect(),
            tiles: outcome.captured.into_iter().map(Tile::of).collect(),
            fault: outcome.fault.map(|Fault { stack, message }| Message { kind: "fault", message, stack }),
            is_timed_out: false,
        }
    }

    fn send(&self) -> Result<()> {
        files::print(&serde_json::to_vec(self)?)
    }
}

impl Tile {
    /// A float that NumPy lacks becomes the `f32` of the same value.
    fn of(Captured { element, shape, bits }: Captured) -> Self {
        let (dtype, size) = match element {
            Element::I1 => ("?", 1),
            Element::I4 | Element::I8 => ("i1", 1),
            Element::I16 => ("<i2", 2),
            Element::I32 => ("<i4", 4),
            Element::I64 => ("<i8", 8),
            Element::F16 => ("<f2", 2),
            Element::F64 => ("<f8", 8),
            _ => ("<f4", 4),
        };
        let widened =
            |bits: u64| if dtype == "<f4" { (number::decode(bits, element) as f32).to_bits().into() } else { bits };
        let bytes: Vec<u8> =
            bits.into_iter().flat_map(|bits| widened(bits).to_le_bytes().into_iter().take(size)).collect();
        Self { dtype, shape, hex: hex::encode(bytes) }
    }
}
