//! Reads the tensor in a DLPack capsule.

use std::sync::Arc;
use std::{fmt, slice};

use gemm_ladder::foreign::{Axis, Device, Dtype, LONGEST_SIDE, Tensor};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::library::fatbins;

/// `DLTensor`, with which a `DLManagedTensor` starts.
#[repr(C)]
struct Raw {
    data: usize,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[cfg(feature = "emulator")]
const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_MANAGED: i32 = 13;

const FLOAT: u8 = 2;
const BFLOAT: u8 = 4;
const COMPLEX: u8 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Gpu(usize),
    #[cfg(feature = "emulator")]
    Emulator,
}

impl Place {
    /// # Safety
    /// `stream` must be a default stream, or a live one of this place.
    pub unsafe fn device(self, stream: usize) -> gemm_ladder::Result<Arc<Device>> {
        match self {
            // SAFETY: the caller vouches for the stream.
            Self::Gpu(ordinal) => unsafe {
                Device::of_stream(ordinal, stream as *mut _, fatbins()?)
            },
            #[cfg(feature = "emulator")]
            Self::Emulator => Ok(Arc::new(Device::emulated())),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gpu(ordinal) => write!(f, "GPU {ordinal}"),
            #[cfg(feature = "emulator")]
            Self::Emulator => f.write_str("the CPU"),
        }
    }
}

/// It borrows the tensor. The capsule is never consumed, so its own destructor lets go of that.
#[pyclass(frozen, module = "gemm_ladder._native")]
pub struct View {
    pub tensor: Tensor,
    pub place: Place,
    _capsule: Py<PyAny>,
}

fn raw<'a>(capsule: &'a Bound<'_, PyAny>) -> PyResult<&'a Raw> {
    let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"dltensor"))?;
    // SAFETY: a capsule of this name holds a `DLManagedTensor` for as long as it lives.
    Ok(unsafe { pointer.cast().as_ref() })
}

pub fn address_of(capsule: &Bound<'_, PyAny>) -> PyResult<u64> {
    raw(capsule).map(|raw| raw.data as u64 + raw.byte_offset)
}

#[pymethods]
impl View {
    /// `name` is the argument's, for the errors. A capsule cannot tell of a pending conjugation.
    #[new]
    #[pyo3(signature = (name, capsule, is_conjugated = false))]
    fn new(name: &str, capsule: &Bound<'_, PyAny>, is_conjugated: bool) -> PyResult<Self> {
        let raw = raw(capsule)?;
        let place = match raw.device_type {
            CUDA | CUDA_MANAGED => Place::Gpu(raw.device_id as usize),
            #[cfg(feature = "emulator")]
            CPU => Place::Emulator,
            _ => return Err(PyValueError::new_err(format!("{name} is not on a CUDA device"))),
        };
        let dtype = match (raw.code, raw.bits, raw.lanes) {
            (FLOAT, 16, 1) => Dtype::F16,
            (FLOAT, 32, 1) => Dtype::F32,
            (FLOAT, 64, 1) => Dtype::F64,
            (BFLOAT, 16, 1) => Dtype::Bf16,
            (COMPLEX, 64, 1) => Dtype::C32,
            (COMPLEX, 128, 1) => Dtype::C64,
            _ => {
                let types = "float64, float32, float16, bfloat16, complex128 or complex64";
                return Err(PyTypeError::new_err(format!("{name} must be of {types}")));
            }
        };
        let ndim @ 2.. = raw.ndim as usize else {
            return Err(PyValueError::new_err(format!("{name} needs at least 2 dimensions")));
        };
        // SAFETY: each array has `ndim` entries. No strides means that the tensor is dense.
        let (shape, strides) = unsafe {
            let strides =
                (!raw.strides.is_null()).then(|| slice::from_raw_parts(raw.strides, ndim));
            (slice::from_raw_parts(raw.shape, ndim), strides)
        };
        let (is_empty, mut runs_backwards) = (shape.contains(&0), false);
        let axis = |(i, &len): (usize, &i64)| {
            let stride = match strides {
                _ if len == 1 => 0,
                Some(strides) if !is_empty => strides[i],
                _ => shape[i + 1..].iter().fold(1, |all, &len| len.saturating_mul(all)),
            };
            // In bytes, since a producer may have divided a negative stride as if it were unsigned.
            let is_backwards = stride.wrapping_mul(dtype.bytes() as i64) < 0;
            runs_backwards |= is_backwards;
            Axis { len: len as usize, stride: if is_backwards { 0 } else { stride as usize } }
        };
        let mut batch: Vec<_> = shape.iter().enumerate().map(axis).collect();
        let (rows, cols, address) = (batch[ndim - 2], batch[ndim - 1], address_of(capsule)?);
        if rows.len.max(cols.len) > LONGEST_SIDE {
            let words = format!("{name} has a side of more than {LONGEST_SIDE} elements");
            return Err(PyValueError::new_err(words));
        }
        batch.truncate(ndim - 2);
        let tensor = Tensor { address, dtype, batch, rows, cols, runs_backwards, is_conjugated };
        Ok(Self { tensor, place, _capsule: capsule.clone().unbind() })
    }

    #[getter]
    fn lies_as_in_blas(&self) -> bool {
        self.tensor.lies_as_in_blas()
    }

    /// Whether it also is real.
    #[getter]
    fn is_plain(&self) -> bool {
        self.tensor.lies_as_in_blas() && !self.tensor.dtype.is_complex()
    }
}
