//! What tells one call from another, and what became of it.

use bytemuck::{Pod, Zeroable};

/// A name of up to 32 bytes, which means the same in every process.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Name([u8; 32]);

impl Name {
    #[inline]
    pub fn new(text: &str) -> Self {
        let mut name = Self::default();
        let length = text.len().min(name.0.len());
        name.0[..length].copy_from_slice(&text.as_bytes()[..length]);
        name
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }
}

/// Its arguments but for the addresses and the scalars. Matrices are column-major, and the codes are
/// those of cuBLAS, known or not. In a SYRK or a HERK m is n, and B repeats A.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Call {
    pub function: Name,
    /// m, n, k and the number of products.
    pub sizes: [i64; 4],
    /// Of A, B and the output, as are the types.
    pub leading_dimensions: [i64; 3],
    pub types: [i32; 3],
    pub compute_type: i32,
    /// On A and B.
    pub operations: [i32; 2],
    /// cuBLASLt's, or 1 for none.
    pub epilogue: i32,
    /// The handle's, or 0.
    pub math_mode: i32,
    pub routine: i32,
    /// The `uplo` of a SYRK or a HERK, or 0.
    pub fill_mode: i32,
}

/// What a function computes. cuBLAS has no codes for that.
pub mod routine {
    pub const GEMM: i32 = 0;
    pub const SYRK: i32 = 1;
    pub const HERK: i32 = 2;
}

/// `cudaDataType`.
pub mod data_type {
    pub const R_32F: i32 = 0;
    pub const R_64F: i32 = 1;
    pub const R_16F: i32 = 2;
    pub const C_32F: i32 = 4;
    pub const C_64F: i32 = 5;
    pub const R_16BF: i32 = 14;

    #[inline]
    pub const fn is_complex(code: i32) -> bool {
        matches!(code, C_32F | C_64F)
    }
}

impl Call {
    /// Of real numbers, so a complex one counts four times. 0 if a size is negative.
    #[inline]
    pub fn multiply_adds(&self) -> f64 {
        let [m, n, k, count] = self.sizes.map(|size| size.max(0) as f64);
        let width = if self.routine == routine::GEMM { n } else { (n + 1.0) / 2.0 };
        m * width * k * count * if data_type::is_complex(self.types[0]) { 4.0 } else { 1.0 }
    }

    #[inline]
    pub fn digest(&self) -> u64 {
        digest(bytemuck::cast_slice(std::slice::from_ref(self)))
    }

    pub fn flops(&self) -> f64 {
        2.0 * self.multiply_adds()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Taken,
    /// The best plan's workspace was not free.
    TakenWithLess,
    Small,
    NoGain,
    Tf32,
    Types,
    Attribute,
    Invalid,
    NoMemory,
    NoGpu,
    Forked,
    Failed,
}

impl Outcome {
    pub const ALL: [Self; 12] = {
        use Outcome::*;
        [
            Taken,
            TakenWithLess,
            Small,
            NoGain,
            Tf32,
            Types,
            Attribute,
            Invalid,
            NoMemory,
            NoGpu,
            Forked,
            Failed,
        ]
    };

    pub fn is_taken(self) -> bool {
        matches!(self, Self::Taken | Self::TakenWithLess)
    }

    /// Its name in the log, and its words in the summary.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Taken => ("taken", "with the best plan"),
            Self::TakenWithLess => ("taken-with-less", "with a slower plan, for lack of memory"),
            Self::Small => ("small", "too small to gain"),
            Self::NoGain => ("no-gain", "cuBLAS is about as fast, or faster"),
            Self::Tf32 => ("tf32", "the program asks for TF32 or less"),
            Self::Types => ("types", "there is no kernel for the types"),
            Self::Attribute => {
                ("attribute", "an attribute, mode or algorithm that only cuBLAS has")
            }
            Self::Invalid => ("invalid", "arguments that are invalid, or matrices that overlap"),
            Self::NoMemory => ("no-memory", "no room for a workspace; see --memory"),
            Self::NoGpu => ("no-gpu", "the kernels cannot run on this GPU or driver"),
            Self::Forked => ("forked", "the process was forked after it had begun to use CUDA"),
            Self::Failed => ("failed", "the driver reported an error"),
        }
    }
}

/// Spreads the words of a plain value over 64 bits, in a few nanoseconds.
#[inline]
pub fn digest(words: &[u64]) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed =
        words.iter().fold(0, |hash: u64, word| (hash.rotate_left(23) ^ word).wrapping_mul(ODD));
    mixed ^ (mixed >> 32)
}

pub fn type_name(code: i32) -> String {
    use data_type::*;
    let names = [
        (R_32F, "f32"),
        (R_64F, "f64"),
        (R_16F, "f16"),
        (R_16BF, "bf16"),
        (C_32F, "c32"),
        (C_64F, "c64"),
    ];
    name_or_number(code, &names)
}

pub fn name_or_number(code: i32, names: &[(i32, &str)]) -> String {
    names.iter().find(|row| row.0 == code).map_or_else(|| code.to_string(), |row| row.1.into())
}
