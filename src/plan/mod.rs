//! From a validated problem and a card to the launches that compute it. Makes no CUDA call.

mod card;
mod choice;
mod fp32;
mod half;
mod params;
mod problem;
mod region;
mod split;
#[cfg(test)]
mod tests;

use std::ffi::CStr;

pub use card::Card;
pub use params::{Arguments, Mapped, TensorMap};
#[cfg(feature = "lab")]
pub use params::{Guard, Path};
use params::{PackParams, ScaleParams};
pub use problem::{Operand, Problem, Work};
pub use region::Region;

use crate::catalog::{LaunchStyle, Precision, Rung};
use crate::matrix::{Dtype, Extent, Order};
use crate::module::{Entry, Image, Module, compiled};
use crate::{Error, Result};

/// TMA takes addresses and pitches that are multiples of this, and pitches below the limit.
const TMA_ALIGNMENT: u64 = 16;
const TMA_PITCH_LIMIT: u64 = 1 << 40;

/// Each part of the workspace, and each packed row that is as long, starts on a cache line.
const CACHE_LINE: u64 = 128;

/// Keeps the kernels' tile numbers within an int. No card holds an output with this many tiles.
const MOST_TILES: u64 = 1 << 30;

/// A plan holds the launches of every product that a rung takes in turn.
const MOST_IN_TURN: usize = 1 << 16;

/// Those of a split product: the three matrices, the guard, and three for each operand.
const MOST_REGIONS: usize = 10;

pub struct Plan {
    /// To run in order on one stream.
    pub steps: Vec<Step>,
    /// Holds wherever the workspace starts.
    pub workspace_bytes: u64,
    /// All that the steps may read or write.
    pub regions: Vec<Region>,
    /// Of a split product: where in the workspace the steps leave word of the path that they took.
    #[cfg_attr(not(feature = "lab"), allow(dead_code))]
    pub guard: Option<u64>,
}

#[allow(clippy::large_enum_variant, reason = "nearly every step is a launch")]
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

/// The rung that runs: the one that was asked for, or else the best that the precision allows.
pub fn rung_for(
    asked: Option<&'static Rung>,
    precision: Precision,
    problem: &Problem,
    card: &Card,
) -> &'static Rung {
    asked.unwrap_or_else(|| choice::best(precision, problem, card))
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
        let dtype = problem.a.dtype;
        if !rung.dtypes().contains(&dtype) {
            let takes = Dtype::either(rung.dtypes());
            let reason = format!("it is {dtype}, but {} takes {takes}", rung.name());
            return Err(Error::invalid("a", reason));
        }
        let start = workspace.next_multiple_of(CACHE_LINE);
        let mut regions = Vec::with_capacity(MOST_REGIONS);
        regions.push(Region::output(c"C", &problem.c));
        if problem.work() == Work::Multiply {
            regions.extend([Region::input(c"A", &problem.a), Region::input(c"B", &problem.b)]);
        }
        let mut planner =
            Planner { card, steps: Vec::new(), regions, next_free: start, guard: None };
        let mut used = 0;
        for member in 0..products_in_turn(rung, problem)? {
            // The stream runs one product after another, so each can have the same workspace.
            planner.next_free = start;
            planner.product(rung, &problem.members(member..member + 1))?;
            used = used.max(planner.next_free - start);
        }
        let workspace_bytes = if used == 0 { 0 } else { used + CACHE_LINE };
        let Planner { steps, regions, guard, .. } = planner;
        Ok(Self { steps, workspace_bytes, regions, guard })
    }
}

struct Planner<'a> {
    card: &'a Card,
    steps: Vec<Step>,
    regions: Vec<Region>,
    next_free: u64,
    guard: Option<u64>,
}

