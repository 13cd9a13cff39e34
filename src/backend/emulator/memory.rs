//! What the emulator has for a GPU's memory.

use memmap2::{MmapMut, MmapOptions};

use crate::backend::Scratch;
use crate::{Error, Result};

/// Unused bytes at the end, so that an access just past one matrix is not within the next.
const GAP: usize = 1 << 20;

/// Starts as zeros, on a page, and takes up room only where it is used.
pub struct HostMemory(MmapMut);

impl HostMemory {
    pub fn new(bytes: usize) -> Result<Self> {
        let mapping =
            MmapOptions::new().len(bytes.saturating_add(GAP)).no_reserve_swap().map_anon();
        mapping.map(Self).map_err(|error| {
            Error::Emulator(format!("the emulator has no room for {bytes} bytes: {error}"))
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl Scratch for HostMemory {
    fn address(&self) -> u64 {
        self.0.as_ptr() as u64
    }
}
