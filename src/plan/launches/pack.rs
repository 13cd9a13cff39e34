//! Packing: copies of operands that TMA cannot take as they lie.

use crate::backend::Arguments;
use crate::matrix::{Extent, Operand, Order};
use crate::module::compiled;
use crate::params::{PackHalfParams, PackParams};
use crate::plan::builder::{CACHE_LINE, Planner, helper_image, tiles};
use crate::plan::tensor_maps::TMA_ALIGNMENT;
use crate::{Error, Result};

impl Planner<'_> {
    /// An f32 operand, or a row-major copy if TMA cannot take its rows as they lie.
    pub(super) fn row_major(&mut self, operand: Operand) -> Result<Operand> {
        if !operand.needs_packing() {
            return Ok(operand);
        }
        let packed = self.reserve_packed(operand);
        self.pack(operand, packed).map(|()| packed)
    }

    /// Copies an f32 operand to a row-major one whose rows are aligned.
    pub(super) fn pack(&mut self, source: Operand, packed: Operand) -> Result<()> {
        let form = if source.extent.order == Order::RowMajor { "_n" } else { "_t" };
        let image = helper_image(&compiled::LIBRARY_PACK, self.card)?;
        let blocks = grid(u64::from(tiles(image, &source.extent)?) * source.distinct())?;
        self.launch(image, form, blocks, Arguments::Pack(pack_params(source, packed)))
    }

    /// An operand, or if it is an array of pointers a copy in the same order, whose address is known.
    pub(super) fn gathered(&mut self, operand: Operand) -> Result<Operand> {
        match (operand.extent.has_pointers(), operand.dtype.is_half(), operand.extent.order) {
            (false, ..) => Ok(operand),
            (_, true, _) => self.aligned([operand]).map(|[packed]| packed),
            (_, _, Order::RowMajor) => self.row_major(operand),
            (_, _, Order::ColMajor) => {
                self.row_major(operand.transposed()).map(Operand::transposed)
            }
        }
    }

    /// Each of one or two 16-bit operands, or a copy in the same order unless its lines start on 16 bytes.
    pub(super) fn aligned<const N: usize>(
        &mut self,
        mut operands: [Operand; N],
    ) -> Result<[Operand; N]> {
        let mut params = PackHalfParams::default();
        for (i, operand) in operands.iter_mut().enumerate().filter(|(_, x)| !x.is_aligned()) {
            let is_col_major = operand.extent.order == Order::ColMajor;
            let by_lines =
                |matrix: Operand| if is_col_major { matrix.transposed() } else { matrix };
            let (lines, packed) = (operand.lines(), self.reserve_packed(by_lines(*operand)));
            params.chunks[i] =
                (operand.distinct() * lines.count * lines.length.div_ceil(TMA_ALIGNMENT)) as i64;
            (*operand, params.operands[i]) =
                (by_lines(packed), pack_params(by_lines(*operand), packed));
        }
        let chunks = params.chunks.iter().sum::<i64>() as u64;
        if chunks > 0 {
            let image = helper_image(&compiled::LIBRARY_PACK_HALF, self.card)?;
            let blocks = grid(chunks.div_ceil(image.geometry.threads.into()))?;
            self.launch(image, "", blocks, Arguments::PackHalf(params))?;
        }
        Ok(operands)
    }

    /// Finds room for a row-major copy whose rows are aligned.
    fn reserve_packed(&mut self, source: Operand) -> Operand {
        let (Extent { rows, cols, .. }, size) = (source.extent, source.dtype.bytes());
        let length = cols as u64 * size;
        let pitch =
            length.next_multiple_of(length.next_power_of_two().clamp(TMA_ALIGNMENT, CACHE_LINE));
        let all_rows = source.distinct() * rows as u64;
        let base = self.reserve::<u8>(c"the bytes of a packed operand", all_rows, pitch);
        let ld = (pitch / size) as usize;
        let batch_stride = if source.distinct() > 1 { rows * ld } else { 0 };
        let extent = Extent {
            order: Order::RowMajor,
            ld,
            offset: 0,
            batch_stride,
            first_pointer: None,
            ..source.extent
        };
        Operand { base, extent, ..source }
    }
}

pub(super) fn pack_params(source: Operand, packed: Operand) -> PackParams {
    PackParams {
        sources: source.into(),
        packed: packed.address(),
        source_ld: source.extent.ld as i64,
        packed_ld: packed.extent.ld as i64,
        rows: source.extent.rows as i32,
        cols: source.extent.cols as i32,
    }
}

/// More blocks than a grid can have would take a workspace that no card has.
pub(super) fn grid(blocks: u64) -> Result<u32> {
    i32::try_from(blocks).map(i32::cast_unsigned).map_err(|_| Error::OutOfMemory {})
}
