//! How the tensor cores round, which the error argument and the emulator rely on.

use gemm_ladder::lab::case::Data;
use gemm_ladder::lab::device::{DeviceId, LabDevice, Setup};

use super::{power, rig, split_rigs};
use crate::harness::Hopper;
use crate::support::trial;

crate::tests! {
    Hopper => [
        tf32_rounds_to_the_nearest_and_a_tie_to_even,
        tensor_cores_keep_nine_bits_under_the_least_float,
    ],
    Request => [
        the_emulator_gives_the_bits_of_the_gpu_on_hard_data,
    ],
}

fn tf32_rounds_to_the_nearest_and_a_tie_to_even(Hopper(ref device): Hopper) {
    let rig = rig(device, "tf32");
    let a = [2049., 2049.5, 2051., -2051., f32::MAX];
    assert_eq!(rig.product([5, 1, 1], &a, &[1.]), [2048., 2050., 2052., -2052., f32::INFINITY]);
}

/// Two terms add up to the least float, unless each is cut first. A zero is then positive.
fn tensor_cores_keep_nine_bits_under_the_least_float(Hopper(ref device): Hopper) {
    let a = [9, 10].map(|bits| [1. - power(-bits), power(-bits)].map(|x| x * power(-75))).concat();
    let product = rig(device, "tf32").product([2, 1, 2], &a, &[-power(-74); 2]);
    assert_eq!([product[0].to_bits(), product[1].to_bits()], [(-power(-149)).to_bits(), 0]);
}

fn the_emulator_gives_the_bits_of_the_gpu_on_hard_data() {
    let open = |choice: DeviceId| LabDevice::open(Setup { sms: Some(3), ..choice.into() }).unwrap();
    let devices = [DeviceId::Gpu(0), DeviceId::Emulator].map(open);
    for data in Data::hard() {
        let [on_gpu, emulated] = devices.each_ref().map(|device| {
            let trial = &mut trial(device, &format!("70x50x1100,data={data}"));
            // A NaN's other bits are the machine's own.
            let canonical = |bits: u64| if f64::from_bits(bits).is_nan() { u64::MAX } else { bits };
            let bits = split_rigs(device).into_iter().flat_map(|rig| rig.checked(trial));
            bits.map(canonical).collect::<Vec<_>>()
        });
        assert!(on_gpu == emulated, "{data}");
    }
}
