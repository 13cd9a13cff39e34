use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::*;
use crate::lab::case::Shape;
use crate::lab::check::reference::{self, Factors, Terms};

/// Verifies what `finish` makes of each element's sum in f32 and its bias.
fn verify(case: &str, is_of_baseline: bool, finish: impl Fn(f32, f32) -> f32) -> bool {
    let (case, random): (Case, _) = (case.parse().unwrap(), &mut SmallRng::seed_from_u64(1));
    let [a, b, c] = TestMatrix::generate(&case, random).unwrap();
    let (addends, Shape { m, n, .. }) = (Addends::generate(&case, random).unwrap(), case.shape);
    let product = reference::on_cpu(Factors::new(&case, [&a, &b], Terms::Signed)).unwrap();
    let mut memory = HostArray::zeros(c.memory.dtype, c.memory.count()).unwrap();
    memory.bytes.copy_from_slice(&c.memory.bytes);
    for (row, col) in (0..m * n).map(|i| (i / n, i % n)) {
        let bias = addends.bias_at(case.epilogue.bias.unwrap(), 0, row, col);
        let value = finish(product.rounded[row * n + col] as f32, bias as f32);
        memory.set(c.extent.index_in(0, row, col), value.into());
    }
    let expected = Expected::new(case, [&a, &b], c, addends, product).unwrap();
    Expected { is_of_baseline, ..expected }.verify(&memory, None).is_ok()
}

fn gelu_erf(x: f32) -> f32 {
    0.5 * x * (1.0 + libm::erff(x * std::f32::consts::FRAC_1_SQRT_2))
}

/// With a tanh that is off by this fraction.
fn gelu_tanh(x: f32, error: f32) -> f32 {
    0.5 * x * (1.0 + (1.0 - error) * (0.797_884_6 * (x + 0.044715 * x * x * x)).tanh())
}

#[test]
fn a_second_rounding_passes_only_in_the_baseline() {
    for dtype in [Dtype::Bf16, Dtype::F16] {
        let case = format!("30x40x64,dtype={dtype},bias=cols");
        let twice = |sum, bias| dtype.round(sum) + bias;
        assert!(verify(&case, false, |sum, bias| sum + bias), "{case}");
        assert!(!verify(&case, false, twice) && verify(&case, true, twice), "{case}");
        assert!(!verify(&case, true, |sum, _| sum), "{case}");

        let case = format!("{case},activation=gelu-tanh");
        let rounded_first = |sum, bias| gelu_tanh(dtype.round(sum + bias), 0.0);
        assert!(verify(&case, false, |sum, bias| gelu_tanh(sum + bias, 0.0)), "{case}");
        assert!(!verify(&case, false, rounded_first), "{case}");
        assert!(verify(&case, true, |sum, bias| gelu_tanh(dtype.round(twice(sum, bias)), 5e-4)));
    }
}

#[test]
fn an_approximate_tanh_passes_only_in_the_baseline() {
    for dtype in [Dtype::F32, Dtype::Bf16] {
        let case = format!("30x40x768,dtype={dtype},bias=cols,activation=gelu-tanh");
        let approximate = |sum, bias| gelu_tanh(sum + bias, 1.0 / 2048.0);
        assert!(!verify(&case, false, approximate) && verify(&case, true, approximate), "{case}");
        assert!(!verify(&case, true, |sum, bias| (sum + bias).max(0.0)), "{case}");
    }
}

#[test]
fn the_two_gelus_are_told_apart() {
    for dtype in [Dtype::F32, Dtype::Bf16] {
        for (activation, is_erf) in [("gelu", true), ("gelu-tanh", false)] {
            let case = format!("30x40x64,dtype={dtype},bias=rows,activation={activation}");
            assert_eq!(verify(&case, false, |sum, bias| gelu_erf(sum + bias)), is_erf, "{case}");
            assert_eq!(verify(&case, false, |sum, bias| gelu_tanh(sum + bias, 0.0)), !is_erf);
        }
    }
}

#[test]
fn relu_must_keep_nan_and_give_exactly_zero() {
    let case = "30x40x64,bias=cols:nan,activation=relu";
    let relu = |zero| move |sum: f32, bias| if sum + bias < 0.0 { zero } else { sum + bias };
    assert!(verify(case, false, relu(0.0)) && !verify(case, false, relu(1e-30)));
    assert!(!verify(case, false, |sum, bias| (sum + bias).max(0.0)));
}
