//! What TMA can take, and the tensor maps of an operand.

use crate::backend::{TensorMap, TensorMaps};
use crate::matrix::{Footprint, Operand, Order};

/// TMA takes addresses and pitches that are multiples of this, and pitches below the limit.
pub const TMA_ALIGNMENT: u64 = 16;
const TMA_PITCH_LIMIT: u64 = 1 << 40;

/// A box is this many swizzled lines: of A or B, a panel of `kernels/common/swizzled.cuh`, and of C
/// a warp's rows.
const INPUT_BOX_LINES: u32 = 64;
const OUTPUT_BOX_LINES: u32 = 16;
const LINE_BYTES: u64 = 128;

impl Operand {
    /// Whether each of its lines is known to start where TMA, and a copy of 16 bytes, can take it.
    pub(super) fn is_aligned(&self) -> bool {
        let Footprint { lines, stride, .. } = self.footprint();
        (lines.start | lines.pitch | stride).is_multiple_of(TMA_ALIGNMENT)
            && (lines.pitch | stride) < TMA_PITCH_LIMIT
            && !self.extent.has_pointers()
    }

    /// TMA stores whole chunks, which would run over the end of any other line.
    pub(super) fn takes_tma_stores(&self) -> bool {
        self.is_aligned() && self.alignment() == TMA_ALIGNMENT
    }

    /// The most bytes, up to 16, of which the start and the end of every line are multiples. Through an
    /// array of pointers, that is if those are multiples of 16.
    pub(crate) fn alignment(&self) -> u64 {
        let Footprint { lines, stride, .. } = self.footprint();
        1 << (lines.start | lines.length | lines.pitch | stride | TMA_ALIGNMENT).trailing_zeros()
    }

    /// Whether it must be packed before TMA can take its rows.
    pub(super) fn needs_packing(&self) -> bool {
        self.extent.order != Order::RowMajor || !self.is_aligned()
    }

    /// The elements in a swizzled line.
    pub(super) fn per_line(&self) -> u32 {
        (LINE_BYTES / self.dtype.bytes()) as u32
    }

    /// Of its first matrix, with the lines as the rows, and no swizzle.
    pub(super) fn tensor_map(&self, box_rows: u32, box_cols: u32) -> TensorMap {
        let (rows, cols) = self.extent.lines();
        TensorMap {
            address: self.address(),
            dtype: self.dtype,
            rows: rows as u64,
            cols: cols as u64,
            pitch_bytes: self.lines().pitch,
            layers: 0,
            layer_bytes: 0,
            box_rows,
            box_cols,
            is_swizzled: false,
            rounds_to_tf32: false,
            reads_ahead: false,
        }
    }

    /// One of its maps, with a layer for each matrix, or a single one if all are the same.
    pub(super) fn layered(&self, map: TensorMap) -> TensorMap {
        let Footprint { count, stride, .. } = self.footprint();
        TensorMap { layers: if stride == 0 { 1 } else { count }, layer_bytes: stride, ..map }
    }
}

/// For a `wgmma` kernel, whose inputs' lines are aligned. `finish` has the last word on each map.
pub fn swizzled_maps(
    [a, b, c]: [Operand; 3],
    finish: impl Fn(&Operand, TensorMap) -> TensorMap,
) -> TensorMaps {
    let map = |operand: Operand, lines| {
        let plain = operand.tensor_map(lines, operand.per_line());
        finish(&operand, TensorMap { is_swizzled: true, ..plain })
    };
    let c = c.takes_tma_stores().then(|| map(c, OUTPUT_BOX_LINES));
    TensorMaps { a: map(a, INPUT_BOX_LINES), b: map(b, INPUT_BOX_LINES), c }
}
