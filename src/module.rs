//! The compiled kernels: one [`Module`] for each `.cu` file, as the build script found them.

use crate::{Error, Result};

/// What each `.cu` file became, under names such as `FP32_CP_ASYNC`.
#[allow(dead_code, reason = "the checker's kernels are unused without the `lab` feature")]
pub mod compiled {
    use super::{Entry, Geometry, Image, Module, Resources, Target};

    #[cfg(feature = "emulator")]
    macro_rules! emulated {
        ($symbol:ident) => {{
            unsafe extern "C" {
                fn $symbol(launch: *const std::ffi::c_void);
            }
            $symbol
        }};
    }

    include!(concat!(env!("OUT_DIR"), "/modules.rs"));
    include!(concat!(env!("OUT_DIR"), "/toolkit.rs"));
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
    /// A cubin, or PTX with its closing NUL, deflated.
    pub compressed: &'static [u8],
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
    pub shared_bytes: u32,
    pub blocks_per_sm: u32,
    /// Blocks to a cluster, whose tiles lie one below the other.
    pub cluster: u32,
    /// 1 if it waits for earlier launches by itself, and so may overlap them.
    pub starts_early: u32,
    /// The box in which TMA stores C, if it has one of its own.
    pub box_m: u32,
    pub box_n: u32,
}

pub struct Entry {
    pub name: &'static str,
    /// Unknown for PTX, until a driver has compiled it.
    #[cfg_attr(not(feature = "lab"), allow(dead_code))]
    pub resources: Option<Resources>,
    /// Runs the same source on the emulator, given the `Launch` of `kernels/emulator/launch.h`.
    #[cfg(feature = "emulator")]
    pub emulated: unsafe extern "C" fn(launch: *const std::ffi::c_void),
}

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
    pub fn is_portable(&self) -> bool {
        self.images.iter().any(|image| matches!(image.target, Target::Ptx(_)))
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
        all.fold(Self::default(), |most, own| Self {
            registers: most.registers.max(own.registers),
            stack_bytes: most.stack_bytes.max(own.stack_bytes),
            spill_bytes: most.spill_bytes.max(own.spill_bytes),
        })
    }
}

impl Geometry {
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
mod tests {
    use super::*;

    #[test]
    fn no_kernel_spills_or_uses_local_memory() {
        let mut assembled = 0;
        let mut offenders = Vec::new();
        for image in compiled::ALL.iter().flat_map(|module| module.images) {
            for entry in image.entries {
                let Some(resources) = entry.resources else { continue };
                assembled += 1;
                assert!(resources.registers > 0, "{}", entry.name);
                if resources.stack_bytes + resources.spill_bytes > 0 {
                    offenders.push((entry.name, image.target, resources.stack_bytes));
                }
            }
        }
        assert!(assembled >= compiled::ALL.len());
        assert_eq!(offenders, []);
    }

    #[test]
    fn portable_kernels_fit_99_kb_of_shared_memory() {
        for module in compiled::ALL.iter().filter(|module| module.is_portable()) {
            for image in module.images.iter().filter(|own| own.target != Target::MachineCode(90)) {
                assert!(image.geometry.shared_bytes <= 99 * 1024, "{}", module.file);
            }
        }
    }

    /// The kernels' index arithmetic relies on it to stay within an int up to the largest size.
    /// A tile kernel with other sides is kept from the longest.
    #[test]
    fn tile_sides_are_powers_of_two() {
        for (module, image) in
            compiled::ALL.iter().flat_map(|&own| own.images.iter().map(move |image| (own, image)))
        {
            let Geometry { tile_m, tile_n, tile_k, .. } = image.geometry;
            let is_exempt =
                crate::catalog::tile_kernels().any(|own| own.module.file == module.file);
            let sides = if is_exempt { [tile_k; 3] } else { [tile_m, tile_n, tile_k] };
            assert!(sides.iter().all(|side| side.is_power_of_two()), "{}", image.entries[0].name);
        }
    }
}
