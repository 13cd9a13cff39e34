//! Generates what a comment in a page asks for.

mod book;
mod course;
mod level2;
mod printed;
mod products;
pub mod programs;
mod python;
mod suites;

use anyhow::{Result, bail};
use gemm_ladder::lab::table;

use crate::checkout::published;

/// A request is some words, and after a colon a list with semicolons.
pub fn generate(request: &str) -> Result<String> {
    let (words, list) = request.split_once(": ").unwrap_or((request, ""));
    let list: Vec<_> = list.split("; ").collect();
    Ok(match (&words.split(' ').collect::<Vec<_>>()[..], &list[..]) {
        (["table", file], _) => table::full(&published(file)?),
        (["ranking", file], _) => table::ranking(&published(file)?),
        (["summary", files @ ..], _) => suites::summary(&suites::named_runs(files)?),
        (["losses", files @ ..], _) => suites::losses(&suites::named_runs(files)?),
        (["layers", file], _) => suites::layers(&published(file)?)?,
        (["top", rung], _) => suites::top(rung)?,
        (["lead"], _) => suites::lead()?,
        (["accuracy"], _) => suites::accuracy()?,
        ([suite @ ("fp64" | "complex" | "syrk")], _) => {
            products::speeds(&published(&format!("{suite}.json"))?)
        }
        (["fp64-accuracy"], _) => products::fp64_accuracy(&published("fp64.json")?)?,
        (["level2", file], _) => table::level2::summary(&published(file)?),
        (["bandwidths", file], _) => level2::bandwidths(&published(file)?),
        (["model"], _) => level2::model()?,
        (["spread"], _) => level2::spread()?,
        (["calls"], _) => python::calls()?,
        (["training"], _) => python::training()?,
        (["models"], _) => python::models()?,
        (["budgets"], _) => python::budgets()?,
        (["programs"], _) => programs::all()?,
        (["programs", "headline"], _) => programs::headline()?,
        (["programs", "host"], _) => programs::host()?,
        (["programs", "python"], _) => programs::python_call()?,
        (["programs", "losses"], _) => programs::training()?,
        (["paths"], _) => python::paths()?,
        (["contents", first], _) => book::contents(first)?,
        (["exercise", name], _) => course::exercise(name)?,
        (["exercises"], _) => course::exercises(),
        (["counts"], _) => course::counts()?,
        (["sass", rung], [first, count]) => course::machine_code(rung, first, count)?,
        (["roofline"], _) => book::roofline()?,
        (["lines", file], [first, last]) => book::excerpt(file, first, last)?,
        (["counters", "all"], labels) => book::all_counters(labels)?,
        (["counters", kernels @ ..], labels) => book::counters(kernels, labels)?,
        (["gain", rung], _) => book::gain(rung)?,
        (["pitfalls", kernels @ ..], conditions) => book::pitfalls(kernels, conditions)?,
        _ => bail!("nothing generates it"),
    })
}
