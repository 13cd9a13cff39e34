//! Reads the header's constants, and refuses others by the argument's name.

use std::ffi::c_int;

use gemm_ladder::{Op, Triangle};

use crate::status::{Result, invalid};

/// What a product makes of a matrix: one of LADDER_OP_*.
pub type ladderOperation_t = c_int;

pub const LADDER_OP_N: ladderOperation_t = 0;
/// The transpose.
pub const LADDER_OP_T: ladderOperation_t = 1;
/// The conjugate transpose, which for a real type is the transpose.
pub const LADDER_OP_C: ladderOperation_t = 2;

/// The triangle that is stored, with the diagonal: one of LADDER_FILL_MODE_*.
pub type ladderFillMode_t = c_int;

pub const LADDER_FILL_MODE_LOWER: ladderFillMode_t = 0;
pub const LADDER_FILL_MODE_UPPER: ladderFillMode_t = 1;

/// What one of the header's constants stands for.
pub fn named<T: Copy>(name: &'static str, code: c_int, table: &[(c_int, T)]) -> Result<T> {
    table.iter().find(|row| row.0 == code).map(|row| row.1).ok_or_else(|| {
        let codes: Vec<_> = table.iter().map(|row| row.0.to_string()).collect();
        invalid(name, format!("it is {code}, but must be one of {}", codes.join(", ")))
    })
}

pub fn operation(name: &'static str, code: ladderOperation_t) -> Result<Op> {
    use Op::*;
    let all = [(LADDER_OP_N, Plain), (LADDER_OP_T, Transposed), (LADDER_OP_C, ConjugateTransposed)];
    named(name, code, &all)
}

pub fn triangle(uplo: ladderFillMode_t) -> Result<Triangle> {
    use Triangle::*;
    named("uplo", uplo, &[(LADDER_FILL_MODE_LOWER, Lower), (LADDER_FILL_MODE_UPPER, Upper)])
}
