//! `ladder report`: a folder of results as Markdown, SVG plots and one HTML page.

mod gather;
mod markup;

use std::collections::BTreeSet;
use std::path::Path;

use gather::NamedResults;
use markup::{ReportFile, as_markdown, escaped};

use super::Result;
use super::destination::{Destination, make_folder};
use super::plot::{self, PlotData};
use super::profile::measures;
use super::results::{Results, Suite};
use super::table;

type Plot = fn(&PlotData) -> Result<String>;

/// Each with the stem of its file's name, and its heading.
const PLOTS: [(&str, &str, Plot); 4] = [
    ("ladder", "The ladder", plot::ladder),
    ("roofline", "Roofline", plot::roofline),
    ("sizes", "Speed over size", plot::sizes),
    ("error", "Error against speed", plot::errors),
];

/// In their place, for a suite of many problems.
const RATIOS: (&str, &str, Plot) = ("ratios", "Against cuBLAS", plot::ratios);
const LEVEL2_PLOTS: [(&str, &str, Plot); 2] =
    [RATIOS, ("bandwidth", "Bandwidth over size", plot::bandwidth)];

/// Returns what to tell the user. Nothing is written until all of it has been made.
pub fn write(folder: Option<&Path>, out: &Path) -> Result<String> {
    let (runs, origin) = gather::runs(folder)?;
    let (mut markdown, mut files) =
        (format!("# gemm-ladder results\n\n{}\n", escaped(&origin)), Vec::new());
    for (index, group) in groups(&runs).iter().enumerate() {
        let suffix = if index == 0 { String::new() } else { format!("-{}", index + 1) };
        markdown += &section(group, &suffix, &mut files)?;
    }
    let page = markup::html_page(&markdown, &files);
    files.extend([("report.md".into(), markdown), ("report.html".into(), page)]);

    make_folder(out)?;
    let destinations = files.iter().map(|(name, _)| Destination::new(&out.join(name)));
    let destinations = destinations.collect::<Result<Vec<_>>>()?;
    let mut told = format!("{origin}\nWrote:");
    for ((_, text), destination) in files.iter().zip(destinations) {
        destination.write(|file| file.write_all(text.as_bytes()))?;
        told += &format!("\n  {}", destination.path().display());
    }
    Ok(told)
}

/// The runs that can share a plot: of one suite on one card, with no kernel in two versions.
fn groups(runs: &[NamedResults]) -> Vec<Vec<&NamedResults>> {
    let mut groups: Vec<Vec<&NamedResults>> = Vec::new();
    for run in runs {
        let fits = |other: &&NamedResults| {
            let (x, y) = (&run.results, &other.results);
            (&x.gpu, x.ptx, x.suite()) == (&y.gpu, y.ptx, y.suite()) && x.agrees_on_kernels(y)
        };
        match groups.iter_mut().find(|group| group.iter().all(fits)) {
            Some(group) => group.push(run),
            None => groups.push(vec![run]),
        }
    }
    groups
}

fn section(group: &[&NamedResults], suffix: &str, files: &mut Vec<ReportFile>) -> Result<String> {
    let Results { gpu, ptx, .. } = &group[0].results;
    let hashes: BTreeSet<_> = group.iter().map(|run| escaped(&run.results.kernels_hash)).collect();
    let jit = if *ptx { ", portable PTX through the JIT" } else { "" };
    let suite = group[0].results.suite();
    let (kind, plots) = match suite {
        Suite::Level2 => ("suite", &LEVEL2_PLOTS[..]),
        _ if suite.is_shape_suite() => ("suite", &[RATIOS][..]),
        _ => ("ladder", &PLOTS[..]),
    };
    let mut text = format!(
        "\n## {}, {kind} {}{jit}\n\nKernel sources {}.\n",
        escaped(gpu),
        suite.name(),
        Vec::from_iter(hashes).join(", ")
    );
    if let Some(data) = PlotData::new(&group.iter().map(|run| &run.results).collect::<Vec<_>>()) {
        for (stem, heading, plot) in plots {
            let name = format!("{stem}{suffix}.svg");
            text += &format!("\n### {heading}\n\n![{heading}]({name})\n");
            files.push((name, plot(&data)?));
        }
    }
    for NamedResults { name, results } in group {
        let results = as_markdown(results);
        text += &format!("\n### {}\n\n{}\n", escaped(name), table::full(&results));
        let counted: Vec<_> = results.all().filter(|row| !row.launches.is_empty()).collect();
        if !counted.is_empty() {
            text += &format!("\n{}\n", measures::side_by_side(&counted));
        }
    }
    Ok(text)
}
