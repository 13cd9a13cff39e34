//! What a reader's file declares, read from its PTX and held to the contract in `docs/try.md`.

use serde::{Deserialize, Serialize};

use crate::catalog::formula::Formula;
use crate::catalog::scalar_call::{Parameter, ScalarCall};
use crate::catalog::{Convention, Family, Precision};
use crate::lab::LabError;
use crate::lab::case::{Layout, Limits};
use crate::module::{Geometry, Resources};
use crate::toolchain::ptx;

/// The entry point that `FUSES` makes.
pub const UNFUSED: &str = "try_unfused";

/// How the host calls a plain kernel.
#[derive(Clone, Serialize, Deserialize)]
pub struct PlainCall {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub grid: [Formula; 3],
    pub clears_c: bool,
}

/// Each kind of rung, with how the names end of an entry point and of the constant that `MARK_AS` makes.
/// A file is of the first kind that fits it.
const KINDS: [(&str, Option<&str>, Family); 10] = [
    ("", Some("_block_dim"), Family::SGEMM_GLOBAL),
    ("", Some("_is_tf32"), Family::TF32),
    ("", Some("_is_split_TF32"), Family::SPLIT_TF32),
    ("", Some("_is_split_F16"), Family::SPLIT_FP16),
    ("", Some("_is_modular"), Family::MODULAR),
    ("", None, Family::STREAM_K),
    ("_nn", None, Family::SGEMM),
    ("_f16_nn", Some("_is_tma"), Family::HGEMM_TMA),
    ("_f16_nn", Some("_is_persistent"), Family::HGEMM_PERSISTENT),
    ("_f16_nn", None, Family::HGEMM),
];

/// The checker's cases are some tiles wide, and some tens of steps deep.
pub const LONGEST_TILE_SIDE: i64 = 4096;
const LONGEST_TMA_BOX_SIDE: i64 = 256;
const LARGEST_CLUSTER: i64 = 8;
const SM_REGISTERS: u32 = 1 << 16;
const MOST_THREADS: i64 = 1024;
const MOST_BLOCKS_PER_SM: i64 = 32;

#[derive(Clone, Serialize, Deserialize)]
pub struct Declared {
    pub geometry: Geometry,
    pub limits: Limits,
    /// Its place in `KINDS`, by the macro that makes it a rung.
    kind: usize,
    /// Those that its limits let the host launch.
    pub entries: Vec<String>,
    pub fuses: bool,
    has_block_per_tile: bool,
    /// Of a file of plain CUDA, in place of its kind's.
    pub call: Option<PlainCall>,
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

    pub fn in_file(self, label: &str) -> LabError {
        let (Self::Refused(_, words) | Self::Broken(words)) = self;
        LabError::in_file(label, words)
    }
}

impl Declared {
    pub fn read(code: &str) -> Result<Self, Rejection> {
        let unfinished = || {
            let example = "SGEMM_RUNG(name, BM, BN, BK, THREADS, sizeof(Shared), BLOCKS_PER_SM)";
            let plain = "Or give it a __global__ function, and the command --block and --grid";
            Rejection::Broken(format!(
                "it does not say how it is launched: end it with {example}. {plain}"
            ))
        };
        let [tile_m, tile_n, tile_k, threads, shared_bytes, blocks_per_sm, cluster, uses_pdl, ..] =
            ptx::geometry(code).ok_or_else(unfinished)?.map(i64::from);
        let found = (0..KINDS.len()).find_map(|kind| Some((kind, stem(code, kind)?)));
        let (kind, stem) = found.ok_or_else(unfinished)?;
        let family = KINDS[kind].2;
        let limits = limits(code, family)?;
        let entries = entries(stem, family, &limits);

        let longest =
            if family == Family::STREAM_K { LONGEST_TMA_BOX_SIDE } else { LONGEST_TILE_SIDE };
        let has_clusters = ![Family::SGEMM_GLOBAL, Family::SGEMM, Family::STREAM_K, Family::HGEMM]
            .contains(&family);
        let largest_cluster = if has_clusters { LARGEST_CLUSTER } else { 1 };
        let threads = threads_within_limit(threads)?;
        let geometry = Geometry {
            // Only the library's main loop is known to wait for the launch before it.
            uses_pdl: (uses_pdl != 0 && family.precision != Precision::Ieee).into(),
            box_m: 0,
            box_n: 0,
            tile_m: within("the tile's height", tile_m, 1, longest)?,
            tile_n: within("the tile's width", tile_n, 1, longest)?,
            tile_k: within("the step along k", tile_k, 1, longest)?,
            threads,
            block: ptx::block_dim(code).map_or([threads, 1, 1], |all| all.map(i32::unsigned_abs)),
            static_shared_bytes: 0,
            shared_bytes: within("the size of shared memory", shared_bytes, 0, i32::MAX.into())?,
            blocks_per_sm: within("blocks per SM", blocks_per_sm, 1, MOST_BLOCKS_PER_SM)?,
            cluster: within("the size of a cluster", cluster, 1, largest_cluster)?,
        };
        let fuses = ptx::entries(code).any(|entry| entry == UNFUSED);
        let has_block_per_tile = ptx::constant(code, "try_block_per_tile").is_some();
        Ok(Self { geometry, limits, kind, entries, fuses, has_block_per_tile, call: None })
    }

