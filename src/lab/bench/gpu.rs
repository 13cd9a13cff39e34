//! The card that is timed, with what only a real one has: a stream, clocks and a driver.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_CLOCK_RATE, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
    CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
};
use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::Clock;

use crate::lab::device::Device;
use crate::lab::types::Dtype;
use crate::lab::{Failure, Result};

pub struct Gpu {
    pub device: Device,
    stream: Arc<CudaStream>,
    nvml: Option<Nvml>,
}

impl Gpu {
    pub fn new(device: Device) -> Result<Self> {
        let why = "nothing could be timed: that takes a GPU, and the emulator has no speed";
        let stream = device.stream.clone().ok_or_else(|| Failure::Run(why.into()))?;
        Ok(Self { device, stream, nvml: Nvml::init().ok() })
    }

    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Two operations for each multiply-add that the SMs can do in each cycle of the highest clock.
    /// None for the tensor cores of a card whose architecture does not say how many that is.
    pub fn peak_tflops(&self, dtype: Dtype) -> Result<Option<f64>> {
        let card = self.device.card;
        let per_sm = match (dtype.is_half(), card.arch) {
            (false, 80) => 64,
            (false, _) => 128,
            (true, 80) => 1024,
            (true, 90) => 2048,
            (true, _) => return Ok(None),
        };
        let kilohertz = self.stream().context().attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        Ok(Some(2.0 * f64::from(card.sms * per_sm) * f64::from(kilohertz) / 1e9))
    }

    /// Two transfers on each line of the memory's bus in each cycle of its clock.
    pub fn peak_gbps(&self) -> Result<f64> {
        let context = self.stream().context();
        let kilohertz = context.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        let lines = context.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?;
        Ok(2.0 * f64::from(lines) / 8.0 * f64::from(kilohertz) / 1e6)
    }

    pub fn driver_version(&self) -> String {
        let (major, minor) = self.device.card.driver;
        let version = self.nvml.as_ref().and_then(|nvml| nvml.sys_driver_version().ok());
        version.unwrap_or_else(|| format!("for CUDA {major}.{minor}"))
    }

    pub fn clock_mhz(&self) -> Option<u32> {
        self.sensors()?.clock_info(Clock::SM).ok()
    }

    /// On recent cards, the mean over the last second.
    pub fn watts(&self) -> Option<f64> {
        Some(f64::from(self.sensors()?.power_usage().ok()?) / 1e3)
    }

    fn sensors(&self) -> Option<nvml_wrapper::Device<'_>> {
        // NVML numbers the cards in an order of its own, so ask by identity.
        let id = self.stream().context().uuid().ok()?.bytes.map(|byte| format!("{byte:02x}"));
        let groups = [&id[..4], &id[4..6], &id[6..8], &id[8..10], &id[10..]].map(<[_]>::concat);
        self.nvml.as_ref()?.device_by_uuid(format!("GPU-{}", groups.join("-"))).ok()
    }
}