impl Planner<'_> {
    fn product(&mut self, rung: &Rung, problem: &Problem) -> Result<()> {
        match (problem.work(), rung.launch) {
            (Work::Nothing, _) => Ok(()),
            (Work::ScaleC, _) => self.scale(problem),
            (Work::Multiply, LaunchStyle::Direct) => self.direct(rung, problem),
            (Work::Multiply, LaunchStyle::Persistent | LaunchStyle::StreamK) => {
                self.persistent(rung, problem)
            }
            (
                Work::Multiply,
                LaunchStyle::Half | LaunchStyle::HalfTma | LaunchStyle::HalfPersistent,
            ) => self.half(rung, problem),
            (Work::Multiply, LaunchStyle::Tf32) => self.tf32(rung, problem),
            (Work::Multiply, LaunchStyle::SplitTf32 | LaunchStyle::SplitFp16) => {
                self.split(rung, problem)
            }
        }
    }

    fn scale(&mut self, problem: &Problem) -> Result<()> {
        let image = helper_image(&compiled::SHAPES_SCALE, self.card)?;
        let blocks = tiles(image, &problem.c.extent)?;
        let (Problem { c, beta, .. }, (m, n, _)) = (*problem, problem.sizes());
        let params = ScaleParams {
            c: c.address(),
            ld: c.extent.ld as i64,
            rows: m as i32,
            cols: n as i32,
            beta: beta as f32,
        };
        self.launch(image, &format!("_{}", c.dtype), blocks, Arguments::Scale(params))
    }

    /// Has the entry point that ends in `form` make a row-major copy whose rows are aligned.
    fn pack(&mut self, image: &'static Image, form: &str, source: Operand) -> Result<Operand> {
        let (Extent { rows, cols, ld, .. }, size) = (source.extent, source.dtype.bytes());
        let length = cols as u64 * size;
        let pitch =
            length.next_multiple_of(length.next_power_of_two().clamp(TMA_ALIGNMENT, CACHE_LINE));
        let params = PackParams {
            source: source.address(),
            packed: self.reserve::<u8>(c"the bytes of a packed operand", rows as u64, pitch),
            source_ld: ld as i64,
            packed_ld: (pitch / size) as i64,
            rows: rows as i32,
            cols: cols as i32,
        };
        self.launch(image, form, tiles(image, &source.extent)?, Arguments::Pack(params))?;
        let ld = (pitch / size) as usize;
        let extent = Extent { order: Order::RowMajor, ld, offset: 0, ..source.extent };
        Ok(Operand { base: params.packed, extent, ..source })
    }

    /// Finds room in the workspace for a dense matrix of `T`.
    fn reserve<T>(&mut self, name: &'static CStr, rows: u64, cols: u64) -> u64 {
        let address = self.next_free;
        let region = Region::dense::<T>(name, address, rows, cols);
        if !self.regions.contains(&region) {
            self.regions.push(region);
        }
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
        let entry = image.entry(suffix)?;
        self.steps.push(Step::Launch(Launch { image, entry, blocks, arguments }));
        Ok(())
    }
}

impl Operand {
    /// Whether each of its lines starts where TMA, and a copy of 16 bytes, can take it.
    fn is_aligned(&self) -> bool {
        let lines = self.lines();
        (lines.start | lines.pitch).is_multiple_of(TMA_ALIGNMENT) && lines.pitch < TMA_PITCH_LIMIT
    }

    /// With its lines as the rows, and no swizzle.
    fn tensor_map(&self, box_rows: u32, box_cols: u32) -> TensorMap {
        let (rows, cols) = self.extent.lines();
        TensorMap {
            address: self.address(),
            rows: rows as u64,
            cols: cols as u64,
            pitch_bytes: self.lines().pitch,
            box_rows,
            box_cols,
            element_bytes: self.dtype.bytes() as u16,
            swizzle_bytes: 0,
            rounds_to_tf32: 0,
        }
    }
}

/// How many products a rung has to compute, one after another.
fn products_in_turn(rung: &Rung, problem: &Problem) -> Result<usize> {
    match problem.batch() {
        _ if problem.work() == Work::Nothing => Ok(0),
        batch @ ..=MOST_IN_TURN => Ok(batch),
        batch => {
            let reason = format!(
                "it is a batch of {batch}, but {} launches each product on its own and takes at \
                 most {MOST_IN_TURN}",
                rung.name()
            );
            Err(Error::invalid("c", reason))
        }
    }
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
