//! What the tests share: running the command, and small products on a GPU.

use std::path::Path;
use std::process::Command;

use gemm_ladder::cudarc::driver::{CudaSlice, DevicePtr};
use gemm_ladder::{Error, Ladder, MatMut, MatRef};

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.succeeded()).unwrap()
    }

    #[track_caller]
    pub fn failed(&self, status: i32, words: &[&str]) {
        assert_eq!(self.status, status, "{}", self.stderr);
        for word in words {
            assert!(self.stderr.contains(word), "no `{word}` in: {}", self.stderr);
        }
    }
}

/// Runs `ladder`, which lies beside this program or, under cargo, one folder up.
pub fn ladder_in(folder: &Path, line: &str) -> Run {
    let own = std::env::current_exe().unwrap();
    let mut places = own.ancestors().skip(1).take(2).map(|folder| folder.join("ladder"));
    let program = places.find(|path| path.is_file()).expect("`ladder` is not beside the tests");
    let output =
        Command::new(program).args(line.split_whitespace()).current_dir(folder).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { status: output.status.code().unwrap(), stdout, stderr }
}

pub fn ladder(line: &str) -> Run {
    ladder_in(tempfile::tempdir().unwrap().path(), line)
}

/// A handle for the library's own choice and for each rung that the card runs, all on one stream.
pub fn every_kernel() -> Vec<Ladder> {
    let auto = Ladder::open(0).unwrap();
    let by_name = gemm_ladder::rungs().filter_map(|rung| match auto.rung(rung.name()) {
        Err(Error::Unsupported { .. }) if !rung.is_portable() => None,
        ladder => Some(ladder.unwrap()),
    });
    by_name.chain([auto.clone()]).collect()
}

pub fn upload(ladder: &Ladder, values: &[f32]) -> CudaSlice<f32> {
    ladder.stream().clone_htod(values).unwrap()
}

pub fn download(buffer: &CudaSlice<f32>) -> Vec<f32> {
    let values = buffer.stream().clone_dtoh(buffer).unwrap();
    buffer.stream().synchronize().unwrap();
    values
}

pub fn pointer<T>(buffer: &CudaSlice<T>) -> *mut T {
    buffer.device_ptr(buffer.stream()).0 as *mut T
}

/// The product of dense row-major matrices, into an output that starts as NaN.
pub fn product(ladder: &Ladder, [m, n, k]: [usize; 3], a: &[f32], b: &[f32]) -> Vec<f32> {
    let (a, b, mut c) =
        (upload(ladder, a), upload(ladder, b), upload(ladder, &vec![f32::NAN; m * n]));
    let (a, b) = (MatRef::row_major(&a, m, k).unwrap(), MatRef::row_major(&b, k, n).unwrap());
    ladder.gemm(1.0, a, b, 0.0, MatMut::row_major(&mut c, m, n).unwrap()).unwrap();
    download(&c)
}

#[track_caller]
pub fn refused<T: std::fmt::Debug>(result: gemm_ladder::Result<T>) -> &'static str {
    match result {
        Err(Error::InvalidArgument { argument, .. }) => argument,
        other => panic!("not refused as an invalid argument: {other:?}"),
    }
}
