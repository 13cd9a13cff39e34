//! Where the lab multiplies: a GPU or the emulator, its memory, and the kernels that run on it.

mod array;
mod emulator_limit;
mod host;
mod kernel;
mod lab_device;
mod launch_log;
mod route;
mod setup;

pub use array::DeviceArray;
pub use host::{HostArray, PARALLEL_CHUNK, Pages, filled};
pub use kernel::{Kernel, UserKernel};
pub use lab_device::{KernelEngine, LabDevice};
pub use route::Route;
pub use setup::{DeviceId, Setup};

// What the tests need of the library's own types, to make calls on a device.
pub use crate::engine::{CallOptions, MatVecArgs, Shards};
pub use crate::matrix::{AnyMut, AnyRef, Extent, Strided};
pub use crate::params::SplitPath;
pub use crate::plan::{Choice, Fill, Request, Structure};
