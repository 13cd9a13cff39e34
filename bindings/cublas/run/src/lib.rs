//! `ladder-run` starts a program with the stand-in for cuBLAS preloaded, and tells what that did.
//!
//! ```text
//! ladder-run --exec--> the program, and its children: each counts its calls in the ledger
//!     |
//!     +--> the watcher: when the program ends, it prints the ledger's summary and writes the log
//! ```

pub mod call;
mod command;
pub mod ledger;
pub mod log;
pub mod report;
pub mod settings;
pub mod watcher;

pub use command::{LIBRARY, run};
