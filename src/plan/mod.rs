//! From a validated problem and a card to the launches that compute it. Makes no CUDA call.

mod card;
mod choice;
mod params;
mod problem;
mod region;
#[cfg(test)]
mod tests;

use std::ffi::CStr;

pub use card::Card;
pub use params::{Arguments, GemmParams, PackParams, TensorMap};
use problem::FLOAT;
pub use problem::{Operand, Problem, Work};
pub use region::Region;

use crate::catalog::{LaunchStyle, Rung};
use crate::matrix::{Extent, Order};
use crate::module::{Entry, Image, Module, compiled};
use crate::{Error, Result};

/// TMA takes addresses and pitches that are multiples of this, and pitches below the limit.
const TMA_ALIGNMENT: u64 = 16;
const TMA_PITCH_LIMIT: u64 = 1 << 40;

/// Each part of the workspace, and each packed row, starts on a cache line.
const CACHE_LINE: u64 = 128;

/// Keeps the kernels' tile numbers within an int. No card holds an output with this many tiles.
const MOST_TILES: u64 = 1 << 30;

/// The three matrices, two packed operands, the flags and the partial sums.
const MOST_REGIONS: usize = 7;

pub struct Plan {
    /// To run in order on one stream.
    pub steps: Vec<Step>,
    /// Holds wherever the workspace starts.
    pub workspace_bytes: u64,
    /// All that the steps may read or write.
    pub regions: Vec<Region>,
}

pub enum Step {
    Zero { address: u64, bytes: u64 },
    Launch(Launch),
}

pub struct Launch {
    pub image: &'static Image,
    pub entry: &'static Entry,
    pub blocks: u32,
    pub arguments: Arguments,
}

/// The rung that runs: the one that was asked for, or else the best for the problem.
pub fn rung_for(asked: Option<&'static Rung>, problem: &Problem, card: &Card) -> &'static Rung {
    asked.unwrap_or_else(|| choice::best(problem, card))
}

pub fn image_of(rung: &Rung, card: &Card) -> Result<&'static Image> {
    card.image(rung.module).map_err(|reason| Error::Unsupported { kernel: rung.name(), reason })
}

pub fn helper_image(module: &Module, card: &Card) -> Result<&'static Image> {
    card.image(module).map_err(|reason| Error::Unsupported { kernel: module.file, reason })
}

impl Plan {
    /// Plans `problem` on `rung`, with a workspace that starts at `workspace`. Its size does not
    /// depend on that address, so a first plan may be made with any, to learn how much to find.
    pub fn new(rung: &Rung, problem: &Problem, card: &Card, workspace: u64) -> Result<Self> {
        let start = workspace.next_multiple_of(CACHE_LINE);
        let mut regions = Vec::with_capacity(MOST_REGIONS);
        regions.push(Region::output(c"C", &problem.c));
        if problem.work() == Work::Multiply {
            regions.extend([Region::input(c"A", &problem.a), Region::input(c"B", &problem.b)]);
        }
        let mut planner = Planner { card, steps: Vec::new(), regions, next_free: start };
        match (problem.work(), rung.launch) {
            (Work::Nothing, _) => {}
            (Work::ScaleC, _) => planner.scale(problem)?,
            (Work::Multiply, LaunchStyle::Direct) => planner.direct(rung, problem)?,
            (Work::Multiply, _) => planner.persistent(rung, problem)?,
        }
        let used = planner.next_free - start;
        let workspace_bytes = if used == 0 { 0 } else { used + CACHE_LINE };
        Ok(Self { steps: planner.steps, workspace_bytes, regions: planner.regions })
    }
}

struct Planner<'a> {
    card: &'a Card,
    steps: Vec<Step>,
    regions: Vec<Region>,
    next_free: u64,
}

