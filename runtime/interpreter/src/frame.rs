//! A tile block's values, and the execution of one step on them.

use tilewright_ir::Result;

use crate::Tile;
use crate::checks::Checker;
use crate::code::{Action, Combiner, Slot, Step};
use crate::machine::World;
use crate::ops::Combination;

/// What a step counts for, besides the elements that it produces.
const STEP_WORK: u64 = 64;

/// Some values, and what the checks know of them.
#[derive(Clone, Default)]
pub struct Values {
    pub tiles: Vec<Tile>,
    /// A token's shadow is a clock, and any other says which elements are undefined. The list may end early.
    pub shadows: Vec<Option<Tile>>,
}

impl Values {
    pub fn plain(tiles: Vec<Tile>) -> Self {
        Self { tiles, shadows: Vec::new() }
    }

    pub fn shadow(&self, position: usize) -> Option<&Tile> {
        self.shadows.get(position)?.as_ref()
    }

    /// The tiles, and after them as many shadows, of zeros where there was none.
    fn flattened(&self) -> Vec<Tile> {
        let shadow = |(position, tile): (usize, &Tile)| {
            self.shadow(position).cloned().unwrap_or_else(|| repeated(0, tile.len()))
        };
        self.tiles.iter().cloned().chain(self.tiles.iter().enumerate().map(shadow)).collect()
    }

    /// The inverse of that, for `count` values. Their shadows may be missing.
    fn unflattened(mut tiles: Vec<Tile>, count: usize) -> Self {
        let shadows = tiles.drain(count..).map(unless_zero).collect();
        Self { tiles, shadows }
    }
}

pub fn repeated(bits: u64, count: usize) -> Tile {
    std::iter::repeat_n(bits, count).collect()
}

pub fn unless_zero(shadow: Tile) -> Option<Tile> {
    shadow.iter().any(|&word| word != 0).then_some(shadow)
}

#[derive(Clone)]
pub struct Frame {
    /// By slot.
    values: Values,
    /// In a combiner, how many elements each of its scalars stands for.
    width: Option<usize>,
    /// The shadow of an undefined condition on which that combiner has branched.
    doubt: Option<Tile>,
}

impl Frame {
    pub fn new(arguments: &[Tile], slot_count: usize) -> Self {
        let mut tiles = arguments.to_vec();
        tiles.resize(slot_count, Tile::default());
        Self { values: Values { tiles, shadows: vec![None; slot_count] }, width: None, doubt: None }
    }

    fn get(&self, slots: &[Slot]) -> Values {
        let widened = |tile: &Tile| match self.width {
            Some(width) if tile.len() != width => repeated(tile[0], width),
            _ => tile.clone(),
        };
        let mut values = Values::plain(slots.iter().map(|&slot| widened(&self.values.tiles[slot])).collect());
        if slots.iter().any(|&slot| self.values.shadows[slot].is_some()) {
            values.shadows = slots.iter().map(|&slot| self.values.shadow(slot).map(widened)).collect();
        }
        values
    }

    fn set(&mut self, slots: &[Slot], values: Values) {
        let mut shadows = values.shadows.into_iter();
        for (&slot, tile) in slots.iter().zip(values.tiles) {
            self.values.tiles[slot] = tile;
            self.values.shadows[slot] = shadows.next().flatten();
        }
    }

    /// Gives the step to jump to, if any.
    pub fn execute(&mut self, step: &Step, world: &mut World, checker: &mut Option<Checker>) -> Result<Option<usize>> {
        world.work += STEP_WORK;
        let inputs = self.get(&step.inputs);
        let outputs = match &step.action {
            Action::Jump(target) => return Ok(Some(*target)),
            Action::JumpUnless(target) => {
                match (inputs.shadow(0), checker) {
                    (Some(shadow), _) if self.width.is_some() => self.doubt = Some(shadow.clone()),
                    (Some(shadow), Some(checker)) => checker.branches_on_undefined(step.site, shadow, world),
                    _ => {}
                }
                return Ok((inputs.tiles[0][0] == 0).then_some(*target));
            }
            Action::Move => inputs,
            Action::Compute(meaning) => {
                let outputs = match checker {
                    Some(checker) => checker.compute(step.site, meaning, &inputs, world),
                    None => meaning(world, &inputs.tiles).map(Values::plain),
                };
                outputs.map_err(|message| world.error(step.loc, &message))?
            }
            Action::Combine(combination, combiner) => self.combine(combination, combiner, inputs, world, checker)?,
        };
        if let Some(checker) = checker {
            checker.capture(step.site, &outputs.tiles, world).map_err(|message| world.error(step.loc, &message))?;
        }
        world.work += outputs.tiles.iter().map(|tile| tile.len() as u64).sum::<u64>();
        self.set(&step.outputs, outputs);
        Ok(None)
    }

    /// Shadows go through a reduction or a scan as further sources.
    fn combine(
        &mut self,
        combination: &Combination,
        combiner: &Combiner,
        sources: Values,
        world: &mut World,
        checker: &mut Option<Checker>,
    ) -> Result<Values> {
        let (count, work) = (sources.tiles.len(), world.work + sources.tiles[0].len() as u64);
        let has_shadows = !sources.shadows.is_empty();
        let mut combine = |first: Vec<Tile>, second: Vec<Tile>| {
            self.set(&combiner.arguments[..count], Values::unflattened(first, count));
            self.set(&combiner.arguments[count..], Values::unflattened(second, count));
            let yielded = self.run_combiner(combiner, world, checker)?;
            Ok(if has_shadows { yielded.flattened() } else { yielded.tiles })
        };
        let sources = if has_shadows { sources.flattened() } else { sources.tiles };
        let results = combination.apply(sources, combiner.has_branches, &mut combine)?;
        // A combiner holds no loop, so its work says nothing about whether the program ends.
        world.work = work;
        Ok(Values::unflattened(results, count))
    }

    fn run_combiner(
        &mut self,
        combiner: &Combiner,
        world: &mut World,
        checker: &mut Option<Checker>,
    ) -> Result<Values> {
        self.width = Some(self.values.tiles[combiner.arguments[0]].len());
        let mut next = 0;
        while let Some(step) = combiner.steps.get(next) {
            next = self.execute(step, world, checker)?.unwrap_or(next + 1);
        }
        let mut yielded = self.get(&combiner.yielded);
        if let Some(doubt) = self.doubt.take() {
            yielded.shadows = vec![Some(doubt); yielded.tiles.len()];
        }
        self.width = None;
        Ok(yielded)
    }
}
