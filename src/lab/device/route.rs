//! Finds out how a call was computed: by which rung, and in a split product by which path.

use cudarc::driver::result::memcpy_dtoh_async;

use super::lab_device::KernelEngine;
use crate::matrix::{AnyMut, AnyRef};
use crate::plan::{Guard, Path};
use crate::{Precision, Result, Rung, Workspace};

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub rung: &'static Rung,
    /// None unless a split product was waited for.
    pub path: Option<Path>,
    /// The tiles of C that were left to fused multiply-adds, since a sum in them was not finite.
    pub patches: u32,
}

impl Route {
    /// As far as the host knows without waiting.
    pub fn of(rung: &'static Rung) -> Self {
        Self { rung, path: None, patches: 0 }
    }

    pub fn path_name(&self) -> Option<&'static str> {
        self.path.map(|path| match path {
            Path::Fp16Parts => "fp16 parts",
            Path::Tf32Parts => "tf32 parts",
            Path::Plain => "plain f32",
        })
    }

    /// The precision whose bounds the result must meet.
    pub fn arithmetic(&self) -> Precision {
        if self.path == Some(Path::Plain) { Precision::Ieee } else { self.rung.precision() }
    }
}

impl KernelEngine {
    /// Makes the call, and waits for it if only the device can tell its path.
    pub fn gemm_observed(
        &self,
        call: (f64, AnyRef, AnyRef, f64, AnyMut),
        workspace: Option<Workspace>,
    ) -> Result<Route> {
        self.gemm_then(call, workspace, |rung, plan| {
            let Some(address) = plan.guard else { return Ok(Route::of(rung)) };
            let mut guard = [Guard::default()];
            match self.backend.stream() {
                Some(stream) => {
                    // SAFETY: the guard lies in the call's workspace, which is still valid, and any
                    // bits make one. The copy is done before `guard` is used.
                    unsafe { memcpy_dtoh_async(&mut guard, address, stream.cu_stream()) }?;
                    stream.synchronize()?;
                }
                // SAFETY: as above. The emulator's memory is the host's, and its work is done.
                None => guard[0] = unsafe { (address as *const Guard).read() },
            }
            let [Guard { patches, taken, .. }] = guard;
            let paths = [Path::Fp16Parts, Path::Tf32Parts, Path::Plain];
            Ok(Route { rung, path: paths.get(taken as usize).copied(), patches })
        })?
    }
}
