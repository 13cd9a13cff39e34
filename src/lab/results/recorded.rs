//! The published results that the program carries, to show where it cannot measure.

use super::file::Results;
use crate::lab::{LabError, Result};

macro_rules! published {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../results/h100-80gb-hbm3/", $name, ".json")))),*]
    };
}

/// Each file's name without `.json`, and its text.
pub const RECORDED: &[(&str, &str)] = &published![
    "fp32",
    "profile",
    "half",
    "profile-half",
    "split",
    "shapes",
    "batched",
    "tall",
    "sweep",
    "level2"
];

/// By the name of a suite, or of a ladder's profile.
pub fn recorded(name: &str) -> Result<Results> {
    let found = RECORDED.iter().find(|file| file.0 == name);
    let (_, text) = found.ok_or_else(|| LabError::Run(format!("`{name}` is not recorded")))?;
    Results::parse(&format!("the recorded {name}.json"), text)
}
