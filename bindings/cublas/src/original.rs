//! The real functions. A process may have several copies of cuBLAS, and a handle belongs to one.

use std::ffi::CStr;
use std::sync::OnceLock;

use gemm_ladder_run::call::Name;

use crate::api::{HandleApi, is_supported};
use crate::lt_api::LtApi;
use crate::objects::Object;

/// The calls of any further copy go straight to it.
pub const MOST_COPIES: usize = 4;
pub const MOST_FUNCTIONS: usize = 64;

static ORIGINALS: [[OnceLock<Original>; MOST_COPIES]; MOST_FUNCTIONS] =
    [const { [const { OnceLock::new() }; MOST_COPIES] }; MOST_FUNCTIONS];

/// One function of one copy.
pub struct Original {
    pub name: Name,
    pub address: usize,
    /// What else its stand-in needs of that copy.
    pub api: Api,
}

#[allow(clippy::large_enum_variant, reason = "a box would be one more page for each call to touch")]
pub enum Api {
    Handles(HandleApi),
    Lt(LtApi),
}

impl Original {
    /// Its stand-in is handed out only once it is registered.
    pub fn get(function: usize, copy: usize) -> &'static Self {
        ORIGINALS[function][copy].wait()
    }

    /// Returns which copy the function at this address is, or None if it is to be left alone.
    pub fn register(function: usize, name: &CStr, address: usize) -> Option<usize> {
        let copies = &ORIGINALS[function];
        let is_it =
            |copy: &OnceLock<Self>| copy.get().is_some_and(|known| known.address == address);
        if let Some(copy) = copies.iter().position(is_it) {
            return Some(copy);
        }
        // No lock is held meanwhile, since the dynamic linker takes its own.
        let mut new = Self::new(name.to_str().ok()?, address)?;
        for (index, copy) in copies.iter().enumerate() {
            match copy.set(new) {
                Err(back) if !is_it(copy) => new = back,
                _ => return Some(index),
            }
        }
        None
    }

    fn new(name: &str, address: usize) -> Option<Self> {
        let object = Object::at(address).filter(is_supported)?;
        let api = match name.starts_with("cublasLt") {
            true => Api::Lt(LtApi::of(&object)?),
            false => Api::Handles(HandleApi::of(&object)?),
        };
        object.pin();
        Some(Self { name: Name::new(name), address, api })
    }
}
