//! The catalog, with what the compiler reported of each kernel.

use serde::Serialize;

use super::table;
use crate::Rung;
use crate::module::Resources;

/// Of the H100 build. Registers and spills are the most over the entry points.
#[derive(Serialize)]
pub struct Listing {
    name: &'static str,
    ladder: &'static str,
    dtypes: Vec<&'static str>,
    precision: String,
    idea: &'static str,
    portable: bool,
    source: &'static str,
    tile: [u32; 3],
    threads: u32,
    registers: u32,
    shared_bytes: u32,
    spill_bytes: u32,
    stack_bytes: u32,
}

fn every_kernel() -> impl Iterator<Item = &'static Rung> {
    crate::rungs().chain(crate::catalog::tile_kernels()).chain(crate::catalog::level2())
}

pub fn listings() -> Vec<Listing> {
    every_kernel().map(listing).collect()
}

/// The summary of those whose names are chosen, if there are any.
pub fn summary_of(is_chosen: impl Fn(&str) -> bool) -> Option<String> {
    let chosen: Vec<_> =
        every_kernel().filter(|rung| is_chosen(rung.name())).map(listing).collect();
    (!chosen.is_empty()).then(|| summary(&chosen))
}

fn listing(rung: &Rung) -> Listing {
    let (module, image) = (rung.module, &rung.module.images[0]);
    let geometry = image.geometry;
    let Resources { registers, stack_bytes, spill_bytes } =
        Resources::most(image.entries.iter().filter_map(|entry| entry.resources));
    Listing {
        name: rung.name(),
        ladder: module.folder,
        dtypes: rung.dtypes().iter().map(|dtype| dtype.name()).collect(),
        precision: rung.precision().to_string(),
        idea: rung.idea(),
        portable: rung.is_portable(),
        source: module.file,
        tile: [geometry.tile_m, geometry.tile_n, geometry.tile_k],
        threads: geometry.threads,
        registers,
        shared_bytes: geometry.shared_bytes,
        spill_bytes,
        stack_bytes,
    }
}

pub fn summary(listings: &[Listing]) -> String {
    let line = |kernel: &Listing| {
        vec![
            kernel.name.into(),
            kernel.ladder.into(),
            kernel.dtypes.join(", "),
            kernel.precision.clone(),
            if kernel.portable { "sm_80 up" } else { "Hopper" }.into(),
            kernel.registers.to_string(),
            table::kibibytes(kernel.shared_bytes.into()),
            kernel.spill_bytes.to_string(),
            kernel.idea.into(),
        ]
    };
    let headings = [
        "name",
        "ladder",
        "dtypes",
        "precision",
        "runs on",
        ">registers",
        ">shared",
        ">spills",
        "idea",
    ];
    table::markdown(&headings, listings.iter().map(line))
        + "\n\nRegisters are those of the H100 build at launch. Where there are producers,\n\
           they then pass most of theirs to the consumers."
}
