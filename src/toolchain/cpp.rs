//! Reads as much of C++ as it takes to find a file's declarations: tokens, and no preprocessing.

use std::ops::Range;

/// A name, a number, a string, one character of punctuation, or a whole preprocessor directive.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    /// Its first byte in the source.
    pub at: usize,
}

impl<'a> Token<'a> {
    pub fn span(self) -> Range<usize> {
        self.at..self.at + self.text.len()
    }

    pub fn is_name(self) -> bool {
        self.text.starts_with(|c: char| is_word(c) && !c.is_ascii_digit())
    }

    /// What follows the `#`, if it is a directive.
    pub fn directive(self) -> Option<Vec<Token<'a>>> {
        let inside = scan(self.text.strip_prefix('#')?, false);
        Some(inside.into_iter().map(|one| Token { at: self.at + 1 + one.at, ..one }).collect())
    }
}

/// Without comments and blank space.
pub fn tokens(source: &str) -> Vec<Token<'_>> {
    scan(source, true)
}

/// The tokens with nothing between them, which no comment and no formatting can change.
pub fn condensed(source: &str) -> String {
    scan(source, false).iter().flat_map(|token| token.text.split_ascii_whitespace()).collect()
}

/// The source with blanks for its comments and strings, byte for byte. A line that a backslash
/// continues is one with the next.
pub fn blanked(source: &str) -> String {
    let joined = source.replace("\\\n", "  ");
    let blank = |byte| if b"\r\n".contains(&byte) { char::from(byte) } else { ' ' };
    let code = scan(&joined, false).into_iter().filter(|token| !token.text.starts_with('"'));
    let blanks = String::from_iter(joined.bytes().map(blank));
    replaced(&blanks, code.map(|token| (token.span(), token.text.to_owned())))
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn scan(source: &str, joins_directives: bool) -> Vec<Token<'_>> {
    let (mut tokens, mut at) = (Vec::<Token>::new(), 0);
    let mut in_directive = false;
    while let Some(first) = source[at..].chars().next() {
        let rest = &source[at..];
        let (length, is_token) = match first {
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            '/' if rest.starts_with("/*") => {
                (rest[2..].find("*/").map_or(rest.len(), |n| n + 4), false)
            }
            '\\' if rest.starts_with("\\\n") => (2, false),
            '"' | '\'' => (quoted(rest, first), true),
            // An apostrophe within a number separates its digits.
            '0'..='9' => {
                (rest.find(|c| !is_word(c) && !"'.".contains(c)).unwrap_or(rest.len()), true)
            }
            _ if is_word(first) => (rest.find(|c| !is_word(c)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        match tokens.last_mut().filter(|_| in_directive && is_token) {
            Some(directive) => directive.text = &source[directive.at..at + length],
            None => tokens.extend(is_token.then_some(Token { text: &rest[..length], at })),
        }
        in_directive = first != '\n' && (in_directive || joins_directives && first == '#');
        at += length;
    }
    tokens
}

/// The length of a literal. One that is never closed ends with its line.
fn quoted(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' => return at,
            _ if character == quote => return at + 1,
            _ => {}
        }
    }
    text.len()
}

/// What stands at the scope of a file or a namespace: each declaration, each directive between two
/// of them, and each opening and closing of a namespace.
pub fn declarations<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let (mut all, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for (index, token) in tokens.iter().enumerate() {
        let so_far = &tokens[start..=index];
        let is_last = match token.text {
            "{" if depth == 0 && opens_scope(so_far) => true,
            "{" | "(" | "[" => {
                depth += 1;
                false
            }
            "}" if depth == 0 => true,
            "}" | ")" | "]" => {
                depth = depth.saturating_sub(1);
                let goes_on = tokens.get(index + 1).is_some_and(|next| next.text == ";");
                token.text == "}" && depth == 0 && !goes_on && is_function(so_far)
            }
            ";" => depth == 0,
            text => index == start && text.starts_with('#'),
        };
        if is_last {
            all.push(so_far);
            start = index + 1;
        }
    }
    all.extend((start < tokens.len()).then(|| &tokens[start..]));
    all
}

/// Whether it is `namespace name {` or `extern "C" {`.
pub fn opens_scope(declaration: &[Token]) -> bool {
    match declaration {
        [first, .., last] if last.text == "{" && first.text == "namespace" => true,
        [first, _, last] => (first.text, last.text) == ("extern", "{"),
        _ => false,
    }
}

/// The tokens that stand within no brackets of any kind, with those that open one. An angle
/// bracket counts as one up to the first `=`.
pub fn outermost<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let (mut outer, mut depth, mut angles, mut has_value) = (Vec::new(), 0usize, 0usize, false);
    for &token in tokens {
        if depth + angles == 0 {
            outer.push(token);
            has_value |= ["=", "operator"].contains(&token.text);
        }
        match token.text {
            "{" | "(" | "[" => depth += 1,
            "}" | ")" | "]" => depth = depth.saturating_sub(1),
            "<" if depth == 0 && !has_value => angles += 1,
            ">" if depth == 0 => angles = angles.saturating_sub(1),
            _ => {}
        }
    }
    outer
}

