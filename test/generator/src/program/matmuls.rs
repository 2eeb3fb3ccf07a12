//! Matmuls: alone, in K-loops, and chained as in attention.

use tilewright_ir::Element::{self, *};
use tilewright_ir::ops::Mma;
use tilewright_ir::{FloatPredicate, IntPredicate, Kind, Update, Value};

use super::Generator;
use super::arrays::Purpose;
use super::dice::{Dice, when};
use super::want::{Want, exact_limit};

/// About the most multiplications in one matmul, over all its executions: on tensor cores, and without.
const TENSOR_WORK: usize = 1 << 21;
const SCALAR_WORK: usize = 1 << 18;
/// The most bytes in one operand.
const OPERAND_BYTES: usize = 16 << 10;
/// Tensor cores sum 8-bit floats in few bits.
const FP8_SUM_LIMIT: usize = 1024;
/// An attention score below all real ones.
const MASKED: f64 = -1000.0;

/// The operands of a matmul, and how many times it is added up.
struct Factors {
    lhs: Want,
    rhs: Want,
    /// What the sum starts from.
    start: Want,
    most_iterations: usize,
    /// If it is block-scaled: the type of the scales, and the elements that each covers.
    scales: Option<(Element, usize)>,
}

/// The operands' type, the scales' type and the size of a block. Tensor cores take all but the last.
const SCALED_FORMATS: [(usize, (Element, Element, usize)); 5] = [
    (2, (F8E4M3, F8E8M0, 32)),
    (1, (F8E5M2, F8E8M0, 32)),
    (3, (F4E2M1, F8E8M0, 32)),
    (3, (F4E2M1, F8E4M3, 16)),
    (1, (F4E2M1, F8E8M0, 16)),
];
/// Scales are 1 or 2 in magnitude, so a product of two is at most this.
const MOST_SCALING: usize = 4;

/// For matmuls with this accumulator.
fn operand_types(sum: Element, d: &mut Dice) -> [Element; 2] {
    let eights = [(); 2].map(|()| d.pick(&[F8E4M3, F8E4M3, F8E5M2]));
    match sum {
        I32 => [I8; 2],
        F64 => [F64; 2],
        F16 => d.weighted(&[(4, [F16; 2]), (1, eights)]),
        _ => d.weighted(&[(8, [F16; 2]), (4, [BF16; 2]), (2, [TF32; 2]), (2, [F32; 2]), (3, eights)]),
    }
}

