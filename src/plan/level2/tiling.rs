//! The three tuning parameters of a level-2 kernel: the team, the band and the strip.

use super::problem::{MatVec, Uses};
use crate::Result;
use crate::backend::Card;
use crate::catalog::{MatVecKind, Rung};
use crate::module::{Geometry, Image, compiled};
use crate::plan::builder::{helper_image, image_of};
use crate::plan::split_k::MOST_TERMS;

/// One block of `gemv_axpy_short.cu` takes so many, with no partial sums.
const FEW_LINES: usize = 128;

const WARP: usize = 32;

/// Of the widest load, and of a cache line.
const CHUNK_BYTES: usize = 16;
const CACHE_LINE_BYTES: usize = 128;

/// Of a strip that is cut from long lines for their dots. With less, the partial sums cost more
/// than the blocks gain.
const LEAST_STRIP_BYTES: usize = 64 << 10;

/// The teams of a block on a wide strip of axpys, and the lines that make one worth its while.
const MOST_AXPY_TEAMS: usize = 8;
const AXPY_LINES: usize = 8;

/// The lines that a team gets through in the time of a second launch.
const ONE_BAND_LINES: usize = 16;

/// Of a tile of a large triangle, in elements. A larger one saves next to nothing, and its block is
/// the longer alone at the end.
const TRIANGLE_SIDE: usize = 512;

/// In a large matrix, the partial sums of the axpys are at most one part in this many of its bytes.
const LEAST_BAND: usize = 64;

/// `FACTOR_BYTES` in `kernels/level2/strip.cuh`.
const FACTOR_BYTES: usize = 8 << 10;

/// How the lines of a matrix are cut into tiles. `kernels/level2/params.cuh` draws it.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// The threads that share a line.
    pub team: usize,
    pub band_lines: usize,
    pub strip_length: usize,
    pub bands: usize,
    pub strips: usize,
    /// The elements that the first strip lacks, so that the others start on a cache line.
    pub shift: usize,
    /// The blocks that prefetch: those that can start before any has ended.
    pub wave: usize,
}

/// What the tiling goes by.
#[derive(Clone, Copy)]
struct Sizes {
    lines: usize,
    length: usize,
    /// The bytes of an element, and of a sum.
    size: usize,
    sum_size: usize,
    threads: usize,
    /// The bytes that a thread takes of a line at a time.
    at_a_time: usize,
    /// The blocks that the card holds at once.
    wave: usize,
}

impl Sizes {
    /// Of a GEMV whose lines are `pitch` bytes apart, and whether one band is to have them all.
    fn team_of_axpys(self, pitch: usize) -> (usize, bool) {
        let Self { lines, length, size, sum_size, threads, at_a_time, wave } = self;
        // A team's lines must all be aligned alike, and it has a lane for each element of the fringes.
        let apart = CHUNK_BYTES >> (pitch | CHUNK_BYTES).trailing_zeros();
        let teams = (lines / AXPY_LINES).max(apart.min(lines)).next_power_of_two();
        let (least, most) = (2 * CHUNK_BYTES / size, threads / teams.min(MOST_AXPY_TEAMS));
        let chunks = (length * size).div_ceil(at_a_time);
        let usual = chunks.next_power_of_two().clamp(least, most);

        // A small matrix is done sooner in narrow strips than with a second launch.
        let narrow = usual.min(threads / lines.div_ceil(ONE_BAND_LINES).next_power_of_two());
        let is_wide_enough = narrow >= least.max(CACHE_LINE_BYTES / at_a_time).min(usual);
        let fits = chunks <= wave * narrow && lines * sum_size <= FACTOR_BYTES;
        if is_wide_enough && fits { (narrow, true) } else { (usual, false) }
    }
}

impl Tiling {
    /// With the build of the kernel that it is for. A batch of axpys has one with smaller blocks, for few
    /// lines or where one such block takes a whole matrix.
    pub fn with_image(
        kernel: &Rung,
        problem: &MatVec,
        card: &Card,
    ) -> Result<(&'static Image, Self)> {
        if kernel.family.mat_vec_kind() == Some(MatVecKind::Axpys) && problem.batch() > 1 {
            let short = helper_image(&compiled::LEVEL2_GEMV_AXPY_SHORT, card)?;
            let tiling = Self::new(problem, short.geometry, card);
            if problem.a.extent.lines().0 <= FEW_LINES || (tiling.bands, tiling.strips) == (1, 1) {
                return Ok((short, tiling));
            }
        }
        let image = image_of(kernel, card)?;
        Ok(match kernel.family.is_plain() {
            true => (image, Self::plain(problem, image.geometry)),
            false => (image, Self::new(problem, image.geometry, card)),
        })
    }

    pub fn new(problem: &MatVec, geometry: Geometry, card: &Card) -> Self {
        let ((lines, length), dtype) = (problem.a.extent.lines(), problem.a.dtype);
        let [size, sum_size] = [dtype, dtype.accumulator()].map(|dtype| dtype.bytes() as usize);
        let [threads, at_a_time, wave] =
            [geometry.threads, geometry.tile_n, geometry.resident_blocks(card.sms)]
                .map(|x| x as usize);
        let (lines, length) = (lines.max(1), length.max(1));
        let sizes = Sizes { lines, length, size, sum_size, threads, at_a_time, wave };
        match problem.uses {
            Uses::Dots => Self::of_dots(sizes),
            Uses::Axpys | Uses::Both(_) => Self::of_axpys(sizes, problem),
        }
    }

