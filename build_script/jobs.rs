//! Runs compilers as cargo wants them run.

use std::sync::Mutex;
use std::{env, thread};

use crate::toolchain::Result;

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

/// Has cargo show the warnings in a compiler's output.
pub fn show_warnings(log: &str) {
    // ptxas calls it mere information when it runs a kernel's `wgmma`s one at a time.
    let warns = |line: &&str| line.contains("warning") || line.contains("Performance Loss");
    log.lines().filter(warns).for_each(|warning| println!("cargo::warning={warning}"));
}
