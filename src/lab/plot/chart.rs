//! Points and lines against two axes, with a key beside them.

use std::f64::consts::TAU;
use std::ops::Range;

use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{
    CUBLAS, Canvas, Drawn, GRID, INK, LIMIT, PALETTE, WIDTH, font, room_for, shortened, svg, tick,
};
use crate::lab::Result;
use crate::lab::results::BASELINE;

const HEIGHT: u32 = 480;
const KEY_PITCH: i32 = 21;
const KEY_TOP: i32 = 56;

pub type Point = (f64, f64);

/// A line, from the ranges of the two axes.
type GuideLine = dyn Fn(&Range<f64>, &Range<f64>) -> Vec<Point>;

pub struct ChartAxis {
    pub title: String,
    /// None for a linear axis from zero.
    pub log_base: Option<f64>,
}

/// A kernel's points.
pub struct Series {
    pub name: String,
    /// Picks its colour and its marker, the same in every plot.
    pub index: usize,
    pub points: Vec<Point>,
}

/// A dashed line, such as a limit of the card.
pub struct Guide {
    pub name: String,
    /// A point on it that the axes must reach. A NaN leaves that axis free.
    pub anchor: Point,
    pub path: Box<GuideLine>,
}

pub struct Chart {
    pub title: String,
    pub x: ChartAxis,
    pub y: ChartAxis,
    pub series: Vec<Series>,
    /// Whether a series' points are joined.
    pub joined: bool,
    pub guides: Vec<Guide>,
}

impl ChartAxis {
    fn place(&self, value: f64) -> f64 {
        self.log_base.map_or(value, |base| value.log(base))
    }

    fn value(&self, place: f64) -> f64 {
        self.log_base.map_or(place, |base| base.powf(place))
    }

    /// In places. A logarithmic axis takes in at least two whole powers, for its ticks.
    fn range(&self, values: impl Iterator<Item = f64>) -> Range<f64> {
        let places = values.map(|value| self.place(value)).filter(|place| place.is_finite());
        let (least, most) = places.fold((f64::MAX, f64::MIN), |(a, b), x| (a.min(x), b.max(x)));
        match self.log_base {
            _ if least > most => 0.0..1.0,
            None => 0.0..most * 1.08,
            Some(_) if most.floor() - least.ceil() >= 1.0 => least - 0.2..most + 0.2,
            Some(_) => (least - 0.05).floor() - 0.05..(most + 0.05).ceil() + 0.05,
        }
    }

    /// The most ticks that leave a logarithmic axis's on whole powers.
    fn ticks(&self, range: &Range<f64>) -> usize {
        self.log_base
            .map_or(10, |_| ((range.end.floor() - range.start.ceil()) as usize + 1).min(12))
    }
}

impl Chart {
    pub fn svg(&self) -> Result<String> {
        let entries = (self.series.len() + self.guides.len()) as i32;
        let height = HEIGHT.max((KEY_TOP + KEY_PITCH * entries) as u32);
        svg(&self.title, height, |canvas| self.draw(canvas))
    }

    fn draw(&self, canvas: &Canvas) -> Drawn {
        let anchors = || self.guides.iter().map(|guide| guide.anchor);
        let all = || self.series.iter().flat_map(|series| series.points.clone()).chain(anchors());
        let (xs, ys) = (self.x.range(all().map(|at| at.0)), self.y.range(all().map(|at| at.1)));
        let names = self.series.iter().map(|series| &*series.name);
        let key_width = 46 + room_for(names.chain(self.guides.iter().map(|guide| &*guide.name)));
        let mut chart = ChartBuilder::on(canvas)
            .margin(8)
            .margin_top(44)
            .margin_right(key_width)
            .x_label_area_size(48)
            .y_label_area_size(66)
            .build_cartesian_2d(xs.clone(), ys.clone())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(INK)
            .x_labels(self.x.ticks(&xs))
            .y_labels(self.y.ticks(&ys))
            .x_label_formatter(&|&place| tick(self.x.value(place)))
            .y_label_formatter(&|&place| tick(self.y.value(place)))
            .label_style(("sans-serif", 17).into_font().color(&INK))
            .x_desc(&self.x.title)
            .y_desc(&self.y.title)
            .draw()?;

        let pixel = |&(x, y): &Point| {
            let y = self.y.place(y).clamp(ys.start, ys.end);
            chart.backend_coord(&(self.x.place(x).clamp(xs.start, xs.end), y))
        };
        let left = (WIDTH - key_width) as i32 + 12;
        let mut lines = (KEY_TOP..).step_by(KEY_PITCH as usize);
        let label =
            |name: &str, y| Text::new(shortened(name), (left + 28, y), font(&INK, HPos::Left));

        let values =
            |axis: &ChartAxis, range: &Range<f64>| axis.value(range.start)..axis.value(range.end);
        let spans = (values(&self.x, &xs), values(&self.y, &ys));
        for ((guide, dash), y) in self.guides.iter().zip([9, 2].into_iter().cycle()).zip(&mut lines)
        {
            let path = (guide.path)(&spans.0, &spans.1).iter().map(pixel).collect();
            for path in [path, vec![(left, y), (left + 22, y)]] {
                canvas.draw(&DashedPathElement::new(path, dash, 4, LIMIT.stroke_width(2)))?;
            }
            canvas.draw(&label(&guide.name, y))?;
        }
        // The key runs down from the top of the ladder, as the points mostly do.
        for (Series { name, index, points }, y) in self.series.iter().rev().zip(lines) {
            let is_cublas = name == BASELINE;
            let color = if is_cublas { CUBLAS } else { PALETTE[index % PALETTE.len()] };
            let corners = if is_cublas { 4 } else { [16, 3, 5][index / PALETTE.len() % 3] };
            let mut path: Vec<_> = points.iter().map(pixel).collect();
            if self.joined {
                let style = color.stroke_width(if is_cublas { 3 } else { 2 });
                canvas.draw(&PathElement::new(path.clone(), style))?;
            }
            path.push((left + 11, y));
            for centre in path {
                canvas.draw(&Polygon::new(marker(centre, corners), color.filled()))?;
            }
            canvas.draw(&label(if is_cublas { "cuBLAS" } else { name }, y))?;
        }
        Ok(())
    }
}

/// A regular polygon that points up. One with few corners is drawn larger, to weigh the same.
fn marker((x, y): (i32, i32), corners: u32) -> Vec<(i32, i32)> {
    let radius = 4.0 + 8.0 / f64::from(corners);
    let corner = |index| {
        let (sin, cos) = (TAU * f64::from(index) / f64::from(corners)).sin_cos();
        (x + (radius * sin).round() as i32, y - (radius * cos).round() as i32)
    };
    (0..corners).map(corner).collect()
}
