//! Markdown in and out: a results file's text stays text, and the report becomes one HTML page.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html};

use crate::lab::results::{Results, Row};

/// The results with all the text that a table shows [`escaped`].
pub fn as_markdown(results: &Results) -> Results {
    let mut copy = results.clone();
    let Results { gpu, driver, cublas, nvcc, ncu, rows, baselines, .. } = &mut copy;
    let mut texts: Vec<&mut String> =
        [gpu, driver, nvcc].into_iter().chain(cublas).chain(ncu).collect();
    for row in rows.iter_mut().chain(baselines) {
        let Row { kernel, op, layout, dtype, precision, .. } = row;
        texts.extend([kernel, op, layout, dtype, precision]);
        let Row { condition, out_dtype, data, path, chosen, .. } = row;
        texts.extend([condition, out_dtype, data, path, chosen].into_iter().flatten());
        for launch in &mut row.launches {
            launch.metrics.retain(|name, _| !name.contains(is_markup));
            texts.push(&mut launch.name);
        }
    }
    texts.into_iter().for_each(|text| *text = escaped(text));
    copy
}

fn is_markup(c: char) -> bool {
    c.is_control() || r"\`*[]<>&|#~!$".contains(c)
}

/// Text that Markdown shows as it is. An underscore within a word needs nothing.
pub fn escaped(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    let in_word = |at: usize| chars.get(at).is_some_and(|c| c.is_alphanumeric());
    let one = |(at, &c): (usize, &char)| match c {
        _ if c.is_control() => " ".to_owned(),
        '_' if in_word(at.wrapping_sub(1)) && in_word(at + 1) => "_".to_owned(),
        _ if c == '_' || is_markup(c) => format!("\\{c}"),
        _ => c.to_string(),
    };
    chars.iter().enumerate().map(one).collect()
}

const HEAD: &str = include_str!("head.html");

pub fn html_page(markdown: &str, plots: &[ReportFile]) -> String {
    let mut in_image = false;
    let events =
        Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
            Event::Start(Tag::Image { dest_url, .. }) => {
                in_image = true;
                let (_, svg) = plots.iter().find(|(name, _)| **name == *dest_url)?;
                Some(Event::Html(svg.as_str().into()))
            }
            Event::End(TagEnd::Image) => {
                in_image = false;
                None
            }
            other => (!in_image).then_some(other),
        });
    let mut page = HEAD.to_owned();
    html::push_html(&mut page, events);
    page + "</body>\n</html>\n"
}

/// A file's name and its text.
pub type ReportFile = (String, String);
