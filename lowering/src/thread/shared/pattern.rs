//! Choosing the widest instruction that moves a tile between registers and shared memory.
//!
//! Composing the two layouts gives a byte offset for each bit of the register, lane and warp number. Vectors,
//! `ldmatrix` and `stmatrix` are each a pattern in those offsets. For `f16` in rows of 128 bytes:
//!
//! | registers | lanes | instruction | because |
//! |---|---|---|---|
//! | 2, 4, 8 | 16, 32, 64, 128, 256 | a vector of 16 bytes | each thread holds eight neighbours |
//! | 2, 1024, 16 | 4, 8, 128, 256, 512 | `ldmatrix.x4` | four lanes hold 16 bytes of a row, a word each |
//! | 128, 16 | 256, 512, 2, 4, 8 | `ldmatrix.x2.trans` | eight lanes, four apart, hold a row, an element each |

use tilewright_ir::Value;

use crate::layout::{LANE_BITS, Layout, VECTOR_BYTES, apply, union};
use crate::thread::register_indices;

/// A tile in shared memory.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub start: Value,
    /// For each index bit, what it XORs into the offset.
    pub offsets: &'a [u32],
    /// XORed into every index.
    pub origin: u32,
    /// A value that is XORed into every offset, and the bits that it may set.
    pub moved: Option<(Value, u32)>,
}

impl<'a> Place<'a> {
    pub fn new(start: Value, offsets: &'a [u32]) -> Self {
        Self { start, offsets, origin: 0, moved: None }
    }

    fn offsets_of(&self, index_bits: &[u32]) -> Vec<u32> {
        index_bits.iter().map(|&bit| apply(self.offsets, bit)).collect()
    }

    /// The bits that are XORed into every offset. They must not fall inside a vector or a matrix's row.
    fn shifted_bits(&self) -> u32 {
        apply(self.offsets, self.origin) | self.moved.map_or(0, |(_, mask)| mask)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// `ld.shared` or `st.shared`, of one element or of several.
    Vector,
    /// `ldmatrix` or `stmatrix`.
    Matrix { transposes: bool },
}

/// One kind of instruction, repeated to cover a thread's registers.
pub struct Pattern {
    pub instruction: Instruction,
    /// The index bits that one instruction covers in registers, in the order of its operands.
    together: Vec<u32>,
    /// For each bit of the thread's number, what it XORs into the address that the thread supplies.
    pub threads: Vec<u32>,
}

/// What one instruction moves.
pub struct Group {
    /// The register's part of the first element's index.
    pub first: u32,
    pub registers: Vec<usize>,
}

fn registers_except(layout: &Layout, taken: &[u32]) -> Vec<u32> {
    layout.registers.iter().copied().filter(|bit| !taken.contains(bit)).collect()
}

impl Pattern {
    /// For elements of `bytes` each.
    pub fn find(layout: &Layout, place: Place, bytes: usize, allows_matrices: bool) -> Self {
        let vector = Self::vector(layout, place, bytes);
        if !allows_matrices {
            return vector;
        }
        let lanes = &vector.threads[..LANE_BITS];

        // Plain: a thread holds one word of a row, and the next three lanes hold the rest of the row.
        if bytes << vector.together.len() == 4
            && lanes[..2] == [4, 8]
            && let Some(matrices) = Self::matrices(layout, place, &vector.together, &lanes[2..], false)
        {
            return matrices;
        }

        // Transposed: a thread's word has two bytes from each of two rows, and the top lane bits run along a row.
        let within_half = &vector.together[..vector.together.len().min(usize::from(bytes == 1))];
        if bytes << within_half.len() == 2
            && lanes[2..] == [2, 4, 8]
            && let Some(&pair) = registers_except(layout, within_half).first()
            && let rows = [apply(place.offsets, pair), lanes[0], lanes[1]]
            && let Some(matrices) = Self::matrices(layout, place, &[within_half, &[pair]].concat(), &rows, true)
        {
            return matrices;
        }
        vector
    }

    /// Doubles the vector as long as a register bit selects the next bytes, and no other bit can reorder them.
    fn vector(layout: &Layout, place: Place, bytes: usize) -> Self {
        let threads = place.offsets_of(&layout.threads());
        let mut together = Vec::new();
        while bytes << together.len() < VECTOR_BYTES {
            let next_offset = (bytes << together.len()) as u32;
            let Some(&next) = layout.registers.iter().find(|&&bit| apply(place.offsets, bit) == next_offset) else {
                break;
            };
            let doubled = [&together[..], &[next]].concat();
            let other_registers = place.offsets_of(&registers_except(layout, &doubled));
            let other_bits = union(&other_registers) | union(&threads) | place.shifted_bits();
            if other_bits & next_offset != 0 {
                break;
            }
            together = doubled;
        }
        Self { instruction: Instruction::Vector, together, threads }
    }

    /// Up to four 8×8 matrices at once, if every row starts at a multiple of 16 bytes.
    ///
    /// `word` has the index bits within a thread's 32-bit word, and `rows` the offsets that select a matrix's row.
    fn matrices(layout: &Layout, place: Place, word: &[u32], rows: &[u32], transposes: bool) -> Option<Self> {
        let other_bits = registers_except(layout, word);
        let others = place.offsets_of(&other_bits);
        let warps = place.offsets_of(&layout.warps);
        let row_starts = union(rows) | union(&others) | union(&warps) | place.shifted_bits();
        if !row_starts.is_multiple_of(VECTOR_BYTES as u32) {
            return None;
        }
        // Lane `8 * m + r` supplies the address of row `r` of matrix `m`.
        let matrices = [0, 1].map(|bit| others.get(bit).copied().unwrap_or(0));
        let matrix_bits = &other_bits[..other_bits.len().min(2)];
        Some(Self {
            instruction: Instruction::Matrix { transposes },
            together: [word, matrix_bits].concat(),
            threads: [rows, &matrices, &warps].concat(),
        })
    }

    /// The instructions that cover all of a thread's registers.
    pub fn groups(&self, layout: &Layout) -> Vec<Group> {
        let count = 1 << self.together.len();
        let group = |first: u32| {
            let registers = (0..count).map(|position| layout.register_of(first ^ apply(&self.together, position)));
            Group { first, registers: registers.collect() }
        };
        register_indices(&layout.without_registers(union(&self.together))).map(group).collect()
    }
}
