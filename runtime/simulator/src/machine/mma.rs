//! `mma.sync`, `ldmatrix`, `stmatrix` and `movmatrix`, with the fragment maps that `wgmma` shares.
//!
//! Every map is built from 8 rows of 4 lanes: lane `4 * g + t` holds part of row `g`, at column group `t`.

use super::access::count;
use super::execute::Executor;
use super::fault::{Outcome, invalid};
use super::memory::{number, space_of};
use crate::decode::{Factor, MatrixMove, Multiply, Scale, Space};
use crate::lanes::{self, Row};
use crate::number::Format;
use crate::order::Mode;
use crate::ptx::Operand;

const SINGLE: Factor = Factor::Float(Format::F32);

/// A row-major matrix. Every element type, and every sum of integer products, is exact in an `f64`.
pub struct Matrix {
    pub columns: usize,
    pub values: Vec<f64>,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { columns, values: vec![0.0; rows * columns] }
    }

    pub fn transposed(&self) -> Self {
        let rows = self.values.len() / self.columns;
        let values = (0..self.columns).flat_map(|column| self.values[column..].iter().step_by(self.columns).copied());
        Self { columns: rows, values: values.collect() }
    }

    /// Adds `a × b`. Double precision rounds once for each step along k, as the hardware does.
    pub fn accumulate(&mut self, a: &Self, b: &Self, factor: Factor) {
        if factor == Factor::Float(Format::F64) {
            accumulate::<1, true>(self, a, b);
        } else if self.columns.is_multiple_of(32) {
            accumulate::<32, false>(self, a, b);
        } else {
            accumulate::<4, false>(self, a, b);
        }
    }
}

/// `WIDTH` sums at a time stay in the host's registers for the whole of k.
#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn accumulate<const WIDTH: usize, const IS_FUSED: bool>(total: &mut Matrix, a: &Matrix, b: &Matrix) {
    let (groups, b_groups) = (total.columns / WIDTH, b.values.as_chunks::<WIDTH>().0);
    for (row, a_row) in total.values.chunks_mut(total.columns).zip(a.values.chunks(a.columns)) {
        for (group, stored) in row.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
            let mut sums = *stored;
            for (step, &left) in a_row.iter().enumerate() {
                for (sum, &right) in sums.iter_mut().zip(&b_groups[step * groups + group]) {
                    *sum = if IS_FUSED { left.mul_add(right, *sum) } else { *sum + left * right };
                }
            }
            *stored = sums;
        }
    }
}

#[derive(Clone, Copy)]
pub enum Fragment {
    A,
    B,
    Accumulator,
}

impl Fragment {
    fn shape(self, multiply: &Multiply) -> (usize, usize) {
        match self {
            Self::A => (multiply.m, multiply.k),
            Self::B => (multiply.k, multiply.n),
            Self::Accumulator => (multiply.m, multiply.n),
        }
    }

    /// Where in the matrix's values each lane keeps element `part` of its `register`.
    fn places(self, multiply: &Multiply, ty: Factor, register: usize, part: usize) -> impl Fn(usize) -> usize + use<> {
        let (packed, halves, columns) = (ty.per_register(), multiply.m / 8, self.shape(multiply).1);
        let element = register * packed + part;
        let (row, column, group_step, thread_step) = match self {
            Self::A => (8 * (register % halves), 4 * packed * (register / halves) + part, columns, packed),
            Self::B => (4 * packed * register + part, 0, 1, packed * columns),
            Self::Accumulator => (8 * (element / 2 % 2), 8 * (element / 4) + element % 2, columns, 2),
        };
        move |lane| row * columns + column + lane / 4 * group_step + lane % 4 * thread_step
    }
}

/// Transposes an 8 × 8 matrix of 16-bit elements, held two to a lane.
fn transpose(matrix: &Row) -> Row {
    let element = |row: usize, column: usize| matrix[4 * row + column / 2] >> (16 * (column % 2)) & 0xffff;
    std::array::from_fn(|lane| element(2 * (lane % 4), lane / 4) | element(2 * (lane % 4) + 1, lane / 4) << 16)
}

