//! The names that this library stands in for, and how a caller comes to the right copy of cuBLAS.
//!
//! Each function has a stand-in for each copy. A program that links cuBLAS calls the exported name,
//! which picks one by the caller's address. One that calls `dlsym` on a handle is given the stand-in
//! for what it would have found.

#![allow(non_snake_case, non_camel_case_types, reason = "the names are those of cuBLAS")]

use std::ffi::{CStr, c_char, c_void};

use gemm_ladder_run::call::data_type::{C_32F, C_64F, R_16F, R_32F, R_64F};

use crate::api::{NOT_INITIALIZED, Status, release};
use crate::gemm::{batched, batched_ex, ex, plain, sgemm_ex, strided, strided_ex};
use crate::lt::matmul;
use crate::memo::Memo;
use crate::objects::{Object, next_dlsym, next_symbol};
use crate::original::{MOST_COPIES, MOST_FUNCTIONS, Original};
use crate::trampoline::trampoline;

struct Function {
    name: &'static CStr,
    stand_ins: [*const (); MOST_COPIES],
}

macro_rules! functions {
    ($($name:ident: $body:ident $(<$($with:tt),*>)?,)*) => {
        enum Index { $($name),* }

        const FUNCTIONS: &[Function] = &[$(Function {
            name: match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            },
            stand_ins: [
                $body::<{ Index::$name as usize }, 0, $($($with),*)?> as _,
                $body::<{ Index::$name as usize }, 1, $($($with),*)?> as _,
                $body::<{ Index::$name as usize }, 2, $($($with),*)?> as _,
                $body::<{ Index::$name as usize }, 3, $($($with),*)?> as _,
            ],
        }),*];

        $(trampoline!($name, route_call, Index::$name as usize);)*
    };
}

// The complex ones are only counted.
functions! {
    cublasSgemm_v2: plain<i32, R_32F>, cublasSgemm_v2_64: plain<i64, R_32F>,
    cublasDgemm_v2: plain<i32, R_64F>, cublasDgemm_v2_64: plain<i64, R_64F>,
    cublasHgemm: plain<i32, R_16F>, cublasHgemm_64: plain<i64, R_16F>,
    cublasCgemm_v2: plain<i32, C_32F>, cublasCgemm_v2_64: plain<i64, C_32F>,
    cublasZgemm_v2: plain<i32, C_64F>, cublasZgemm_v2_64: plain<i64, C_64F>,

    cublasSgemmStridedBatched: strided<i32, R_32F>, cublasSgemmStridedBatched_64: strided<i64, R_32F>,
    cublasDgemmStridedBatched: strided<i32, R_64F>, cublasDgemmStridedBatched_64: strided<i64, R_64F>,
    cublasHgemmStridedBatched: strided<i32, R_16F>, cublasHgemmStridedBatched_64: strided<i64, R_16F>,
    cublasCgemmStridedBatched: strided<i32, C_32F>, cublasCgemmStridedBatched_64: strided<i64, C_32F>,
    cublasZgemmStridedBatched: strided<i32, C_64F>, cublasZgemmStridedBatched_64: strided<i64, C_64F>,

    cublasSgemmBatched: batched<i32, R_32F>, cublasSgemmBatched_64: batched<i64, R_32F>,
    cublasDgemmBatched: batched<i32, R_64F>, cublasDgemmBatched_64: batched<i64, R_64F>,
    cublasHgemmBatched: batched<i32, R_16F>, cublasHgemmBatched_64: batched<i64, R_16F>,
    cublasCgemmBatched: batched<i32, C_32F>, cublasCgemmBatched_64: batched<i64, C_32F>,
    cublasZgemmBatched: batched<i32, C_64F>, cublasZgemmBatched_64: batched<i64, C_64F>,

    cublasSgemmEx: sgemm_ex<i32>, cublasSgemmEx_64: sgemm_ex<i64>,
    cublasGemmEx: ex<i32>, cublasGemmEx_64: ex<i64>,
    cublasGemmStridedBatchedEx: strided_ex<i32>, cublasGemmStridedBatchedEx_64: strided_ex<i64>,
    cublasGemmBatchedEx: batched_ex<i32>, cublasGemmBatchedEx_64: batched_ex<i64>,

    cublasLtMatmul: matmul,
}

