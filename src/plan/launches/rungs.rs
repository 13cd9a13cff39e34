//! The launches of the rungs that have a main loop of their own.

use super::hints::fewest_blocks;
use crate::Result;
use crate::backend::{Arguments, Launch, Step};
use crate::catalog::{Convention, Rung};
use crate::matrix::{Dtype, Extent, Operand, Order};
use crate::params::{GemmParams, HalfParams};
use crate::plan::builder::{Planner, image_of, tiles};
use crate::plan::gemm::Gemm;
use crate::plan::tensor_maps::{TMA_ALIGNMENT, swizzled_maps};

impl Planner<'_> {
    pub(super) fn sgemm(&mut self, rung: &Rung, problem: &Gemm) -> Result<()> {
        let image = image_of(rung, self.card)?;
        let blocks = tiles(image, &problem.c.extent)?;
        self.launch(image, problem.layout(), blocks, Arguments::Sgemm(gemm_params(problem)))
    }

    pub(super) fn sgemm_tma(
        &mut self,
        rung: &Rung,
        persistent: bool,
        stream_k: bool,
        problem: &Gemm,
    ) -> Result<()> {
        let image = image_of(rung, self.card)?;
        let geometry = image.geometry;
        let tiles = tiles(image, &problem.c.extent)?;
        let blocks =
            if persistent { tiles.min(geometry.resident_blocks(self.card.sms)) } else { tiles };

        let mut params = gemm_params(problem);
        // Whole waves leave no tile to cut.
        if stream_k && !tiles.is_multiple_of(blocks) {
            // One for each block, and the counter that numbers the blocks.
            let flags = u64::from(blocks) + 1;
            let flag_bytes = flags * size_of::<u32>() as u64;
            let tile = u64::from(geometry.tile_m * geometry.tile_n);
            params.flags = self.reserve::<u32>(c"the flags", 1, flags);
            params.partials = self.reserve::<f32>(c"the partial sums", blocks.into(), tile);
            self.steps.push(Step::Zero { address: params.flags, bytes: flag_bytes });
        }
        let maps = [
            self.row_major(problem.a.transposed())?.tensor_map(geometry.tile_k, geometry.tile_m),
            self.row_major(problem.b)?.tensor_map(geometry.tile_k, geometry.tile_n),
        ];
        self.launch(image, "", blocks, Arguments::SgemmTma(params, maps))
    }

    pub(super) fn hgemm(&mut self, rung: &Rung, problem: &Gemm) -> Result<()> {
        let (image, convention) = (image_of(rung, self.card)?, rung.family.convention);
        let mut blocks = tiles(image, &problem.c.extent)?;
        if convention == (Convention::HgemmTma { persistent: true }) {
            blocks = fewest_blocks(blocks.into(), &image.geometry, self.card.sms);
        }

        let with_entry = |problem: Gemm| {
            let suffix = format!("_{}{}", problem.a.dtype, problem.layout());
            image.entry(&suffix).map(|entry| (problem, entry))
        };
        // A user's kernel may lack the layout that this makes.
        let [a, b] = [problem.a, problem.b].map(|x| Operand { extent: as_one_line(x.extent), ..x });
        let (mut problem, entry) =
            with_entry(Gemm { a, b, ..*problem }).or_else(|_| with_entry(*problem))?;
        [problem.a, problem.b] = self.aligned([problem.a, problem.b])?;

        let GemmParams { a, b, c, lda, ldb, ldc, m, n, k, alpha, beta, .. } = gemm_params(&problem);
        let maps = swizzled_maps([problem.a, problem.b, problem.c], |_, map| map);
        let (c_is_f32, c_has_map) = (problem.c.dtype == Dtype::F32, maps.c.is_some());
        #[rustfmt::skip]
        let params = HalfParams { a, b, c, lda, ldb, ldc, m, n, k, alpha, beta, c_is_f32, c_has_map };
        let arguments = match convention {
            Convention::Hgemm => Arguments::Hgemm(params),
            _ => Arguments::HgemmTma(params, maps),
        };
        self.steps.push(Step::Launch(Launch { image, entry, grid: [blocks, 1, 1], arguments }));
        Ok(())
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

/// The casts lose nothing: `Extent` has checked the sides, and the views their spans.
fn gemm_params(problem: &Gemm) -> GemmParams {
    let (&Gemm { alpha, a, b, beta, c, .. }, (m, n, k)) = (problem, problem.sizes());
    GemmParams {
        a: a.address(),
        b: b.address(),
        c: c.address(),
        partials: 0,
        flags: 0,
        lda: a.extent.ld as i64,
        ldb: b.extent.ld as i64,
        ldc: c.extent.ld as i64,
        m: m as i32,
        n: n as i32,
        k: k as i32,
        alpha: alpha.re as f32,
        beta: beta.re as f32,
    }
}