impl Generator<'_> {
    pub fn can_multiply(want: &Want) -> bool {
        let fits = match want.bound() {
            Some(bound) => bound >= 16 && matches!(want.element, F16 | F32 | F64),
            None => want.element == I32,
        };
        fits && want.shape.len() >= 2
    }

    fn factors(&mut self, want: &Want, d: &mut Dice) -> Factors {
        let (types, rank) = (operand_types(want.element, d), want.shape.len());
        let has_room_for_scales = want.element == F32 && want.bound() >= Some(1 << 16) && want.size() <= 1 << 15;
        let has_whole_bytes = want.shape[rank - 2..].iter().all(|&size| size > 1);
        if let Some(mut d) = self.option(when(has_room_for_scales && has_whole_bytes && self.instances() <= 8, 25), d) {
            return Self::scaled_factors(want, &mut d);
        }
        let bound = want.bound().map(|bound| if types[0].bits() == 8 { bound.min(FP8_SUM_LIMIT) } else { bound });
        // Now and then the operands are too large for several stages of them, or even one, to fit in shared memory.
        let excess = if d.percent(10) { 8 } else { 1 };
        let tensor_work = if self.has_plain_matmuls { 4 * TENSOR_WORK } else { TENSOR_WORK };
        let work = excess * if matches!(types[0], F32 | F64) { SCALAR_WORK } else { tensor_work };
        // Each term adds at least 1 to the bound, of which an eighth is left for the start.
        let terms =
            (work / want.size() / self.instances()).max(32).min(bound.map_or(usize::MAX, |bound| bound * 7 / 8));
        let widest = want.size() / want.shape[rank - 2].min(want.shape[rank - 1]) * types[0].bytes() as usize;
        let deepest = 1 << terms.min(excess * OPERAND_BYTES / widest).max(1).ilog2();
        let depth = if d.percent(80) { d.pick(&[16, 32, 32, 64, 64, 128]) } else { d.power(16) };
        let depth = (depth * excess).min(deepest);
        let most_iterations = (terms / depth).clamp(1, (64 / self.instances()).clamp(1, 9));
        let operand = |side: usize| {
            let mut shape = want.shape.clone();
            shape[rank - 1 - side] = depth;
            let any = want.any_of(types[side]).shaped(&shape).share(3);
            bound.map_or(any.clone(), |bound| any.small((bound * 7 / 8 / depth / most_iterations).isqrt().min(8)))
        };
        let start = bound.map_or(want.clone(), |bound| want.small(bound / 8)).share(3);
        Factors { lhs: operand(0), rhs: operand(1), start, most_iterations, scales: None }
    }

    fn scaled_factors(want: &Want, d: &mut Dice) -> Factors {
        let (element, scale_element, block) = d.weighted(&SCALED_FORMATS);
        let (depth, most_iterations) = (d.pick(&[32, 64, 64, 128, 128, 256]), 3);
        let bound = want.bound().expect("the sum is of small whole numbers");
        let operand = |side: usize| {
            let mut shape = want.shape.clone();
            shape[want.shape.len() - 1 - side] = depth;
            let most = (bound * 7 / 8 / MOST_SCALING / depth / most_iterations).isqrt();
            want.any_of(element).shaped(&shape).share(3).small(most)
        };
        let (start, scales) = (want.small(bound / 8).share(3), Some((scale_element, block)));
        Factors { lhs: operand(0), rhs: operand(1), start, most_iterations, scales }
    }

    /// Scales of 1 or 2 for an operand, with either sign if their type has one.
    fn scales(&mut self, operand: &Want, k_dim: usize, (element, block): (Element, usize), d: &mut Dice) -> Value {
        let (b, mut shape) = (self.b, operand.shape.clone());
        shape[k_dim] /= block;
        let any = self.factor(&Want::any(I8, &shape, 0), None, d);
        let bits = match element {
            F8E8M0 => b.add(b.and(any, b.int_like(any, 1)), b.int_like(any, 127)),
            _ => b.add(b.and(any, b.int_like(any, 0x88)), b.int_like(any, 0x38)),
        };
        b.bitcast(bits, self.number(element))
    }

    pub fn mma(&mut self, want: &Want, d: &mut Dice) -> Value {
        let Factors { lhs, rhs, start, most_iterations, scales } = self.factors(want, &mut d.child());
        let (rank, ty) = (want.shape.len(), self.ty(want));
        let start = match self.option(when(!self.has_plain_matmuls, 30), d) {
            // Sums saturate, so near the limits their order would matter.
            Some(mut d) if want.element == I32 => {
                let any = self.value(&start, &mut d);
                self.b.binary(Kind::ShRSI, any, self.b.int_like(any, 1))
            }
            Some(mut d) => self.value(&start, &mut d),
            None => self.b.bits(ty, 0),
        };
        let (mut looping, inner) = (self.option(if self.has_plain_matmuls { 95 } else { 70 }, d), &mut d.child());
        let left_dice = &mut d.child();
        let invariant = self.option(when(looping.is_some(), 12), d).map(|mut d| self.value(&lhs, &mut d));
        let written = self
            .option(when(looping.is_some() && scales.is_none(), 8), d)
            .map(|mut d| self.written_ahead(&rhs, &mut d));
        let walks = |dim: usize| looping.is_some().then_some(dim);
        let (lhs_walks, rhs_walks) = (walks(rank - 1), walks(rank - 2));
        let mut step = |this: &mut Self, sums: &[Value]| {
            let left = invariant.unwrap_or_else(|| this.factor(&lhs, lhs_walks, left_dice));
            let right = match &written {
                Some(read_back) => read_back(this, inner),
                None => this.factor(&rhs, rhs_walks, inner),
            };
            let Some(format) = scales else { return vec![this.multiply([left, right, sums[0]], inner)] };
            let scales = vec![this.scales(&lhs, rank - 1, format, inner), this.scales(&rhs, rank - 2, format, inner)];
            vec![Mma::build(this.b, left, right, sums[0], scales, false, false, false).value(ty)]
        };
        let Some(d) = &mut looping else { return step(self, &[start])[0] };
        self.in_stretches(most_iterations, &[start], d, step)[0]
    }

    /// One loop, or two that follow each other as the unmasked and masked parts of one do.
    fn in_stretches(
        &mut self,
        most_iterations: usize,
        inits: &[Value],
        d: &mut Dice,
        mut iteration: impl FnMut(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let second = self.option(when(most_iterations > 1, 20), d);
        let later_iterations = if second.is_some() { most_iterations / 2 } else { 0 };
        let iterations = self.iterations(most_iterations - later_iterations, d);
        let carried = self.repeat(iterations, inits, d, &mut iteration);
        let Some(mut d) = second else { return carried };
        let iterations = self.iterations(later_iterations, &mut d);
        self.repeat(iterations, &carried, &mut d, iteration)
    }

    fn multiply(&mut self, [lhs, rhs, sum]: [Value; 3], d: &mut Dice) -> Value {
        let element = lhs.ty().element().expect("a number");
        let fast = element.is_float() && element.bits() == 8 && d.percent(40);
        let [lhs_unsigned, rhs_unsigned] = [(); 2].map(|()| element == I8 && d.percent(30));
        Mma::build(self.b, lhs, rhs, sum, Vec::new(), fast, lhs_unsigned, rhs_unsigned).value(sum.ty())
    }

    /// An operand, usually straight from memory. The enclosing loop walks along the given dimension.
    fn factor(&mut self, want: &Want, walks: Option<usize>, d: &mut Dice) -> Value {
        let (d, rank) = (&mut d.child(), want.shape.len());
        let is_plain = self.has_plain_matmuls && d.percent(85);
        let hot = |want: &Want, walks| Purpose { walks, is_hot: true, is_plain, ..Purpose::reading(want) };
        let Some(mut odd) = self.option(55, d) else { return self.read(&hot(want, walks), d) };
        match odd.between(0..=if self.has_plain_matmuls { 4 } else { 10 }) {
            0..=3 => {
                let mut order: Vec<_> = (0..rank).collect();
                order.swap(rank - 2, rank - 1);
                let turned = want.shaped(&Vec::from_iter(order.iter().map(|&dim| want.shape[dim])));
                self.b.permute(self.read(&hot(&turned, walks.map(|dim| order[dim])), d), &order)
            }
            4 => {
                let deep = want.shaped(&[&[1], &want.shape[..]].concat());
                self.b.reshape(self.read(&hot(&deep, walks.map(|dim| dim + 1)), d), &want.shape)
            }
            // Only a view can reach elements that share a byte.
            5 | 6 | 8 if want.element.bits() < 8 => self.value(want, d),
            5 | 6 => self.read_by_pointers(&hot(want, walks), d),
            7 => {
                let stored = self.read(&hot(&want.of(odd.pick(&[F32, F32, I8, F16, F8E4M3])), walks), d);
                self.cast(stored, want.element, true, d)
            }
            8 if odd.percent(50) => self.value_by(Self::through_memory, &Want { fuel: 0, ..want.clone() }, d),
            _ => self.value(want, d),
        }
    }

    /// A matmul of the sizes that kernels use, with an epilogue.
    pub fn matmul(&mut self, d: &mut Dice) {
        let mut shape = if d.percent(70) {
            vec![
                d.weighted(&[(10, 64), (8, 128), (3, 256)]),
                d.weighted(&[(3, 8), (6, 16), (10, 32), (12, 64), (4, 128), (1, 256)]),
            ]
        } else {
            vec![d.pick(&[1, 4, 8, 16, 16, 32, 32]), d.pick(&[1, 2, 8, 16, 32, 64])]
        };
        if self.has_plain_matmuls {
            shape = vec![d.pick(&[128, 256, 256]), d.pick(&[64, 64, 128])];
        }
        // More sums than one SM has registers for.
        if d.percent(2) {
            shape = d.pick(&[[256, 256], [512, 128], [512, 256]]).into();
        }
        if d.percent(8) && shape[0] * shape[1] <= 4096 {
            shape.insert(0, d.pick(&[1, 2, 4]));
        }
        let mut want = Want::any(d.weighted(&[(14, F32), (2, F16), (3, I32), (1, F64)]), &shape, d.pick(&[1, 1, 4]));
        if want.element.is_float() {
            want = want.small(exact_limit(want.element) / 2);
        }
        let mut result = self.value_by(Self::mma, &want, d);
        if let Some(mut d) = self.option(25, d) {
            let make = d.pick(&[Self::mma, Self::leaf, Self::rearranged]);
            let more = self.value_by(make, &Want { fuel: 1, ..want.clone() }, &mut d);
            result = self.b.binary(if want.element.is_float() { Kind::AddF } else { Kind::AddI }, result, more);
        }
        if let Some(mut d) = self.option(when(want.element == F32 && want.size() <= 1 << 15, 15), d) {
            return self.with_residual(result, &want, &mut d);
        }
        // Both make the CTAs of a cluster meet, whichever way they share the matmul.
        if let Some(mut d) = self.option(when(want.size() >= 4, 10), d) {
            result = self.cross(result, &want, &mut d);
        }
        if let Some(mut d) = self.option(15, d) {
            let kind = if want.element.is_float() { Kind::MaxNumF } else { Kind::MaxSI };
            let greatest = want.shape.iter().fold(result, |rest, _| self.reduce(kind, rest, 0));
            self.observe(greatest, Some(0.0), &mut d);
        }
        // As a matmul that is split along K ends.
        if let Some(mut d) = self.option(12, d) {
            return self.accumulate(result, &want, Update::Add, &mut d);
        }
        if let Some(mut d) = self.option(50, d) {
            result = self.cast(result, d.pick(&[F16, F16, F16, BF16, BF16, F32, F8E4M3, I8]), true, &mut d);
        }
        self.observe(result, Some(0.0), d);
    }

    /// Adds a tile from memory, and perhaps divides each row by its greatest magnitude, as a layer's last steps do.
    fn with_residual(&mut self, product: Value, want: &Want, d: &mut Dice) {
        let (b, stored) = (self.b, want.of(d.pick(&[F16, BF16, F32])).small(8));
        let residual = self.read(&Purpose { is_hot: true, is_plain: true, ..Purpose::reading(&stored) }, d);
        let mut result = b.binary(Kind::AddF, product, self.cast(residual, F32, true, d));
        if d.percent(50) {
            let last = want.shape.len() - 1;
            let greatest = self.reduce(Kind::MaxNumF, b.unary(Kind::AbsF, result), last);
            let scale = b.binary(Kind::AddF, greatest, b.float(greatest.ty(), 1.0));
            result = b.binary(Kind::DivF, result, self.repeated_along(scale, last, &want.shape));
        }
        self.observe(result, Some(0.0), d);
    }

    /// The data flow of attention, with exact stand-ins for the exponentials.
    pub fn attention(&mut self, d: &mut Dice) {
        let (b, element) = (self.b, d.weighted(&[(10, F16), (6, BF16), (2, TF32), (3, F8E4M3)]));
        let rows = d.weighted(&[(1, 4), (2, 16), (2, 32), (10, 64), (4, 128)]);
        let (keys, width) = (d.pick(&[16, 16, 32, 32, 64, 64, 128]), d.pick(&[16, 16, 32, 32, 64]));
        // Within 48 KiB, such keys and values have room for one stage each.
        let (keys, width) = if d.percent(20) { (64, 2048 / element.bits().max(16) as usize) } else { (keys, width) };
        // The weights are at most 8, and four iterations of these keep to `FP8_SUM_LIMIT`.
        let (keys, most_iterations) = if element.bits() == 8 { (32, 4) } else { (keys, 9) };
        // As in multi-head latent attention, the keys and values of one step may not fit in shared memory together.
        let latent_percent = if self.has_plain_matmuls { 90 } else { 10 };
        let is_latent = element.bits() == 16 && rows == 64 && self.instances() <= 8 && d.percent(latent_percent);
        let (keys, width, value_width) =
            if is_latent { (128, 512, d.pick(&[256, 256, 256, 512])) } else { (keys, width, width) };
        let small = |shape: [usize; 2]| Want::any(element, &shape, 0).small(1);
        let [row, out] = [&[rows][..], &[rows, value_width]].map(|shape| self.number(F32).with_shape(shape));
        let queries = self.factor(&small([rows, width]), None, d);
        let most = (TENSOR_WORK / 2 / (rows * keys * width) / self.instances()).clamp(2, most_iterations);
        let inner = &mut d.child();
        let inits = [b.bits(out, 0), b.float(row, MASKED), b.bits(row, 0)];
        let results = self.in_stretches(most, &inits, d, |this, carried| {
            let (is_plain, reading) = (this.has_plain_matmuls, Purpose::reading(&small([keys, width])));
            let turned = this.read(&Purpose { walks: Some(0), is_hot: true, is_plain, ..reading }, inner);
            let zero = b.bits(out.with_shape(&[rows, keys]), 0);
            let scores = this.multiply([queries, b.permute(turned, &[1, 0]), zero], inner);
            // The backward pass adds a matmul's result to memory in each iteration.
            if let Some(mut d) = this.option(12, inner) {
                this.accumulate(scores, &Want::any(F32, &[rows, keys], 0).small(width), Update::Add, &mut d);
            }
            let values = this.factor(&small([keys, value_width]), Some(0), inner);
            this.attend(scores, values, carried, inner)
        });
        let sum = b.binary(Kind::AddF, results[0], self.repeated_along(results[2], 1, &[rows, value_width]));
        let stored = self.option(50, d).map_or(sum, |_| b.convert(sum, element));
        self.observe(stored, Some(0.0), d);
        self.observe(results[1], Some(0.0), d);
    }

    /// One step of the running softmax. `carried` has the output, each row's maximum and each row's total.
    fn attend(&mut self, mut scores: Value, values: Value, carried: &[Value], d: &mut Dice) -> Vec<Value> {
        let (b, ty, row) = (self.b, scores.ty(), carried[1].ty());
        if let Some(mut d) = self.option(50, d) {
            scores = b.select(self.causal_mask(&ty.shape(), &mut d), scores, b.float(ty, MASKED));
        }
        let maximum = b.binary(Kind::MaxNumF, carried[1], self.reduce(Kind::MaxNumF, scores, 1));
        let below = b.binary(Kind::SubF, scores, self.repeated_along(maximum, 1, &ty.shape()));
        let weights = b.binary(Kind::MaxNumF, b.binary(Kind::AddF, below, b.float(ty, 8.0)), b.bits(ty, 0));
        let is_same = b.compare_floats(FloatPredicate::Oeq, maximum, carried[1]);
        let scale = b.select(is_same, b.float(row, 1.0), b.float(row, -1.0));
        let total = b.binary(Kind::AddF, b.binary(Kind::MulF, carried[2], scale), self.reduce(Kind::AddF, weights, 1));
        let scaled = b.binary(Kind::MulF, carried[0], self.repeated_along(scale, 1, &carried[0].ty().shape()));
        let narrow = self.cast(weights, values.ty().element().expect("a number"), true, d);
        vec![self.multiply([narrow, values, scaled], d), maximum, total]
    }

    /// Hides the keys that come after each row, or after some end.
    fn causal_mask(&mut self, shape: &[usize], d: &mut Dice) -> Value {
        let (b, all, ty) = (self.b, self.coordinates(), self.number(I32).with_shape(shape));
        let positions = |dim: usize, index: Value| {
            b.add(b.splat(b.mul(index, b.i32(shape[dim] as i64)), shape), b.coordinates(ty, dim))
        };
        let iteration = all[all.len() - 1];
        let last = if d.percent(60) {
            positions(0, all[0].value)
        } else {
            b.splat(self.size(d.between(0..=iteration.count * shape[1]), I32, d.secrecy()), shape)
        };
        b.compare(IntPredicate::Sle, positions(1, iteration.value), last)
    }
}
