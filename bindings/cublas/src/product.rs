//! A call of any of the functions, in the library's terms.

use std::ffi::c_void;

use gemm_ladder::foreign::blas::{BlasGemm, Fused, GemmTypes, Placed, PointerMode, RankK};
use gemm_ladder::foreign::{CACHE_LINE, Operand, Request};
use gemm_ladder::{Op, Triangle};
use gemm_ladder_run::call::{Call, Outcome, routine};

use crate::api::Opaque;

pub const NO_EPILOGUE: i32 = 1;

/// What a call has beyond its [`Call`]. It is read only of one that may be taken.
pub struct Operands {
    pub scalars: [*const c_void; 2],
    pub pointer_mode: i32,
    /// A, B and the output.
    pub matrices: [Placed; 3],
    pub fused: Option<Fused>,
    pub stream: Opaque,
}

pub struct Product {
    pub gemm: BlasGemm,
    pub pointer_mode: PointerMode,
    pub stream: Opaque,
}

impl Product {
    pub fn new(call: &Call, types: GemmTypes, operands: Operands) -> Result<Self, Outcome> {
        let Operands { scalars, pointer_mode, matrices, fused, stream } = operands;
        let pointer_mode = match pointer_mode {
            0 => PointerMode::Host,
            1 => PointerMode::Device,
            _ => return Err(Outcome::Attribute),
        };
        let [a, b] = call.operations.map(|code| match code {
            0 => Ok(Op::Plain),
            1 => Ok(Op::Transposed),
            2 => Ok(Op::ConjugateTransposed),
            _ => Err(Outcome::Invalid),
        });
        let (ops, sizes) = ([a?, b?], call.sizes);
        let rank_k = |routine| {
            let triangle = match call.fill_mode {
                0 => Triangle::Lower,
                1 => Triangle::Upper,
                _ => return Err(Outcome::Invalid),
            };
            let ([of_a, of_c, _], [_, n, k, _], [a, _, c]) = (types, sizes, matrices);
            BlasGemm::rank_k(routine, [of_a, of_c], (triangle, ops[0]), [n, k], scalars, [a, c])
                .map_err(|_| Outcome::Invalid)
        };
        let gemm = match call.routine {
            routine::SYRK => rank_k(RankK::Syrk)?,
            routine::HERK => rank_k(RankK::Herk)?,
            _ => BlasGemm { types, ops, sizes, scalars, matrices, fused, triangle: None },
        };
        Ok(Self { gemm, pointer_mode, stream })
    }

    /// # Safety
    /// Scalars on the host must be null, or as cuBLAS takes them.
    pub unsafe fn request(&self) -> Result<Request<Operand>, Outcome> {
        // SAFETY: the caller vouches for them.
        unsafe { self.gemm.request(self.pointer_mode) }.map_err(|_| Outcome::Invalid)
    }

    /// Whether beta multiplies the output itself.
    pub fn is_in_place(&self) -> bool {
        self.gemm.fused.is_none_or(|fused| fused.c.pointer == self.gemm.matrices[2].pointer)
    }

    /// What else than its [`Call`] the planner's choice may depend on.
    pub fn placement(&self) -> [u64; 6] {
        let [a, b, c] = self.gemm.matrices.map(|matrix| match matrix.stride {
            Some(stride) => [matrix.pointer as u64 % CACHE_LINE, stride as u64],
            None => [CACHE_LINE, 0],
        });
        bytemuck::cast([a, b, c])
    }
}
