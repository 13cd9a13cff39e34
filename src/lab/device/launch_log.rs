//! Notes which kernels the plans on a device launch, so that results can name them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use crate::backend::launches;
use crate::lock::lock;
use crate::module::{Image, Module, compiled};
use crate::plan::Plan;

/// The addresses of their images. Its clones share one log.
#[derive(Clone, Default)]
pub struct LaunchLog(Arc<Mutex<BTreeSet<usize>>>);

impl LaunchLog {
    pub fn add(&self, plan: &Plan) {
        let images = launches(&plan.steps).map(|launch| ptr::from_ref(launch.image).addr());
        lock(&self.0).extend(images);
    }

    /// The library's modules that have been launched since the last call of this.
    pub fn take(&self) -> impl Iterator<Item = &'static Module> + use<> {
        let launched = mem::take(&mut *lock(&self.0));
        let is_launched = move |image| launched.contains(&ptr::from_ref::<Image>(image).addr());
        compiled::ALL.iter().copied().filter(move |module| module.images.iter().any(&is_launched))
    }
}

#[cfg(test)]
mod tests {
    use crate::lab::check::Trial;
    use crate::lab::device::{DeviceId, Kernel, LabDevice};

    #[test]
    fn a_call_logs_its_kernel_and_its_helpers_and_no_other() {
        let device = LabDevice::open(DeviceId::Emulator).unwrap();
        for (kernel, case, helpers) in [
            ("naive", "8", &[][..]),
            ("stream-k", "9x7x5", &["pack"]),
            ("fma-32x32", "30x30x4000", &["reduce"]),
            ("gemv-axpy", "40x1x40,TN,op=gemv-n,devices=0:0,block=4", &["finish", "gather"]),
        ] {
            let kernel: Kernel = kernel.parse().unwrap();
            let mut trial = Trial::new(&device, case.parse().unwrap()).unwrap();
            trial.check(&device.engine(kernel).unwrap()).unwrap();
            let files: Vec<_> = device.launch_log.take().map(|module| module.file).collect();
            let has = |helper| files.iter().any(|file| file.contains(helper));
            assert!(files.contains(&kernel.rung().unwrap().module.file), "{files:?}");
            assert!(helpers.iter().all(has) && files.len() == 1 + helpers.len(), "{files:?}");
        }
    }
}
