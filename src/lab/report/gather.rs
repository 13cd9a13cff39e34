//! Finds the results files under a folder.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;
use walkdir::WalkDir;

use crate::lab::results::{self, RECORDED, Results};
use crate::lab::{LabError, Result, output};

/// Enough for `results/<gpu>/<run>/<suite>.json` from a checkout's root.
const DEEPEST: usize = 4;
const MOST_FILES: usize = 200;
const MOST_BYTES: u64 = 16 << 20;

pub struct NamedResults {
    /// Its path within the folder.
    pub name: String,
    pub results: Results,
}

/// The runs, those nearest the top first, and a sentence on where they come from.
pub fn runs(folder: Option<&Path>) -> Result<(Vec<NamedResults>, String)> {
    let usual =
        results::target_folder().filter(|usual| files(usual).is_ok_and(|all| !all.is_empty()));
    let Some(folder) = folder.or(usual.as_deref()) else { return recorded() };
    let mut runs = Vec::new();
    for file in files(folder)? {
        let path = file.path();
        let refuse = |why| LabError::in_file(path, why);
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| LabError::in_file(path, error))?;
        if !looks_like_results(&bytes) {
            output::note(format!("skipped {}: it is not a results file", path.display()));
            continue;
        } else if bytes.len() as u64 > MOST_BYTES {
            return Err(refuse("it is past the limit of 16 MiB for a results file"));
        } else if as_ascii(&bytes).is_empty() {
            return Err(refuse("it is empty"));
        }
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| refuse("it is not UTF-8. Save it as that"))?;
        let within = path.strip_prefix(folder).ok().filter(|name| *name != Path::new(""));
        let name = within.unwrap_or(path).display().to_string();
        let results = Results::parse(path, text)?;
        if results.all().next().is_none() {
            return Err(refuse("it is empty: it has no rows"));
        }
        runs.push(NamedResults { name, results });
    }
    if runs.is_empty() {
        let hint = "`ladder bench --out DIR` writes some";
        return Err(LabError::Input(format!("{} holds no results. {hint}", folder.display())));
    }
    Ok((runs, format!("From the results in {}.", folder.display())))
}

/// Also if it is damaged, cut short or saved as UTF-16: such a file must be named, not passed over.
fn looks_like_results(bytes: &[u8]) -> bool {
    const START: &str = r#"{"format":1,"gpu":""#;
    let text = as_ascii(bytes);
    let json = serde_json::from_str::<Value>(&text);
    let has = |field: &&str| match &json {
        Ok(json) => json.get(field).is_some(),
        Err(_) => text.contains(&format!("\"{field}\":")),
    };
    // Other programs' files have a `format` too, or a `gpu`.
    let others = ["gpu", "driver", "cublas", "nvcc", "rows"].into_iter().filter(has).count();
    let is_cut = json.is_err() && (START.starts_with(&text) || text.starts_with(START));
    is_cut || has(&"kernels_hash") || (has(&"format") && others >= 2)
}

/// Its visible ASCII, which is the same in UTF-8 and UTF-16.
fn as_ascii(bytes: &[u8]) -> String {
    bytes.iter().filter(|byte| byte.is_ascii_graphic()).map(|&byte| char::from(byte)).collect()
}

fn files(folder: &Path) -> Result<Vec<walkdir::DirEntry>> {
    let walk = WalkDir::new(folder).max_depth(DEEPEST).follow_links(true).sort_by_file_name();
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry)) {
        let entry = match entry {
            Err(error) if error.depth() > 0 => {
                output::note(format!("skipped what cannot be read: {error}"));
                continue;
            }
            entry => entry.map_err(|error| LabError::Input(error.to_string()))?,
        };
        let is_json = entry.path().extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
        files.extend((is_json && entry.file_type().is_file()).then_some(entry));
        if files.len() > MOST_FILES {
            let why = format!("{} holds more than {MOST_FILES} JSON files", folder.display());
            return Err(LabError::Input(why));
        }
    }
    files.sort_by_key(walkdir::DirEntry::depth);
    Ok(files)
}

fn recorded() -> Result<(Vec<NamedResults>, String)> {
    let mut runs = Vec::new();
    for (stem, _) in RECORDED {
        runs.push(NamedResults { name: format!("{stem}.json"), results: results::recorded(stem)? });
    }
    let origin = results::recorded_label(runs.iter().map(|run| &run.results));
    Ok((runs, origin))
}
