//! Loads each embedded image on first use.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr::{self, null_mut};
use std::sync::Mutex;

use cudarc::driver::sys::{self, CUfunction, CUfunction_attribute, CUlibrary};

use crate::Result;
use crate::lock::lock;
use crate::module::{Entry, Fatbins, Image};

/// A driver handle that may move between threads.
#[derive(Clone, Copy)]
pub struct Handle<T>(pub T);

// SAFETY: it wraps only opaque driver handles, and the driver's calls are thread-safe.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

/// By the address of the image. They stay for the life of the process, since a captured graph may
/// launch their kernels long after the handle that loaded them is gone.
static LIBRARIES: Mutex<BTreeMap<usize, Handle<CUlibrary>>> = Mutex::new(BTreeMap::new());

/// The kernels that are ready to launch in one context, by the addresses of the image and the entry point.
pub struct Functions {
    ready: Mutex<BTreeMap<[usize; 2], Handle<CUfunction>>>,
    fatbins: &'static Fatbins,
}

impl Functions {
    pub fn new(fatbins: &'static Fatbins) -> Self {
        Self { ready: Mutex::default(), fatbins }
    }

    /// The context must be current.
    pub fn get(&self, image: &'static Image, entry: &'static Entry) -> Result<CUfunction> {
        let key = [ptr::from_ref(image).addr(), ptr::from_ref(entry).addr()];
        let mut functions = lock(&self.ready);
        if let Some(function) = functions.get(&key) {
            return Ok(function.0);
        }
        let library = library(image, self.fatbins)?;
        let name = CString::new(entry.name).unwrap_or_default();
        let (mut kernel, mut function) = (null_mut(), null_mut());
        let bytes = image.geometry.shared_bytes as i32;
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the library is never unloaded, the name ends in NUL, and each call fills in the
        // handle that the next one takes.
        unsafe {
            sys::cuLibraryGetKernel(&mut kernel, library, name.as_ptr()).result()?;
            sys::cuKernelGetFunction(&mut function, kernel).result()?;
            sys::cuFuncSetAttribute(function, limit, bytes).result()?;
        }
        functions.insert(key, Handle(function));
        Ok(function)
    }
}

fn library(image: &'static Image, fatbins: &'static Fatbins) -> Result<CUlibrary> {
    let key = ptr::from_ref(image).addr();
    let mut libraries = lock(&LIBRARIES);
    if let Some(library) = libraries.get(&key) {
        return Ok(library.0);
    }
    let (mut library, code, none) =
        (null_mut(), image.code.bytes(fatbins).as_ptr().cast(), null_mut());
    // SAFETY: the code is a whole fatbin or cubin, of which the driver takes a copy, and both lists
    // of options are empty.
    unsafe { sys::cuLibraryLoadData(&mut library, code, null_mut(), none, 0, null_mut(), none, 0) }
        .result()?;
    libraries.insert(key, Handle(library));
    Ok(library)
}
