//! Finds cuBLAS and the few of its functions that the baseline calls.
//!
//! cudarc's own loader panics on a missing library, and cannot be pointed at a folder.

use std::env;
use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};

use cudarc::cublaslt::sys::{cublasLtMatmulAlgo_t, cublasLtMatmulHeuristicResult_t};

use crate::lab::output;
use crate::toolchain::{cache, wheels};

const WHEELS: wheels::Wheels = wheels::Wheels {
    name: "cublas-13.1.0.3",
    requirements: include_str!("../../../toolchain/cublas-wheels.txt"),
};

pub const WHEEL_MAJOR: u32 = 13;

const HOW_TO_GET: &str =
    "Install the CUDA toolkit, and set CUDA_HOME or LD_LIBRARY_PATH to find it";

/// Any of cuBLAS's handles and descriptors.
pub type Opaque = *mut c_void;

/// Alpha or beta, in the type that the function takes.
type ScalarPtr = *const c_void;

macro_rules! functions {
    ($($($name:ident),+ ($($argument:ty),*);)*) => {
        functions! { @each $([$($name)+] unsafe extern "C" fn($($argument),*) -> c_int;)* }
    };
    (@each $([$($name:ident)+] $signature:ty;)*) => {
        /// Each function returns a status, which is 0 for success. The library is never unloaded.
        #[allow(non_snake_case)]
        pub struct Library {
            $($(pub $name: $signature,)+)*
        }

        impl Library {
            /// # Safety
            /// `library` must be cuBLAS, which brings cuBLASLt's symbols with it.
            unsafe fn bind(library: libloading::Library) -> Result<Self, libloading::Error> {
                let library = std::mem::ManuallyDrop::new(library);
                // SAFETY: the types are those of cuBLAS's headers, with enums as ints.
                Ok(unsafe { Self { $($($name: *library.get(stringify!($name))?,)+)* } })
            }
        }
    };
}

functions! {
    cublasGetProperty(c_int, *mut c_int);
    cublasCreate_v2, cublasLtMatmulPreferenceCreate(*mut Opaque);
    cublasDestroy_v2, cublasLtMatmulDescDestroy, cublasLtMatrixLayoutDestroy, cublasLtMatmulPreferenceDestroy(Opaque);
    cublasSetStream_v2(Opaque, Opaque);
    cublasSetMathMode, cublasSetAtomicsMode(Opaque, c_int);
    cublasSetWorkspace_v2(Opaque, u64, usize);
    cublasSgemm_v2, cublasDgemm_v2(Opaque, c_int, c_int, c_int, c_int, c_int, ScalarPtr, u64, c_int, u64, c_int, ScalarPtr, u64, c_int);
    cublasSgemmStridedBatched, cublasDgemmStridedBatched(Opaque, c_int, c_int, c_int, c_int, c_int, ScalarPtr, u64, c_int, i64, u64, c_int, i64, ScalarPtr, u64, c_int, i64, c_int);
    cublasGemmStridedBatchedEx(Opaque, c_int, c_int, c_int, c_int, c_int, ScalarPtr, u64, c_int, c_int, i64, u64, c_int, c_int, i64, ScalarPtr, u64, c_int, c_int, i64, c_int, c_int, c_int);
    cublasGemmEx(Opaque, c_int, c_int, c_int, c_int, c_int, ScalarPtr, u64, c_int, c_int, u64, c_int, c_int, ScalarPtr, u64, c_int, c_int, c_int, c_int);
    cublasSgemv_v2, cublasDgemv_v2, cublasCgemv_v2, cublasZgemv_v2(Opaque, c_int, c_int, c_int, ScalarPtr, u64, c_int, u64, c_int, ScalarPtr, u64, c_int);
    cublasSsymv_v2, cublasDsymv_v2, cublasCsymv_v2, cublasZsymv_v2, cublasChemv_v2, cublasZhemv_v2(Opaque, c_int, c_int, ScalarPtr, u64, c_int, u64, c_int, ScalarPtr, u64, c_int);
    cublasSsyrk_v2, cublasDsyrk_v2, cublasCsyrk_v2, cublasZsyrk_v2, cublasCherk_v2, cublasZherk_v2(Opaque, c_int, c_int, c_int, c_int, ScalarPtr, u64, c_int, ScalarPtr, u64, c_int);
    cublasLtMatmulDescCreate(*mut Opaque, c_int, c_int);
    cublasLtMatmulDescSetAttribute, cublasLtMatrixLayoutSetAttribute, cublasLtMatmulPreferenceSetAttribute(Opaque, c_int, *const c_void, usize);
    cublasLtMatrixLayoutCreate(*mut Opaque, c_int, u64, u64, i64);
    cublasLtMatmulAlgoGetHeuristic(Opaque, Opaque, Opaque, Opaque, Opaque, Opaque, Opaque, c_int, *mut cublasLtMatmulHeuristicResult_t, *mut c_int);
    cublasLtMatmul(Opaque, Opaque, ScalarPtr, u64, Opaque, u64, Opaque, ScalarPtr, u64, Opaque, u64, Opaque, *const cublasLtMatmulAlgo_t, u64, usize, Opaque);
}

