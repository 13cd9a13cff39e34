//! The cost of a GEMM that runs as GEMVs.

use super::constants::{FMA, HELPER_LAUNCH, PARTIAL_PASSES, RUNG, moving};
use super::estimate::Estimate;
use crate::backend::Card;
use crate::catalog::{MatVecKind, Rung};
use crate::module::{Geometry, compiled};
use crate::plan::gemm::Gemm;
use crate::plan::level2::{self, MatVec, Tiling, Uses};

/// What kernels that only read reach of the memory's peak.
const STREAMING_OF_PEAK: f64 = 0.93;

/// Seconds, for a wave of blocks that have next to nothing to read: of dots, of axpys, and of `finish.cu`.
const DOTS_WAVE: f64 = 1.5e-6;
const AXPYS_WAVE: f64 = 2.4e-6;
const FINISH_WAVE: f64 = 1.8e-6;

/// Seconds more for each line that a team of axpys goes down, however short it is.
const AXPY_LINE: f64 = 0.19e-6;

impl Estimate {
    /// It moves its bytes, and its arithmetic hides behind that.
    pub(super) fn of_gemv(rung: &'static Rung, problem: &Gemm, card: &Card) -> Option<Self> {
        let gemv = level2::way_for(rung, MatVec::within(problem))?;
        let (image, tiling) = Tiling::with_image(rung, &gemv, card).ok()?;
        let (geometry, Tiling { team, band_lines, strip_length, bands, strips, .. }) =
            (image.geometry, tiling);
        let (outputs, tile_k, k_splits) = match gemv.uses {
            Uses::Dots => (band_lines as u32, strip_length as u32, strips as u32),
            _ => (strip_length as u32, band_lines as u32, bands as u32),
        };
        let (tile_m, tile_n) = if problem.sizes().1 == 1 { (outputs, 1) } else { (1, outputs) };
        let partials = tiling.partial_rows(&gemv).iter().sum::<usize>() as f64
            * problem.batch() as f64
            * (gemv.outputs() as u64 * gemv.a.dtype.accumulator().bytes()) as f64;
        let work_tiles = (bands as u64 * strips as u64).saturating_mul(problem.batch() as u64);
        let wave = match rung.family.mat_vec_kind()? {
            MatVecKind::Axpys => {
                AXPYS_WAVE
                    + AXPY_LINE * band_lines.div_ceil(geometry.threads as usize / team) as f64
            }
            _ => DOTS_WAVE,
        };
        let finish = card.usable_image(&compiled::LEVEL2_FINISH)?.geometry;
        let blocks = u64::from(gemv.blocks_for_outputs(finish)) * problem.batch() as u64;
        let waves =
            |blocks: u64, of: Geometry| (blocks / u64::from(of.resident_blocks(card.sms))) as f64;
        let finishing = match partials > 0.0 {
            true => {
                let waves = waves(blocks, finish) * FINISH_WAVE;
                HELPER_LAUNCH + moving(PARTIAL_PASSES * partials, card).max(waves)
            }
            false => 0.0,
        };
        Some(Self {
            rung,
            geometry: Geometry { tile_m, tile_n, tile_k, ..geometry },
            k_splits,
            panel: None,
            tiles: work_tiles / u64::from(k_splits),
            work_tiles,
            launch: FMA.launch,
            work: waves(work_tiles, geometry) * wave,
            memory: problem.least_bytes() / (STREAMING_OF_PEAK * card.bytes_per_second),
            prepare: match gemv.conjugates_x {
                true => RUNG.launch + moving(2.0 * gemv.x.column.bytes(), card),
                false => 0.0,
            },
            reduce: finishing + if problem.structure.is_hermitian { HELPER_LAUNCH } else { 0.0 },
        })
    }
}
