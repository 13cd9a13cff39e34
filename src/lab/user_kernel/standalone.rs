//! A rung as one file that nvcc builds alone: the helpers that it uses, its kernel, and a `main`.

use std::collections::BTreeSet;

use regex::Captures;

use super::define::pattern;
use super::reachable::{names_in, reachable};
use crate::Rung;
use crate::catalog::Convention;
use crate::lab::{LabError, Result, output, sources};
use crate::toolchain::cpp;

const UNUSED_IS_FINE: &str = "#pragma nv_diag_suppress declared_but_not_referenced\n\n";

/// `kernel` is the rung's text, which ends with the line that says how it is launched. Returns the
/// program, and the commands that build and run it.
pub fn program(rung: &Rung, kernel: &str, file_name: &str) -> Result<(String, String)> {
    let text = for_nvcc(kernel);
    let (comment, body) = text.split_once("\n\n").unwrap_or_default();
    let last_line = pattern(r"(?s)(?:\n//[^\n]*)*\n[SH]GEMM_\w*RUNG\(\w+, (.*)\)\n$");
    let geometry = last_line.captures(body).map(|found| found[1].to_owned()).unwrap_or_default();
    let body = last_line.replace(body, "");

    let (has_instructions, flag) = match rung.module.oldest_arch() {
        Some(..80) => ("1", ""),
        Some(_) => ("__CUDA_ARCH__ >= 800", " -arch=native"),
        None => ("__CUDA_ARCH_FEAT_SM90_ALL", " -arch=sm_90a"),
    };
    // Without its own instructions, Hopper would get the portable build.
    let flag = if body.contains("HOPPER_BUILD") { " -arch=sm_90a" } else { flag };
    let host = host_code(rung, &geometry, has_instructions, flag)?;

    let (includes, body): (String, String) =
        body.split_inclusive('\n').partition(|line| line.starts_with("#include \""));
    let helpers = with_headers(&includes, &mut BTreeSet::new());
    let rest = format!("{}\n\n{}{host}", body.trim(), heading("Launching, checking and timing"));
    let helpers = needed_by(&helpers, &rest);
    let helpers = match helpers.is_empty() {
        true => String::new(),
        false => {
            format!("{UNUSED_IS_FINE}{}{helpers}{}", heading("Helpers"), heading("The kernel"))
        }
    };

    let include = pattern(r"(?m)^#include <.*\n\n?");
    let code = helpers + &rest;
    let includes = BTreeSet::from_iter(include.find_iter(&code).map(|line| line.as_str().trim()));
    let includes = Vec::from_iter(includes).join("\n");
    let name = output::shell([file_name.replace(char::is_control, "_")]);
    let (build, code) =
        (format!("nvcc{flag} {name} -o gemm && ./gemm"), include.replace_all(&code, ""));
    Ok((
        format!("{comment}\n//\n// To check and time it:  {build} [M N K]\n\n{includes}\n\n{code}"),
        build,
    ))
}

fn heading(title: &str) -> String {
    format!("// ---- {title} ----\n\n")
}

/// All that follows the kernel.
fn host_code(rung: &Rung, geometry: &str, has_instructions: &str, flag: &str) -> Result<String> {
    // Its parts, whether it is persistent, and what the sides must be multiples of.
    let (parts, is_persistent, multiple): (&[_], _, _) = match rung.family.convention {
        Convention::Scalars(_) => (&["f32"], false, 1),
        Convention::Sgemm => (&["f32", "grid", "sgemm"], false, 1),
        Convention::SgemmTma { .. } => (&["f32", "grid", "tensor_map", "sgemm_tma"], true, 4),
        Convention::Hgemm => (&["bf16", "grid", "hgemm"], false, 8),
        Convention::HgemmTma { persistent } => {
            (&["bf16", "grid", "tensor_map", "hgemm_tma"], persistent, 8)
        }
        Convention::CpAsyncTiles
        | Convention::TmaTiles
        | Convention::MixedTiles
        | Convention::SplitParts { .. }
        | Convention::AnyTiles
        | Convention::Modular
        | Convention::MatVec(_) => {
            return Err(LabError::Input(format!(
                "{} is a multiply for the library's main loop, whose launches take the planner. \
                 Every rung with a main loop of its own can stand alone",
                rung.name()
            )));
        }
    };
    let is_transposed = parts.contains(&"sgemm_tma");
    let mut settings = format!(
        "constexpr bool A_IS_TRANSPOSED = {is_transposed};\nconstexpr int SIDE_MULTIPLE = {multiple};\n"
    );
    if parts.contains(&"grid") {
        settings += &format!(
            "constexpr bool IS_PERSISTENT = {is_persistent};\n\
             constexpr Geometry GEOMETRY = {{{geometry}}};\n\
             #define HAS_ITS_INSTRUCTIONS {has_instructions}\n#define BUILD_WITH \"nvcc{flag}\"\n"
        );
    }
    let part = |name: &&str| format!("\n{}", sources::text(&format!("lab/standalone/{name}.cuh")));
    Ok(settings + &["check"].iter().chain(parts).chain(&["main"]).map(part).collect::<String>())
}

/// Without what only the emulator compiles.
fn for_nvcc(text: &str) -> String {
    let branches = pattern(r"(?s)#ifdef __CUDACC__\n(.*?)(?:#else\n.*?)?#endif\n");
    branches.replace_all(text, "$1").into_owned()
}

/// With the text of each of the project's headers in the place of its first include.
fn with_headers(text: &str, seen: &mut BTreeSet<String>) -> String {
    let inline = |found: &Captures| {
        let header =
            for_nvcc(if seen.insert(found[1].into()) { sources::text(&found[1]) } else { "" });
        with_headers(header.split_once("#pragma once\n").unwrap_or_default().1, seen)
    };
    pattern(r#"(?m)^#include "([^"]+)".*\n"#).replace_all(text, inline).into_owned()
}

/// The declarations of `helpers` that `user` leads to, each with its comments. Empty if none is.
fn needed_by(helpers: &str, user: &str) -> String {
    let (tokens, of_user) = (cpp::tokens(helpers), cpp::tokens(user));
    let declarations = cpp::declarations(&tokens);
    let reached = reachable(&declarations, names_in(&of_user));
    let (mut text, mut done, mut has_any, mut is_apart) = (String::new(), 0, false, false);
    for (declaration, is_needed) in declarations.iter().zip(reached) {
        let last = declaration[declaration.len() - 1].span().end;
        let end = helpers[last..].find('\n').map_or(helpers.len(), |length| last + length + 1);
        // Its comment is what stands between it and the blank line before.
        let gap = helpers[done..declaration[0].at].rfind("\n\n").map(|at| at + 2);
        let gap = gap.or(helpers[done..].starts_with('\n').then_some(1));
        is_apart |= gap.is_some();
        if is_needed {
            text.extend([if is_apart { "\n" } else { "" }, &helpers[done + gap.unwrap_or(0)..end]]);
            (has_any, is_apart) = (has_any || !declaration[0].text.starts_with('#'), false);
        }
        done = end;
    }
    let emptied = pattern(r"(?m)^(?://.*\n)*#ifdef \w+\n\n*(?:#else\n\n*)?#endif\n\n?");
    if has_any { format!("{}\n\n", emptied.replace_all(&text, "").trim()) } else { String::new() }
}
