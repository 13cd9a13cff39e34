//! The backend of a GPU.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::CUlaunchAttributeID::*;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DriverError, result, sys};

use super::capture::Relaxed;
use super::loader::Functions;
use super::pool::Pool;
use super::replay::{Encoder, Replays};
use super::tensor_map;
use crate::Result;
use crate::backend::{Allocation, Backend, EncodedMap, Location, Region, Step, TensorMap};
use crate::module::{Entry, Fatbins, Geometry, Image};

pub struct Cuda {
    functions: Arc<Functions>,
    /// A card without pools can still run every call that needs no workspace or is given one.
    pool: std::result::Result<Pool, DriverError>,
    stream: Arc<CudaStream>,
    replays: Option<Arc<Replays>>,
}

struct Kept {
    address: u64,
    memory: Option<CudaSlice<u8>>,
}

impl Drop for Kept {
    fn drop(&mut self) {
        let _relaxed = Relaxed::new();
        self.memory = None;
    }
}

impl Allocation for Kept {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Cuda {
    pub fn new(stream: Arc<CudaStream>, fatbins: &'static Fatbins) -> Result<Self> {
        stream.context().bind_to_thread()?;
        let functions = Arc::new(Functions::new(fatbins));
        Ok(Self { functions, pool: Pool::new(stream.clone()), stream, replays: None })
    }

    /// The same kernels and pool on another stream of the context. Dropping it leaves that alone.
    pub fn on_lent(&self, stream: Arc<CudaStream>, replays: Option<Arc<Replays>>) -> Self {
        let pool = self.pool.as_ref().map(|pool| pool.on_lent(stream.clone()));
        Self {
            functions: self.functions.clone(),
            pool: pool.map_err(|error| *error),
            stream,
            replays,
        }
    }
}

impl Backend for Cuda {
    fn stream(&self) -> Option<&CudaStream> {
        Some(&self.stream)
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Allocation + '_>> {
        let pool = self.pool.as_ref().map_err(|error| *error)?;
        Ok(Box::new(pool.allocate(bytes)?))
    }

    fn keep(&self, bytes: u64) -> Result<Box<dyn Allocation + Send + Sync>> {
        let _relaxed = Relaxed::new()?;
        // SAFETY: the bytes are never seen but through their address.
        let memory = unsafe { self.stream.alloc::<u8>(bytes.max(1) as usize) }?;
        let address = memory.device_ptr(&self.stream).0;
        Ok(Box::new(Kept { address, memory: Some(memory) }))
    }

    unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.stream.context().bind_to_thread()?;
        let _relaxed = Relaxed::new()?;
        // SAFETY: the caller vouches for the address, and the copy ends before the borrow does.
        unsafe { result::memcpy_htod_async(address, bytes, self.stream.cu_stream()) }?;
        Ok(self.stream.synchronize()?)
    }

    unsafe fn download(&self, bytes: &mut [u8], address: u64) -> Result<()> {
        self.stream.context().bind_to_thread()?;
        let _relaxed = Relaxed::new()?;
        // SAFETY: as for an upload.
        unsafe { result::memcpy_dtoh_async(bytes, address, self.stream.cu_stream()) }?;
        Ok(self.stream.synchronize()?)
    }

    unsafe fn copy(&self, to: Location, from: Location, bytes: u64) -> Result<()> {
        let context =
            |backend: &dyn Backend| backend.stream().unwrap_or(&self.stream).context().cu_ctx();
        let (here, there) = (context(to.0), context(from.0));
        let (bytes, stream) = (bytes as usize, self.stream.cu_stream());
        // SAFETY: the caller vouches for the bytes, and each backend keeps its context alive.
        Ok(unsafe {
            match here == there {
                true => result::memcpy_dtod_async(to.1, from.1, bytes, stream),
                false => result::memcpy_peer_async(here, to.1, there, from.1, bytes, stream),
            }
        }?)
    }

    fn load(&self, image: &'static Image, entry: &'static Entry) -> Result<()> {
        self.functions.get(image, entry).map(drop)
    }

    unsafe fn zero(&self, address: u64, bytes: u64) -> Result<()> {
        // SAFETY: the caller vouches for the bytes.
        Ok(unsafe { result::memset_d8_async(address, 0, bytes as usize, self.stream.cu_stream()) }?)
    }

    unsafe fn launch(
        &self,
        image: &'static Image,
        entry: &'static Entry,
        grid: [u32; 3],
        arguments: &mut [*mut c_void],
        _: &[Region],
    ) -> Result<()> {
        let function = self.functions.get(image, entry)?;
        let Geometry { block, shared_bytes, cluster, uses_pdl, .. } = image.geometry;
        // SAFETY: zeros make valid attributes.
        let [mut clusters, mut pdl]: [sys::CUlaunchAttribute; 2] = unsafe { std::mem::zeroed() };
        clusters.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        clusters.value.clusterDim.x = cluster;
        (clusters.value.clusterDim.y, clusters.value.clusterDim.z) = (1, 1);
        pdl.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        pdl.value.programmaticStreamSerializationAllowed = 1;
        let attributes = &mut [clusters, pdl][usize::from(cluster == 1)..1 + uses_pdl as usize];
        let config = sys::CUlaunchConfig {
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: block[0],
            blockDimY: block[1],
            blockDimZ: block[2],
            sharedMemBytes: shared_bytes,
            hStream: self.stream.cu_stream(),
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        };
        let arguments = arguments.as_mut_ptr();
        // SAFETY: the geometry is the kernel's own, and the caller vouches for the rest.
        Ok(unsafe { sys::cuLaunchKernelEx(&config, function, arguments, ptr::null_mut()) }
            .result()?)
    }

    unsafe fn replay(&self, steps: &[Step]) -> Result<bool> {
        let Some(replays) = &self.replays else { return Ok(false) };
        let encoder = Encoder { backend: self, functions: &self.functions };
        // SAFETY: the caller vouches for the steps.
        unsafe { replays.start(&self.stream, steps, encoder) }
    }

    fn encode(&self, map: &TensorMap) -> Result<EncodedMap> {
        tensor_map::encode(map)
    }
}
