//! Describes one product to check or time: its shape, batch, layout, types, scalars, data and
//! epilogue.

mod data;
mod epilogue;
mod level2;
mod limits;
mod product;
mod rank_k;
mod shape;
mod text;
mod types;

pub use data::{Data, ElementPosition};
pub use epilogue::{Bias, EpilogueSpec, SourceMatrix};
pub use level2::{Devices, Level2, Routine, device_list};
pub use limits::Limits;
pub use product::{Case, DEFAULT_SEED};
pub use rank_k::{Operation, RankK};
pub use shape::{Layout, Placement, Shape, Spacing};
pub use types::{Dtype, TypePair, require_dtype};
