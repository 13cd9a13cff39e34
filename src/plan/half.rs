//! The launches of a product whose operands the tensor cores take as they are: f16, bf16 or TF32.

use super::params::{HalfParams, Mapped, PackJob};
use super::{
    Arguments, Launch, Operand, Planner, Problem, Step, TMA_ALIGNMENT, TensorMap, helper_image,
    image_of, tiles,
};
use crate::catalog::{LaunchStyle, Rung};
use crate::matrix::{Dtype, Extent, Order};
use crate::module::{Geometry, compiled};
use crate::{Error, Result};

/// A box is this many swizzled lines: of A or B, a panel of `kernels/common/swizzled.cuh`, and of C
/// a warp's rows.
pub(super) const INPUT_BOX_LINES: u32 = 64;
pub(super) const OUTPUT_BOX_LINES: u32 = 16;
const LINE_BYTES: u16 = 128;

impl Planner<'_> {
    pub(super) fn half(&mut self, rung: &Rung, problem: &Problem) -> Result<()> {
        let image = image_of(rung, self.card)?;
        let mut blocks = tiles(image, &problem.c.extent)?;
        if rung.launch == LaunchStyle::HalfPersistent {
            blocks = fewest_blocks(blocks, &image.geometry, self.card.sms);
        }

        let with_entry = |own: Problem| {
            image.entry(&format!("_{}{}", own.a.dtype, own.layout())).map(|entry| (own, entry))
        };
        // A reader's kernel may lack the layout that this makes.
        let [a, b] =
            [problem.a, problem.b].map(|own| Operand { extent: as_one_line(own.extent), ..own });
        let (mut problem, entry) =
            with_entry(Problem { a, b, ..*problem }).or_else(|_| with_entry(*problem))?;
        [problem.a, problem.b] = self.aligned([problem.a, problem.b])?;

        let mapped = mapped(&problem);
        let arguments = match rung.launch {
            LaunchStyle::Half => Arguments::Half(mapped.params),
            _ => Arguments::HalfTma(mapped),
        };
        self.steps.push(Step::Launch(Launch { image, entry, blocks, arguments }));
        Ok(())
    }

    pub(super) fn tf32(&mut self, rung: &Rung, problem: &Problem) -> Result<()> {
        let image = image_of(rung, self.card)?;
        let blocks =
            fewest_blocks(tiles(image, &problem.c.extent)?, &image.geometry, self.card.sms);
        let a = self.row_major(problem.a)?;
        let b = self.row_major(problem.b.transposed())?.transposed();
        let mut mapped = mapped(&Problem { a, b, ..*problem });
        mapped.inputs.iter_mut().for_each(|map| map.rounds_to_tf32 = 1);
        self.launch(image, "", blocks, Arguments::HalfTma(mapped))
    }

    /// Each operand, or if its lines do not start on 16 bytes a copy in the same order.
    pub(super) fn aligned(&mut self, mut operands: [Operand; 2]) -> Result<[Operand; 2]> {
        let mut jobs = [PackJob::default(); 2];
        for (operand, job) in operands.iter_mut().zip(&mut jobs).filter(|own| !own.0.is_aligned()) {
            let is_turned = operand.extent.order == Order::ColMajor;
            let turn = |own: Operand| if is_turned { own.transposed() } else { own };
            let (packed, each) = self.room_to_pack(turn(*operand));
            let lines = operand.lines();
            let chunks = operand.distinct() * lines.count * lines.length.div_ceil(TMA_ALIGNMENT);
            *job =
                PackJob { each, stride: operand.extent.batch_stride as i64, chunks: chunks as i64 };
            *operand = turn(packed);
        }
        let chunks = (jobs[0].chunks + jobs[1].chunks) as u64;
        if chunks > 0 {
            let image = helper_image(&compiled::SHAPES_PACK_HALF, self.card)?;
            // More would take a workspace that no card has.
            let blocks = i32::try_from(chunks.div_ceil(image.geometry.threads.into()));
            let blocks = blocks.map_err(|_| Error::OutOfMemory {})? as u32;
            self.launch(image, "", blocks, Arguments::PackHalf(jobs))?;
        }
        Ok(operands)
    }
}

/// For operands whose lines are aligned. The casts lose nothing: `Extent` has checked the sides,
/// and the views their spans.
pub(super) fn mapped(problem: &Problem) -> Mapped {
    let (&Problem { alpha, a, b, beta, c }, (m, n, k)) = (problem, problem.sizes());
    let c_has_map = c.takes_tma_stores();
    let params = HalfParams {
        a: a.address(),
        b: b.address(),
        c: c.address(),
        lda: a.extent.ld as i64,
        ldb: b.extent.ld as i64,
        ldc: c.extent.ld as i64,
        m: m as i32,
        n: n as i32,
        k: k as i32,
        alpha: alpha as f32,
        beta: beta as f32,
        c_is_f32: c.dtype == Dtype::F32,
        c_has_map,
    };
    Mapped {
        params,
        inputs: [a, b].map(|input| swizzled_map(input, INPUT_BOX_LINES)),
        output: c_has_map.then(|| swizzled_map(c, OUTPUT_BOX_LINES)),
    }
}

/// A vector with no gaps is one line, whose pitch is never stepped over and so may be any.
fn as_one_line(extent: Extent) -> Extent {
    let (Extent { rows, cols, .. }, (down, right)) = (extent, extent.strides());
    let ld = rows.max(cols).next_multiple_of(TMA_ALIGNMENT as usize);
    match (rows, cols) {
        (1, _) if right == 1 => Extent { order: Order::RowMajor, ld, ..extent },
        (_, 1) if down == 1 => Extent { order: Order::ColMajor, ld, ..extent },
        _ => extent,
    }
}

/// The fewest blocks that take no more waves than the whole card would. An SM that has no block
/// leaves its power to the others, and full waves keep to the same rows and columns in the cache.
pub(super) fn fewest_blocks(tiles: u32, geometry: &Geometry, sms: u32) -> u32 {
    let waves = tiles.div_ceil(geometry.resident_blocks(sms));
    tiles.div_ceil(waves).next_multiple_of(geometry.cluster)
}

pub(super) fn swizzled_map(matrix: Operand, box_lines: u32) -> TensorMap {
    let box_cols = u32::from(LINE_BYTES) / matrix.dtype.bytes() as u32;
    TensorMap { swizzle_bytes: LINE_BYTES, ..matrix.tensor_map(box_lines, box_cols) }
}
