//! Takes a call or passes it on, and counts it.

use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gemm_ladder::Error;
use gemm_ladder::foreign::{CallOptions, Operand, Queue, QueueSettings, Request, WorkspaceSource};
use gemm_ladder_run::call::{Call, Outcome};
use gemm_ladder_run::ledger::Ledger;

use crate::api::{EXECUTION_FAILED, SUCCESS, Status};
use crate::backend::{self, Lease};
use crate::gain;
use crate::memo::Memo;
use crate::process::{self, Process};
use crate::product::{Asked, Product};
use crate::verify::Sample;

/// Why a call was not computed.
enum Stop {
    /// Its output is as it was, or cuBLAS will not read it.
    PassOn(Outcome),
    /// Its output may have been added to.
    Broken,
}

impl From<Outcome> for Stop {
    fn from(reason: Outcome) -> Self {
        Self::PassOn(reason)
    }
}

/// `objection` is a reason to pass it on that is known already, and `examine` may find one in a call
/// that would gain.
///
/// # Safety
/// `pass_on` must make the same call of cuBLAS, whose manual the arguments must keep to.
pub unsafe fn dispatch(
    asked: &Asked,
    objection: Option<Outcome>,
    examine: &dyn Fn() -> Result<(), Outcome>,
    pass_on: &dyn Fn() -> Status,
) -> Status {
    let Some(process) = process::current() else { return pass_on() };
    let attempt = || {
        objection.map_or(Ok(()), Err)?;
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            let candidate = Candidate::new(asked, process)?;
            let kernel = candidate.kernel_within(candidate.budget)?;
            examine()?;
            candidate.take(kernel, pass_on)
        }
    };
    let record = |reason| process.ledger.map(|ledger| ledger.record(&asked.call, reason, ""));
    match catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(Err(Stop::Broken)) {
        Ok(()) => SUCCESS,
        Err(Stop::PassOn(reason)) => {
            record(reason);
            pass_on()
        }
        Err(Stop::Broken) => {
            record(Outcome::Failed);
            EXECUTION_FAILED
        }
    }
}

/// A call that the library can compute, and that may gain.
struct Candidate<'a> {
    process: &'a Process,
    call: &'a Call,
    product: Product,
    request: Request<Operand>,
    gpu: usize,
    budget: u64,
    /// What cuBLAS reaches, or None if every call is to be taken.
    share_of_peak: Option<f64>,
}

impl<'a> Candidate<'a> {
    /// # Safety
    /// As for [`dispatch`], for as long as it lives.
    unsafe fn new(asked: &'a Asked, process: &'a Process) -> Result<Self, Outcome> {
        let (call, product) = (&asked.call, asked.product(process)?);
        let share_of_peak = if process.settings.take_all {
            None
        } else if call.multiply_adds() < gain::LEAST_MULTIPLY_ADDS {
            return Err(Outcome::Small);
        } else {
            let share = gain::share_of_peak(product.gemm.types[0], product.alignments());
            Some(share.ok_or(Outcome::NoGain)?)
        };
        if process::is_forked() {
            return Err(Outcome::Forked);
        }
        // SAFETY: the caller vouches for the scalars.
        let request = unsafe { product.request() }?;
        if request.alpha.re == 0.0 && share_of_peak.is_some() {
            return Err(Outcome::Small);
        }
        let gpu = backend::current_gpu().ok_or(Outcome::NoGpu)?;
        let budget = backend::budget(process.settings.memory);
        Ok(Self { process, call, product, request, gpu, budget, share_of_peak })
    }

    fn queue(&self, budget: u64) -> Result<Queue, Outcome> {
        let (stream, precision) = (self.product.stream, Some(self.product.precision));
        let settings = QueueSettings {
            precision,
            rung: None,
            budget: Some(budget as usize),
            replays: *std::sync::LazyLock::force(&TEMP),
        };
        // SAFETY: the stream is the one that the program gave cuBLAS.
        unsafe {
            backend::device(self.gpu, stream).and_then(|device| device.queue(stream, settings))
        }
        .map_err(reason)
    }

