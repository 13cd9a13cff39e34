//! The cost of a GEMM that runs as GEMVs.

use super::{Estimate, FMA, HELPER_LAUNCH, PARTIAL_PASSES, moving};
use crate::catalog::{LaunchStyle, Rung};
use crate::module::{Geometry, compiled};
use crate::plan::level2::{self, MatVec, Tiling, Uses};
use crate::plan::{Card, Problem};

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
    pub(super) fn of_gemv(rung: &'static Rung, problem: &Problem, card: &Card) -> Option<Self> {
        let (_, gemv) = level2::choose(Some(rung), MatVec::within(problem))?;
        let geometry = level2::image_for(rung, &gemv, card).ok()?.geometry;
        let tiling @ Tiling { team, band_lines, strip_length, bands, strips, .. } =
            match rung.launch {
                LaunchStyle::GemvPlain => Tiling::plain(&gemv, geometry),
                _ => Tiling::new(&gemv, geometry, card),
            };
        let (outputs, tile_k, slices) = match gemv.uses {
            Uses::Dots => (band_lines as u32, strip_length as u32, strips as u32),
            _ => (strip_length as u32, band_lines as u32, bands as u32),
        };
        let (tile_m, tile_n) = if problem.sizes().1 == 1 { (outputs, 1) } else { (1, outputs) };
        let partials = tiling.partial_rows(&gemv).iter().sum::<usize>() as f64
            * problem.batch() as f64
            * (gemv.outputs() as u64 * gemv.a.dtype.of_sums().bytes()) as f64;
        let pieces = (bands as u64 * strips as u64).saturating_mul(problem.batch() as u64);
        let wave = match rung.launch {
            LaunchStyle::Axpys => {
                AXPYS_WAVE
                    + AXPY_LINE * band_lines.div_ceil(geometry.threads as usize / team) as f64
            }
            _ => DOTS_WAVE,
        };
        let finish = card.usable_image(&compiled::LEVEL2_FINISH)?.geometry;
        let finishing =
            gemv.outputs().div_ceil(finish.tile_m as usize) as u64 * problem.batch() as u64;
        let waves =
            |blocks: u64, of: Geometry| (blocks / u64::from(of.resident_blocks(card.sms))) as f64;
        Some(Self {
            rung,
            geometry: Geometry { tile_m, tile_n, tile_k, ..geometry },
            slices,
            panel: None,
            pieces,
            launch: FMA.launch,
            work: waves(pieces, geometry) * wave,
            memory: problem.least_bytes() / (STREAMING_OF_PEAK * card.bytes_per_second),
            prepare: 0.0,
            reduce: if partials > 0.0 {
                HELPER_LAUNCH
                    + moving(PARTIAL_PASSES * partials, card)
                        .max(waves(finishing, finish) * FINISH_WAVE)
            } else {
                0.0
            },
        })
    }
}
