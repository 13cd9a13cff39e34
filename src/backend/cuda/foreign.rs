//! CUDA contexts that the caller's program owns, or shares through the CUDA runtime.

use std::ptr;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{self, CUcontext};
use cudarc::driver::{CudaContext, result};

use super::driver;
use super::loader::lock;
use crate::Result;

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
    let is_wanted = |own: &&Arc<CudaContext>| {
        own.ordinal() == device as usize
            && if is_primary { own.is_primary() } else { own.cu_ctx() == current.0 }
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
