//! What every file that the command writes keeps, and that no signal leaves part of one behind.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use libc::{SIG_DFL, SIG_IGN, SIGHUP, SIGINT, SIGTERM};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::npy_files::plain;
use crate::support::{ladder_in, program};

crate::tests! {
    Nothing => [
        a_read_only_file_is_refused,
        a_replaced_file_keeps_its_mode,
        a_signal_during_a_write_leaves_nothing,
        a_signal_that_is_ignored_stays_ignored,
        a_signal_leaves_nothing_of_a_reader_s_builds,
    ],
}

/// Each with one of the files that it writes.
const WRITERS: [(&str, &str); 2] = [
    ("matmul a.npy b.npy -o c.npy --device emulator", "c.npy"),
    ("report in --out .", "report.html"),
];

/// With what the writers read, for a product of this side, and an earlier file called `name`.
fn folder_with(name: &str, mode: u32, side: usize) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    write("a.npy", &plain(&format!("({side}, 0)"), &[]));
    write("b.npy", &plain(&format!("(0, {side})"), &[]));
    fs::create_dir(folder.path().join("in")).unwrap();
    write("in/fp32.json", include_bytes!("format1/fp32.json"));
    write(name, b"earlier");
    fs::set_permissions(folder.path().join(name), Permissions::from_mode(mode)).unwrap();
    folder
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn a_read_only_file_is_refused() {
    for (line, name) in WRITERS {
        let folder = folder_with(name, 0o444, 1);
        let before = names(folder.path());
        ladder_in(folder.path(), line).failed(2, &[name, "it is read-only"]);
        assert_eq!(fs::read(folder.path().join(name)).unwrap(), b"earlier");
        assert_eq!(names(folder.path()), before);
    }
}

fn a_replaced_file_keeps_its_mode() {
    for (line, name) in WRITERS {
        for mode in [0o664, 0o666, 0o600] {
            let folder = folder_with(name, mode, 1);
            ladder_in(folder.path(), line).succeeded();
            let file = folder.path().join(name);
            assert_ne!(fs::read(&file).unwrap(), b"earlier");
            assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, mode);
        }
    }
}

/// `ladder`, which starts with this action for the signal whatever the tests started with.
fn command(folder: &Path, line: &str, signal: i32, action: libc::sighandler_t) -> Command {
    let mut command = Command::new(program());
    command.args(line.split(' ')).current_dir(folder).stdout(Stdio::null());
    let set_action = move || {
        // SAFETY: the action is to ignore the signal or the default, and so runs no code.
        unsafe { libc::signal(signal, action) };
        Ok(())
    };
    // SAFETY: `signal` may be called between a fork and an exec.
    unsafe { command.pre_exec(set_action) };
    command
}

fn send(child: &Child, signal: i32) {
    // SAFETY: the call takes no pointers. Nobody has waited for the child, so the id is still its.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

/// Sends the signal once part of a large product is in a file. Returns the signal that the command
/// ended by, and the length of `c.npy`.
fn signal_a_write(signal: i32, action: libc::sighandler_t) -> (Option<i32>, u64) {
    let folder = folder_with("c.npy", 0o644, 3000);
    let before = names(folder.path());
    let mut child = command(folder.path(), WRITERS[0].0, signal, action).spawn().unwrap();
    let is_large = |entry: walkdir::DirEntry| entry.metadata().is_ok_and(|it| it.len() > 1 << 16);
    while !WalkDir::new(&folder).into_iter().flatten().any(is_large) {
        assert_eq!(child.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(1));
    }
    send(&child, signal);
    let ended_by = child.wait().unwrap().signal();
    assert_eq!(names(folder.path()), before);
    (ended_by, fs::metadata(folder.path().join("c.npy")).unwrap().len())
}

fn a_signal_during_a_write_leaves_nothing() {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        // On a busy machine the write may be done before the signal comes.
        let stopped_in_time = (Some(signal), "earlier".len() as u64);
        assert!((0..5).any(|_| signal_a_write(signal, SIG_DFL) == stopped_in_time));
    }
}

fn a_signal_that_is_ignored_stays_ignored() {
    let (ended_by, length) = signal_a_write(SIGHUP, SIG_IGN);
    assert!(ended_by.is_none() && length > 4 * 3000 * 3000);
}

fn a_signal_leaves_nothing_of_a_reader_s_builds() {
    let [folder, temporary] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    fs::write(folder.path().join("my.cu"), include_str!("user_kernel/moods.cu")).unwrap();
    let line = "try my.cu -D MOOD=SPIN --device emulator --case 1";
    let mut command = command(folder.path(), line, SIGTERM, SIG_DFL);
    let mut child = command.env("TMPDIR", temporary.path()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "spinning"));
    assert_eq!(names(temporary.path()).len(), 1);
    send(&child, SIGTERM);
    assert_eq!(child.wait().unwrap().signal(), Some(SIGTERM));
    assert_eq!(names(temporary.path()), [""; 0]);
}
