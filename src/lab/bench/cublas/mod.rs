//! The baseline: plain cuBLAS and cuBLASLt's best guesses, with sums in f32. TF32 is off, but in
//! the baseline for that precision.

mod library;

use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t::{
    CUBLASLT_MATMUL_DESC_TRANSA, CUBLASLT_MATMUL_DESC_TRANSB,
};
use cudarc::cublaslt::sys::cublasLtMatmulPreferenceAttributes_t::{
    CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
};
use cudarc::cublaslt::sys::{
    cublasComputeType_t, cublasLtMatmulAlgo_t, cublasLtMatmulHeuristicResult_t, cublasStatus_t,
    cudaDataType,
};
use cudarc::driver::CudaStream;
pub use library::Library;
use library::Opaque;
#[cfg(feature = "cli")]
pub use library::WHEEL_MAJOR;

use super::baseline_name;
use super::gpu::Gpu;
use crate::Precision;
use crate::lab::buffer::Buffer;
use crate::lab::check::Trial;
use crate::lab::types::{Dtype, Types};
use crate::lab::{Failure, Result};
use crate::matrix::{Extent, Order};

const WORKSPACE_BYTES: usize = 64 << 20;
const HEURISTICS: usize = 8;
const NOT_SUPPORTED: c_int = cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED as c_int;
const SUMS_IN_F32: c_int = cublasComputeType_t::CUBLAS_COMPUTE_32F as c_int;

/// These turn TF32 on: as a math mode, and as cuBLASLt's type of arithmetic.
const TF32_TENSOR_OP_MATH: c_int = 3;
const INPUTS_IN_TF32: c_int = cublasComputeType_t::CUBLAS_COMPUTE_32F_FAST_TF32 as c_int;

/// Left alone, cuBLAS may split k and add up the parts in the output's 16 bits. These forbid that:
/// as a math mode, and as cuBLASLt's one way of adding them up.
const DISALLOW_REDUCED_PRECISION_REDUCTION: c_int = 16;
const REDUCTION_IN_COMPUTE_TYPE: u32 = 2;

/// One way in which cuBLAS can compute a product.
#[derive(Clone, Copy)]
pub enum Method {
    Plain,
    /// With its place among the heuristics.
    Lt(usize, cublasLtMatmulAlgo_t),
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "cublas",
            Self::Lt(..) => "cublasLt",
        }
    }

    pub fn heuristic(self) -> Option<usize> {
        if let Self::Lt(place, _) = self { Some(place) } else { None }
    }
}

/// A handle or a descriptor, with the function that destroys it.
struct Owned(Opaque, unsafe extern "C" fn(Opaque) -> c_int);

impl Owned {
    fn new(
        destroy: unsafe extern "C" fn(Opaque) -> c_int,
        create: impl FnOnce(*mut Opaque) -> c_int,
    ) -> Result<Self> {
        let mut object = ptr::null_mut();
        succeeded(create(&mut object))?;
        Ok(Self(object, destroy))
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the object is live, and this is its one owner.
        unsafe { self.1(self.0) };
    }
}

/// cuBLAS, set up for the problem of one trial, whose C must be row-major.
///
/// cuBLAS is column-major, so it is asked for Cᵀ = Bᵀ·Aᵀ: B is its first operand.
pub struct Baseline<'a> {
    library: &'a Library,
    /// cuBLASLt accepts a cuBLAS handle as its own.
    handle: Owned,
    operation: Owned,
    /// Of A, B and C, as are the extents.
    layouts: [Owned; 3],
    extents: [Extent; 3],
    types: Types,
    pub precision: Precision,
    workspace: Buffer<u8>,
    stream: Arc<CudaStream>,
}

