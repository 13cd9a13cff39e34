//! What a benchmark has found so far: figures, wrong results, and what could not run.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::lab::results::Results;
use crate::lab::{LabError, Result, output};

#[derive(Serialize, Deserialize)]
pub struct Timed {
    pub results: Results,
    /// Kernels that gave a wrong result, and so have no figure.
    pub wrong: Vec<String>,
    /// What could not run on this machine, and why.
    pub(super) skipped: Vec<String>,
}

impl Timed {
    pub fn note_skipped(&self) {
        self.skipped.iter().for_each(|reason| output::note(format!("skipped {reason}")));
    }

    /// Sets aside what this machine cannot run or hold, and what failed its check. Only a fault of
    /// the card is passed on.
    pub(super) fn set_aside<T>(&mut self, what: &str, result: Result<T>) -> Result<Option<T>> {
        let (list, why) = match result {
            Ok(value) => return Ok(Some(value)),
            Err(
                LabError::NoRoom(why) | LabError::Library(Error::Unsupported { reason: why, .. }),
            ) => (&mut self.skipped, why),
            Err(LabError::Library(error @ Error::OutOfMemory { .. })) => {
                (&mut self.skipped, error.to_string())
            }
            Err(LabError::Run(why)) => (&mut self.wrong, why),
            Err(fault) => return Err(LabError::Run(format!("{what}: {fault}"))),
        };
        let line = format!("{what}: {why}");
        if !list.contains(&line) {
            list.push(line);
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::results;

    #[test]
    fn only_what_the_machine_lacks_is_skipped() {
        let results = results::recorded("fp32").unwrap();
        let mut timed = Timed { results, wrong: Vec::new(), skipped: Vec::new() };
        let mut set_aside = |failure| timed.set_aside::<()>("x", Err(failure));
        assert!(matches!(set_aside(LabError::NoRoom("full".into())), Ok(None)));
        assert!(matches!(set_aside(LabError::NoRoom("full".into())), Ok(None)));
        assert!(matches!(set_aside(LabError::Run("a wrong reference".into())), Ok(None)));
        assert!(set_aside(Error::Driver { code: 700, description: String::new() }.into()).is_err());
        assert_eq!(timed.skipped, ["x: full"]);
        assert_eq!(timed.wrong, ["x: a wrong reference"]);
    }
}
