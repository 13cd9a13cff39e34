//! The kernels of a context that someone else owns, and a call on one of its streams.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use cudarc::driver::CudaContext;

use crate::backend::cuda::foreign::{Drain, Restore, context, enter_context_of};
use crate::backend::cuda::{Cuda, Replays, driver};
use crate::backend::{Access, Card};
use crate::engine::{CallOptions, Engine};
use crate::lock::lock;
use crate::matrix::Operand;
use crate::module::Fatbins;
use crate::plan::{Estimate, Fill, Problem, Request};
use crate::{Error, Precision, Result, catalog};

/// What a caller has set. None stands for the default.
#[derive(Clone, Copy, Default)]
pub struct QueueSettings<'a> {
    pub precision: Option<Precision>,
    pub rung: Option<&'a str>,
    /// The most bytes of workspace.
    pub budget: Option<usize>,
    /// Whether a plan of several launches is started as a graph, to spare the host.
    pub replays: bool,
}

/// The kernels and the pool of one context. Nothing here changes which context is current.
pub struct Device {
    engine: Engine,
    /// None on the emulator.
    gpu: Option<(Arc<CudaContext>, Arc<Cuda>)>,
    replays: Arc<Replays>,
}

impl Device {
    /// Of the context that the CUDA runtime would use.
    pub fn open(fatbins: &'static Fatbins) -> Result<Self> {
        let (context, _restore) = context(None)?;
        let cuda = Arc::new(Cuda::new(context.default_stream(), fatbins)?);
        let engine = Engine::new(cuda.clone(), driver::describe(&context)?);
        Ok(Self { engine, gpu: Some((context, cuda)), replays: Arc::default() })
    }

    /// The process's own for the context of a stream of this GPU, which may be a green one.
    ///
    /// # Safety
    /// `stream` must be a default stream, or a live `CUstream`.
    pub unsafe fn of_stream(
        ordinal: usize,
        stream: *mut c_void,
        fatbins: &'static Fatbins,
    ) -> Result<Arc<Self>> {
        static BY_CONTEXT: Mutex<BTreeMap<u64, Arc<Device>>> = Mutex::new(BTreeMap::new());
        let mut known = lock(&BY_CONTEXT);
        if known.is_empty() {
            driver::find(ordinal)?;
        }
        let _restore = Restore::new()?;
        // SAFETY: the driver has been started, and the caller vouches for the stream.
        let id = unsafe { enter_context_of(stream.cast(), ordinal) }?;
        Ok(match known.entry(id) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(Arc::new(Self::open(fatbins)?)).clone(),
        })
    }

    /// For its context. None on the emulator, whose work is done when a call returns.
    pub fn drain(&self) -> Result<Option<Drain>> {
        self.gpu.as_ref().map(|(context, _)| Drain::new(context.clone())).transpose()
    }

    /// The most bytes of workspace that a call takes, unless its settings say otherwise.
    pub fn default_budget(&self) -> usize {
        self.engine.budget as usize
    }

    /// For the bindings' tests: addresses are the host's, and streams mean nothing.
    #[cfg(feature = "emulator")]
    pub fn emulated() -> Self {
        Self::emulating(crate::backend::emulator::HOPPER)
    }

    /// The same, with the plans of this card.
    #[cfg(feature = "emulator")]
    pub fn emulating(card: Card) -> Self {
        let backend = crate::backend::emulator::Emulator { sms: card.sms, seed: 1, counts: None };
        Self { engine: Engine::new(Arc::new(backend), card), gpu: None, replays: Arc::default() }
    }

    /// Refuses what [`Ladder::precision`](crate::Ladder::precision) and `rung` do.
    ///
    /// # Safety
    /// `stream` must be a `CUstream` of this device's context for as long as the queue is used.
    pub unsafe fn queue(
        &self,
        stream: *mut c_void,
        QueueSettings { precision, rung, budget, replays }: QueueSettings,
    ) -> Result<Queue> {
        let (mut engine, mut restore) = (self.engine.clone(), None);
        if let Some((context, cuda)) = &self.gpu {
            // SAFETY: the caller vouches for the stream, and orders its own work on it.
            let stream = unsafe { context.wrap_borrowed_stream(stream.cast()) };
            let lent = cuda.on_lent(stream, replays.then(|| self.replays.clone()));
            (engine.backend, restore) = (Arc::new(lent), Some(Restore::new()?));
        }
        engine.precision = precision;
        engine.budget = budget.map_or(engine.budget, |bytes| bytes as u64);
        if let Some(name) = rung {
            engine = engine.with_rung(catalog::find(name)?)?;
        }
        Ok(Queue { engine, _restore: restore })
    }
}

