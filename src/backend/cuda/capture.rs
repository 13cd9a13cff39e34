//! Keeps the library's calls from breaking a graph's capture, and what a graph uses alive.
//!
//! While any thread captures in global mode, CUDA forbids every thread to allocate, free or wait, and
//! fails the capture if one does. Only a thread in relaxed mode is exempt. That is safe here, since what
//! a captured call allocates is part of its graph.

use std::ffi::c_void;

use cudarc::driver::DriverError;
use cudarc::driver::sys::{self, CUstreamCaptureMode};

/// This thread is in relaxed mode while it lives.
#[doc(hidden)]
pub struct Relaxed(CUstreamCaptureMode);

impl Relaxed {
    pub fn new() -> Result<Self, DriverError> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a live mode.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result()?;
        Ok(Self(mode))
    }
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        // SAFETY: the pointer is to a live mode.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut self.0) };
    }
}

/// Has `graph`, and all that is made of it, hold on to `value`. The driver drops that on a thread of
/// its own, which may not call CUDA.
///
/// # Safety
/// The graph must be live.
pub unsafe fn keep_for_graph<T: Send>(graph: sys::CUgraph, value: T) -> Result<(), DriverError> {
    unsafe extern "C" fn release<T>(boxed: *mut c_void) {
        // SAFETY: it is the box below, and the driver calls this once.
        drop(unsafe { Box::from_raw(boxed.cast::<T>()) });
    }
    let (mut holder, boxed) = (std::ptr::null_mut(), Box::into_raw(Box::new(value)).cast());
    let no_sync = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
    let moves = sys::CUuserObjectRetain_flags::CU_GRAPH_USER_OBJECT_MOVE as u32;
    // SAFETY: the caller vouches for the graph, which takes over the one reference to the holder.
    unsafe {
        sys::cuUserObjectCreate(&mut holder, boxed, Some(release::<T>), 1, no_sync).result()?;
        sys::cuGraphRetainUserObject(graph, holder, 1, moves).result()
    }
}
