//! One call of cuBLAS's GEMV, SYMV or HEMV.

use std::ffi::c_int;

use super::launch::Arguments;
use super::{Baseline, operation};
use crate::Triangle;
use crate::lab::case::Routine;
use crate::lab::check::before_op;
use crate::lab::types::Dtype;

impl Baseline<'_> {
    /// Returns its status, or None for 16 bits, for which cuBLAS has only a GEMM.
    ///
    /// # Safety
    /// As for a plain GEMM. The matrix must be column-major, and the vectors dense.
    #[rustfmt::skip]
    pub(super) unsafe fn level2(&self, routine: Routine, arguments: &Arguments, atomics: bool) -> Option<c_int> {
        let (library, handle) = (self.library, self.handle.0);
        let (gemv, symv, hemv) = match self.types.input {
            Dtype::F32 => (library.cublasSgemv_v2, library.cublasSsymv_v2, library.cublasSsymv_v2),
            Dtype::F64 => (library.cublasDgemv_v2, library.cublasDsymv_v2, library.cublasDsymv_v2),
            Dtype::C32 => (library.cublasCgemv_v2, library.cublasCsymv_v2, library.cublasChemv_v2),
            Dtype::C64 => (library.cublasZgemv_v2, library.cublasZsymv_v2, library.cublasZhemv_v2),
            Dtype::F16 | Dtype::Bf16 => return None,
        };
        let &Arguments { alpha, beta, addresses: [a, x, y] } = arguments;
        let extent = before_op(routine, self.extents[0]);
        let [m, n, lda] = [extent.rows, extent.cols, extent.ld].map(|side| side as c_int);
        // `CUBLAS_FILL_MODE_UPPER` is 1.
        let fill = |triangle| c_int::from(triangle == Triangle::Upper);
        // SAFETY: the caller vouches for the arguments.
        Some(unsafe {
            match ((library.cublasSetAtomicsMode)(handle, atomics.into()), routine) {
                (0, Routine::Gemv(op)) => gemv(handle, operation(op), m, n, alpha, a, lda, x, 1, beta, y, 1),
                (0, Routine::Symv(own)) => symv(handle, fill(own), n, alpha, a, lda, x, 1, beta, y, 1),
                (0, Routine::Hemv(own)) => hemv(handle, fill(own), n, alpha, a, lda, x, 1, beta, y, 1),
                (failure, _) => failure,
            }
        })
    }
}
