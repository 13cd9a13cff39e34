//! The report as one HTML page, with its plots inside it.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html};

const HEAD: &str = include_str!("head.html");

pub fn render(markdown: &str, plots: &[ReportFile]) -> String {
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
