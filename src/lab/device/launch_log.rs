//! Notes which kernels the plans on a device launch, so that results can name them.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::CudaStream;

use crate::Result;
use crate::backend::{Allocation, Backend, EncodedMap, Region, Step, TensorMap};
use crate::module::{Entry, Image, Module, compiled};

/// Its clones share one log.
#[derive(Clone, Default)]
pub struct LaunchLog(Arc<Mutex<BTreeSet<usize>>>);

impl LaunchLog {
    /// The same backend, with every plan that it runs noted here.
    pub fn attached_to(&self, backend: impl Backend + 'static) -> Arc<dyn Backend> {
        Arc::new(LoggedBackend(backend, self.clone()))
    }

    /// The library's modules that have been launched since the last call of this.
    pub fn take(&self) -> impl Iterator<Item = &'static Module> + use<> {
        let launched = std::mem::take(&mut *self.images());
        let is_launched = move |image| launched.contains(&ptr::from_ref::<Image>(image).addr());
        compiled::ALL.iter().copied().filter(move |module| module.images.iter().any(&is_launched))
    }

    /// Their addresses.
    fn images(&self) -> MutexGuard<'_, BTreeSet<usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct LoggedBackend<B>(B, LaunchLog);

impl<B: Backend> Backend for LoggedBackend<B> {
    unsafe fn run(&self, steps: &[Step], regions: &[Region]) -> Result<()> {
        for step in steps {
            if let Step::Launch(launch) = step {
                self.1.images().insert(ptr::from_ref(launch.image).addr());
            }
        }
        // SAFETY: the caller has met this same method's conditions.
        unsafe { self.0.run(steps, regions) }
    }

    fn stream(&self) -> Option<&CudaStream> {
        self.0.stream()
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Allocation + '_>> {
        self.0.allocate(bytes)
    }

    fn keep(&self, bytes: u64) -> Result<Box<dyn Allocation + Send + Sync>> {
        self.0.keep(bytes)
    }

    fn encode(&self, map: &TensorMap) -> Result<EncodedMap> {
        self.0.encode(map)
    }

    unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: as for `run`.
        unsafe { self.0.upload(address, bytes) }
    }

    unsafe fn download(&self, bytes: &mut [u8], address: u64) -> Result<()> {
        // SAFETY: as for `run`.
        unsafe { self.0.download(bytes, address) }
    }

    unsafe fn copy(
        &self,
        to: (&dyn Backend, u64),
        from: (&dyn Backend, u64),
        bytes: u64,
    ) -> Result<()> {
        // SAFETY: as for `run`.
        unsafe { self.0.copy(to, from, bytes) }
    }

    unsafe fn zero(&self, address: u64, bytes: u64) -> Result<()> {
        // SAFETY: as for `run`.
        unsafe { self.0.zero(address, bytes) }
    }

    unsafe fn launch(
        &self,
        image: &'static Image,
        entry: &'static Entry,
        blocks: u32,
        arguments: &mut [*mut c_void],
        regions: &[Region],
    ) -> Result<()> {
        // SAFETY: as for `run`.
        unsafe { self.0.launch(image, entry, blocks, arguments, regions) }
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
