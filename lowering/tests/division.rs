//! The arithmetic of `emit/division.rs` rounds correctly for every pair of significands.
//!
//! Within the ranges that the emitted code checks, the exponents change nothing. So both operands are taken to be
//! integers of 24 bits.

const SIGNIFICANDS: std::ops::Range<u32> = 1 << 23..1 << 24;

fn quotient(dividend: f32, divisor: f32, reciprocal: f32) -> f32 {
    let estimate = dividend * reciprocal;
    (-divisor.mul_add(estimate, -dividend)).mul_add(reciprocal, estimate)
}

fn refined(rough: f32, divisor: f32) -> f32 {
    let error = (-divisor).mul_add(rough, 1.0);
    let nearest = error.mul_add(error, error);
    // Both sides are exact in `f64`.
    let was_rounded_down = f64::from(nearest) - f64::from(error) < f64::from(error) * f64::from(error);
    rough.mul_add(if was_rounded_down { nearest.next_up() } else { nearest }, rough)
}

/// A few divisors get a reciprocal that is one off. Each of those is tried with every dividend.
#[test]
fn any_rough_reciprocal_will_do() {
    for divisor in SIGNIFICANDS.map(|bits| bits as f32) {
        for ulps in -2..=2 {
            let reciprocal = refined(f32::from_bits(divisor.recip().to_bits().wrapping_add_signed(ulps)), divisor);
            if reciprocal != divisor.recip() {
                for dividend in SIGNIFICANDS.map(|bits| bits as f32) {
                    assert_eq!(quotient(dividend, divisor, reciprocal), dividend / divisor, "{dividend} / {divisor}");
                }
            }
        }
    }
}

/// Before its last rounding the quotient is off by at most 3 / 2^24 ulp, so only one that near a tie could be wrong.
/// A tie is `odd / 2^shift`. For `a / b` to be that near it, `b * odd - a * 2^shift` must be at most 6 in size.
#[test]
fn quotients_near_a_tie_round_the_right_way() {
    let mut count = 0;
    for divisor in SIGNIFICANDS.filter(|divisor| divisor.trailing_zeros() <= 2) {
        let zeros = divisor.trailing_zeros();
        let inverse = inverse_modulo_2_32(divisor >> zeros);
        for distance in (-6..=6).filter(|distance: &i32| distance.trailing_zeros() == zeros) {
            for shift in [24, 25] {
                let period = 1 << (shift - zeros);
                let first = inverse.wrapping_mul((distance >> zeros) as u32) % period;
                for odd in (first..1 << 25).step_by(period as usize) {
                    let dividend = (i64::from(divisor) * i64::from(odd) - i64::from(distance)) >> shift;
                    if odd >= 1 << 24 && SIGNIFICANDS.contains(&(dividend as u32)) {
                        let (dividend, divisor) = (dividend as f32, divisor as f32);
                        let found = quotient(dividend, divisor, divisor.recip());
                        assert_eq!(found, dividend / divisor, "{dividend} / {divisor}");
                        count += 1;
                    }
                }
            }
        }
    }
    assert!(count > SIGNIFICANDS.len(), "only {count} quotients were tried");
}

/// Each of Newton's steps doubles the right bits, and an odd number is its own inverse in the lowest three.
fn inverse_modulo_2_32(odd: u32) -> u32 {
    (0..4).fold(odd, |inverse, _| inverse.wrapping_mul(2u32.wrapping_sub(odd.wrapping_mul(inverse))))
}
