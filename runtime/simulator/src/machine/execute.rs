//! One warp's turn: fetching instructions, reading and writing operands, and the instructions that only compute.

use super::cluster::{Block, Cluster};
use super::fault::{Outcome, Site};
use super::kernel::{Kernel, position};
use super::memory::RANK_SHIFT;
use super::warp::{Path, Wait, Warp};
use super::{Device, MULTIPROCESSORS};
use crate::decode::{Group, Lanewise, Op, Space, WithCarry};
use crate::lanes::{self, ALL, Mask, Row};
use crate::number::low_bits;
use crate::ptx::{Instruction, Operand, Special};

/// What becomes of the lanes that executed an instruction.
pub enum Flow {
    Next,
    /// They go on, but in a later turn, as they may be spinning.
    Yield,
    /// The instruction has sent them somewhere itself.
    Moved,
    /// They try the instruction again in their next turn.
    Blocked(Wait),
}

pub struct Executor<'a> {
    pub kernel: &'a Kernel<'a>,
    pub device: &'a mut Device,
    pub cluster: &'a mut Cluster,
    pub warp: &'a mut Warp,
    pub pc: u32,
    /// The lanes at this instruction whose guard holds.
    pub active: Mask,
    pub results: &'a [Operand],
    pub sources: &'a [Operand],
}

impl<'a> Executor<'a> {
    pub fn new(kernel: &'a Kernel, device: &'a mut Device, cluster: &'a mut Cluster, warp: &'a mut Warp) -> Self {
        Self { kernel, device, cluster, warp, pc: 0, active: 0, results: &[], sources: &[] }
    }

    /// Blocked attempts are free, so that lanes which wait cannot use up the turn of those that they wait for.
    pub fn turn(&mut self, length: u32) -> Outcome {
        let end = self.device.report.counters.instructions + u64::from(length);
        self.warp.paths.iter_mut().for_each(|path| path.resting = false);
        while self.device.report.counters.instructions < end {
            let Some(&path) = self.warp.paths.iter().find(|path| !path.resting) else { break };
            if let Err(fault) = self.step(path) {
                let site = self.warp.site_of(fault.lane.unwrap_or(lanes::first(self.active)), self.pc);
                return Err(fault.at(site));
            }
        }
        Ok(())
    }

    fn step(&mut self, Path { pc, lanes, .. }: Path) -> Outcome {
        let instruction = &self.kernel.module.code[pc as usize];
        self.pc = pc;
        self.active = instruction.guard.map_or(lanes, |guard| lanes & self.predicate(guard));
        (self.results, self.sources) = self.kernel.module.operands_of(instruction);
        let active = self.active;
        let flow = if active == 0 { Flow::Next } else { self.execute(instruction)? };
        let blocked = matches!(flow, Flow::Blocked(_)) && active == lanes;
        self.device.report.counters.instructions += u64::from(!blocked);
        match flow {
            Flow::Next => self.warp.send(lanes, pc + 1),
            Flow::Yield => {
                self.warp.send(lanes, pc + 1);
                self.warp.rest(lanes, Wait::Nothing);
            }
            Flow::Moved => self.warp.send(lanes & !active, pc + 1),
            Flow::Blocked(wait) => {
                self.warp.send(lanes & !active, pc + 1);
                self.warp.rest(active, wait);
            }
        }
        Ok(())
    }

