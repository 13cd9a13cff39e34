//! Puts what an emulated kernel did wrong into a message, with the source lines where it did it.

use std::backtrace::Backtrace;
use std::ffi::{CStr, c_char, c_void};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::ptr;

/// Enough to get from a report, through the emulator's own calls, into the kernel.
const FRAMES: usize = 12;

/// A deadlock names this many groups of threads.
const MOST_GROUPS: usize = 8;

#[derive(Default)]
pub struct Reports {
    deadlock: bool,
    groups: Vec<ThreadGroup>,
}

/// Threads of one block that say the same thing from the same source lines.
struct ThreadGroup {
    block: u32,
    threads: Vec<u32>,
    message: String,
    frames: [*mut c_void; FRAMES],
    backtrace: Backtrace,
}

/// Called on the fiber of the thread that reports.
///
/// # Safety
/// `message` must end in NUL.
pub unsafe extern "C" fn add(
    reports: &mut Reports,
    block: u32,
    thread: u32,
    stuck: bool,
    message: *const c_char,
) {
    // SAFETY: the caller vouches for it.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    let mut frames = [ptr::null_mut(); FRAMES];
    // SAFETY: it is told how many addresses the array has room for.
    unsafe { libc::backtrace(frames.as_mut_ptr(), FRAMES as i32) };
    reports.deadlock = stuck;
    let same = |group: &&mut ThreadGroup| {
        group.block == block && group.message == message && group.frames == frames
    };
    if let Some(group) = reports.groups.iter_mut().find(same) {
        return group.threads.push(thread);
    }
    let (threads, backtrace) = (vec![thread], Backtrace::force_capture());
    reports.groups.push(ThreadGroup { block, threads, message, frames, backtrace });
}

impl Reports {
    /// None if the launch went well.
    pub fn failure(&self, entry: &str) -> Option<String> {
        let first = self.groups.first()?;
        let tell = |group: &ThreadGroup, link: &str| {
            format!("{}{link}{}{}", group.who(), group.message, group.source_lines())
        };
        if !self.deadlock {
            return Some(format!("in {entry}, {}", tell(first, " ")));
        }
        let mut text = format!("{entry} is deadlocked:");
        for group in self.groups.iter().take(MOST_GROUPS) {
            let _ = write!(text, "\n  {}", tell(group, ": waiting "));
        }
        if self.groups.len() > MOST_GROUPS {
            let _ = write!(text, "\n  and {} more groups", self.groups.len() - MOST_GROUPS);
        }
        Some(text)
    }
}

impl ThreadGroup {
    /// Such as `threads 0-31, 64 of block 2`.
    fn who(&self) -> String {
        let range = |run: &[u32]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        };
        let runs: Vec<_> = self.threads.chunk_by(|x, y| x + 1 == *y).map(range).collect();
        let plural = if self.threads.len() > 1 { "s" } else { "" };
        format!("thread{plural} {} of block {}", runs.join(", "), self.block)
    }

    /// The lines of the kernel and its headers, innermost first.
    fn source_lines(&self) -> String {
        let mut lines = String::new();
        // A frame's place is printed as `at FILE:LINE`, perhaps with `:COLUMN`.
        for frame in self.backtrace.to_string().lines() {
            let Some(place) = frame.trim_start().strip_prefix("at ") else { continue };
            let file = place.trim_end_matches(|c: char| c == ':' || c.is_ascii_digit());
            let line = place[file.len()..].split(':').nth(1);
            if let Some((file, line)) = kernel_file(file.as_ref()).zip(line) {
                let link = if lines.is_empty() { "at" } else { "from" };
                let _ = write!(lines, "\n    {link} {}:{line}", file.display());
            }
        }
        lines
    }
}

/// Of a kernel or a header: its path from `kernels/` on, or if it is a reader's own its name.
fn kernel_file(path: &Path) -> Option<PathBuf> {
    let depth = path.iter().rev().position(|part| part == "kernels").filter(|&depth| depth <= 3);
    let tail = path.iter().skip(path.iter().count().saturating_sub(1 + depth.unwrap_or(0)));
    path.extension().is_some_and(|end| end == "cu" || end == "cuh").then(|| tail.collect())
}
