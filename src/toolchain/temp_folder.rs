//! Folders for unfinished work, which go when they are dropped and when a signal ends the program.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io, mem, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// The folders that exist. None until the first one starts the thread that waits for a signal.
static LIVE: Mutex<Option<Vec<PathBuf>>> = Mutex::new(None);

pub struct TempFolder(PathBuf);

impl TempFolder {
    /// A hidden, empty folder.
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let mut live = live();
        if live.is_none() {
            remove_all_on_signal()?;
        }
        let live = live.get_or_insert_default();
        let path = tempfile::tempdir_in(parent)?.keep();
        live.push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Moves finished work, which is this folder or lies in it, to where it stays.
    pub fn persist(&self, work: &Path, to: &Path) -> io::Result<()> {
        // Never while a signal's removal has taken part of it.
        let _live = live();
        fs::rename(work, to)
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        let mut live = live();
        remove(&self.0);
        live.get_or_insert_default().retain(|path| *path != self.0);
    }
}

fn live() -> MutexGuard<'static, Option<Vec<PathBuf>>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remove(folder: &Path) {
    // A compiler may still be adding files.
    let has_grown = |error: io::Error| error.kind() == io::ErrorKind::DirectoryNotEmpty;
    while fs::remove_dir_all(folder).is_err_and(has_grown) {}
}

fn remove_all_on_signal() -> io::Result<()> {
    // `nohup`, and a shell that starts a job in the background, ignore one so that the work goes on.
    let fatal = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = Signals::new(fatal)?;
    thread::Builder::new().spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        // Held to the end, so that no other thread makes a folder, or reports that one has gone.
        let live = live();
        live.iter().flatten().for_each(|folder| remove(folder));
        let _ = emulate_default_handler(signal);
    })?;
    Ok(())
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
