//! The compiled kernels: one [`Module`] for each `.cu` file, as the build script found them.

use crate::{Error, Result};

/// What each `.cu` file became, under names such as `FP32_CP_ASYNC`.
#[allow(dead_code, reason = "the checker's kernels are unused without the `lab` feature")]
pub mod compiled {
    use super::{Code, Entry, Geometry, Image, Module, Resources, Target};

    include!(concat!(env!("OUT_DIR"), "/modules.rs"));
}

/// The code of all the built-in images. The driver reads their headers as 64-bit words.
#[repr(C, align(8))]
pub struct Fatbins([u8; compiled::FATBIN_BYTES]);

/// No image points into it, so the linker leaves it out of a binary that never names it. The Python
/// module is one: it borrows the copy in the library beside it.
pub static FATBINS: Fatbins = Fatbins(*include_bytes!(concat!(env!("OUT_DIR"), "/fatbins")));

/// What the driver loads.
#[derive(Clone, Copy)]
pub enum Code {
    /// Where a fatbin starts and ends in [`Fatbins`].
    Built(usize, usize),
    /// Of a kernel that is compiled at run time.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    Cubin(&'static [u8]),
}

impl Code {
    pub fn bytes(self, fatbins: &'static Fatbins) -> &'static [u8] {
        match self {
            Self::Built(start, end) => &fatbins.0[start..end],
            Self::Cubin(bytes) => bytes,
        }
    }
}

pub struct Module {
    /// Its folder under `kernels/`.
    #[cfg_attr(not(feature = "lab"), allow(dead_code))]
    pub folder: &'static str,
    pub file: &'static str,
    /// Identifies the code of the file and of its headers. Comments, blank space and the compiler's
    /// version do not count.
    #[allow(dead_code, reason = "only results files record it")]
    pub digest: &'static str,
    /// Hopper's machine code comes first and PTX, if there is any, last.
    pub images: &'static [Image],
}

/// A module compiled for one target.
pub struct Image {
    pub target: Target,
    pub geometry: Geometry,
    pub entries: &'static [Entry],
    pub code: Code,
    /// What the emulator compiles its twin from: the module's file, and whether as the Hopper build.
    #[cfg(feature = "emulator")]
    pub source: (&'static str, bool),
}

/// An architecture is its compute capability times ten: 90 for the H100.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Runs on this architecture alone.
    MachineCode(u32),
    /// The driver compiles it for this architecture or any later one.
    Ptx(u32),
}

/// How a kernel is launched, as its own source declares it.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "lab", derive(serde::Serialize, serde::Deserialize))]
pub struct Geometry {
    pub tile_m: u32,
    pub tile_n: u32,
    pub tile_k: u32,
    pub threads: u32,
    /// Its sides, whose product is `threads`.
    pub block: [u32; 3],
    /// What the launch asks for, and what `__shared__` variables take besides.
    pub shared_bytes: u32,
    pub static_shared_bytes: u32,
    pub blocks_per_sm: u32,
    /// Blocks to a cluster, whose tiles lie one below the other.
    pub cluster: u32,
    /// 1 if it waits for earlier launches by itself, and so may overlap them.
    pub uses_pdl: u32,
    /// The box in which TMA stores C, if it has one of its own.
    pub box_m: u32,
    pub box_n: u32,
}

pub struct Entry {
    pub name: &'static str,
    /// Unknown for PTX, until a driver has compiled it.
    #[cfg_attr(not(feature = "lab"), allow(dead_code))]
    pub resources: Option<Resources>,
    /// Takes the place of the twin that the emulator would compile from the image's file.
    #[cfg(feature = "emulator")]
    pub twin: Option<Launcher>,
}

/// Runs an entry point on the emulator, given a `LaunchRecord`.
#[cfg(feature = "emulator")]
pub type Launcher = unsafe extern "C" fn(launch: *const std::ffi::c_void);

#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "lab", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(not(feature = "lab"), allow(dead_code))]
pub struct Resources {
    pub registers: u32,
    /// All of a thread's local memory: spills, and arrays that could not live in registers.
    pub stack_bytes: u32,
    pub spill_bytes: u32,
}

impl Module {
    /// The oldest architecture that it runs on, or None if that is Hopper alone.
    pub fn oldest_arch(&self) -> Option<u32> {
        self.images.iter().find_map(|image| match image.target {
            Target::Ptx(arch) => Some(arch),
            Target::MachineCode(_) => None,
        })
    }

    pub fn is_portable(&self) -> bool {
        self.oldest_arch().is_some()
    }
}

impl Image {
    /// The entry point whose name ends in `suffix`.
    pub fn entry(&self, suffix: &str) -> Result<&'static Entry> {
        self.entries.iter().find(|entry| entry.name.ends_with(suffix)).ok_or_else(|| {
            let reason = format!("its catalog row promises an entry point that ends in `{suffix}`");
            Error::Unsupported { kernel: "a rung", reason }
        })
    }
}

#[cfg(feature = "lab")]
impl Resources {
    /// The most of each that any of these entry points uses.
    pub fn most(all: impl Iterator<Item = Self>) -> Self {
        all.fold(Self::default(), |most, each| Self {
            registers: most.registers.max(each.registers),
            stack_bytes: most.stack_bytes.max(each.stack_bytes),
            spill_bytes: most.spill_bytes.max(each.spill_bytes),
        })
    }
}

impl Geometry {
    /// From the fields of its namesake in `kernels/common/launch.cuh`, in order. A block has one
    /// dimension unless its sides are given.
    #[rustfmt::skip]
    const fn new(fields: [u32; 10], block: Option<[u32; 3]>, static_shared_bytes: u32) -> Self {
        let [tile_m, tile_n, tile_k, threads, shared_bytes, blocks_per_sm, cluster, uses_pdl, box_m, box_n] = fields;
        let block = if let Some(sides) = block { sides } else { [threads, 1, 1] };
        Self { tile_m, tile_n, tile_k, threads, block, shared_bytes, static_shared_bytes, blocks_per_sm, cluster, uses_pdl, box_m, box_n }
    }

    /// Of a kernel that declares no more than its tile.
    #[cfg(feature = "cli")]
    pub fn of_tile([m, n, k]: [u32; 3]) -> Self {
        Self::new([m, n, k, 1, 0, 1, 1, 0, 0, 0], None, 0)
    }

    pub fn all_shared_bytes(&self) -> u32 {
        self.shared_bytes + self.static_shared_bytes
    }

    /// The tiles that cover an m x n output, in whole clusters.
    pub fn tiles(&self, m: usize, n: usize) -> u64 {
        let down = (m as u64).div_ceil(self.tile_m.into()).next_multiple_of(self.cluster.into());
        down * (n as u64).div_ceil(self.tile_n.into())
    }

    /// The blocks that this many SMs hold at once, in whole clusters and at least one.
    pub fn resident_blocks(&self, sms: u32) -> u32 {
        (sms * self.blocks_per_sm / self.cluster).max(1) * self.cluster
    }
}

#[cfg(test)]
mod tests;
