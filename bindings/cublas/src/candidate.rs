//! A call that the library can compute: its plan, its workspace and its start.

use std::cell::Cell;

use gemm_ladder::foreign::{CallOptions, Operand, Queue, QueueSettings, Request, WorkspaceSource};
use gemm_ladder::{Complex, Error, Precision};
use gemm_ladder_run::call::{Call, Outcome};
use gemm_ladder_run::ledger::Entry;

use crate::api::Status;
use crate::backend::{self, Lease};
use crate::gain::{self, ShareOfPeak};
use crate::memo::Memo;
use crate::process::Process;
use crate::product::Product;
use crate::verify::Sample;

pub struct Candidate<'a> {
    pub process: &'a Process,
    pub call: &'a Call,
    pub product: Product,
    pub request: Request<Operand>,
    pub precision: Precision,
    pub gpu: usize,
    /// What cuBLAS reaches, or None if every call is to be taken.
    pub share_of_peak: Option<ShareOfPeak>,
    /// Set while an output that the call reads may have been written, so that cuBLAS could not repeat it.
    pub has_added: &'a Cell<bool>,
}

impl Candidate<'_> {
    /// Starts it and counts it, or gives the reason not to.
    ///
    /// # Safety
    /// `cublas` must make the same call of cuBLAS, whose manual the arguments must keep to.
    pub unsafe fn take(&self, cublas: &dyn Fn() -> Status) -> Result<(), Outcome> {
        let (kernel, mut sample) = (self.kernel_within(self.cap())?, None);
        if self.process.settings.verify && self.is_due(kernel) {
            // cuBLAS goes first, which is harmless only if the output overlaps no input.
            let queue = self.queue(self.cap())?;
            queue.expect(self.request).map_err(reason)?;
            self.has_added.set(self.adds_to_output());
            // SAFETY: the arguments are valid, and their context is current while the queue lives.
            sample = unsafe { Sample::with_cublas(&self.product, cublas) }.map_err(reason)?;
            self.has_added.set(false);
        }
        // SAFETY: the caller vouches for the matrices.
        let (outcome, kernel) = unsafe { self.start(kernel) }?;
        let entry = self.record(outcome, kernel);
        if let (Some(entry), Some(sample)) = (entry, sample)
            && let Ok(_queue) = self.queue(self.cap())
            // SAFETY: as above.
            && let Ok(errors) = unsafe { sample.errors() }
        {
            entry.add_errors(errors);
        }
        Ok(())
    }

    fn record(&self, outcome: Outcome, kernel: &str) -> Option<&Entry> {
        self.process.ledger?.record(self.call, outcome, kernel)
    }

    fn cap(&self) -> u64 {
        backend::budget(self.process.settings.memory)
    }

    fn queue(&self, budget: u64) -> Result<Queue, Outcome> {
        let (stream, precision) = (self.product.stream, Some(self.precision));
        let settings =
            QueueSettings { precision, rung: None, budget: Some(budget as usize), replays: true };
        // SAFETY: the stream is the one that the program gave cuBLAS.
        let queue =
            unsafe { backend::device(self.gpu, stream).and_then(|of| of.queue(stream, settings)) };
        queue.map_err(reason)
    }

    /// The planner's choice, if that gains. Its kernels are then loaded.
    fn kernel_within(&self, budget: u64) -> Result<&'static str, Outcome> {
        static KERNELS: Memo<10, Option<&'static str>> = Memo::new();
        let Request { alpha, beta, epilogue, structure, .. } = &self.request;
        let [no_alpha, no_beta] = [alpha, beta].map(|scalar| *scalar == Complex::default());
        let is_real = alpha.im == 0.0 && beta.im == 0.0;
        let flags = [
            no_alpha,
            no_beta,
            is_real,
            epilogue.device_alpha.is_some(),
            structure.is_triangular(),
        ];
        let flags = flags.into_iter().fold(0, |bits, flag| 2 * bits + u64::from(flag));
        let mut key = [self.call.digest(), self.gpu as u64, budget, flags, 0, 0, 0, 0, 0, 0];
        key[4..].copy_from_slice(&self.product.placement());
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

    /// The first of each distinct call is verified, the tenth, the hundredth and so on.
    fn is_due(&self, kernel: &str) -> bool {
        let entry =
            self.process.ledger.and_then(|ledger| ledger.entry(self.call, Outcome::Taken, kernel));
        entry
            .map(|entry| entry.attempt())
            .is_some_and(|number| number == 10_u64.pow(number.ilog10()))
    }

    /// Where the workspace is not to be had, it goes on with half as much while that still gains.
    ///
    /// # Safety
    /// As for [`take`](Self::take).
    unsafe fn start(&self, mut kernel: &'static str) -> Result<(Outcome, &'static str), Outcome> {
        let mut budget = self.cap();
        loop {
            // SAFETY: the caller vouches for the matrices.
            match unsafe { self.start_within(budget) }? {
                Ok(()) if budget < self.cap() => return Ok((Outcome::TakenWithLess, kernel)),
                Ok(()) => return Ok((Outcome::Taken, kernel)),
                Err(wanted) => budget = wanted / 2,
            }
            kernel = self.kernel_within(budget).map_err(|_| Outcome::NoMemory)?;
        }
    }

    /// The inner error is the size of a workspace that was not to be had.
    ///
    /// # Safety
    /// As for [`take`](Self::take).
    unsafe fn start_within(&self, budget: u64) -> Result<Result<(), u64>, Outcome> {
        let (queue, mut lease, mut wanted) = (self.queue(budget)?, None, 0);
        let mut allocate = |bytes| {
            wanted = bytes;
            // SAFETY: the stream is the program's, and the queue keeps its context current.
            let new = unsafe { Lease::new(self.gpu, self.cap(), self.product.stream, bytes) };
            Ok(Some(lease.insert(new?).address()))
        };
        self.has_added.set(self.adds_to_output());
        let options =
            CallOptions { workspace: WorkspaceSource::Allocator(&mut allocate), choice: None };
        // SAFETY: the caller vouches for the matrices.
        let started = unsafe { queue.start([self.request].into_iter().map(Ok), options) };
        let lacks_memory = lease.take().is_none() && wanted > 0;
        let error = match started {
            Ok(_) => return Ok(Ok(())),
            Err(error) => error,
        };
        // A call that is refused has launched nothing.
        if lacks_memory || !matches!(error, Error::Driver { .. } | Error::OutOfMemory { .. }) {
            self.has_added.set(false);
        }
        if lacks_memory { Ok(Err(wanted)) } else { Err(reason(error)) }
    }

    fn adds_to_output(&self) -> bool {
        self.request.beta != Complex::default() && self.product.is_in_place()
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
