//! Draws the ladder as an SVG.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::results::{Results, Row};
use super::{Failure, Result};

const PORTABLE: RGBColor = RGBColor(0x3b, 0x75, 0xaf);
const HOPPER: RGBColor = RGBColor(0x2e, 0x8b, 0x57);
const CUBLAS: RGBColor = RGBColor(0xc0, 0x39, 0x2b);
const PEAK: RGBColor = RGBColor(0x55, 0x55, 0x55);
const INK: RGBColor = RGBColor(0x1a, 0x1a, 0x1a);

const WIDTH: u32 = 860;
const BAR_PITCH: u32 = 24;

/// A bar for each rung on the first problem of a run, with cuBLAS and the card's peak drawn in.
/// It has its own white ground, so that it reads on light and dark pages alike.
pub fn ladder(results: &Results) -> Result<String> {
    let first =
        results.rows.first().ok_or_else(|| Failure::Input("there are no rows to plot".into()))?;
    let rows: Vec<_> = results.rows.iter().filter(|row| row.same_problem(first)).collect();
    let mut svg = String::new();
    draw(results, &rows, &mut svg)
        .map_err(|error| Failure::Run(format!("cannot draw the plot: {error}")))?;
    Ok(svg)
}

fn draw(
    results: &Results,
    rows: &[&Row],
    svg: &mut String,
) -> std::result::Result<(), Box<dyn std::error::Error>> {
    let (first, top) = (rows[0], rows.len() as f64);
    let canvas = SVGBackend::with_string(svg, (WIDTH, 110 + BAR_PITCH * rows.len() as u32))
        .into_drawing_area();
    canvas.fill(&WHITE)?;
    let font = |color: &RGBColor, side| {
        ("sans-serif", 17).into_font().color(color).pos(Pos::new(side, VPos::Center))
    };
    let title = format!("FP32 {} {} on {}", first.shape(), first.layout, results.gpu);
    let mut chart = ChartBuilder::on(&canvas)
        .caption(title, ("sans-serif", 21).into_font().color(&INK))
        .margin(8)
        .margin_left(140)
        .x_label_area_size(42)
        .build_cartesian_2d(0.0..results.peak_tflops * 1.06, -0.6..top + 0.5)?;
    chart
        .configure_mesh()
        .disable_mesh()
        .disable_y_axis()
        .x_label_formatter(&|tflops| format!("{tflops:.0}"))
        .label_style(("sans-serif", 17).into_font().color(&INK))
        .x_desc("TFLOP/s (blue: any card from sm_80 up; green: Hopper only)")
        .draw()?;

    let baseline = results.baselines.iter().find(|row| row.same_problem(first));
    let area = chart.plotting_area();
    for (step, row) in rows.iter().enumerate() {
        let (y, tflops) = (step as f64, row.tflops());
        let portable = crate::rungs().any(|rung| rung.name() == row.kernel && rung.is_portable());
        let color = if portable { PORTABLE } else { HOPPER };
        area.draw(&Rectangle::new([(0.0, y - 0.38), (tflops, y + 0.38)], color.filled()))?;
        let (left, middle) = chart.backend_coord(&(0.0, y));
        canvas.draw(&Text::new(
            row.kernel.as_str(),
            (left - 8, middle),
            font(&INK, HPos::Right),
        ))?;

        // A figure goes inside a long bar's foot, where no line can cross it.
        let figure = format!("{tflops:.1}");
        let (end, _) = chart.backend_coord(&(tflops, y));
        let (x, ink) = if end - left > 50 { (left + 6, WHITE) } else { (end + 6, INK) };
        canvas.draw(&Text::new(figure, (x, middle), font(&ink, HPos::Left)))?;
    }

    let cublas = baseline.map(|row| ("cuBLAS", row.tflops(), CUBLAS));
    for (name, tflops, color) in cublas.into_iter().chain([("peak", results.peak_tflops, PEAK)]) {
        area.draw(&PathElement::new([(tflops, -0.6), (tflops, top - 0.4)], color.stroke_width(2)))?;
        area.draw(&Text::new(
            format!("{name} {tflops:.1}"),
            (tflops, top),
            font(&color, HPos::Center),
        ))?;
    }
    Ok(canvas.present()?)
}