    fn execute(&mut self, instruction: &Instruction) -> Outcome<Flow> {
        let op = &instruction.op;
        if self.active != self.warp.live && op.needs_whole_warp() {
            return Ok(Flow::Blocked(Wait::Lanes(self.warp.live & !self.active)));
        }
        if self.warp.pipeline.is_tracked() {
            self.track_registers(op)?;
        }
        match op {
            Op::Move => self.set(0, &self.row(0)),
            Op::Pack(bits) => self.pack(*bits),
            Op::Unpack(bits) => self.split(&self.row(0), *bits),
            Op::Compute(function) => self.set(0, &self.compute(function)),
            Op::Compare(function) => self.split(&self.compute(function), 1),
            Op::Carry { compute, sets_carry } => self.carry(compute, *sets_carry),
            Op::Control(control) => return self.control(*control),
            Op::Load(transfer) => return self.load(*transfer),
            Op::Store(transfer) => self.store(*transfer)?,
            Op::Atomic(atomic) => return self.atomic(atomic),
            Op::ConvertAddress { space, to_generic } => self.convert_address(*space, *to_generic),
            Op::IsInSpace(space) => self.test_space(*space),
            Op::MapToBlock(space) => self.map_to_block(*space)?,
            Op::AsyncCopy { has_source_size } => self.async_copy(*has_source_size)?,
            Op::BulkCopy(copy) => self.bulk_copy(*copy)?,
            Op::ReplaceMapField(space, field) => self.replace_map_field(*space, *field)?,
            Op::PublishMap => self.publish_map()?,
            Op::Commit(group) => self.commit(*group),
            Op::Wait(group) => self.wait(*group, self.uniform(0) as u32),
            Op::WaitForAllCopies => {
                self.commit(Group::Copy);
                self.wait(Group::Copy, 0);
            }
            Op::Fence(fence) => self.fence(*fence)?,
            Op::Collective(collective) => return self.collective(collective),
            Op::ActiveMask => self.set(0, &[self.active.into(); 32]),
            Op::Barrier(barrier) => return self.barrier(*barrier),
            Op::Mbarrier(space, operation) => return self.mbarrier(*space, *operation),
            Op::SetRegisterCount { increase } => return self.set_register_count(*increase),
            Op::LoadMatrix(movement) => self.load_matrix(*movement)?,
            Op::StoreMatrix(movement) => self.store_matrix(*movement)?,
            Op::TransposeMatrix => self.transpose_matrix(),
            Op::Mma(multiply) => self.mma(multiply)?,
            Op::Wgmma(multiply) => self.wgmma(multiply)?,
            Op::Tcgen05(instruction) => return self.tcgen05(*instruction),
            Op::Nothing => {}
        }
        Ok(Flow::Next)
    }

    #[inline]
    fn compute(&self, function: &Lanewise) -> Row {
        let mut made = [const { None }; 4];
        let mut rows = [&[0; 32]; 4];
        for ((row, made), &source) in rows.iter_mut().zip(&mut made).zip(self.sources) {
            *row = match source {
                Operand::Register(register) => self.warp.register(register),
                other => made.insert(self.evaluate(other)),
            };
        }
        let mut result = [0; 32];
        function(rows, &mut result);
        result
    }

    fn pack(&mut self, bits: u32) {
        let mut packed = [0; 32];
        for index in 0..self.sources.len() {
            let shift = bits * index as u32;
            packed.iter_mut().zip(self.row(index)).for_each(|(all, part)| *all |= (part & low_bits(bits)) << shift);
        }
        self.set(0, &packed);
    }

    /// Deals `bits` of each value to each result, lowest first.
    fn split(&mut self, row: &Row, bits: u32) {
        for index in 0..self.results.len() {
            self.set(index, &row.map(|value| value >> (bits * index as u32) & low_bits(bits)));
        }
    }

    fn carry(&mut self, compute: &WithCarry, sets_carry: bool) {
        let third = if self.sources.len() > 2 { self.row(2) } else { [0; 32] };
        let (mut row, second) = (self.row(0), self.row(1));
        for lane in lanes::each(self.active) {
            let carry;
            (row[lane], carry) = compute([row[lane], second[lane], third[lane]], self.warp.carry >> lane & 1 == 1);
            if sets_carry {
                self.warp.carry = self.warp.carry & !(1 << lane) | u32::from(carry) << lane;
            }
        }
        self.set(0, &row);
    }

    /// The source at `index`.
    #[inline]
    pub fn row(&self, index: usize) -> Row {
        self.evaluate(self.sources[index])
    }

    #[inline]
    pub fn value(&self, index: usize, lane: usize) -> u64 {
        match self.sources[index] {
            Operand::Register(register) => self.warp.register(register)[lane],
            Operand::Immediate(value) => value,
            other => self.evaluate(other)[lane],
        }
    }

    /// A source as the first active lane has it.
    pub fn uniform(&self, index: usize) -> u64 {
        self.value(index, lanes::first(self.active))
    }

    #[inline]
    pub fn predicate(&self, operand: Operand) -> Mask {
        match operand {
            Operand::Register(register) => lanes::holding(self.warp.register(register)),
            Operand::Not(register) => !lanes::holding(self.warp.register(register)),
            other => lanes::holding(&self.evaluate(other)),
        }
    }

