//! One call of cuBLAS or of cuBLASLt.

use std::ffi::{c_int, c_void};

use super::baseline::{
    Baseline, Method, WORKSPACE_BYTES, code, operation, succeeded, transpositions,
};
use crate::lab::case::{Dtype, Routine};
use crate::lab::check::{Trial, before_op};
use crate::lab::{LabError, Result};
use crate::{Op, Triangle};

/// `CUBLAS_GEMM_DEFAULT`.
const ANY_ALGORITHM: c_int = -1;

/// cuBLAS reads a complex one with an aligned load.
#[repr(C, align(16))]
struct AlignedScalar<T>(T);

/// What changes from call to call. Alpha and beta have the type of the sums.
struct CallOperands {
    alpha: *const c_void,
    beta: *const c_void,
    /// Of A, B and C.
    addresses: [u64; 3],
}

impl Baseline<'_> {
    pub fn launch(&self, method: Method, trial: &mut Trial) -> Result<()> {
        let has_other_bias = self.bias.is_some() && self.bias != trial.bias_address();
        if (trial.extents, trial.case.types) != (self.extents, self.case.types) || has_other_bias {
            return Err(LabError::Run("the baseline was set up for another problem".into()));
        }
        trial.set_epilogue(self.case.epilogue)?;
        trial.arithmetic = self.precision;
        let addresses = [0, 1, 2].map(|i| {
            trial.buffers[i].address()
                + self.extents[i].offset as u64 * self.case.types.each()[i].bytes()
        });
        // A real function reads only the first part.
        let wide = trial.case.complex_scalars().map(AlignedScalar);
        let narrow = wide.each_ref().map(|z| AlignedScalar([z.0.re as f32, z.0.im as f32]));
        let [alpha, beta] = [0, 1].map(|i| match self.case.types.input.accumulates_in_f64() {
            true => (&raw const wide[i]).cast(),
            false => (&raw const narrow[i]).cast(),
        });
        let Method::Lt(_, algorithm) = method else {
            let (operands, atomics) =
                (CallOperands { alpha, beta, addresses }, matches!(method, Method::Atomics));
            // SAFETY: the scalars live on and have their type, and the buffers hold matrices of
            // these extents, as the benchmark lays them out, and are freed in stream order.
            return succeeded(unsafe {
                let of_level2 = self
                    .case
                    .routine()
                    .and_then(|routine| self.level2(routine, &operands, atomics));
                of_level2.or_else(|| self.rank_k(&operands)).unwrap_or_else(|| self.plain(operands))
            });
        };
        let ([a, b, c], [of_a, of_b, of_c]) =
            (addresses, self.layouts.each_ref().map(|layout| layout.0));
        let (workspace, stream) = (self.workspace.address(), self.stream.cu_stream().cast());
        // SAFETY: as above, any bias is the trial's, and the algorithm was chosen for this much
        // workspace.
        #[rustfmt::skip]
        let status = unsafe {
            (self.library.cublasLtMatmul)(
                self.handle.0, self.operation.0, alpha, b, of_b, a, of_a, beta, c, of_c, c, of_c,
                &algorithm, workspace, WORKSPACE_BYTES, stream,
            )
        };
        succeeded(status)
    }

    /// Through the function that a user of cuBLAS would call, whose status it returns.
    ///
    /// # Safety
    /// The arguments must be those of the baseline's problem, and the matrices outlive the work.
    #[rustfmt::skip]
    unsafe fn plain(&self, CallOperands { alpha, beta, addresses: [a, b, c] }: CallOperands) -> c_int {
        let (library, handle, [of_a, _, of_c]) = (self.library, self.handle.0, self.extents);
        let [m, n, k, batch] = [of_c.rows, of_c.cols, of_a.cols, of_c.batch].map(|x| x as c_int);
        let [op_a, op_b, _] = transpositions(self.extents);
        let [lda, ldb, ldc] = self.extents.map(|extent| extent.ld as c_int);
        let [to_a, to_b, to_c] = self.extents.map(|extent| extent.batch_stride as i64);
        let [_, input, output] = self.case.types.each().map(code);
        let typed = match self.case.types.input {
            Dtype::F32 => Some((library.cublasSgemm_v2, library.cublasSgemmStridedBatched)),
            Dtype::F64 => Some((library.cublasDgemm_v2, library.cublasDgemmStridedBatched)),
            Dtype::F16 | Dtype::Bf16 | Dtype::C32 | Dtype::C64 => None,
        };
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            match (typed, batch) {
                (Some((gemm, _)), 1) => gemm(
                    handle, op_b, op_a, n, m, k, alpha, b, ldb, a, lda, beta, c, ldc,
                ),
                (Some((_, batched)), _) => batched(
                    handle, op_b, op_a, n, m, k, alpha, b, ldb, to_b, a, lda, to_a,
                    beta, c, ldc, to_c, batch,
                ),
                (None, 1) => (library.cublasGemmEx)(
                    handle, op_b, op_a, n, m, k, alpha, b, input, ldb, a, input, lda,
                    beta, c, output, ldc, self.arithmetic, ANY_ALGORITHM,
                ),
                (None, _) => (library.cublasGemmStridedBatchedEx)(
                    handle, op_b, op_a, n, m, k, alpha, b, input, ldb, to_b, a, input, lda, to_a,
                    beta, c, output, ldc, to_c, batch, self.arithmetic, ANY_ALGORITHM,
                ),
            }
        }
    }

    /// Calls SYRK or HERK. Returns its status, or None if the problem is neither.
    ///
    /// # Safety
    /// As for a plain GEMM.
    #[rustfmt::skip]
    unsafe fn rank_k(&self, operands: &CallOperands) -> Option<c_int> {
        let (library, triangle) = (self.library, self.case.rank_k?.triangle?);
        let (function, across) = match (self.case.types.input, self.case.is_hermitian()) {
            (Dtype::F32, _) => (library.cublasSsyrk_v2, Op::Transposed),
            (Dtype::F64, _) => (library.cublasDsyrk_v2, Op::Transposed),
            (Dtype::C32, false) => (library.cublasCsyrk_v2, Op::Transposed),
            (Dtype::C64, false) => (library.cublasZsyrk_v2, Op::Transposed),
            (Dtype::C32, true) => (library.cublasCherk_v2, Op::ConjugateTransposed),
            (Dtype::C64, true) => (library.cublasZherk_v2, Op::ConjugateTransposed),
            (Dtype::F16 | Dtype::Bf16, _) => return None,
        };
        let (&CallOperands { alpha, beta, addresses: [a, _, c] }, [of_a, _, of_c]) = (operands, self.extents);
        let [n, k, lda, ldc] = [of_a.rows, of_a.cols, of_a.ld, of_c.ld].map(|side| side as c_int);
        // cuBLAS sees the transposes of the row-major matrices. So its upper triangle, which is
        // `CUBLAS_FILL_MODE_UPPER` or 1, is the lower one, and its Aᵀ·A is A·Aᵀ.
        let fill = c_int::from(triangle == Triangle::Lower);
        let op = operation(if self.case.layout.a_transposed { Op::Plain } else { across });
        // SAFETY: the caller vouches for the arguments.
        Some(unsafe { function(self.handle.0, fill, op, n, k, alpha, a, lda, beta, c, ldc) })
    }

    /// Calls GEMV, SYMV or HEMV. Returns its status, or None for 16 bits, for which cuBLAS has
    /// only a GEMM.
    ///
    /// # Safety
    /// As for a plain GEMM. The matrix must be column-major, and the vectors dense.
    #[rustfmt::skip]
    unsafe fn level2(&self, routine: Routine, operands: &CallOperands, atomics: bool) -> Option<c_int> {
        let (library, handle) = (self.library, self.handle.0);
        let (gemv, symv, hemv) = match self.case.types.input {
            Dtype::F32 => (library.cublasSgemv_v2, library.cublasSsymv_v2, library.cublasSsymv_v2),
            Dtype::F64 => (library.cublasDgemv_v2, library.cublasDsymv_v2, library.cublasDsymv_v2),
            Dtype::C32 => (library.cublasCgemv_v2, library.cublasCsymv_v2, library.cublasChemv_v2),
            Dtype::C64 => (library.cublasZgemv_v2, library.cublasZsymv_v2, library.cublasZhemv_v2),
            Dtype::F16 | Dtype::Bf16 => return None,
        };
        let &CallOperands { alpha, beta, addresses: [a, x, y] } = operands;
        let extent = before_op(routine, self.extents[0]);
        let [m, n, lda] = [extent.rows, extent.cols, extent.ld].map(|side| side as c_int);
        // `CUBLAS_FILL_MODE_UPPER` is 1.
        let fill = |triangle| c_int::from(triangle == Triangle::Upper);
        // SAFETY: the caller vouches for the arguments.
        Some(unsafe {
            match ((library.cublasSetAtomicsMode)(handle, atomics.into()), routine) {
                (0, Routine::Gemv(op)) => gemv(handle, operation(op), m, n, alpha, a, lda, x, 1, beta, y, 1),
                (0, Routine::Symv(triangle)) => symv(handle, fill(triangle), n, alpha, a, lda, x, 1, beta, y, 1),
                (0, Routine::Hemv(triangle)) => hemv(handle, fill(triangle), n, alpha, a, lda, x, 1, beta, y, 1),
                (failure, _) => failure,
            }
        })
    }
}