impl Planner<'_> {
    fn scale(&mut self, problem: &Problem) -> Result<()> {
        let image = helper_image(&compiled::SHAPES_SCALE, self.card)?;
        let blocks = tiles(image, &problem.c.extent)?;
        self.launch(image, "", blocks, Arguments::Gemm(gemm_params(problem)))
    }

    fn direct(&mut self, rung: &Rung, problem: &Problem) -> Result<()> {
        let image = image_of(rung, self.card)?;
        let layout = match (problem.a.extent.order, problem.b.extent.order) {
            (Order::RowMajor, Order::RowMajor) => "_nn",
            (Order::RowMajor, Order::ColMajor) => "_nt",
            (Order::ColMajor, Order::RowMajor) => "_tn",
            (Order::ColMajor, Order::ColMajor) => "_tt",
        };
        let blocks = tiles(image, &problem.c.extent)?;
        self.launch(image, layout, blocks, Arguments::Gemm(gemm_params(problem)))
    }

    fn persistent(&mut self, rung: &Rung, problem: &Problem) -> Result<()> {
        let image = image_of(rung, self.card)?;
        let geometry = image.geometry;
        let tiles = tiles(image, &problem.c.extent)?;
        let blocks = tiles.min(self.card.sms * geometry.blocks_per_sm);

        let mut params = gemm_params(problem);
        // Whole waves leave no tile to cut.
        if rung.launch == LaunchStyle::StreamK && !tiles.is_multiple_of(blocks) {
            let flag_bytes = u64::from(blocks) * size_of::<u32>() as u64;
            let tile = u64::from(geometry.tile_m * geometry.tile_n);
            params.flags = self.reserve::<u32>(c"the flags", 1, blocks.into());
            params.partials = self.reserve::<f32>(c"the partial sums", blocks.into(), tile);
            self.steps.push(Step::Zero { address: params.flags, bytes: flag_bytes });
        }
        let maps = [
            self.tensor_map(problem.a.transposed(), geometry.tile_k, geometry.tile_m)?,
            self.tensor_map(problem.b, geometry.tile_k, geometry.tile_n)?,
        ];
        self.launch(image, "", blocks, Arguments::Tma(params, maps))
    }

    /// Describes an operand whose row is k, after packing it if TMA cannot take it as it lies.
    fn tensor_map(&mut self, operand: Operand, box_rows: u32, box_cols: u32) -> Result<TensorMap> {
        let Operand { extent, .. } = operand;
        let (rows, cols) = (extent.rows as u64, extent.cols as u64);
        let (mut address, mut pitch_bytes) = (operand.address(), extent.ld as u64 * FLOAT);
        if needs_packing(&operand) {
            pitch_bytes = (cols * FLOAT).next_multiple_of(CACHE_LINE);
            address = self.reserve::<f32>(c"a packed operand", rows, pitch_bytes / FLOAT);
            let params = PackParams {
                source: operand.address(),
                packed: address,
                source_ld: extent.ld as i64,
                packed_ld: (pitch_bytes / FLOAT) as i64,
                rows: extent.rows as i32,
                cols: extent.cols as i32,
            };
            let image = helper_image(&compiled::SHAPES_PACK, self.card)?;
            let form = if extent.order == Order::RowMajor { "_n" } else { "_t" };
            self.launch(image, form, tiles(image, &extent)?, Arguments::Pack(params))?;
        }
        Ok(TensorMap { address, rows, cols, pitch_bytes, box_rows, box_cols })
    }

    /// Finds room in the workspace for a dense matrix of `T`.
    fn reserve<T>(&mut self, name: &'static CStr, rows: u64, cols: u64) -> u64 {
        let address = self.next_free;
        self.regions.push(Region::dense::<T>(name, address, rows, cols));
        self.next_free += (rows * cols * size_of::<T>() as u64).next_multiple_of(CACHE_LINE);
        address
    }

    /// Adds a launch of the entry point whose name ends in `suffix`.
    fn launch(
        &mut self,
        image: &'static Image,
        suffix: &str,
        blocks: u32,
        arguments: Arguments,
    ) -> Result<()> {
        let entry = image.entries.iter().find(|entry| entry.name.ends_with(suffix));
        let entry = entry.ok_or_else(|| Error::Unsupported {
            kernel: "a rung",
            reason: format!("its catalog row promises an entry point that ends in `{suffix}`"),
        })?;
        self.steps.push(Step::Launch(Launch { image, entry, blocks, arguments }));
        Ok(())
    }
}

fn needs_packing(operand: &Operand) -> bool {
    let pitch = operand.extent.ld as u64 * FLOAT;
    let aligned = (operand.address() | pitch).is_multiple_of(TMA_ALIGNMENT);
    !(operand.extent.order == Order::RowMajor && aligned && pitch < TMA_PITCH_LIMIT)
}

fn tiles(image: &Image, &Extent { rows, cols, .. }: &Extent) -> Result<u32> {
    match image.geometry.tiles(rows, cols) {
        tiles @ ..=MOST_TILES => Ok(tiles as u32),
        _ => {
            let reason = format!("a {rows}x{cols} matrix has more than {MOST_TILES} tiles");
            Err(Error::invalid("c", reason))
        }
    }
}

/// The casts lose nothing: `Extent` has checked the sides, and the views their spans.
fn gemm_params(problem: &Problem) -> GemmParams {
    let (&Problem { alpha, a, b, beta, c }, (m, n, k)) = (problem, problem.sizes());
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
        alpha,
        beta,
    }
}
