//! The kernels that cut their own parts.

use gemm_ladder::lab::case::Data;
use gemm_ladder::lab::device::{Kernel, LabDevice};

use super::{PARTS, U, error_of_dot, power, with_sms};
use crate::support::{Rig, trial};

crate::tests! {
    Gpu => [
        parts_cut_in_the_kernel_keep_the_promise_on_every_kind_of_data,
        parts_cut_in_the_kernel_hold_the_ends_of_the_range,
        parts_cut_in_the_kernel_come_near_their_bound,
    ],
}

fn cutting_rigs(device: &LabDevice) -> Vec<Rig> {
    let mut kernels = Kernel::every_tile_kernel();
    let cuts = |name: &str| name.starts_with("split") && name != PARTS;
    kernels.retain(|&kernel| cuts(kernel.name()) && device.engine(kernel).is_ok());
    assert!(!kernels.is_empty());
    kernels.into_iter().map(|kernel| Rig::new(device, kernel)).collect()
}

/// They have no plain path, so nothing is exempt.
fn parts_cut_in_the_kernel_keep_the_promise_on_every_kind_of_data(device: &LabDevice) {
    let shapes: &[&str] = match device.is_emulator() {
        true => &["6x6x2", "6x6x333"],
        false => &["100x100x1", "100x100x33", "1500x1500x1000", "100x100x65536"],
    };
    let rigs = cutting_rigs(device);
    for (shape, data) in shapes.iter().flat_map(|shape| Data::hard().map(move |data| (shape, data)))
    {
        let trial = &mut trial(device, &format!("{shape},data={data}"));
        for rig in &rigs {
            rig.checked(trial);
            assert!(trial.worst_ratio().unwrap() <= 2e-6, "{rig:?}, {shape}, {data}");
        }
    }
}

fn parts_cut_in_the_kernel_hold_the_ends_of_the_range(device: &LabDevice) {
    let (most, least, infinity) = (f32::MAX, f32::from_bits(1), f32::INFINITY);
    for rig in cutting_rigs(device) {
        let dot = |a: &[f32], b: &[f32]| rig.product([1, 1, a.len()], a, b)[0];
        for (x, y) in
            [(most, 1.), (most, least), (4097. * least, power(100)), (least, least), (most, 2.)]
        {
            assert_eq!([dot(&[x], &[y]), dot(&[y], &[-x])], [x * y, -x * y], "{rig:?}");
        }
        assert_eq!(dot(&[most, most, -most], &[1.; 3]), most, "{rig:?}");
        assert_eq!(dot(&[infinity, 1.], &[-least, 1.]), -infinity, "{rig:?}");
        assert!(
            dot(&[infinity, 1.], &[0., 1.]).is_nan() && dot(&[f32::from_bits(!0)], &[1.]).is_nan()
        );
    }
}

/// One term is nearly all of the sum. Its parts lose the most that they can, the tensor cores cut the
/// most from the terms of its step, and each later addition rounds down. One SM does not split k.
fn parts_cut_in_the_kernel_come_near_their_bound(device: &LabDevice) {
    let mut terms = vec![0.; 256];
    terms.iter_mut().step_by(8).for_each(|x| *x = 0.98 * U);
    for rig in cutting_rigs(&with_sms(device, 1, 1)) {
        let (step, attained) =
            if rig.kernel.name().contains("wgmma") { (32, 15.) } else { (8, 10.) };
        let mut a = terms.clone();
        a[..step].fill(1.99 * U);
        let mut a: Vec<f32> = a.into_iter().map(f32::sqrt).collect();
        a[0] = 1. + power(-11) + 2. * U;
        let error = error_of_dot(&rig, &a, &a);
        assert!((attained * f64::from(U)..2e-6).contains(&error), "{rig:?}: {error:e}");
    }
}