/// Whether a name before a parenthesis is an attribute's, and not a function's.
pub fn is_attribute(name: &str) -> bool {
    let all = ["alignas", "decltype", "__align__", "__attribute__", "__launch_bounds__"];
    all.contains(&name) || ["__maxnreg__", "__cluster_dims__"].contains(&name)
}

/// The name of the function that a declaration is of.
pub fn function_name<'a>(declaration: &[Token<'a>]) -> Option<Token<'a>> {
    let outer = outermost(declaration);
    for (index, token) in outer.iter().enumerate().skip(1) {
        match (outer[index - 1], token.text) {
            (_, "operator") => return Some(*token),
            (_, "=" | "{") => return None,
            (before, "(") if is_attribute(before.text) => {}
            // That of a specialization has its arguments after it.
            (before, "(") if before.text == "<" => {
                return outer.get(index.checked_sub(2)?).copied();
            }
            (before, "(") => return Some(before),
            _ => {}
        }
    }
    None
}

fn is_function(declaration: &[Token]) -> bool {
    function_name(declaration).is_some()
}

/// The source with these ranges, which lie apart and in order, replaced.
pub fn replaced(source: &str, edits: impl IntoIterator<Item = (Range<usize>, String)>) -> String {
    let (mut text, mut done) = (String::new(), 0);
    for (range, new) in edits {
        text.extend([&source[done..range.start], &new]);
        done = range.end;
    }
    text + &source[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_strings_and_directives_hide_what_they_hold() {
        let source = "a /* { */ \"}\\\"\" '{' 1'000 // (\n#define X { \\\n ; // }\n_b2.c";
        let texts: Vec<_> = tokens(source).iter().map(|token| token.text).collect();
        let wanted = ["a", "\"}\\\"\"", "'{'", "1'000", "#define X { \\\n ;", "_b2", ".", "c"];
        assert_eq!(texts, wanted);
    }

    #[test]
    fn a_file_falls_into_its_declarations() {
        let parts = [
            ("#pragma once", None),
            ("namespace n {", None),
            ("struct __align__(8) S { void f() {} } s;", None),
            ("constexpr int X[] = {f(1), 2 < 3};", None),
            ("template <int N = (1 > 0)> void __launch_bounds__(N) f() {\n#if A\n}", Some("f")),
            ("template <> T<1> g<2>(int) { }", Some("g")),
            ("bool operator<(S, S) { }", Some("operator")),
            ("auto h = [](int) { };", None),
            ("}", None),
            ("extern \"C\" void i();", Some("i")),
        ];
        let source = parts.map(|(text, _)| text).join("\n");
        let tokens = tokens(&source);
        let found = declarations(&tokens).into_iter().map(|all| {
            let text = &source[all[0].at..all[all.len() - 1].span().end];
            (text, function_name(all).map(|name| name.text))
        });
        assert_eq!(found.collect::<Vec<_>>(), parts);
    }
}
