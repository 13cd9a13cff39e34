//! The program's contexts and streams.

use std::ptr;
use std::sync::Arc;

use gemm_ladder::Result;
use gemm_ladder::cudarc::driver::sys::CUmemorytype::{CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_UNIFIED};
use gemm_ladder::cudarc::driver::{result, sys};
use gemm_ladder::foreign::{Device, FATBINS, Relaxed};

use crate::api::Opaque;
use crate::lines::{Lines, Transfer};

/// # Safety
/// The stream must be a default one, or live.
pub unsafe fn device(gpu: usize, stream: Opaque) -> Result<Arc<Device>> {
    // SAFETY: the caller vouches for the stream.
    unsafe { Device::of_stream(gpu, stream, &FATBINS) }
}

/// # Safety
/// As for [`device`], and its context must be current.
pub unsafe fn is_capturing(stream: Opaque) -> Result<bool> {
    // SAFETY: the caller vouches for the stream.
    let status = unsafe { result::stream::is_capturing(stream.cast()) }?;
    Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// Returns when the stream has done the copy.
///
/// # Safety
/// As for [`is_capturing`]. The lines must be the program's memory, and the host's side must have their size.
pub unsafe fn copy(lines: Lines, transfer: Transfer, stream: Opaque) -> Result<()> {
    let Lines { address, count, length, pitch } = lines;
    let there = (CU_MEMORYTYPE_UNIFIED, ptr::null_mut(), address, pitch);
    let here = |bytes: *mut u8| (CU_MEMORYTYPE_HOST, bytes.cast(), 0, length);
    let (from, to) = match transfer {
        Transfer::Into(bytes) => (there, here(bytes.as_mut_ptr())),
        Transfer::From(bytes) => (here(bytes.as_ptr().cast_mut()), there),
    };
    let _relaxed = Relaxed::new()?;
    // SAFETY: no arrays are named, the caller vouches for both sides, and the copy ends before the borrow.
    unsafe {
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: from.0,
            srcHost: from.1,
            srcDevice: from.2,
            srcArray: ptr::null_mut(),
            srcPitch: from.3,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: to.0,
            dstHost: to.1,
            dstDevice: to.2,
            dstArray: ptr::null_mut(),
            dstPitch: to.3,
            WidthInBytes: length,
            Height: count,
        };
        sys::cuMemcpy2DAsync_v2(&copy, stream.cast()).result()?;
        Ok(result::stream::synchronize(stream.cast())?)
    }
}
