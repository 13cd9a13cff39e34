//! Blocks on `ladder-run`, from what `measure_programs.py` and `loss_curves.py` wrote.

use anyhow::Result;
use gemm_ladder::lab::plot::{Chart, ChartAxis, Series};
use gemm_ladder::lab::table::{Table, scientific};
use serde_json::Value;

use super::printed::{finished, items, largest, number, text};
use crate::checkout::printed;

const PROGRAMS: &str = "programs.json";
const LOSSES: &str = "examples/loss_curves.json";

const STEPS: [(&str, &str); 10] = [
    ("gpt2", "training GPT-2 of Transformers on 8 x 1024 tokens"),
    ("bert", "training BERT on 16 x 512 tokens"),
    ("llama", "training Llama, 6 layers of 2048 and 5632, on 4 x 1024 tokens"),
    ("vit", "training ViT-B/16 of timm on 64 images"),
    ("cupy", "CuPy's `@` of 8192²"),
    ("jax", "JAX's `matmul` of 8192² at highest precision"),
    ("cupy-f64", "CuPy's `@` of 8192² in f64"),
    ("bert-autocast", "`bert` under autocast to bf16"),
    ("bert-small", "BERT's inference on 128 tokens"),
    ("decode", "that Llama in bf16, generating 16 tokens"),
];

const RUNS: [(&str, &str); 3] =
    [("f64", "f64"), ("f32", "f32, with cuBLAS"), ("ladder-run", "f32, under ladder-run")];

fn ratio(row: &Value) -> f64 {
    number(&row["baseline_seconds"]) / number(&row["seconds"])
}

fn row<'a>(run: &'a Value, name: &str) -> &'a Value {
    items(&run["rows"]).find(|row| row["name"] == name).unwrap_or(&Value::Null)
}

/// The programs, each with its step and its row.
fn measured(run: &Value) -> impl Iterator<Item = (&'static str, &'static str, &Value)> {
    STEPS.into_iter().map(|(name, step)| (name, step, row(run, name)))
}

pub fn all() -> Result<String> {
    let run = printed(PROGRAMS)?;
    let ms = |seconds: &Value| format!("{:.1} ms", 1e3 * number(seconds));
    let table = Table::of(measured(&run))
        .text("program", |(name, ..)| format!("`{name}`"))
        .text("one step", |(_, step, _)| step)
        .number("stock", |(.., row)| ms(&row["baseline_seconds"]))
        .number("`ladder-run`", |(.., row)| ms(&row["seconds"]))
        .number("speed", |(.., row)| format!("{:.2}x", ratio(row)))
        .number("operations taken", |(.., row)| {
            format!("{:.0}%", 100.0 * number(&row["taken_share"]))
        });
    finished(table, "", &run)
}

/// One row, for the README.
pub fn headline() -> Result<String> {
    let run = printed(PROGRAMS)?;
    let names = ["GPT-2", "BERT", "Llama", "ViT", "CuPy's `@`", "JAX's `matmul`"];
    let start = Table::of([&run]).text("unchanged, in f32 on an H100", |_| "a whole step");
    let table = names.into_iter().zip(STEPS).fold(start, |table, (title, (name, _))| {
        table.number(title, move |run| format!("**{:.2}x**", ratio(row(run, name))))
    });
    Ok(table.to_string())
}

fn microseconds(seconds: &Value) -> String {
    format!("{:.1} µs", 1e6 * number(seconds))
}

fn added(call: &Value) -> f64 {
    number(&call["seconds"]) - number(&call["baseline_seconds"])
}

pub fn host() -> Result<String> {
    let run = printed(PROGRAMS)?;
    let table = Table::of(items(&run["cublas_calls"]))
        .text("call", |call| text(&call["name"]))
        .text("it is", |call| if call["is_taken"] == true { "taken" } else { "passed on" })
        .number("cuBLAS", |call| microseconds(&call["baseline_seconds"]))
        .number("`ladder-run`", |call| microseconds(&call["seconds"]))
        .number("more", |call| format!("{:+.1} µs", 1e6 * added(call)));
    Ok(table.to_string())
}

pub fn python_call() -> Result<String> {
    let call = &printed(PROGRAMS)?["python_call"];
    let [ours, stock] = ["seconds", "baseline_seconds"].map(|name| microseconds(&call[name]));
    Ok(format!("A call costs the host {ours}, where `torch.matmul` costs {stock}."))
}

fn losses(run: &Value, name: &str) -> Vec<f64> {
    items(&run[name]).map(number).collect()
}

/// Of each step's loss, from that in f64.
fn distances(run: &Value, name: &str) -> Vec<f64> {
    losses(run, name)
        .iter()
        .zip(losses(run, "f64"))
        .map(|(loss, exact)| (loss - exact).abs())
        .collect()
}

pub fn training() -> Result<String> {
    let run = printed(LOSSES)?;
    let farthest = |name, steps| match name {
        "f64" => String::new(),
        _ => scientific(largest(distances(&run, name).into_iter().take(steps))),
    };
    let table = Table::of(RUNS)
        .text("run", |(_, label)| label)
        .number("last loss", |(name, _)| {
            format!("{:.5}", losses(&run, name).pop().unwrap_or(f64::NAN))
        })
        .number("farthest from f64, in the first 50 steps", |(name, _)| farthest(name, 50))
        .number("in all", |(name, _)| farthest(name, usize::MAX));
    let taken = 100.0 * number(&run["taken_share"]);
    finished(
        table,
        &format!("A {}; {taken:.0}% of its operations were taken. ", text(&run["model"])),
        &run,
    )
}

/// Each point is the mean of ten steps.
pub fn loss_curves() -> Result<String> {
    const POOLED: usize = 10;
    let run = printed(LOSSES)?;
    let series = RUNS.into_iter().enumerate().map(|(index, (name, label))| {
        let mean = |(at, steps): (usize, &[f64])| {
            (((at + 1) * POOLED) as f64, steps.iter().sum::<f64>() / steps.len() as f64)
        };
        let points = losses(&run, name).chunks(POOLED).enumerate().map(mean).collect();
        Series { name: label.into(), index, points }
    });
    let axis = |title: &str| ChartAxis { title: title.into(), log_base: None };
    let (title, series) = ("The loss in training".into(), series.collect());
    Ok(Chart { title, x: axis("step"), y: axis("loss"), series, joined: true, guides: Vec::new() }
        .svg()?)
}

/// These guard what the docs say beside the tables.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_programs_and_calls_are_as_the_manual_says() {
        let run = printed(PROGRAMS).unwrap();
        for (name, _, row) in measured(&run) {
            assert!(ratio(row) >= 0.98, "{name}");
        }
        for call in run["cublas_calls"].as_array().unwrap() {
            assert!(added(call) <= if call["is_taken"] == true { 5e-6 } else { 1e-6 }, "{call}");
        }
        assert!(1.0 / ratio(&run["python_call"]) <= 1.6);
    }
}
