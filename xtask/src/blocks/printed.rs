//! Reads the JSON that the programs in Python print.

use anyhow::{Context, Result};
use gemm_ladder::lab::table;
use serde_json::Value;

/// What is missing gives NaN, at which [`finished`] fails.
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("NaN")
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn largest(numbers: impl Iterator<Item = f64>) -> f64 {
    numbers.max_by(f64::total_cmp).unwrap_or(f64::NAN)
}

pub fn median(list: &Value) -> f64 {
    table::median(&mut Vec::from_iter(items(list).map(number)))
}

/// A table and the sentences under it, with the machine that the run names.
pub fn finished(table: impl ToString, sentences: &str, run: &Value) -> Result<String> {
    let of_bindings =
        || format!("driver {}, PyTorch {}", text(&run["driver"]), text(&run["torch"]));
    let versions = run["versions"].as_str().map_or_else(of_bindings, String::from);
    let block =
        format!("{}\n\n{sentences}On {}; {versions}.", table.to_string(), text(&run["gpu"]));
    Some(block).filter(|block| !block.contains("NaN")).context("its file lacks a figure")
}
