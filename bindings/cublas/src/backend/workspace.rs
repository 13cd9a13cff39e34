//! Workspaces, from one pool for each GPU whose size the driver holds to the cap.
//!
//! A call gives its workspace back at once, in stream order. So the driver can hand the pool's memory
//! to the program when that would otherwise run out.
//!
//! A graph with allocation nodes cannot be cloned, nested or instantiated twice, and their memory
//! would be outside the cap. So a captured call takes a block that its graph keeps.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use gemm_ladder::Result;
use gemm_ladder::cudarc::driver::result::{self, stream::StreamKind};
use gemm_ladder::cudarc::driver::sys::{
    self, CUresult::CUDA_ERROR_NOT_READY, CUstream, CUstreamCaptureStatus::*,
};
use gemm_ladder::foreign::{PoolMemory, Relaxed, StreamKey, keep_for_graph, lock, stream_key};

use crate::api::Opaque;

/// A pool grows by so many bytes at a time.
const CHUNK: u64 = 32 << 20;

/// The most that one call may take.
pub fn budget(memory: u64) -> u64 {
    memory - memory % CHUNK
}

static POOLS: Mutex<BTreeMap<usize, &'static Pool>> = Mutex::new(BTreeMap::new());

struct Pool {
    memory: PoolMemory,
    /// By the stream.
    usual: Mutex<BTreeMap<StreamKey, Usual>>,
    kept: Mutex<Vec<Kept>>,
}

/// The driver joins free blocks only once their work is done. So that no call's plan depends on when
/// that is, a stream asks for the same size each time: the largest that it has needed.
#[derive(Clone, Copy, Default, PartialEq)]
struct Usual {
    bytes: u64,
    /// The largest size for which the host has waited.
    waited_for: u64,
}

/// A block of a graph. The calls that one stream adds to it run one after another, and so can share.
struct Kept {
    /// The number of the capture, and the stream.
    user: (u64, StreamKey),
    address: u64,
    bytes: u64,
    /// It ends with the graph, and with the last run of anything that was made of that.
    graph: Weak<()>,
}

pub struct Lease {
    address: u64,
    /// None if a graph keeps the memory.
    freed_on: Option<CUstream>,
}

impl Lease {
    /// The cap must be the same in every call.
    ///
    /// # Safety
    /// The stream must be of this GPU and live, and its context current, for as long as the lease is.
    pub unsafe fn new(gpu: usize, cap: u64, stream: Opaque, bytes: u64) -> Result<Self> {
        let (pool, stream) = (Pool::of(gpu, cap)?, stream.cast());
        let (mut status, mut capture, mut graph) = (CU_STREAM_CAPTURE_STATUS_NONE, 0, null_mut());
        // SAFETY: the caller vouches for the stream, and each pointer is null or to a live variable.
        unsafe {
            let (nodes, edges, count) = (null_mut(), null_mut(), null_mut());
            let ask = sys::cuStreamGetCaptureInfo_v3;
            ask(stream, &mut status, &mut capture, &mut graph, nodes, edges, count).result()?;
            if status == CU_STREAM_CAPTURE_STATUS_NONE {
                pool.free_unused(stream)?;
                return Ok(Self { address: pool.lend(bytes, stream)?, freed_on: Some(stream) });
            }
            Ok(Self {
                address: pool.keep(bytes, (capture, stream_key(stream)), graph)?,
                freed_on: None,
            })
        }
    }

    pub fn address(&mut self) -> u64 {
        self.address
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(stream) = self.freed_on else { return };
        let _relaxed = Relaxed::new();
        // SAFETY: all the work that uses it is earlier on this stream. This fails only with the context.
        unsafe { sys::cuMemFreeAsync(self.address, stream) };
    }
}

