//! `-D NAME=V1,V2`: the combinations of a sweep, and setting a constant in a source.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use regex::Regex;

use crate::lab::{LabError, Result};
use crate::toolchain::cpp;

/// Each takes seconds to compile and to check.
pub const MOST_VARIANTS: usize = 256;

/// A name and the values to try for it.
#[derive(Clone, Debug)]
pub struct Sweep {
    name: String,
    values: Vec<String>,
}

/// A name and one value.
#[derive(Clone, Copy)]
pub struct Define<'a> {
    pub name: &'a str,
    pub value: &'a str,
}

impl FromStr for Sweep {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let (name, list) = text.split_once('=').unwrap_or((text, "1"));
        let name = name.trim();
        if !pattern("^[A-Za-z_][A-Za-z0-9_]*$").is_match(name) {
            return Err(format!("`{name}` is not a name. The form is NAME=V1,V2, as in BM=64,128"));
        }
        let expression = pattern(r"^[A-Za-z0-9_.+*/%<>()| -]+$");
        let mut values = Vec::new();
        for value in list.split(',').map(str::trim).map(str::to_owned) {
            if !expression.is_match(&value) || value.contains("//") || value.contains("/*") {
                return Err(format!("`{value}` is not a number, a name or arithmetic on those"));
            } else if !values.contains(&value) {
                values.push(value);
            }
        }
        Ok(Self { name: name.into(), values })
    }
}

impl fmt::Display for Define<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.value)
    }
}

/// Every way of taking one value from each sweep. The last changes fastest.
pub fn combinations(sweeps: &[Sweep]) -> Result<Vec<Vec<Define<'_>>>> {
    let count: f64 = sweeps.iter().map(|sweep| sweep.values.len() as f64).product();
    if count > MOST_VARIANTS as f64 {
        let why = format!("-D makes {count} combinations, and the limit is {MOST_VARIANTS}");
        return Err(LabError::Input(why));
    }
    let mut all = vec![Vec::<Define>::new()];
    for Sweep { name, values } in sweeps {
        if all[0].iter().any(|earlier| earlier.name == name) {
            let why = format!("-D {name} is given twice: list its values once, with commas");
            return Err(LabError::Input(why));
        }
        let extended = |start: &Vec<_>, value| [&start[..], &[Define { name, value }]].concat();
        all = (all.iter())
            .flat_map(|start| values.iter().map(move |value| extended(start, value)))
            .collect();
    }
    Ok(all)
}

impl Define<'_> {
    pub fn is_used_in(self, source: &str) -> bool {
        pattern(&format!(r"\b{}\b", self.name)).is_match(&cpp::blanked(source))
    }

    /// The source with the value in place of each that it gives the name, in a `constexpr`, a
    /// `const`, an `enum` or a `#define`. Every line keeps its number. None if it gives it none.
    ///
    /// A macro would not do: the headers have template parameters such as BM of their own.
    pub fn set_in(self, source: &str) -> Option<String> {
        let mut places = self.places(&cpp::blanked(source));
        places.sort_by_key(|place| place.start);
        let (mut text, mut done) = (String::new(), 0);
        for place in &places {
            let Some(between) = source.get(done..place.start) else { continue };
            let newlines = "\n".repeat(source[place.clone()].matches('\n').count());
            text += &format!("{between} {}{newlines}", self.value);
            done = place.end;
        }
        (!places.is_empty()).then(|| text + &source[done..])
    }

    /// Where the name's values stand.
    fn places(self, code: &str) -> Vec<Range<usize>> {
        let name = self.name;
        // A value runs to the end of its statement, or to the next name that it declares.
        let assigned = r"=([^=;][^;]*?)\s*(?:,\s*\w+\s*(?:=[^=]|\{)|;)";
        let constant = pattern(&format!(r"\b{name}\s*(?:{assigned}|\{{([^;{{}}]*)\}})"));
        let mut places = Vec::new();
        for statement in
            pattern(r"\bconst(?:expr)?\s[\w\s:]+(?:=|\{[^;{}]*\})[^;]*;").find_iter(code)
        {
            let found = constant.captures(statement.as_str());
            let value = found.and_then(|found| found.get(1).or(found.get(2)));
            places.extend(
                value.map(|at| statement.start() + at.start()..statement.start() + at.end()),
            );
        }
        let enumerator = pattern(&format!(
            r"\benum\b[\w\s:]*\{{(?:[^{{}}]*,)?\s*{name}\s*=((?:[^,(){{}}]|\([^{{}}]*?\))*?)\s*[,}}]"
        ));
        let definition =
            pattern(&format!(r"(?mR)^[ \t]*#[ \t]*define[ \t]+{name}((?:[ \t].*?)??)[ \t]*$"));
        let found = enumerator.captures_iter(code).chain(definition.captures_iter(code));
        places.extend(found.filter_map(|found| Some(found.get(1)?.range())));
        places
    }
}

