//! Everything that a call can refuse or fail with.

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

/// The result of a call into this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call was refused or failed. A refused call has launched nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument breaks the rules of the call.
    #[error("invalid argument `{argument}`: {reason}")]
    #[non_exhaustive]
    InvalidArgument {
        /// The parameter's name, such as `"b"` or `"row_stride"`.
        argument: &'static str,
        /// What is wrong with it.
        reason: String,
    },

    /// No rung has this name.
    #[error("there is no rung `{name}`; the rungs are {known}")]
    #[non_exhaustive]
    UnknownRung {
        /// The name that was asked for.
        name: String,
        /// The names that there are, as a list for the message.
        #[doc(hidden)]
        known: String,
    },

    /// The kernel cannot run on this card or with this driver.
    #[error("{kernel} cannot run here: {reason}")]
    #[non_exhaustive]
    Unsupported {
        /// The rung's name, or the source file of a helper kernel.
        kernel: &'static str,
        /// What it needs, and how to get that.
        reason: String,
    },

    /// There is no driver, or no such GPU.
    #[error("{reason}")]
    #[non_exhaustive]
    NoDevice {
        /// What is missing, and how to get it.
        reason: String,
    },

    /// The card has too little free memory. The handle stays usable.
    #[error("the GPU is out of memory: free some, or use a smaller product")]
    #[non_exhaustive]
    OutOfMemory {},

    /// Any other failure that the CUDA driver reports.
    #[error("CUDA error {code}: {description}")]
    #[non_exhaustive]
    Driver {
        /// The driver's `CUresult`.
        code: u32,
        /// The driver's words for it.
        description: String,
    },

    /// The emulator cannot run, or has caught a kernel at something that a GPU does not allow.
    #[cfg(feature = "emulator")]
    #[doc(hidden)]
    #[error("{0}")]
    Emulator(String),
}

impl Error {
    pub(crate) fn invalid(argument: &'static str, reason: impl Into<String>) -> Self {
        Self::InvalidArgument { argument, reason: reason.into() }
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        if error.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            return Self::OutOfMemory {};
        }
        let description = match error.error_string() {
            Ok(words) => words.to_string_lossy().into_owned(),
            Err(_) => format!("{:?}", error.0),
        };
        Self::Driver { code: error.0 as u32, description }
    }
}
