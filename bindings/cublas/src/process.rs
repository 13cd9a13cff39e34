//! What the library keeps for the whole process, and what it does as that starts, forks and ends.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, mem, process};

use gemm_ladder_run::ledger::{Ledger, Sign};
use gemm_ladder_run::log::Log;
use gemm_ladder_run::report::{self, say};
use gemm_ladder_run::settings::Settings;
use gemm_ladder_run::watcher::Watched;

use crate::api::is_supported;
use crate::objects::{Object, next_symbol};

/// Under the command.
static WATCHED: OnceLock<Watched> = OnceLock::new();
/// Without it: a ledger of the process with this number, which then reports for itself and its forks.
static ALONE: OnceLock<Option<(u32, Ledger)>> = OnceLock::new();

static NEXT_EXIT: OnceLock<unsafe extern "C" fn(c_int) -> !> = OnceLock::new();
static IS_FORKED: AtomicBool = AtomicBool::new(false);

pub struct Process {
    pub settings: Settings,
    /// None if there was no memory for one.
    pub ledger: Option<&'static Ledger>,
    /// As `NVIDIA_TF32_OVERRIDE=1` asks.
    pub forces_tf32: bool,
    /// As `CUBLAS_EMULATE_DOUBLE_PRECISION=1` asks.
    pub emulates_f64: bool,
}

/// From the first call on. None if a setting is wrong, and then every call is passed on.
pub fn current() -> Option<&'static Process> {
    static CURRENT: OnceLock<Option<Process>> = OnceLock::new();
    let start = || {
        let settings = Settings::from_variables().inspect_err(|error| {
            let words = error.to_string();
            let cause = words.lines().next().unwrap_or_default();
            say(&format!("{cause}, in its variable GEMM_LADDER_*. Every call goes to cuBLAS"));
        });
        let settings = settings.ok()?;
        let alone = || {
            let own = ALONE.get_or_init(|| Some((process::id(), Ledger::new().ok()?.0)));
            own.as_ref().map(|(_, ledger)| ledger)
        };
        let ledger = WATCHED.get().map(|watched| &watched.0).or_else(alone);
        let [forces_tf32, emulates_f64] =
            ["NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_DOUBLE_PRECISION"]
                .map(|name| env::var_os(name).is_some_and(|value| value == "1"));
        // SAFETY: the handler only sets a flag.
        unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
        Some(Process { settings, ledger, forces_tf32, emulates_f64 })
    };
    CURRENT.get_or_init(start).as_ref()
}

/// Whether it was forked after a call. CUDA then serves it no more, and a lock may be held for good.
pub fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

extern "C" fn note_fork() {
    IS_FORKED.store(true, Relaxed);
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_load() {
    // SAFETY: that is the signature of `_exit`, and the place of `errno` is the thread's own.
    unsafe {
        let errno = *libc::__errno_location();
        if let Some(address) = next_symbol(c"_exit") {
            NEXT_EXIT
                .get_or_init(|| mem::transmute::<usize, unsafe extern "C" fn(c_int) -> !>(address));
        }
        if let Some(watched) = Watched::inherited() {
            WATCHED.get_or_init(|| watched).0.note(Sign::Preloaded);
        }
        *libc::__errno_location() = errno;
    }
}

extern "C" fn at_exit() {
    if let Some(watched @ Watched(ledger)) = WATCHED.get() {
        if ledger.rows().next().is_none() {
            for cublas in Object::all().iter().filter(|object| object.is_cublas()) {
                ledger.note(if is_supported(cublas) { Sign::Cublas } else { Sign::OtherCublas });
            }
            ledger.note(Sign::Ended);
        }
        watched.finish();
    } else if let Some(Some((owner, ledger))) = ALONE.get()
        && let Some(Process { settings, .. }) = current().filter(|_| *owner == process::id())
    {
        match settings.log.as_deref().map(Log::open) {
            Some(Ok(log)) => log.append(ledger),
            Some(Err(words)) => say(&format!("error: {words}")),
            None => {}
        }
        say(&report::summary(ledger, settings.verify));
    }
}

/// Shells end this way. Without it the summary would come just after the program's end.
#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    if let Some(watched) = WATCHED.get() {
        watched.finish();
    }
    // SAFETY: both end the process at once. The second serves before this library is set up.
    unsafe {
        if let Some(exit) = NEXT_EXIT.get() {
            exit(status);
        }
        loop {
            libc::syscall(libc::SYS_exit_group, status);
        }
    }
}
