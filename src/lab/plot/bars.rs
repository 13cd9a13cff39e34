//! The ladder: a bar for each kernel.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::Data;
use super::canvas::{CUBLAS, Canvas, Drawn, INK, LIMIT, PALETTE, font, room_for, shortened, svg};
use crate::lab::Result;
use crate::lab::results::Row;

const PITCH: u32 = 24;

/// By a kernel's kind, in the order of the palette.
const KINDS: [&str; 3] =
    ["blue: any card from sm_80 up", "green: Hopper only", "brown: not a rung"];

/// On the first problem, with cuBLAS and the card's peak drawn in.
pub fn ladder(data: &Data) -> Result<String> {
    let rows: Vec<_> = data.kernels_on(data.first()).collect();
    let first = data.first();
    let dtype = if first.dtype == "f32" { "f32 " } else { "" };
    let title = format!("{dtype}{} on {}", first.problem(), data.gpu);
    svg(&title, 120 + PITCH * rows.len() as u32, |canvas| draw(data, &rows, canvas))
}

fn kind(row: &Row) -> usize {
    let rung = crate::rungs().find(|rung| rung.name() == row.kernel);
    rung.map_or(2, |rung| usize::from(!rung.is_portable()))
}

fn draw(data: &Data, rows: &[&Row], canvas: &Canvas) -> Drawn {
    let cublas = data.cublas_on(data.first()).map(|row| ("cuBLAS", row.tflops(), CUBLAS));
    let peak = data.peak_tflops.map(|tflops| ("peak", tflops, LIMIT));
    let lines: Vec<_> = cublas.into_iter().chain(peak).collect();
    let speeds = rows.iter().map(|row| row.tflops()).chain(lines.iter().map(|line| line.1));
    let (top, right) = (rows.len() as f64, speeds.fold(0.0, f64::max) * 1.09);

    let mut chart = ChartBuilder::on(canvas)
        .margin(8)
        .margin_top(40)
        .margin_left(16 + room_for(rows.iter().map(|row| &*row.kernel)))
        .x_label_area_size(44)
        .build_cartesian_2d(0.0..right, -0.6..top + 0.5)?;
    let shown = (0..KINDS.len()).filter(|&own| rows.iter().any(|row| kind(row) == own));
    let key: Vec<_> = shown.map(|own| KINDS[own]).collect();
    chart
        .configure_mesh()
        .disable_mesh()
        .disable_y_axis()
        .axis_style(INK)
        .x_label_formatter(&|&tflops| super::tick(tflops))
        .label_style(("sans-serif", 17).into_font().color(&INK))
        .x_desc(format!("TFLOP/s ({})", key.join("; ")))
        .draw()?;

    let area = chart.plotting_area();
    for (step, row) in rows.iter().enumerate() {
        let (y, tflops) = (step as f64, row.tflops());
        let bar = [(0.0, y - 0.38), (tflops, y + 0.38)];
        area.draw(&Rectangle::new(bar, PALETTE[kind(row)].filled()))?;
        let (left, middle) = chart.backend_coord(&(0.0, y));
        let name = shortened(&row.kernel);
        canvas.draw(&Text::new(name, (left - 8, middle), font(&INK, HPos::Right)))?;

        // A figure goes inside a long bar's foot, where no line can cross it.
        let (end, _) = chart.backend_coord(&(tflops, y));
        let (x, ink) = if end - left > 50 { (left + 6, WHITE) } else { (end + 6, INK) };
        canvas.draw(&Text::new(format!("{tflops:.1}"), (x, middle), font(&ink, HPos::Left)))?;
    }

    // The two labels face away from each other, since the lines may be close.
    for (&(name, tflops, color), is_first) in lines.iter().zip([true, false]) {
        let side = if is_first && tflops > right / 2.0 { HPos::Right } else { HPos::Center };
        area.draw(&PathElement::new([(tflops, -0.6), (tflops, top - 0.4)], color.stroke_width(2)))?;
        area.draw(&Text::new(format!("{name} {tflops:.1}"), (tflops, top), font(&color, side)))?;
    }
    Ok(())
}