impl Pool {
    fn of(gpu: usize, cap: u64) -> Result<&'static Self> {
        let mut pools = lock(&POOLS);
        let place = match pools.entry(gpu) {
            Entry::Occupied(known) => return Ok(known.get()),
            Entry::Vacant(place) => place,
        };
        let memory = PoolMemory::new(gpu as i32, cap as usize)?;
        // One stream must never wait for another, whose work may in turn wait for the host.
        let waits = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
        // SAFETY: the pool is live, and this attribute is an int.
        unsafe {
            sys::cuMemPoolSetAttribute(memory.handle(), waits, (&mut 0_i32 as *mut i32).cast())
        }
        .result()?;
        Ok(place.insert(Box::leak(Box::new(Self {
            memory,
            usual: Mutex::default(),
            kept: Mutex::default(),
        }))))
    }

    /// # Safety
    /// The stream must be live, and not capturing.
    unsafe fn allocate(&self, bytes: u64, stream: CUstream) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the pool is live, and the caller vouches for the stream.
        unsafe {
            sys::cuMemAllocFromPoolAsync(&mut address, bytes as usize, self.memory.handle(), stream)
        }
        .result()?;
        Ok(address)
    }

    /// # Safety
    /// As for [`allocate`](Self::allocate).
    unsafe fn lend(&self, needed: u64, stream: CUstream) -> Result<u64> {
        let before = lock(&self.usual).get(&stream_key(stream)).copied().unwrap_or_default();
        let mut after = Usual { bytes: needed.next_multiple_of(CHUNK).max(before.bytes), ..before };
        // SAFETY: the caller vouches for the stream.
        let address = unsafe {
            self.allocate(after.bytes, stream).or_else(|error| {
                if needed <= before.bytes {
                    // Other streams, a graph or the program have taken the room.
                    after.bytes = needed.next_multiple_of(CHUNK);
                } else if before.bytes > 0 && after.bytes > before.waited_for {
                    // The stream's own smaller block may be in the way.
                    after.waited_for = after.bytes;
                    wait_for(stream)?;
                } else {
                    return Err(error);
                }
                self.allocate(after.bytes, stream)
            })
        };
        after.bytes = if address.is_ok() { after.bytes } else { before.bytes };
        if after != before {
            lock(&self.usual).insert(stream_key(stream), after);
        }
        address
    }

    /// The blocks of graphs that are gone.
    ///
    /// # Safety
    /// As for [`allocate`](Self::allocate).
    unsafe fn free_unused(&self, stream: CUstream) -> Result<()> {
        for block in lock(&self.kept).extract_if(.., |block| block.graph.strong_count() == 0) {
            // SAFETY: nothing uses it any more.
            unsafe { result::free_async(block.address, stream) }?;
        }
        Ok(())
    }

    /// # Safety
    /// The graph must be live, and a context of this GPU current.
    unsafe fn keep(&self, bytes: u64, user: (u64, StreamKey), graph: sys::CUgraph) -> Result<u64> {
        let fits = |block: &&Kept| block.user == user && block.bytes >= bytes;
        if let Some(block) = lock(&self.kept).iter().find(fits) {
            return Ok(block.address);
        }
        // Once an idle stream has been waited for, what it allocated is valid on any other.
        let (aside, life) = (result::stream::create(StreamKind::NonBlocking)?, Arc::new(()));
        // SAFETY: that stream is live until it is destroyed here, and the caller vouches for the graph.
        unsafe {
            let allocated = self.free_unused(aside).and_then(|()| self.allocate(bytes, aside));
            if let Ok(address) = allocated {
                lock(&self.kept).push(Kept { user, address, bytes, graph: Arc::downgrade(&life) });
            }
            result::stream::synchronize(aside).and(result::stream::destroy(aside))?;
            let address = allocated?;
            keep_for_graph(graph, life)?;
            Ok(address)
        }
    }
}

/// For so long at most, since the stream may in turn be waiting for this thread.
///
/// # Safety
/// The stream must be live, and not capturing.
unsafe fn wait_for(stream: CUstream) -> Result<()> {
    const PATIENCE: Duration = Duration::from_secs(2);
    let start = Instant::now();
    // SAFETY: the caller vouches for the stream.
    while unsafe { sys::cuStreamQuery(stream) } == CUDA_ERROR_NOT_READY {
        if start.elapsed() > PATIENCE {
            return Ok(());
        }
        thread::sleep(Duration::from_micros(100));
    }
    // SAFETY: as above. The stream is idle, and this tells the pool so.
    Ok(unsafe { result::stream::synchronize(stream) }?)
}
