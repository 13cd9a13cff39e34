//! The launches of a product at precision `split`: every path that it may need, fastest first.
//! `kernels/common/split.cuh` says how they share the work.

use super::half::{fewest_blocks, mapped};
use super::params::{Guard, Path, SplitOperand, SplitParams};
use super::{Arguments, Operand, Planner, Problem, Step, helper_image, image_of, tiles};
use crate::Result;
use crate::catalog::{self, LaunchStyle, Rung};
use crate::matrix::{Dtype, Extent, Order};
use crate::module::{Image, Module, compiled};

/// No sum of this many scaled products can overflow. A longer one takes the plain path.
pub const LONGEST_K: usize = 1 << 24;

/// The rows of A, and the columns of B, that are split at one time. It keeps their roots and lists
/// within the 64 MiB that the workspace may take beyond the parts.
const SLAB: usize = 1 << 19;

/// `MOST_LEFT_OUT` of the kernels.
const LIST_LENGTH: u64 = 8;

/// An element that is patched costs a pass over a line of C. For one in this many, that is still
/// less than the next path would add.
const ELEMENTS_PER_PATCH: u64 = 8192;
const LARGEST_BUDGET: u64 = 1 << 30;

/// A kind of parts, and the kernel that multiplies them.
struct Attempt {
    path: Path,
    image: &'static Image,
}

impl Planner<'_> {
    pub(super) fn split(&mut self, rung: &Rung, problem: &Problem) -> Result<()> {
        let (image, (m, n, k)) = (image_of(rung, self.card)?, problem.sizes());
        tiles(image, &problem.c.extent)?;
        let attempts = match rung.launch {
            _ if k > LONGEST_K => Vec::new(),
            LaunchStyle::SplitFp16 => {
                let behind = image_of(catalog::of_module(&compiled::FP32_SPLIT_TF32), self.card)?;
                vec![
                    Attempt { path: Path::Fp16Parts, image },
                    Attempt { path: Path::Tf32Parts, image: behind },
                ]
            }
            _ => vec![Attempt { path: Path::Tf32Parts, image }],
        };
        let guard = self.reserve::<Guard>(c"the guard", 1, 1);
        self.guard = Some(guard);
        self.steps.push(Step::Zero { address: guard, bytes: size_of::<Guard>() as u64 });

        let depth = k.next_multiple_of(self.splitter()?.geometry.tile_k as usize);
        let rooms = [(m, n), (n, m)]
            .map(|(rows, other)| self.room_for_parts(rows, depth, other.div_ceil(SLAB), &attempts));
        for top in (0..m).step_by(SLAB) {
            for left in (0..n).step_by(SLAB) {
                let slab = problem.part(top..m.min(top + SLAB), left..n.min(left + SLAB))?;
                let first = attempts.first().map_or(Path::Plain, |attempt| attempt.path);
                let params = split_params(&slab, rooms, guard, first);
                for attempt in &attempts {
                    self.attempt(attempt, &slab, depth, params)?;
                }
                self.stand_by(&compiled::SHAPES_SPLIT_PATCH, "", &slab, params)?;
                self.stand_by(&compiled::SHAPES_SPLIT_PLAIN, slab.layout(), &slab, params)?;
            }
        }
        Ok(())
    }

    fn splitter(&self) -> Result<&'static Image> {
        helper_image(&compiled::SHAPES_SPLIT, self.card)
    }

    /// For an operand of this many rows, in parts that are padded to `depth` of k. It is split this
    /// many `times`: once for each slab of the other.
    fn room_for_parts(
        &mut self,
        rows: usize,
        depth: usize,
        times: usize,
        attempts: &[Attempt],
    ) -> SplitOperand {
        let widest = |Attempt { image: Image { geometry: own, .. }, .. }: &Attempt| {
            own.tile_n.max(own.tile_m * own.cluster)
        };
        let Some(tile) = attempts.iter().map(widest).max() else { return SplitOperand::default() };
        let budget = LIST_LENGTH + rows as u64 * depth as u64 / ELEMENTS_PER_PATCH;
        let rows = rows.min(SLAB) as u64;
        // Ragged tiles read past the last row, by less than a tile.
        let padded = rows + u64::from(tile);
        SplitOperand {
            parts: self.reserve::<f32>(c"the parts", rows, 2 * depth as u64),
            roots: self.reserve::<f32>(c"the roots of the scales", 1, padded),
            lists: self.reserve::<u32>(c"the lists of what is left out", padded, LIST_LENGTH),
            budget: (budget * times as u64).min(LARGEST_BUDGET) as u32,
            ..SplitOperand::default()
        }
    }

    /// Splits both operands and multiplies the parts, unless the guard says otherwise.
    fn attempt(
        &mut self,
        &Attempt { path, image }: &Attempt,
        slab: &Problem,
        depth: usize,
        params: SplitParams,
    ) -> Result<()> {
        let (name, dtype) =
            if path == Path::Fp16Parts { ("_fp16", Dtype::F16) } else { ("_tf32", Dtype::F32) };
        let splitter = self.splitter()?;
        let strips = |own: &SplitOperand| (own.rows as u32).div_ceil(splitter.geometry.tile_m);
        let blocks = params.operands.iter().map(strips).sum();
        self.launch(splitter, name, blocks, Arguments::Split(params))?;

        let [a, b] = params.operands.map(|SplitOperand { parts, rows, .. }| -> Result<Operand> {
            let extent = Extent::new(rows as usize, 2 * depth, 2 * depth, 1)?;
            Ok(Operand { base: parts, extent, dtype })
        });
        let of_parts = mapped(&Problem { a: a?, b: b?.transposed(), ..*slab });
        let blocks = fewest_blocks(tiles(image, &slab.c.extent)?, &image.geometry, self.card.sms);
        self.launch(image, "", blocks, Arguments::Parts(of_parts, params))
    }

    /// Launches a kernel that most often has nothing to do, in no more than one wave.
    fn stand_by(
        &mut self,
        module: &Module,
        suffix: &str,
        slab: &Problem,
        params: SplitParams,
    ) -> Result<()> {
        let image = helper_image(module, self.card)?;
        let wave = image.geometry.resident_blocks(self.card.sms);
        self.launch(
            image,
            suffix,
            tiles(image, &slab.c.extent)?.min(wave),
            Arguments::Split(params),
        )
    }
}

/// The casts lose nothing: `Extent` has checked the sides, and the views their spans.
fn split_params(slab: &Problem, rooms: [SplitOperand; 2], guard: u64, first: Path) -> SplitParams {
    let (&Problem { alpha, a, b, beta, c }, (m, n, k)) = (slab, slab.sizes());
    let placed = |own: Operand, room| SplitOperand {
        data: own.address(),
        ld: own.extent.ld as i64,
        rows: own.extent.rows as i32,
        is_col_major: (own.extent.order == Order::ColMajor).into(),
        ..room
    };
    SplitParams {
        operands: [placed(a, rooms[0]), placed(b.transposed(), rooms[1])],
        c: c.address(),
        ldc: c.extent.ld as i64,
        m: m as i32,
        n: n as i32,
        alpha,
        beta,
        guard,
        k: k as i32,
        first,
    }
}
