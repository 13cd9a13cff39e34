//! Takes a call from views to a problem, a plan and a backend.

mod entrance;
mod options;
mod shards;
mod views;

pub use entrance::Engine;
pub use options::{CallOptions, WorkspaceSource};
pub use shards::Shards;
pub use views::MatVecArgs;
