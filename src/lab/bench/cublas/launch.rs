//! One call of cuBLAS or of cuBLASLt.

use std::ffi::{c_int, c_void};

use super::{Baseline, Method, SUMS_IN_F32, WORKSPACE_BYTES, code, succeeded, transpositions};
use crate::lab::check::Trial;
use crate::lab::types::Dtype;
use crate::lab::{Failure, Result};

/// `CUBLAS_GEMM_DEFAULT`.
const ANY_ALGORITHM: c_int = -1;

/// cuBLAS reads a complex one with an aligned load.
#[repr(C, align(16))]
struct Scalar<T>(T);

/// What changes from call to call. Alpha and beta have the type of the sums.
pub(super) struct Arguments {
    pub alpha: *const c_void,
    pub beta: *const c_void,
    /// Of A, B and C.
    pub addresses: [u64; 3],
}

impl Baseline<'_> {
    pub fn launch(&self, method: Method, trial: &mut Trial) -> Result<()> {
        if (trial.extents, trial.case.types) != (self.extents, self.types) {
            return Err(Failure::Run("the baseline was set up for another problem".into()));
        }
        trial.arithmetic = self.precision;
        let addresses = [0, 1, 2].map(|i| {
            trial.buffers[i].address()
                + self.extents[i].offset as u64 * self.types.each()[i].bytes()
        });
        // A real function reads only the first part.
        let wide = trial.case.complex_scalars().map(Scalar);
        let narrow = wide.each_ref().map(|own| Scalar([own.0.re as f32, own.0.im as f32]));
        let [alpha, beta] = [0, 1].map(|i| match self.types.input.part() {
            Dtype::F64 => (&raw const wide[i]).cast(),
            _ => (&raw const narrow[i]).cast(),
        });
        let Method::Lt(_, algorithm) = method else {
            let (arguments, atomics) =
                (Arguments { alpha, beta, addresses }, matches!(method, Method::Atomics));
            // SAFETY: the scalars live on and have their type, and the buffers hold matrices of
            // these extents, as the benchmark lays them out, and are freed in stream order.
            return succeeded(unsafe {
                let of_level2 = self.routine.and_then(|own| self.level2(own, &arguments, atomics));
                of_level2.unwrap_or_else(|| self.plain(arguments))
            });
        };
        let ([a, b, c], [of_a, of_b, of_c]) = (addresses, self.layouts.each_ref().map(|own| own.0));
        let (workspace, stream) = (self.workspace.address(), self.stream.cu_stream().cast());
        // SAFETY: as above, and the algorithm was chosen for this much workspace.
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
    unsafe fn plain(&self, Arguments { alpha, beta, addresses: [a, b, c] }: Arguments) -> c_int {
        let (library, handle, [of_a, _, of_c]) = (self.library, self.handle.0, self.extents);
        let [m, n, k, batch] = [of_c.rows, of_c.cols, of_a.cols, of_c.batch].map(|x| x as c_int);
        let [op_a, op_b, _] = transpositions(self.extents);
        let [lda, ldb, ldc] = self.extents.map(|extent| extent.ld as c_int);
        let [to_a, to_b, to_c] = self.extents.map(|extent| extent.batch_stride as i64);
        let [_, input, output] = self.types.each().map(code);
        let typed = match self.types.input {
            Dtype::F32 => Some((library.cublasSgemm_v2, library.cublasSgemmStridedBatched)),
            Dtype::F64 => Some((library.cublasDgemm_v2, library.cublasDgemmStridedBatched)),
            _ => None,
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
                    beta, c, output, ldc, SUMS_IN_F32, ANY_ALGORITHM,
                ),
                (None, _) => (library.cublasGemmStridedBatchedEx)(
                    handle, op_b, op_a, n, m, k, alpha, b, input, ldb, to_b, a, input, lda, to_a,
                    beta, c, output, ldc, to_c, batch, SUMS_IN_F32, ANY_ALGORITHM,
                ),
            }
        }
    }
}
