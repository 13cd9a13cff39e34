//! The command as cargo builds it, with the library beside it.

use std::{env, process};

use gemm_ladder_run::{LIBRARY, run};

fn main() {
    let library = env::current_exe().unwrap_or_default().with_file_name(LIBRARY);
    process::exit(run(env::args_os(), &library));
}