const _: () = assert!(FUNCTIONS.len() <= MOST_FUNCTIONS);

/// What is to run in the place of the real function at this address.
fn stand_in(index: usize, real: usize) -> usize {
    let Function { name, stand_ins } = FUNCTIONS[index];
    Original::register(index, name, real).map_or(real, |copy| stand_ins[copy] as usize)
}

extern "C" fn route_call(_: usize, _: usize, caller: usize, index: usize) -> usize {
    /// For a weak reference, in a program with no cuBLAS.
    extern "C" fn absent() -> Status {
        NOT_INITIALIZED
    }
    static TARGETS: Memo<2, usize> = Memo::new();
    let target = || -> Result<_, ()> {
        let from = Object::at(caller);
        let real = real_function(FUNCTIONS[index].name, from.as_ref()).ok_or(())?;
        // cuBLAS calls cuBLASLt, for a call that was counted already or is no GEMM.
        Ok(if from.is_some_and(|from| from.is_cublas()) { real } else { stand_in(index, real) })
    };
    TARGETS.get([caller as u64, index as u64], target).unwrap_or(absent as *const () as _)
}

/// What the dynamic linker would have bound the caller to: the first that all objects see, unless the
/// caller links another release.
fn real_function(name: &CStr, caller: Option<&Object>) -> Option<usize> {
    let release_at = |address| release(&Object::at(address)?);
    let is_real = |address: &usize| Object::at(*address).is_some_and(|of| !of.is_this_library());
    match (next_symbol(name), caller.and_then(|caller| caller.symbol(name)).filter(is_real)) {
        (Some(global), Some(own))
            if release_at(global).is_some_and(|of| Some(of) != release_at(own)) =>
        {
            Some(own)
        }
        // The call may have come through a pointer, from an object that links none.
        (None, None) => {
            Object::all().iter().filter(|of| of.is_cublas()).find_map(|of| of.symbol(name))
        }
        (global, own) => global.or(own),
    }
}

trampoline!(dlsym, route_lookup, 0);

/// Any other name goes on at once, and as from the caller, on whose place `RTLD_NEXT` depends.
unsafe extern "C" fn route_lookup(
    handle: *mut c_void,
    name: *const u8,
    _: usize,
    _: usize,
) -> usize {
    // SAFETY: the name ends in NUL, where this stops at the latest. It calls nothing that a sanitizer
    // might intercept before it is ready.
    let is_cublas =
        !name.is_null() && (0..6).all(|i| unsafe { name.add(i).read_volatile() } == b"cublas"[i]);
    // SAFETY: as above.
    match is_cublas && handle != libc::RTLD_NEXT && unsafe { index_of(name.cast()) }.is_some() {
        true => look_up as *const () as usize,
        false => next_dlsym() as usize,
    }
}

/// # Safety
/// The name must end in NUL.
unsafe fn index_of(name: *const c_char) -> Option<usize> {
    // SAFETY: the caller vouches for that.
    let name = unsafe { CStr::from_ptr(name) };
    FUNCTIONS.iter().position(|function| function.name == name)
}

/// # Safety
/// As for `dlsym`.
unsafe extern "C" fn look_up(handle: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: the arguments are the caller's own.
    let (found, index) = unsafe { (next_dlsym()(handle, name), index_of(name)) };
    let (Some(index), Some(object)) = (index, Object::at(found)) else { return found };
    if !object.is_this_library() {
        stand_in(index, found)
    } else if real_function(FUNCTIONS[index].name, None).is_some() {
        found
    } else {
        // A program that probes for cuBLAS must not find it where there is none. This sets `dlerror`.
        // SAFETY: as above.
        unsafe { next_dlsym()(libc::RTLD_NEXT, name) }
    }
}
