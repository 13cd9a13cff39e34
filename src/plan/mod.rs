//! From a request to the launches that compute it. Makes no CUDA call.
//!
//! ```text
//! Request --validate--> Problem --cost model--> Choice --> Plan
//! ```

mod builder;
mod choice;
mod cost;
mod epilogue;
mod gemm;
mod launches;
pub mod level2;
mod lowering;
mod memo;
mod moduli;
mod panels;
mod problem;
mod search;
mod split_k;
mod stream_k;
mod structure;
mod template;
mod tensor_maps;
#[cfg(test)]
mod tests;
mod triangle;

pub use builder::{CACHE_LINE, Plan, image_of};
#[cfg(feature = "lab")]
pub use builder::{MOST_IN_TURN, helper_image};
pub use choice::{Choice, Settings};
pub use cost::Estimate;
pub use epilogue::Epilogue;
pub use gemm::Work;
#[cfg(feature = "lab")]
pub use gemm::{Gemm, runs};
pub use memo::Choices;
#[cfg(feature = "lab")]
pub use moduli::MOST_TERMS as MOST_MODULAR_TERMS;
pub use problem::{Problem, Request};
#[cfg(feature = "cli")]
pub use search::estimates;
#[cfg(feature = "lab")]
pub use split_k::MOST_TERMS;
pub use structure::{Fill, Structure};
pub use template::Template;