    /// Of a plain kernel, whose blocks each take all of the terms of some elements of y.
    fn plain(problem: &MatVec, geometry: Geometry) -> Self {
        let ((lines, length), outputs) = (problem.a.extent.lines(), geometry.tile_m as usize);
        let (band_lines, strip_length) = if problem.uses == Uses::Dots {
            (outputs, length.max(1))
        } else {
            (lines.max(1), outputs)
        };
        let (bands, strips) = (lines.div_ceil(band_lines), length.div_ceil(strip_length));
        Self { team: WARP, band_lines, strip_length, bands, strips, shift: 0, wave: 0 }
    }

    /// A team has one line. It takes all of that, unless there are too few to fill the card or a thread
    /// would have too many terms.
    fn of_dots(Sizes { lines, length, size, threads, at_a_time, wave, .. }: Sizes) -> Self {
        let bytes = length * size;
        let team = bytes.div_ceil(at_a_time).next_power_of_two().min(threads);
        let strips = (wave * threads / team / lines).min(bytes / LEAST_STRIP_BYTES).max(1);
        // A thread may also have an element of the fringes.
        let longest = threads * MOST_TERMS / 2;
        let strip_length =
            length.div_ceil(strips).next_multiple_of(WARP * WARP).min(length).min(longest);
        let band_lines = threads / team;
        let (bands, strips) = (lines.div_ceil(band_lines), length.div_ceil(strip_length));
        Self { team, band_lines, strip_length, bands, strips, shift: 0, wave }
    }

    /// Uses the smallest band height that leaves no partial wave: a few blocks that are left over
    /// cannot keep the memory busy.
    fn of_axpys(sizes: Sizes, problem: &MatVec) -> Self {
        let Sizes { lines, length, size, sum_size, threads, at_a_time, wave } = sizes;
        let (is_triangle, positions) = (problem.uses != Uses::Axpys, at_a_time / size);
        let elements = lines * length / if is_triangle { 2 } else { 1 };
        let pitch = problem.a.extent.ld * size;
        let (team, is_one_band) = if is_triangle {
            let is_large = elements > wave * TRIANGLE_SIDE.pow(2);
            ((TRIANGLE_SIDE / if is_large { 1 } else { 2 } / positions).max(WARP), false)
        } else {
            sizes.team_of_axpys(pitch)
        };
        let (strip_length, teams) = (team * positions, threads / team);
        let is_even = pitch.is_multiple_of(CACHE_LINE_BYTES);
        let skew = problem.a.lines().start as usize % CACHE_LINE_BYTES / size;
        let shift = if is_even && length > strip_length { skew } else { 0 };
        let strips = (length + shift).div_ceil(strip_length);

        // The tiles that have some of the matrix: of a triangle, whichever has more of them.
        let busy = |band_lines: usize| {
            let bands = lines.div_ceil(band_lines);
            let edge = |strip: usize| {
                (strip * strip_length).saturating_sub(shift).min(length) * lines / length
            };
            let before = (0..strips).map(|strip| bands - edge(strip) / band_lines);
            let after = (1..=strips).map(|strip| edge(strip).div_ceil(band_lines));
            if is_triangle { before.sum::<usize>().max(after.sum()) } else { bands * strips }
        };
        let most = if is_triangle { TRIANGLE_SIDE } else { FACTOR_BYTES / sum_size };
        let least =
            ((lines / LEAST_BAND).clamp(1, LEAST_BAND) * sum_size / size).next_multiple_of(teams);
        // A batch fills the card with fewer blocks for each product.
        let least = least.max(if problem.batch() > 1 { teams * ONE_BAND_LINES } else { 0 });
        let tiles = busy(most).next_multiple_of(wave);
        let lowest = (elements / strip_length / tiles).next_multiple_of(teams).max(least);
        let fitting = (lowest..most).step_by(teams).find(|&band| busy(band) <= tiles);
        let band_lines = if is_one_band { lines } else { fitting.unwrap_or(most) };
        let bands = lines.div_ceil(band_lines);
        // A triangle's empty tiles end at once. One of f32 is slower for fetching early.
        let wave = match (is_triangle, size) {
            (false, _) => wave,
            (true, 4) => 0,
            (true, _) => 2 * wave,
        };
        Self { team, band_lines, strip_length, bands, strips, shift, wave }
    }

    /// The rows of partial sums that the dots and the axpys leave: none if they go straight to y.
    pub fn partial_rows(&self, problem: &MatVec) -> [usize; 2] {
        match problem.uses {
            // One device's dots lie apart in y, with zeros between them.
            Uses::Dots if self.strips > 1 || problem.distribution.devices > 1 => [self.strips, 0],
            Uses::Axpys if self.bands > 1 => [0, self.bands],
            Uses::Dots | Uses::Axpys => [0, 0],
            Uses::Both(_) => [self.strips, self.bands],
        }
    }
}
