//! The card that the lab works on, and what can multiply on it.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE;
use cudarc::driver::{CudaSlice, CudaStream, DeviceRepr, ValidAsZeroBits};
use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::Clock;

use super::{Failure, Result};
use crate::backend::driver;
use crate::{Error, Ladder, Rung, catalog};

pub struct Gpu {
    pub ladder: Ladder,
    pub name: String,
    nvml: Option<Nvml>,
}

impl Gpu {
    /// With `ptx`, the driver compiles the portable kernels, as it does on other cards.
    pub fn open(index: usize, ptx: bool) -> Result<Self> {
        let context = driver::open(index)?;
        // SAFETY: the lab puts all its work on the one stream below, so nothing needs ordering.
        unsafe { context.disable_event_tracking() };
        let mut ladder = Ladder::new(context.new_stream()?)?;
        ladder.card.ptx_only = ptx;
        Ok(Self { ladder, name: context.name()?, nvml: Nvml::init().ok() })
    }

    pub fn stream(&self) -> &Arc<CudaStream> {
        self.ladder.stream()
    }

    /// A handle for `kernel` with a pool of its own, which is freed with it.
    pub fn handle(&self, kernel: Kernel) -> Result<Ladder> {
        let mut ladder = Ladder::new(self.stream().clone())?;
        ladder.card = self.ladder.card;
        Ok(match kernel {
            Kernel::Auto => ladder,
            Kernel::Rung(rung) => ladder.rung(rung.name())?,
        })
    }

    /// Zeroed memory, or a failure that says how much was missing.
    pub fn allocate<T: DeviceRepr + ValidAsZeroBits>(&self, len: usize) -> Result<CudaSlice<T>> {
        let context = self.stream().context();
        let (bytes, total) = (len as f64 * size_of::<T>() as f64, context.total_mem()? as f64);
        if bytes < total {
            match self.stream().alloc_zeros(len.max(1)).map_err(Error::from) {
                Err(Error::OutOfMemory { .. }) => {}
                other => return Ok(other?),
            }
        }
        let [bytes, free, total] =
            [bytes, context.mem_get_info()?.0 as f64, total].map(|b| b / 1e9);
        Err(Failure::NoRoom(format!(
            "too little GPU memory: one matrix needs {bytes:.1} GB, and {free:.1} of {total:.1} GB \
             are left. Close other programs on the card, or use a smaller product"
        )))
    }

    /// Two operations for each FP32 lane in each cycle of the highest clock.
    pub fn peak_tflops(&self) -> Result<f64> {
        let card = self.ladder.card;
        let lanes_per_sm = if card.arch == 80 { 64 } else { 128 };
        let kilohertz = self.stream().context().attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        Ok(2.0 * f64::from(card.sms * lanes_per_sm) * f64::from(kilohertz) / 1e9)
    }

    pub fn driver_version(&self) -> String {
        let (major, minor) = self.ladder.card.driver;
        let version = self.nvml.as_ref().and_then(|nvml| nvml.sys_driver_version().ok());
        version.unwrap_or_else(|| format!("for CUDA {major}.{minor}"))
    }

    pub fn clock_mhz(&self) -> Option<u32> {
        // NVML numbers the cards in an order of its own, so ask by identity.
        let id = self.stream().context().uuid().ok()?.bytes.map(|byte| format!("{byte:02x}"));
        let groups = [&id[..4], &id[4..6], &id[6..8], &id[8..10], &id[10..]].map(<[_]>::concat);
        let device = self.nvml.as_ref()?.device_by_uuid(format!("GPU-{}", groups.join("-")));
        device.ok()?.clock_info(Clock::SM).ok()
    }
}

/// A rung by name, or the library's own choice.
#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    Auto,
    Rung(&'static Rung),
}

impl Kernel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Rung(rung) => rung.name(),
        }
    }

    pub fn every_rung() -> Vec<Self> {
        crate::rungs().map(Self::Rung).collect()
    }
}

impl FromStr for Kernel {
    type Err = Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        if name == "auto" { Ok(Self::Auto) } else { catalog::find(name).map(Self::Rung) }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
