//! Runs compilers in parallel, and keeps what they make by the content of their input.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, thread};

use crate::Result;

/// `work` on each input, on as many threads as cargo allows. The outputs keep their order.
pub fn in_parallel<'a, I: Sync, O: Send>(
    inputs: &'a [I],
    work: impl Fn(&'a I) -> Result<O> + Sync,
) -> Result<Vec<O>> {
    let mut outputs: Vec<Result<O>> = inputs.iter().map(|_| Err("not compiled".into())).collect();
    // The later files take longest, so they go first.
    let queue = Mutex::new(inputs.iter().zip(&mut outputs).rev());
    let next = || queue.lock().ok()?.next();
    let worker = || std::iter::from_fn(next).for_each(|(input, output)| *output = work(input));
    let threads: usize = env::var("NUM_JOBS")?.parse()?;
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(worker))));
    outputs.into_iter().collect()
}

pub struct Cache(PathBuf);

impl Cache {
    pub fn new(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        Ok(Self(folder))
    }

    /// The file that was made for `key`, and what its compiler said. If there is none yet, `make`
    /// is given a scratch folder and the path to write, and returns the compiler's words.
    pub fn get(
        &self,
        key: &str,
        make: impl FnOnce(&Path, &Path) -> Result<String>,
    ) -> Result<(PathBuf, String)> {
        let entry = self.0.join(format!("{key}.d"));
        if !entry.is_dir() {
            let scratch = tempfile::tempdir_in(&self.0)?;
            let words = make(scratch.path(), &scratch.path().join(key))?;
            for warning in words.lines().filter(|line| line.contains("warning")) {
                println!("cargo::warning={warning}");
            }
            fs::write(scratch.path().join("words"), words)?;
            // This fails only if another build has just made the same entry.
            let _ = fs::rename(scratch.path(), &entry);
        }
        Ok((entry.join(key), fs::read_to_string(entry.join("words"))?))
    }
}