    #[inline]
    pub fn evaluate(&self, operand: Operand) -> Row {
        match operand {
            Operand::Register(register) => *self.warp.register(register),
            Operand::Not(register) => self.warp.register(register).map(|value| !value),
            Operand::Immediate(value) => [value; 32],
            Operand::Variable(variable, offset) => [self.address_of(variable).wrapping_add_signed(offset.into()); 32],
            Operand::Special(special, axis) => std::array::from_fn(|lane| self.special(special, axis.into(), lane)),
            Operand::Sink => [0; 32],
        }
    }

    pub fn address_of(&self, variable: u32) -> u64 {
        let is_shared = self.kernel.module.variables[variable as usize].space == Space::Shared;
        self.kernel.addresses[variable as usize] | if is_shared { u64::from(self.warp.rank) << RANK_SHIFT } else { 0 }
    }

    /// Writes the active lanes of the result at `index`.
    #[inline]
    pub fn set(&mut self, index: usize, row: &Row) {
        let Operand::Register(register) = self.results[index] else { return };
        let target = self.warp.register_mut(register);
        match self.active {
            ALL => *target = *row,
            active => lanes::each(active).for_each(|lane| target[lane] = row[lane]),
        }
    }

    #[inline]
    pub fn set_lane(&mut self, index: usize, lane: usize, value: u64) {
        if let Operand::Register(register) = self.results[index] {
            self.warp.register_mut(register)[lane] = value;
        }
    }

    pub fn block(&mut self) -> &mut Block {
        &mut self.cluster.blocks[self.warp.rank as usize]
    }

    pub fn site(&self, lane: usize) -> Site {
        self.warp.site_of(lane, self.pc)
    }

    fn special(&self, special: Special, axis: usize, lane: usize) -> u64 {
        let (kernel, rank, lane) = (self.kernel, self.warp.rank, lane as u32);
        u64::from(match special {
            Special::Tid => position((32 * self.warp.index + lane).into(), kernel.block_shape)[axis],
            Special::Ntid => kernel.block_shape[axis],
            Special::Ctaid => self.cluster.blocks[rank as usize].id[axis],
            Special::Nctaid => kernel.clusters[axis] * kernel.cluster_shape[axis],
            Special::Laneid => lane,
            Special::Warpid => self.warp.index,
            Special::Smid => self.multiprocessor(),
            Special::Nsmid => self.multiprocessor_ids(),
            Special::Clusterid => self.cluster.id[axis],
            Special::Nclusterid => kernel.clusters[axis],
            Special::ClusterCtaid => position(rank.into(), kernel.cluster_shape)[axis],
            Special::ClusterNctaid => kernel.cluster_shape[axis],
            Special::ClusterCtarank => rank,
            Special::ClusterNctarank => kernel.blocks_per_cluster(),
            Special::LanemaskEq => 1 << lane,
            Special::LanemaskLt => !(ALL << lane),
            Special::LanemaskLe => !(ALL << lane << 1),
            Special::LanemaskGt => ALL << lane << 1,
            Special::LanemaskGe => ALL << lane,
            Special::DynamicSmemSize => kernel.dynamic_shared_bytes() as u32,
            Special::Clock => return self.device.report.counters.instructions,
        })
    }

    /// With an even seed, clusters share multiprocessors in pairs. Numbers count down, to reach the end of any table.
    fn multiprocessor(&self) -> u32 {
        let seat = self.cluster.seat >> u32::from(self.kernel.options.seed.is_multiple_of(2));
        let count = self.multiprocessors();
        count - 1 - (seat * self.kernel.blocks_per_cluster() + self.warp.rank) % count
    }

    /// When only some blocks run, the GPU has room for the whole grid, so that none of them takes over another's work.
    fn multiprocessor_ids(&self) -> u32 {
        // A kernel may multiply this by the blocks that each multiprocessor holds, in 32 bits.
        const MOST: u64 = 1 << 26;
        let for_grid = if self.kernel.chosen.is_some() { self.kernel.block_count().min(MOST) as u32 } else { 0 };
        self.multiprocessors().max(for_grid)
    }

    /// One seed in three has a single multiprocessor, so that small grids reach the code for those that outgrow a GPU.
    fn multiprocessors(&self) -> u32 {
        if self.kernel.options.seed % 3 == 2 { 1 } else { MULTIPROCESSORS }
    }
}
