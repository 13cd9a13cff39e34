//! The host's side of the kernels' parameter structs.

/// `GemmParams` in `kernels/common/launch.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GemmParams {
    pub a: u64,
    pub b: u64,
    pub c: u64,
    pub partials: u64,
    pub flags: u64,
    pub lda: i64,
    pub ldb: i64,
    pub ldc: i64,
    pub m: i32,
    pub n: i32,
    pub k: i32,
    pub alpha: f32,
    pub beta: f32,
}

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

/// `ScaleParams` in `kernels/shapes/scale.cu`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScaleParams {
    pub c: u64,
    pub ld: i64,
    pub rows: i32,
    pub cols: i32,
    pub beta: f32,
}

/// `PackParams` in `kernels/common/pack_params.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PackParams {
    pub source: u64,
    pub packed: u64,
    pub source_ld: i64,
    pub packed_ld: i64,
    pub rows: i32,
    pub cols: i32,
}

const _: () = assert!(size_of::<GemmParams>() == 88 && size_of::<PackParams>() == 40);
const _: () = assert!(size_of::<HalfParams>() == 72 && size_of::<ScaleParams>() == 32);

/// A row-major matrix and the box that one TMA copy cuts from it. The emulator reads it as the
/// `MapFields` of `kernels/emulator/launch.h`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TensorMap {
    pub address: u64,
    pub rows: u64,
    pub cols: u64,
    pub pitch_bytes: u64,
    pub box_rows: u32,
    pub box_cols: u32,
    pub element_bytes: u32,
    /// 128, or 0 for a box that is not swizzled.
    pub swizzle_bytes: u32,
}

/// A kernel's arguments, in order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arguments {
    Gemm(GemmParams),
    Tma(GemmParams, [TensorMap; 2]),
    Half(HalfParams),
    /// The maps of A and B, and of C if it has one.
    HalfTma(HalfParams, [TensorMap; 2], Option<TensorMap>),
    Pack(PackParams),
    Scale(ScaleParams),
}
