//! The process that reports, however the program ends: by a signal too, or with its streams closed.
//!
//! It is no child of the program, which might wait for it or stop it. A program that ends in good order
//! first has it report, and waits for that.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{env, io, mem, process, ptr};

use crate::ledger::{Ledger, MEMORY_NAME};
use crate::log::Log;
use crate::report::{self, say};

/// Holds the path of the ledger, among the watcher's open files.
pub const VARIABLE: &str = "GEMM_LADDER_LEDGER";

/// The stages of a run, in [`Header::stage`](crate::ledger::Header::stage).
const STARTING: u32 = 0;
const RUNNING: u32 = 1;
const ENDING: u32 = 2;
const NOT_STARTED: u32 = 3;
const REPORTED: u32 = 4;

/// Between two looks at whether the program is still there.
const PAUSE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 100_000_000 };
/// For which a process waits for the watcher, since that may have been killed.
const MOST_PAUSES: usize = 50;

/// The ledger of a run that has a watcher.
pub struct Watched(pub Ledger);

impl Watched {
    /// With this process as the program. Also returns the value of [`VARIABLE`]. The process must have one thread.
    pub fn start(log: Option<Log>, verifies: bool) -> io::Result<(Self, String)> {
        let ((ledger, file), status) = (Ledger::new()?, File::open("/proc/self/stat")?);
        let header = ledger.header();
        header.program.store(process::id(), Release);
        // SAFETY: with no flags `clone` is a `fork` that sends no signal at the child's end. Its child may
        // run any code, since no other thread can hold a lock, and frees nothing of the parent's.
        unsafe {
            match libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0) {
                -1 => return Err(io::Error::last_os_error()),
                0 => {
                    if libc::fork() == 0 {
                        detach(&[&file, &status], log.as_ref());
                        watch(&ledger, &status, log, verifies);
                    }
                    libc::_exit(0)
                }
                between => libc::waitpid(between as i32, ptr::null_mut(), libc::__WALL),
            };
        }
        if !wait_past(&header.stage, STARTING) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let path = format!("/proc/{}/fd/{}", header.watcher.load(Acquire), file.as_raw_fd());
        Ok((Self(ledger), path))
    }

    /// The run that this process is part of. None if its watcher is gone, or is another user's.
    pub fn inherited() -> Option<Self> {
        let path = env::var_os(VARIABLE)?;
        // Another process may have the watcher's number by now.
        let name = fs::read_link(&path).ok()?;
        name.to_str()?.strip_prefix("/memfd:")?.strip_prefix(MEMORY_NAME.to_str().ok()?)?;
        Ledger::open(&File::options().read(true).write(true).open(path).ok()?).ok().map(Self)
    }

    /// If this process is the program itself, has the watcher report, and waits for that. A signal
    /// handler may call this.
    pub fn finish(&self) {
        let header = self.0.header();
        if header.program.load(Acquire) == process::id() && header.stage.load(Acquire) == RUNNING {
            set(&header.stage, ENDING);
            wait_past(&header.stage, ENDING);
        }
    }

    /// There is nothing to report.
    pub fn dismiss(&self) {
        set(&self.0.header().stage, NOT_STARTED);
    }
}

/// From the terminal, from signals, and from all files but stderr and these: a pipe's other end must see
/// it close when the program closes it.
fn detach(files: &[&File], log: Option<&Log>) {
    let names = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> =
        names.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    let kept: Vec<_> =
        files.iter().copied().chain(log.map(Log::file)).map(File::as_raw_fd).collect();
    // SAFETY: the set is live, and the watcher uses none of the descriptors that are closed.
    unsafe {
        let mut all = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, ptr::null_mut());
        libc::setsid();
        for other in open.into_iter().filter(|fd| *fd != libc::STDERR_FILENO && !kept.contains(fd))
        {
            libc::close(other);
        }
    }
}

fn watch(ledger: &Ledger, status: &File, log: Option<Log>, verifies: bool) {
    let header = ledger.header();
    header.watcher.store(process::id(), Release);
    set(&header.stage, RUNNING);
    while header.stage.load(Acquire) == RUNNING && is_alive(status) {
        pause(&header.stage, RUNNING);
    }
    if header.stage.load(Acquire) != NOT_STARTED {
        if let Some(log) = log {
            log.replace(ledger);
        }
        say(&report::summary(ledger, verifies));
    }
    // SAFETY: nothing is written after this.
    unsafe { libc::close(libc::STDERR_FILENO) };
    set(&header.stage, REPORTED);
    // A container's first process adopts the watcher, and must not get a `SIGCHLD` for it.
    while is_alive(status) {
        pause(&header.stage, REPORTED);
    }
}

/// The state follows the name, which is in brackets. A process that nobody has waited for yet is `Z`.
fn is_alive(status: &File) -> bool {
    let mut start = [0; 64];
    let length = status.read_at(&mut start, 0).unwrap_or(0);
    let after_name = start[..length].rsplit(|&byte| byte == b')').next();
    after_name.and_then(|rest| rest.get(1)).is_some_and(|state| !b"ZX".contains(state))
}

/// Says whether the stage has changed in time.
fn wait_past(stage: &AtomicU32, present: u32) -> bool {
    (0..MOST_PAUSES).any(|_| {
        pause(stage, present);
        stage.load(Acquire) != present
    })
}

/// It ends early if the stage changes.
fn pause(stage: &AtomicU32, present: u32) {
    // SAFETY: the word and the time are live.
    unsafe { libc::syscall(libc::SYS_futex, stage.as_ptr(), libc::FUTEX_WAIT, present, &PAUSE) };
}

fn set(stage: &AtomicU32, next: u32) {
    stage.store(next, Release);
    // SAFETY: the word is live.
    unsafe { libc::syscall(libc::SYS_futex, stage.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}
