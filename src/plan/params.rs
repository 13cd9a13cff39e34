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

/// `PackParams` in `kernels/shapes/pack.cu`.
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

/// A row-major f32 matrix and the box that one TMA copy cuts from it. The emulator reads it as the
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
}

/// A kernel's arguments, in order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arguments {
    Gemm(GemmParams),
    Tma(GemmParams, [TensorMap; 2]),
    Pack(PackParams),
}
