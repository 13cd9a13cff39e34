//! The card that is timed, with what only a real one has: a stream, clocks and a driver.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;
use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::Clock;

use crate::lab::case::{Case, Dtype};
use crate::lab::device::LabDevice;
use crate::lab::{LabError, Result};

/// The least that a call takes on the card.
const LAUNCH_SECONDS: f64 = 2e-6;

pub struct Gpu {
    pub device: LabDevice,
    stream: Arc<CudaStream>,
    nvml: Option<Nvml>,
}

impl Gpu {
    pub fn new(device: LabDevice) -> Result<Self> {
        let why = "nothing could be timed: that takes a GPU, and the emulator has no speed";
        let stream = device.stream.clone().ok_or_else(|| LabError::Run(why.into()))?;
        Ok(Self { device, stream, nvml: Nvml::init().ok() })
    }

    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Two operations for each multiply-add that the SMs can do in each cycle of the highest clock.
    /// None for the tensor cores of a card whose architecture does not say how many that is.
    pub fn peak_tflops(&self, dtype: Dtype) -> Option<f64> {
        let card = self.device.card;
        Some(2.0 * f64::from(card.sms) * card.known_multiply_adds(dtype)? * card.clock_hz / 1e12)
    }

    pub fn peak_gbps(&self) -> f64 {
        self.device.card.bytes_per_second / 1e9
    }

    /// Whether moving its least bytes takes longer than its arithmetic, and than a launch.
    pub fn is_memory_bound(&self, case: &Case) -> bool {
        let peak = self.peak_tflops(case.types.input);
        let arithmetic = peak.map_or(0.0, |tflops| case.flops() / tflops / 1e12);
        case.least_bytes() / self.peak_gbps() / 1e9 > arithmetic.max(LAUNCH_SECONDS)
    }

    /// So many copies of a case's matrices exceed three times the L2, and each has left it by its
    /// next use.
    pub fn copies_past_the_cache(&self, case: &Case) -> Result<usize> {
        let cache = self.stream().context().attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?;
        Ok((3.0 * f64::from(cache) / case.least_bytes()) as usize + 1)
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
