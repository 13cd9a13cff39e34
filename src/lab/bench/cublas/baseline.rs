//! Sets cuBLAS up for one problem, and asks cuBLASLt for its algorithms.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t::*;
use cudarc::cublaslt::sys::cublasLtMatmulPreferenceAttributes_t::*;
use cudarc::cublaslt::sys::cublasLtMatrixLayoutAttribute_t::*;
use cudarc::cublaslt::sys::{
    cublasComputeType_t, cublasLtEpilogue_t, cublasLtMatmulAlgo_t, cublasLtMatmulHeuristicResult_t,
    cublasStatus_t, cudaDataType,
};
use cudarc::driver::CudaStream;

use super::library::{Library, Opaque};
use crate::lab::bench::gpu::Gpu;
use crate::lab::case::{Case, Dtype, EpilogueSpec, Routine};
use crate::lab::check::Trial;
use crate::lab::device::DeviceArray;
use crate::lab::results::BASELINE;
use crate::lab::{LabError, Result};
use crate::matrix::{Extent, Order};
use crate::{Error, Op, Precision};

pub(super) const WORKSPACE_BYTES: usize = 64 << 20;
const HEURISTICS: usize = 8;
const NOT_SUPPORTED: c_int = cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED as c_int;
const SUMS_IN_F32: c_int = cublasComputeType_t::CUBLAS_COMPUTE_32F as c_int;
const SUMS_IN_F64: c_int = cublasComputeType_t::CUBLAS_COMPUTE_64F as c_int;

/// These turn TF32 on: as a math mode, and as cuBLASLt's type of arithmetic.
const TF32_TENSOR_OP_MATH: c_int = 3;
const INPUTS_IN_TF32: c_int = cublasComputeType_t::CUBLAS_COMPUTE_32F_FAST_TF32 as c_int;

/// Left alone, cuBLAS may split k and add up the parts in the output's 16 bits. These forbid that:
/// as a math mode, and as cuBLASLt's one way of adding them up.
const DISALLOW_REDUCED_PRECISION_REDUCTION: c_int = 16;
const REDUCTION_IN_COMPUTE_TYPE: u32 = 2;

/// `CUBLASLT_NUMERICAL_IMPL_FLAGS_GAUSSIAN`: three real products for a complex one, which is less
/// accurate than four.
const THREE_PRODUCTS: u64 = 1 << 32;

/// One way in which cuBLAS can compute a product.
#[derive(Clone, Copy)]
pub enum Method {
    Plain,
    /// SYMV or HEMV, with sums in any order.
    Atomics,
    /// With its place among the heuristics.
    Lt(usize, cublasLtMatmulAlgo_t),
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain | Self::Atomics => "cublas",
            Self::Lt(..) => "cublasLt",
        }
    }

    pub fn heuristic(self) -> Option<usize> {
        if let Self::Lt(place, _) = self { Some(place) } else { None }
    }
}

/// A handle or a descriptor, with the function that destroys it.
pub(super) struct Owned(pub Opaque, unsafe extern "C" fn(Opaque) -> c_int);

impl Owned {
    fn new(
        destroy: unsafe extern "C" fn(Opaque) -> c_int,
        create: impl FnOnce(*mut Opaque) -> c_int,
    ) -> Result<Self> {
        let mut object = ptr::null_mut();
        succeeded(create(&mut object))?;
        Ok(Self(object, destroy))
    }

