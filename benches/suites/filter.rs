//! Reads criterion's command line far enough to know which benchmarks it will run.
//!
//! Criterion does not say, and the checks and the launches that are timed once happen outside it.

use regex::Regex;

/// Criterion's options whose value may stand as the next word.
const TAKE_A_VALUE: [&str; 20] = [
    "-b",
    "-c",
    "-s",
    "--baseline",
    "--baseline-lenient",
    "--color",
    "--colour",
    "--confidence-level",
    "--format",
    "--load-baseline",
    "--measurement-time",
    "--noise-threshold",
    "--nresamples",
    "--output-format",
    "--plotting-backend",
    "--profile-time",
    "--sample-size",
    "--save-baseline",
    "--significance-level",
    "--warm-up-time",
];

pub struct Filter {
    words: Vec<String>,
    pattern: Option<Regex>,
}

impl Filter {
    pub fn new(words: Vec<String>) -> Result<Self, regex::Error> {
        let is_value =
            |index: usize| index > 0 && TAKE_A_VALUE.contains(&words[index - 1].as_str());
        let free =
            (0..words.len()).find(|&index| !words[index].starts_with('-') && !is_value(index));
        let exact = words.iter().any(|word| word == "--exact");
        let pattern = free.map(|index| match exact {
            true => Regex::new(&format!("^{}$", regex::escape(&words[index]))),
            false => Regex::new(&words[index]),
        });
        Ok(Self { pattern: pattern.transpose()?, words })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word.split('=').next() == Some(flag))
    }

    pub fn matches(&self, id: &str) -> bool {
        !self.has("--ignored") && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(id))
    }
}