impl<'a> Baseline<'a> {
    /// `precision` is `Ieee` or `Tf32`.
    pub fn new(
        library: &'a Library,
        gpu: &Gpu,
        trial: &Trial,
        precision: Precision,
    ) -> Result<Self> {
        let (mode, arithmetic) = match precision {
            Precision::Tf32 => (TF32_TENSOR_OP_MATH, INPUTS_IN_TF32),
            _ if trial.case.types.output.is_half() => {
                (DISALLOW_REDUCED_PRECISION_REDUCTION, SUMS_IN_F32)
            }
            _ => (0, SUMS_IN_F32),
        };
        let (stream, extents, types) = (gpu.stream().clone(), trial.extents, trial.case.types);
        let workspace = Buffer::zeros(&gpu.device, WORKSPACE_BYTES)?;
        // SAFETY: each object is made before it is used, each attribute has its documented size,
        // and the workspace and the stream outlive the handle.
        unsafe {
            let handle =
                Owned::new(library.cublasDestroy_v2, |out| (library.cublasCreate_v2)(out))?;
            succeeded((library.cublasSetStream_v2)(handle.0, stream.cu_stream().cast()))?;
            let address = workspace.address();
            succeeded((library.cublasSetWorkspace_v2)(handle.0, address, WORKSPACE_BYTES))?;
            succeeded((library.cublasSetMathMode)(handle.0, mode))?;

            let operation = Owned::new(library.cublasLtMatmulDescDestroy, |out| {
                (library.cublasLtMatmulDescCreate)(out, arithmetic, code(Dtype::F32))
            })?;
            for (attribute, extent) in [
                (CUBLASLT_MATMUL_DESC_TRANSA, extents[1]),
                (CUBLASLT_MATMUL_DESC_TRANSB, extents[0]),
            ] {
                let value = transposition(extent);
                let set = library.cublasLtMatmulDescSetAttribute;
                succeeded(set(
                    operation.0,
                    attribute as c_int,
                    (&raw const value).cast(),
                    size_of_val(&value),
                ))?;
            }
            let [a, b, c] = [0, 1, 2].map(|i| {
                let (extent, dtype) = (extents[i], types.each()[i]);
                let ((lines, length), create) =
                    (extent.lines(), library.cublasLtMatrixLayoutCreate);
                Owned::new(library.cublasLtMatrixLayoutDestroy, |out| {
                    create(out, code(dtype), length as u64, lines as u64, extent.ld as i64)
                })
            });
            Ok(Self {
                library,
                handle,
                operation,
                layouts: [a?, b?, c?],
                extents,
                types,
                precision,
                workspace,
                stream,
            })
        }
    }

