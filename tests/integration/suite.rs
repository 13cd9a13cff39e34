//! Every kernel in the catalog passes the checker's suite, and gives the same bits every time.

use gemm_ladder::lab::check::{self, Scope};
use gemm_ladder::lab::device::{Choice, Device, Setup};
use gemm_ladder::lab::kernel::Kernel;

use crate::support::{every_kernel, trial};

crate::tests! {
    Gpu => [
        every_kernel_passes,
        persistent_kernels_pass_on_any_number_of_sms,
        every_kernel_gives_the_same_bits_on_every_run,
        the_emulator_gives_the_bits_of_the_gpu,
    ],
}

fn assert_passes(device: &Device, kernels: &[Kernel], scope: &Scope, least_cases: usize) {
    let reports = check::run(device, kernels, scope).unwrap();
    assert!(check::verdict(&reports).is_ok(), "{}", check::summary(&reports));
    assert!(reports.iter().all(|report| report.passed >= least_cases), "{reports:?}");
}

fn every_kernel_passes(device: &Device) {
    let kernels: Vec<_> = every_kernel(device).iter().map(|rig| rig.kernel).collect();
    assert_passes(device, &kernels, &Scope::Full, 250);
}

/// With each count the tiles are dealt out, and cut, in another way.
fn persistent_kernels_pass_on_any_number_of_sms(device: &Device) {
    let mut kernels: Vec<_> = every_kernel(device).iter().map(|rig| rig.kernel).collect();
    kernels.retain(|kernel| !matches!(kernel, Kernel::Rung(rung) if rung.is_portable()));
    let cases = ["1100x9x70,TN", "5x3000x33,beta=1", "600x520x130,NT,data=integers"];
    let scope = Scope::Only(cases.map(|case| case.parse().unwrap()).into());
    for sms in [1, 2, 4, 5, 7, 8] {
        let device = Device::open(Setup { sms: Some(sms), ..device.setup }).unwrap();
        assert_passes(&device, &kernels, &scope, cases.len());
    }
}

/// Each sum runs through k in order, so even the rungs agree. A race would show here: on the
/// emulator, each seed is another order of threads.
fn every_kernel_gives_the_same_bits_on_every_run(device: &Device) {
    let shape = if device.is_emulator() { "400x70x170" } else { "2400x2200x1000" };
    let mut first = None;
    for seed in 0..3 {
        let device = Device::open(Setup { seed, ..device.setup }).unwrap();
        let trial = &mut trial(&device, &format!("{shape},NT,alpha=1.5,beta=-0.5"));
        for rig in every_kernel(&device) {
            let bits = rig.checked(trial);
            assert!(*first.get_or_insert_with(|| bits.clone()) == bits, "{rig:?}, seed {seed}");
        }
    }
}

fn the_emulator_gives_the_bits_of_the_gpu() {
    let [gpu, emulator] = [Choice::Gpu(0), Choice::Emulator].map(|own| Device::open(own).unwrap());
    for case in ["400x70x170,TT,alpha=0.3,beta=-0.7,pad=1:0:3", "128x256x64,alpha=1.1"] {
        let (on_gpu, emulated) = (&mut trial(&gpu, case), &mut trial(&emulator, case));
        for (real, twin) in every_kernel(&gpu).iter().zip(every_kernel(&emulator)) {
            assert!(real.checked(on_gpu) == twin.checked(emulated), "{real:?}, {case}");
        }
    }
}
