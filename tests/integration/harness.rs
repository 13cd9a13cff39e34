//! Lists tests with what they need, and runs those that this machine can.

use std::process::ExitCode;

use gemm_ladder::Ladder;
use gemm_ladder::lab::device::{DeviceId, LabDevice, Setup};
use libtest_mimic::{Arguments, Trial};

#[derive(Clone, Copy)]
pub enum Needs {
    Nothing,
    Gpu,
    Hopper,
    /// Gigabytes of free GPU memory.
    Memory(usize),
    /// `--include-ignored`: it takes a Hopper card to itself, or the CUDA toolkit on `PATH`.
    Request,
}

pub struct Test {
    name: String,
    needs: Needs,
    run: Box<dyn FnOnce() + Send>,
}

impl Test {
    pub fn new(name: &str, needs: Needs, run: impl FnOnce() + Send + 'static) -> Self {
        Self { name: name.trim_start_matches("integration::").into(), needs, run: Box::new(run) }
    }
}

/// A test, as one or more runs of it.
pub trait Expand<Signature> {
    fn expand(self, name: &str, needs: Needs) -> Vec<Test>;
}

impl<F: Fn() + Send + 'static> Expand<()> for F {
    fn expand(self, name: &str, needs: Needs) -> Vec<Test> {
        vec![Test::new(name, needs, self)]
    }
}

/// A test that takes a device runs on each: natively and through the JIT on a GPU that meets its
/// needs, and on the emulator as either card.
impl<F: Fn(&LabDevice) + Copy + Send + 'static> Expand<LabDevice> for F {
    fn expand(self, name: &str, needs: Needs) -> Vec<Test> {
        let gpu = Setup::from(DeviceId::Gpu(0));
        let devices = [
            ("on_emulator", DeviceId::Emulator.into(), Needs::Nothing),
            ("on_emulator_sm_80", DeviceId::EmulatorSm80.into(), Needs::Nothing),
            ("on_gpu", gpu, needs),
            ("on_gpu_from_ptx", Setup { ptx: true, ..gpu }, needs),
        ];
        let test = |(suffix, setup, needs): (&str, Setup, Needs)| {
            Test::new(&format!("{name}::{suffix}"), needs, move || {
                self(&LabDevice::open(setup).unwrap())
            })
        };
        devices.map(test).into()
    }
}

/// A device that runs the Hopper kernels.
pub struct Hopper(pub LabDevice);

/// A test of those kernels alone runs on the emulator as such a card, and natively on one.
impl<F: Fn(Hopper) + Copy + Send + 'static> Expand<Hopper> for F {
    fn expand(self, name: &str, needs: Needs) -> Vec<Test> {
        let test = |(suffix, choice, needs): (&str, DeviceId, Needs)| {
            Test::new(&format!("{name}::{suffix}"), needs, move || {
                self(Hopper(LabDevice::open(choice).unwrap()))
            })
        };
        [("on_emulator", DeviceId::Emulator, Needs::Nothing), ("on_gpu", DeviceId::Gpu(0), needs)]
            .map(test)
            .into()
    }
}

/// Defines a module's `tests()`, from lists of its functions under what they need.
#[macro_export]
macro_rules! tests {
    ($($needs:ident $(($amount:expr))? => [$($test:ident),* $(,)?]),* $(,)?) => {
        pub fn tests() -> Vec<$crate::harness::Test> {
            use $crate::harness::{Expand, Needs};
            let mut tests = Vec::new();
            $(
                let needs = Needs::$needs$(($amount))?;
                $(tests.extend($test.expand(concat!(module_path!(), "::", stringify!($test)), needs));)*
            )*
            tests
        }
    };
}

pub fn run(modules: impl IntoIterator<Item = Vec<Test>>) -> ExitCode {
    let mut arguments = Arguments::from_args();
    let gpu = Ladder::open(0);
    // On a GPU, a test that waits for the whole card would break another's graph capture. Without one,
    // each emulates on several cores, with a stack for every thread, and Linux limits their count.
    arguments.test_threads.get_or_insert(if gpu.is_ok() { 1 } else { 2 });
    if let (Err(why), false) = (&gpu, arguments.list) {
        eprintln!("The GPU tests are skipped: {why}.");
    }
    let is_met = |needs| match (needs, gpu.as_ref().map(|gpu| gpu.stream().context())) {
        (Needs::Nothing, _) => true,
        (Needs::Request, _) | (_, Err(_)) => false,
        (Needs::Gpu, Ok(gpu)) => gpu.compute_capability().unwrap().0 >= 8,
        (Needs::Hopper, Ok(gpu)) => gpu.compute_capability().unwrap() == (9, 0),
        (Needs::Memory(gigabytes), Ok(gpu)) => gpu.mem_get_info().unwrap().0 >> 30 >= gigabytes,
    };
    let trial = |Test { name, needs, run }| {
        let run = move || {
            run();
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(!is_met(needs))
    };
    libtest_mimic::run(&arguments, modules.into_iter().flatten().map(trial).collect()).exit_code()
}
