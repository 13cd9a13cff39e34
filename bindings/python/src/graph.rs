//! Ties the life of a Python object to that of a CUDA graph.

use std::ffi::c_void;
use std::ptr::null_mut;

use gemm_ladder::cudarc::driver::DriverError;
use gemm_ladder::cudarc::driver::sys::{self, CUstreamCaptureStatus::*};
use pyo3::prelude::*;

/// Has the graph that `stream` is capturing, and all that is made of it, hold on to `object`.
///
/// # Safety
/// `stream` must be a live `CUstream`.
pub unsafe fn keep(stream: usize, object: Py<PyAny>) -> Result<(), DriverError> {
    let (mut status, mut graph, mut holder) =
        (CU_STREAM_CAPTURE_STATUS_NONE, null_mut(), null_mut());
    // SAFETY: the caller vouches for the stream, and each pointer is null or to a live variable. The
    // graph takes over the one reference to the holder, whose end drops the box.
    unsafe {
        let (id, nodes, edges, count) = (null_mut(), null_mut(), null_mut(), null_mut());
        let ask = sys::cuStreamGetCaptureInfo_v3;
        ask(stream as _, &mut status, id, &mut graph, nodes, edges, count).result()?;
        if status != CU_STREAM_CAPTURE_STATUS_ACTIVE {
            return Ok(());
        }
        let no_sync = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
        let boxed = Box::into_raw(Box::new(object)).cast();
        sys::cuUserObjectCreate(&mut holder, boxed, Some(release), 1, no_sync).result()?;
        let moves = sys::CUuserObjectRetain_flags::CU_GRAPH_USER_OBJECT_MOVE as u32;
        sys::cuGraphRetainUserObject(graph, holder, 1, moves).result()
    }
}

/// The driver calls it on a thread of its own, which may call neither CUDA nor Python. PyO3 then puts
/// off the release until this module is next entered.
unsafe extern "C" fn release(boxed: *mut c_void) {
    // SAFETY: `keep` made it, and the driver calls this once.
    drop(unsafe { Box::from_raw(boxed.cast::<Py<PyAny>>()) });
}
