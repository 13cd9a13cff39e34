//! Takes a call from views to a problem, a plan and a backend.

mod entrance;
mod shards;
mod views;

pub use entrance::{CallOptions, Engine, WorkspaceSource};
pub use shards::Shards;
pub use views::MatVecArgs;
