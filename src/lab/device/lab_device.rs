//! An open GPU or emulator.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use cudarc::driver::CudaStream;

use super::kernel::Kernel;
use super::launch_log::LaunchLog;
use super::setup::{DeviceId, Setup};
use crate::backend::cuda::{Cuda, driver};
use crate::backend::emulator::{self, AccessCounts, Emulator};
use crate::backend::{Backend, Card};
use crate::engine::Engine;
use crate::lab::{LabError, Result};
use crate::module::FATBINS;

/// A kernel that is ready to run on a device.
#[derive(Clone)]
pub struct KernelEngine {
    pub kernel: Kernel,
    pub(crate) inner: Engine,
}

impl Deref for KernelEngine {
    type Target = Engine;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

#[derive(Clone)]
pub struct LabDevice {
    pub setup: Setup,
    pub name: String,
    pub(crate) card: Card,
    /// None on the emulator.
    pub(crate) stream: Option<Arc<CudaStream>>,
    pub(crate) launch_log: LaunchLog,
    /// What the emulator adds its launches' accesses to, if they are counted.
    pub(crate) counts: Option<Arc<Mutex<AccessCounts>>>,
}

impl LabDevice {
    pub fn open(setup: impl Into<Setup>) -> Result<Self> {
        let setup = setup.into();
        let emulated = |card: Card| {
            (format!("the emulator (sm_{})", card.arch), card, emulator::MOST_SMS, None)
        };
        let (name, card, most_sms, stream) = match setup.choice {
            DeviceId::Emulator => emulated(emulator::HOPPER),
            DeviceId::EmulatorSm80 => emulated(emulator::SM_80),
            DeviceId::EmulatorSm75 => emulated(emulator::SM_75),
            DeviceId::Gpu(index) => {
                let context = driver::open(index)?;
                // SAFETY: the lab puts all its work on the one stream, so nothing needs ordering.
                unsafe { context.disable_event_tracking() };
                let card = driver::describe(&context)?;
                (context.name()?, card, card.sms, Some(context.new_stream()?))
            }
        };
        let sms = setup.sms.unwrap_or(card.sms);
        if !(1..=most_sms).contains(&sms) {
            return Err(LabError::Input(format!("--sms {sms}: {name} takes 1 to {most_sms}")));
        }
        let card = Card { sms, ptx_only: setup.ptx, ..card };
        Ok(Self { setup, name, card, stream, launch_log: LaunchLog::default(), counts: None })
    }

    pub fn is_emulator(&self) -> bool {
        self.stream.is_none()
    }

    /// On a GPU it has a pool of its own, which is freed with it, and makes the context current.
    pub(crate) fn backend(&self) -> Result<Arc<dyn Backend>> {
        Ok(match &self.stream {
            Some(stream) => Arc::new(Cuda::new(stream.clone(), &FATBINS)?),
            None => Arc::new(Emulator {
                sms: self.card.sms,
                seed: self.setup.seed,
                counts: self.counts.clone(),
            }),
        })
    }

    pub fn engine(&self, kernel: Kernel) -> Result<KernelEngine> {
        let (mut auto, log) = (Engine::new(self.backend()?, self.card), self.launch_log.clone());
        auto.budget = self.setup.budget_on(&self.card);
        auto.observer = Some(Arc::new(move |plan| log.add(plan)));
        let inner = match kernel.rung() {
            Some(rung) => auto.with_rung(rung)?,
            None => auto.with_precision(kernel.precision())?,
        };
        Ok(KernelEngine { kernel, inner })
    }
}
