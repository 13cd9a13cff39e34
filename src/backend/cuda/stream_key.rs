//! Tells streams apart. A stream that is capturing would refuse to tell its id.

use std::ptr;

use cudarc::driver::sys::CUstream;

/// The handle, and for CUDA's per-thread stream the thread.
pub type StreamKey = [usize; 2];

/// For the thread that calls it.
pub fn stream_key(stream: CUstream) -> StreamKey {
    const PER_THREAD: usize = 2;
    thread_local!(static THIS_THREAD: u8 = const { 0 });
    let thread = || THIS_THREAD.with(|place| ptr::from_ref(place).addr());
    [stream.addr(), if stream.addr() == PER_THREAD { thread() } else { 0 }]
}
