//! `wgmma`. Each warp computes its 16 rows at once; registers and shared memory then count as busy until its wait.

use std::sync::OnceLock;

use super::descriptor::Descriptor;
use super::execute::Executor;
use super::fault::{Fault, Outcome, invalid, line_name};
use super::memory::{number, shared_address};
use super::mma::{Fragment, Matrix};
use crate::ErrorKind;
use crate::decode::{Factor, Multiply, Op};
use crate::lanes::ALL;
use crate::number::Format;
use crate::order::{Access, Knowledge, Mode, Record, Stamp};
use crate::ptx::Operand;

/// What `wgmma`'s rules need to know of a register's value. A plain `mov` copies it, as ptxas removes those.
#[derive(Clone, Copy, Default)]
struct Mark {
    /// The last group that used it, and the instruction that did.
    group: u32,
    pc: u32,
    is_accumulator: bool,
    /// The first `wgmma.fence` that comes after its last ordinary write.
    fence: u32,
}

/// A warp's groups and fences, each numbered from 1.
#[derive(Default)]
pub struct Pipeline {
    agent: Option<u32>,
    issued: u64,
    committed: u32,
    retired: u32,
    fences: u32,
    /// By register. Empty if the kernel has no `wgmma`, or checks are off.
    marks: Vec<Mark>,
}

impl Pipeline {
    pub fn new(registers: u32) -> Self {
        Self { marks: vec![Mark::default(); registers as usize], ..Self::default() }
    }

    pub fn is_tracked(&self) -> bool {
        !self.marks.is_empty()
    }

    pub fn fence(&mut self) {
        self.fences += 1;
    }

    pub fn commit(&mut self) {
        self.committed += 1;
    }

    pub fn wait(&mut self, pending: u32, knowledge: &mut Knowledge) {
        self.retired = self.retired.max(self.committed.saturating_sub(pending));
        if let Some(agent) = self.agent {
            knowledge.learn(ALL, agent, self.retired);
        }
    }

    fn mark(&self, operand: Operand) -> Mark {
        if let Operand::Register(register) = operand { self.marks[register as usize] } else { Mark::default() }
    }

    fn set_marks(&mut self, operands: &[Operand], mark: Mark) {
        for operand in operands {
            if let Operand::Register(register) = *operand {
                self.marks[register as usize] = mark;
            }
        }
    }
}

/// The part of a shared-memory operand that one warp reads.
struct Slice {
    descriptor: u64,
    transposed: bool,
    ty: Factor,
    /// Along m or n.
    first: usize,
    extent: usize,
    /// How far a step along m or n, and one along k, goes in the matrix to fill.
    steps: [usize; 2],
}

/// The value of each code of a 16-bit float. Looking one up is several times faster than decoding it.
fn table_of_halves(ty: Factor) -> Option<&'static [f32; 1 << 16]> {
    static TABLES: [OnceLock<Vec<f32>>; 2] = [const { OnceLock::new() }; 2];
    let which = [Format::F16, Format::BF16].into_iter().position(|format| ty == Factor::Float(format))?;
    TABLES[which].get_or_init(|| (0..1 << 16).map(|code| ty.decode(code) as f32).collect()).first_chunk()
}

