//! What the emulator has for a GPU's memory.

use memmap2::{Advice, MmapMut, MmapOptions};

use crate::backend::Allocation;
use crate::{Error, Result};

/// Unused bytes at the end, so that an access just past one matrix is not within the next.
const GAP: usize = 1 << 20;

/// Up to this size all pages are mapped in one call, which costs far less than a fault for each.
const MOST_PREFAULTED: usize = 16 << 20;

/// Starts as zeros, on a page. If it is large, it takes up room only where it is used.
pub struct HostMemory(MmapMut);

impl HostMemory {
    pub fn new(bytes: usize) -> Result<Self> {
        let mapping =
            MmapOptions::new().len(bytes.saturating_add(GAP)).no_reserve_swap().map_anon();
        let mapping = mapping.map_err(|error| {
            Error::Emulator(format!("the emulator has no room for {bytes} bytes: {error}"))
        })?;
        if bytes <= MOST_PREFAULTED {
            // It is only advice, which kernels before 5.14 do not know.
            let _ = mapping.advise_range(Advice::PopulateWrite, 0, bytes);
        }
        Ok(Self(mapping))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl Allocation for HostMemory {
    fn address(&self) -> u64 {
        self.0.as_ptr() as u64
    }
}
