//! Generates the Rust side of the kernels' parameter structs, so that each is declared once.
//!
//! A struct or an enum whose name follows `HOST_TYPE` in a kernel's source becomes a Rust type with
//! the same layout. Pointers become `u64`, and methods are left out.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use crate::Result;

const MARK: &str = " HOST_TYPE ";

#[derive(Default)]
pub struct Generated {
    pub types: String,
    /// For `src/plan/template.rs`: where each type has its pointers.
    pub relocations: String,
}

/// For all the types that these files mark.
pub fn generate(files: &[PathBuf]) -> Result<Generated> {
    let mut code = Generated::default();
    for file in files {
        let text = fs::read_to_string(file)?;
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let text: String = lines.flat_map(|line| [without_comment(line), " "]).collect();
        for (at, _) in text.match_indices(MARK) {
            translate(&text[..at], &text[at + MARK.len()..], &mut code)
                .map_err(|error| format!("{}: {error}", file.display()))?;
        }
    }
    Ok(code)
}

fn without_comment(line: &str) -> &str {
    line.split_once("//").map_or(line, |(code, _)| code)
}

/// One declaration, given the text on either side of its mark.
fn translate(before: &str, after: &str, code: &mut Generated) -> Result<()> {
    let (head, body) = after.split_once('{').ok_or("a HOST_TYPE has no body")?;
    let (name, derives) = (head.trim(), "Clone, Copy, Debug, Default, PartialEq");
    if !before.ends_with("struct") {
        let name = name.strip_suffix(": uint32_t").ok_or("an enum must be a uint32_t")?;
        let variants = body.split_once('}').ok_or("an enum has no end")?.0;
        let head = format!("#[repr(u32)] #[derive({derives}, Eq)] pub enum {name}");
        writeln!(code.types, "{head} {{ #[default] {variants} }}")?;
        return Ok(writeln!(code.relocations, "impl Relocate for crate::params::{name} {{}}")?);
    }
    let template = before.strip_suffix("> struct").and_then(|text| text.rsplit_once("<typename "));
    let generics = template.map(|(_, parameter)| format!("<{parameter}>")).unwrap_or_default();
    let (mut fields, mut moved) = (String::new(), String::new());
    for member in data_members(body) {
        let member = member.strip_prefix("const ").unwrap_or(&member);
        let (kind, names) = member.split_once(' ').ok_or(format!("cannot read `{member}`"))?;
        for name in names.split(',').map(|name| name.split('=').next().unwrap_or(name).trim()) {
            let array = name.strip_suffix(']').and_then(|name| name.split_once('['));
            let (name, element) = (array.map_or(name, |(name, _)| name), rust_type(kind));
            match array {
                Some((_, len)) => write!(fields, "pub {name}: [{element}; {len}], ")?,
                None => write!(fields, "pub {name}: {element}, ")?,
            }
            if kind.ends_with('*') || (kind.starts_with(char::is_uppercase) && generics.is_empty())
            {
                write!(moved, "self.{name}.relocate(by); ")?;
            }
        }
    }
    writeln!(
        code.types,
        "#[repr(C)] #[derive({derives})] pub struct {name}{generics} {{ {fields} }}"
    )?;
    if !moved.is_empty() {
        moved = format!("fn relocate(&mut self, by: &Distances) {{ {moved}}}");
    }
    Ok(writeln!(
        code.relocations,
        "impl{generics} Relocate for crate::params::{name}{generics} {{ {moved} }}"
    )?)
}

/// The declarations of data in a struct's body, which runs to its first unmatched brace.
fn data_members(body: &str) -> Vec<String> {
    let (mut members, mut statement, mut depth) = (Vec::new(), String::new(), 0);
    for character in body.chars() {
        match (character, depth) {
            ('}', 0) => break,
            ('{', _) => depth += 1,
            // A method or a nested type ends here.
            ('}', _) => (depth, statement) = (depth - 1, String::new()),
            (';', 0) => members.push(std::mem::take(&mut statement).trim().to_owned()),
            (_, 0) => statement.push(character),
            _ => {}
        }
    }
    let is_data = |member: &String| !["static", "using "].iter().any(|x| member.starts_with(x));
    members.into_iter().filter(|member| !member.is_empty()).filter(is_data).collect()
}

/// Any other name is that of a marked type, or else an error when the Rust is compiled.
fn rust_type(kind: &str) -> String {
    if let Some((template, argument)) = kind.strip_suffix('>').and_then(|x| x.split_once('<')) {
        return format!("{template}<{}>", rust_type(argument));
    }
    match kind {
        "int" => "i32",
        "int64_t" => "i64",
        "uint8_t" => "u8",
        "uint16_t" => "u16",
        "uint32_t" => "u32",
        "uint64_t" => "u64",
        "float" => "f32",
        "double" => "f64",
        pointer if pointer.ends_with('*') => "u64",
        other => other,
    }
    .into()
}
