//! The memory that a plan may use. A GPU takes that on trust, and the emulator holds it to it.

use std::ffi::{CStr, c_char};

use super::Operand;
use crate::matrix::{Lines, Order};

/// `Region` in `kernels/emulator/launch.h`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Region {
    name: *const c_char,
    pub lines: Lines,
    element_bytes: u32,
    col_major: bool,
    writable: bool,
}

impl Region {
    /// The elements of a matrix, without the padding between its lines.
    pub fn input(name: &'static CStr, matrix: &Operand) -> Self {
        Self {
            name: name.as_ptr(),
            lines: matrix.lines(),
            element_bytes: matrix.dtype.bytes() as u32,
            col_major: matrix.extent.order == Order::ColMajor,
            writable: false,
        }
    }

    pub fn output(name: &'static CStr, matrix: &Operand) -> Self {
        Self { writable: true, ..Self::input(name, matrix) }
    }

    /// Rows of elements of `T` with nothing between them, to write and to read.
    pub fn dense<T>(name: &'static CStr, start: u64, rows: u64, cols: u64) -> Self {
        let length = cols * size_of::<T>() as u64;
        Self {
            name: name.as_ptr(),
            lines: Lines { start, count: rows, length, pitch: length },
            element_bytes: size_of::<T>() as u32,
            col_major: false,
            writable: true,
        }
    }
}
