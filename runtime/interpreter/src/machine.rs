//! Runs the tile blocks of a grid, one at a time. A block that may be waiting for another gives way now and then.

use std::collections::VecDeque;

use tilewright_abi::pages::SharedLaunch;
use tilewright_ir::{Error, Loc, Result};

use crate::Tile;
use crate::checks::Checker;
use crate::code::Code;
use crate::frame::Frame;
use crate::memory::Memory;

/// After this much work in which no tile block finishes, a loop is taken to be endless.
const WORK_LIMIT: u64 = 1 << 31;
/// The work that a tile block does before it gives way.
const TURN_WORK: u64 = 1 << 16;
/// As on a GPU, only so many tile blocks are under way at once.
const SEATS: usize = 4096;

/// What ops can see and change besides their operands.
pub struct World {
    pub memory: Memory,
    pub grid: [u32; 3],
    /// The running tile block.
    pub block: [u32; 3],
    /// A number that no other unfinished tile block has.
    pub seat: usize,
    pub printed: String,
    /// Counts the elements that steps produce, and a little more for each step.
    pub work: u64,
}

impl World {
    pub fn new(memory: Memory, grid: [u32; 3]) -> Self {
        Self { memory, grid, block: [0; 3], seat: 0, printed: String::new(), work: 0 }
    }

    pub fn error(&self, loc: Loc, message: &str) -> Error {
        Error { loc, message: format!("in {}: {message}", block_name(self.block)) }
    }
}

pub fn block_name([x, y, z]: [u32; 3]) -> String {
    format!("block ({x}, {y}, {z})")
}

struct TileBlock {
    id: [u32; 3],
    seat: usize,
    next: usize,
    frame: Frame,
}

/// The tile blocks to run, in order.
pub fn blocks_of(launch: &SharedLaunch) -> Box<dyn Iterator<Item = [u32; 3]> + '_> {
    let [width, height, depth] = launch.grid;
    match &launch.blocks {
        Some(chosen) => Box::new(chosen.iter().copied()),
        None => {
            Box::new((0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z]))))
        }
    }
}

pub fn run_grid(
    code: &Code,
    arguments: &[Tile],
    mut ids: impl Iterator<Item = [u32; 3]>,
    (world, checker): (&mut World, &mut Option<Checker>),
    on_block: &dyn Fn(),
) -> Result {
    let initial = Frame::new(arguments, code.slot_count);
    let mut free_seats: Vec<usize> = (0..SEATS).rev().collect();
    let mut paused = VecDeque::new();
    loop {
        let admitted =
            if free_seats.is_empty() { None } else { ids.next().and_then(|id| Some((id, free_seats.pop()?))) };
        let fresh = admitted.map(|(id, seat)| TileBlock { id, seat, next: 0, frame: initial.clone() });
        let Some(mut block) = fresh.or_else(|| paused.pop_front()) else { return Ok(()) };
        if block.take_turn(code, world, checker)? {
            world.work = 0;
            free_seats.push(block.seat);
            on_block();
        } else {
            paused.push_back(block);
        }
    }
}

impl TileBlock {
    /// Whether the block has finished.
    fn take_turn(&mut self, code: &Code, world: &mut World, checker: &mut Option<Checker>) -> Result<bool> {
        (world.block, world.seat) = (self.id, self.seat);
        let turn_end = world.work + TURN_WORK;
        while let Some(step) = code.steps.get(self.next) {
            let current = self.next;
            self.next = self.frame.execute(step, world, checker)?.unwrap_or(current + 1);
            let loops_back = self.next <= current;
            if loops_back && world.work > WORK_LIMIT {
                return Err(world.error(step.loc, "this loop seems endless: the interpreter's step limit ran out"));
            }
            if loops_back && code.synchronises && world.work > turn_end {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
