//! Follows the elements to which Tile IR gives no value.
//!
//! The shadow of a tile has an [`Origin`] for each element. An op's result is undefined wherever it could depend on an
//! undefined operand, so `select`, an `and` with false and a store past the edge all mask one away. A float times zero
//! does not, since it may be a NaN.

use tilewright_ir::ops::{Mma, View};
use tilewright_ir::{Kind, Op};

use crate::Tile;
use crate::code::Site;
use crate::frame::{Values, repeated, unless_zero};
use crate::number::truncate;
use crate::ops::{Access, Outcome, Tiling, element};

/// Zero for an element that is defined. Otherwise it names the site that left the element undefined.
pub type Origin = u64;

fn origin_of(site: Site) -> Origin {
    site as Origin + 1
}

pub fn site_of(origin: Origin) -> Site {
    origin as Site - 1
}

/// Where an undefined element does harm.
#[derive(Clone, Copy, strum::Display)]
pub enum Sink {
    #[strum(to_string = "reaches memory")]
    Memory,
    #[strum(to_string = "decides an address")]
    Address,
    #[strum(to_string = "decides a branch")]
    Branch,
}

/// How an op's results get their shadows.
pub enum Spread {
    /// They have none.
    Nowhere,
    Poison,
    Elementwise,
    /// A defined operand with these bits fixes the result alone.
    Absorbing(u64),
    Division,
    Select,
    SelectToken,
    /// The op only moves the elements of this many operands. Any others are indices.
    Moved(usize),
    /// Elements of this many bits become ones of that many.
    Repack(u32, u32),
    /// With the number of batches, and the columns of the result.
    Mma(usize, usize),
    Assert,
    Load {
        tiling: Tiling,
        is_padded: bool,
    },
    /// With the position of the tile among the operands.
    Store(Tiling, usize),
    Pointers {
        access: Access,
        gives_tile: bool,
    },
}

fn first_origin(origins: &[Origin]) -> Origin {
    origins.iter().copied().find(|&origin| origin != 0).unwrap_or(0)
}

impl Values {
    fn origin(&self, operand: usize, position: usize) -> Origin {
        self.shadow(operand).map_or(0, |shadow| shadow[position])
    }

    /// The first origin anywhere in these operands.
    fn any_origin(&self, operands: impl Iterator<Item = usize>) -> Option<Origin> {
        operands.filter_map(|operand| self.shadow(operand)).map(|shadow| first_origin(shadow)).next()
    }

    fn origin_in_any(&self, position: usize) -> Origin {
        (0..self.shadows.len()).map(|operand| self.origin(operand, position)).find(|&origin| origin != 0).unwrap_or(0)
    }
}

impl Spread {
    pub fn of(op: Op) -> Self {
        use Kind::*;
        match op.kind() {
            Poison if op.result().ty().representation().is_some() => Self::Poison,
            AndI | MulI => Self::Absorbing(0),
            OrI => Self::Absorbing(truncate(u64::MAX, element(op.result()))),
            DivSI | DivUI | RemSI | RemUI | CeilDivSI | CeilDivUI | FloorDivSI => Self::Division,
            Select if op.result().ty().is_token() => Self::SelectToken,
            Select => Self::Select,
            Repack => Self::Repack(element(op.operand(0)).bits(), element(op.result()).bits()),
            Insert | Cat => Self::Moved(2),
            View => Self::Moved(op.operands().len()),
            Mma => {
                let shape = self::Mma(op).acc().ty().shape();
                Self::Mma(shape[..shape.len() - 2].iter().product(), shape[shape.len() - 1])
            }
            Assert => Self::Assert,
            Load => Self::Load { tiling: Tiling::of(op), is_padded: self::View::of(op.operand(0)).padding().is_some() },
            Store => Self::Store(Tiling::of(op), 1 + self::View::of(op.operand(0)).ty().rank),
            kind if kind.is_access() => Self::Pointers { access: Access::of(op), gives_tile: op.results().len() > 1 },
            kind if kind.is_shape() => Self::Moved(1),
            // The only step of a loop that computes is the one that counts.
            kind if kind.is_arithmetic() || kind == For => Self::Elementwise,
            _ => Self::Nowhere,
        }
    }

    /// An undefined operand with which the op does harm.
    pub fn sink(&self, inputs: &Values) -> Option<(Origin, Sink)> {
        if inputs.shadows.is_empty() {
            return None;
        }
        let in_view_or_indices = || {
            let rank = inputs.tiles[0].len() / 2;
            inputs.any_origin(0..=rank).map(|origin| (origin, Sink::Address))
        };
        match self {
            Self::Assert => inputs.any_origin(0..1).map(|origin| (origin, Sink::Branch)),
            Self::Load { .. } => in_view_or_indices(),
            Self::Store(tiling, tile) => in_view_or_indices().or_else(|| {
                let (shadow, rows) = (inputs.shadow(*tile)?, tiling.rows(&inputs.tiles).ok()?);
                rows.places().map(|(position, _)| (shadow[position], Sink::Memory)).find(|&(origin, _)| origin != 0)
            }),
            Self::Pointers { access, .. } => {
                inputs.any_origin([Some(0), access.mask, access.tile, access.expected].into_iter().flatten())?;
                (0..inputs.tiles[0].len()).find_map(|position| harm_of_element(*access, inputs, position))
            }
            _ => None,
        }
    }