    /// Among the entrants.
    pub fn name(&self) -> &'static str {
        baseline_name(self.precision)
    }

    /// The algorithms that cuBLASLt expects to be fastest.
    pub fn heuristics(&self) -> Result<Vec<Method>> {
        let (library, [a, b, c]) = (self.library, self.layouts.each_ref().map(|layout| layout.0));
        // SAFETY: the objects are live, each attribute has its size, zero is a valid value for
        // every field of a result, and there is room for as many results as are asked for.
        unsafe {
            let preference = Owned::new(library.cublasLtMatmulPreferenceDestroy, |out| {
                (library.cublasLtMatmulPreferenceCreate)(out)
            })?;
            let (attribute, bytes) =
                (CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES as c_int, WORKSPACE_BYTES as u64);
            let set = library.cublasLtMatmulPreferenceSetAttribute;
            succeeded(set(
                preference.0,
                attribute,
                (&raw const bytes).cast(),
                size_of_val(&bytes),
            ))?;

            if self.types.output.is_half() {
                let (attribute, mask) = (
                    CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK as c_int,
                    REDUCTION_IN_COMPUTE_TYPE,
                );
                succeeded(set(
                    preference.0,
                    attribute,
                    (&raw const mask).cast(),
                    size_of_val(&mask),
                ))?;
            }

            let mut found: [cublasLtMatmulHeuristicResult_t; HEURISTICS] = std::mem::zeroed();
            let (ask, mut count) = (library.cublasLtMatmulAlgoGetHeuristic, 0);
            let status = ask(
                self.handle.0,
                self.operation.0,
                b,
                a,
                c,
                c,
                preference.0,
                HEURISTICS as c_int,
                found.as_mut_ptr(),
                &mut count,
            );
            // Any other failure would leave a weaker baseline unnoticed.
            if status != NOT_SUPPORTED {
                succeeded(status)?;
            }
            Ok(found
                .iter()
                .take(count as usize)
                .filter(|result| result.state as c_int == 0)
                .enumerate()
                .map(|(place, result)| Method::Lt(place, result.algo))
                .collect())
        }
    }

    pub fn launch(&self, method: Method, trial: &mut Trial) -> Result<()> {
        if (trial.extents, trial.case.types) != (self.extents, self.types) {
            return Err(Failure::Run("the baseline was set up for another problem".into()));
        }
        trial.arithmetic = self.precision;
        let [a, b, c] = [0, 1, 2].map(|i| {
            trial.buffers[i].address()
                + self.extents[i].offset as u64 * self.types.each()[i].bytes()
        });
        let (alpha, beta, handle) =
            (&(trial.case.alpha as f32), &(trial.case.beta as f32), self.handle.0);
        succeeded(match method {
            Method::Plain => {
                let [op_a, op_b, _] = self.extents.map(transposition);
                let [lda, ldb, ldc] = self.extents.map(|extent| extent.ld as c_int);
                let shape = trial.case.shape;
                let [m, n, k] = [shape.m, shape.n, shape.k].map(|side| side as c_int);
                // SAFETY: the buffers hold matrices of these extents, and are freed in stream
                // order.
                unsafe {
                    if self.types == Types::F32 {
                        (self.library.cublasSgemm_v2)(
                            handle, op_b, op_a, n, m, k, alpha, b, ldb, a, lda, beta, c, ldc,
                        )
                    } else {
                        let ([_, input, output], any_algorithm) = (self.types.each().map(code), -1);
                        (self.library.cublasGemmEx)(
                            handle,
                            op_b,
                            op_a,
                            n,
                            m,
                            k,
                            alpha,
                            b,
                            input,
                            ldb,
                            a,
                            input,
                            lda,
                            beta,
                            c,
                            output,
                            ldc,
                            SUMS_IN_F32,
                            any_algorithm,
                        )
                    }
                }
            }
            Method::Lt(_, algorithm) => {
                let [of_a, of_b, of_c] = self.layouts.each_ref().map(|layout| layout.0);
                let (workspace, stream) =
                    (self.workspace.address(), self.stream.cu_stream().cast());
                let (matmul, operation) = (self.library.cublasLtMatmul, self.operation.0);
                // SAFETY: as above, and the algorithm was chosen for this much workspace.
                unsafe {
                    matmul(
                        handle,
                        operation,
                        alpha,
                        b,
                        of_b,
                        a,
                        of_a,
                        beta,
                        c,
                        of_c,
                        c,
                        of_c,
                        &algorithm,
                        workspace,
                        WORKSPACE_BYTES,
                        stream,
                    )
                }
            }
        })
    }
}

fn code(dtype: Dtype) -> c_int {
    (match dtype {
        Dtype::F32 => cudaDataType::CUDA_R_32F,
        Dtype::F16 => cudaDataType::CUDA_R_16F,
        Dtype::Bf16 => cudaDataType::CUDA_R_16BF,
        Dtype::F64 => cudaDataType::CUDA_R_64F,
    }) as c_int
}

/// `CUBLAS_OP_N` or `CUBLAS_OP_T`. To cuBLAS a row-major matrix already is its transpose.
fn transposition(extent: Extent) -> c_int {
    (extent.order == Order::ColMajor).into()
}

fn succeeded(status: c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(Failure::Run(format!("cuBLAS failed with status {status}"))),
    }
}
