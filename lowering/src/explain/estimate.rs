//! The cost model's time for a real launch. It is the same code that the planner runs on typical launches.

use tilewright_ir::ops::{Entry, Fp};
use tilewright_ir::{CallStack, Element, Function, Kind, Op, Result, Value};

use crate::Target;
use crate::layout::Matmul;
use crate::model::time::Timing;
use crate::model::work::Work;
use crate::model::{Candidate, Launch, Program};
use crate::target::gpus::Gpu;
use crate::target::usage::Resource;

/// A resource that is busy for less of the time than this does not bound it.
const BUSY_ENOUGH: f64 = 0.5;
/// A grid that keeps the SMs busy for less of the time than this is itself the bound.
const FULL_ENOUGH: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Bound {
    Memory,
    TensorCores,
    Arithmetic,
    Latency,
    TooFewBlocks,
    PartialWave,
}

pub struct Estimate {
    /// As CUDA events would time it, with L2 cold.
    pub microseconds: f64,
    pub bound: Bound,
    /// That bound in words, with its figures.
    pub cause: String,
    /// For each resource, the share of the launch for which it is busy.
    pub utilisation: Vec<(String, f64)>,
    pub ctas: usize,
    pub ctas_per_sm: usize,
    /// Floating-point operations and those of integer mmas. A multiply-add is two.
    pub operations: f64,
    pub dram_bytes: f64,
    /// The roofs, in a second: for the tensor cores on these operands if the kernel uses them, and else for the threads.
    pub peak_operations: f64,
    pub peak_bytes: f64,
    /// The loops whose iterations depend on memory.
    pub guessed_loops: Vec<CallStack>,
}

pub fn estimate(entry: Entry, launch: &Launch, gpu: &'static Gpu) -> Result<Estimate> {
    let speeds = &gpu.speeds;
    let program = Program { speeds, ..Program::of(entry, Target::of(*entry)?) };
    let candidate = Candidate::read(&program);
    let work = Work::of(&program, candidate.warps(), &candidate.mmas);
    let (extents, guessed_loops) = launch.extents(&program);
    let time_of = |extents: &_| Timing { program: &program, candidate: &candidate, work: &work, extents }.of_block();
    let block = time_of(&extents);

    let ctas = launch.blocks() * program.ctas;
    let (per_sm, at_once) = (ctas.div_ceil(speeds.sms), block.resident_ctas * speeds.sms / program.ctas);
    // The launch lasts until its slowest late block ends. After the first wave, that one starts half a wave early on average.
    let wave = per_sm.min(block.resident_ctas);
    let last_blocks = launch.extents_of_last(at_once, &program, &extents);
    let excess = last_blocks.iter().map(|own| time_of(own).of_launch(wave) - block.of_launch(wave)).fold(0.0, f64::max);
    let cycles = block.of_launch(per_sm) + if per_sm > wave { excess / 2.0 } else { excess };
    // An SM's share of DRAM was worked out for the SMs that have work.
    let mut usage = block.span.usage * (ctas as f64 / speeds.sms as f64);
    usage[Resource::Dram] /= extents.busy_share;
    let shape = Shape { ctas, sms: speeds.sms, launch_share: speeds.launch / cycles };
    let (bound, cause) = shape.bound(usage.busiest(), usage[usage.busiest()] / cycles);

    let counted = program.graphs.values().flat_map(|graph| &graph.nodes).map(|node| node.op);
    let (mmas, others): (Vec<_>, Vec<_>) = counted.partition(|op| op.kind() == Kind::Mma);
    let [in_mmas, in_others] = [mmas, others]
        .map(|ops| ops.into_iter().map(|op| operations(op) * extents.executions(op) * ctas as f64).sum::<f64>());
    let cycles_a_second = 1e6 * speeds.cycles_per_microsecond;
    let has_doubles = usage[Resource::Double] > 0.0;
    let peak_in_a_cycle = match usage[Resource::Tensor] > 0.0 {
        true => in_mmas / usage[Resource::Tensor],
        false => 2.0 * speeds.sms as f64 * if has_doubles { speeds.double } else { speeds.issue },
    };
    Ok(Estimate {
        microseconds: cycles / speeds.cycles_per_microsecond,
        bound,
        cause,
        utilisation: usage.by_resource().map(|(resource, busy)| (resource.to_string(), busy / cycles)).collect(),
        ctas,
        ctas_per_sm: block.resident_ctas,
        operations: (in_mmas + in_others).round(),
        dram_bytes: (usage[Resource::Dram] * speeds.dram * speeds.sms as f64).round(),
        peak_operations: peak_in_a_cycle * cycles_a_second,
        peak_bytes: speeds.dram * speeds.sms as f64 * cycles_a_second,
        guessed_loops: guessed_loops.into_iter().map(|op| op.loc().call_stack()).collect(),
    })
}

/// How a launch fills the GPU.
struct Shape {
    ctas: usize,
    sms: usize,
    /// The share of the time that even an empty kernel would take.
    launch_share: f64,
}

impl Shape {
    fn bound(&self, busiest: Resource, utilisation: f64) -> (Bound, String) {
        let Self { ctas, sms, .. } = *self;
        let percent = |share: f64| (100.0 * share).round();
        let fullness = ctas as f64 / ctas.next_multiple_of(sms) as f64;
        // All SMs share DRAM, so a few can keep it busy.
        let is_uneven = fullness < FULL_ENOUGH && (busiest != Resource::Dram || utilisation < BUSY_ENOUGH);
        if self.launch_share > BUSY_ENOUGH {
            (Bound::Latency, format!("latency: the launch itself takes {}% of the time", percent(self.launch_share)))
        } else if is_uneven && ctas < sms {
            (Bound::TooFewBlocks, format!("too few blocks: the grid has work for {ctas} of the {sms} SMs"))
        } else if is_uneven {
            let last = ctas % sms;
            (
                Bound::PartialWave,
                format!("a last partial wave: {last} of the {sms} SMs run one CTA more than the others"),
            )
        } else if utilisation < BUSY_ENOUGH {
            let share = percent(utilisation);
            (
                Bound::Latency,
                format!("latency: the warps mostly wait, and nothing is busier than {busiest}, at {share}%"),
            )
        } else {
            let (bound, family) = match busiest {
                Resource::Dram | Resource::L2 | Resource::Shared => (Bound::Memory, "memory: "),
                Resource::Tensor => (Bound::TensorCores, ""),
                _ => (Bound::Arithmetic, "arithmetic: "),
            };
            (bound, format!("{family}{busiest}, in use for {}% of the time", percent(utilisation)))
        }
    }
}

/// Of one execution.
fn operations(op: Op) -> f64 {
    use Kind::*;
    let floats_in = |value: Value| {
        if value.ty().element().is_some_and(Element::is_float) { value.ty().size() as f64 } else { 0.0 }
    };
    match op.kind() {
        Mma => 2.0 * (op.result().ty().size() * Matmul::of(op).k()) as f64,
        Fma => 2.0 * floats_in(op.result()),
        Fp if self::Fp(op).function() == Function::Fma => 2.0 * floats_in(op.result()),
        Reduce | Scan => floats_in(op.operand(0)),
        Select | Convert | Bitcast | ArithBitcast | ExtF | TruncF | SIToFP | UIToFP => 0.0,
        kind if kind.is_arithmetic() => floats_in(op.result()),
        _ => 0.0,
    }
}
