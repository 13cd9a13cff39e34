//! The error of the planner's choices stops growing with k, however it fills the card.

use gemm_ladder::lab::case::Dtype;
use gemm_ladder::lab::device::{DeviceArray, DeviceId, Extent, Kernel, LabDevice, Setup};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::support::{AsF32, dense, trial};

crate::tests! {
    Gpu => [
        the_error_stops_growing_with_k,
        a_batch_of_gemvs_is_as_accurate_as_a_loop,
        rounding_to_16_bits_hides_the_order_of_a_sum,
    ],
    Memory(8) => [a_card_full_of_long_sums_is_as_accurate_as_cublas],
}

const U: f64 = f32::EPSILON as f64 / 2.;

/// Between 0 and 1, or all the same.
fn numbers(dtype: Dtype, count: usize, is_constant: bool) -> Vec<f32> {
    let random = &mut SmallRng::seed_from_u64(count as u64);
    (0..count).map(|_| dtype.round(if is_constant { 0.1 } else { random.random() })).collect()
}

/// The planner's choice, into f32.
const PLANNED: (Kernel, Dtype) = (Kernel::AUTO, Dtype::F32);

/// For a batch of A times B transposed: each element's relative error. With `at_once`, one call takes
/// that many products.
fn errors(
    device: &LabDevice,
    (kernel, of_c): (Kernel, Dtype),
    (dtype, is_constant): (Dtype, bool),
    [batch, m, n, k]: [usize; 4],
    is_flipped: bool,
    at_once: usize,
) -> Vec<f64> {
    let [a, b] = [m, n].map(|rows| numbers(dtype, batch * rows * k, is_constant));
    let of_a = if is_flipped { dense(k, m).transposed() } else { dense(m, k) };
    let (of_b, engine) = (dense(n, k).transposed(), device.engine(kernel).unwrap());
    let [in_a, in_b] = [&a, &b].map(|values| DeviceArray::holding(device, dtype, values).unwrap());
    let mut c = DeviceArray::zeros(device, of_c, batch * m * n).unwrap();
    for first in (0..batch).step_by(at_once) {
        let run = |one: Extent, size| one.at(first * size).batched(at_once, size).unwrap();
        let (a, b) = (in_a.view(run(of_a, m * k)).unwrap(), in_b.view(run(of_b, n * k)).unwrap());
        engine.gemm(1., a, b, 0., c.view_mut(run(dense(m, n), m * n)).unwrap(), None).unwrap();
    }
    let error = |(i, got): (usize, f32)| {
        let (a, b) = (&a[i / n / m * m * k..], &b[i / n / m * n * k..]);
        let term = |p| f64::from(a[of_a.index(i / n % m, p)]) * f64::from(b[of_b.index(p, i % n)]);
        (f64::from(got) / (0..k).map(term).sum::<f64>() - 1.).abs()
    };
    c.to_vec().unwrap().into_iter().enumerate().map(error).collect()
}

fn largest(errors: Vec<f64>) -> f64 {
    errors.into_iter().fold(0., f64::max)
}

/// On one SM nothing is gained by cutting k, and with no workspace it cannot be cut. The limits are those
/// that 16384 terms reach on this data, which all of k would pass severalfold.
fn the_error_stops_growing_with_k(device: &LabDevice) {
    let k = if device.is_emulator() { 1 << 17 } else { 1 << 21 };
    for budget in [None, Some(0)] {
        let device = &LabDevice::open(Setup { sms: Some(1), budget, ..device.setup }).unwrap();
        for (data, limit) in [
            ((Dtype::F32, true), 400.),
            ((Dtype::F32, false), 30.),
            ((Dtype::F16, true), 2100.),
            ((Dtype::F16, false), 2100.),
        ] {
            for (sizes, is_flipped) in [([2, 2, 3, k], false), ([1, 3, 1, k], true)] {
                let worst = largest(errors(device, PLANNED, data, sizes, is_flipped, sizes[0])) / U;
                assert!(worst < limit, "{data:?}, {sizes:?}, budget {budget:?}: {worst} u");
            }
        }
    }
}

fn a_batch_of_gemvs_is_as_accurate_as_a_loop(device: &LabDevice) {
    let (batch, k) = if device.is_emulator() { (6, 1 << 14) } else { (140, 1 << 17) };
    for data in
        [Dtype::F32, Dtype::F16].into_iter().flat_map(|dtype| [(dtype, true), (dtype, false)])
    {
        for ([m, n], is_flipped) in [([1, 1], false), ([1, 3], false), ([4, 1], true)] {
            let [together, apart] = [batch, 1].map(|at_once| {
                largest(errors(device, PLANNED, data, [batch, m, n, k], is_flipped, at_once))
            });
            assert!(together <= apart + 2. * U, "{data:?}, {m}x{n}: {together:e}, {apart:e}");
        }
    }
}

/// So the planner may give such a batch to a tile kernel. On one SM its accumulators take all that they may.
fn rounding_to_16_bits_hides_the_order_of_a_sum(device: &LabDevice) {
    let device = &LabDevice::open(Setup { sms: Some(1), ..device.setup }).unwrap();
    for (dtype, k) in [(Dtype::F16, 4096), (Dtype::Bf16, 1 << 15)] {
        for is_constant in [false, true] {
            let ways = [("mma-64x64".parse().unwrap(), 2), (Kernel::AUTO, 1)];
            let [together, apart] = ways.map(|(kernel, at_once)| {
                let all = errors(
                    device,
                    (kernel, dtype),
                    (dtype, is_constant),
                    [2, 64, 1, k],
                    true,
                    at_once,
                );
                all.iter().map(|x| x * x).sum::<f64>().sqrt()
            });
            assert!(together <= 1.05 * apart, "{dtype}, {is_constant}: {together:e}, {apart:e}");
        }
    }
}

/// The limits are cuBLAS's errors on an H100.
fn a_card_full_of_long_sums_is_as_accurate_as_cublas() {
    let device = LabDevice::open(DeviceId::Gpu(0)).unwrap();
    let (engine, side, k) = (device.engine(Kernel::AUTO).unwrap(), 1024, 1 << 18);
    let tenths = DeviceArray::holding(&device, Dtype::F32, &vec![0.1; side * k]).unwrap();
    let (x, mut c) =
        (dense(k, side), DeviceArray::zeros(&device, Dtype::F32, side * side).unwrap());
    let (a, b) = (tenths.view(x.transposed()).unwrap(), tenths.view(x).unwrap());
    engine.gemm(1., a, b, 0., c.view_mut(dense(side, side)).unwrap(), None).unwrap();
    let want = f64::from(0.1f32).powi(2) * k as f64;
    let worst =
        largest(c.to_vec().unwrap().iter().map(|&x| (f64::from(x) / want - 1.).abs()).collect());
    let positive = trial(&device, "2048x2048x131072,TN,data=positive").check(&engine).unwrap();
    println!("constant: {worst:e}, positive: {positive:e}");
    assert!(worst <= 2.6e-5 && positive <= 1.9e-6);
}
