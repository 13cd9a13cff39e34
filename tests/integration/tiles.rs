//! The tile kernels, which the automatic choice picks from.

use gemm_ladder::lab::case::Dtype;
use gemm_ladder::lab::check::Scope;
use gemm_ladder::lab::device::{
    CallOptions, Choice, DeviceArray, DeviceId, Kernel, LabDevice, Request, Setup,
};

use crate::suite::assert_passes;
use crate::support::{AsF32, Rig, dense, gets_every_test, trial};

crate::tests! {
    Gpu => [
        every_tile_kernel_passes,
        tall_products_are_right_at_every_width,
        few_rows_are_right_at_every_count,
        split_k_gives_the_same_bits_on_every_run,
        a_given_choice_runs_with_clusters_batches_and_split_k_at_once,
    ],
    Hopper => [the_emulator_gives_the_bits_of_the_gpu],
}

fn runnable(device: &LabDevice) -> Vec<Kernel> {
    let mut kernels = Kernel::every_tile_kernel();
    kernels.retain(|&kernel| device.engine(kernel).is_ok());
    kernels
}

fn every_tile_kernel_passes(device: &LabDevice) {
    let is_whole = |&kernel: &Kernel| gets_every_test(device, kernel);
    let (whole, quick): (Vec<_>, Vec<_>) = runnable(device).into_iter().partition(is_whole);
    assert_passes(device, &whole, &Scope::Full, 250);
    if !quick.is_empty() {
        assert_passes(device, &quick, &Scope::Quick, 20);
    }
}

/// Every count from 1 to 128, or on the emulator those at each tile's edge. The types alternate.
fn assert_right_at_each_count(device: &LabDevice, case: impl Fn(usize, &str) -> [String; 2]) {
    let counts: Vec<_> = match device.is_emulator() {
        true => vec![1, 2, 15, 16, 17, 31, 33, 50, 51, 56, 57, 64, 65, 100, 127, 128],
        false => (1..=128).collect(),
    };
    let types = ["f32", "bf16", "f64", "f16", "f32"].into_iter().cycle();
    let cases = counts.iter().zip(types).flat_map(|(&count, dtype)| case(count, dtype));
    let cases: Vec<_> = cases.map(|text| text.parse().unwrap()).collect();
    assert_passes(device, &[Kernel::AUTO], &Scope::Only(cases), 2 * counts.len());
}

fn tall_products_are_right_at_every_width(device: &LabDevice) {
    let k = if device.is_emulator() { 2100 } else { 100_003 };
    assert_right_at_each_count(device, |width, dtype| {
        ["TN", "NT"]
            .map(|layout| format!("{width}x{width}x{k},{layout},dtype={dtype},data=integers"))
    });
}

fn few_rows_are_right_at_every_count(device: &LabDevice) {
    let (n, k) = if device.is_emulator() { (200, 264) } else { (2056, 1544) };
    assert_right_at_each_count(device, |rows, dtype| {
        ["NN", "NT"].map(|layout| format!("{rows}x{n}x{k},{layout},dtype={dtype},beta=0.5"))
    });
}

/// A long k in one tile, which every kernel cuts.
fn long_k(kernel: Kernel) -> String {
    let dtype = kernel.dtypes()[0];
    let output = if dtype.is_half() { ",out=f32" } else { "" };
    format!("14x30x2500,NT,dtype={dtype}{output},alpha=1.5,beta=-0.5")
}

fn bits(device: &LabDevice, kernel: Kernel) -> Vec<u64> {
    Rig::new(device, kernel).checked(&mut trial(device, &long_k(kernel)))
}

/// On the emulator, each seed is another order of threads and blocks.
fn split_k_gives_the_same_bits_on_every_run(device: &LabDevice) {
    let devices = [0, 1].map(|seed| LabDevice::open(Setup { seed, ..device.setup }).unwrap());
    for kernel in runnable(device) {
        assert!(bits(&devices[0], kernel) == bits(&devices[1], kernel), "{kernel}");
    }
}

/// Three rows of tiles leave one block of a cluster below C, and k ends within a step.
fn a_given_choice_runs_with_clusters_batches_and_split_k_at_once(device: &LabDevice) {
    let (batch, m, n, k) = (2, 260, 264, 360);
    let integers = |len: usize, step| Vec::from_iter((0..len).map(|i| (i * step % 7) as f32 - 3.0));
    let (a, b, c) = (integers(batch * m * k, 3), integers(k * n, 5), integers(batch * m * n, 2));
    let element = |index: usize| {
        let sum: f32 = (0..k).map(|i| a[index / n * k + i] * b[i * n + index % n]).sum();
        2.0 * sum - c[index]
    };
    let expected = Vec::from_iter((0..c.len()).map(element));
    let auto = device.engine(Kernel::AUTO).unwrap();
    for (name, dtype) in
        [("wgmma-128x256-cluster", Dtype::Bf16), ("tf32", Dtype::F32), ("cp-async", Dtype::F32)]
    {
        let kernel: Kernel = name.parse().unwrap();
        if device.engine(kernel).is_err() {
            continue;
        }
        let [a, b] = [&a, &b].map(|values| DeviceArray::holding(device, dtype, values).unwrap());
        let mut c = DeviceArray::holding(device, Dtype::F32, &c).unwrap();
        let request = Request::gemm(
            2.0,
            a.view(dense(m, k).batched(batch, m * k).unwrap()).unwrap(),
            b.view(dense(k, n)).unwrap(),
            -1.0,
            c.view_mut(dense(m, n).batched(batch, m * n).unwrap()).unwrap(),
        );
        let choice = Some(Choice::new(kernel.rung().unwrap(), 3));
        let options = CallOptions { choice, ..CallOptions::default() };
        assert_eq!(auto.observe(request, options, false).unwrap().rung.name(), name);
        assert!(c.to_vec().unwrap() == expected, "{name}");
    }
}

/// With one SM, on which the planner cuts k alike whatever the clocks.
fn the_emulator_gives_the_bits_of_the_gpu() {
    let open = |choice: DeviceId| LabDevice::open(Setup { sms: Some(1), ..choice.into() }).unwrap();
    let [gpu, emulator] = [DeviceId::Gpu(0), DeviceId::Emulator].map(open);
    for kernel in runnable(&gpu) {
        assert!(bits(&gpu, kernel) == bits(&emulator, kernel), "{kernel}");
    }
}
