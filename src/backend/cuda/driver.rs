//! Opens the CUDA driver without the panics that cudarc has for a missing library or symbol.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute::*, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};

use crate::backend::Card;
use crate::{Error, Result};

/// Older drivers lack calls that the backend makes.
const OLDEST_DRIVER: (u32, u32) = (12, 0);

pub fn open(ordinal: usize) -> Result<Arc<CudaContext>> {
    find(ordinal)?;
    Ok(CudaContext::new(ordinal)?)
}

/// Whether there is such a GPU, and else why not.
pub fn find(ordinal: usize) -> Result<()> {
    let count = start()?;
    if ordinal >= count {
        let fix = "`nvidia-smi -L` lists the cards, and CUDA_VISIBLE_DEVICES may hide some";
        let reason = format!("there is no GPU {ordinal}: the driver sees {count}. {fix}");
        return Err(no_device(reason));
    }
    Ok(())
}

/// Loads the driver, and returns how many GPUs it sees.
pub fn start() -> Result<usize> {
    // SAFETY: NVIDIA's driver library has no initialisers with preconditions.
    let _keep_loaded = unsafe { libloading::Library::new("libcuda.so.1") }.map_err(|_| {
        no_device(
            "no NVIDIA driver: libcuda.so.1 could not be loaded. Install driver 580 or later (under \
             WSL, on Windows), or start the container with `--gpus all`",
        )
    })?;
    // cudarc tries `libcuda.so` first, which need not be the same file.
    match version() {
        Err(Error::Driver { code, .. }) if code == CUresult::CUDA_ERROR_STUB_LIBRARY as u32 => {
            return Err(no_device(
                "the CUDA toolkit's stub of libcuda.so is found before the NVIDIA driver. Take \
                 its folder, usually `stubs`, out of LD_LIBRARY_PATH and /etc/ld.so.conf.d",
            ));
        }
        outcome => outcome?,
    };
    match CudaContext::device_count() {
        Ok(count) => Ok(count as usize),
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => Ok(0),
        Err(error) => Err(no_device(format!(
            "the NVIDIA driver did not start ({}). If `nvidia-smi` fails too, reinstall it or reboot",
            Error::from(error)
        ))),
    }
}

fn no_device(reason: impl Into<String>) -> Error {
    Error::NoDevice { reason: reason.into() }
}

/// The newest CUDA release that the loaded driver supports.
fn version() -> Result<(u32, u32)> {
    let mut number = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut number) }.result()?;
    let (major, minor) = (number as u32 / 1000, number as u32 % 1000 / 10);
    if (major, minor) < OLDEST_DRIVER {
        let reason =
            format!("the NVIDIA driver supports only CUDA {major}.{minor}: install 580 or later");
        return Err(no_device(reason));
    }
    Ok((major, minor))
}

pub fn describe(context: &CudaContext) -> Result<Card> {
    let (major, minor) = context.compute_capability()?;
    let count = |attribute| context.attribute(attribute).map(i32::cast_unsigned);
    let hertz = |clock| count(clock).map(|kilohertz| 1e3 * f64::from(kilohertz));
    let bus_bytes = f64::from(count(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?) / 8.0;
    Ok(Card {
        clock_hz: hertz(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
        // Two transfers in each cycle.
        bytes_per_second: 2.0 * bus_bytes * hertz(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?,
        // SAFETY: the device is that of a live context.
        memory_bytes: unsafe { result::device::total_mem(context.cu_device()) }? as u64,
        f64_slowdown: count(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
        driver: version()?,
        arch: (major * 10 + minor) as u32,
        sms: count(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        shared_bytes: count(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        ptx_only: false,
    })
}
