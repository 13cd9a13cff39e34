//! The handle and its settings.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{iter, ptr};

use gemm_ladder::foreign::blas::PointerMode;
use gemm_ladder::foreign::{Device, Drain, Operand, QueueSettings, Request};
use gemm_ladder::{Precision, Workspace};

use crate::arguments::named;
use crate::status::{
    Failure, LADDER_STATUS_NOT_INITIALIZED, Result, guarded, invalid, ladderStatus_t,
};

/// The arithmetic of products of f32, f64 and the complex types: one of LADDER_PRECISION_*.
pub type ladderPrecision_t = c_int;

/// Fused multiply-adds, never TF32. The default.
pub const LADDER_PRECISION_IEEE: ladderPrecision_t = 0;
/// As accurate, on tensor cores.
pub const LADDER_PRECISION_SPLIT: ladderPrecision_t = 1;
/// Each f32 is rounded to 11 bits. Products of f64 stay at LADDER_PRECISION_IEEE.
pub const LADDER_PRECISION_TF32: ladderPrecision_t = 2;

const PRECISIONS: [(c_int, Precision); 3] = [
    (LADDER_PRECISION_IEEE, Precision::Ieee),
    (LADDER_PRECISION_SPLIT, Precision::Split),
    (LADDER_PRECISION_TF32, Precision::Tf32),
];

/// Where alpha and beta lie: one of LADDER_POINTER_MODE_*.
pub type ladderPointerMode_t = c_int;

/// They are read before the call returns. The default.
pub const LADDER_POINTER_MODE_HOST: ladderPointerMode_t = 0;
/// They are in GPU memory, and are read when the product runs.
pub const LADDER_POINTER_MODE_DEVICE: ladderPointerMode_t = 1;

const POINTER_MODES: [(c_int, PointerMode); 2] = [
    (LADDER_POINTER_MODE_HOST, PointerMode::Host),
    (LADDER_POINTER_MODE_DEVICE, PointerMode::Device),
];

/// What a cudaStream_t, or a CUstream, points to.
pub struct CUstream_st {
    _opaque: (),
}

pub struct ladderContext {
    /// It comes first, so that the work has ended when the pool is emptied.
    _drain: Option<Drain>,
    device: Device,
    stream: *mut CUstream_st,
    precision: (ladderPrecision_t, Precision),
    pointer_mode: (ladderPointerMode_t, PointerMode),
    workspace: Option<(*mut u8, usize)>,
    budget: usize,
    most_wanted: AtomicUsize,
}

/// Several threads may multiply with one at once, as long as none changes its settings and it has
/// no workspace of the caller's.
pub type ladderHandle_t = *mut ladderContext;

fn no_handle() -> Failure {
    Failure(LADDER_STATUS_NOT_INITIALIZED, "the handle is NULL: ladderCreate makes one".into())
}

/// # Safety
/// The handle must be null or live, and all else that `request` names must be as the header says.
pub unsafe fn multiply(
    handle: ladderHandle_t,
    request: impl FnOnce(PointerMode) -> Result<Request<Operand>>,
) -> ladderStatus_t {
    guarded(|| {
        // SAFETY: the caller vouches for the handle.
        let context = unsafe { handle.as_ref() }.ok_or_else(no_handle)?;
        let request = request(context.pointer_mode.1)?;
        let (precision, budget) = (Some(context.precision.1), Some(context.budget));
        let settings = QueueSettings { precision, budget, ..QueueSettings::default() };
        // SAFETY: whoever set the stream and the workspace has vouched for them, and the caller does
        // for the matrices.
        let wanted = unsafe {
            let lent = context.workspace.map(|(first, bytes)| Workspace::from_raw(first, bytes));
            let queue = context.device.queue(context.stream.cast(), settings)?;
            queue.start(iter::once(request).map(Ok), lent.transpose()?.into())?
        };
        context.most_wanted.fetch_max(wanted, Relaxed);
        Ok(())
    })
}

/// # Safety
/// The handle must be null, or live and in use by no other thread.
unsafe fn set(
    handle: ladderHandle_t,
    change: impl FnOnce(&mut ladderContext) -> Result<()>,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the handle.
    guarded(|| change(unsafe { handle.as_mut() }.ok_or_else(no_handle)?))
}

/// # Safety
/// The handle and `to` must each be null or live.
unsafe fn get<T>(
    handle: ladderHandle_t,
    (name, to): (&'static str, *mut T),
    value: impl FnOnce(&ladderContext) -> T,
) -> ladderStatus_t {
    guarded(|| {
        // SAFETY: the caller vouches for both.
        let (context, to) = unsafe { (handle.as_ref().ok_or_else(no_handle)?, to.as_mut()) };
        *to.ok_or_else(|| invalid(name, "it is null"))? = value(context);
        Ok(())
    })
}

/// Makes a handle for the thread's current GPU, with the default stream and LADDER_PRECISION_IEEE.
/// If that fails, `*handle` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderCreate(handle: *mut ladderHandle_t) -> ladderStatus_t {
    guarded(|| {
        // SAFETY: it is null, or the caller's variable.
        let handle = unsafe { handle.as_mut() }.ok_or_else(|| invalid("handle", "it is null"))?;
        *handle = ptr::null_mut();
        #[cfg(feature = "emulator")]
        let device = Device::emulated();
        #[cfg(not(feature = "emulator"))]
        let device = Device::open(&gemm_ladder::foreign::FATBINS)?;
        *handle = Box::into_raw(Box::new(ladderContext {
            _drain: device.drain()?,
            budget: device.default_budget(),
            device,
            stream: ptr::null_mut(),
            precision: PRECISIONS[0],
            pointer_mode: POINTER_MODES[0],
            workspace: None,
            most_wanted: AtomicUsize::new(0),
        }));
        Ok(())
    })
}

