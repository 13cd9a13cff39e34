//! Complex elements.

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

/// A complex number of `f32` or `f64`, laid out as in C, Fortran and CUDA.
///
/// It is this crate's own so that cudarc's buffers can hold it. In GPU memory it must be aligned to
/// its whole size, as every element of such a buffer is.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "lab", derive(serde::Serialize, serde::Deserialize))]
pub struct Complex<T> {
    /// The real part.
    pub re: T,
    /// The imaginary part.
    pub im: T,
}

impl<T> Complex<T> {
    /// `re + im * i`.
    pub const fn new(re: T, im: T) -> Self {
        Self { re, im }
    }
}

impl<T: Default> From<T> for Complex<T> {
    fn from(re: T) -> Self {
        Self { re, im: T::default() }
    }
}

// SAFETY: it is two `T`s in C's layout, with no padding.
unsafe impl<T: DeviceRepr> DeviceRepr for Complex<T> {}
// SAFETY: as above.
unsafe impl<T: ValidAsZeroBits> ValidAsZeroBits for Complex<T> {}
