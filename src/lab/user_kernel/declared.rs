//! What a reader's file declares, read from its PTX and held to the contract in `docs/try.md`.

use serde::{Deserialize, Serialize};

use crate::catalog::{Family, Precision};
use crate::lab::case::{Layout, Limits};
use crate::module::Geometry;
use crate::toolchain::ptx;

/// The entry point that `FUSES` makes.
pub const UNFUSED: &str = "try_unfused";

/// Each kind of rung, with how the names end of an entry point and of the constant that `MARK_AS` makes.
/// A file is of the first kind that fits it.
const KINDS: [(&str, Option<&str>, Family); 8] = [
    ("", Some("_is_tf32"), Family::TF32),
    ("", Some("_is_split_TF32"), Family::SPLIT_TF32),
    ("", Some("_is_split_F16"), Family::SPLIT_FP16),
    ("", None, Family::STREAM_K),
    ("_nn", None, Family::SGEMM),
    ("_f16_nn", Some("_is_tma"), Family::HGEMM_TMA),
    ("_f16_nn", Some("_is_persistent"), Family::HGEMM_PERSISTENT),
    ("_f16_nn", None, Family::HGEMM),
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
    /// Its place in `KINDS`, by the macro that makes it a rung.
    kind: usize,
    /// Those that its limits let the host launch.
    pub entries: Vec<String>,
    pub fuses: bool,
}

/// Why a variant has no build.
pub enum Rejection {
    /// Its constants break a rule, of its own or the card's: in short, and in full.
    Refused(String, String),
    /// The file is wrong whatever its constants are.
    Broken(String),
}

impl Rejection {
    pub fn refused(why: String) -> Self {
        Self::Refused(why.clone(), why)
    }
}

impl Declared {
    pub fn read(code: &str) -> Result<Self, Rejection> {
        let unfinished = || {
            let example = "SGEMM_RUNG(name, BM, BN, BK, THREADS, sizeof(Shared), BLOCKS_PER_SM)";
            Rejection::Broken(format!("it does not say how it is launched: end it with {example}"))
        };
        let [tile_m, tile_n, tile_k, threads, shared_bytes, blocks_per_sm, cluster, uses_pdl, ..] =
            ptx::geometry(code).ok_or_else(unfinished)?;
        let found = (0..KINDS.len()).find_map(|kind| Some((kind, stem(code, kind)?)));
        let (kind, stem) = found.ok_or_else(unfinished)?;
        let family = KINDS[kind].2;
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
        Ok(Self { geometry, limits, kind, entries, fuses })
    }

    pub fn family(&self) -> Family {
        KINDS[self.kind].2
    }

    /// Every entry point that is ever launched.
    pub fn launched(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(String::as_str).chain(self.fuses.then_some(UNFUSED))
    }
}

/// If the file fits this kind: the name that its geometry and its entry points start with.
fn stem(code: &str, kind: usize) -> Option<&str> {
    let (suffix, mark, _) = KINDS[kind];
    let is_marked = mark.is_none_or(|mark| ptx::constant(code, mark).is_some());
    let mut stems = ptx::entries(code).filter_map(|entry| entry.strip_suffix(suffix));
    stems.find(|stem| is_marked && code.contains(&format!(" {stem}_geometry[")))
}

fn entries(stem: &str, family: Family, limits: &Limits) -> Vec<String> {
    let stems = match family {
        Family::SGEMM => vec![stem.into()],
        _ if !family.dtypes[0].is_half() => return vec![stem.into()],
        _ => limits.dtypes.iter().map(|dtype| format!("{stem}_{dtype}")).collect(),
    };
    let entry =
        |stem: &String, layout: &Layout| format!("{stem}_{}", layout.to_string().to_lowercase());
    stems.iter().flat_map(|stem| limits.layouts.iter().map(move |at| entry(stem, at))).collect()
}

fn limits(code: &str, family: Family) -> Result<Limits, Rejection> {
    let [m, n, k] = ptx::ints(code, "try_multiples").unwrap_or([1; 3]).map(|multiple| {
        within("a number in ONLY_MULTIPLES_OF", multiple, 1, LONGEST_TILE_SIDE).map(|n| n as usize)
    });
    let mut layouts = Vec::from(Layout::ALL);
    if let Some(bytes) = ptx::constant(code, "try_layouts") {
        let list = String::from_utf8_lossy(&bytes).replace(['\0', '"', ' '], "");
        let named = list.split(',').map(str::parse).collect::<Result<Vec<Layout>, _>>();
        let named =
            named.map_err(|why| Rejection::Broken(format!("ONLY_LAYOUTS({list}): {why}")))?;
        layouts.retain(|layout| named.contains(layout));
    }
    let dense = ptx::constant(code, "try_dense").is_some();
    let mut multiples = [m?, n?, k?];
    if dense && family.dtypes[0].is_half() {
        // The host would pad any line that is not whole chunks.
        multiples = multiples.map(|side| side << 3u32.saturating_sub(side.trailing_zeros()));
    }
    Ok(Limits { dtypes: family.dtypes.into(), multiples, layouts, dense })
}

fn within(what: &str, value: i32, least: i32, most: i32) -> Result<u32, Rejection> {
    if (least..=most).contains(&value) {
        return Ok(value as u32);
    }
    Err(Rejection::refused(format!("{what} is {value}, and must be from {least} to {most}")))
}
