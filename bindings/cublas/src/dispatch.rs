//! Takes a call or passes it on, and counts it.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gemm_ladder::Complex;
use gemm_ladder_run::call::{Call, Outcome};

use crate::api::{EXECUTION_FAILED, SUCCESS, Status};
use crate::arithmetic::Arithmetic;
use crate::candidate::Candidate;
use crate::gain::ShareOfPeak;
use crate::memo::Memo;
use crate::process::{self, Process};
use crate::product::{Operands, Product};
use crate::{backend, gain, passed};

/// `has_one_input` tells whether A and B have one address. `operands` reads the rest of the call, or
/// finds a reason to pass it on.
///
/// # Safety
/// `pass_on` must make the same call of cuBLAS, whose manual the arguments must keep to.
#[inline(never)]
pub unsafe fn dispatch(
    call: &Call,
    has_one_input: bool,
    operands: &dyn Fn() -> Result<Operands, Outcome>,
    pass_on: &dyn Fn() -> Status,
) -> Status {
    let Some(process) = process::current() else { return pass_on() };
    let (screened, has_added) = (screen(call, process), Cell::new(false));
    let attempt = || {
        let (arithmetic, share) = screened?;
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            attempt(
                process,
                (call, arithmetic, share),
                has_one_input,
                operands,
                pass_on,
                &has_added,
            )
        }
    };
    let Err(reason) = catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(Err(Outcome::Failed))
    else {
        return SUCCESS;
    };
    let entry = process.ledger.and_then(|ledger| ledger.record(call, reason, ""));
    if let (Some(entry), Err(_)) = (entry, screened) {
        passed::remember(call, entry);
    }
    if has_added.get() { EXECUTION_FAILED } else { pass_on() }
}

/// What follows from the [`Call`] alone. Also gives the share of the peak that cuBLAS reaches, or None if every call is to be taken.
fn screen(call: &Call, process: &Process) -> Result<(Arithmetic, Option<ShareOfPeak>), Outcome> {
    if process.settings.take_all {
        return Ok((Arithmetic::of(call, process)?, None));
    } else if call.multiply_adds() < gain::LEAST_MULTIPLY_ADDS {
        return Err(Outcome::Small);
    }
    let arithmetic = Arithmetic::of(call, process)?;
    let share = gain::share_of_peak(arithmetic.types, call.leading_dimensions);
    Ok((arithmetic, Some(share.ok_or(Outcome::NoGain)?)))
}

/// # Safety
/// As for [`dispatch`].
unsafe fn attempt(
    process: &Process,
    (call, Arithmetic { types, precision }, share_of_peak): (
        &Call,
        Arithmetic,
        Option<ShareOfPeak>,
    ),
    has_one_input: bool,
    operands: &dyn Fn() -> Result<Operands, Outcome>,
    cublas: &dyn Fn() -> Status,
    has_added: &Cell<bool>,
) -> Result<(), Outcome> {
    /// The calls that did not gain once, on a GPU. Their addresses would hardly change that, unless B
    /// is A transposed, which halves the work.
    static NO_GAIN: Memo<3, ()> = Memo::new();
    if process::is_forked() {
        return Err(Outcome::Forked);
    }
    let gpu = backend::current_gpu().ok_or(Outcome::NoGpu)?;
    let key = [call.digest(), gpu as u64, has_one_input.into()];
    NO_GAIN.find(&key).map_or(Ok(()), |()| Err(Outcome::NoGain))?;

    let product = Product::new(call, types, operands()?)?;
    // SAFETY: the caller vouches for the scalars.
    let request = unsafe { product.request() }?.or_mirrored();
    if request.alpha == Complex::default() && share_of_peak.is_some() {
        return Err(Outcome::Small);
    }
    let candidate =
        Candidate { process, call, product, request, precision, gpu, share_of_peak, has_added };
    // SAFETY: the caller vouches for the arguments.
    let taken = unsafe { candidate.take(cublas) };
    if taken == Err(Outcome::NoGain) {
        NO_GAIN.insert(key, ());
    }
    taken
}
