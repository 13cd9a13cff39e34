//! Ties the life of a Python object to that of a CUDA graph.

use std::ptr::null_mut;

use gemm_ladder::cudarc::driver::DriverError;
use gemm_ladder::cudarc::driver::sys::{self, CUstreamCaptureStatus::*};
use gemm_ladder::foreign::keep_for_graph;
use pyo3::prelude::*;

/// Has the graph that `stream` is capturing, and all that is made of it, hold on to `object`. The
/// driver's thread cannot call Python, so PyO3 puts off the release until this module is next entered.
///
/// # Safety
/// `stream` must be a live `CUstream`.
pub unsafe fn keep(stream: usize, object: Py<PyAny>) -> Result<(), DriverError> {
    let (mut status, mut graph) = (CU_STREAM_CAPTURE_STATUS_NONE, null_mut());
    // SAFETY: the caller vouches for the stream, and each pointer is null or to a live variable.
    unsafe {
        let (id, nodes, edges, count) = (null_mut(), null_mut(), null_mut(), null_mut());
        let ask = sys::cuStreamGetCaptureInfo_v3;
        ask(stream as _, &mut status, id, &mut graph, nodes, edges, count).result()?;
        if status != CU_STREAM_CAPTURE_STATUS_ACTIVE {
            return Ok(());
        }
        keep_for_graph(graph, object)
    }
}
