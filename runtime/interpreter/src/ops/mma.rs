//! Matmuls. Floating-point ones are summed in `f64` and rounded once; integer ones saturate once.

use std::ops::{Add, Mul};

use tilewright_ir::ops::Mma;
use tilewright_ir::{Element, Rounding};

use super::{Meaning, element, integer, pure};
use crate::number::{decode_all, encode};

pub fn mma(op: Mma) -> Meaning {
    let rhs_shape = op.rhs().ty().shape();
    let [k, n] = *rhs_shape.last_chunk().expect("operands are matrices");
    let batches = op.rhs().ty().size() / (k * n);
    let elements = [op.lhs(), op.rhs(), op.acc()].map(element);
    let is_signed = [!op.lhs_unsigned(), !op.rhs_unsigned(), true];
    let scale_elements: Vec<_> = op.scales().into_iter().map(element).collect();
    pure(move |inputs| {
        if elements[2].is_float() {
            let mut operands: [Vec<f64>; 3] = [0, 1, 2].map(|i| decode_all(&inputs[i], elements[i]));
            for (side, &element) in scale_elements.iter().enumerate() {
                let scales = decode_all(&inputs[3 + side], element);
                scale(&mut operands[side], &scales, [1, n][side]);
            }
            let sums = multiply(operands, batches, [k, n]);
            match elements[2] {
                Element::F32 => sums.into_iter().map(|sum| (sum as f32).to_bits().into()).collect(),
                other => sums.into_iter().map(|sum| encode(sum, other, Rounding::NearestEven)).collect(),
            }
        } else {
            let read = |i: usize, bits| integer::read(bits, elements[i], is_signed[i]) as i64;
            let operands = [0, 1, 2].map(|i| inputs[i].iter().map(|&bits| read(i, bits)).collect());
            let saturated = |sum: i64| u64::from(sum.clamp(i32::MIN.into(), i32::MAX.into()) as u32);
            multiply(operands, batches, [k, n]).into_iter().map(saturated).collect()
        }
    })
}

/// Multiplies each run along K by its scale. In both tiles, neighbours along K are `k_stride` apart.
fn scale(operand: &mut [f64], scales: &[f64], k_stride: usize) {
    let run = operand.len() / scales.len();
    for (index, value) in operand.iter_mut().enumerate() {
        *value *= scales[index / k_stride / run * k_stride + index % k_stride];
    }
}

fn multiply<T>([lhs, rhs, mut acc]: [Vec<T>; 3], batches: usize, [k, n]: [usize; 2]) -> Vec<T>
where
    T: Copy + Add<Output = T> + Mul<Output = T>,
{
    match n {
        32.. => add_products::<T, 32>(&lhs, &rhs, &mut acc, batches, [k, n]),
        16.. => add_products::<T, 16>(&lhs, &rhs, &mut acc, batches, [k, n]),
        _ => add_products::<T, 1>(&lhs, &rhs, &mut acc, batches, [k, n]),
    }
    acc
}

/// `WIDTH` sums at a time stay in the host's registers for the whole of K.
#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn add_products<T, const WIDTH: usize>(lhs: &[T], rhs: &[T], acc: &mut [T], batches: usize, [k, n]: [usize; 2])
where
    T: Copy + Add<Output = T> + Mul<Output = T>,
{
    let (rows_per_batch, groups) = (acc.len() / n / batches, n / WIDTH);
    for group in 0..groups {
        for (row, (stored, factors)) in acc.chunks_mut(n).zip(lhs.chunks(k)).enumerate() {
            let matrix = rhs[row / rows_per_batch * k * n..].as_chunks::<WIDTH>().0;
            let stored = &mut stored.as_chunks_mut::<WIDTH>().0[group];
            let mut sums = *stored;
            for (step, &factor) in factors.iter().enumerate() {
                let line = &matrix[step * groups + group];
                for at in 0..WIDTH {
                    sums[at] = sums[at] + factor * line[at];
                }
            }
            *stored = sums;
        }
    }
}
