//! The host's side of the kernels' parameter structs.

include!(concat!(env!("OUT_DIR"), "/params.rs"));

/// `HalfParams` in `kernels/common/half_launch.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HalfParams {
    pub a: u64,
    pub b: u64,
    pub c: u64,
    pub lda: i64,
    pub ldb: i64,
    pub ldc: i64,
    pub m: i32,
    pub n: i32,
    pub k: i32,
    pub alpha: f32,
    pub beta: f32,
    pub c_is_f32: bool,
    pub c_has_map: bool,
}

/// `Path` in `kernels/common/split.cuh`: the ways in which a split product is computed.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// The fastest.
    Fp16Parts,
    /// For data of a wider range.
    Tf32Parts,
    /// Fused multiply-adds, for any data.
    Plain,
}

/// `Guard`, there too: what was found in A and in B, and how the product was then computed.
#[repr(C)]
#[derive(Clone, Copy, Default)]
#[cfg_attr(not(feature = "lab"), allow(dead_code))]
pub struct Guard {
    findings: [[u32; 4]; 2],
    pub patches: u32,
    pub taken: u32,
}

/// `SplitOperand`, there too.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SplitOperand {
    pub data: u64,
    pub ld: i64,
    pub parts: u64,
    pub roots: u64,
    pub rows: i32,
    pub is_col_major: u32,
}

/// `SplitParams`, there too.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SplitParams {
    /// A, and B transposed.
    pub operands: [SplitOperand; 2],
    pub c: u64,
    pub ldc: i64,
    pub m: i32,
    pub n: i32,
    pub alpha: f32,
    pub beta: f32,
    pub guard: u64,
    pub marks: u64,
    pub k: i32,
    pub first: Path,
}

/// `ScaleParams` in `kernels/shapes/scale.cu`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScaleParams {
    pub c: u64,
    pub ld: i64,
    pub stride: i64,
    pub beta: f64,
    pub rows: i32,
    pub cols: i32,
}

/// `PackParams` in `kernels/common/pack_params.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PackParams {
    pub source: u64,
    pub packed: u64,
    pub source_ld: i64,
    pub packed_ld: i64,
    pub rows: i32,
    pub cols: i32,
}

/// `PackJob` in `kernels/shapes/pack_half.cu`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PackJob {
    pub each: PackParams,
    pub stride: i64,
    pub chunks: i64,
}

/// `Divisor` in `kernels/common/divisor.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Divisor {
    pub value: u32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    /// From 1 to 2^31.
    pub fn new(value: u32) -> Self {
        let shift = 31 + value.next_power_of_two().ilog2();
        Self { value, multiplier: (1u64 << shift).div_ceil(value.into()) as u32, shift }
    }
}

/// `Input` in `kernels/shapes/pieces.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Input {
    pub data: u64,
    pub ld: i64,
    pub stride: i64,
    pub alignment: i32,
    pub is_col_major: u32,
}

/// `PieceParams`, there too.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PieceParams {
    pub a: Input,
    pub b: Input,
    pub c: u64,
    pub ldc: i64,
    pub layer_stride: i64,
    pub alpha: f64,
    pub beta: f64,
    pub m: i32,
    pub n: i32,
    pub k: i32,
    pub pieces: i32,
    pub tiles: Divisor,
    pub slices: Divisor,
    pub band_tiles: Divisor,
    pub height: Divisor,
    pub last_height: Divisor,
    pub last_band: i32,
    pub slice_steps: i32,
    pub c_is_f32: bool,
    pub c_has_map: bool,
    pub hurries: bool,
    pub staggers: bool,
    pub prefetches: bool,
}

/// `ReduceParams` in `kernels/shapes/reduce.cu`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReduceParams {
    pub partials: u64,
    pub c: u64,
    pub ldc: i64,
    pub stride: i64,
    pub alpha: f64,
    pub beta: f64,
    pub m: i32,
    pub n: i32,
    pub batch: i32,
    pub chunks: i32,
    pub slices: i32,
    pub team_bits: u32,
    pub hurries: bool,
}

const _: () = assert!(size_of::<PieceParams>() == 200 && size_of::<ReduceParams>() == 80);
const _: () = assert!(size_of::<[PackJob; 2]>() == 112);
const _: () = assert!(size_of::<PackParams>() == 40);
const _: () = assert!(size_of::<HalfParams>() == 72 && size_of::<ScaleParams>() == 40);
const _: () = assert!(size_of::<SplitParams>() == 136 && size_of::<Guard>() == 40);

/// A row-major matrix and the box that one TMA copy cuts from it. The emulator reads it as the
/// `MapFields` of `kernels/emulator/launch.h`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TensorMap {
    pub address: u64,
    pub rows: u64,
    pub cols: u64,
    pub pitch_bytes: u64,
    /// Of a batch, or 0 for a map of two dimensions.
    pub layers: u64,
    pub layer_bytes: u64,
    pub box_rows: u32,
    pub box_cols: u32,
    pub element_bytes: u16,
    /// 128, or 0 for a box that is not swizzled.
    pub swizzle_bytes: u16,
    /// 1 if a load rounds each float to TF32, and else 0.
    pub rounds_to_tf32: u32,
}

/// What a `wgmma` kernel takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mapped {
    pub params: HalfParams,
    pub inputs: [TensorMap; 2],
    /// If TMA can write C as it lies.
    pub output: Option<TensorMap>,
}

/// What a tile kernel takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pieces {
    pub params: PieceParams,
    /// If TMA is to write C.
    pub output: Option<TensorMap>,
    /// For those that multiply by `wgmma`.
    pub inputs: Option<[TensorMap; 2]>,
}

/// A kernel's arguments, in order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arguments {
    Gemm(GemmParams),
    Tma(GemmParams, [TensorMap; 2]),
    Half(HalfParams),
    HalfTma(Mapped),
    /// Of the parts, and of the product that they come from.
    Parts(Mapped, SplitParams),
    Split(SplitParams),
    Pack(PackParams),
    PackHalf([PackJob; 2]),
    Scale(ScaleParams),
    Pieces(Pieces),
    Reduce(ReduceParams),
    Level2(super::level2::Product),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_divisor_divides_every_int() {
        let most = i32::MAX as u32;
        for value in (1..300).chain([641, 65_537, (1 << 30) - 1, 1 << 30, most]) {
            let Divisor { multiplier, shift, .. } = Divisor::new(value);
            let last = most / value * value;
            for number in [0, 1, value - 1, value, last - 1, last, most] {
                let quotient = (u64::from(multiplier) * u64::from(number)) >> shift;
                assert_eq!(quotient, u64::from(number / value), "{number} / {value}");
            }
        }
    }
}