    /// The planner's choice, if that gains.
    fn kernel_within(&self, budget: u64) -> Result<&'static str, Outcome> {
        const CALL_WORDS: usize = size_of::<Call>() / size_of::<u64>();
        static KERNELS: Memo<{ CALL_WORDS + 9 }, Option<&'static str>> = Memo::new();
        let (Product { gemm, precision, pointer_mode, .. }, mut key) = (&self.product, [0; _]);
        let (of_call, rest) = key.split_at_mut(CALL_WORDS);
        of_call.copy_from_slice(bytemuck::cast_slice(&[*self.call]));
        rest[..3].copy_from_slice(&self.product.alignments());
        rest[3..6].copy_from_slice(&gemm.matrices.map(|matrix| matrix.stride.unwrap_or(-1) as u64));
        let (reads_c, multiplies) = (self.request.beta.re != 0.0, self.request.alpha.re != 0.0);
        let modes =
            [*precision as u8, *pointer_mode as u8, reads_c.into(), multiplies.into(), 0, 0, 0, 0];
        rest[6..].copy_from_slice(&[self.gpu as u64, budget, u64::from_ne_bytes(modes)]);
        let plan = || -> Result<_, Outcome> {
            let queue = self.queue(budget)?;
            let expected = queue.expect(self.request).map_err(reason)?;
            if self
                .share_of_peak
                .is_some_and(|share| !gain::is_clear(&expected, share, queue.card()))
            {
                return Ok(None);
            }
            queue.load(self.request).map_err(reason)?;
            Ok(Some(expected.kernel))
        };
        KERNELS.get(key, plan)?.ok_or(Outcome::NoGain)
    }

    /// # Safety
    /// As for [`dispatch`].
    unsafe fn take(&self, kernel: &'static str, cublas: &dyn Fn() -> Status) -> Result<(), Stop> {
        let ledger = self.process.ledger;
        let mut sample = None;
        if self.process.settings.verify && ledger.is_some_and(|ledger| self.is_due(ledger, kernel))
        {
            // cuBLAS goes first, which is harmless only if the output overlaps no input.
            let queue = self.queue(self.budget)?;
            queue.expect(self.request).map_err(reason)?;
            // SAFETY: the arguments are valid, and their context is current while the queue lives.
            sample =
                unsafe { Sample::with_cublas(&self.product, cublas) }.map_err(|_| Stop::Broken)?;
        }
        // SAFETY: the caller vouches for the matrices.
        let (outcome, kernel) = unsafe { self.start(kernel) }?;
        let entry = ledger.and_then(|ledger| ledger.record(self.call, outcome, kernel));
        if let (Some(entry), Some(sample)) = (entry, sample)
            && let Ok(_queue) = self.queue(self.budget)
            // SAFETY: as above.
            && let Ok(errors) = unsafe { sample.errors() }
        {
            entry.add_errors(errors);
        }
        Ok(())
    }

    /// The first of each distinct call is verified, the tenth, the hundredth and so on.
    fn is_due(&self, ledger: &Ledger, kernel: &str) -> bool {
        let number = ledger.entry(self.call, Outcome::Taken, kernel).map(|entry| entry.count() + 1);
        number.is_some_and(|number| number == 10_u64.pow(number.ilog10()))
    }

    /// Where the workspace is not to be had, it goes on with half as much while that still gains.
    ///
    /// # Safety
    /// As for [`dispatch`].
    unsafe fn start(&self, mut kernel: &'static str) -> Result<(Outcome, &'static str), Stop> {
        let (mut budget, mut outcome) = (self.budget, Outcome::Taken);
        loop {
            let (queue, mut lease, mut wanted) = (self.queue(budget)?, None, 0);
            let mut allocate = |bytes| {
                wanted = bytes;
                // SAFETY: the stream is the program's, and the queue keeps its context current.
                let new = unsafe { Lease::new(self.gpu, self.budget, self.product.stream, bytes) };
                Ok(Some(lease.insert(new?).address()))
            };
            let options =
                CallOptions { workspace: WorkspaceSource::Allocator(&mut allocate), choice: None };
            // SAFETY: the caller vouches for the matrices, and the lease ends after the work is started.
            let started = unsafe { queue.start(iter::once(self.request).map(Ok), options) };
            let is_leased = lease.take().is_some();
            match started {
                Ok(_) => return Ok((outcome, kernel)),
                Err(_) if wanted > 0 && !is_leased => {}
                Err(Error::Driver { .. } | Error::OutOfMemory { .. }) if self.adds_to_output() => {
                    return Err(Stop::Broken);
                }
                Err(error) => return Err(reason(error).into()),
            }
            (budget, outcome) = (wanted / 2, Outcome::TakenWithLess);
            kernel = self.kernel_within(budget).map_err(|_| Outcome::NoMemory)?;
        }
    }

    fn adds_to_output(&self) -> bool {
        self.request.beta.re != 0.0 && self.product.is_in_place()
    }
}

fn reason(error: Error) -> Outcome {
    match error {
        Error::InvalidArgument { argument: "workspace", .. } | Error::OutOfMemory { .. } => {
            Outcome::NoMemory
        }
        Error::InvalidArgument { .. } => Outcome::Invalid,
        Error::Unsupported { .. } | Error::NoDevice { .. } => Outcome::NoGpu,
        _ => Outcome::Failed,
    }
}
static TEMP: std::sync::LazyLock<bool> =
    std::sync::LazyLock::new(|| std::env::var_os("NOREPLAY").is_none());
