//! The library as another language sees it: types are values, matrices are addresses, and each call
//! brings a stream that someone else owns.

mod batches;
mod device;

pub use batches::{Axis, Batches, Tensor};
pub use device::{Device, Queue, QueueSettings, invalid};

pub use crate::backend::cuda::foreign::Drain;
pub use crate::engine::{CallOptions, WorkspaceSource};
pub use crate::matrix::{Dtype, Extent, LONGEST_SIDE, Operand, Strided, checked_side};
pub use crate::plan::{Epilogue, Request};
pub use crate::routine::Routine;
