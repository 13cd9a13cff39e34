//! Draws results as SVG.

mod bars;
mod canvas;
mod chart;
mod data;
mod views;

pub use bars::ladder;
pub use chart::{Chart, ChartAxis, Series};
pub use data::PlotData;
pub use views::{BandwidthModel, bandwidth, errors, ratios, roofline, sizes};
