//! The numbers of a modular product: its moduli, and what its guard asks. `docs/fp64.md` derives them.

use std::sync::LazyLock;

use super::gemm::Gemm;
use crate::params::{ModularParams, Modulus, WideInteger};

/// No two have a factor in common, and each is the largest that then fits a byte.
const REAL: &[u32] = &[256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199];

/// The same, of the odd numbers modulo which -1 is a square.
const COMPLEX: &[u32] =
    &[241, 233, 229, 221, 205, 197, 193, 181, 173, 157, 149, 137, 113, 109, 101];

/// The most of k in one split. A sum of residues then stays under 2²³ times its modulus.
pub const MOST_TERMS: usize = 1 << 16;

/// Of a `WideInteger`.
const LOW_BITS: u32 = 72;

/// Of the moduli's product, what two scaled rows' norms may multiply to. The rest of a half is room for
/// their rounding, and lets a rough quotient find the nearest multiple.
const FILLED: f64 = 0.49;

/// Rounding errors cancel, so those of a sum are about √k times smaller than their bound. The guard
/// allows a bound of at most so many times √k units, which keeps the error near a native product's.
const MOST_UNITS: f64 = 32.0;

/// Covers the terms of second order in the bound, and the guard's own rounding.
const MARGIN: f64 = 1.001;

/// The products of residues that stand for one real product, which may be a lowered complex one.
#[derive(Clone, Copy)]
pub struct Residues {
    /// Of an element.
    pub parts: usize,
    pub count: usize,
    /// Of each: m, n and k.
    pub sizes: (usize, usize, usize),
}

impl Residues {
    pub fn of(problem: &Gemm) -> Self {
        let ((m, n, k), is_complex) = (problem.sizes(), problem.savings.is_complex);
        let (parts, moduli) = if is_complex { (2, COMPLEX) } else { (1, REAL) };
        Self { parts, count: parts * moduli.len(), sizes: (m, n / parts, k / parts) }
    }

    pub fn fewest_splits(self) -> usize {
        self.sizes.2.div_ceil(MOST_TERMS).max(1)
    }
}

/// With all that follows from the product's k and its splits.
pub fn params(problem: &Gemm, k_splits: u32) -> ModularParams {
    static CONSTANTS: LazyLock<[ModularParams; 2]> =
        LazyLock::new(|| [constants(REAL, 1), constants(COMPLEX, 2)]);
    let (k, constants) = (problem.sizes().2, &CONSTANTS[usize::from(problem.savings.is_complex)]);
    let (terms, norm) = (k as f64, constants.largest_norm);
    // Rebuilding each split rounds once, and so does adding it.
    let units = (terms.min(MOST_UNITS * terms.sqrt()) - 1.0 - f64::from(k_splits)).max(0.0);
    let (error, level) = (MARGIN * terms.sqrt() * norm, norm / terms.sqrt());
    let least = error / (units * f64::EPSILON / 2.0);
    ModularParams {
        k: k as i32,
        k_splits: k_splits as i32,
        level: level.log2(),
        least_size: (least / (level * level)).log2(),
        conjugates: problem.savings.conjugates,
        only_lower: problem.savings.only_lower,
        ..*constants
    }
}

fn constants(values: &[u32], parts: u32) -> ModularParams {
    let product: u128 = values.iter().map(|&value| u128::from(value)).product();
    let wide =
        |x: u128| WideInteger { high: (x >> LOW_BITS) as f64, low: (x % (1 << LOW_BITS)) as f64 };
    let mut moduli = ModularParams::default().moduli;
    for (modulus, &value) in moduli.iter_mut().zip(values) {
        let (m, is_even) = (u128::from(value), value.is_multiple_of(2));
        let root = (1..m).find(|root| (root * root + 1) % m == 0).unwrap_or_default();
        // The multiply leaves x for the even modulus, and -x / 2^32 for each other one.
        let (others, undone) = (product / m, if is_even { 1 } else { m - (1 << 32) % m });
        // Of so many times a part: it is 0 modulo all the others. The sum of a complex pair is twice its
        // real part, and the difference twice its imaginary part times the root.
        let weight = |times: u128| {
            let found = (1..m).find(|factor| factor * times * (others % m) % m == undone);
            wide(found.unwrap_or_default() * others)
        };
        // Each of Newton's steps doubles the bits that are right.
        let step = |x: u32, _| x.wrapping_mul(2u32.wrapping_sub(value.wrapping_mul(x)));
        *modulus = Modulus {
            value,
            inverse: if is_even { 1 << 24 } else { (0..4).fold(value, step) },
            reciprocal: 1.0 / f64::from(value),
            root: root as i32,
            short_reciprocal: (((1 << 23) + value / 2) / value) as i32,
            weights: [weight(parts.into()), weight(2 * root)],
        };
    }
    ModularParams {
        parts: parts as i32,
        largest_norm: (FILLED * product as f64).sqrt(),
        product: wide(product),
        per_high: 1.0 / wide(product).high,
        moduli,
        ..ModularParams::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The guard keeps every scaled element under 2^54.
    #[test]
    fn a_residue_of_the_largest_element_fits_a_byte() {
        for Modulus { value, reciprocal, .. } in &constants(REAL, 1).moduli[1..REAL.len()] {
            let drift = 2f64.powi(54) * reciprocal.mul_add((*value).into(), -1.0).abs();
            assert!(f64::from(*value) / 2.0 + drift < 128.0, "{value}");
        }
    }

    #[test]
    fn the_largest_sums_reduce_to_their_residues() {
        let real = constants(REAL, 1).moduli.into_iter().take(REAL.len());
        for Modulus { value, inverse, .. } in real.chain(constants(COMPLEX, 2).moduli) {
            let most = MOST_TERMS as i64 * i64::from(value / 2 + 3).min(128).pow(2);
            for x in [-most, 1 - most, -1, 0, 1, 12345, most - 1, most] {
                let t = (x as u32).wrapping_mul(inverse).wrapping_add(1 << 23);
                let (residue, m) = ((i64::from(t) * i64::from(value)) >> 32, i64::from(value));
                let difference = if value == 256 { x - residue } else { x + (residue << 32) };
                assert!(residue < m && difference % m == 0, "{x} modulo {value}");
            }
        }
    }
}
