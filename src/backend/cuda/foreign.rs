//! CUDA contexts that the caller's program owns, or shares through the CUDA runtime.

use std::ptr;
use std::sync::{Arc, Mutex, OnceLock};

use cudarc::driver::sys::{self, CUcontext, CUstream};
use cudarc::driver::{CudaContext, DriverError, result};

use super::capture::Relaxed;
use super::driver;
use crate::Result;
use crate::lock::lock;

/// They stay for the life of the process, since cudarc destroys a context that it lets go of.
static CONTEXTS: Mutex<Vec<Arc<CudaContext>>> = Mutex::new(Vec::new());

/// Puts the thread's current context back when it is dropped. That decides which GPU the CUDA
/// runtime uses, and cudarc changes it at will.
pub struct Restore(CUcontext);

impl Restore {
    /// The driver must have been started.
    pub fn new() -> Result<Self> {
        Ok(Self(result::ctx::get_current()?.unwrap_or(ptr::null_mut())))
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        // SAFETY: it was this thread's context a moment ago, or is null for none.
        unsafe { sys::cuCtxSetCurrent(self.0) };
    }
}

/// The primary context of a GPU, or with None the thread's current one. As in the CUDA runtime, a
/// thread that has none gets that of GPU 0.
pub fn context(ordinal: Option<usize>) -> Result<(Arc<CudaContext>, Restore)> {
    driver::find(ordinal.unwrap_or(0))?;
    let (current, mut known) = (Restore::new()?, lock(&CONTEXTS));
    let is_primary = ordinal.is_some() || current.0.is_null();
    let mut device = ordinal.unwrap_or(0) as i32;
    if !is_primary {
        // SAFETY: the pointer is to a live integer.
        unsafe { sys::cuCtxGetDevice(&mut device) }.result()?;
    }
    let is_wanted = |known: &&Arc<CudaContext>| {
        known.ordinal() == device as usize
            && if is_primary { known.is_primary() } else { known.cu_ctx() == current.0 }
    };
    if let Some(context) = known.iter().find(is_wanted) {
        return Ok((context.clone(), current));
    }
    let context = match is_primary {
        true => CudaContext::new(device as usize),
        // SAFETY: the context is live and of this device, and is never dropped.
        false => unsafe { CudaContext::from_raw_context(device as usize, device, current.0) },
    }?;
    known.push(context.clone());
    Ok((context, current))
}

/// The GPU that the CUDA runtime would use on this thread. None if there is no driver or no GPU.
pub fn current_gpu() -> Option<usize> {
    static HAS_GPU: OnceLock<bool> = OnceLock::new();
    HAS_GPU.get_or_init(|| driver::find(0).is_ok()).then(|| {
        let mut device = 0;
        // SAFETY: the pointer is to a live integer.
        let has_context = unsafe { sys::cuCtxGetDevice(&mut device) }.result().is_ok();
        if has_context { device as usize } else { 0 }
    })
}

/// Makes the context current in which work on `stream` runs, and returns a number that no other context
/// of the process ever has. A default stream is the current context's, or if that is not of this GPU,
/// its primary one's.
///
/// # Safety
/// The driver must have been started, and `stream` must be a default stream or a live one.
pub unsafe fn enter_context_of(stream: CUstream, ordinal: usize) -> Result<u64> {
    let (mut raw, mut device, mut id) = (ptr::null_mut(), -1, 0);
    // SAFETY: the caller vouches for the stream, and each pointer is to a live variable.
    unsafe {
        if sys::cuStreamGetCtx(stream, &mut raw).result().is_ok() {
            result::ctx::set_current(raw)?;
            sys::cuCtxGetDevice(&mut device).result()?;
        }
        if device != ordinal as i32 {
            raw = context(Some(ordinal))?.0.cu_ctx();
            result::ctx::set_current(raw)?;
        }
        sys::cuCtxGetId(raw, &mut id).result()?;
    }
    Ok(id)
}

/// When it is dropped, it waits for all the work of a context, on streams that may be gone by then.
///
/// `cuCtxSynchronize` would break any capture in the context. Freeing plain memory waits just as well,
/// which is how `cublasDestroy` does, and in relaxed mode it breaks none. So this holds a byte.
pub struct Drain {
    context: Arc<CudaContext>,
    byte: sys::CUdeviceptr,
}

impl Drain {
    pub(crate) fn new(context: Arc<CudaContext>) -> Result<Self> {
        // SAFETY: the byte is never used.
        let byte = within(&context, || unsafe { result::malloc_sync(1) })?;
        Ok(Self { context, byte })
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        // SAFETY: the byte is its own. This fails only if the context is lost, with all its work.
        let _ = within(&self.context, || unsafe { result::free_sync(self.byte) });
    }
}

fn within<T>(
    context: &CudaContext,
    call: impl FnOnce() -> std::result::Result<T, DriverError>,
) -> Result<T> {
    let (_restore, _relaxed) = (Restore::new()?, Relaxed::new()?);
    context.bind_to_thread()?;
    Ok(call()?)
}
