//! Writes files such as NumPy does, and runs `ladder matmul` on them.

use std::fs;

use gemm_ladder::Precision;
use gemm_ladder::lab::device::LabDevice;
use half::{bf16, f16};
use tempfile::TempDir;

use crate::support::{CommandOutput, assert_says, ladder_in};

/// Little-endian float64 files hold their values times this, which is 1 in f32.
pub const FINE: f64 = 1.0 + 1.0 / (1u64 << 40) as f64;

pub fn npy(descr: &str, fortran: bool, shape: &str, values: &[f32]) -> Vec<u8> {
    let fortran = if fortran { "True" } else { "False" };
    let header = format!(
        "{:117}\n",
        format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}")
    );
    let encode = |value: f32| match descr {
        "'<f2'" => f16::from_f32(value).to_le_bytes().to_vec(),
        "'>f2'" => f16::from_f32(value).to_be_bytes().to_vec(),
        "'<V2'" | "'|V2'" => bf16::from_f32(value).to_le_bytes().to_vec(),
        "'>f4'" | "'>c8'" => value.to_be_bytes().to_vec(),
        "'<f8'" => (f64::from(value) * FINE).to_le_bytes().to_vec(),
        "'>f8'" | "'>c16'" => f64::from(value).to_be_bytes().to_vec(),
        "'<c16'" => f64::from(value).to_le_bytes().to_vec(),
        _ => value.to_le_bytes().to_vec(),
    };
    let data: Vec<u8> = values.iter().flat_map(|&value| encode(value)).collect();
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &data]
        .concat()
}

pub fn plain(shape: &str, values: &[f32]) -> Vec<u8> {
    npy("'<f4'", false, shape, values)
}

pub struct Files(pub TempDir);

impl Files {
    /// They become `a.npy`, `b.npy`, `c0.npy` and `bias.npy`.
    pub fn new(contents: &[&[u8]]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in ["a.npy", "b.npy", "c0.npy", "bias.npy"].iter().zip(contents) {
            fs::write(folder.path().join(name), bytes).unwrap();
        }
        Self(folder)
    }

    pub fn run(&self, options: &str) -> CommandOutput {
        ladder_in(self.0.path(), &format!("matmul a.npy b.npy {options}"))
    }

    /// What it prints as it writes `c.npy`.
    #[track_caller]
    pub fn says(&self, device: &LabDevice, options: &str) -> String {
        self.run(&format!("-o c.npy --device {} {options}", device.setup.choice)).succeeded()
    }

    /// The shape and the values of `c.npy`.
    pub fn result<T: npyz::Deserialize>(&self) -> (Vec<u64>, Vec<T>) {
        let file =
            npyz::NpyFile::new(fs::File::open(self.0.path().join("c.npy")).unwrap()).unwrap();
        assert_eq!(file.order(), npyz::Order::C);
        (file.shape().to_vec(), file.into_vec().unwrap())
    }

    #[track_caller]
    pub fn refused(&self, options: &str, words: &[&str]) {
        let count = || fs::read_dir(self.0.path()).unwrap().count();
        let before = count();
        self.run(options).failed(2, words);
        assert_eq!(count(), before, "a file was left behind");
    }

    #[track_caller]
    pub fn product(&self, device: &LabDevice, options: &str) -> (Vec<u64>, Vec<f32>) {
        self.product_as(device, options)
    }

    #[track_caller]
    pub fn product_as<T: npyz::Deserialize>(
        &self,
        device: &LabDevice,
        options: &str,
    ) -> (Vec<u64>, Vec<T>) {
        self.written(device, options, Precision::Ieee)
    }

    /// The shape and the values of a product that must run at this precision.
    #[track_caller]
    pub fn written<T: npyz::Deserialize>(
        &self,
        device: &LabDevice,
        options: &str,
        precision: Precision,
    ) -> (Vec<u64>, Vec<T>) {
        // A split product names its path next.
        let words = match precision {
            Precision::Split => "precision split (".to_owned(),
            _ => format!("precision {precision} on {}", device.name),
        };
        assert_says(&self.says(device, options), &[&words]);
        self.result()
    }
}
