//! What a plan needs to know of a card, and which image of a kernel runs on it.

use crate::catalog::Precision;
use crate::matrix::Dtype;
use crate::module::compiled::TOOLKIT;
use crate::module::{Image, Module, Target};

/// Of an SM, on every card after the A100.
const F32_LANES: f64 = 128.0;

#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Card {
    /// Compute capability times ten.
    pub arch: u32,
    pub sms: u32,
    /// The most shared memory that a block can ask for.
    pub shared_bytes: u32,
    /// The SMs' highest clock.
    pub clock_hz: f64,
    /// The peak of its memory.
    pub bytes_per_second: f64,
    pub memory_bytes: u64,
    /// How many times faster its f32 lanes are than its f64 ones.
    pub f64_slowdown: u32,
    /// The newest CUDA release that the driver supports.
    pub driver: (u32, u32),
    /// Pass over machine code, as a card must for which none was built.
    pub ptx_only: bool,
}

impl Card {
    /// The card that the results were measured on, for plans that are made without one.
    #[cfg_attr(not(feature = "emulator"), allow(dead_code))]
    pub const H100: Self = Self {
        arch: 90,
        sms: 132,
        shared_bytes: 227 << 10,
        clock_hz: 1.98e9,
        bytes_per_second: 3.352e12,
        memory_bytes: 79 << 30,
        f64_slowdown: 2,
        driver: TOOLKIT,
        ptx_only: false,
    };

    #[cfg(feature = "cli")]
    pub const A100: Self = Self {
        arch: 80,
        sms: 108,
        shared_bytes: 163 << 10,
        clock_hz: 1.41e9,
        bytes_per_second: 2.039e12,
        ..Self::H100
    };

    #[cfg(feature = "cli")]
    pub const T4: Self = Self {
        arch: 75,
        sms: 40,
        shared_bytes: 64 << 10,
        clock_hz: 1.59e9,
        bytes_per_second: 3.2e11,
        memory_bytes: 15 << 30,
        f64_slowdown: 32,
        ..Self::H100
    };

    /// The most workspace that a call takes, unless the caller says otherwise.
    pub fn default_budget(&self) -> u64 {
        self.memory_bytes / 16
    }

    /// That an SM can do in a cycle, if the architecture says how many. Other cards' tensor cores
    /// differ from one model to the next.
    pub fn known_multiply_adds(&self, dtype: Dtype) -> Option<f64> {
        let (on_a100, on_h100, elsewhere) = match dtype {
            Dtype::F32 => (64.0, F32_LANES, Some(F32_LANES)),
            Dtype::F64 => (64.0, 128.0, None),
            Dtype::F16 | Dtype::Bf16 => (1024.0, 2048.0, None),
            Dtype::C32 | Dtype::C64 => return None,
        };
        match self.arch {
            75 => (dtype == Dtype::F32).then_some(on_a100),
            80 => Some(on_a100),
            90 => Some(on_h100),
            _ => elsewhere,
        }
    }

    /// The same, or else a guess. The tensor cores of a data centre's Blackwell count as an A100's,
    /// since the kernels reach them through `mma` alone, and any others as a GeForce's.
    pub fn multiply_adds(&self, dtype: Dtype) -> f64 {
        const GEFORCE_HALF: f64 = 256.0;
        const REAL_PER_COMPLEX: f64 = 4.0;
        self.known_multiply_adds(dtype).unwrap_or_else(|| match dtype {
            Dtype::F16 | Dtype::Bf16 if (100..110).contains(&self.arch) => {
                Self { arch: 80, ..*self }.multiply_adds(dtype)
            }
            Dtype::F16 | Dtype::Bf16 => GEFORCE_HALF,
            Dtype::F32 => F32_LANES,
            Dtype::F64 => self.multiply_adds(Dtype::F32) / f64::from(self.f64_slowdown),
            Dtype::C32 => self.multiply_adds(Dtype::F32) / REAL_PER_COMPLEX,
            Dtype::C64 => self.multiply_adds(Dtype::F64) / REAL_PER_COMPLEX,
        })
    }

    /// The same at any precision. TF32 runs at half the rate of FP16, and a split product is three
    /// of FP16, or of INT8, which runs at twice that rate, 14 in f64 and 30 in c64.
    pub fn multiply_adds_at(&self, dtype: Dtype, precision: Precision) -> f64 {
        let of_half = self.multiply_adds(Dtype::F16) / dtype.parts().pow(2) as f64;
        match (precision, dtype.part()) {
            (Precision::Tf32, Dtype::F32) => of_half / 2.0,
            (Precision::Split, Dtype::F32) => of_half / 3.0,
            (Precision::Split, Dtype::F64) if dtype.is_complex() => {
                self.multiply_adds(Dtype::F16) / 15.0
            }
            (Precision::Split, Dtype::F64) => of_half / 7.0,
            _ => self.multiply_adds(dtype),
        }
    }

    /// That these multiply-adds take the whole card, at its peak.
    pub fn seconds_for(&self, multiply_adds: f64, dtype: Dtype, precision: Precision) -> f64 {
        let per_cycle = self.multiply_adds_at(dtype, precision) * f64::from(self.sms);
        multiply_adds / (per_cycle * self.clock_hz)
    }

    /// As [`image`](Self::image), without the reason.
    pub fn usable_image(&self, module: &Module) -> Option<&'static Image> {
        self.built_image(module).filter(|image| {
            self.driver_runs(image) && image.geometry.all_shared_bytes() <= self.shared_bytes
        })
    }

    fn built_image(&self, module: &Module) -> Option<&'static Image> {
        module.images.iter().find(|image| match image.target {
            Target::MachineCode(arch) => arch == self.arch && !self.ptx_only,
            Target::Ptx(oldest) => oldest <= self.arch,
        })
    }

    /// Machine code runs on any driver of the same major release. PTX needs one as new as itself.
    fn driver_runs(&self, image: &Image) -> bool {
        match image.target {
            Target::MachineCode(_) => self.driver.0 >= TOOLKIT.0,
            Target::Ptx(_) => self.driver >= TOOLKIT,
        }
    }

    /// The image of `module` for this card, or else why there is none and what would help.
    pub fn image(&self, module: &Module) -> Result<&'static Image, String> {
        let image = self.built_image(module).ok_or_else(|| self.no_image(module))?;
        if !self.driver_runs(image) {
            let ((major, minor), (has_major, has_minor)) = (TOOLKIT, self.driver);
            return Err(format!(
                "it was built with CUDA {major}.{minor}, but the driver supports only \
                 {has_major}.{has_minor}. Update the driver (580 for CUDA 13.0, 570 for 12.8), or \
                 build again with NVCC set to the nvcc of a toolkit that the driver supports"
            ));
        }
        let (wanted, has) = (image.geometry.all_shared_bytes(), self.shared_bytes);
        if wanted > has {
            return Err(format!(
                "it needs {wanted} bytes of shared memory, and the card has {has}"
            ));
        }
        Ok(image)
    }

    fn no_image(&self, module: &Module) -> String {
        let arch = self.arch;
        if let Some(oldest) = module.oldest_arch() {
            let cards = if oldest < 80 { "T4, RTX 20" } else { "A100, RTX 30" };
            format!("it needs a card from sm_{oldest} up ({cards} or later), and this is sm_{arch}")
        } else if self.ptx_only {
            "it has Hopper machine code only, and PTX was asked for".into()
        } else {
            format!("it needs a Hopper card (sm_90: H100, H200), and this is sm_{arch}")
        }
    }
}
