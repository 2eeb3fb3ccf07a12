//! Reductions and scans. No dimension is empty, so the identities play no part.

use tilewright_ir::ops::Scan;
use tilewright_ir::{Op, Result};

use super::strides;
use crate::Tile;

/// Runs the op's region at each position of two lists of tiles. Each list has a tile for each source.
type Combine<'a> = dyn FnMut(Vec<Tile>, Vec<Tile>) -> Result<Vec<Tile>> + 'a;

pub struct Combination {
    /// The size of the combined dimension, and the distance between neighbours along it.
    length: usize,
    stride: usize,
    is_scan: bool,
    is_reversed: bool,
}

impl Combination {
    pub fn of(op: Op) -> Self {
        let (shape, dim, scan) = (op.operand(0).ty().shape(), op.get::<usize>("dim"), op.cast::<Scan>());
        let is_reversed = scan.is_some_and(Scan::reverse);
        Self { length: shape[dim], stride: strides(&shape)[dim], is_scan: scan.is_some(), is_reversed }
    }

    /// A region with branches can take only one position at a time.
    pub fn apply(&self, sources: Vec<Tile>, has_branches: bool, combine: &mut Combine) -> Result<Vec<Tile>> {
        let combine: &mut Combine = &mut |first, second| match has_branches {
            true => one_by_one(&first, &second, combine),
            false => combine(first, second),
        };
        if self.is_scan { self.scan(&sources, combine) } else { self.reduce(sources, combine) }
    }

    /// Of each tile, the elements whose coordinate along the dimension is `coordinate` modulo `period`.
    fn slices(&self, tiles: &[Tile], coordinate: usize, period: usize) -> Vec<Tile> {
        let slice = |tile: &Tile| match self.stride {
            1 => tile[coordinate..].iter().step_by(period).copied().collect(),
            _ => tile.chunks(self.stride).skip(coordinate).step_by(period).flatten().copied().collect(),
        };
        tiles.iter().map(slice).collect()
    }

    /// Neighbours are combined in pairs, which keeps floating-point sums about as accurate as a GPU's.
    fn reduce(&self, mut tiles: Vec<Tile>, combine: &mut Combine) -> Result<Vec<Tile>> {
        for _ in 0..self.length.ilog2() {
            tiles = combine(self.slices(&tiles, 0, 2), self.slices(&tiles, 1, 2))?;
        }
        Ok(tiles)
    }

    fn scan(&self, sources: &[Tile], combine: &mut Combine) -> Result<Vec<Tile>> {
        let mut results = vec![vec![0; sources[0].len()]; sources.len()];
        let mut totals = Vec::new();
        for met in 0..self.length {
            let coordinate = if self.is_reversed { self.length - 1 - met } else { met };
            let next = self.slices(sources, coordinate, self.length);
            totals = if met == 0 { next } else { combine(totals, next)? };
            for (result, total) in results.iter_mut().zip(&totals) {
                let places = result.chunks_mut(self.stride).skip(coordinate).step_by(self.length);
                places.zip(total.chunks(self.stride)).for_each(|(place, part)| place.copy_from_slice(part));
            }
        }
        Ok(results.into_iter().map(Tile::from).collect())
    }
}

fn one_by_one(first: &[Tile], second: &[Tile], combine: &mut Combine) -> Result<Vec<Tile>> {
    let mut results = vec![Vec::new(); first.len()];
    for position in 0..first[0].len() {
        let scalars = |tiles: &[Tile]| tiles.iter().map(|tile| [tile[position]].into()).collect();
        let combined = combine(scalars(first), scalars(second))?;
        results.iter_mut().zip(combined).for_each(|(result, scalar)| result.push(scalar[0]));
    }
    Ok(results.into_iter().map(Tile::from).collect())
}
