//! Everything around the library: checking, timing, the cuBLAS baseline, results and files.
//!
//! The lab uses the library and never the reverse.

#[cfg(feature = "plots")]
mod bandwidth;
pub mod bench;
pub mod buffer;
pub mod case;
pub mod check;
pub mod data;
pub mod destination;
pub mod device;
#[cfg(feature = "cli")]
pub mod doctor;
#[cfg(feature = "cli")]
pub mod explain;
pub mod host;
pub mod kernel;
pub mod limits;
pub mod list;
#[cfg(feature = "cli")]
pub mod matmul;
#[cfg(feature = "cli")]
mod npy;
pub mod output;
#[cfg(feature = "plots")]
pub mod plot;
#[cfg(feature = "cli")]
pub mod profile;
#[cfg(all(test, feature = "cli"))]
mod published;
#[cfg(feature = "cli")]
pub mod report;
pub mod results;
pub mod route;
pub mod sources;
pub mod survey;
pub mod table;
pub mod types;
#[cfg(feature = "cli")]
pub mod user_kernel;
pub mod values;

use cudarc::driver::DriverError;

pub use device::Engine;

pub use crate::engine::{Call, Shards};
use crate::toolchain;

/// The elements that one thread takes of a large matrix. A small one stays on the caller's thread.
const PARALLEL_CHUNK: usize = 1 << 20;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The user's arguments or files are at fault.
    #[error("{0}")]
    Input(String),
    /// A check or a run failed.
    #[error("{0}")]
    Run(String),
    /// The card or the host has too little memory. Smaller work can still run.
    #[error("{0}")]
    NoRoom(String),
    #[error(transparent)]
    Library(#[from] crate::Error),
}

impl Failure {
    pub fn exit_status(&self) -> u8 {
        use crate::Error::{InvalidArgument, UnknownRung};
        match self {
            Self::Input(_) | Self::Library(InvalidArgument { .. } | UnknownRung { .. }) => 2,
            _ => 1,
        }
    }
}

impl From<DriverError> for Failure {
    fn from(error: DriverError) -> Self {
        Self::Library(error.into())
    }
}

impl From<toolchain::Error> for Failure {
    fn from(error: toolchain::Error) -> Self {
        Self::Run(error.to_string())
    }
}

/// `len` copies of `value`, or a failure where `vec!` would abort.
fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    vector.try_reserve_exact(len).map_err(|_| no_room(len as f64 * size_of::<T>() as f64))?;
    vector.resize(len, value);
    Ok(vector)
}

fn no_room(bytes: f64) -> Failure {
    let gigabytes = bytes / 1e9;
    Failure::NoRoom(format!("the host has no room for {gigabytes:.1} GB: use a smaller product"))
}
