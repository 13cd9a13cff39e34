//! What a call can be asked besides its operands.

use crate::Result;
use crate::matrix::Workspace;
use crate::plan::Choice;

#[doc(hidden)]
#[derive(Default)]
pub struct CallOptions<'w> {
    pub workspace: WorkspaceSource<'w>,
    /// Takes the place of the cost model's.
    pub choice: Option<Choice>,
}

#[doc(hidden)]
#[derive(Default)]
pub enum WorkspaceSource<'w> {
    /// The backend's own, which is ordered on its stream.
    #[default]
    Pool,
    /// If it is too small, its size becomes the budget.
    Lent(Workspace<'w>),
    /// Gives the address of so many bytes that are reused only in stream order, or None if it has no
    /// room for them.
    Allocator(&'w mut dyn FnMut(u64) -> Result<Option<u64>>),
}

impl<'w> From<Option<Workspace<'w>>> for CallOptions<'w> {
    fn from(workspace: Option<Workspace<'w>>) -> Self {
        Self { workspace: workspace.map(WorkspaceSource::Lent).unwrap_or_default(), choice: None }
    }
}
