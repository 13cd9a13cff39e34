//! What this machine has of the things that the project uses, and the fix for each that it lacks.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde::Serialize;

use super::bench::{Gpu, cublas};
use super::device::{DeviceId, Kernel, LabDevice};
use super::profile::ncu::{FORBIDDEN, Ncu};
use crate::backend::cuda::driver;

#[derive(Serialize)]
pub struct Finding {
    item: &'static str,
    ok: bool,
    /// What was found, or what is missing and how to get it.
    detail: String,
}

type Diagnosis = Result<String, String>;

pub fn examine(index: usize) -> Vec<Finding> {
    let gpu = LabDevice::open(DeviceId::Gpu(index))
        .and_then(Gpu::new)
        .map_err(|failure| failure.to_string());
    let (driver, card) = match (driver::start(), &gpu) {
        (Err(error), _) => (Err(error.to_string()), Err("none is visible without a driver".into())),
        (Ok(_), Ok(gpu)) => (Ok(gpu.driver_version()), card(gpu)),
        (Ok(_), Err(why)) => (Ok("loaded".into()), Err(why.clone())),
    };
    let nvcc = Ok(format!("{} compiled the kernels in this program", env!("GEMM_LADDER_NVCC")));
    let major = gpu.as_ref().map_or(cublas::WHEEL_MAJOR, |gpu| gpu.device.card.driver.0);
    let cublas = cublas::Library::find(major).map(|library| library.version());
    let items = ["driver", "card", "nvcc", "cublas", "profiler", "emulator"].into_iter();
    let finding = |(item, diagnosis): (_, Diagnosis)| {
        let ok = diagnosis.is_ok();
        Finding { item, ok, detail: diagnosis.unwrap_or_else(|why| why) }
    };
    items.zip([driver, card, nvcc, cublas, profiler(), emulator()]).map(finding).collect()
}

fn card(gpu: &Gpu) -> Diagnosis {
    let card = gpu.device.card;
    let (free, total) = gpu.stream().context().mem_get_info().unwrap_or_default();
    let (free, total) = (free as f64 / 1e9, total as f64 / 1e9);
    let found = format!(
        "{}, sm_{}, {} SMs, {free:.1} of {total:.1} GB free",
        gpu.device.name, card.arch, card.sms
    );
    let refusal = |rung| gpu.device.engine(Kernel::Rung(rung)).err();
    let refusals: Vec<_> = crate::rungs().filter_map(refusal).collect();
    let all = crate::rungs().count();
    match (refusals.first(), all - refusals.len()) {
        (None, _) => Ok(format!("{found}; runs every rung")),
        (Some(error), 0) => Err(format!("{found}; {error}")),
        (Some(error), runs) => Ok(format!("{found}; runs {runs} of the {all} rungs; {error}")),
    }
}

fn emulator() -> Diagnosis {
    let engine = LabDevice::open(DeviceId::Emulator).and_then(|device| device.engine(Kernel::AUTO));
    engine.map(|_| "runs every rung on the CPU".into()).map_err(|failure| failure.to_string())
}

fn profiler() -> Diagnosis {
    let found = format!("Nsight Compute {}", Ncu::find()?.version);
    let settings = fs::read_to_string("/proc/driver/nvidia/params").unwrap_or_default();
    let is_root = fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0);
    if settings.contains("RmProfilingAdminOnly: 1") && !is_root {
        return Err(format!("{found}, but {FORBIDDEN}"));
    }
    Ok(found)
}

pub fn summary(findings: &[Finding]) -> String {
    let line = |Finding { item, ok, detail }: &Finding| {
        format!("{item:9}{:9}{detail}", if *ok { "ok" } else { "MISSING" })
    };
    findings.iter().map(line).collect::<Vec<_>>().join("\n")
}
