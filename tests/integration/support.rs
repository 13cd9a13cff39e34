//! What the tests share: running the command, and running each kernel on a device.

use gemm_ladder::lab;
use gemm_ladder::lab::device::HostArray;
use rayon::prelude::*;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use gemm_ladder::lab::LabError;
use gemm_ladder::lab::case::{Case, Dtype};
use gemm_ladder::lab::check::Trial;
use gemm_ladder::lab::device::{AnyMut, DeviceArray, Extent, Kernel, KernelEngine, LabDevice};
use gemm_ladder::{Complex, Error, MatMut, Precision};

pub struct CommandOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), stdout, stderr }
    }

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
        assert_says(&self.stderr, words);
    }
}

#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no `{word}` in: {text}");
    }
}

/// `ladder` lies beside this program or, under cargo, one folder up.
pub fn program() -> PathBuf {
    let tests = std::env::current_exe().unwrap();
    let mut places = tests.ancestors().skip(1).take(2).map(|folder| folder.join("ladder"));
    places.find(|path| path.is_file()).expect("`ladder` is not beside the tests")
}

pub fn ladder_in(folder: &Path, line: &str) -> CommandOutput {
    CommandOutput::of(Command::new(program()).args(line.split_whitespace()).current_dir(folder))
}

pub fn ladder(line: &str) -> CommandOutput {
    ladder_in(tempfile::tempdir().unwrap().path(), line)
}

/// An array's real numbers as f32, rounded on the way in and out.
pub trait AsF32: Sized {
    fn holding(device: &LabDevice, dtype: Dtype, values: &[f32]) -> lab::Result<Self>;
    fn write(&mut self, start: usize, values: &[f32]) -> lab::Result<()>;
    fn read(&self, start: usize, values: &mut [f32]) -> lab::Result<()>;
    fn to_vec(&self) -> lab::Result<Vec<f32>>;
}

/// Converted at a time, so that a large matrix is not held twice.
const PART: usize = 1 << 24;

impl AsF32 for DeviceArray {
    fn holding(device: &LabDevice, dtype: Dtype, values: &[f32]) -> lab::Result<Self> {
        let mut array = Self::zeros(device, dtype, values.len() / dtype.parts())?;
        array.write(0, values).map(|()| array)
    }

    fn write(&mut self, start: usize, values: &[f32]) -> lab::Result<()> {
        // A way through f64 could change the bits of a NaN.
        if self.dtype.part() == Dtype::F32 {
            return self.upload(start, values);
        }
        for (at, part) in (start..).step_by(PART).zip(values.chunks(PART)) {
            let host = HostArray::from_fn(self.dtype.part(), part.len(), |i| part[i].into())?;
            self.upload(at, &host.bytes)?;
        }
        Ok(())
    }

    fn read(&self, start: usize, values: &mut [f32]) -> lab::Result<()> {
        if self.dtype.part() == Dtype::F32 {
            return self.download(start, values);
        }
        for (at, part) in (start..).step_by(PART).zip(values.chunks_mut(PART)) {
            let mut host = HostArray::zeros(self.dtype.part(), part.len())?;
            self.download(at, &mut host.bytes)?;
            part.par_iter_mut().enumerate().for_each(|(i, value)| *value = host.at(i) as f32);
        }
        Ok(())
    }

    fn to_vec(&self) -> lab::Result<Vec<f32>> {
        let mut values = vec![0.0; self.len * self.dtype.parts()];
        self.read(0, &mut values).map(|()| values)
    }
}

/// One kernel on one device, for one type.
pub struct Rig {
    pub device: LabDevice,
    pub kernel: Kernel,
    pub engine: KernelEngine,
    pub dtype: Dtype,
}

/// The tile kernels of a family share their code, so on the slow emulator one stands for each.
pub fn gets_every_test(device: &LabDevice, tile_kernel: Kernel) -> bool {
    !device.is_emulator()
        || ["fma-32x64", "dmma-32x32", "mma-32x32", "wgmma-64x64", "split-wgmma-128x64"]
            .contains(&tile_kernel.name())
}

/// The f64 rung makes fourteen products for each, which the longest tests leave to a GPU.
pub fn is_slow(device: &LabDevice, kernel: Kernel) -> bool {
    device.is_emulator() && kernel.name() == "modular-int8"
}

/// The rungs and tile kernels that the device can run on this type, and the library's own choice.
pub fn kernels_for(device: &LabDevice, dtype: Dtype) -> Vec<Rig> {
    let rig = |kernel| match (kernel, device.engine(kernel)) {
        (Kernel::Rung(rung), Err(LabError::Library(Error::Unsupported { .. })))
            if !rung.is_portable() =>
        {
            None
        }
        (_, engine) => Some(Rig { device: device.clone(), kernel, engine: engine.unwrap(), dtype }),
    };
    let mut tile_kernels = Kernel::every_tile_kernel();
    tile_kernels.retain(|&kernel| kernel.takes(dtype) && gets_every_test(device, kernel));
    let all = [Kernel::ladder(dtype), tile_kernels, vec![Kernel::AUTO]].concat();
    all.into_iter().filter_map(rig).collect()
}

