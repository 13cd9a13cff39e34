use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::*;
use crate::lab::device::DeviceId;

/// On the device, and on the CPU.
fn both(device: &LabDevice, case: &str, terms: Terms) -> [ReferenceProduct; 2] {
    let (case, random): (Case, _) = (case.parse().unwrap(), &mut SmallRng::seed_from_u64(1));
    let [a, b, _] = TestMatrix::generate(&case, random).unwrap();
    let copies = [&a, &b].map(|matrix| {
        DeviceArray::copy_of(device, case.types.input, &matrix.memory.bytes).unwrap()
    });
    let factors = Factors::new(&case, [&a, &b], terms);
    [on_device(device, factors, copies.each_ref(), random).unwrap(), on_cpu(factors).unwrap()]
}

#[test]
fn the_kernel_gives_what_the_cpu_does() {
    for choice in [DeviceId::Emulator, DeviceId::EmulatorSm80] {
        let device = LabDevice::open(choice).unwrap();
        for case in [
            "65x63x17,NT,pad=1:2:0",
            "64x129x32,TN,offset=1:3:0,dtype=f16",
            "1x1x1",
            "3x70x20,dtype=bf16",
            "66x5x40,dtype=f64,batch=3,stride=+3:interleaved:dense",
            "3x70x9,TT,batch=2,stride=broadcast:dense:dense",
            "5x33x9,TN,dtype=c32,conj=a,pad=1:2:0,offset=1:3:0,batch=2",
            "5x33x9,NT,dtype=c64,conj=b,batch=2,stride=+1:interleaved:dense",
            "7x7x9,op=herk-u,dtype=c64",
            "9x7x20,dtype=f64,data=infinity",
            "9x7x20,dtype=f64,data=near-overflow",
            // Cut along k, where only whole numbers add up to the same bits.
            "5x4x1601,batch=2,data=integers",
        ] {
            let all = |product: &ReferenceProduct| {
                let values = product.rounded.iter().chain(&*product.lost);
                Vec::from_iter(values.map(|value| (!value.is_nan()).then_some(*value)))
            };
            let [got, want] = both(&device, case, Terms::Signed);
            assert_eq!(all(&got), all(&want), "{case}");
            // The kernel fuses the multiply-adds of these.
            let [got, want] = both(&device, case, Terms::Absolute);
            for (got, want) in all(&got).into_iter().zip(all(&want)) {
                let is_near = got.zip(want).is_some_and(|(x, y)| (x / y - 1.0).abs() < 1e-15);
                assert!(got == want || is_near, "{case}: {got:?} for {want:?}");
            }
        }
    }
}

#[test]
fn a_sum_of_f64_that_is_cut_along_k_keeps_its_low_part() {
    let device = LabDevice::open(DeviceId::Emulator).unwrap();
    let [got, want] = both(&device, "3x2x1601,dtype=f64", Terms::Signed);
    assert_eq!(*got.rounded, *want.rounded);
    for (got, want) in got.lost.iter().zip(&*want.lost) {
        assert!((got / want - 1.0).abs() < 1e-8, "{got} for {want}");
    }
}

/// Equal terms all round one way, so two orders of adding them drift apart.
#[test]
fn a_long_sum_of_equal_terms_passes_its_spot_check() {
    let device = LabDevice::open(DeviceId::Emulator).unwrap();
    let [long, _] = both(&device, "8x8x131072,data=constant", Terms::Signed);
    let [one, _] = both(&device, "8x8x1,data=constant", Terms::Signed);
    let (got, exact) = (long.rounded[0], 131072.0 * one.rounded[0]);
    assert!((got / exact - 1.0).abs() < 1e-11, "{got} for {exact}");
}
