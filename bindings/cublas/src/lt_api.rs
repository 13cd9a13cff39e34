//! The functions of cuBLASLt that tell whether a call is valid, beside those for its descriptors.

use std::ffi::c_int;
use std::ptr;

use gemm_ladder_run::call::data_type::R_32F;

use crate::api::{Opaque, SUCCESS, Status, compute, function};
use crate::descriptors::{Kind, Layout, Matmul, Reader};
use crate::objects::Object;

/// `cublasLtMatmulAlgo_t`.
pub type Algorithm = [u64; 8];

/// `cublasLtMatmulHeuristicResult_t`.
#[derive(Default)]
#[repr(C)]
struct Heuristic {
    algorithm: Algorithm,
    workspace_bytes: usize,
    rest: [i32; 6],
}

/// Both of the last two start with the handle, and the descriptors of the product, A, B, C and D.
#[rustfmt::skip]
pub struct LtApi {
    pub of_matmul: Reader<Matmul, 9>,
    pub of_layout: Reader<Layout, 8>,
    create_preference: unsafe extern "C" fn(*mut Opaque) -> Status,
    set_preference: unsafe extern "C" fn(Opaque, c_int, *const usize, usize) -> Status,
    destroy_preference: unsafe extern "C" fn(Opaque) -> Status,
    check: unsafe extern "C" fn(Opaque, Opaque, Opaque, Opaque, Opaque, Opaque, &Algorithm, &mut Heuristic) -> Status,
    search: unsafe extern "C" fn(Opaque, Opaque, Opaque, Opaque, Opaque, Opaque, Opaque, c_int, &mut Heuristic, &mut c_int) -> Status,
}

impl LtApi {
    pub fn of(cublas: &Object) -> Option<Self> {
        // SAFETY: these are the signatures in both releases.
        unsafe {
            let matmul: unsafe extern "C" fn(*mut Opaque, c_int, c_int) -> Status =
                function(cublas, c"cublasLtMatmulDescCreate")?;
            let layout: unsafe extern "C" fn(*mut Opaque, c_int, u64, u64, i64) -> Status =
                function(cublas, c"cublasLtMatrixLayoutCreate")?;
            let matmul = Kind {
                create: &|new| matmul(new, compute::F32, R_32F),
                get: function(cublas, c"cublasLtMatmulDescGetAttribute")?,
                set: function(cublas, c"cublasLtMatmulDescSetAttribute")?,
                destroy: function(cublas, c"cublasLtMatmulDescDestroy")?,
            };
            let layout = Kind {
                create: &|new| layout(new, R_32F, 1, 1, 1),
                get: function(cublas, c"cublasLtMatrixLayoutGetAttribute")?,
                set: function(cublas, c"cublasLtMatrixLayoutSetAttribute")?,
                destroy: function(cublas, c"cublasLtMatrixLayoutDestroy")?,
            };
            Some(Self {
                of_matmul: Reader::new(&matmul)?,
                of_layout: Reader::new(&layout)?,
                create_preference: function(cublas, c"cublasLtMatmulPreferenceCreate")?,
                set_preference: function(cublas, c"cublasLtMatmulPreferenceSetAttribute")?,
                destroy_preference: function(cublas, c"cublasLtMatmulPreferenceDestroy")?,
                check: function(cublas, c"cublasLtMatmulAlgoCheck")?,
                search: function(cublas, c"cublasLtMatmulAlgoGetHeuristic")?,
            })
        }
    }

    /// Whether cuBLASLt could compute it in such a workspace: with this algorithm, or else with any.
    ///
    /// # Safety
    /// The handle and the descriptors must be live.
    pub unsafe fn accepts(
        &self,
        [handle, matmul]: [Opaque; 2],
        [a, b, c, d]: [Opaque; 4],
        algorithm: Option<Algorithm>,
        workspace_bytes: usize,
    ) -> bool {
        const MAX_WORKSPACE_BYTES: c_int = 1;
        let (mut found, mut count, mut preference) = (Heuristic::default(), 0, ptr::null_mut());
        // SAFETY: the caller vouches for its arguments, and the preference is live until it is destroyed.
        unsafe {
            if let Some(algorithm) = algorithm {
                return (self.check)(handle, matmul, a, b, c, d, &algorithm, &mut found) == SUCCESS
                    && found.workspace_bytes <= workspace_bytes;
            } else if (self.create_preference)(&mut preference) == SUCCESS {
                (self.set_preference)(
                    preference,
                    MAX_WORKSPACE_BYTES,
                    &workspace_bytes,
                    size_of::<usize>(),
                );
                (self.search)(handle, matmul, a, b, c, d, preference, 1, &mut found, &mut count);
                (self.destroy_preference)(preference);
            }
        }
        count > 0
    }
}
