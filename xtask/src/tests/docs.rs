//! The docs are current, and hold together.

use gemm_ladder::lab::user_kernel::source;
use regex::Regex;

use crate::checkout::{chapter, pages, path, read};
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
        ("lines none.cu: a; b", "kernels/none.cu"),
        ("lines lab/reference.cu: no such line; b", "stands 0 times"),
    ] {
        let error = docs::refreshed(&format!("<!-- {request} -->\n<!-- end -->")).unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
}

#[test]
fn every_rung_has_a_chapter_with_an_exercise_that_fits_it() {
    let option = Regex::new(r" -D (\S+)").unwrap();
    for rung in gemm_ladder::rungs() {
        let text = read(format!("docs/book/{}", chapter(rung))).unwrap();
        let start = format!("ladder try --from {} my.cu\n", rung.name());
        for part in ["```text\n", "<!-- lines ", "<!-- counters ", "<!-- gain ", &start] {
            assert!(text.contains(part), "the chapter on {} has no {part}", rung.name());
        }
        let folder = tempfile::tempdir().unwrap();
        let copy = folder.path().join("my.cu");
        source::start(rung, &copy).unwrap();
        for sweep in option.captures_iter(&text) {
            source::variants(&copy, &[sweep[1].parse().unwrap()]).unwrap();
        }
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
