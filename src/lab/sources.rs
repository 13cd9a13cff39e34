//! The sources that the program carries, and which of them is a rung's.

use crate::Rung;
pub use crate::backend::emulator::sources::{FILES, unpacked, write};

/// A rung's name under `kernels/`, and its text.
pub fn of(rung: &Rung) -> (&'static str, &'static str) {
    let file = rung.module.file.trim_start_matches("kernels/");
    FILES.iter().copied().find(|&(name, _)| name == file).unwrap_or_default()
}
