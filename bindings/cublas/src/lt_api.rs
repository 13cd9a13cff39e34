//! The functions of cuBLASLt that tell what a descriptor holds, and whether a call is valid.

use std::ffi::{c_int, c_void};
use std::ptr;

use gemm_ladder_run::call::data_type::R_32F;

use crate::api::{Opaque, SUCCESS, Status, compute, function};
use crate::objects::Object;

/// `cublasLtMatmulAlgo_t`.
pub type Algorithm = [u64; 8];

/// `cublasLtMatmulHeuristicResult_t`.
#[derive(Default)]
#[repr(C)]
struct Heuristic {
    algorithm: Algorithm,
    workspace_bytes: usize,
    rest: [i32; 6],
}

/// Both of the last two start with the handle, and the descriptors of the product, A, B, C and D.
#[rustfmt::skip]
pub struct LtApi {
    pub of_matmul: Attributes,
    pub of_layout: Attributes,
    create_preference: unsafe extern "C" fn(*mut Opaque) -> Status,
    set_preference: unsafe extern "C" fn(Opaque, c_int, *const usize, usize) -> Status,
    destroy_preference: unsafe extern "C" fn(Opaque) -> Status,
    check: unsafe extern "C" fn(Opaque, Opaque, Opaque, Opaque, Opaque, Opaque, &Algorithm, &mut Heuristic) -> Status,
    search: unsafe extern "C" fn(Opaque, Opaque, Opaque, Opaque, Opaque, Opaque, Opaque, c_int, &mut Heuristic, &mut c_int) -> Status,
}

impl LtApi {
    pub fn of(cublas: &Object) -> Option<Self> {
        // SAFETY: these are the signatures in both releases.
        unsafe {
            let matmul: unsafe extern "C" fn(*mut Opaque, c_int, c_int) -> Status =
                function(cublas, c"cublasLtMatmulDescCreate")?;
            let layout: unsafe extern "C" fn(*mut Opaque, c_int, u64, u64, i64) -> Status =
                function(cublas, c"cublasLtMatrixLayoutCreate")?;
            Some(Self {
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
                create_preference: function(cublas, c"cublasLtMatmulPreferenceCreate")?,
                set_preference: function(cublas, c"cublasLtMatmulPreferenceSetAttribute")?,
                destroy_preference: function(cublas, c"cublasLtMatmulPreferenceDestroy")?,
                check: function(cublas, c"cublasLtMatmulAlgoCheck")?,
                search: function(cublas, c"cublasLtMatmulAlgoGetHeuristic")?,
            })
        }
    }

    /// Whether cuBLASLt could compute it in such a workspace: with this algorithm, or else with any.
    ///
    /// # Safety
    /// The handle and the descriptors must be live.
    pub unsafe fn accepts(
        &self,
        [handle, matmul]: [Opaque; 2],
        [a, b, c, d]: [Opaque; 4],
        algorithm: Option<Algorithm>,
        workspace_bytes: usize,
    ) -> bool {
        const MAX_WORKSPACE_BYTES: c_int = 1;
        let (mut found, mut count, mut preference) = (Heuristic::default(), 0, ptr::null_mut());
        // SAFETY: the caller vouches for its arguments, and the preference is live until it is destroyed.
        unsafe {
            if let Some(algorithm) = algorithm {
                return (self.check)(handle, matmul, a, b, c, d, &algorithm, &mut found) == SUCCESS
                    && found.workspace_bytes <= workspace_bytes;
            } else if (self.create_preference)(&mut preference) == SUCCESS {
                (self.set_preference)(
                    preference,
                    MAX_WORKSPACE_BYTES,
                    &workspace_bytes,
                    size_of::<usize>(),
                );
                (self.search)(handle, matmul, a, b, c, d, preference, 1, &mut found, &mut count);
                (self.destroy_preference)(preference);
            }
        }
        count > 0
    }
}

type GetAttribute = unsafe extern "C" fn(Opaque, c_int, *mut c_void, usize, *mut usize) -> Status;

/// cuBLAS 13.1 numbers its attributes up to 38.
const MOST_ATTRIBUTES: usize = u128::BITS as usize;

/// Of one kind of descriptor. They are found by asking, so those of a later release are among them.
pub struct Attributes {
    get: GetAttribute,
    /// By their numbers, and 0 if there is no such attribute.
    sizes: [u8; MOST_ATTRIBUTES],
    /// With their numbers.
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
        let (mut sizes, mut defaults) = ([0; MOST_ATTRIBUTES], Vec::new());
        // SAFETY: the descriptor is live until it is destroyed here, and a call with no buffer asks for the size.
        unsafe {
            let is_whole = (0..MOST_ATTRIBUTES).all(|number| {
                let mut size = 0;
                if get(fresh, number as c_int, ptr::null_mut(), 0, &mut size) != SUCCESS {
                    return true;
                }
                sizes[number] = size as u8;
                read(get, fresh, number, size)
                    .map(|default| defaults.push((number, default)))
                    .is_some()
            });
            destroy(fresh);
            is_whole.then_some(Self { get, sizes, defaults })
        }
    }

    /// Says whether it could. One that this release lacks is 0.
    ///
    /// # Safety
    /// The descriptor must be null, or live and of this kind.
    pub unsafe fn read(&self, descriptor: Opaque, number: usize, value: &mut i64) -> bool {
        let size = self.sizes[number].into();
        *value = 0;
        // SAFETY: the caller vouches for the descriptor, and the size is that of the attribute.
        size == 0
            || !descriptor.is_null()
                && unsafe { read(self.get, descriptor, number, size) }
                    .map(|read| *value = read)
                    .is_some()
    }

    /// Whether each whose bit is not set has its default.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    pub unsafe fn has_only(&self, descriptor: Opaque, known: u128) -> bool {
        let mut others = self.defaults.iter().filter(|(number, _)| known >> number & 1 == 0);
        let mut value = 0;
        // SAFETY: the caller vouches for the descriptor.
        others.all(|&(number, default)| unsafe { self.read(descriptor, number, &mut value) } && value == default)
    }
}

/// One of 4 bytes counts as signed.
///
/// # Safety
/// The descriptor must be live, and of the function's kind.
unsafe fn read(get: GetAttribute, descriptor: Opaque, number: usize, size: usize) -> Option<i64> {
    let (mut value, mut written) = (0_i64, 0);
    let place = &raw mut value;
    // SAFETY: the caller vouches for the descriptor, and no more is written than the value holds.
    unsafe {
        (size <= size_of::<i64>()
            && get(descriptor, number as c_int, place.cast(), size, &mut written) == SUCCESS)
            .then_some(())?;
        // A load that is wider than the store before it would have to wait for that.
        Some(if size == size_of::<i32>() {
            place.cast::<i32>().read_volatile().into()
        } else {
            place.read_volatile()
        })
    }
}
