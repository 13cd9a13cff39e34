//! What can be profiled: a kernel, cuBLAS, or a reader's file.

use std::path::PathBuf;
use std::str::FromStr;

use crate::Precision;
use crate::lab::case::Dtype;
use crate::lab::device::Kernel;
use crate::lab::results::baseline_name;
use crate::lab::user_kernel::define::Sweep;
use crate::lab::user_kernel::source::{self, Variant};
use crate::lab::{LabError, Result};

#[derive(Clone)]
pub enum Subject {
    Kernel(Kernel),
    /// At `Ieee` or `Tf32`.
    Cublas(Precision),
    File(PathBuf),
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let is_named = |precision: &Precision| text.eq_ignore_ascii_case(baseline_name(*precision));
        if let Some(precision) = [Precision::Ieee, Precision::Tf32].into_iter().find(is_named) {
            Ok(Self::Cublas(precision))
        } else if source::is_source(text.as_ref()) {
            Ok(Self::File(text.into()))
        } else {
            let more = "It may also be `auto`, `cublas`, `cublas-tf32` or a .cu file";
            text.parse().map(Self::Kernel).map_err(|error| format!("{error}. {more}"))
        }
    }
}

impl Subject {
    /// The ladder for this type, and cuBLAS.
    pub fn all(dtype: Dtype) -> Vec<Self> {
        let cublas =
            [Precision::Ieee].into_iter().chain((dtype == Dtype::F32).then_some(Precision::Tf32));
        let rungs = Kernel::ladder(dtype).into_iter().map(Self::Kernel);
        rungs.chain(cublas.map(Self::Cublas)).collect()
    }
}

/// Of the subjects that are files.
pub fn variants(subjects: &[Subject], sweeps: &[Sweep]) -> Result<Vec<Variant>> {
    let mut all: Vec<Variant> = Vec::new();
    for subject in subjects {
        let Subject::File(path) = subject else { continue };
        let of_file = source::variants(path, sweeps)?;
        if all.iter().any(|earlier| earlier.label == of_file[0].label) {
            return Err(LabError::Input("the two files need different names".into()));
        }
        all.extend(of_file);
    }
    if all.is_empty() && !sweeps.is_empty() {
        let why = "-D sets a constant of a .cu file: `ladder try --from RUNG FILE.cu` writes one";
        return Err(LabError::Input(why.into()));
    }
    Ok(all)
}
