//! Sums of products that are good enough to judge those of f64 by.

use gemm_ladder::Complex;

/// Real numbers count as complex ones.
pub type Number = Complex<f64>;

/// As if it were summed with twice the bits of f64, and then rounded.
pub fn dot(pairs: impl Iterator<Item = (Number, Number)>) -> Number {
    let [mut re, mut im] = [CompensatedSum::default(); 2];
    for (x, y) in pairs {
        re.add_product(x.re, y.re);
        re.add_product(-x.im, y.im);
        im.add_product(x.re, y.im);
        im.add_product(x.im, y.re);
    }
    Complex::new(re.sum + re.lost, im.sum + im.lost)
}

#[derive(Clone, Copy, Default)]
struct CompensatedSum {
    sum: f64,
    /// What the products and the additions have rounded away.
    lost: f64,
}

impl CompensatedSum {
    fn add_product(&mut self, x: f64, y: f64) {
        let product = x * y;
        let sum = self.sum + product;
        let added = sum - self.sum;
        self.lost += x.mul_add(y, -product) + ((self.sum - (sum - added)) + (product - added));
        self.sum = sum;
    }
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
