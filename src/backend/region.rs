//! The memory that a plan may use. A GPU takes that on trust, and the emulator holds it to it.

use std::ffi::CStr;

use crate::matrix::{Footprint, Lines, Operand, Order};
use crate::params::LinePart;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    pub name: &'static CStr,
    pub footprint: Footprint,
    pub element_bytes: u32,
    pub order: Order,
    pub is_writable: bool,
    pub part: LinePart,
    pub has_real_diagonal: bool,
}

impl Region {
    /// The elements of a matrix or a batch, without what lies between its lines.
    pub fn input(name: &'static CStr, matrix: &Operand) -> Self {
        let element_bytes = matrix.dtype.bytes() as u32;
        Self::new(name, matrix.footprint(), element_bytes, matrix.extent.order)
    }

    pub fn output(name: &'static CStr, matrix: &Operand) -> Self {
        Self { is_writable: true, ..Self::input(name, matrix) }
    }

    /// Only this part of each line, with the diagonal or its real parts.
    pub fn only(self, part: LinePart, has_real_diagonal: bool) -> Self {
        Self { part, has_real_diagonal, ..self }
    }

    /// Rows of elements of `T` with nothing between them, to write and to read.
    pub fn dense<T>(name: &'static CStr, start: u64, rows: u64, cols: u64) -> Self {
        let length = cols * size_of::<T>() as u64;
        let lines = Lines { start, count: rows, length, pitch: length };
        let footprint = Footprint { lines, count: 1, stride: 0 };
        Self {
            is_writable: true,
            ..Self::new(name, footprint, size_of::<T>() as u32, Order::RowMajor)
        }
    }

    fn new(name: &'static CStr, footprint: Footprint, element_bytes: u32, order: Order) -> Self {
        let part = LinePart::Whole;
        Self {
            name,
            footprint,
            element_bytes,
            order,
            is_writable: false,
            part,
            has_real_diagonal: false,
        }
    }
}
