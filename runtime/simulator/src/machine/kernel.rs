//! An entry made ready for one launch: its shape, and an address for each variable that it can reach.

use tilewright_abi::pages::SharedLaunch;
use tilewright_abi::{Argument, dynamic_shared};

use super::job::Job;
use super::memory::{CALL_PARAMETERS, Memory, SHARED_START};
use super::tensor_map::{self, MAP_BYTES};
use crate::decode::{Control, Op, Space};
use crate::ptx::{Function, Module, Operand};
use crate::{Error, ErrorKind, Host, Options};

const MAX_LOCAL_BYTES: u64 = 512 << 10;

pub struct Kernel<'a> {
    pub module: &'a Module,
    pub entry: &'a Function,
    pub options: &'a Options,
    pub host: &'a Host,
    pub block_shape: [u32; 3],
    pub cluster_shape: [u32; 3],
    /// The grid, in clusters.
    pub clusters: [u32; 3],
    /// The clusters to run, if not all of them.
    pub chosen: Option<Vec<[u32; 3]>>,
    /// By variable, in the variable's own state space.
    pub addresses: Vec<u64>,
    /// Where a block's shared memory ends.
    pub shared_end: u64,
    pub local_bytes: u64,
    pub uses_wgmma: bool,
}

fn refuse<T>(message: impl Into<String>) -> Result<T, Error> {
    Err(Error::new(ErrorKind::Launch, message))
}

fn volume(shape: [u32; 3]) -> u64 {
    shape.iter().fold(1, |volume, &extent| volume.saturating_mul(extent.into()))
}

fn agreed_shape(directive: &str, required: Option<[u32; 3]>, given: Option<[u32; 3]>) -> Result<[u32; 3], Error> {
    match (required, given) {
        (Some(required), Some(given)) if required != given => {
            refuse(format!("the launch has {given:?}, but the kernel's {directive} is {required:?}"))
        }
        _ => Ok(required.or(given).unwrap_or([1; 3])),
    }
}

