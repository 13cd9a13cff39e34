//! Finds out which files of a crate import which.
//!
//! A file imports another if it names an item that the other defines, in a `use` or in any other
//! path. Re-exports are followed to the definition. Test modules do not count, and a call of a
//! method is not seen.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

type Segments = Vec<String>;

/// By each file's module path, such as `lab/case` for `lab/case/mod.rs`. The root's is empty.
pub type Imports = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
struct ParsedFile {
    /// All that have a `::`, with the groups of a `use` multiplied out.
    paths: Vec<Segments>,
    /// What each name that a `use` brings in stands for.
    names: BTreeMap<String, Segments>,
}

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    token.is_some_and(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text)
}

impl ParsedFile {
    /// `prefix` is the path before the braces that these tokens stand in, within a `use`.
    fn scan(&mut self, stream: TokenStream, prefix: Option<&Segments>) {
        let tokens = Vec::from_iter(stream);
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let is_use = prefix.is_some() || is(tokens.get(at.wrapping_sub(1)), "use");
            at += 1;
            match token {
                TokenTree::Group(group) => self.scan(group.stream(), None),
                TokenTree::Ident(word) if word == "mod" && is(tokens.get(at), "tests") => at += 2,
                TokenTree::Ident(word) if word == "mod" => {
                    // To a module within the file, `super` is the file.
                    let mut inner = Self::default();
                    inner.scan(tokens.iter().skip(at + 1).take(1).cloned().collect(), None);
                    self.paths.extend(inner.paths.into_iter().filter(|path| path[0] != "super"));
                    at += 2;
                }
                TokenTree::Ident(word) => {
                    let mut path = prefix.cloned().unwrap_or_default();
                    path.push(word.to_string());
                    while is(tokens.get(at), ":") && is(tokens.get(at + 1), ":") {
                        at += 3;
                        match tokens.get(at - 1) {
                            Some(TokenTree::Ident(word)) => path.push(word.to_string()),
                            Some(TokenTree::Group(group))
                                if group.delimiter() == Delimiter::Brace =>
                            {
                                self.scan(group.stream(), Some(&std::mem::take(&mut path)));
                            }
                            _ => {}
                        }
                    }
                    path.pop_if(|last| last == "self");
                    if is_use && is(tokens.get(at), "as") {
                        self.names.insert(tokens[at + 1].to_string(), path.clone());
                        at += 2;
                    } else if let Some(last) = path.last().filter(|_| is_use) {
                        self.names.insert(last.clone(), path.clone());
                    }
                    self.paths.extend((path.len() > 1).then_some(path));
                }
                _ => {}
            }
        }
    }
}

/// The module that a path in `module` leads to, and whether it goes on to an item of that. None if
/// it starts with a local name or another crate's.
fn resolve(
    files: &BTreeMap<String, ParsedFile>,
    module: &str,
    path: &[String],
) -> Option<(String, bool)> {
    let mut here = module.to_owned();
    for (index, segment) in path.iter().enumerate() {
        let child = format!("{here}/{segment}").trim_start_matches('/').to_owned();
        let alias = files[&here].names.get(segment).filter(|alias| alias[0] != *segment);
        here = match (segment.as_str(), alias) {
            ("crate", _) => String::new(),
            ("self", _) => here,
            ("super", _) => here.rsplit_once('/').map_or("", |(parent, _)| parent).into(),
            _ if files.contains_key(&child) && (alias.is_none() || index + 1 < path.len()) => child,
            (_, Some(alias)) => match resolve(files, &here, alias)? {
                (module, false) => module,
                item => return Some(item),
            },
            _ => return (index > 0).then_some((here, true)),
        };
    }
    Some((here, false))
}

/// From each file's module path and text.
pub fn imports(sources: impl IntoIterator<Item = (String, String)>) -> Imports {
    let parse = |(module, text): (String, String)| {
        let mut file = ParsedFile::default();
        file.scan(text.parse().unwrap(), None);
        (module, file)
    };
    let files: BTreeMap<_, _> = sources.into_iter().map(parse).collect();
    let of = |(module, file): (&String, &ParsedFile)| {
        let found = file.paths.iter().filter_map(|path| Some(resolve(&files, module, path)?.0));
        (module.clone(), found.filter(|other| other != module).collect())
    };
    files.iter().map(of).collect()
}

/// The sets of files that each import all the others, directly or not.
pub fn cycles(imports: &Imports) -> BTreeSet<BTreeSet<&str>> {
    let reach = |start: &String| {
        let (mut seen, mut next) = (BTreeSet::new(), Vec::from_iter(&imports[start]));
        while let Some(module) = next.pop() {
            if seen.insert(module.as_str()) {
                next.extend(&imports[module]);
            }
        }
        seen
    };
    let reached: BTreeMap<_, _> = imports.keys().map(|module| (&**module, reach(module))).collect();
    let cycle = |(module, others): (&&str, &BTreeSet<_>)| {
        others.iter().copied().filter(|other| reached[other].contains(module)).collect()
    };
    reached.iter().map(cycle).filter(|cycle: &BTreeSet<_>| !cycle.is_empty()).collect()
}

fn crate_of(a: &str, b: &str) -> Imports {
    let root = "mod dir; pub use dir::{A, b::B as Renamed};";
    let dir = "mod a; pub mod b; pub use a::A; struct InDir;";
    let files = [("", root), ("dir", dir), ("dir/a", a), ("dir/b", b)];
    imports(files.map(|(module, text)| (module.into(), text.into())))
}

#[test]
fn a_cycle_is_found_however_it_is_written() {
    for a in [
        "use super::b::B;",
        "use crate::{dir::{self, b::{B}}};",
        "use crate::Renamed;",
        "use super::b::*;",
        "fn f() { println!(\"{}\", crate::dir::b::B::new()); }",
    ] {
        let imports = crate_of(a, "use super::A;");
        assert!(
            cycles(&imports).iter().any(|cycle| cycle.is_superset(&["dir/a", "dir/b"].into())),
            "{a}"
        );
    }
    assert_eq!(cycles(&crate_of("use super::InDir;", "")), [["dir", "dir/a"].into()].into());
}

#[test]
fn re_exports_tests_comments_and_other_crates_make_no_cycle() {
    for a in [
        "mod tests { use crate::Renamed; }",
        "/// [`super::b::B`]\nstruct A;",
        "use std::b::B;",
        "struct A; mod inner { use super::InDir; }",
    ] {
        assert_eq!(cycles(&crate_of(a, "use super::A;")), [].into(), "{a}");
    }
}