    /// # Safety
    /// `set` must be the function for this kind of object, and `T` the attribute's type.
    unsafe fn set<T>(
        &self,
        set: unsafe extern "C" fn(Opaque, c_int, *const c_void, usize) -> c_int,
        attribute: c_int,
        value: T,
    ) -> Result<()> {
        // SAFETY: the object is live, and the caller vouches for the rest.
        succeeded(unsafe { set(self.0, attribute, (&raw const value).cast(), size_of::<T>()) })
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
    pub(super) library: &'a Library,
    /// cuBLASLt accepts a cuBLAS handle as its own.
    pub(super) handle: Owned,
    pub(super) operation: Owned,
    /// Of A, B and C, as are the extents.
    pub(super) layouts: [Owned; 3],
    pub(super) extents: [Extent; 3],
    pub(super) case: Case,
    /// The address that `operation` holds.
    pub(super) bias: Option<u64>,
    pub precision: Precision,
    /// cuBLAS's name for the type of its sums.
    pub(super) arithmetic: c_int,
    pub(super) workspace: DeviceArray,
    pub(super) stream: Arc<CudaStream>,
}

impl<'a> Baseline<'a> {
    /// `precision` is `Ieee` or `Tf32`. It takes the epilogue that the trial has now, and points at the
    /// trial's bias.
    pub fn new(
        library: &'a Library,
        gpu: &Gpu,
        trial: &Trial,
        precision: Precision,
    ) -> Result<Self> {
        require_routine(&trial.case)?;
        let fused = fused_epilogue(trial)?;
        let scalars = trial.case.types.input.accumulator();
        let (mode, arithmetic) = match trial.case.types.output {
            Dtype::F64 | Dtype::C64 => (0, SUMS_IN_F64),
            _ if precision == Precision::Tf32 => (TF32_TENSOR_OP_MATH, INPUTS_IN_TF32),
            Dtype::F16 | Dtype::Bf16 => (DISALLOW_REDUCED_PRECISION_REDUCTION, SUMS_IN_F32),
            Dtype::F32 | Dtype::C32 => (0, SUMS_IN_F32),
        };
        let (stream, extents, types) = (gpu.stream().clone(), trial.extents, trial.case.types);
        let workspace =
            DeviceArray::zeros(&gpu.device, Dtype::F32, WORKSPACE_BYTES / size_of::<f32>())?;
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
                (library.cublasLtMatmulDescCreate)(out, arithmetic, code(scalars))
            })?;
            let [of_a, of_b, _] = transpositions(extents);
            let set = library.cublasLtMatmulDescSetAttribute;
            operation.set(set, CUBLASLT_MATMUL_DESC_TRANSA as c_int, of_b)?;
            operation.set(set, CUBLASLT_MATMUL_DESC_TRANSB as c_int, of_a)?;
            if let Some((epilogue, bias)) = fused {
                operation.set(set, CUBLASLT_MATMUL_DESC_EPILOGUE as c_int, epilogue as u32)?;
                operation.set(set, CUBLASLT_MATMUL_DESC_BIAS_POINTER as c_int, bias)?;
            }
            let [a, b, c] = [0, 1, 2].map(|i| layout(library, extents[i], types.each()[i]));
            let (layouts, case) = ([a?, b?, c?], trial.case);
            Ok(Self {
                library,
                handle,
                operation,
                layouts,
                extents,
                case,
                bias: fused.map(|(_, address)| address),
                precision,
                arithmetic,
                workspace,
                stream,
            })
        }
    }

    /// Whether it has a second form, with atomics, and none of cuBLASLt.
    pub fn is_symmetric(&self) -> bool {
        self.case.routine().is_some_and(|routine| routine.triangle().is_some())
    }

    /// Plain cuBLAS, unless it lacks the epilogue, and then cuBLASLt's heuristics.
    pub fn methods(&self) -> Result<Vec<Method>> {
        let plain = self.case.is_blas().then_some(Method::Plain);
        Ok(plain.into_iter().chain(self.heuristics()?).collect())
    }

    /// The algorithms that cuBLASLt expects to be fastest.
    fn heuristics(&self) -> Result<Vec<Method>> {
        // It has no triangles. It is asked for a row-major C, and so would have to conjugate a GEMV's
        // matrix without transposing it.
        if self.is_symmetric()
            || self.case.rank_k.is_some()
            || self.case.routine() == Some(Routine::Gemv(Op::ConjugateTransposed))
        {
            return Ok(Vec::new());
        }
        let (library, [a, b, c]) = (self.library, self.layouts.each_ref().map(|layout| layout.0));
        // SAFETY: the objects are live, each attribute has its size, zero is a valid value for
        // every field of a result, and there is room for as many results as are asked for.
        unsafe {
            let create = |out| (library.cublasLtMatmulPreferenceCreate)(out);
            let preference = Owned::new(library.cublasLtMatmulPreferenceDestroy, create)?;
            let set = library.cublasLtMatmulPreferenceSetAttribute;
            let attribute = CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES as c_int;
            preference.set(set, attribute, WORKSPACE_BYTES as u64)?;
            if self.case.types.output.is_half() {
                let attribute = CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK as c_int;
                preference.set(set, attribute, REDUCTION_IN_COMPUTE_TYPE)?;
            }
            if self.case.types.input.is_complex() {
                preference.set(set, CUBLASLT_MATMUL_PREF_IMPL_MASK as c_int, !THREE_PRODUCTS)?;
            }

            let mut found: [cublasLtMatmulHeuristicResult_t; HEURISTICS] = std::mem::zeroed();
            let (ask, mut count) = (library.cublasLtMatmulAlgoGetHeuristic, 0);
            let (handle, operation, room) = (self.handle.0, self.operation.0, HEURISTICS as c_int);
            let (wishes, out) = (preference.0, found.as_mut_ptr());
            let status = ask(handle, operation, b, a, c, c, wishes, room, out, &mut count);
            // Any other failure would leave a weaker baseline unnoticed.
            if status != NOT_SUPPORTED {
                succeeded(status)?;
            }
            let usable = found.iter().take(count as usize).filter(|one| one.state as c_int == 0);
            Ok(usable.enumerate().map(|(place, result)| Method::Lt(place, result.algo)).collect())
        }
    }
}