pub fn every_kernel(device: &LabDevice) -> Vec<Rig> {
    Dtype::REAL.into_iter().flat_map(|dtype| kernels_for(device, dtype)).collect()
}

pub fn dense(rows: usize, cols: usize) -> Extent {
    Extent::new(rows, cols, cols, 1).unwrap()
}

/// An output that borrows nothing, from this element of `buffer` on: its sides and strides, and
/// its count and the stride of that.
///
/// # Safety
/// As for `MatMut::from_raw_batched`.
pub unsafe fn raw_mut(
    buffer: &DeviceArray,
    offset: usize,
    [rows, cols, down, right]: [usize; 4],
    (count, stride): (usize, usize),
) -> AnyMut<'static> {
    macro_rules! of {
        ($element:ty) => {{
            let first = (buffer.address() as *mut $element).wrapping_add(offset);
            // SAFETY: the caller vouches for it.
            unsafe { MatMut::from_raw_batched(first, rows, cols, down, right, count, stride) }
                .unwrap()
                .into()
        }};
    }
    match buffer.dtype {
        Dtype::F32 => of!(f32),
        Dtype::F16 => of!(half::f16),
        Dtype::Bf16 => of!(half::bf16),
        Dtype::F64 => of!(f64),
        Dtype::C32 => of!(Complex<f32>),
        Dtype::C64 => of!(Complex<f64>),
    }
}

impl Rig {
    pub fn new(device: &LabDevice, kernel: Kernel) -> Self {
        let engine = device.engine(kernel).unwrap();
        Self { device: device.clone(), kernel, engine, dtype: Dtype::F32 }
    }

    /// Whether it is on a ladder, as neither a tile kernel nor the library's own choice is.
    pub fn is_rung(&self) -> bool {
        gemm_ladder::rungs().any(|rung| rung.name() == self.kernel.name())
    }

    /// Whether it adds up as the FP32 ladder does, to the same bits. A tile kernel may cut k.
    pub fn is_plain(&self) -> bool {
        self.dtype == Dtype::F32 && self.kernel.precision() == Precision::Ieee && self.is_rung()
    }

    /// Whether it rounds its f32 inputs to TF32.
    pub fn is_tf32(&self) -> bool {
        self.kernel.precision() == Precision::Tf32
    }

    pub fn holding(&self, values: &[f32]) -> DeviceArray {
        DeviceArray::holding(&self.device, self.dtype, values).unwrap()
    }

    /// `C = alpha * A * B + beta * C` for dense row-major matrices.
    pub fn gemm(
        &self,
        [m, n, k]: [usize; 3],
        (alpha, beta): (f32, f32),
        [a, b, c]: [&[f32]; 3],
    ) -> Vec<f32> {
        let [a, b, mut c] = [a, b, c].map(|values| self.holding(values));
        let (a, b) = (a.view(dense(m, k)).unwrap(), b.view(dense(k, n)).unwrap());
        self.engine
            .gemm(f64::from(alpha), a, b, f64::from(beta), c.view_mut(dense(m, n)).unwrap(), None)
            .unwrap();
        c.to_vec().unwrap()
    }

    /// `A * B`, into an output that starts as NaN.
    pub fn product(&self, sizes: [usize; 3], a: &[f32], b: &[f32]) -> Vec<f32> {
        self.gemm(sizes, (1.0, 0.0), [a, b, &vec![f32::NAN; sizes[0] * sizes[1]]])
    }

    /// The bits of a result that has passed the checker.
    #[track_caller]
    pub fn checked(&self, trial: &mut Trial) -> Vec<u64> {
        trial.check(&self.engine).unwrap_or_else(|failure| panic!("{failure}"));
        trial.output().map(f64::to_bits).collect()
    }
}

impl fmt::Debug for Rig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {} on {}", self.kernel, self.dtype, self.device.name)
    }
}

/// Makes ready a case, given as `ladder check --case` takes it.
pub fn trial(device: &LabDevice, case: &str) -> Trial {
    Trial::new(device, case.parse::<Case>().unwrap()).unwrap()
}

#[track_caller]
pub fn refused<T: std::fmt::Debug>(result: gemm_ladder::Result<T>) -> &'static str {
    match result {
        Err(Error::InvalidArgument { argument, .. }) => argument,
        other => panic!("not refused as an invalid argument: {other:?}"),
    }
}
