//! Keeps the tiles that one line of the source produces in one block.

use std::path::Path;

use tilewright_ir::{Element, Kind, Op, Ty, Value};

use super::provenance::is_write;
use crate::Tile;
use crate::code::Site;
use crate::ops::Outcome;

const MOST_ELEMENTS: usize = 1 << 24;

#[derive(Clone)]
pub struct SourceLine {
    /// The end of the file's path is enough.
    pub file: String,
    pub line: u32,
    pub block: [u32; 3],
}

#[derive(Clone)]
pub struct Captured {
    pub element: Element,
    pub shape: Vec<usize>,
    /// Bit patterns in row-major order.
    pub bits: Vec<u64>,
}

pub struct Capture {
    block: [u32; 3],
    /// By site: each wanted result's position, with its type.
    wanted: Vec<Vec<(usize, Captured)>>,
    pub tiles: Vec<Captured>,
    elements: usize,
}

impl SourceLine {
    /// A line that calls a function holds that function's ops too.
    fn holds(&self, op: Op) -> bool {
        op.loc().call_stack().0.iter().any(|at| at.line == self.line && Path::new(&at.file).ends_with(&self.file))
    }

    /// The line's products are the values that leave it. Its temporaries are left out.
    fn produces(&self, value: Value) -> bool {
        let leaves = |(user, position): (Op, usize)| {
            let is_stored = is_write(user) && position > 0 && value.ty() == stored_type(user);
            is_stored || !self.holds(user) || user.kind() == Kind::ScfYield && !self.holds(user.block().parent())
        };
        value.uses().into_iter().any(leaves)
    }
}

/// A write's data is its last operand but for a token.
fn stored_type(write: Op) -> Ty {
    write.operands().into_iter().map(Value::ty).rfind(|ty| !ty.is_token()).expect("a write has data")
}

impl Capture {
    pub fn new(sites: &[Op], line: &SourceLine) -> Self {
        let wanted_of = |&op: &Op| {
            let is_in_combiner =
                || op.ancestry().skip(1).any(|outer| matches!(outer.kind(), Kind::Reduce | Kind::Scan));
            if op.kind().is_control_flow() || !line.holds(op) || is_in_combiner() {
                return Vec::new();
            }
            let products = op.results().into_iter().enumerate().filter(|&(_, result)| line.produces(result));
            let describe = |(position, result): (usize, Value)| {
                let (element, shape) = (result.ty().representation()?, result.ty().shape());
                Some((position, Captured { element, shape, bits: Vec::new() }))
            };
            products.filter_map(describe).collect()
        };
        Self { block: line.block, wanted: sites.iter().map(wanted_of).collect(), tiles: Vec::new(), elements: 0 }
    }

    pub fn add(&mut self, site: Site, results: &[Tile], block: [u32; 3]) -> Outcome {
        for (position, ty) in self.wanted[site].iter().filter(|_| block == self.block) {
            self.elements += results[*position].len();
            if self.elements > MOST_ELEMENTS {
                return Err(format!(
                    "this line has produced more than the {MOST_ELEMENTS} elements that can be captured"
                ));
            }
            self.tiles.push(Captured { bits: results[*position].to_vec(), ..ty.clone() });
        }
        Ok(())
    }
}
