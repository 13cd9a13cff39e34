//! The shared objects of the process, and lookups that go past this library's own `dlsym`.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, slice};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;

/// The version that glibc's `dlsym` has had from the start.
#[cfg(target_arch = "x86_64")]
const DLSYM_VERSION: &CStr = c"GLIBC_2.2.5";
#[cfg(target_arch = "aarch64")]
const DLSYM_VERSION: &CStr = c"GLIBC_2.17";

/// The one that the program would have called, which may be another preloaded library's.
///
/// Allocators and sanitizers call `dlsym` before they are ready, so this neither allocates nor locks.
pub fn next_dlsym() -> Dlsym {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the names end in NUL, and glibc has the function, whose signature this is.
    unsafe {
        if NEXT.load(Relaxed) == 0 {
            let own = libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), DLSYM_VERSION.as_ptr());
            let own = mem::transmute::<*mut c_void, Dlsym>(own);
            NEXT.store(own(libc::RTLD_NEXT, c"dlsym".as_ptr()), Relaxed);
        }
        mem::transmute::<usize, Dlsym>(NEXT.load(Relaxed))
    }
}

/// Leaves no error for the program's `dlerror` to find.
///
/// # Safety
/// The handle must be live, or `RTLD_NEXT`.
unsafe fn symbol(handle: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: the caller vouches for the handle.
    unsafe {
        let address = next_dlsym()(handle, name.as_ptr());
        libc::dlerror();
        (address != 0).then_some(address)
    }
}

/// Among the objects that all others see, after this library.
pub fn next_symbol(name: &CStr) -> Option<usize> {
    // SAFETY: that handle is always valid.
    unsafe { symbol(libc::RTLD_NEXT, name) }
}

pub struct Object {
    /// Empty for the program itself.
    path: CString,
    segments: Vec<Range<usize>>,
}

impl Object {
    /// In the order in which they were loaded.
    pub fn all() -> Vec<Self> {
        unsafe extern "C" fn add(
            info: *mut libc::dl_phdr_info,
            _: usize,
            all: *mut c_void,
        ) -> c_int {
            // SAFETY: the dynamic linker describes a live object, and passes on the list below.
            unsafe {
                let info = &*info;
                let headers = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
                let loaded = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
                let segments = loaded.map(|header| {
                    let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
                    start..start + header.p_memsz as usize
                });
                let path = CStr::from_ptr(info.dlpi_name).into();
                (*all.cast::<Vec<Object>>()).push(Object { path, segments: segments.collect() });
            }
            0
        }
        let mut all = Vec::new();
        // SAFETY: the list outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
        all
    }

    pub fn at(address: usize) -> Option<Self> {
        Self::all().into_iter().find(|object| object.segment_at(address).is_some())
    }

    pub fn segment_at(&self, address: usize) -> Option<Range<usize>> {
        self.segments.iter().find(|segment| segment.contains(&address)).cloned()
    }

    pub fn is_this_library(&self) -> bool {
        self.segment_at(next_dlsym as *const () as usize).is_some()
    }

    /// cuBLASLt counts too, as does a copy that a wheel has renamed.
    pub fn is_cublas(&self) -> bool {
        let name = self.path.as_bytes().rsplit(|&byte| byte == b'/').next();
        name.is_some_and(|name| name.starts_with(b"libcublas"))
    }

    /// In it, or in what it links. None for the program itself.
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        let handle = self.open()?;
        // SAFETY: the handle is live until it is closed here.
        unsafe {
            let address = symbol(handle, name);
            libc::dlclose(handle);
            address
        }
    }

    /// It then stays loaded, whatever the program closes.
    pub fn pin(&self) {
        self.open();
    }

    fn open(&self) -> Option<*mut c_void> {
        if self.path.is_empty() {
            return None;
        }
        // SAFETY: the path ends in NUL, and nothing is loaded.
        unsafe {
            let handle = libc::dlopen(self.path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            libc::dlerror();
            (!handle.is_null()).then_some(handle)
        }
    }
}
