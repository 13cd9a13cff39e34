//! The process in which a reader's kernel runs. A fault costs a GPU's context, a stray write can
//! end a program, and only ending it stops a kernel that hangs.
//!
//! Its standard input is a socket to the supervisor, with JSON on each line.
//! That leaves its output to the kernel's `printf`.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, OnceLock};
use std::thread;

use serde::{Deserialize, Serialize};

use super::build::Build;
use crate::backend::emulator::twin::WAIT_OBSERVER;
use crate::lab::bench::suite::Job;
use crate::lab::bench::{Bench, Gpu, Timed, TimingBudget, nearest};
use crate::lab::case::Case;
use crate::lab::check::{self, Scope};
use crate::lab::device::{Kernel, LabDevice, Setup};
use crate::lab::{LabError, Result};
use crate::lock::lock;

/// The subcommand that starts one.
pub const SUBCOMMAND: &str = "worker";

static SUPERVISOR: OnceLock<Mutex<UnixStream>> = OnceLock::new();

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub setup: Setup,
    pub builds: Vec<Build>,
    pub work: WorkerJob,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum WorkerJob {
    /// These cases, or with none the suite.
    Check(Vec<Case>),
    /// Beside cuBLAS and these rungs, or with None the nearest ones.
    Time { case: Box<Case>, rungs: Option<Vec<String>>, budget: TimingBudget },
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    Running {
        kernel: String,
        case: Box<Case>,
        started: bool,
    },
    /// A kernel of the library that a call needs is being compiled for the emulator.
    Compiling {
        started: bool,
    },
    Checked {
        passed: usize,
        failures: Vec<String>,
    },
    Timed(Box<Timed>),
    Failed {
        detail: String,
        by_input: bool,
    },
}

pub fn serve() -> Result<()> {
    let unasked = |_| LabError::Input("this subcommand is for `ladder try` to start".into());
    let (task, mut socket) = connect().map_err(unasked)?;
    // A supervisor that is killed must not leave a hung kernel on the card.
    thread::spawn(move || {
        let _ = io::copy(&mut socket, &mut io::sink());
        // SAFETY: it only ends the process, without the driver's exit handlers, which would wait.
        unsafe { libc::_exit(1) }
    });
    send(&perform(task).unwrap_or_else(|failure| Message::Failed {
        detail: failure.to_string(),
        by_input: matches!(failure, LabError::Input(_)),
    }));
    Ok(())
}

fn connect() -> io::Result<(Task, BufReader<UnixStream>)> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut reader, mut line) = (BufReader::new(socket.try_clone()?), String::new());
    SUPERVISOR.get_or_init(|| socket.into());
    reader.read_line(&mut line)?;
    Ok((serde_json::from_str(&line)?, reader))
}

fn send(message: &Message) {
    if let (Some(socket), Ok(line)) = (SUPERVISOR.get(), serde_json::to_string(message)) {
        let _ = lock(socket).write_all((line + "\n").as_bytes());
    }
}

fn perform(Task { setup, builds, work }: Task) -> Result<Message> {
    let device = LabDevice::open(setup)?;
    WAIT_OBSERVER.get_or_init(|| |started| send(&Message::Compiling { started }));
    let watcher = |kernel: &str, case, started| {
        send(&Message::Running { kernel: kernel.into(), case: Box::new(case), started });
    };
    // SAFETY: this process is there to run them, and its supervisor expects the worst.
    let kernels = builds.iter().map(|build| Ok(unsafe { build.load(watcher) }?));
    let kernels = kernels.collect::<Result<Vec<Kernel>>>()?;
    match work {
        WorkerJob::Check(cases) => {
            let scope = if cases.is_empty() { Scope::Full } else { Scope::Only(cases) };
            let reports = check::run(&device, &kernels, &scope)?;
            if let Some(why) = reports.iter().find_map(|report| report.skipped.clone()) {
                return Err(LabError::Run(why));
            }
            Ok(Message::Checked {
                passed: reports.iter().map(|report| report.passed).sum(),
                failures: reports.into_iter().flat_map(|report| report.failures).collect(),
            })
        }
        WorkerJob::Time { case, rungs, budget } => {
            let (gpu, mut job) = (Gpu::new(device)?, Job::of(&case, &kernels));
            let rungs = match rungs {
                Some(names) => names.iter().map(|name| Ok(name.parse()?)).collect::<Result<_>>()?,
                None => nearest::rungs(&gpu, &job)?,
            };
            job.kernels.extend(rungs);
            Ok(Message::Timed(Box::new(Bench::one_job(gpu, job, budget)?)))
        }
    }
}
