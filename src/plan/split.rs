//! The launches of a product at precision `split`: every path that it may need, fastest first.
//! `kernels/common/split.cuh` says how they share the work.

use super::half::{fewest_blocks, mapped};
use super::params::{Guard, Path, SplitOperand, SplitParams};
use super::{Arguments, Operand, Planner, Problem, Step, helper_image, image_of, tiles};
use crate::Result;
use crate::catalog::{self, LaunchStyle, Rung};
use crate::matrix::{Dtype, Extent, Order};
use crate::module::{Image, compiled};

/// The error argument and the guard's counts hold up to here. A longer sum takes the plain path.
pub const LONGEST_K: usize = 1 << 24;

/// The rows of A, and the columns of B, that are split at one time. It keeps their roots and the
/// marks of C within the 64 MiB that the workspace may take beyond the parts.
const SLAB: usize = 1 << 18;

/// Up to here `split_short.cu` keeps a whole strip in its registers, and is the faster.
const LONGEST_SHORT_K: usize = 1024;

/// `PATCH_M` and `PATCH_N` of the kernels.
const PATCH: [usize; 2] = [16, 128];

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

        let depth = k.next_multiple_of(self.splitter(k)?.geometry.tile_k as usize);
        let (rows, cols) = (m.min(SLAB), n.min(SLAB));
        let (mut rooms, mut marks) = Default::default();
        if !attempts.is_empty() {
            rooms = [rows, cols].map(|rows| self.room_for_parts(rows, depth));
            let [down, across] = [rows.div_ceil(PATCH[0]), cols.div_ceil(PATCH[1])];
            marks = self.reserve::<u8>(c"the marks of the patches", down as u64, across as u64);
        }
        let first = attempts.first().map_or(Path::Plain, |attempt| attempt.path);
        for top in (0..m).step_by(SLAB) {
            for left in (0..n).step_by(SLAB) {
                let slab = problem.part(top..m.min(top + SLAB), left..n.min(left + SLAB))?;
                let params = split_params(&slab, rooms, [guard, marks], first);
                for attempt in &attempts {
                    self.attempt(attempt, &slab, depth, params)?;
                }
                let plain = helper_image(&compiled::SHAPES_SPLIT_PLAIN, self.card)?;
                let blocks = self.standing_by(plain, tiles(plain, &slab.c.extent)?);
                self.launch(plain, slab.layout(), blocks, Arguments::Split(params))?;
            }
        }
        Ok(())
    }

    fn splitter(&self, k: usize) -> Result<&'static Image> {
        let is_short = k <= LONGEST_SHORT_K;
        let module = if is_short { &compiled::SHAPES_SPLIT_SHORT } else { &compiled::SHAPES_SPLIT };
        helper_image(module, self.card)
    }

    /// For an operand of this many rows, in parts that are padded to `depth` of k.
    fn room_for_parts(&mut self, rows: usize, depth: usize) -> SplitOperand {
        SplitOperand {
            parts: self.reserve::<f32>(c"the parts", rows as u64, 2 * depth as u64),
            roots: self.reserve::<f32>(c"the roots of the scales", 1, rows as u64),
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
        let splitter = self.splitter(depth)?;
        let strips = |own: &SplitOperand| (own.rows as u32).div_ceil(splitter.geometry.tile_m);
        let strips = params.operands.iter().map(strips).sum();
        let blocks = if path == params.first { strips } else { self.standing_by(splitter, strips) };
        self.launch(splitter, name, blocks, Arguments::Split(params))?;

        let [a, b] = params.operands.map(|SplitOperand { parts, rows, .. }| -> Result<Operand> {
            let extent = Extent::new(rows as usize, 2 * depth, 2 * depth, 1)?;
            Ok(Operand { base: parts, extent, dtype })
        });
        let of_parts = mapped(&Problem { a: a?, b: b?.transposed(), ..*slab });
        let blocks = fewest_blocks(tiles(image, &slab.c.extent)?, &image.geometry, self.card.sms);
        self.launch(image, "", blocks, Arguments::Parts(of_parts, params))
    }

    /// The blocks of a kernel that most often has nothing to do: one wave finds that out soonest.
    fn standing_by(&self, image: &Image, pieces: u32) -> u32 {
        pieces.min(image.geometry.resident_blocks(self.card.sms))
    }
}

/// The casts lose nothing: `Extent` has checked the sides, and the views their spans.
fn split_params(
    slab: &Problem,
    rooms: [SplitOperand; 2],
    [guard, marks]: [u64; 2],
    first: Path,
) -> SplitParams {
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
        alpha: alpha as f32,
        beta: beta as f32,
        guard,
        marks,
        k: k as i32,
        first,
    }
}
