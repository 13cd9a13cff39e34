//! The summary of the suite `models`.

use super::cells::percent;
use super::markdown::{Table, grouped};
use super::ratios::Ratios;
use crate::lab::results::{Results, Row};

/// From here on a layer's product fills a large card.
const LARGE_FLOPS: f64 = 4e9;

/// Each with the rows that belong to it.
type Group = (&'static str, fn(&Row) -> bool);

const GROUPS: [Group; 6] = [
    ("layers", is_layer),
    ("of 4 GFLOP or more", |row| is_layer(row) && row.flops() >= LARGE_FLOPS),
    ("smaller", |row| is_layer(row) && row.flops() < LARGE_FLOPS),
    ("attention", |row| row.batch > 1 && row.epilogue.is_none()),
    ("with a bias", has_only_a_bias),
    ("with a bias and GELU", |row| row.epilogue.is_some() && !has_only_a_bias(row)),
];

fn is_layer(row: &Row) -> bool {
    row.batch == 1 && row.epilogue.is_none()
}

fn has_only_a_bias(row: &Row) -> bool {
    row.epilogue.as_deref() == Some("bias")
}

/// The ratios to cuBLAS of each kind of product, and then what each epilogue costs.
pub fn summary(results: &Results) -> String {
    let (mut speeds, mut costs) = (Vec::new(), Vec::new());
    for rows in grouped(&results.rows, |&row| (&row.kernel, row.types())) {
        // The planner may compute some of them at `ieee`, though it is allowed less.
        let named = rows.iter().find(|row| !row.is_ieee()).unwrap_or(&rows[0]);
        let label = Ratios::label_of(named, named.types());
        let over_plain = |row: &Row| {
            let plain = Row { epilogue: None, ..row.clone() };
            let other = rows.iter().find(|other| other.same_problem(&plain));
            Some(row.seconds / other.filter(|_| row.epilogue.is_some())?.seconds)
        };
        for (group, has) in GROUPS {
            let line = |ratio: &dyn Fn(&Row) -> Option<f64>| {
                let all = rows.iter().filter(|row| has(row));
                let all = Vec::from_iter(all.filter_map(|&row| Some((row, ratio(row)?))));
                (!all.is_empty()).then(|| ((label.clone(), group), Ratios(all)))
            };
            speeds.extend(line(&Row::ratio));
            costs.extend(line(&over_plain));
        }
    }
    let speeds = Ratios::columns(labelled(&speeds));
    if costs.is_empty() {
        return speeds.to_string();
    }
    let costs = labelled(&costs)
        .number("problems", |(_, ratios)| ratios.0.len())
        .number("mean cost", |(_, ratios)| percent(Some(ratios.geometric_mean() - 1.0)))
        .number("most", |(_, ratios)| percent(Some(ratios.most().1 - 1.0)))
        .text("on", |(_, ratios)| ratios.most().0.problem());
    format!("{speeds}\n\nThe time that an epilogue adds to the plain product:\n\n{costs}")
}

/// A type, and a group's name.
type Label = (String, &'static str);

fn labelled<'a>(lines: &'a [(Label, Ratios<'a>)]) -> Table<(&'a Label, &'a Ratios<'a>)> {
    Table::of(lines.iter().map(|(label, ratios)| (label, ratios)))
        .text("type", |(label, _)| &label.0)
        .text("products", |(label, _)| label.1)
}
