//! What the tests of complex GEMM share with those of SYRK and HERK.

use gemm_ladder::Precision;
use gemm_ladder::lab::case::{Case, Dtype};
use gemm_ladder::lab::check::{Scope, cases};
use gemm_ladder::lab::device::{Kernel, LabDevice, Setup};

use crate::budget::under;
use crate::suite::assert_passes;
use crate::support::{Rig, trial};

/// The library's choice at two precisions, the kernel that takes any product as it is, and some to which
/// it is lowered.
pub fn rigs(device: &LabDevice, dtype: Dtype) -> Vec<Rig> {
    let named =
        ["any-32x64", "vectorized", "split-fp16", "dmma-32x32", "modular-int8", "mma-32x32"];
    let all = [Precision::Ieee, Precision::Split].map(Kernel::Auto).into_iter();
    let all = all.chain(named.map(|name| name.parse().unwrap()));
    let usable = all.filter(|&kernel| kernel.takes(dtype) && device.engine(kernel).is_ok());
    usable.map(|kernel| Rig { dtype, ..Rig::new(device, kernel) }).collect()
}

/// These cases of the full suites, where the other tests take only the quick ones.
pub fn assert_suite_passes(device: &LabDevice, is_wanted: fn(&Case) -> bool) {
    let lowered = [Precision::Split, Precision::Tf32].map(Kernel::Auto);
    for kernel in lowered.into_iter().chain("any-32x64".parse()) {
        let mut cases = cases::suite(device, kernel, true).unwrap();
        cases.retain(is_wanted);
        assert_passes(device, &[kernel], &Scope::Only(cases), 20);
    }
}

/// On the emulator, each seed is another order of threads.
pub fn assert_same_bits(device: &LabDevice, case: &str) {
    let run = |seed| {
        let device = LabDevice::open(Setup { seed, ..device.setup }).unwrap();
        let (dtype, trial) = (case.parse::<Case>().unwrap().types.input, &mut trial(&device, case));
        Vec::from_iter(rigs(&device, dtype).iter().map(|rig| rig.checked(trial)))
    };
    assert!(run(0) == run(1), "{case}");
}

/// The kernel keeps to half of the workspace that it wants, and the library's choice to less and to none.
pub fn assert_right_in_panels(device: &LabDevice, kernel: &str, case: &str) {
    let (kernel, trial) = (kernel.parse::<Kernel>().unwrap(), &mut trial(device, case));
    let wanted = trial.workspace_bytes(&device.engine(kernel).unwrap()).unwrap() as u64;
    assert!(wanted > 0, "{kernel}, {case}");
    let auto = Kernel::Auto(kernel.precision());
    for (kernel, budget) in [(kernel, wanted / 2), (auto, wanted / 8), (auto, 0)] {
        let rig = Rig::new(&under(budget, device), kernel);
        assert!(trial.workspace_bytes(&rig.engine).unwrap() as u64 <= budget, "{rig:?}, {case}");
        rig.checked(trial);
    }
}
