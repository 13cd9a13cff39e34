//! Every kernel in the catalog passes the checker's suite, and gives the same bits every time.

use gemm_ladder::Precision;
use gemm_ladder::lab::case::Dtype;
use gemm_ladder::lab::check::{self, Scope};
use gemm_ladder::lab::device::{DeviceId, Kernel, LabDevice, Setup};

use crate::harness::Hopper;
use crate::support::{Rig, every_kernel, is_slow, kernels_for, trial};

crate::tests! {
    Gpu => [
        every_f32_rung_passes,
        every_half_rung_passes,
        the_automatic_choice_passes,
        persistent_kernels_pass_on_any_number_of_sms,
        every_kernel_gives_the_same_bits_on_every_run,
    ],
    Hopper => [the_f64_rung_passes, the_emulator_gives_the_bits_of_the_gpu],
}

pub fn assert_passes(device: &LabDevice, kernels: &[Kernel], scope: &Scope, least_cases: usize) {
    let reports = check::run(device, kernels, scope).unwrap();
    assert!(check::verdict(&reports).is_ok(), "{}", check::summary(&reports));
    assert!(reports.iter().all(|report| report.passed >= least_cases), "{reports:?}");
}

fn rungs_for(device: &LabDevice, dtype: Dtype) -> Vec<Kernel> {
    kernels_for(device, dtype).into_iter().filter(Rig::is_rung).map(|rig| rig.kernel).collect()
}

fn every_f32_rung_passes(device: &LabDevice) {
    assert_passes(device, &rungs_for(device, Dtype::F32), &Scope::Full, 250);
}

/// Each one's suite has both types.
fn every_half_rung_passes(device: &LabDevice) {
    assert_passes(device, &rungs_for(device, Dtype::F16), &Scope::Full, 250);
}

fn the_f64_rung_passes(Hopper(ref device): Hopper) {
    let rungs = rungs_for(device, Dtype::F64);
    let (scope, cases) =
        if is_slow(device, rungs[0]) { (Scope::Quick, 30) } else { (Scope::Full, 250) };
    assert_passes(device, &rungs, &scope, cases);
}

fn the_automatic_choice_passes(device: &LabDevice) {
    assert_passes(device, &[Kernel::AUTO], &Scope::Full, 500);
    assert_passes(
        device,
        &[Precision::Split, Precision::Tf32].map(Kernel::Auto),
        &Scope::Quick,
        10,
    );
}

/// With each count the tiles are distributed, and split, in another way.
fn persistent_kernels_pass_on_any_number_of_sms(device: &LabDevice) {
    let cases = ["1100x9x70,TN", "5x3000x33,beta=1", "600x520x130,NT,data=integers"];
    for (dtype, output) in [
        (Dtype::F32, Dtype::F32),
        (Dtype::Bf16, Dtype::Bf16),
        (Dtype::F16, Dtype::F32),
        (Dtype::F64, Dtype::F64),
    ] {
        let mut kernels: Vec<_> = kernels_for(device, dtype).iter().map(|rig| rig.kernel).collect();
        kernels.retain(|kernel| !matches!(kernel, Kernel::Rung(rung) if rung.is_portable()));
        kernels.retain(|&kernel| !is_slow(device, kernel));
        let typed = |case| format!("{case},dtype={dtype},out={output}").parse().unwrap();
        let scope = Scope::Only(cases.map(typed).into());
        for sms in [1, 2, 4, 5, 7, 8] {
            let device = LabDevice::open(Setup { sms: Some(sms), ..device.setup }).unwrap();
            assert_passes(&device, &kernels, &scope, cases.len());
        }
    }
}

/// A race would show here: on the emulator, each seed is another order of threads. In plain f32
/// each sum runs through k in order, so even the rungs agree.
fn every_kernel_gives_the_same_bits_on_every_run(device: &LabDevice) {
    let shape = if device.is_emulator() { "400x72x170" } else { "2400x2200x1000" };
    for dtype in Dtype::REAL {
        let run = |seed| -> Vec<_> {
            let device = LabDevice::open(Setup { seed, ..device.setup }).unwrap();
            let output = if dtype.is_half() { Dtype::F32 } else { dtype };
            let case = format!("{shape},NT,dtype={dtype},out={output},alpha=1.5,beta=-0.5");
            let trial = &mut trial(&device, &case);
            kernels_for(&device, dtype).iter().map(|rig| rig.checked(trial)).collect()
        };
        let first = run(0);
        assert!(run(1) == first && run(2) == first, "{dtype}");
        let rigs = kernels_for(device, dtype);
        assert!(rigs.iter().zip(&first).all(|(rig, bits)| !rig.is_plain() || *bits == first[0]));
    }
}

/// With as many SMs, since the wave that a tile falls in decides which way it goes through k.
fn the_emulator_gives_the_bits_of_the_gpu() {
    let open = |choice: DeviceId| LabDevice::open(Setup { sms: Some(3), ..choice.into() }).unwrap();
    let [gpu, emulator] = [DeviceId::Gpu(0), DeviceId::Emulator].map(open);
    for case in ["400x70x170,TT,alpha=0.3,beta=-0.7,pad=1:0:3", "128x256x1000,alpha=1.1,out=f32"] {
        for twin in every_kernel(&emulator) {
            let real = Rig { dtype: twin.dtype, ..Rig::new(&gpu, twin.kernel) };
            let case = if real.dtype.is_half() { case } else { case.trim_end_matches(",out=f32") };
            let case = format!("{case},dtype={}", real.dtype);
            let (on_gpu, emulated) = (&mut trial(&gpu, &case), &mut trial(&emulator, &case));
            assert!(real.checked(on_gpu) == twin.checked(emulated), "{real:?}, {case}");
        }
    }
}