/// The position of the `index`th element of `shape`, with x fastest.
pub fn position(index: u64, shape: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = shape.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

/// Appends `size` bytes to a space that ends at `end`, and returns where they start.
fn place(end: &mut u64, size: u64, alignment: u64) -> u64 {
    let start = end.next_multiple_of(alignment);
    *end = start + size;
    start
}

impl<'a> Kernel<'a> {
    pub fn load(job: &Job<'a>) -> Result<(Self, Memory), Error> {
        let Job { module, entry: name, launch, options, host, .. } = *job;
        let Some(entry) = module.entries().find(|entry| entry.name == name) else {
            let names: Vec<_> = module.entries().map(|entry| entry.name.as_str()).collect();
            return refuse(format!("the module has no entry `{name}`; it has: {}", names.join(", ")));
        };
        let mut kernel = Self {
            module,
            entry,
            options,
            host,
            block_shape: agreed_shape(".reqntid", entry.block_shape, host.block)?,
            cluster_shape: agreed_shape(".reqnctapercluster", entry.cluster_shape, host.cluster)?,
            clusters: launch.grid,
            chosen: None,
            addresses: vec![0; module.variables.len()],
            shared_end: SHARED_START,
            local_bytes: 0,
            uses_wgmma: false,
        };
        kernel.fit_grid()?;
        kernel.chosen = launch.blocks.as_deref().map(|blocks| kernel.clusters_of(blocks));
        let mut memory = Memory::new(&launch.buffers);
        kernel.pass_arguments(launch, &mut memory)?;
        kernel.place_variables(&mut memory);
        kernel.check_resources()?;
        Ok((kernel, memory))
    }

    fn fit_grid(&mut self) -> Result<(), Error> {
        if !(1..=1024).contains(&volume(self.block_shape)) || !(1..=16).contains(&volume(self.cluster_shape)) {
            return refuse("a block has 1 to 1024 threads, and a cluster 1 to 16 blocks");
        }
        for (axis, limit) in [i32::MAX as u64, 65535, 65535].into_iter().enumerate() {
            let (extent, blocks) = (&mut self.clusters[axis], self.cluster_shape[axis]);
            if !self.entry.blocks_are_clusters {
                if *extent % blocks != 0 {
                    return refuse(format!("a grid extent of {extent} is not a multiple of the cluster's {blocks}"));
                }
                *extent /= blocks;
            }
            if u64::from(*extent) * u64::from(blocks) > limit {
                return refuse(format!("axis {axis} of the grid has more than {limit} blocks"));
            }
        }
        Ok(())
    }

    /// The clusters that hold these blocks of the grid.
    fn clusters_of(&self, blocks: &[[u32; 3]]) -> Vec<[u32; 3]> {
        let shape = if self.entry.blocks_are_clusters { [1; 3] } else { self.cluster_shape };
        let mut clusters: Vec<_> = blocks.iter().map(|id| std::array::from_fn(|axis| id[axis] / shape[axis])).collect();
        clusters.sort_by_key(|&[x, y, z]| [z, y, x]);
        clusters.dedup();
        clusters
    }

    fn pass_arguments(&mut self, launch: &SharedLaunch, memory: &mut Memory) -> Result<(), Error> {
        let (wanted, given) = (self.entry.parameters.len(), launch.arguments.len());
        if wanted != given {
            return refuse(format!("`{}` takes {wanted} arguments, but got {given}", self.entry.name));
        }
        if let Some(position) = self.host.tensor_maps.keys().find(|&&position| position >= wanted) {
            return refuse(format!("`{}` has no parameter {position} for a tensor map", self.entry.name));
        }
        for (position, (&index, argument)) in self.entry.parameters.iter().zip(&launch.arguments).enumerate() {
            let (parameter, map) = (&self.module.variables[index as usize], self.host.tensor_maps.get(&position));
            let address = match *argument {
                Argument::Pointer { buffer, offset } if buffer < launch.buffers.len() => {
                    Some(Memory::region_address(buffer).wrapping_add(offset as u64))
                }
                _ => None,
            };
            let bytes = match (*argument, address, map, parameter.size as usize) {
                (Argument::Scalar(bits), _, None, size @ ..=8) => bits.to_le_bytes()[..size].to_vec(),
                (_, Some(address), None, 8) => address.to_le_bytes().to_vec(),
                (_, Some(address), Some(map), MAP_BYTES) => tensor_map::encode(map, address).or_else(refuse)?,
                _ => return refuse(format!("{argument:?} does not fit `{}` or names no buffer", parameter.name)),
            };
            let start = memory.parameters.len().next_multiple_of(parameter.alignment.clamp(8, 256) as usize);
            self.addresses[index as usize] = start as u64;
            memory.parameters.resize(start, 0);
            memory.parameters.extend(bytes);
        }
        Ok(())
    }

    /// Marks the variables that the entry and its callees name.
    fn reachable_variables(&mut self) -> Vec<bool> {
        let module = self.module;
        let (mut used, mut visited) = (vec![false; module.variables.len()], vec![false; module.functions.len()]);
        let mut pending = vec![self.entry];
        while let Some(function) = pending.pop() {
            function.parameters.iter().chain(&function.results).for_each(|&index| used[index as usize] = true);
            for instruction in &module.code[function.code.clone()] {
                match instruction.op {
                    Op::Control(Control::Call(callee)) if !std::mem::replace(&mut visited[callee], true) => {
                        pending.push(&module.functions[callee]);
                    }
                    Op::Wgmma(_) => self.uses_wgmma = true,
                    _ => {}
                }
                for operand in module.operands_of(instruction).1 {
                    if let Operand::Variable(index, _) = *operand {
                        used[index as usize] = true;
                    }
                }
            }
        }
        used
    }

    fn place_variables(&mut self, memory: &mut Memory) {
        let used = self.reachable_variables();
        let mut variables: Vec<_> = self.module.variables.iter().enumerate().collect();
        // The dynamic shared array comes after the static ones.
        variables.sort_by_key(|(_, variable)| variable.space == Space::Shared && variable.size == 0);
        for (index, variable) in variables {
            let (size, alignment) = (variable.size, variable.alignment);
            self.addresses[index] = match variable.space {
                Space::Global | Space::Constant => memory.add_variable(variable, &self.addresses),
                _ if !used[index] => continue,
                Space::Shared => place(&mut self.shared_end, size, alignment),
                Space::Local => place(&mut self.local_bytes, size, alignment),
                Space::CallParameter => CALL_PARAMETERS + place(&mut self.local_bytes, size, alignment),
                _ => continue,
            };
        }
    }

    /// What the launch gives, or else what a kernel of Tilewright's asks its launcher for.
    pub fn dynamic_shared_bytes(&self) -> u64 {
        if self.options.dynamic_shared_bytes > 0 {
            return self.options.dynamic_shared_bytes.into();
        }
        let symbol = dynamic_shared::symbol(&self.entry.name);
        let request = self.module.variables.iter().find(|variable| variable.name == symbol);
        request.map_or(0, |array| array.size * dynamic_shared::UNIT_BYTES as u64)
    }

    fn check_resources(&mut self) -> Result<(), Error> {
        let architecture = self.module.architecture;
        let limit = match architecture {
            ..80 => 64,
            80 | 87 => 163,
            90..120 => 227,
            _ => 99,
        } << 10;
        let static_limit = if self.module.architecture_specific { limit } else { 48 << 10 };
        let fixed = self.shared_end - SHARED_START;
        let total = fixed + self.dynamic_shared_bytes();
        self.shared_end = SHARED_START + total;
        if fixed > static_limit || total > limit {
            return refuse(format!(
                "the kernel has {total} bytes of shared memory, {fixed} of them static; \
                 its target allows {limit} and {static_limit}"
            ));
        }
        if self.local_bytes > MAX_LOCAL_BYTES {
            return refuse(format!("a thread has more than {MAX_LOCAL_BYTES} bytes of local memory"));
        }
        if self.uses_wgmma && !(self.module.architecture_specific && self.threads_per_block().is_multiple_of(32)) {
            return refuse("wgmma needs the target sm_90a, and whole warps");
        }
        Ok(())
    }

    /// How many clusters are to run.
    pub fn cluster_count(&self) -> u64 {
        self.chosen.as_ref().map_or(volume(self.clusters), |chosen| chosen.len() as u64)
    }

    pub fn cluster_at(&self, place: u64) -> [u32; 3] {
        self.chosen.as_ref().map_or_else(|| position(place, self.clusters), |chosen| chosen[place as usize])
    }

    /// The blocks in the whole grid, whether they are to run or not.
    pub fn block_count(&self) -> u64 {
        volume(self.clusters).saturating_mul(self.blocks_per_cluster().into())
    }

    /// How much of the launch's grid one cluster is.
    pub fn grid_blocks_per_cluster(&self) -> u32 {
        if self.entry.blocks_are_clusters { 1 } else { self.blocks_per_cluster() }
    }

    pub fn blocks_per_cluster(&self) -> u32 {
        volume(self.cluster_shape) as u32
    }

    pub fn threads_per_block(&self) -> u32 {
        volume(self.block_shape) as u32
    }

    pub fn warps_per_block(&self) -> u32 {
        self.threads_per_block().div_ceil(32)
    }

    /// The registers that each thread starts with, as `setmaxnreg` counts them.
    pub fn initial_registers(&self) -> u32 {
        let share = 65536 / (32 * self.warps_per_block()) / self.entry.min_blocks.unwrap_or(1).max(1);
        self.entry.max_registers.unwrap_or(256).min(share) / 8 * 8
    }
}