pub(crate) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are fixed, but for a name that has been checked")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(source: &str) -> Option<String> {
        Define { name: "BM", value: "64" }.set_in(source)
    }

    #[test]
    fn a_value_is_replaced_however_it_is_declared() {
        for (before, after) in [
            ("constexpr int BM = 128, BN = 128;", "constexpr int BM = 64, BN = 128;"),
            ("static const uint A=1,BM=f(1, 2);", "static const uint A=1,BM= 64;"),
            ("constexpr int BM = X<1, 2>::N == 3 ? 4 : 5;", "constexpr int BM = 64;"),
            ("constexpr int BM =\n 1 + // one;\n 2;\nint x;", "constexpr int BM = 64\n\n;\nint x;"),
            (
                "#ifndef BM\r\n#define BM 128 // é\r\n#endif",
                "#ifndef BM\r\n#define BM 64 // é\r\n#endif",
            ),
            ("constexpr int A{1}, BM{2}, C = 3;", "constexpr int A{1}, BM{ 64}, C = 3;"),
            ("constexpr int BM = 1, BN{2};", "constexpr int BM = 64, BN{2};"),
            ("#define BM \\\n  128\nint x;", "#define BM 64\n\nint x;"),
            ("f('\"'); const int BM = 1; g(\"\");", "f('\"'); const int BM = 64; g(\"\");"),
            ("enum { BM = 1 };", "enum { BM = 64 };"),
            ("enum E : int { A, BM = f(1, 2) + 1, C = 3 };", "enum E : int { A, BM = 64, C = 3 };"),
            ("#define BM\nconstexpr int BM = 1;", "#define BM 64\nconstexpr int BM = 64;"),
        ] {
            assert_eq!(set(before).as_deref(), Some(after));
        }
    }

    #[test]
    fn nothing_else_is_replaced() {
        for source in [
            "// constexpr int BM = 128;\n/* #define BM 1 */",
            "constexpr int BM2 = 1, XBM = BM == 2;",
            "static_assert(BM % 2 == 0, \"const int BM = 1;\");",
            "enum { XBM = 1, A = BM == 2 };",
            "#define BMX 1\n#define BM(x) x",
            "template <int BM = 1> void f(const Tile& t) { int BM = 2; }",
        ] {
            assert_eq!(set(source), None, "{source}");
        }
    }

    #[test]
    fn sweeps_multiply_up_to_a_limit() {
        let sweeps = |texts: &[&str]| -> Vec<Sweep> {
            texts.iter().map(|text| text.parse().unwrap()).collect()
        };
        let some = sweeps(&["BM=64, 128,64", "FAST", "STAGES=3,2*2"]);
        let shown = |defines: &Vec<Define>| defines.iter().map(|d| format!("{d} ")).collect();
        let shown: Vec<String> = combinations(&some).unwrap().iter().map(shown).collect();
        assert_eq!(shown.len(), 4);
        assert_eq!(shown[1..3], ["BM=64 FAST=1 STAGES=2*2 ", "BM=128 FAST=1 STAGES=3 "]);

        let refusal = |texts: &[&str]| combinations(&sweeps(texts)).err().unwrap().to_string();
        assert!(refusal(&["A=1", "A=2"]).contains("twice"));
        assert!(refusal(&["A=1,2,3,4,5,6,7"; 3]).contains("343 combinations"));
        for bad in ["=1", "1A=1", "A=", "A=1,,2", "A=1;", "A=1\n#if", "A=1//"] {
            assert!(bad.parse::<Sweep>().is_err(), "{bad}");
        }
    }
}