impl Library {
    /// The newest cuBLAS on the machine that a driver for this major release of CUDA can run.
    pub fn find(driver: u32) -> Result<Self, String> {
        let toolkits = [
            env::var_os("CUDA_HOME").map(PathBuf::from),
            Some("/usr/local/cuda".into()),
            WHEELS.installed(),
        ];
        let folders =
            toolkits.iter().flatten().flat_map(|root| [root.join("lib64"), root.join("lib")]);
        // The empty folder leaves the search to the system's loader.
        let folders: Vec<_> = [PathBuf::new()].into_iter().chain(folders).collect();
        let found = (12..=driver)
            .rev()
            .find_map(|major| folders.iter().find_map(|folder| Self::load(folder, major).ok()));
        let download = if may_fetch(driver) { ", or let `ladder bench` download it" } else { "" };
        found.ok_or_else(|| {
            format!("no libcublas for CUDA {driver} was found. {HOW_TO_GET}{download}")
        })
    }

    /// As [`find`](Self::find), but downloads one if there is none and the feature allows.
    pub fn find_or_fetch(driver: u32) -> Result<Self, String> {
        let found = Self::find(driver);
        if found.is_ok() || !may_fetch(driver) {
            return found;
        }
        let failed = |error: &dyn std::fmt::Display| {
            format!("cuBLAS could not be downloaded ({error}). {HOW_TO_GET}")
        };
        let cache = cache::user_folder().map_err(|error| failed(&error))?;
        output::note(format!(
            "no cuBLAS found: installing NVIDIA's wheel (400 MB) into {}",
            cache.display()
        ));
        let root = WHEELS.install().map_err(|error| failed(&error))?;
        Self::load(&root.join("lib"), WHEEL_MAJOR).map_err(|error| failed(&error))
    }

    fn load(folder: &Path, major: u32) -> Result<Self, libloading::Error> {
        // SAFETY: a library of this name is cuBLAS, whose initialisers have no preconditions.
        unsafe {
            Self::bind(libloading::Library::new(folder.join(format!("libcublas.so.{major}")))?)
        }
    }

    /// Of the library that was loaded, such as `13.1.0`.
    pub fn version(&self) -> String {
        let major_minor_patch = [0, 1, 2].map(|property| {
            let mut value = 0;
            // SAFETY: the pointer is to a live integer.
            unsafe { (self.cublasGetProperty)(property, &mut value) };
            value.to_string()
        });
        major_minor_patch.join(".")
    }
}

fn may_fetch(driver: u32) -> bool {
    cfg!(feature = "fetch-cuda") && driver >= WHEEL_MAJOR
}
