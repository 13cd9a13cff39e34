//! Results as tables, in Markdown that also reads well on a terminal.

mod bars;
mod cells;
mod headline;
mod ladder;
pub mod level2;
mod markdown;
pub mod models;
mod ratios;
pub mod shapes;

pub use bars::bars;
pub use cells::*;
pub use headline::headline;
pub use ladder::{conditions, full, ranking, rung_below};
pub use markdown::{Table, grouped, markdown};
pub use ratios::Ratios;
