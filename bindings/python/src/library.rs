//! The stand-in for cuBLAS, which the wheel has beside this module. It holds the kernels for both.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use gemm_ladder::foreign::{Fatbins, unavailable};
use pyo3::prelude::*;

static PATH: OnceLock<PathBuf> = OnceLock::new();

/// The package tells its own folder as it is imported.
#[pyfunction]
pub fn set_folder(folder: PathBuf) {
    PATH.get_or_init(|| folder.join(gemm_ladder_run::LIBRARY));
}

/// The command `ladder-run`. It returns only if the program was not started, with the status to exit with.
#[pyfunction]
pub fn run(arguments: Vec<OsString>) -> i32 {
    gemm_ladder_run::run(arguments, PATH.get_or_init(PathBuf::new))
}

pub fn fatbins() -> gemm_ladder::Result<&'static Fatbins> {
    static FOUND: OnceLock<Result<&'static Fatbins, String>> = OnceLock::new();
    let find = || -> Result<_, libloading::Error> {
        // SAFETY: it was built with this module, has a symbol of this type, and is never unloaded.
        unsafe {
            let library =
                Box::leak(Box::new(libloading::Library::new(PATH.get_or_init(PathBuf::new))?));
            Ok(**library.get::<*const &Fatbins>("GEMM_LADDER_FATBINS")?)
        }
    };
    let explain = |error: libloading::Error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        format!("the kernels cannot be loaded ({cause}). Install the package again, with pip")
    };
    FOUND.get_or_init(|| find().map_err(explain)).clone().map_err(unavailable)
}
