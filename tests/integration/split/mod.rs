//! What precision `split` promises beyond the checker's suite, and what those tests share.

mod arithmetic;
mod bound;
mod cutting;
mod guard;
mod patches;
mod wide;

use gemm_ladder::lab::device::{LabDevice, Request, Setup, SplitPath};

use crate::support::{AsF32, Rig, dense};

pub fn tests() -> Vec<crate::harness::Test> {
    [
        guard::tests(),
        bound::tests(),
        patches::tests(),
        wide::tests(),
        cutting::tests(),
        arithmetic::tests(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

const U: f32 = f32::EPSILON / 2.;

fn power(exponent: i32) -> f32 {
    2f64.powi(exponent) as f32
}

fn rig(device: &LabDevice, name: &str) -> Rig {
    Rig::new(device, name.parse().unwrap())
}

/// At `ieee`, with each sum in the order of k, which the library's own choice need not keep.
fn in_order(device: &LabDevice) -> Rig {
    rig(device, "cp-async")
}

/// The library's own kernel behind the guard.
const PARTS: &str = "split-parts-128x128";

fn split_rigs(device: &LabDevice) -> [Rig; 3] {
    [PARTS, "split-fp16", "split-tf32"].map(|name| rig(device, name))
}

fn with_sms(device: &LabDevice, sms: u32, seed: u64) -> LabDevice {
    LabDevice::open(Setup { sms: Some(sms), seed, ..device.setup }).unwrap()
}

/// The product of dense matrices, its path, and its patches.
fn observed(rig: &Rig, [m, n, k]: [usize; 3], a: &[f32], b: &[f32]) -> (Vec<f32>, SplitPath, u32) {
    let [a, b, mut c] = [a, b, &vec![f32::NAN; m * n]].map(|values| rig.holding(values));
    let (a, b) = (a.view(dense(m, k)).unwrap(), b.view(dense(k, n)).unwrap());
    let route = rig
        .engine
        .observe(Request::gemm(1., a, b, 0., c.view_mut(dense(m, n)).unwrap()), None.into(), true)
        .unwrap();
    (c.to_vec().unwrap(), route.path.unwrap(), route.patches)
}

/// For a row times a column: less what underflow may lose, as a fraction of |A|·|B|.
fn error_of(got: f32, a: &[f32], b: &[f32]) -> f64 {
    let terms = || a.iter().zip(b).map(|(&x, &y)| f64::from(x) * f64::from(y));
    let error = (f64::from(got) - terms().sum::<f64>()).abs() - a.len() as f64 * 2f64.powi(-149);
    if error <= 0. { 0. } else { error / terms().map(f64::abs).sum::<f64>() }
}

fn error_of_dot(rig: &Rig, a: &[f32], b: &[f32]) -> f64 {
    error_of(rig.product([1, 1, a.len()], a, b)[0], a, b)
}
