//! The codes of cuBLAS, and its functions that tell its release and what a handle holds.

use std::ffi::{CStr, c_int, c_void};
use std::mem;

use crate::objects::Object;

pub type Status = c_int;

pub const SUCCESS: Status = 0;
pub const NOT_INITIALIZED: Status = 1;
pub const EXECUTION_FAILED: Status = 13;

/// `cublasComputeType_t`. Each pedantic one follows its plain one.
pub mod compute {
    pub const F16: i32 = 64;
    pub const F32: i32 = 68;
    pub const F32_PEDANTIC: i32 = 69;
    pub const F64: i32 = 70;
    pub const F64_PEDANTIC: i32 = 71;
    pub const F32_FAST_16F: i32 = 74;
    pub const F32_FAST_16BF: i32 = 75;
    pub const F32_FAST_TF32: i32 = 77;
    pub const F32_EMULATED: i32 = 78;
    pub const F64_EMULATED: i32 = 79;
    /// Of a call whose types its function does not take.
    pub const NONE: i32 = -1;
}

/// A handle, a descriptor or a stream.
pub type Opaque = *mut c_void;

type Getter<T> = unsafe extern "C" fn(handle: Opaque, value: *mut T) -> Status;

pub struct HandleApi {
    pub stream: Getter<Opaque>,
    pub pointer_mode: Getter<c_int>,
    pub math_mode: Getter<c_int>,
    pub sm_count_target: Getter<c_int>,
}

impl HandleApi {
    pub fn of(cublas: &Object) -> Option<Self> {
        // SAFETY: these are the signatures in both releases.
        unsafe {
            Some(Self {
                stream: function(cublas, c"cublasGetStream_v2")?,
                pointer_mode: function(cublas, c"cublasGetPointerMode_v2")?,
                math_mode: function(cublas, c"cublasGetMathMode")?,
                sm_count_target: function(cublas, c"cublasGetSmCountTarget")?,
            })
        }
    }
}

/// The major release of a cuBLAS or a cuBLASLt, or of the one that an object links.
pub fn release(object: &Object) -> Option<c_int> {
    const MAJOR_VERSION: c_int = 0;
    let mut major = 0;
    // SAFETY: both have this signature in every release, and the pointer is to a live integer.
    unsafe {
        let property: unsafe extern "C" fn(c_int, *mut c_int) -> Status =
            function(object, c"cublasGetProperty")
                .or_else(|| function(object, c"cublasLtGetProperty"))?;
        (property(MAJOR_VERSION, &mut major) == SUCCESS).then_some(major)
    }
}

pub fn is_supported(object: &Object) -> bool {
    matches!(release(object), Some(12 | 13))
}

/// # Safety
/// `F` must be a pointer to a function of its signature.
pub unsafe fn function<F>(object: &Object, name: &CStr) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    object.symbol(name).map(|address| unsafe { mem::transmute_copy(&address) })
}
