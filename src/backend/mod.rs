//! Runs plans on a GPU, through cudarc.

mod access;
pub mod driver;
mod loader;
mod pool;

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

pub use access::Access;
use cudarc::driver::sys::{self, CUtensorMap};
use cudarc::driver::{CudaStream, DriverError, result};
use loader::Functions;
use pool::{Allocation, Pool};

use crate::Result;
use crate::module::Image;
use crate::plan::{Arguments, Launch, Plan, Step, TensorMap};

pub struct Cuda {
    functions: Functions,
    /// A card without pools can still run every call that needs no workspace or is given one.
    pool: std::result::Result<Pool, DriverError>,
    pub stream: Arc<CudaStream>,
}

impl Cuda {
    pub fn new(stream: Arc<CudaStream>) -> Result<Self> {
        stream.context().bind_to_thread()?;
        Ok(Self { functions: Functions::default(), pool: Pool::new(stream.context()), stream })
    }

    pub fn allocate(&self, bytes: u64) -> Result<Allocation<'_>> {
        let pool = self.pool.as_ref().map_err(|error| *error)?;
        Ok(pool.allocate(bytes, &self.stream)?)
    }

    /// Puts the plan on the stream. Only its last step writes the output.
    ///
    /// # Safety
    /// The matrices and the workspace that the plan was made for must stay valid until it has run,
    /// and the context must be current.
    pub unsafe fn run(&self, plan: &Plan) -> Result<()> {
        for step in &plan.steps {
            match *step {
                Step::Zero { address, bytes } => {
                    // SAFETY: the bytes lie within the workspace, which the caller vouches for.
                    unsafe {
                        result::memset_d8_async(address, 0, bytes as usize, self.stream.cu_stream())
                    }?
                }
                Step::Launch(Launch { image, entry, blocks, ref arguments }) => {
                    let maps;
                    let pointers: &mut [_] = match arguments {
                        Arguments::Gemm(params) => &mut [argument(params)],
                        Arguments::Pack(params) => &mut [argument(params)],
                        Arguments::Tma(params, [a, b]) => {
                            maps = [encode(a)?, encode(b)?];
                            &mut [argument(params), argument(&maps[0]), argument(&maps[1])]
                        }
                    };
                    // SAFETY: the planner pairs each entry point with its own arguments and grid,
                    // and the caller vouches for the addresses.
                    unsafe { self.launch(image, entry, blocks, pointers) }?;
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// `arguments` must be those that the entry point takes, the memory that they name must cover
    /// what `blocks` blocks touch until they have run, and the context must be current.
    pub unsafe fn launch(
        &self,
        image: &'static Image,
        entry: &'static str,
        blocks: u32,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let function = self.functions.get(image, entry)?;
        let (grid, block) = ((blocks, 1, 1), (image.geometry.threads, 1, 1));
        let (shared, stream) = (image.geometry.shared_bytes, self.stream.cu_stream());
        // SAFETY: the geometry is the kernel's own, and the caller vouches for the rest.
        Ok(unsafe { result::launch_kernel(function, grid, block, shared, stream, arguments) }?)
    }
}

/// A kernel argument in the form that a launch takes. The driver only reads through it.
pub fn argument<T>(value: &T) -> *mut c_void {
    ptr::from_ref(value).cast_mut().cast()
}

fn encode(map: &TensorMap) -> Result<CUtensorMap> {
    // The driver lists dimensions from the contiguous one outwards.
    let (sides, box_sides) = ([map.cols, map.rows], [map.box_cols, map.box_rows]);
    let every_element = [1, 1];
    let mut encoded = CUtensorMap { opaque: [0; 16] };
    // SAFETY: each array has the length that a map of rank 2 calls for. The address is not read.
    unsafe {
        sys::cuTensorMapEncodeTiled(
            &mut encoded,
            sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
            2,
            map.address as *mut c_void,
            sides.as_ptr(),
            &map.pitch_bytes,
            box_sides.as_ptr(),
            every_element.as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    }
    .result()?;
    Ok(encoded)
}
