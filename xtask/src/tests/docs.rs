//! The docs are current, and hold together.

use std::path::{Path, PathBuf};

use gemm_ladder::lab::exercise;
use gemm_ladder::lab::results::Suite;
use gemm_ladder::lab::sources::chapter;
use gemm_ladder::lab::user_kernel::plain::LaunchFlags;
use gemm_ladder::lab::user_kernel::source;
use regex::Regex;

use crate::checkout::{files, pages, path, published, read};
use crate::docs;

#[test]
fn every_block_and_plot_is_current() {
    docs::check().unwrap();
}

#[test]
fn a_block_is_replaced_and_the_rest_of_its_page_is_kept() {
    let fresh = docs::refreshed("a\n<!-- contents mma -->\nold\n<!-- end -->\nb\n").unwrap();
    assert!(fresh.starts_with("a\n<!-- contents mma -->\n| rung |"), "{fresh}");
    assert!(fresh.ends_with("|\n<!-- end -->\nb\n") && !fresh.contains("old"), "{fresh}");
}

#[test]
fn a_bad_block_is_refused_with_its_cause() {
    for (request, cause) in [
        ("lead -->\n<!-- lead", "has no end"),
        ("tables", "nothing generates"),
        ("table none.json", "none.json"),
        ("losses", "names no file"),
        ("top none", "has no rows"),
        ("gain none", "none has no row"),
        ("counters", "names no kernel"),
        ("counters naive: none", "no counter is `none`"),
        ("pitfalls auto,ieee: none", "was not timed"),
        ("exercise none", "none"),
        ("lines none.cu: a; b", "kernels/none.cu"),
        ("lines lab/reference.cu: no such line; b", "stands 0 times"),
    ] {
        let error = docs::refreshed(&format!("<!-- {request} -->\n<!-- end -->")).unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
}

#[test]
fn every_rung_has_a_chapter_with_a_picture_and_an_answered_exercise_that_fits_it() {
    let option = Regex::new(r"ladder try my-.*").unwrap();
    let sweep = Regex::new(r" -D (\S+)").unwrap();
    for rung in gemm_ladder::rungs() {
        let text = read(format!("docs/book/{}", chapter(rung))).unwrap();
        let exercises = exercise::all().filter(|one| one.rung().name() == rung.name());
        let blocks = Vec::from_iter(exercises.map(|one| format!("<!-- exercise {} -->", one.name)));
        // Counters come from a published profile. The f64 rung owes them as soon as it has one.
        let profile = format!("{}.json", Suite::Fp64.profile_name());
        let lacks_profile = rung.name() == "modular-int8"
            && !published(&profile).is_ok_and(|run| run.all().any(|row| row.kernel == rung.name()));
        let counters = if lacks_profile { "No profile of this rung" } else { "<!-- counters " };
        let parts = ["figures/", "<!-- lines ", counters, "<!-- gain ", "<summary>Answer"];
        for part in parts.into_iter().chain(blocks.iter().map(String::as_str)) {
            assert!(text.contains(part), "the chapter on {} has no {part}", rung.name());
        }
        let folder = tempfile::tempdir().unwrap();
        let copy = folder.path().join("my.cu");
        source::start(rung, &copy, false).unwrap();
        for found in option.find_iter(&text).flat_map(|line| sweep.captures_iter(line.as_str())) {
            source::variants(&copy, &[found[1].parse().unwrap()], &LaunchFlags::default()).unwrap();
        }
    }
}

/// In reading order.
fn pages_of_the_site() -> Vec<PathBuf> {
    let (link, summary) = (Regex::new(r"\]\((.+)\)").unwrap(), read("docs/SUMMARY.md").unwrap());
    link.captures_iter(&summary).map(|found| Path::new("docs").join(&found[1])).collect()
}

#[test]
fn the_site_has_every_page() {
    let mut listed = [pages_of_the_site(), vec!["docs/SUMMARY.md".into()]].concat();
    let mut all = files("docs", "md").unwrap();
    listed.sort();
    all.sort();
    assert_eq!(listed, all);
}

#[test]
fn no_chapter_uses_a_term_before_the_one_that_defines_it() {
    let row = Regex::new(r"(?m)^\| (.+?) \|.*\]\((.+)\) \|$").unwrap();
    // Generated tables and excerpts, code, and the names of chapters that lie ahead.
    let not_prose =
        Regex::new(r"(?s)<!-- [^e].*?<!-- end -->|```.*?```|`[^`]*`|Next: [^\n]*|\]\([^)]*\)")
            .unwrap();
    let glossary = read("docs/book/glossary.md").unwrap();
    assert!(row.find_iter(&glossary).count() > 50);
    let mut early = Vec::new();
    for found in row.captures_iter(&glossary) {
        let (term, home) = (regex::escape(&found[1]), Path::new("docs/book").join(&found[2]));
        let defined = Regex::new(&format!(r"(?i)\*\*{term}s?\*\*")).unwrap();
        assert!(defined.is_match(&read(&home).unwrap()), "{} lacks {term}", home.display());
        let used = Regex::new(&format!(r"(?i)\b{term}s?\b")).unwrap();
        // The first two pages only list the others.
        for page in pages_of_the_site().into_iter().skip(2).take_while(|page| *page != home) {
            if used.is_match(&not_prose.replace_all(&read(&page).unwrap(), "")) {
                early.push(format!("{term} in {}", page.display()));
            }
        }
    }
    assert!(early.is_empty(), "{early:#?}");
}

#[test]
fn the_table_of_helpers_has_every_wrapper() {
    let (wrapper, table) =
        (Regex::new(r"(?m)^WRAPPER .*?(\w+)\(").unwrap(), read("docs/book/helpers.md").unwrap());
    let headers =
        ["ptx", "tensor"].map(|name| read(format!("kernels/common/{name}.cuh")).unwrap()).concat();
    assert!(wrapper.is_match(&headers));
    for found in wrapper.captures_iter(&headers) {
        assert!(table.contains(&format!("`{}`", &found[1])), "{}", &found[1]);
    }
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|&c| c.is_alphanumeric() || " -".contains(c));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    let code = Regex::new(r"(?s)```.*?```").unwrap();
    for page in pages().unwrap() {
        let text = read(&page).unwrap();
        for found in link.captures_iter(&code.replace_all(&text, "")) {
            let file =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |wanted: &str| {
                let target = read(&file).unwrap();
                target.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            let is_there =
                path(&file).exists() && found.get(2).is_none_or(|wanted| has(wanted.as_str()));
            assert!(is_there, "{} links to {}", page.display(), &found[0]);
        }
    }
}
