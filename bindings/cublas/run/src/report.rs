//! The summary of a ledger.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::call::data_type::{C_64F, R_64F};
use crate::call::{Outcome, type_name};
use crate::ledger::{Ledger, Sign};

/// On stderr, in one write. A closed stream is no reason to fail.
pub fn say(lines: &str) {
    let text: String = lines.lines().flat_map(|line| ["ladder-run: ", line, "\n"]).collect();
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn summary(ledger: &Ledger, verifies: bool) -> String {
    let mut totals = Outcome::ALL.map(|outcome| (outcome, ledger.unlisted(outcome)));
    for row in ledger.rows() {
        let (calls, flops) = &mut totals[row.outcome as usize].1;
        (*calls, *flops) = (*calls + row.count, *flops + row.count as f64 * row.call.flops());
    }
    let mut totals = Vec::from_iter(totals.into_iter().filter(|(_, (calls, _))| *calls > 0));
    if totals.is_empty() {
        return format!(
            "no GEMM call of cuBLAS was seen, and no SYRK or HERK. {}",
            cause_of_silence(ledger)
        );
    }
    totals.sort_by(|(_, x), (_, y)| y.1.total_cmp(&x.1));
    let all_flops: f64 = totals.iter().map(|(_, (_, flops))| flops).sum();
    let amount = |(calls, flops): (u64, f64)| {
        let share = if flops > 0.0 { 100.0 * flops / all_flops } else { 0.0 };
        format!("{}, {} ({share:.1}%)", counted(calls), operations(flops))
    };

    let mut lines = Vec::new();
    for (verb, is_taken) in [("took", true), ("passed on", false)] {
        let part = totals.iter().filter(|(outcome, _)| outcome.is_taken() == is_taken);
        let sum = part.clone().fold((0, 0.0), |sum, (_, each)| (sum.0 + each.0, sum.1 + each.1));
        lines.push(format!("{verb} {}", amount(sum)));
        let reasons = part.filter(|(outcome, _)| *outcome != Outcome::Taken);
        lines.extend(reasons.map(|(why, each)| format!("  {}: {}", amount(*each), why.names().1)));
    }
    if verifies {
        lines.extend(errors(ledger));
    }
    lines.join("\n")
}

fn cause_of_silence(ledger: &Ledger) -> &'static str {
    if !ledger.has(Sign::Preloaded) {
        "The library was never loaded: the program may be linked statically, or be setuid"
    } else if ledger.has(Sign::OtherCublas) {
        "The program's cuBLAS is neither release 12 nor 13"
    } else if ledger.has(Sign::Cublas) {
        "The program loaded cuBLAS, but may have run on the CPU, or multiplied with other routines \
         or kernels of its own. Or another preloaded library wraps cuBLAS"
    } else if ledger.has(Sign::Ended) {
        "The program loaded no libcublas.so: its cuBLAS may be linked statically, or it uses none"
    } else {
        "The program may have stopped before its first, or its cuBLAS may be linked statically"
    }
}

/// A line for each type of output, since their roundings differ.
fn errors(ledger: &Ledger) -> Vec<String> {
    let mut by_type = BTreeMap::<_, (u64, [f64; 2])>::new();
    for row in ledger.rows().filter(|row| row.verified > 0) {
        let (calls, worst) = by_type.entry(row.call.types[2]).or_default();
        *calls += row.verified;
        *worst = [0, 1].map(|i| std::cmp::max_by(worst[i], row.errors[i], f64::total_cmp));
    }
    if by_type.is_empty() {
        return vec!["verified no call: none was taken outside a graph's capture".into()];
    }
    let line = |(code, (calls, [ours, theirs])): (i32, (u64, [f64; 2]))| {
        let (calls, dtype) = (counted(calls), type_name(code));
        let exact = if matches!(code, R_64F | C_64F) { "compensated sums" } else { "f64" };
        format!(
            "verified {calls} of {dtype} against {exact}: worst error {ours:.1e}, cuBLAS's {theirs:.1e}"
        )
    };
    by_type.into_iter().map(line).collect()
}

fn counted(calls: u64) -> String {
    format!("{calls} call{}", if calls == 1 { "" } else { "s" })
}

fn operations(flops: f64) -> String {
    let units = [("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)];
    match units.into_iter().find(|&(_, size)| flops >= size) {
        Some((prefix, size)) => format!("{:.1} {prefix}FLOP", flops / size),
        None => format!("{flops} FLOP"),
    }
}
