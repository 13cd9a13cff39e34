//! Draws results as SVG.

mod bandwidth;
mod bars;
mod canvas;
mod chart;
mod data;
mod views;

pub use bandwidth::BandwidthModel;
pub use bars::ladder;
pub use data::PlotData;
pub use views::{bandwidth, errors, ratios, roofline, sizes};
