//! What a kernel asks of memory, as the emulator counts it on a product of whole tiles.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::Result;
use super::case::{Case, Layout, Limits, Shape, TypePair};
use super::check::Trial;
use super::device::{Kernel, LabDevice};
use super::table::Table;
use crate::backend::emulator::AccessCounts;
use crate::catalog::Convention;
use crate::lock::lock;

/// Long enough for the main loop to outweigh the rest.
const DEPTH: usize = 512;
const LEAST_SIDE: usize = 32;

const WARP_SIZE: f64 = 32.0;
pub const SECTOR_BYTES: f64 = 32.0;
const MMA_MULTIPLY_ADDS: f64 = 16.0 * 8.0 * 16.0;

/// Accesses are instructions of a whole warp. So is an FMA, or on tensor cores an `mma`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Counts {
    pub sectors_per_load: f64,
    pub sectors_per_store: f64,
    pub global_loads_per_fma: f64,
    pub shared_loads_per_fma: f64,
    pub wavefronts_per_fma: f64,
    /// The rest are shares, from 0 to 1. Of the wavefronts, those that bank conflicts add.
    pub conflicts: f64,
    /// Of the bytes in the sectors that are loaded.
    pub used_bytes: f64,
    /// Of the reads of global memory: those of 16 bytes, those by `cp.async`, and those that are on
    /// their way while their thread reads shared memory.
    pub wide_loads: f64,
    pub async_copies: f64,
    pub overlapped: f64,
    /// Of the multiply-adds.
    pub on_tensor_cores: f64,
    /// These two are no shares.
    pub barriers_per_step: f64,
    pub stores_per_element: f64,
}

/// What is shown, with its heading.
pub type Column = (&'static str, fn(&Counts) -> f64);
pub const SECTORS: Column = ("sectors per load request", |counts| counts.sectors_per_load);
pub const STORE_SECTORS: Column = ("sectors per store request", |counts| counts.sectors_per_store);
pub const GLOBAL_LOADS: Column = ("global loads per FMA", |counts| counts.global_loads_per_fma);
pub const SHARED_LOADS: Column = ("shared loads per FMA", |counts| counts.shared_loads_per_fma);
pub const WAVEFRONTS: Column = ("shared wavefronts per FMA", |counts| counts.wavefronts_per_fma);
pub const CONFLICTS: Column = ("bank conflicts per wavefront", |counts| counts.conflicts);
pub const WIDE_LOADS: Column = ("share of loads that take 16 bytes", |counts| counts.wide_loads);
pub const ASYNC_COPIES: Column = ("share of loads by cp.async", |counts| counts.async_copies);
pub const OVERLAPPED: Column =
    ("share of loads that overlap a multiply", |counts| counts.overlapped);
pub const ON_TENSOR_CORES: Column =
    ("share of work on tensor cores", |counts| counts.on_tensor_cores);
pub const BARRIERS: Column = ("__syncthreads per step", |counts| counts.barriers_per_step);
pub const STORES: Column = ("stores per element of C", |counts| counts.stores_per_element);

/// Those of the table.
pub const COLUMNS: [Column; 6] =
    [SECTORS, STORE_SECTORS, GLOBAL_LOADS, SHARED_LOADS, WAVEFRONTS, CONFLICTS];

impl Counts {
    /// None for a kernel that TMA feeds, whose loads no thread makes. `device` must be the emulator.
    /// A kernel that does not take the layout is counted in its first.
    pub fn of(device: &LabDevice, kernel: Kernel, layout: Layout) -> Result<Option<Self>> {
        let (dtype, convention) = (kernel.dtypes()[0], kernel.rung().map(|x| x.family.convention));
        if !matches!(
            convention,
            Some(Convention::Scalars(_) | Convention::Sgemm | Convention::Hgemm)
        ) {
            return Ok(None);
        }
        let geometry = kernel.geometry(&device.card, dtype)?;
        let [m, n, k] = [geometry.tile_m, geometry.tile_n, geometry.tile_k].map(|x| x as usize);
        let shape = Shape::new(LEAST_SIDE, LEAST_SIDE, DEPTH).rounded_up([m, n, k]);
        let limits =
            kernel.user_kernel().map_or(Limits::none(&[dtype]), |user| user.limits.clone());
        let case = Case::plain(shape, layout, TypePair::same(dtype), device.setup.seed);
        let case = limits.nearest(&case);

        let counted = Arc::new(Mutex::new(AccessCounts::default()));
        let device = LabDevice { counts: Some(counted.clone()), ..device.clone() };
        let (mut trial, engine) = (Trial::new(&device, case)?, device.engine(kernel)?);
        kernel.watch(case, || trial.check(&engine))?;
        let steps = geometry.tiles(case.shape.m, case.shape.n) * case.shape.k.div_ceil(k) as u64;
        Ok(Some(Self::from_accesses(&lock(&counted), case.shape, steps)))
    }

    /// `steps` are those of all the blocks together.
    fn from_accesses(all: &AccessCounts, shape: Shape, steps: u64) -> Self {
        let per = |count: u64, whole: f64| if whole > 0.0 { count as f64 / whole } else { 0.0 };
        let elements = (shape.m * shape.n) as f64;
        let multiply_adds = elements * shape.k as f64;
        let fmas = match all.tensor_products {
            0 => multiply_adds / WARP_SIZE,
            products => products as f64,
        };
        let reads = all.global_loads + all.async_copies;
        Self {
            sectors_per_load: per(all.load_sectors, all.global_loads as f64),
            sectors_per_store: per(all.store_sectors, all.global_stores as f64),
            global_loads_per_fma: per(reads, fmas),
            shared_loads_per_fma: per(all.shared_loads, fmas),
            wavefronts_per_fma: per(all.shared_wavefronts, fmas),
            conflicts: per(all.bank_conflicts, all.shared_wavefronts as f64),
            used_bytes: per(all.loaded_bytes, all.load_sectors as f64 * SECTOR_BYTES),
            wide_loads: per(all.wide_loads, reads as f64),
            async_copies: per(all.async_copies, reads as f64),
            overlapped: per(all.overlapped_fetches, all.fetches as f64),
            on_tensor_cores: per(all.tensor_products, multiply_adds / MMA_MULTIPLY_ADDS),
            barriers_per_step: per(all.block_barriers, steps as f64),
            stores_per_element: per(all.global_stores, elements / WARP_SIZE),
        }
    }
}

/// To three figures.
pub fn shown(value: f64) -> String {
    let decimals = if value > 0.0 { (2 - value.log10().floor() as i32).clamp(0, 4) } else { 0 };
    format!("{value:.*}", decimals as usize)
}

/// A column for each kernel.
pub fn table(kernels: &[(&str, Counts)]) -> String {
    let mut table = Table::of(COLUMNS).text("counted on the emulator", |(label, _)| label);
    for (name, counts) in kernels {
        table = table.number(name, |(_, value)| shown(value(counts)));
    }
    let has_mma = kernels.iter().any(|(_, counts)| counts.on_tensor_cores > 0.0);
    if has_mma { table.to_string().replace("per FMA", "per mma") } else { table.to_string() }
}