/// Refuses what the baseline has no call for.
fn require_routine(case: &Case) -> Result<()> {
    let is_blas_call = case.batch == 1 && case.is_blas() && !case.types.input.is_half();
    let reason = match case.rank_k {
        _ if case.conjugates != [false; 2] => "it is not timed on conjugates",
        Some(op) if op.triangle.is_none() || !is_blas_call => {
            "its SYRK and HERK fill one triangle of one matrix, with no epilogue and not in 16 bits"
        }
        _ => return Ok(()),
    };
    Err(Error::Unsupported { kernel: BASELINE, reason: reason.into() }.into())
}

/// cuBLASLt's name for the trial's epilogue, and the address of its bias. That has the output's type,
/// and a value for each row of Cᵀ.
fn fused_epilogue(trial: &Trial) -> Result<Option<(cublasLtEpilogue_t, u64)>> {
    let epilogue = match trial.case.epilogue {
        _ if trial.case.is_blas() => return Ok(None),
        EpilogueSpec::BIAS => Some(cublasLtEpilogue_t::CUBLASLT_EPILOGUE_BIAS),
        EpilogueSpec::BIAS_GELU => Some(cublasLtEpilogue_t::CUBLASLT_EPILOGUE_GELU_BIAS),
        _ => None,
    };
    let why = || LabError::Input(format!("there is no baseline for the case {}", trial.case));
    let fused = epilogue.filter(|_| !trial.case.has_pointers).zip(trial.bias_address());
    fused.map(Some).ok_or_else(why)
}

/// cuBLASLt's description of a matrix or a batch.
fn layout(library: &Library, extent: Extent, dtype: Dtype) -> Result<Owned> {
    let ((lines, length), create) = (extent.lines(), library.cublasLtMatrixLayoutCreate);
    // SAFETY: the layout is made before it is used, and each attribute has its documented type.
    unsafe {
        let layout = Owned::new(library.cublasLtMatrixLayoutDestroy, |out| {
            create(out, code(dtype), length as u64, lines as u64, extent.ld as i64)
        })?;
        if extent.batch != 1 {
            let set = library.cublasLtMatrixLayoutSetAttribute;
            layout.set(set, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT as c_int, extent.batch as i32)?;
            let stride = extent.batch_stride as i64;
            layout.set(set, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET as c_int, stride)?;
        }
        Ok(layout)
    }
}

pub(super) fn code(dtype: Dtype) -> c_int {
    (match dtype {
        Dtype::F32 => cudaDataType::CUDA_R_32F,
        Dtype::F16 => cudaDataType::CUDA_R_16F,
        Dtype::Bf16 => cudaDataType::CUDA_R_16BF,
        Dtype::F64 => cudaDataType::CUDA_R_64F,
        Dtype::C32 => cudaDataType::CUDA_C_32F,
        Dtype::C64 => cudaDataType::CUDA_C_64F,
    }) as c_int
}

/// `CUBLAS_OP_N`, `CUBLAS_OP_T` or `CUBLAS_OP_C`.
pub(super) fn operation(op: Op) -> c_int {
    match op {
        Op::Plain => 0,
        Op::Transposed => 1,
        Op::ConjugateTransposed => 2,
    }
}

/// To cuBLAS a row-major matrix already is its transpose.
pub(super) fn transpositions(extents: [Extent; 3]) -> [c_int; 3] {
    extents.map(|extent| {
        operation(if extent.order == Order::ColMajor { Op::Transposed } else { Op::Plain })
    })
}

pub(super) fn succeeded(status: c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(LabError::Run(format!("cuBLAS failed with status {status}"))),
    }
}
