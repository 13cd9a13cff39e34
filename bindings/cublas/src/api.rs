//! The functions of cuBLAS that tell what a handle or a descriptor holds.

use std::ffi::{CStr, c_int, c_void};
use std::{mem, ptr};

use gemm_ladder_run::call::data_type::R_32F;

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
}

/// A handle, a descriptor or a stream.
pub type Opaque = *mut c_void;

pub enum Api {
    Handles(HandleApi),
    Lt(LtApi),
}

type Getter<T> = unsafe extern "C" fn(handle: Opaque, value: *mut T) -> Status;

pub struct HandleApi {
    pub stream: Getter<Opaque>,
    pub pointer_mode: Getter<c_int>,
    pub math_mode: Getter<c_int>,
    pub sm_count_target: Getter<c_int>,
}

pub struct LtApi {
    pub of_matmul: Attributes,
    pub of_layout: Attributes,
    /// `cublasLtMatmulAlgoCheck`, whose descriptors are those of the product, A, B, C and D.
    pub check: unsafe extern "C" fn(
        Opaque,
        Opaque,
        Opaque,
        Opaque,
        Opaque,
        Opaque,
        *const Algorithm,
        *mut Checked,
    ) -> Status,
}

/// `cublasLtMatmulAlgo_t`.
pub type Algorithm = [u64; 8];

/// `cublasLtMatmulHeuristicResult_t`.
#[derive(Default)]
#[repr(C)]
pub struct Checked {
    algorithm: Algorithm,
    pub workspace_bytes: usize,
    rest: [i32; 6],
}

impl Api {
    /// For the function of this name.
    pub fn of(cublas: &Object, name: &str) -> Option<Self> {
        // SAFETY: these are the signatures in both releases.
        unsafe {
            if !name.starts_with("cublasLt") {
                return Some(Self::Handles(HandleApi {
                    stream: function(cublas, c"cublasGetStream_v2")?,
                    pointer_mode: function(cublas, c"cublasGetPointerMode_v2")?,
                    math_mode: function(cublas, c"cublasGetMathMode")?,
                    sm_count_target: function(cublas, c"cublasGetSmCountTarget")?,
                }));
            }
            let matmul: unsafe extern "C" fn(*mut Opaque, c_int, c_int) -> Status =
                function(cublas, c"cublasLtMatmulDescCreate")?;
            let layout: unsafe extern "C" fn(*mut Opaque, c_int, u64, u64, i64) -> Status =
                function(cublas, c"cublasLtMatrixLayoutCreate")?;
            Some(Self::Lt(LtApi {
                of_matmul: Attributes::new(
                    function(cublas, c"cublasLtMatmulDescGetAttribute")?,
                    |new| matmul(new, compute::F32, R_32F),
                    function(cublas, c"cublasLtMatmulDescDestroy")?,
                )?,
                of_layout: Attributes::new(
                    function(cublas, c"cublasLtMatrixLayoutGetAttribute")?,
                    |new| layout(new, R_32F, 1, 1, 1),
                    function(cublas, c"cublasLtMatrixLayoutDestroy")?,
                )?,
                check: function(cublas, c"cublasLtMatmulAlgoCheck")?,
            }))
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
unsafe fn function<F>(object: &Object, name: &CStr) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    object.symbol(name).map(|address| unsafe { mem::transmute_copy(&address) })
}

type GetAttribute = unsafe extern "C" fn(Opaque, c_int, *mut c_void, usize, *mut usize) -> Status;

/// cuBLAS 13.1 numbers its attributes up to 38.
const MOST_ATTRIBUTES: c_int = 128;

/// Of one kind of descriptor. They are found by asking, so those of a later release are among them.
pub struct Attributes {
    get: GetAttribute,
    /// By their numbers: the size, or 0 if there is no such attribute, and the default.
    defaults: Vec<(usize, i64)>,
}

impl Attributes {
    /// None if one has more than 8 bytes, and so could not be compared.
    ///
    /// # Safety
    /// All three must be of one kind of descriptor.
    unsafe fn new(
        get: GetAttribute,
        create: impl FnOnce(*mut Opaque) -> Status,
        destroy: unsafe extern "C" fn(Opaque) -> Status,
    ) -> Option<Self> {
        let mut fresh = ptr::null_mut();
        (create(&mut fresh) == SUCCESS).then_some(())?;
        let default = |number| {
            let (mut size, mut value) = (0, 0_i64);
            // SAFETY: the descriptor is live, and no more is written than the value holds.
            unsafe {
                if get(fresh, number, ptr::null_mut(), 0, &mut size) != SUCCESS {
                    return Some((0, 0));
                }
                let fits = size <= size_of_val(&value);
                (fits && get(fresh, number, (&raw mut value).cast(), size, &mut size) == SUCCESS)
                    .then_some((size, value))
            }
        };
        let defaults = (0..MOST_ATTRIBUTES).map(default).collect::<Option<Vec<_>>>();
        // SAFETY: it was made above.
        unsafe { destroy(fresh) };
        let mut defaults = defaults?;
        defaults.truncate(defaults.iter().rposition(|&(size, _)| size > 0)? + 1);
        Some(Self { get, defaults })
    }

    /// One of 4 bytes is in the low half. One that this release lacks is 0.
    ///
    /// # Safety
    /// The descriptor must be null, or live and of this kind.
    pub unsafe fn read(&self, descriptor: Opaque, number: usize) -> Option<i64> {
        let Some(&(size @ 1.., _)) = self.defaults.get(number) else { return Some(0) };
        let (mut value, mut written) = (0_i64, 0);
        // SAFETY: the caller vouches for the descriptor, and the size is at most the value's.
        let status = (!descriptor.is_null()).then(|| unsafe {
            (self.get)(descriptor, number as c_int, (&raw mut value).cast(), size, &mut written)
        });
        (status == Some(SUCCESS)).then_some(value)
    }

    /// Whether all the others have their defaults.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    pub unsafe fn has_only(&self, descriptor: Opaque, known: &[usize]) -> bool {
        let mut others =
            self.defaults.iter().enumerate().filter(|(number, _)| !known.contains(number));
        // SAFETY: the caller vouches for the descriptor.
        others.all(
            |(number, &(_, default))| unsafe { self.read(descriptor, number) } == Some(default),
        )
    }
}
