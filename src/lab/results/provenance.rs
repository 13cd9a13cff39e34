//! Tells whether results are of the kernels in this program, or of the same ones as other results.

use super::file::Results;
use crate::module::{Module, compiled};

impl Results {
    /// Notes that a row launches these.
    pub(crate) fn add_kernels(&mut self, modules: impl IntoIterator<Item = &'static Module>) {
        let digests = modules.into_iter().map(|module| (module.file.into(), module.digest.into()));
        self.kernel_digests.get_or_insert_default().extend(digests);
    }

    /// The measured sources whose code this program does not have. A file that was only moved has
    /// not changed. Results with no digests can speak only of `kernels/` as a whole.
    pub fn changed_kernels(&self) -> Vec<&str> {
        let is_gone = |digest: &str| compiled::ALL.iter().all(|module| module.digest != digest);
        match &self.kernel_digests {
            Some(all) => {
                all.iter().filter(|kernel| is_gone(kernel.1)).map(|kernel| &**kernel.0).collect()
            }
            None if self.kernels_hash == env!("GEMM_LADDER_KERNELS_HASH") => Vec::new(),
            None => vec!["kernels/"],
        }
    }

    /// Whether each kernel that both measured had the same code.
    pub fn agrees_on_kernels(&self, other: &Self) -> bool {
        match (&self.kernel_digests, &other.kernel_digests) {
            (Some(ours), Some(theirs)) => ours
                .iter()
                .all(|(file, digest)| theirs.get(file).is_none_or(|theirs| theirs == digest)),
            _ => self.kernels_hash == other.kernels_hash,
        }
    }
}

/// How to introduce published results of one card on another machine.
pub fn recorded_label<'a>(runs: impl IntoIterator<Item = &'a Results>) -> String {
    let (mut gpu, mut stale) = ("", "");
    for run in runs {
        gpu = &run.gpu;
        if !run.changed_kernels().is_empty() {
            stale = " The kernels' sources have changed since.";
        }
    }
    format!("RECORDED on an {gpu}, not measured on this machine.{stale}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::results::recorded;

    const NOTICE: &str = "have changed since";

    fn of_another_build(modules: &[&'static Module]) -> Results {
        let (kernels_hash, kernel_digests) = ("other".into(), None);
        let mut results = Results { kernels_hash, kernel_digests, ..recorded("fp32").unwrap() };
        results.add_kernels(modules.iter().copied());
        results
    }

    #[test]
    fn only_a_change_of_a_measured_kernel_counts() {
        let current = of_another_build(&compiled::ALL[..2]);
        assert!(!recorded_label([&current]).contains(NOTICE));

        let (mut other, file) = (current.clone(), compiled::ALL[1].file);
        let digests = other.kernel_digests.as_mut().unwrap();
        let digest = digests.remove(file).unwrap();
        digests.insert("moved.cu".into(), digest);
        assert!(other.changed_kernels().is_empty());

        other.kernel_digests.as_mut().unwrap().insert(file.into(), "older".into());
        assert_eq!(other.changed_kernels(), [file]);
        assert!(recorded_label([&other, &current]).contains(NOTICE));
        assert!(!other.agrees_on_kernels(&current));
        assert!(other.agrees_on_kernels(&of_another_build(&compiled::ALL[..1])));
    }

    #[test]
    fn results_with_no_digests_fall_back_on_the_hash_of_all_kernels() {
        let mut results = Results { kernel_digests: None, ..of_another_build(&[]) };
        assert!(recorded_label([&results]).contains(NOTICE));
        assert!(results.agrees_on_kernels(&of_another_build(&[])));
        results.kernels_hash = env!("GEMM_LADDER_KERNELS_HASH").into();
        assert!(!recorded_label([&results]).contains(NOTICE));
        assert!(!results.agrees_on_kernels(&of_another_build(&[])));
    }
}
