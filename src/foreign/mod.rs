//! The library as another language sees it: types are values, matrices are addresses, and each call
//! brings a stream that someone else owns.

mod batches;
pub mod blas;
mod device;

pub use batches::{Axis, Batches, Tensor};
pub use device::{Device, Expectation, Queue, QueueSettings, invalid, unavailable};

pub use crate::backend::Card;
pub use crate::backend::cuda::capture::{Relaxed, keep_for_graph};
pub use crate::backend::cuda::foreign::{Drain, current_gpu};
pub use crate::backend::cuda::memory::PoolMemory;
pub use crate::backend::cuda::stream_key::{StreamKey, stream_key};
pub use crate::compensated::CompensatedSum;
pub use crate::engine::{CallOptions, WorkspaceSource};
pub use crate::lock::lock;
pub use crate::matrix::{Dtype, Extent, LONGEST_SIDE, Operand, Strided, checked_side};
pub use crate::module::{FATBINS, Fatbins};
pub use crate::plan::{CACHE_LINE, Epilogue, Fill, Request, Structure};
pub use crate::routine::Routine;
