//! What a reader's file declares, read from its PTX and held to the contract in `docs/try.md`.

use serde::{Deserialize, Serialize};

use crate::lab::case::Layout;
use crate::lab::limits::Limits;
use crate::lab::toolchain::ptx;
use crate::module::Geometry;

/// The entry point that `FUSES` makes.
pub const UNFUSED: &str = "try_unfused";

/// The checker's cases are some tiles wide, and some tens of steps deep.
const LONGEST_TILE_SIDE: i32 = 4096;
const LONGEST_TMA_BOX_SIDE: i32 = 256;
const MOST_THREADS: i32 = 1024;
const MOST_BLOCKS_PER_SM: i32 = 32;

#[derive(Clone, Serialize, Deserialize)]
pub struct Declared {
    pub geometry: Geometry,
    pub limits: Limits,
    /// Whether it is a `SGEMM_TMA_RUNG`.
    pub tma: bool,
    /// Those that its limits let the host launch.
    pub entries: Vec<String>,
    pub fuses: bool,
}

pub enum Breach {
    /// The file is wrong whatever its constants are.
    Contract(String),
    /// No card can launch it with these.
    Range(String),
}

impl Declared {
    pub fn read(code: &str) -> Result<Self, Breach> {
        let unfinished = || {
            let example = "SGEMM_RUNG(name, BM, BN, BK, THREADS, sizeof(Shared), BLOCKS_PER_SM)";
            Breach::Contract(format!("it does not say how it is launched: end it with {example}"))
        };
        let [tile_m, tile_n, tile_k, threads, shared_bytes, blocks_per_sm] =
            ptx::geometry(code).ok_or_else(unfinished)?;
        // A rung's geometry is named after its one entry point, or the stem of its four.
        let named = |stem: &&str| code.contains(&format!(" {stem}_geometry["));
        let whole = ptx::entries(code).find(named);
        let stem = ptx::entries(code).filter_map(|entry| entry.strip_suffix("_nn")).find(named);

        let limits = limits(code)?;
        let entry = |stem, layout: &Layout| format!("{stem}_{}", layout.to_string().to_lowercase());
        let entries = match (whole, stem) {
            (Some(whole), _) => vec![whole.to_owned()],
            (_, Some(stem)) => limits.layouts.iter().map(|layout| entry(stem, layout)).collect(),
            _ => return Err(unfinished()),
        };
        let longest = if whole.is_some() { LONGEST_TMA_BOX_SIDE } else { LONGEST_TILE_SIDE };
        let geometry = Geometry {
            tile_m: within("the tile's height", tile_m, 1, longest)?,
            tile_n: within("the tile's width", tile_n, 1, longest)?,
            tile_k: within("the step along k", tile_k, 1, longest)?,
            threads: within("the number of threads", threads, 1, MOST_THREADS)?,
            shared_bytes: within("the size of shared memory", shared_bytes, 0, i32::MAX)?,
            blocks_per_sm: within("blocks per SM", blocks_per_sm, 1, MOST_BLOCKS_PER_SM)?,
        };
        let fuses = ptx::entries(code).any(|entry| entry == UNFUSED);
        Ok(Self { geometry, limits, tma: whole.is_some(), entries, fuses })
    }

    /// Every entry point that is ever launched.
    pub fn launched(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(String::as_str).chain(self.fuses.then_some(UNFUSED))
    }
}

fn limits(code: &str) -> Result<Limits, Breach> {
    let [m, n, k] = ptx::ints(code, "try_multiples").unwrap_or([1; 3]).map(|multiple| {
        within("a number in ONLY_MULTIPLES_OF", multiple, 1, LONGEST_TILE_SIDE).map(|n| n as usize)
    });
    let mut layouts = Vec::from(Layout::ALL);
    if let Some(bytes) = ptx::constant(code, "try_layouts") {
        let list = String::from_utf8_lossy(&bytes).replace(['\0', '"', ' '], "");
        let named = list.split(',').map(str::parse).collect::<Result<Vec<Layout>, _>>();
        let named =
            named.map_err(|why| Breach::Contract(format!("ONLY_LAYOUTS({list}): {why}")))?;
        layouts.retain(|layout| named.contains(layout));
    }
    let dense = ptx::constant(code, "try_dense").is_some();
    Ok(Limits { multiples: [m?, n?, k?], layouts, dense })
}

fn within(what: &str, value: i32, least: i32, most: i32) -> Result<u32, Breach> {
    if (least..=most).contains(&value) {
        return Ok(value as u32);
    }
    Err(Breach::Range(format!("{what} is {value}, and must be from {least} to {most}")))
}
