//! Runs plans on the CPU. The machine itself is the C++ in this folder, and the Rust is its host.

pub mod limit;
mod memory;
mod report;
mod shared_variables;
pub mod sources;
#[cfg(test)]
mod tests;
pub mod twin;

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex};

use cudarc::driver::CudaStream;
pub use memory::HostMemory;
use report::Reports;
pub use shared::AccessCounts;
use twin::Twin;

use super::{Allocation, Backend, Card, EncodedMap, Location, Region, TensorMap};
use crate::lock::lock;
use crate::matrix::{Footprint, Lines, Order};
use crate::module::{Entry, Image, Launcher};
use crate::{Error, Result};

/// With this few SMs, a small product has several waves.
pub const HOPPER: Card = Card { sms: 3, ..Card::H100 };

/// With the least shared memory of any card that the portable kernels serve.
pub const SM_80: Card = Card { arch: 80, shared_bytes: 99 << 10, ..HOPPER };

/// As a T4, which runs the rungs below `cp-async`.
#[cfg_attr(not(feature = "lab"), allow(dead_code))]
pub const SM_75: Card = Card { arch: 75, shared_bytes: 64 << 10, ..HOPPER };

/// Each thread of a block that waits for another block holds a stack, and Linux limits their count.
pub const MOST_SMS: u32 = 8;

const POISON: u8 = 0xff;
const SWIZZLE_BYTES: u16 = 128;

pub struct Emulator {
    pub sms: u32,
    /// Picks the order in which threads and blocks run.
    pub seed: u64,
    /// If there are any, each launch adds its accesses to them, which slows it down.
    pub counts: Option<Arc<Mutex<AccessCounts>>>,
}

/// The types that `launch.h` declares for both languages.
#[allow(dead_code, unpredictable_function_pointer_comparisons, reason = "it is generated")]
mod shared {
    use std::ffi::c_char;

    use super::report::Reports;

    type AddReport = Option<unsafe extern "C" fn(&mut Reports, u32, u32, bool, *const c_char)>;

    include!(concat!(env!("OUT_DIR"), "/emulator.rs"));
}

impl Emulator {
    /// Another order for each shape, but the same one wherever the matrices lie.
    fn seed_for(&self, regions: &[Region]) -> u64 {
        const FNV_PRIME: u64 = 0x100_0000_01b3;
        let all = regions.iter().map(|region| region.footprint.lines);
        let sizes = all.flat_map(|lines| [lines.count, lines.pitch]);
        sizes.fold(self.seed, |hash, size| hash.wrapping_mul(FNV_PRIME) ^ size)
    }
}

impl Backend for Emulator {
    fn stream(&self) -> Option<&CudaStream> {
        None
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Allocation + '_>> {
        let mut memory = HostMemory::new(bytes as usize)?;
        memory.bytes_mut().fill(POISON);
        Ok(Box::new(memory))
    }

    fn keep(&self, bytes: u64) -> Result<Box<dyn Allocation + Send + Sync>> {
        Ok(Box::new(HostMemory::new(bytes as usize)?))
    }

    unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: its memory is the host's, and the caller vouches for the address.
        unsafe { self.copy((self, address), (self, bytes.as_ptr() as u64), bytes.len() as u64) }
    }

    unsafe fn download(&self, bytes: &mut [u8], address: u64) -> Result<()> {
        // SAFETY: as for an upload.
        unsafe { self.copy((self, bytes.as_mut_ptr() as u64), (self, address), bytes.len() as u64) }
    }

    unsafe fn copy(&self, to: Location, from: Location, bytes: u64) -> Result<()> {
        // SAFETY: the caller vouches for the bytes.
        unsafe { ptr::copy(from.1 as *const u8, to.1 as *mut u8, bytes as usize) };
        Ok(())
    }

    /// The kernel's `tma_load` checks the fields against the driver's rules.
    fn encode(&self, map: &TensorMap) -> Result<EncodedMap> {
        let &TensorMap { address, rows, cols, pitch_bytes, layers, layer_bytes, .. } = map;
        let fields = shared::MapFields {
            address,
            rows,
            cols,
            pitch_bytes,
            layers,
            layer_bytes,
            box_rows: map.box_rows,
            box_cols: map.box_cols,
            element_bytes: map.dtype.bytes() as u16,
            swizzle_bytes: if map.is_swizzled { SWIZZLE_BYTES } else { 0 },
            rounds_to_tf32: map.rounds_to_tf32.into(),
        };
        let mut encoded = EncodedMap([0; 16]);
        // SAFETY: the fields are fewer and less aligned than the words, and have no padding.
        unsafe { encoded.0.as_mut_ptr().cast::<shared::MapFields>().write(fields) };
        Ok(encoded)
    }

    unsafe fn zero(&self, address: u64, bytes: u64) -> Result<()> {
        // SAFETY: the caller vouches for the bytes.
        unsafe { ptr::write_bytes(address as *mut u8, 0, bytes as usize) };
        Ok(())
    }

    fn load(&self, image: &'static Image, entry: &'static Entry) -> Result<()> {
        launcher(image, entry).map(drop)
    }

    unsafe fn launch(
        &self,
        image: &'static Image,
        entry: &'static Entry,
        grid: [u32; 3],
        arguments: &mut [*mut c_void],
        regions: &[Region],
    ) -> Result<()> {
        let (launcher, mut reports) = (launcher(image, entry)?, Reports::default());
        // SAFETY: the caller vouches for the regions, and all earlier work is done.
        let known = regions.iter().flat_map(|region| unsafe { resolved(*region) });
        let records: Vec<_> = known.map(|region| record_of(&region)).collect();
        let mut counts = self.counts.as_deref().map(lock);
        let launch = shared::LaunchRecord {
            arguments: arguments.as_ptr() as u64,
            regions: records.as_ptr() as u64,
            region_count: records.len() as u64,
            seed: self.seed_for(regions),
            blocks: grid.iter().product(),
            grid,
            block: image.geometry.block,
            resident_blocks: image.geometry.resident_blocks(self.sms),
            threads: image.geometry.threads,
            shared_bytes: image.geometry.shared_bytes,
            registers: entry.resources.map_or(0, |resources| resources.registers),
            cluster: image.geometry.cluster,
            uses_pdl: image.geometry.uses_pdl != 0,
            report: Some(report::add),
            reports: &raw mut reports as u64,
            counts: counts.as_deref_mut().map_or(0, |counts| ptr::from_mut(counts) as u64),
        };
        // SAFETY: the struct is the one that the function takes, the caller vouches for the
        // arguments and the regions, and the emulator stops a kernel that would leave them.
        unsafe { launcher((&raw const launch).cast()) };
        let failure = reports.failure(entry.name, [grid, launch.block]);
        failure.map_or(Ok(()), |message| Err(Error::Emulator(message)))
    }
}

/// A region itself, or else its array of pointers and each matrix that they point to.
///
/// # Safety
/// If it has such an array, that must be readable.
unsafe fn resolved(region: Region) -> Vec<Region> {
    let Some(array) = region.pointers else { return vec![region] };
    let Footprint { lines, count, .. } = region.footprint;
    if lines.count == 0 || lines.length == 0 {
        return Vec::new();
    }
    let matrices = (0..count as usize).map(|index| {
        // SAFETY: the array has a pointer for each matrix, and the caller vouches for it.
        let pointer = unsafe { (array as *const u64).add(index).read() };
        let lines = Lines { start: pointer.wrapping_add(lines.start), ..lines };
        Region { footprint: Footprint { lines, count: 1, stride: 0 }, pointers: None, ..region }
    });
    let array = Region::dense::<u64>(c"an array of pointers", array, 1, count);
    matrices.chain([Region { is_writable: false, ..array }]).collect()
}

fn record_of(region: &Region) -> shared::RegionRecord {
    let Footprint { lines, count, stride } = region.footprint;
    shared::RegionRecord {
        name: region.name.as_ptr() as u64,
        start: lines.start,
        lines: lines.count,
        length: lines.length,
        pitch: lines.pitch,
        element_bytes: region.element_bytes,
        col_major: region.order == Order::ColMajor,
        writable: region.is_writable,
        part: region.part as u8,
        has_real_diagonal: region.has_real_diagonal,
        count,
        stride,
    }
}

/// A twin that cannot be compiled is no fault of the kernel's, so the error is of another kind.
fn launcher(image: &Image, entry: &Entry) -> Result<Launcher> {
    let launcher = entry.twin.map_or_else(|| Twin::of(image)?.launcher(entry.name), Ok);
    launcher
        .map_err(|error| Error::Unsupported { kernel: "the emulator", reason: error.to_string() })
}