/// Waits for the work in the handle's context, as cublasDestroy does, and frees the handle and its
/// pool. Its stream may be gone already.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderDestroy(handle: ladderHandle_t) -> ladderStatus_t {
    guarded(|| {
        if handle.is_null() {
            return Err(no_handle());
        }
        // SAFETY: `ladderCreate` made it, and the caller is done with it.
        drop(unsafe { Box::from_raw(handle) });
        Ok(())
    })
}

/// Later products run on this stream of the handle's GPU. As in cuBLAS, this also goes back from a
/// workspace of the caller's to the pool, since the last stream may still be using it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSetStream(
    handle: ladderHandle_t,
    stream: *mut CUstream_st,
) -> ladderStatus_t {
    let change = |context: &mut ladderContext| {
        (context.stream, context.workspace) = (stream, None);
        Ok(())
    };
    // SAFETY: the caller vouches for the handle.
    unsafe { set(handle, change) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderGetStream(
    handle: ladderHandle_t,
    stream: *mut *mut CUstream_st,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for both.
    unsafe { get(handle, ("stream", stream), |context| context.stream) }
}

/// Later GEMMs, SYRKs and HERKs may use this precision. On a card or a size where it does not pay,
/// they compute at LADDER_PRECISION_IEEE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSetPrecision(
    handle: ladderHandle_t,
    precision: ladderPrecision_t,
) -> ladderStatus_t {
    let change = |context: &mut ladderContext| {
        context.precision = (precision, named("precision", precision, &PRECISIONS)?);
        Ok(())
    };
    // SAFETY: the caller vouches for the handle.
    unsafe { set(handle, change) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderGetPrecision(
    handle: ladderHandle_t,
    precision: *mut ladderPrecision_t,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for both.
    unsafe { get(handle, ("precision", precision), |context| context.precision.0) }
}

/// Later products take alpha and beta from there. On the device each must be aligned to its size, and
/// may not lie in the output. A zero still keeps NaN in A, B or C from the result, but none of those
/// may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSetPointerMode(
    handle: ladderHandle_t,
    mode: ladderPointerMode_t,
) -> ladderStatus_t {
    let change = |context: &mut ladderContext| {
        context.pointer_mode = (mode, named("mode", mode, &POINTER_MODES)?);
        Ok(())
    };
    // SAFETY: the caller vouches for the handle.
    unsafe { set(handle, change) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderGetPointerMode(
    handle: ladderHandle_t,
    mode: *mut ladderPointerMode_t,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for both.
    unsafe { get(handle, ("mode", mode), |context| context.pointer_mode.0) }
}

/// Later products use this GPU memory, of any alignment, and allocate nothing. One that wants more
/// takes the fastest plan that fits. NULL goes back to the handle's stream-ordered pool, which keeps
/// its memory until the handle is destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSetWorkspace(
    handle: ladderHandle_t,
    workspace: *mut c_void,
    bytes: usize,
) -> ladderStatus_t {
    let change = |context: &mut ladderContext| {
        if workspace.is_null() && bytes > 0 || workspace.addr().checked_add(bytes).is_none() {
            return Err(invalid("workspace", format!("{workspace:?} cannot hold {bytes} bytes")));
        }
        context.workspace = (!workspace.is_null()).then_some((workspace.cast(), bytes));
        Ok(())
    };
    // SAFETY: the caller vouches for the handle.
    unsafe { set(handle, change) }
}

/// The most workspace that a product on this handle has wanted so far, within the budget, also if it
/// had to do with less.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderGetWorkspaceSize(
    handle: ladderHandle_t,
    bytes: *mut usize,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for both.
    unsafe { get(handle, ("bytes", bytes), |context| context.most_wanted.load(Relaxed)) }
}

/// Later products take at most this many bytes of workspace, from the pool or of the caller's. The
/// default is a sixteenth of the card's memory. The same budget gives the same bits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSetWorkspaceBudget(
    handle: ladderHandle_t,
    bytes: usize,
) -> ladderStatus_t {
    let change = |context: &mut ladderContext| {
        context.budget = bytes;
        Ok(())
    };
    // SAFETY: the caller vouches for the handle.
    unsafe { set(handle, change) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderGetWorkspaceBudget(
    handle: ladderHandle_t,
    bytes: *mut usize,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for both.
    unsafe { get(handle, ("bytes", bytes), |context| context.budget) }
}