impl Executor<'_> {
    pub fn track_registers(&mut self, op: &Op) -> Outcome {
        let pipeline = &self.warp.pipeline;
        let mark = match op {
            Op::Move => pipeline.mark(self.sources[0]),
            Op::Wgmma(multiply) => return self.claim_registers(multiply),
            _ => {
                self.check_idle(self.sources.iter().chain(self.results).map(|&operand| pipeline.mark(operand)))?;
                Mark { fence: pipeline.fences + 1, ..Mark::default() }
            }
        };
        self.warp.pipeline.set_marks(self.results, mark);
        Ok(())
    }

    fn check_idle(&self, mut marks: impl Iterator<Item = Mark>) -> Outcome {
        let Some(mark) = marks.find(|mark| mark.group > self.warp.pipeline.retired) else { return Ok(()) };
        let (role, line) =
            (if mark.is_accumulator { "an accumulator" } else { "an A" }, line_name(self.kernel, mark.pc));
        Err(Fault::new(
            ErrorKind::MissingWait,
            format!("this uses {role} register of the wgmma at {line} before its wait"),
        ))
    }

    fn claim_registers(&mut self, multiply: &Multiply) -> Outcome {
        let (pipeline, a) = (&self.warp.pipeline, &self.sources[..if multiply.a_in_registers { 4 } else { 0 }]);
        let marks =
            |operands: &'_ [Operand]| operands.iter().map(|&operand| pipeline.mark(operand)).collect::<Vec<_>>();
        let (inputs, sums) = (marks(a), marks(self.results));
        self.check_idle(inputs.iter().copied().filter(|mark| mark.is_accumulator))?;
        self.check_idle(sums.iter().copied().filter(|mark| !mark.is_accumulator))?;
        if inputs.iter().chain(&sums).any(|mark| mark.fence.max(1) > pipeline.fences) {
            let message = "no wgmma.fence lies between this wgmma and the last write to its registers";
            return Err(Fault::new(ErrorKind::MissingFence, message));
        }
        let mark = Mark { group: pipeline.committed + 1, pc: self.pc, is_accumulator: false, fence: 0 };
        self.warp.pipeline.set_marks(a, mark);
        self.warp.pipeline.set_marks(self.results, Mark { is_accumulator: true, ..mark });
        Ok(())
    }

    pub fn wgmma(&mut self, multiply: &Multiply) -> Outcome {
        self.require_full_warp()?;
        if self.warp.index | 3 >= self.kernel.warps_per_block() {
            return invalid("wgmma needs a warpgroup of four warps");
        }
        self.cluster.shadow.begin_instruction();
        self.warp.pipeline.issued += 1;
        let Multiply { m, n, k, .. } = *multiply;
        let b_index = if multiply.a_in_registers { 4 } else { 1 };
        // After B come scale-d, the two signs, and the transposes of those operands that are descriptors.
        let option =
            |index: usize| (b_index + index < self.sources.len()).then(|| self.uniform(b_index + index) as i32);
        let (keeps, negates) = (self.uniform(b_index + 1) & 1 == 1, option(2) != option(3));
        let transposes = [option(4), option(if multiply.a_in_registers { 4 } else { 5 })].map(|flag| flag == Some(1));
        let mut a = if multiply.a_in_registers {
            self.gather(Fragment::A, multiply, multiply.a, &self.sources[..4])
        } else {
            let (descriptor, first) = (self.descriptor(0)?, m * (self.warp.index as usize % 4));
            let slice =
                Slice { descriptor, transposed: transposes[0], ty: multiply.a, first, extent: m, steps: [k, 1] };
            self.read_slice(&slice, Matrix::zeros(m, k))?
        };
        let descriptor = self.descriptor(b_index)?;
        let slice = Slice { descriptor, transposed: transposes[1], ty: multiply.b, first: 0, extent: n, steps: [1, n] };
        let b = self.read_slice(&slice, Matrix::zeros(k, n))?;
        if negates {
            a.values.iter_mut().for_each(|value| *value = -*value);
        }
        let mut sums = self.gather(Fragment::Accumulator, multiply, multiply.d, if keeps { self.results } else { &[] });
        sums.accumulate(&a, &b, multiply.a);
        self.finish_multiply(multiply, &sums);
        Ok(())
    }

    fn descriptor(&self, index: usize) -> Outcome<u64> {
        let row = self.row(index);
        if row == [row[0]; 32] { Ok(row[0]) } else { invalid("the lanes give different matrix descriptors") }
    }

    fn read_slice(&mut self, slice: &Slice, mut matrix: Matrix) -> Outcome<Matrix> {
        let (descriptor, owner) = (Descriptor::of_wgmma(slice.descriptor)?, self.thread_agent(0));
        let agent = *self.warp.pipeline.agent.get_or_insert_with(|| self.cluster.add_agents([owner]));
        let stamp = Stamp::single(agent, self.warp.pipeline.committed + 1);
        let record = Record { stamp, pc: self.pc, mode: Mode::PROXY_READ };
        let mut access = Access::new(record, self.warp.knowledge.observer(0), true);
        let (size, [outer_step, k_step]) = (slice.ty.bits() / 8, slice.steps);
        let (per_chunk, k, halves) = (16 / size, 32 / size, table_of_halves(slice.ty));
        let (rows, chunks, step) =
            if slice.transposed { (k, slice.extent / per_chunk, outer_step) } else { (slice.extent, 2, k_step) };
        for (row, chunk) in (0..rows).flat_map(|row| (0..chunks).map(move |chunk| (row, chunk))) {
            let (address, start) = if slice.transposed {
                (descriptor.address(row as u64, (slice.first / per_chunk + chunk) as u64, true), row * k_step)
            } else {
                (descriptor.address((slice.first + row) as u64, chunk as u64, false), row * outer_step)
            };
            let address = shared_address(self.warp.rank as usize, address as usize);
            let bytes = self.cluster.read(&mut self.device.memory, &mut access, address, 16)?;
            let values = &mut matrix.values[start + chunk * per_chunk * step..];
            match halves {
                Some(halves) => {
                    for (at, &code) in bytes[..16].as_chunks().0.iter().enumerate() {
                        values[at * step] = halves[usize::from(u16::from_le_bytes(code))].into();
                    }
                }
                None => {
                    for (at, code) in bytes.chunks(size).enumerate() {
                        values[at * step] = slice.ty.decode(number(code));
                    }
                }
            }
        }
        self.device.report.counters.shared_bytes_read += 32 * slice.extent as u64;
        Ok(matrix)
    }

    /// The hardware hangs if the warps of a warpgroup do not all issue each `wgmma`.
    pub fn check_warpgroup_agrees(&mut self) -> Outcome {
        let (group, own) = (self.warp.index / 4, self.warp.pipeline.issued);
        match *self.block().wgmma_counts.entry(group).or_insert(own) {
            other if other == own => Ok(()),
            other => {
                invalid(format!("this warp issued {own} wgmma instructions, but another of its warpgroup {other}"))
            }
        }
    }
}