    /// `run` applies the op to other operands.
    pub fn shadows(
        &self,
        site: Site,
        inputs: &Values,
        results: &[Tile],
        run: impl FnOnce(&[Tile]) -> Outcome<Vec<Tile>>,
    ) -> Outcome<Vec<Option<Tile>>> {
        let (own, size) = (origin_of(site), results.first().map_or(0, |tile| tile.len()));
        let each = |origin_at: &dyn Fn(usize) -> Origin| unless_zero((0..size).map(origin_at).collect());
        let shadow: Option<Tile> = match self {
            Self::Poison => Some(repeated(own, size)),
            Self::Load { tiling, is_padded: false } => {
                let rows = tiling.rows(&inputs.tiles)?;
                (!rows.is_all_inside()).then(|| {
                    let mut origins = vec![own; size];
                    rows.places().for_each(|(position, _)| origins[position] = 0);
                    Tile::from(origins)
                })
            }
            Self::Pointers { access, gives_tile: true } if access.mask.is_some() => {
                each(&|position| old_element(*access, inputs, position, own))
            }
            Self::Division if inputs.tiles[1].contains(&0) => each(&|position| {
                let is_by_zero = inputs.tiles[1][position] == 0 && inputs.origin(1, position) == 0;
                if is_by_zero { own } else { inputs.origin_in_any(position) }
            }),
            _ if inputs.shadows.is_empty() => None,
            // A wide product has two results, and so has a loop's counting.
            Self::Elementwise | Self::Division => {
                return Ok(vec![each(&|position| inputs.origin_in_any(position)); results.len()]);
            }
            Self::Absorbing(bits) => each(&|position| {
                let absorbs =
                    |operand: usize| inputs.tiles[operand][position] == *bits && inputs.origin(operand, position) == 0;
                if absorbs(0) || absorbs(1) { 0 } else { inputs.origin_in_any(position) }
            }),
            Self::SelectToken => inputs.shadow(if inputs.tiles[0][0] == 0 { 2 } else { 1 }).cloned(),
            Self::Select => each(&|position| selected(inputs, position)),
            Self::Moved(count) => match inputs.any_origin(*count..inputs.tiles.len()) {
                Some(origin) => Some(repeated(origin, size)),
                None => unless_zero(run(&with_shadows_first(inputs, *count))?.remove(0)),
            },
            Self::Repack(from, to) if from <= to => {
                inputs.shadow(0).map(|shadow: &Tile| shadow.chunks((to / from) as usize).map(first_origin).collect())
            }
            Self::Repack(from, to) => each(&|position| inputs.origin(0, position / (from / to) as usize)),
            Self::Mma(batches, columns) => unless_zero(of_mma(inputs, *batches, *columns)),
            _ => None,
        };
        Ok(if shadow.is_some() { vec![shadow] } else { Vec::new() })
    }
}

/// A read whose mask is undefined too is one that checks its bounds. It does no harm, but its result is undefined.
fn harm_of_element(access: Access, inputs: &Values, position: usize) -> Option<(Origin, Sink)> {
    let origin_in = |operand: Option<usize>| Some(inputs.origin(operand?, position)).filter(|&origin| origin != 0);
    if let Some(origin) = origin_in(access.mask) {
        return access.tile.map(|_| (origin, Sink::Address));
    }
    let in_address = origin_in(Some(0)).map(|origin| (origin, Sink::Address));
    let in_data = origin_in(access.tile).or(origin_in(access.expected)).map(|origin| (origin, Sink::Memory));
    in_address.or(in_data).filter(|_| access.is_active(&inputs.tiles, position))
}

fn old_element(access: Access, inputs: &Values, position: usize, own: Origin) -> Origin {
    match access.mask.map_or(0, |mask| inputs.origin(mask, position)) {
        0 if access.is_active(&inputs.tiles, position) => 0,
        0 => access.fallback.map_or(own, |fallback| inputs.origin(fallback, position)),
        of_mask => of_mask,
    }
}

fn selected(inputs: &Values, position: usize) -> Origin {
    let at = position.min(inputs.tiles[0].len() - 1);
    let [if_true, if_false] = [1, 2].map(|arm| (inputs.tiles[arm][position], inputs.origin(arm, position)));
    match inputs.origin(0, at) {
        0 if inputs.tiles[0][at] == 0 => if_false.1,
        0 => if_true.1,
        _ if if_true == if_false => if_true.1,
        of_condition => of_condition,
    }
}

/// The operands, with the first `count` replaced by their shadows.
fn with_shadows_first(inputs: &Values, count: usize) -> Vec<Tile> {
    let mut operands = inputs.tiles.clone();
    for (position, operand) in operands.iter_mut().enumerate().take(count) {
        *operand = inputs.shadow(position).cloned().unwrap_or_else(|| repeated(0, operand.len()));
    }
    operands
}

/// A sum takes in a row of the left operand and of its scales, and a column of the right operand and of its scales.
fn of_mma(inputs: &Values, batches: usize, columns: usize) -> Tile {
    let rows = inputs.tiles[Mma::ACCUMULATOR].len() / columns;
    let (mut of_row, mut of_column) = (vec![0; rows], vec![0; batches * columns]);
    for left in [0, Mma::FIRST_SCALE].into_iter().filter_map(|operand| inputs.shadow(operand)) {
        let lines = of_row.iter_mut().zip(left.chunks(left.len() / rows));
        lines.for_each(|(origin, line)| *origin = first_origin(line).max(*origin));
    }
    for right in [1, Mma::FIRST_SCALE + 1].into_iter().filter_map(|operand| inputs.shadow(operand)) {
        for (position, &origin) in right.iter().enumerate().filter(|&(_, &origin)| origin != 0) {
            of_column[position / (right.len() / batches) * columns + position % columns] = origin;
        }
    }
    let origin_at = |position: usize| {
        let (row, column) = (position / columns, position % columns);
        let in_batch = of_column[row / (rows / batches) * columns + column];
        first_origin(&[inputs.origin(Mma::ACCUMULATOR, position), of_row[row], in_batch])
    };
    (0..rows * columns).map(origin_at).collect()
}
