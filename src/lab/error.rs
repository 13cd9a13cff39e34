//! What can go wrong in the lab, and the exit status of each.

use std::fmt::Display;
use std::path::Path;

use cudarc::driver::DriverError;

use crate::toolchain;

pub type Result<T> = std::result::Result<T, LabError>;

#[derive(Debug, thiserror::Error)]
pub enum LabError {
    /// The user's arguments or files are at fault.
    #[error("{0}")]
    Input(String),
    /// A check or a run failed.
    #[error("{0}")]
    Run(String),
    /// The card or the host has too little memory. Smaller work can still run.
    #[error("{0}")]
    NoRoom(String),
    #[error(transparent)]
    Library(#[from] crate::Error),
}

impl LabError {
    /// One of the user's files is at fault.
    pub fn in_file(path: impl AsRef<Path>, why: impl Display) -> Self {
        Self::Input(format!("{}: {why}", path.as_ref().display()))
    }

    pub fn exit_status(&self) -> u8 {
        use crate::Error::{InvalidArgument, UnknownRung};
        match self {
            Self::Input(_) | Self::Library(InvalidArgument { .. } | UnknownRung { .. }) => 2,
            _ => 1,
        }
    }
}

impl From<DriverError> for LabError {
    fn from(error: DriverError) -> Self {
        Self::Library(error.into())
    }
}

impl From<toolchain::ToolError> for LabError {
    fn from(error: toolchain::ToolError) -> Self {
        Self::Run(error.to_string())
    }
}
