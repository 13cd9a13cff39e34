//! Checked views of matrices in GPU memory.

mod broadcast;
mod buffer;
mod element;
mod extent;
mod footprint;
mod operand;
mod vector;
mod views;

#[cfg(feature = "cli")]
pub use broadcast::broadcast_len;
pub use broadcast::broadcast_stride;
pub(crate) use buffer::{Address, Memory, MemoryMut};
pub use buffer::{Buffer, BufferMut, Workspace};
pub use element::{Complex, Dtype, Element, ProductOf};
pub use extent::{Extent, LONGEST_SIDE, POINTER_BYTES, checked_side};
pub(crate) use footprint::{Footprint, Lines};
pub use operand::{AnyMut, AnyRef, Operand};
pub use vector::{Strided, VecMut, VecRef};
pub use views::{MatMut, MatRef};

pub(crate) use crate::params::Order;
