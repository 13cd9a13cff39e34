//! What a reader's file declares, read from its PTX and held to the contract in `docs/try.md`.

use serde::{Deserialize, Serialize};

use crate::catalog::{Family, Precision};
use crate::lab::case::{Layout, Limits};
use crate::module::Geometry;
use crate::toolchain::ptx;

/// The entry point that `FUSES` makes.
pub const UNFUSED: &str = "try_unfused";

/// How the constants of `MARK_AS` end.
const MARKS: [(&str, Family); 5] = [
    ("_is_tma", Family::HGEMM_TMA),
    ("_is_persistent", Family::HGEMM_PERSISTENT),
    ("_is_tf32", Family::TF32),
    ("_is_split_TF32", Family::SPLIT_TF32),
    ("_is_split_F16", Family::SPLIT_FP16),
];

/// The checker's cases are some tiles wide, and some tens of steps deep.
const LONGEST_TILE_SIDE: i32 = 4096;
const LONGEST_TMA_BOX_SIDE: i32 = 256;
const LARGEST_CLUSTER: i32 = 8;
const MOST_THREADS: i32 = 1024;
const MOST_BLOCKS_PER_SM: i32 = 32;

#[derive(Clone, Serialize, Deserialize)]
pub struct Declared {
    pub geometry: Geometry,
    pub limits: Limits,
    /// By the macro that makes it a rung.
    pub family: Family,
    /// Those that its limits let the host launch.
    pub entries: Vec<String>,
    pub fuses: bool,
}

pub enum Violation {
    /// The file is wrong whatever its constants are.
    Contract(String),
    /// No card can launch it with these.
    Range(String),
}

impl Declared {
    pub fn read(code: &str) -> Result<Self, Violation> {
        let unfinished = || {
            let example = "SGEMM_RUNG(name, BM, BN, BK, THREADS, sizeof(Shared), BLOCKS_PER_SM)";
            Violation::Contract(format!(
                "it does not say how it is launched: end it with {example}"
            ))
        };
        let [tile_m, tile_n, tile_k, threads, shared_bytes, blocks_per_sm, cluster, uses_pdl, ..] =
            ptx::geometry(code).ok_or_else(unfinished)?;
        let (stem, family) = kind(code).ok_or_else(unfinished)?;
        let limits = limits(code, family)?;
        let entries = entries(stem, family, &limits);

        let longest =
            if family == Family::STREAM_K { LONGEST_TMA_BOX_SIDE } else { LONGEST_TILE_SIDE };
        let has_clusters = !matches!(family, Family::SGEMM | Family::STREAM_K | Family::HGEMM);
        let largest_cluster = if has_clusters { LARGEST_CLUSTER } else { 1 };
        let geometry = Geometry {
            // Only the library's main loop is known to wait for the launch before it.
            uses_pdl: (uses_pdl != 0 && family.precision != Precision::Ieee).into(),
            box_m: 0,
            box_n: 0,
            tile_m: within("the tile's height", tile_m, 1, longest)?,
            tile_n: within("the tile's width", tile_n, 1, longest)?,
            tile_k: within("the step along k", tile_k, 1, longest)?,
            threads: within("the number of threads", threads, 1, MOST_THREADS)?,
            shared_bytes: within("the size of shared memory", shared_bytes, 0, i32::MAX)?,
            blocks_per_sm: within("blocks per SM", blocks_per_sm, 1, MOST_BLOCKS_PER_SM)?,
            cluster: within("the size of a cluster", cluster, 1, largest_cluster)?,
        };
        let fuses = ptx::entries(code).any(|entry| entry == UNFUSED);
        Ok(Self { geometry, limits, family, entries, fuses })
    }

    /// Every entry point that is ever launched.
    pub fn launched(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(String::as_str).chain(self.fuses.then_some(UNFUSED))
    }
}

/// The name that a rung's geometry and its entry points start with, and how they are launched.
fn kind(code: &str) -> Option<(&str, Family)> {
    let stem = |suffix| {
        let mut stems = ptx::entries(code).filter_map(|entry| entry.strip_suffix(suffix));
        stems.find(|stem| code.contains(&format!(" {stem}_geometry[")))
    };
    let kinds = [("", Family::STREAM_K), ("_nn", Family::SGEMM), ("_f16_nn", Family::HGEMM)];
    let (stem, unmarked) =
        kinds.into_iter().find_map(|(suffix, family)| Some((stem(suffix)?, family)))?;
    let marked = MARKS.into_iter().find(|(mark, _)| ptx::constant(code, mark).is_some());
    Some((stem, marked.map_or(unmarked, |(_, family)| family)))
}

fn entries(stem: &str, family: Family, limits: &Limits) -> Vec<String> {
    let stems = match family {
        Family::SGEMM => vec![stem.into()],
        _ if !family.dtypes()[0].is_half() => return vec![stem.into()],
        _ => limits.dtypes.iter().map(|dtype| format!("{stem}_{dtype}")).collect(),
    };
    let entry =
        |stem: &String, layout: &Layout| format!("{stem}_{}", layout.to_string().to_lowercase());
    stems.iter().flat_map(|stem| limits.layouts.iter().map(move |at| entry(stem, at))).collect()
}

fn limits(code: &str, family: Family) -> Result<Limits, Violation> {
    let [m, n, k] = ptx::ints(code, "try_multiples").unwrap_or([1; 3]).map(|multiple| {
        within("a number in ONLY_MULTIPLES_OF", multiple, 1, LONGEST_TILE_SIDE).map(|n| n as usize)
    });
    let mut layouts = Vec::from(Layout::ALL);
    if let Some(bytes) = ptx::constant(code, "try_layouts") {
        let list = String::from_utf8_lossy(&bytes).replace(['\0', '"', ' '], "");
        let named = list.split(',').map(str::parse).collect::<Result<Vec<Layout>, _>>();
        let named =
            named.map_err(|why| Violation::Contract(format!("ONLY_LAYOUTS({list}): {why}")))?;
        layouts.retain(|layout| named.contains(layout));
    }
    let dense = ptx::constant(code, "try_dense").is_some();
    let mut multiples = [m?, n?, k?];
    if dense && family.dtypes()[0].is_half() {
        // The host would pad any line that is not whole chunks.
        multiples = multiples.map(|side| side << 3u32.saturating_sub(side.trailing_zeros()));
    }
    Ok(Limits { dtypes: family.dtypes().into(), multiples, layouts, dense })
}

fn within(what: &str, value: i32, least: i32, most: i32) -> Result<u32, Violation> {
    if (least..=most).contains(&value) {
        return Ok(value as u32);
    }
    Err(Violation::Range(format!("{what} is {value}, and must be from {least} to {most}")))
}
