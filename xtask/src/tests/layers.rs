//! Imports in `src/` point only down its layers, and never in a circle.

use super::imports::{Imports, cycles, imports};
use crate::checkout::{files, read};

/// From the bottom up. A module is in the layer of its longest prefix here.
const LAYERS: &[&[&str]] = &[
    &["lock", "toolchain"],
    &["activation", "error", "matrix", "params", "routine"],
    &["module", "catalog", "compensated"],
    &["backend"],
    &["plan"],
    &["engine"],
    &["ladder", "foreign"],
    &["lab/error", "lab/output", "lab/destination", "lab/sources"],
    &["lab/case"],
    &["lab/device"],
    &["lab/results"],
    &["lab/table", "lab/list"],
    &["lab/check"],
    &["lab/counts"],
    &["lab/bench"],
    &["lab/user_kernel", "lab/explain", "lab/matmul", "lab/plot"],
    &["lab/exercise"],
    &["lab/profile"],
    &["lab/report", "lab/doctor"],
];

/// They only declare and re-export.
const ROOTS: [&str; 2] = ["", "lab"];

fn is_within(module: &str, prefix: &str) -> bool {
    module.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn layer(module: &str) -> usize {
    let prefixes = LAYERS
        .iter()
        .enumerate()
        .flat_map(|(layer, all)| all.iter().map(move |prefix| (layer, prefix)));
    let longest = prefixes
        .filter(|(_, prefix)| is_within(module, prefix))
        .max_by_key(|(_, prefix)| prefix.len());
    longest.unwrap_or_else(|| panic!("src/{module} is in none of the layers")).0
}

/// Of the library, or of a program in `src/bin`.
fn imports_of(root: &str) -> Imports {
    let source = |file: &std::path::PathBuf| {
        let name = file.strip_prefix(root).unwrap().with_extension("").display().to_string();
        let module =
            if name == "lib" || name == "main" { "" } else { name.trim_end_matches("/mod") };
        let is_left_out = module.split('/').any(|part| part == "tests" || part == "bin");
        (!is_left_out).then(|| (module.to_owned(), read(file).unwrap()))
    };
    imports(files(root, "rs").unwrap().iter().filter_map(source))
}

#[test]
fn no_files_import_each_other() {
    for root in ["src", "src/bin/ladder", "xtask/src"] {
        assert_eq!(cycles(&imports_of(root)), [].into(), "in {root}");
    }
}

#[test]
fn no_import_points_up_the_layers() {
    let (imports, mut upward) = (imports_of("src"), Vec::new());
    assert!(imports["lab/bench/measure"].contains("lab/check/trial"));
    for (module, imported) in imports.iter().filter(|(module, _)| !ROOTS.contains(&module.as_str()))
    {
        let its_layer = layer(module);
        let is_above =
            |other: &&String| ROOTS.contains(&other.as_str()) || layer(other) > its_layer;
        upward.extend(
            imported.iter().filter(is_above).map(|other| format!("{module} imports {other}")),
        );
    }
    assert!(upward.is_empty(), "{upward:#?}");
}
