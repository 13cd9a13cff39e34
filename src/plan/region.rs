//! The memory that a plan may use. A GPU takes that on trust, and the emulator holds it to it.

use std::ffi::{CStr, c_char};

use super::Operand;
use super::level2::Part;
use crate::matrix::{Footprint, Lines, Order};

/// `Region` in `kernels/emulator/launch.h`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    name: *const c_char,
    pub lines: Lines,
    element_bytes: u32,
    col_major: bool,
    writable: bool,
    part: u8,
    has_real_diagonal: bool,
    /// Of the matrices in a batch, and the bytes from one to the next.
    pub count: u64,
    pub stride: u64,
}

impl Region {
    /// The elements of a matrix or a batch, without what lies between its lines.
    pub fn input(name: &'static CStr, matrix: &Operand) -> Self {
        let Footprint { lines, count, stride } = matrix.footprint();
        Self {
            name: name.as_ptr(),
            lines,
            element_bytes: matrix.dtype.bytes() as u32,
            col_major: matrix.extent.order == Order::ColMajor,
            writable: false,
            part: Part::Whole as u8,
            has_real_diagonal: false,
            count,
            stride,
        }
    }

    pub fn output(name: &'static CStr, matrix: &Operand) -> Self {
        Self { writable: true, ..Self::input(name, matrix) }
    }

    /// Only this part of each line, with the diagonal or its real parts.
    pub fn only(self, part: Part, has_real_diagonal: bool) -> Self {
        Self { part: part as u8, has_real_diagonal, ..self }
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
            part: Part::Whole as u8,
            has_real_diagonal: false,
            count: 1,
            stride: 0,
        }
    }
}
