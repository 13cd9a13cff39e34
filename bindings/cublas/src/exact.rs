//! Sums of products that are good enough to judge those of f64 by.

use gemm_ladder::Complex;
use gemm_ladder::foreign::{CompensatedSum, Dtype};

/// Real numbers count as complex ones.
pub type Number = Complex<f64>;

/// As if it were summed with twice the bits of f64, and then rounded.
pub fn dot(pairs: impl Iterator<Item = (Number, Number)>) -> Number {
    let [mut re, mut im] = [CompensatedSum::default(); 2];
    for (x, y) in pairs {
        re.add(x.re, y.re, Dtype::F64);
        re.add(-x.im, y.im, Dtype::F64);
        im.add(x.re, y.im, Dtype::F64);
        im.add(x.im, y.re, Dtype::F64);
    }
    Complex::new(re.total(), im.total())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_what_products_and_additions_round_away() {
        let (tiny, i) = (f64::EPSILON, Complex::new(0.0, 1.0));
        let near_one = (Complex::new(0.0, 1.0 + tiny), Complex::new(0.0, 1.0 - tiny));
        let pairs = [near_one, (1.0.into(), 1.0.into())].into_iter();
        let swamped = [1e30, 3.0, -1e30].map(|x| (x.into(), i));
        assert_eq!(dot(pairs.chain(swamped)), Complex::new(tiny * tiny, 3.0));
    }
}