    pub fn plain(entry: &str, geometry: Geometry, limits: Limits, call: PlainCall) -> Self {
        Self {
            geometry,
            limits,
            kind: 0,
            entries: vec![entry.into()],
            fuses: false,
            has_block_per_tile: false,
            call: Some(call),
        }
    }

    /// From here on, a plain kernel gets a C of zeros where beta is 0.
    pub fn clear_c(&mut self) {
        if let Some(call) = &mut self.call {
            (call.clears_c, self.limits.dense) = (true, true);
        }
    }

    /// Refuses a block that no card would launch, which the emulator would not notice.
    pub fn check_launch(&self, code: &str, resources: Resources) -> Result<(), Rejection> {
        let (threads, registers) = (self.geometry.threads, resources.registers);
        let bound = self.call.as_ref().and_then(|_| ptx::most_threads(code, &self.entries[0]));
        // Each of an SM's four schedulers has a quarter of its registers, for whole warps.
        let needed = threads.next_multiple_of(128) * registers.next_multiple_of(8);
        Err(Rejection::refused(match bound {
            Some(most) if most < threads => {
                format!("its __launch_bounds__ allow {most} threads, and --block has {threads}")
            }
            _ if needed > SM_REGISTERS => format!(
                "its {threads} threads have {registers} registers each, and an SM has \
                 {SM_REGISTERS}. Give it __launch_bounds__({threads})"
            ),
            _ => return Ok(()),
        }))
    }

    pub fn precision(&self) -> Precision {
        KINDS[self.kind].2.precision
    }

    /// That of a plain kernel stays in memory for the life of the process.
    pub fn family(&self) -> Family {
        let mut of_kind = KINDS[self.kind].2;
        if let Convention::SgemmTma { persistent, .. } | Convention::HgemmTma { persistent } =
            &mut of_kind.convention
        {
            *persistent &= !self.has_block_per_tile;
        }
        self.call.clone().map_or(of_kind, |PlainCall { parameters, grid, clears_c, .. }| {
            let call = ScalarCall { parameters: parameters.leak(), grid: Some(grid), clears_c };
            Family { convention: Convention::Scalars(Box::leak(Box::new(call))), ..of_kind }
        })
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
        _ if family == Family::SGEMM => vec![stem.into()],
        _ if !family.dtypes[0].is_half() => return vec![stem.into()],
        _ => limits.dtypes.iter().map(|dtype| format!("{stem}_{dtype}")).collect(),
    };
    let entry =
        |stem: &String, layout: &Layout| format!("{stem}_{}", layout.to_string().to_lowercase());
    stems.iter().flat_map(|stem| limits.layouts.iter().map(move |at| entry(stem, at))).collect()
}

fn limits(code: &str, family: Family) -> Result<Limits, Rejection> {
    let [m, n, k] = ptx::ints(code, "try_multiples").unwrap_or([1; 3]).map(|multiple| {
        within("a number in ONLY_MULTIPLES_OF", multiple.into(), 1, LONGEST_TILE_SIDE)
            .map(|n| n as usize)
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
    Ok(Limits { multiples, layouts, dense, ..Limits::none(family.dtypes) })
}

pub fn threads_within_limit(threads: i64) -> Result<u32, Rejection> {
    within("the number of threads", threads, 1, MOST_THREADS)
}

pub fn within(what: &str, value: i64, least: i64, most: i64) -> Result<u32, Rejection> {
    if (least..=most).contains(&value) {
        return Ok(value as u32);
    }
    Err(Rejection::refused(format!("{what} is {value}, and must be from {least} to {most}")))
}