impl Executor<'_> {
    pub fn require_full_warp(&self) -> Outcome {
        if self.active == lanes::ALL { Ok(()) } else { invalid("this instruction needs all 32 lanes of the warp") }
    }

    /// The sums of `f32`, which most mmas have, get a copy of the loops for themselves.
    pub fn gather(&self, fragment: Fragment, multiply: &Multiply, ty: Factor, registers: &[Operand]) -> Matrix {
        match ty {
            SINGLE => self.gather_as(fragment, multiply, SINGLE, registers),
            _ => self.gather_as(fragment, multiply, ty, registers),
        }
    }

    #[inline(always)]
    fn gather_as(&self, fragment: Fragment, multiply: &Multiply, ty: Factor, registers: &[Operand]) -> Matrix {
        let (rows, columns) = fragment.shape(multiply);
        let mut matrix = Matrix::zeros(rows, columns);
        for (register, &operand) in registers.iter().enumerate() {
            let row = self.evaluate(operand);
            for part in 0..ty.per_register() {
                let (place, shift) = (fragment.places(multiply, ty, register, part), part * ty.bits());
                for (lane, bits) in row.iter().enumerate() {
                    matrix.values[place(lane)] = ty.decode(bits >> shift);
                }
            }
        }
        matrix
    }

    /// Writes the sums to the results, and counts the instruction.
    pub fn finish_multiply(&mut self, multiply: &Multiply, sums: &Matrix) {
        match multiply.d {
            SINGLE => self.scatter_as(multiply, SINGLE, sums),
            ty => self.scatter_as(multiply, ty, sums),
        }
        let counters = &mut self.device.report.counters;
        counters.tensor_instructions += 1;
        counters.tensor_multiply_adds += (multiply.m * multiply.n * multiply.k) as u64;
    }

    #[inline(always)]
    fn scatter_as(&mut self, multiply: &Multiply, ty: Factor, sums: &Matrix) {
        for register in 0..self.results.len() {
            let mut row = [0; 32];
            for part in 0..ty.per_register() {
                let (place, shift) = (Fragment::Accumulator.places(multiply, ty, register, part), part * ty.bits());
                for (lane, bits) in row.iter_mut().enumerate() {
                    *bits |= ty.encode(sums.values[place(lane)], multiply.saturates) << shift;
                }
            }
            self.set(register, &row);
        }
    }

    pub fn mma(&mut self, multiply: &Multiply) -> Outcome {
        self.require_full_warp()?;
        let (a, rest) = self.sources.split_at(multiply.a_registers());
        let (b, rest) = rest.split_at(multiply.b_registers());
        let (c, scale_operands) = rest.split_at(multiply.accumulator_registers(multiply.c));
        let (mut a, mut b) =
            (self.gather(Fragment::A, multiply, multiply.a, a), self.gather(Fragment::B, multiply, multiply.b, b));
        if let Some(scales) = multiply.scales {
            let mut columns = b.transposed();
            self.scale_rows(scales, &scale_operands[..3], &mut a)?;
            self.scale_rows(scales, &scale_operands[3..], &mut columns)?;
            b = columns.transposed();
        }
        let mut sums = self.gather(Fragment::Accumulator, multiply, multiply.c, c);
        sums.accumulate(&a, &b, multiply.a);
        self.finish_multiply(multiply, &sums);
        Ok(())
    }

    /// Rows `g` and `g + 8` get their scales from neighbouring lanes of quad `g`. The operands say which, and which bytes.
    fn scale_rows(&self, (scale, count): (Scale, usize), operands: &[Operand], matrix: &mut Matrix) -> Outcome {
        let words = self.evaluate(operands[0]);
        let [byte, thread] = [1, 2].map(|index| usize::from(self.evaluate(operands[index])[0] as u16));
        let lanes_per_quad = matrix.values.len() / matrix.columns / 8;
        if byte >= 4 || byte % count != 0 || thread * lanes_per_quad >= 4 {
            return invalid(format!("byte {byte} of thread {thread} cannot give {count} scales"));
        }
        for (row, values) in matrix.values.chunks_mut(matrix.columns).enumerate() {
            let word = words[4 * (row % 8) + thread * lanes_per_quad + row / 8];
            scale.apply(&word.to_le_bytes()[byte..byte + count], values);
        }
        Ok(())
    }

    /// The addresses of the 16-byte rows of `matrices` matrices, which the first lanes supply.
    fn matrix_rows(&mut self, space: Space, matrices: usize, writes: bool) -> Outcome<Row> {
        self.require_full_warp()?;
        self.cluster.shadow.begin_instruction();
        let suppliers = lanes::ALL >> (32 - 8 * matrices);
        let addresses = self.addresses_in(suppliers, 0, space, 16)?;
        if lanes::each(suppliers).any(|lane| space_of(addresses[lane]) != Space::Cluster) {
            return invalid("a matrix must be in shared memory");
        }
        count(&mut self.device.report.counters, &addresses, suppliers, 16, writes);
        Ok(addresses)
    }

    pub fn load_matrix(&mut self, movement: MatrixMove) -> Outcome {
        let rows = self.matrix_rows(movement.space, self.results.len(), false)?;
        for index in 0..self.results.len() {
            let mut matrix = [0; 32];
            for (lane, word) in matrix.iter_mut().enumerate() {
                let address = rows[8 * index + lane / 4] + 4 * (lane as u64 % 4);
                *word = number(self.lane_bytes(lane, Mode::READ, (address, 4), &[])?);
            }
            self.set(index, &if movement.transposed { transpose(&matrix) } else { matrix });
        }
        Ok(())
    }

    pub fn store_matrix(&mut self, movement: MatrixMove) -> Outcome {
        let rows = self.matrix_rows(movement.space, self.sources.len() - 2, true)?;
        for index in 0..self.sources.len() - 2 {
            let matrix = if movement.transposed { transpose(&self.row(2 + index)) } else { self.row(2 + index) };
            for (lane, &word) in matrix.iter().enumerate() {
                let address = rows[8 * index + lane / 4] + 4 * (lane as u64 % 4);
                self.write_lane(lane, Mode::WRITE, address, &(word as u32).to_le_bytes())?;
            }
        }
        Ok(())
    }

    pub fn transpose_matrix(&mut self) {
        self.set(0, &transpose(&self.row(0)));
    }
}
