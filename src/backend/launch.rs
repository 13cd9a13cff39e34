//! The steps that a backend runs, and the memory that they may use.

use std::ffi::CStr;

use crate::matrix::{Dtype, Footprint, Lines, Operand, Order};
use crate::module::{Entry, Image};
use crate::params::{LinePart, *};

#[derive(Clone, Copy)]
#[allow(clippy::large_enum_variant, reason = "nearly every step is a launch")]
pub enum Step {
    Zero { address: u64, bytes: u64 },
    Launch(Launch),
}

pub fn launches(steps: &[Step]) -> impl Iterator<Item = &Launch> {
    steps.iter().filter_map(|step| match step {
        Step::Launch(launch) => Some(launch),
        Step::Zero { .. } => None,
    })
}

#[derive(Clone, Copy)]
pub struct Launch {
    pub image: &'static Image,
    pub entry: &'static Entry,
    pub grid: [u32; 3],
    pub arguments: Arguments,
}

/// As many as rung 1 has.
pub const MOST_SCALARS: usize = 13;

/// A kernel's arguments, in order.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "a box would cost an allocation for each launch")]
pub enum Arguments {
    /// Pointers and numbers, each in the low bytes of a word. The kernel takes as many as it needs.
    Scalars([u64; MOST_SCALARS]),
    Sgemm(GemmParams),
    SgemmTma(GemmParams, [TensorMap; 2]),
    Hgemm(HalfParams),
    HgemmTma(HalfParams, TensorMaps),
    /// With a map if TMA is to write C.
    CpAsyncTiles(TileParams, Option<TensorMap>),
    TmaTiles(TileParams, TensorMaps),
    /// With a map of each of A, B and C that TMA is to copy.
    MixedTiles(TileParams, [Option<TensorMap>; 3]),
    /// Of the parts, and of the product that they come from. A kernel that takes any kind has the maps
    /// of TF32 parts last.
    SplitParts(TileParams, TensorMaps, SplitParams, Option<TensorMaps>),
    Split(SplitParams),
    /// Of the product itself, and of what its parts have left undone.
    SplitPlain(TileParams, SplitParams),
    Modular(ModularParams),
    /// Of the residues, and of the product that they come from.
    ModularTiles(TileParams, TensorMaps, ModularParams),
    /// Of the product itself, and of its residues.
    ModularRebuild(TileParams, ModularParams),
    PackComplex(PackComplexParams),
    Place(PlaceParams),
    Pack(PackParams),
    PackHalf(PackHalfParams),
    Scale(ScaleParams),
    Reduce(ReduceParams),
    MatVec(MatVecParams),
}

/// A row-major matrix, or a batch of them, and the box that one TMA copy cuts from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TensorMap {
    pub address: u64,
    pub dtype: Dtype,
    pub rows: u64,
    pub cols: u64,
    pub pitch_bytes: u64,
    /// Of a batch, or 0 for a map of two dimensions.
    pub layers: u64,
    pub layer_bytes: u64,
    pub box_rows: u32,
    pub box_cols: u32,
    /// With the pattern of 128 bytes.
    pub is_swizzled: bool,
    /// Whether a load rounds each f32 to TF32.
    pub rounds_to_tf32: bool,
    /// Whether the L2 cache fetches 256 bytes at a time, and not 128.
    pub reads_ahead: bool,
}

/// Of a product on the tensor cores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TensorMaps {
    pub a: TensorMap,
    pub b: TensorMap,
    /// If TMA can write C as it lies.
    pub c: Option<TensorMap>,
}

/// A GPU takes it on trust that the steps keep to their regions. The emulator holds them to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    pub name: &'static CStr,
    pub footprint: Footprint,
    pub element_bytes: u32,
    pub order: Order,
    pub is_writable: bool,
    /// Of each line, with the diagonal or only its real parts.
    pub part: LinePart,
    pub has_real_diagonal: bool,
    /// The address of an array with a pointer for each matrix, from which the footprint then counts.
    pub pointers: Option<u64>,
}

impl Region {
    /// The elements of a matrix or a batch, without what lies between its lines.
    pub fn input(name: &'static CStr, matrix: &Operand) -> Self {
        let (footprint, order) = (matrix.footprint(), matrix.extent.order);
        let (element_bytes, whole) =
            (matrix.dtype.bytes() as u32, Self::dense::<u8>(name, 0, 0, 0));
        let pointers = matrix.extent.has_pointers().then(|| matrix.address());
        Self { footprint, element_bytes, order, pointers, is_writable: false, ..whole }
    }

    pub fn output(name: &'static CStr, matrix: &Operand) -> Self {
        Self { is_writable: true, ..Self::input(name, matrix) }
    }

    /// Rows of elements of `T` with nothing between them, to write and to read.
    pub fn dense<T>(name: &'static CStr, start: u64, rows: u64, cols: u64) -> Self {
        let length = cols * size_of::<T>() as u64;
        let lines = Lines { start, count: rows, length, pitch: length };
        Self {
            name,
            footprint: Footprint { lines, count: 1, stride: 0 },
            element_bytes: size_of::<T>() as u32,
            order: Order::RowMajor,
            is_writable: true,
            part: LinePart::Whole,
            has_real_diagonal: false,
            pointers: None,
        }
    }
}
