//! Runs launches on a GPU, through cudarc.

mod backend;
pub mod capture;
pub mod driver;
pub mod foreign;
mod loader;
pub mod memory;
mod pool;
mod replay;
pub mod stream_key;
mod tensor_map;

pub use backend::Cuda;
pub use replay::Replays;
