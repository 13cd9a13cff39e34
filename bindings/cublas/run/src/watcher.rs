//! The process that reports, however the program ends: by a signal too, or with its streams closed.
//!
//! It is the program's child, but one that sends no `SIGCHLD`, which the program's own `wait` passes
//! over. A program that ends in good order first has it report, and waits for that.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};
use std::{env, fmt, io, mem, ptr};

use libc::{SIGHUP, SIGTERM, pid_t};

use crate::ledger::{Ledger, MEMORY_NAME};
use crate::report::{self, say};

/// Tells the program and its children of the watcher.
pub const VARIABLE: &str = "GEMM_LADDER_WATCHER";

#[derive(Clone, Copy)]
pub struct Watcher {
    pid: pid_t,
    /// In the watcher's process.
    ledger: RawFd,
}

impl fmt::Display for Watcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.pid, self.ledger)
    }
}

impl Watcher {
    /// The process must have one thread.
    pub fn start(log: Option<File>, verifies: bool) -> io::Result<Self> {
        let (ledger, file) = Ledger::new()?;
        // SAFETY: with no flags `clone` is a `fork` that sends no signal at the child's end. The child
        // may run any code, since no other thread can hold a lock. It starts with all signals blocked.
        let (program, pid) = unsafe {
            let (mut all, mut before) = mem::zeroed();
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_SETMASK, &all, &mut before);
            let (program, pid) = (libc::getpid(), libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0));
            if pid != 0 {
                libc::sigprocmask(libc::SIG_SETMASK, &before, ptr::null_mut());
            }
            (program, pid as pid_t)
        };
        match pid {
            -1 => return Err(io::Error::last_os_error()),
            1.. => return Ok(Self { pid, ledger: file.as_raw_fd() }),
            _ => {}
        }
        let of_log = log.as_ref().map_or(libc::STDERR_FILENO, File::as_raw_fd);
        close_all_but(&[libc::STDERR_FILENO, file.as_raw_fd(), of_log]);
        wait_for(program);
        if let Some(log) = log {
            // A pipe or a terminal has no length.
            let _ = log.set_len(0);
            report::write_log(&ledger, &log);
        }
        say(&report::summary(&ledger, verifies));
        // SAFETY: nothing of the parent's is to be flushed or freed here.
        unsafe { libc::_exit(0) }
    }

    /// The one that this process runs under.
    pub fn inherited() -> Option<Self> {
        let value = env::var(VARIABLE).ok()?;
        let (pid, ledger) = value.split_once(':')?;
        Some(Self { pid: pid.parse().ok().filter(|&pid| pid > 0)?, ledger: ledger.parse().ok()? })
    }

    /// None if the watcher is gone, or is another user's.
    pub fn ledger(self) -> Option<Ledger> {
        let path = format!("/proc/{}/fd/{}", self.pid, self.ledger);
        // Another process may have its number by now.
        let name = fs::read_link(&path).ok()?;
        name.to_str()?.strip_prefix("/memfd:")?.strip_prefix(MEMORY_NAME.to_str().ok()?)?;
        Ledger::open(&File::options().read(true).write(true).open(path).ok()?).ok()
    }

    /// If this process is the program itself, has it report and waits for that. A signal handler may
    /// call this.
    pub fn finish(self) {
        self.end(SIGTERM);
    }

    pub fn dismiss(self) {
        self.end(libc::SIGKILL);
    }

    fn end(self, signal: i32) {
        // SAFETY: no status is asked for. The first wait shows that it is this process's live child.
        unsafe {
            let wait = |flags| libc::waitpid(self.pid, ptr::null_mut(), libc::__WCLONE | flags);
            if wait(libc::WNOHANG) == 0 && libc::kill(self.pid, signal) == 0 {
                while wait(0) < 0 && *libc::__errno_location() == libc::EINTR {}
            }
        }
    }
}

/// A pipe's other end must see it close when the program closes it.
fn close_all_but(kept: &[RawFd]) {
    let names = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> =
        names.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| !kept.contains(descriptor)) {
        // SAFETY: the watcher uses no other, and ends without dropping anything.
        unsafe { libc::close(descriptor) };
    }
}

/// Until the program has ended, or `SIGTERM` has come.
fn wait_for(program: pid_t) {
    // SAFETY: each pointer is null or to a live set.
    unsafe {
        // Out of reach of the terminal's signals, and of those for the program's group.
        libc::setsid();
        libc::prctl(libc::PR_SET_PDEATHSIG, SIGHUP);
        let mut awaited = mem::zeroed();
        libc::sigemptyset(&mut awaited);
        libc::sigaddset(&mut awaited, SIGHUP);
        libc::sigaddset(&mut awaited, SIGTERM);
        while libc::getppid() == program && libc::sigwaitinfo(&awaited, ptr::null_mut()) != SIGTERM
        {
        }
    }
}
