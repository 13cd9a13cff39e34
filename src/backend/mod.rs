//! Runs launches: on a GPU, or on the emulator.

mod access;
mod card;
pub mod cuda;
#[cfg(feature = "emulator")]
#[cfg_attr(not(feature = "lab"), allow(dead_code))]
pub mod emulator;
mod interface;
mod launch;

pub use access::{Access, Claim};
pub use card::Card;
#[cfg(feature = "lab")]
pub use interface::argument;
pub use interface::{Allocation, Backend, EncodedMap, Location};
pub use launch::{Arguments, Launch, MOST_SCALARS, Region, Step, TensorMap, TensorMaps, launches};
