//! Each kernel's instructions and resources. docs/explain.md gives the fields, to which a release may only add.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tilewright::Diagnostic;
use tilewright_ir::ops::Entry;
use tilewright_ir::{Kind, Op};
use tilewright_lowering::Target;
use tilewright_lowering::decision::{Decision, Outcome};
use tilewright_lowering::explain::{self, Block, Buffer, Footprint, SharedAccess};

use super::ptxas;
use super::slow_paths::SlowPaths;
use super::trace::{Trace, op_number};

/// One kernel at three levels.
struct Kernel<'a> {
    trace: &'a Trace<'a>,
    tile: Entry,
    scheduled: Entry,
    function: Op,
}

pub fn of_kernels(trace: &Trace) -> Result<Vec<Value>, Diagnostic> {
    let (tile, scheduled, gpu) = (trace.parse(&trace.tile)?, trace.parse(&trace.scheduled)?, trace.per_thread()?);
    let functions = gpu.walk().into_iter().filter(|op| op.kind() == Kind::GpuFunc);
    let levels = Entry::all_in(*tile).into_iter().zip(Entry::all_in(*scheduled)).zip(functions);
    Ok(levels.map(|((tile, scheduled), function)| Kernel { trace, tile, scheduled, function }.describe()).collect())
}

impl Kernel<'_> {
    fn describe(&self) -> Value {
        let (name, arch) = (self.tile.sym_name(), self.trace.arch.to_string());
        let (block, threads) = (Block::of(self.scheduled), explain::thread_count(self.function));
        let is_own = |usage: &ptxas::Usage| usage.kernel == Some(&name) && usage.arch == Some(&arch);
        let usage = ptxas::usage(&self.trace.ptxas_report).into_iter().find(is_own).unwrap_or_default();
        let footprint = Footprint {
            threads,
            shared_bytes: block.shared_bytes,
            registers: usage.registers,
            barriers: usage.barriers,
        };
        let is_serialised = |line: &str| line.contains("serialized") && line.contains(&format!("'{name}'"));
        let obstacles = self.obstacles();
        json!({
            "kernel": name,
            "arch": arch,
            "threads": threads,
            "compute_warps": block.compute_warps,
            "cluster_size": block.cluster_size,
            "registers": usage.registers,
            "compute_registers": block.compute_registers,
            "spill_store_bytes": usage.spill_store_bytes,
            "spill_load_bytes": usage.spill_load_bytes,
            "serialised_wgmma": usage.kernel.map(|_| self.trace.ptxas_report.lines().any(is_serialised)),
            "shared_bytes": block.shared_bytes,
            "occupancy": occupancy(Target::named(&arch).expect("an architecture is a target"), &footprint),
            "instructions": self.instructions(&obstacles),
            "slow_paths": SlowPaths::of(self.trace, self.tile, self.scheduled, &obstacles).describe(),
            "buffers": self.buffers(),
            "shared_accesses": self.shared_accesses(),
        })
    }

    fn instructions(&self, obstacles: &BTreeMap<Option<u32>, Vec<Decision>>) -> Vec<Value> {
        let ptx = by_op(self.trace.ptx.iter().map(|line| (line.op, line.text.as_str())));
        let describe = |op: Op| {
            let number = op_number(op.loc());
            let lines = ptx.get(&number).into_iter().flatten();
            let chosen = tally(lines.filter_map(|line| opcode(line)).filter(|opcode| does_work(op.kind(), opcode)));
            let chosen: Value =
                chosen.iter().map(|(name, count)| json!({ "instruction": name, "count": count })).collect();
            let obstacles: Vec<_> =
                tally(obstacles.get(&number).into_iter().flatten()).iter().map(|(why, _)| why.to_string()).collect();
            self.trace.located(number, json!({ "op": op.name(), "chosen": chosen, "obstacles": obstacles }))
        };
        self.tile
            .walk()
            .into_iter()
            .filter(|op| op.kind().is_access() || op.kind() == Kind::Mma)
            .map(describe)
            .collect()
    }

    /// What the compiler could not use, by the number of the op that lacks it.
    fn obstacles(&self) -> BTreeMap<Option<u32>, Vec<Decision>> {
        let mut refusals = self.trace.decisions.clone();
        refusals.retain(|(_, decision)| matches!(decision.outcome, Outcome::Refused(_)));
        for op in self.scheduled.walk() {
            refusals.extend(explain::width_obstacles(op).into_iter().map(|refusal| (op_number(op.loc()), refusal)));
        }
        by_op(refusals.into_iter())
    }

    fn buffers(&self) -> Vec<Value> {
        let describe = |Buffer { loc, purpose, offset, bytes }| {
            self.trace.located(op_number(loc), json!({ "purpose": purpose, "offset": offset, "bytes": bytes }))
        };
        explain::buffers(self.scheduled).into_iter().map(describe).collect()
    }

    fn shared_accesses(&self) -> Vec<Value> {
        let describe = |SharedAccess { loc, instruction, count, ways, conflicts, is_exact }| {
            let fields = json!({
                "instruction": instruction, "count": count, "ways": ways, "conflicts": conflicts, "exact": is_exact,
            });
            self.trace.located(op_number(loc), fields)
        };
        explain::shared_accesses(self.function).into_iter().map(describe).collect()
    }
}

fn occupancy(target: &Target, footprint: &Footprint) -> Value {
    let limits = explain::block_limits(target, footprint);
    let blocks = limits.iter().map(|&(_, blocks)| blocks).min();
    let limited_by: Vec<_> = limits.iter().filter(|limit| Some(limit.1) == blocks).map(|limit| limit.0).collect();
    let limits: Value =
        limits.iter().map(|(resource, blocks)| json!({ "resource": resource, "blocks": blocks })).collect();
    json!({ "blocks_per_sm": blocks, "limited_by": limited_by, "limits": limits })
}

fn by_op<T>(items: impl Iterator<Item = (Option<u32>, T)>) -> BTreeMap<Option<u32>, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    items.for_each(|(op, item)| groups.entry(op).or_default().push(item));
    groups
}

/// Each distinct item with its count, in the order of first appearance.
fn tally<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts: Vec<(T, usize)> = Vec::new();
    for item in items {
        match counts.iter_mut().find(|(known, _)| *known == item) {
            Some((_, count)) => *count += 1,
            None => counts.push((item, 1)),
        }
    }
    counts
}

fn opcode(line: &str) -> Option<&str> {
    line.split_whitespace().find(|word| !word.starts_with(['@', '{']))
}

/// Tells the instructions that do an op's own work from those that prepare addresses and operands for it.
fn does_work(kind: Kind, opcode: &str) -> bool {
    let parts: Vec<_> = opcode.split(['.', ':']).collect();
    match parts[..] {
        ["tcgen05", "mma", ..] => kind == Kind::Mma,
        ["mma" | "fma", ..] | ["wgmma", "mma_async", ..] | ["add", "sat", ..] | ["mul", "rn", ..] => kind == Kind::Mma,
        _ if kind == Kind::Mma => false,
        ["cp", "async", ..] => parts.contains(&"global") && !parts.contains(&"prefetch"),
        ["ld" | "st" | "atom" | "red" | "multimem", ..] => {
            !parts.iter().any(|part| ["shared", "param", "local"].contains(part))
        }
        _ => false,
    }
}
