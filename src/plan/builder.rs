//! A plan, and the list of steps and the workspace that it is put together in.

use std::ffi::CStr;

use crate::backend::{Arguments, Card, Launch, Region, Step};
use crate::catalog::Rung;
use crate::matrix::Extent;
use crate::module::{Image, Module};
use crate::{Error, Result};

/// Each part of the workspace, and each packed row that is as long, starts on a cache line.
pub const CACHE_LINE: u64 = 128;

/// Keeps the kernels' tile numbers within an int. No card holds an output with this many tiles.
pub const MOST_TILES: u64 = 1 << 30;

/// A plan holds the launches of every panel, and of every product and split that a rung takes in turn.
pub const MOST_IN_TURN: usize = 1 << 16;

/// A split product with a bias and no panels has no more, so its lists never grow.
const USUAL_STEPS: usize = 5;
const USUAL_REGIONS: usize = 16;

#[derive(Clone)]
pub struct Plan {
    /// The kernel that was chosen.
    #[cfg_attr(not(feature = "lab"), allow(dead_code))]
    pub rung: &'static Rung,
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

pub fn image_of(rung: &Rung, card: &Card) -> Result<&'static Image> {
    card.image(rung.module).map_err(|reason| Error::Unsupported { kernel: rung.name(), reason })
}

pub fn helper_image(module: &Module, card: &Card) -> Result<&'static Image> {
    card.image(module).map_err(|reason| Error::Unsupported { kernel: module.file, reason })
}

pub struct Planner<'a> {
    pub card: &'a Card,
    pub steps: Vec<Step>,
    pub regions: Vec<Region>,
    pub guard: Option<u64>,
    /// Addresses in the workspace: the first, the next that is free, and the end of all that is used.
    start: u64,
    pub next_free: u64,
    end: u64,
}

impl<'a> Planner<'a> {
    pub fn new(card: &'a Card, workspace: u64) -> Self {
        let (start, regions) =
            (workspace.next_multiple_of(CACHE_LINE), Vec::with_capacity(USUAL_REGIONS));
        Self {
            card,
            steps: Vec::with_capacity(USUAL_STEPS),
            regions,
            start,
            next_free: start,
            end: start,
            guard: None,
        }
    }

    pub fn into_plan(self, rung: &'static Rung) -> Plan {
        let Self { steps, regions, start, end, guard, .. } = self;
        let workspace_bytes = if end == start { 0 } else { end - start + CACHE_LINE };
        Plan { rung, steps, workspace_bytes, regions, guard }
    }

    /// Finds room in the workspace for a dense matrix of `T`.
    pub fn reserve<T>(&mut self, name: &'static CStr, rows: u64, cols: u64) -> u64 {
        let address = self.next_free;
        let region = Region::dense::<T>(name, address, rows, cols);
        if !self.regions.contains(&region) {
            self.regions.push(region);
        }
        self.next_free += (rows * cols * size_of::<T>() as u64).next_multiple_of(CACHE_LINE);
        self.end = self.end.max(self.next_free);
        address
    }

    /// Adds a launch of the entry point whose name ends in `suffix`.
    pub fn launch(
        &mut self,
        image: &'static Image,
        suffix: &str,
        blocks: u32,
        arguments: Arguments,
    ) -> Result<()> {
        let entry = image.entry(suffix)?;
        self.steps.push(Step::Launch(Launch { image, entry, grid: [blocks, 1, 1], arguments }));
        Ok(())
    }
}

pub fn tiles(image: &Image, &Extent { rows, cols, .. }: &Extent) -> Result<u32> {
    match image.geometry.tiles(rows, cols) {
        tiles @ ..=MOST_TILES => Ok(tiles as u32),
        _ => {
            let reason = format!("a {rows}x{cols} matrix has more than {MOST_TILES} tiles");
            Err(Error::invalid("c", reason))
        }
    }
}
