//! What every plot is drawn on, and its colours.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::lab::{LabError, Result};

pub type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Drawn = std::result::Result<(), Box<dyn std::error::Error>>;

pub const WIDTH: u32 = 860;

pub const GROUND: RGBColor = RGBColor(0xfe, 0xfe, 0xfe);
pub const INK: RGBColor = RGBColor(0x1a, 0x1a, 0x1a);
pub const GRID: RGBColor = RGBColor(0xe2, 0xe4, 0xe8);
pub const LIMIT: RGBColor = RGBColor(0x55, 0x55, 0x55);
pub const CUBLAS: RGBColor = RGBColor(0xc0, 0x39, 0x2b);

/// What those become for a reader who prefers dark. Each plot has a ground of its own, so it also
/// reads on a page that does not follow that preference.
const IN_THE_DARK: [(RGBColor, &str); 5] = [
    (GROUND, "#0d1117"),
    (INK, "#e6edf3"),
    (GRID, "#2b323b"),
    (LIMIT, "#aab2bb"),
    (CUBLAS, "#ff7b72"),
];

/// For the kernels. They read on either ground, and none is cuBLAS's red.
pub const PALETTE: [RGBColor; 6] = [
    RGBColor(0x3b, 0x7d, 0xc4),
    RGBColor(0x2e, 0x8b, 0x57),
    RGBColor(0xa8, 0x74, 0x00),
    RGBColor(0x96, 0x5f, 0xd4),
    RGBColor(0x12, 0x96, 0xa6),
    RGBColor(0xd0, 0x5a, 0xa8),
];

/// An SVG with this title above what `draw` makes.
pub fn svg(title: &str, height: u32, draw: impl FnOnce(&Canvas) -> Drawn) -> Result<String> {
    let mut text = String::new();
    let paint = |canvas: Canvas| -> Drawn {
        canvas.fill(&GROUND)?;
        let style = ("sans-serif", 20).into_font().color(&INK);
        let style = style.pos(Pos::new(HPos::Center, VPos::Center));
        canvas.draw(&Text::new(title, (WIDTH as i32 / 2, 20), style))?;
        draw(&canvas)?;
        Ok(canvas.present()?)
    };
    paint(SVGBackend::with_string(&mut text, (WIDTH, height)).into_drawing_area())
        .map_err(|error| LabError::Run(format!("cannot draw the plot: {error}")))?;

    let rule = |(RGBColor(r, g, b), dark): (RGBColor, &str)| {
        let light = format!("#{r:02X}{g:02X}{b:02X}");
        format!("[fill='{light}']{{fill:{dark}}}[stroke='{light}']{{stroke:{dark}}}")
    };
    let rules = IN_THE_DARK.map(rule).concat();
    let style = format!("><style>@media (prefers-color-scheme:dark){{{rules}}}</style>");
    Ok(text.replacen('>', &style, 1))
}

pub fn font(color: &RGBColor, side: HPos) -> TextStyle<'static> {
    ("sans-serif", 17).into_font().color(color).pos(Pos::new(side, VPos::Center))
}

/// The room that the longest of these labels takes, in pixels.
pub fn room_for<'a>(labels: impl Iterator<Item = &'a str>) -> u32 {
    labels.map(|label| shortened(label).chars().count() as u32 * 8).max().unwrap_or_default()
}

/// A sweep's labels differ at their ends, so it is the start that goes.
pub fn shortened(label: &str) -> String {
    const LONGEST: usize = 34;
    let excess = label.chars().count().saturating_sub(LONGEST);
    let kept = label.chars().skip(excess).filter(|c| !c.is_control());
    (excess > 0).then_some('…').into_iter().chain(kept).collect()
}

/// A number on an axis, as short as it can be.
pub fn tick(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}