/// What the planner would do with a GEMM.
#[derive(Clone, Copy, Debug)]
pub struct Expectation {
    pub kernel: &'static str,
    /// That kernel's, which may be higher than the one that was asked for.
    pub precision: Precision,
    /// By the cost model.
    pub seconds: f64,
    /// The seconds that plain arithmetic would take at the card's peak, and that the memory would.
    /// The arithmetic is that of every element that is written, mirrored or not.
    pub computing: f64,
    pub moving: f64,
}

/// A device, with the settings of one call. It stays on the thread that made it.
pub struct Queue {
    engine: Engine,
    _restore: Option<Restore>,
}

impl Queue {
    pub fn card(&self) -> &Card {
        &self.engine.card
    }

    /// Refuses what [`start`](Self::start) would, and starts nothing.
    pub fn expect(&self, request: Request<Operand>) -> Result<Expectation> {
        let (problem, card) = (Problem::new(request)?, self.card());
        let Problem::Gemm(gemm) = problem else {
            return Err(Error::invalid("routine", "only a GEMM has an estimate"));
        };
        let choice = self.engine.choose(self.engine.settings(), None, &problem)?.choice;
        let (m, n, k) = gemm.sizes();
        let width = match gemm.structure.fill {
            Fill::One(_) => (n as f64 + 1.0) / 2.0,
            Fill::All | Fill::Mirrored => n as f64,
        };
        let multiply_adds = gemm.batch() as f64 * m as f64 * width * k as f64;
        Ok(Expectation {
            kernel: choice.rung.name(),
            precision: choice.rung.precision(),
            seconds: Estimate::of(choice, &gemm, card).map_or(f64::INFINITY, |of| of.seconds()),
            computing: card.seconds_for(multiply_adds, gemm.a.dtype, Precision::Ieee),
            moving: gemm.least_bytes() / card.bytes_per_second,
        })
    }

    /// Loads the request's kernels, so that starting it cannot fail at that.
    pub fn load(&self, request: Request<Operand>) -> Result<()> {
        let _access = Access::new(self.engine.backend.stream())?;
        let problem = Problem::new(request)?;
        let template = self.engine.choose(self.engine.settings(), None, &problem)?;
        self.engine.backend.load_all(&template.plan(&problem, self.card(), 0)?.steps)
    }

    /// Starts the requests in order, unless any of them is refused. Returns the bytes of workspace that
    /// they wanted, within the budget, also if they had to do with less.
    ///
    /// # Safety
    /// As for [`MatRef::from_raw`](crate::MatRef::from_raw), for every operand.
    pub unsafe fn start(
        &self,
        requests: impl Iterator<Item = Result<Request<Operand>>> + Clone,
        options: CallOptions,
    ) -> Result<usize> {
        let access = Access::new(self.engine.backend.stream())?;
        let mut rest = requests.map(|request| Problem::new(request?));
        // The engine goes through them twice, and most often there is only one.
        let first = rest.next().transpose()?;
        let problems = first.iter().copied().map(Ok).chain(rest);
        // SAFETY: the caller vouches for the operands.
        Ok(unsafe { self.engine.start(&access, problems, options, |_| Ok(())) }? as usize)
    }
}

/// An [`Error::NoDevice`], which other crates cannot make.
pub fn unavailable(reason: String) -> Error {
    Error::NoDevice { reason }
}

/// An [`Error::InvalidArgument`], which other crates cannot make.
pub fn invalid(argument: &'static str, reason: impl Into<String>) -> Error {
    Error::invalid(argument, reason)
}
