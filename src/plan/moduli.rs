//! The numbers of a modular product: its moduli, and what its guard asks. `docs/fp64.md` derives them.

use std::sync::LazyLock;

use crate::params::{ModularParams, Modulus, WideInteger};

/// No two have a factor in common, and each is the largest that then fits a byte.
pub const MODULI: [u32; 14] =
    [256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199];

/// The most of k in one split. A sum of residues then stays under 2²³ times the least modulus.
pub const MOST_TERMS: usize = 1 << 16;

/// Of a `WideInteger`.
const LOW_BITS: u32 = 71;

/// Of the moduli's product, what two scaled rows' norms may multiply to. The rest of a half is room for
/// their rounding, and lets a rough quotient find the nearest multiple.
const FILLED: f64 = 0.49;

/// Rounding errors cancel, so those of a sum are about √k times smaller than their bound. The guard
/// allows a bound of at most so many times √k units, which keeps the error near a native product's.
const MOST_UNITS: f64 = 32.0;

/// Covers the terms of second order in the bound, and the guard's own rounding.
const MARGIN: f64 = 1.001;

/// With all that follows from k and its splits.
pub fn params(k: usize, k_splits: u32) -> ModularParams {
    static CONSTANTS: LazyLock<ModularParams> = LazyLock::new(constants);
    let (terms, norm) = (k as f64, CONSTANTS.largest_norm);
    // Rebuilding each split rounds once, and so does adding it.
    let units = (terms.min(MOST_UNITS * terms.sqrt()) - 1.0 - f64::from(k_splits)).max(0.0);
    let (error, level) = (MARGIN * terms.sqrt() * norm, norm / terms.sqrt());
    let least = error / (units * f64::EPSILON / 2.0);
    ModularParams {
        k: k as i32,
        k_splits: k_splits as i32,
        level: level.log2(),
        least_size: (least / (level * level)).log2(),
        ..*CONSTANTS
    }
}

fn constants() -> ModularParams {
    let product: u128 = MODULI.into_iter().map(u128::from).product();
    let wide =
        |x: u128| WideInteger { high: (x >> LOW_BITS) as f64, low: (x % (1 << LOW_BITS)) as f64 };
    let modulus = |value: u32| {
        // The multiply leaves x for the even modulus, and -x / 2^32 for each other one.
        let (m, is_even) = (u128::from(value), value.is_multiple_of(2));
        let (others, factor) = (product / m, if is_even { 1 } else { m - (1 << 32) % m });
        let times = (1..m).find(|times| times * others % m == factor).unwrap_or_default();
        // Each of Newton's steps doubles the bits that are right.
        let step = |x: u32, _| x.wrapping_mul(2u32.wrapping_sub(value.wrapping_mul(x)));
        let inverse = if is_even { 1 << 24 } else { (0..4).fold(value, step) };
        Modulus { value, inverse, reciprocal: 1.0 / f64::from(value), weight: wide(times * others) }
    };
    ModularParams {
        largest_norm: (FILLED * product as f64).sqrt(),
        product: wide(product),
        moduli: MODULI.map(modulus),
        ..ModularParams::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The guard keeps every scaled element under 2^54.
    #[test]
    fn a_residue_of_the_largest_element_fits_a_byte() {
        for Modulus { value, reciprocal, .. } in &constants().moduli[1..] {
            let drift = 2f64.powi(54) * reciprocal.mul_add((*value).into(), -1.0).abs();
            assert!(f64::from(*value) / 2.0 + drift < 128.0, "{value}");
        }
    }

    #[test]
    fn the_largest_sums_reduce_to_their_residues() {
        let most = MOST_TERMS as i64 * 128 * 128;
        for Modulus { value, inverse, .. } in constants().moduli {
            for x in [-most, 1 - most, -1, 0, 1, 12345, most - 1, most] {
                let t = (x as u32).wrapping_mul(inverse).wrapping_add(1 << 23);
                let (residue, m) = ((i64::from(t) * i64::from(value)) >> 32, i64::from(value));
                let difference = if value == 256 { x - residue } else { x + (residue << 32) };
                assert!(residue < m && difference % m == 0, "{x} modulo {value}");
            }
        }
    }
}
