//! The names that this library stands in for, and how a caller comes to the right copy of cuBLAS.
//!
//! Each function has a stand-in for each copy. A program that links cuBLAS calls the exported name,
//! which picks one by the caller's address. One that calls `dlsym` on a handle is given the stand-in
//! for what it would have found.

#![allow(non_snake_case, non_camel_case_types, reason = "the names are those of cuBLAS")]

use std::ffi::{CStr, c_char, c_void};
use std::iter;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use gemm_ladder_run::call::data_type::{C_32F, C_64F, R_16F, R_32F, R_64F};
use gemm_ladder_run::call::routine::{HERK, SYRK};

use crate::api::{NOT_INITIALIZED, Status, release};
use crate::gemm::{batched, batched_ex, ex, plain, rank_k, strided, strided_ex, typed_ex};
use crate::lt::matmul;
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

    cublasSgemmEx: typed_ex<i32, R_32F>, cublasSgemmEx_64: typed_ex<i64, R_32F>,
    cublasCgemmEx: typed_ex<i32, C_32F>, cublasCgemmEx_64: typed_ex<i64, C_32F>,
    cublasGemmEx: ex<i32>, cublasGemmEx_64: ex<i64>,
    cublasGemmStridedBatchedEx: strided_ex<i32>, cublasGemmStridedBatchedEx_64: strided_ex<i64>,
    cublasGemmBatchedEx: batched_ex<i32>, cublasGemmBatchedEx_64: batched_ex<i64>,

    cublasSsyrk_v2: rank_k<i32, R_32F, SYRK>, cublasSsyrk_v2_64: rank_k<i64, R_32F, SYRK>,
    cublasDsyrk_v2: rank_k<i32, R_64F, SYRK>, cublasDsyrk_v2_64: rank_k<i64, R_64F, SYRK>,
    cublasCsyrk_v2: rank_k<i32, C_32F, SYRK>, cublasCsyrk_v2_64: rank_k<i64, C_32F, SYRK>,
    cublasZsyrk_v2: rank_k<i32, C_64F, SYRK>, cublasZsyrk_v2_64: rank_k<i64, C_64F, SYRK>,
    cublasCherk_v2: rank_k<i32, C_32F, HERK>, cublasCherk_v2_64: rank_k<i64, C_32F, HERK>,
    cublasZherk_v2: rank_k<i32, C_64F, HERK>, cublasZherk_v2_64: rank_k<i64, C_64F, HERK>,

    cublasLtMatmul: matmul,
}

const _: () = assert!(FUNCTIONS.len() <= MOST_FUNCTIONS);

/// What is to run in the place of the real function at this address.
fn stand_in(index: usize, real: usize) -> usize {
    let Function { name, stand_ins } = FUNCTIONS[index];
    Original::register(index, name, real).map_or(real, |copy| stand_ins[copy] as usize)
}

/// Where the calls of one function go from one object, and a link to the route that was found before.
struct Route {
    callers: Range<usize>,
    target: usize,
    older: *const Route,
}

/// They are never freed. It takes no lock, whose holder might be in the process that this was forked from.
static ROUTES: [AtomicPtr<Route>; FUNCTIONS.len()] = [const { AtomicPtr::new(null_mut()) }; _];

extern "C" fn route_call(_: usize, _: usize, caller: usize, index: usize) -> usize {
    // SAFETY: each is null, or a route that was written before it was published.
    let at = |route: *const Route| unsafe { route.as_ref() };
    let mut routes = iter::successors(at(ROUTES[index].load(Acquire)), |route| at(route.older));
    routes
        .find(|route| route.callers.contains(&caller))
        .map_or_else(|| add_route(caller, index), |route| route.target)
}

#[cold]
fn add_route(caller: usize, index: usize) -> usize {
    /// For a weak reference, in a program with no cuBLAS.
    extern "C" fn absent() -> Status {
        NOT_INITIALIZED
    }
    let (name, from) = (FUNCTIONS[index].name, Object::at(caller));
    // The call may have come through a pointer, from an object that links no cuBLAS.
    let any = || Object::all().iter().filter(|of| of.is_cublas()).find_map(|of| of.symbol(name));
    let Some(real) = bound(name, from.as_ref()).or_else(any) else {
        return absent as *const () as _;
    };
    // Or another might be loaded in the place of either.
    from.iter().chain(&Object::at(real)).for_each(Object::pin);
    // cuBLAS calls cuBLASLt, for a call that was counted already or is not reached.
    let target =
        if from.as_ref().is_some_and(Object::is_cublas) { real } else { stand_in(index, real) };
    let callers = from.and_then(|from| from.segment_at(caller)).unwrap_or(caller..caller + 1);
    let route = Box::leak(Box::new(Route { callers, target, older: null_mut() }));
    let link = |older: *mut Route| {
        route.older = older;
        Some(&raw mut *route)
    };
    let _ = ROUTES[index].fetch_update(Release, Acquire, link);
    target
}

/// What the dynamic linker would have bound the caller to: the first that all objects see, unless the
/// caller links another release.
fn bound(name: &CStr, caller: Option<&Object>) -> Option<usize> {
    let release_at = |address| release(&Object::at(address)?);
    let is_real = |address: &usize| Object::at(*address).is_some_and(|of| !of.is_this_library());
    match (next_symbol(name), caller.and_then(|caller| caller.symbol(name)).filter(is_real)) {
        (Some(global), Some(own))
            if release_at(global).is_some_and(|of| Some(of) != release_at(own)) =>
        {
            Some(own)
        }
        (global, own) => global.or(own),
    }
}

trampoline!(dlsym, route_lookup, 0);

/// Any other name goes on at once, and as from the caller, on whose place `RTLD_NEXT` depends.
unsafe extern "C" fn route_lookup(
    handle: *mut c_void,
    name: *const c_char,
    caller: usize,
    _: usize,
) -> usize {
    // SAFETY: the name ends in NUL, where the comparison stops at the latest. That calls nothing which a
    // sanitizer might intercept before it is ready.
    unsafe {
        let is_cublas = !name.is_null()
            && (0..6).all(|i| name.cast::<u8>().add(i).read_volatile() == b"cublas"[i]);
        let is_ours = is_cublas && handle != libc::RTLD_NEXT && index_of(name).is_some();
        // Such a caller finds the exported name, as one that links it does.
        let has_own = || {
            handle == libc::RTLD_DEFAULT
                && bound(CStr::from_ptr(name), Object::at(caller).as_ref()).is_some()
        };
        if is_ours && !has_own() { look_up as *const () as usize } else { next_dlsym() as usize }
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
    } else if next_symbol(FUNCTIONS[index].name).is_some() {
        found
    } else {
        // A program that probes for cuBLAS must not find what it could not have. This sets `dlerror`.
        // SAFETY: as above.
        unsafe { next_dlsym()(libc::RTLD_NEXT, name) }
    }
}
