//! Lays out a table.

use std::fmt;

use comfy_table::{CellAlignment, presets};

/// A table with a line for each item, which is built column by column.
pub struct Table<T> {
    items: Vec<T>,
    headings: Vec<String>,
    lines: Vec<Vec<String>>,
}

impl<T: Copy> Table<T> {
    pub fn of(items: impl IntoIterator<Item = T>) -> Self {
        let items = Vec::from_iter(items);
        Self { lines: vec![Vec::new(); items.len()], headings: Vec::new(), items }
    }

    /// Adds a column that is set to the left.
    pub fn text<C: ToString>(mut self, heading: impl ToString, cell: impl Fn(T) -> C) -> Self {
        self.headings.push(heading.to_string());
        for (line, &item) in self.lines.iter_mut().zip(&self.items) {
            line.push(cell(item).to_string());
        }
        self
    }

    /// Adds one that is set to the right.
    pub fn number<C: ToString>(self, heading: impl fmt::Display, cell: impl Fn(T) -> C) -> Self {
        self.text(format!(">{heading}"), cell)
    }
}

impl<T> fmt::Display for Table<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headings: Vec<_> = self.headings.iter().map(String::as_str).collect();
        f.write_str(&markdown(&headings, self.lines.clone()))
    }
}

/// A heading that starts with `>` marks a column of numbers, which is set to the right.
pub fn markdown(headings: &[&str], lines: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_preset(presets::ASCII_MARKDOWN);
    table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
    table.add_rows(lines);
    for (column, heading) in table.column_iter_mut().zip(headings) {
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    let text = table.to_string();
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    // A colon in the rule has a page set the column as a terminal shows it.
    let rules = lines[1].trim_matches('|').split('|').zip(headings);
    let marked = |(rule, heading): (&str, &&str)| match heading.starts_with('>') {
        true => format!("{}:|", &rule[1..]),
        false => format!("{rule}|"),
    };
    lines[1] = format!("|{}", rules.map(marked).collect::<String>());
    lines.join("\n")
}

/// The items that have each key, in the order in which the keys first appear.
pub fn grouped<T, K: PartialEq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| key(&group[0]) == key(&item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}
