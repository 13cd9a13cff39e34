//! Reads criterion's command line far enough to know which benchmarks it will run.
//!
//! Criterion does not say, and the checks and the launches that are timed once happen outside it.

use regex::Regex;

/// Criterion's options whose value may stand as the next word, without their dashes.
const TAKE_A_VALUE: [&str; 20] = [
    "b",
    "c",
    "s",
    "baseline",
    "baseline-lenient",
    "color",
    "colour",
    "confidence-level",
    "format",
    "load-baseline",
    "measurement-time",
    "noise-threshold",
    "nresamples",
    "output-format",
    "plotting-backend",
    "profile-time",
    "sample-size",
    "save-baseline",
    "significance-level",
    "warm-up-time",
];

/// Its one-letter options that take none, and so may be run together with another, as in `-vs`.
const SWITCHES: [char; 2] = ['n', 'v'];

pub struct Filter {
    options: Vec<String>,
    pattern: Option<Regex>,
}

impl Filter {
    pub fn new(words: impl IntoIterator<Item = String>) -> Result<Self, regex::Error> {
        let mut words = words.into_iter();
        let mut filter = Self { options: Vec::new(), pattern: None };
        let mut free = None;
        while let Some(word) = words.next() {
            match word.strip_prefix('-') {
                None | Some("") => free = Some(word),
                Some("-") => free = words.next().or(free),
                Some(rest) => {
                    let name = rest.strip_prefix('-').unwrap_or(rest.trim_start_matches(SWITCHES));
                    if TAKE_A_VALUE.contains(&name) {
                        words.next();
                    }
                    filter.options.push(word);
                }
            }
        }
        let pattern = free.map(|text| match filter.has("--exact") {
            true => Regex::new(&format!("^{}$", regex::escape(&text))),
            false => Regex::new(&text),
        });
        Ok(Self { pattern: pattern.transpose()?, ..filter })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.options.iter().any(|word| word.split('=').next() == Some(flag))
    }

    pub fn matches(&self, id: &str) -> bool {
        !self.has("--ignored") && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(id))
    }
}
