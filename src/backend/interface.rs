//! What every backend can do.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::CudaStream;

use super::{Arguments, Launch, Region, Step, TensorMap, TensorMaps};
use crate::Result;
use crate::module::{Entry, Image};

/// An address, and the backend whose memory is there.
pub type Location<'a> = (&'a dyn Backend, u64);

pub trait Backend: Send + Sync {
    /// None if the work is done on the host, before a call returns.
    fn stream(&self) -> Option<&CudaStream>;

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Allocation + '_>>;

    /// Memory for as long as it is held, which is then freed in stream order.
    fn keep(&self, bytes: u64) -> Result<Box<dyn Allocation + Send + Sync>>;

    /// Returns when the copy is done.
    ///
    /// # Safety
    /// The bytes from `address` on must be this backend's memory.
    unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()>;

    /// # Safety
    /// As for [`upload`](Self::upload).
    unsafe fn download(&self, bytes: &mut [u8], address: u64) -> Result<()>;

    /// Starts a copy between the memories of two backends of this kind.
    ///
    /// # Safety
    /// The bytes must be theirs until the copy is done. A GPU's context must be current.
    unsafe fn copy(&self, to: Location, from: Location, bytes: u64) -> Result<()>;

    /// Has later work wait for what `other` has started so far. It makes its own context current.
    fn wait_for(&self, other: &dyn Backend) -> Result<()> {
        let Some((stream, other)) = self.stream().zip(other.stream()) else { return Ok(()) };
        let joined = stream.join(other);
        // That ends by dropping an event of `other`, which makes the context of that current.
        stream.context().bind_to_thread()?;
        Ok(joined?)
    }

    fn encode(&self, map: &TensorMap) -> Result<EncodedMap>;

    /// Does ahead of its launch all that loading a kernel can fail at.
    fn load(&self, _: &'static Image, _: &'static Entry) -> Result<()> {
        Ok(())
    }

    fn load_all(&self, steps: &[Step]) -> Result<()> {
        steps.iter().try_for_each(|step| match step {
            Step::Launch(launch) => self.load(launch.image, launch.entry),
            Step::Zero { .. } => Ok(()),
        })
    }

    /// As `TensorMaps` in `kernels/common/hopper.cuh`.
    fn encode_all(&self, TensorMaps { a, b, c }: &TensorMaps) -> Result<[EncodedMap; 3]> {
        Ok([self.encode(a)?, self.encode(b)?, self.encode_if(*c)?])
    }

    /// A kernel takes zeros in the place of a map that it will not use.
    fn encode_if(&self, map: Option<TensorMap>) -> Result<EncodedMap> {
        map.map_or(Ok(EncodedMap([0; 16])), |map| self.encode(&map))
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    unsafe fn zero(&self, address: u64, bytes: u64) -> Result<()>;

    /// # Safety
    /// `arguments` must be those that the entry point takes, and the grid's blocks must keep within
    /// `regions`, which must be this backend's memory until they have run. A GPU's context must be
    /// current.
    unsafe fn launch(
        &self,
        image: &'static Image,
        entry: &'static Entry,
        grid: [u32; 3],
        arguments: &mut [*mut c_void],
        regions: &[Region],
    ) -> Result<()>;

    /// Starts the steps in order.
    ///
    /// # Safety
    /// They must keep within `regions`, which must be this backend's memory until they have run.
    /// A GPU's context must be current.
    unsafe fn run(&self, steps: &[Step], regions: &[Region]) -> Result<()> {
        // SAFETY: the caller has met those conditions.
        if unsafe { self.replay(steps) }? {
            return Ok(());
        }
        // An earlier step may write the output, which a failure must leave as it was.
        self.load_all(steps.get(1..).unwrap_or_default())?;
        for step in steps {
            match *step {
                // SAFETY: the bytes lie within the workspace, which the caller vouches for.
                Step::Zero { address, bytes } => unsafe { self.zero(address, bytes) }?,
                Step::Launch(Launch { image, entry, grid, ref arguments }) => {
                    // SAFETY: the planner pairs each entry point with its own arguments and grid,
                    // and the caller vouches for the addresses.
                    self.with_arguments(arguments, &mut |pointers| unsafe {
                        self.launch(image, entry, grid, pointers, regions)
                    })?;
                }
            }
        }
        Ok(())
    }

    /// Starts the steps as a whole if it has a way to, and says whether it did.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn replay(&self, _: &[Step]) -> Result<bool> {
        Ok(false)
    }

    /// Calls `launch` with the arguments in the form that a kernel takes.
    fn with_arguments(
        &self,
        arguments: &Arguments,
        launch: &mut dyn FnMut(&mut [*mut c_void]) -> Result<()>,
    ) -> Result<()> {
        let (inputs, output, all, more);
        let pointers: &mut [_] = match arguments {
            Arguments::Scalars(words) => &mut words.each_ref().map(argument),
            Arguments::Sgemm(params) => &mut [argument(params)],
            Arguments::Hgemm(params) => &mut [argument(params)],
            Arguments::Split(params) => &mut [argument(params)],
            Arguments::SplitPlain(params, split) => &mut [argument(params), argument(split)],
            Arguments::Modular(params) => &mut [argument(params)],
            Arguments::ModularRebuild(params, modular) => {
                &mut [argument(params), argument(modular)]
            }
            Arguments::ModularTiles(params, maps, modular) => {
                all = self.encode_all(maps)?;
                &mut [argument(params), argument(&all), argument(modular)]
            }
            Arguments::PackComplex(params) => &mut [argument(params)],
            Arguments::Place(params) => &mut [argument(params)],
            Arguments::Pack(params) => &mut [argument(params)],
            Arguments::PackHalf(params) => &mut [argument(params)],
            Arguments::Scale(params) => &mut [argument(params)],
            Arguments::Reduce(params) => &mut [argument(params)],
            Arguments::MatVec(params) => &mut [argument(params)],
            Arguments::SgemmTma(params, [a, b]) => {
                inputs = [self.encode(a)?, self.encode(b)?];
                &mut [argument(params), argument(&inputs[0]), argument(&inputs[1])]
            }
            Arguments::CpAsyncTiles(params, c) => {
                output = self.encode_if(*c)?;
                &mut [argument(params), argument(&output)]
            }
            Arguments::HgemmTma(params, maps) => {
                all = self.encode_all(maps)?;
                &mut [argument(params), argument(&all)]
            }
            Arguments::TmaTiles(params, maps) => {
                all = self.encode_all(maps)?;
                &mut [argument(params), argument(&all)]
            }
            Arguments::MixedTiles(params, [a, b, c]) => {
                all = [self.encode_if(*a)?, self.encode_if(*b)?, self.encode_if(*c)?];
                &mut [argument(params), argument(&all)]
            }
            Arguments::SplitParts(params, maps, split, None) => {
                all = self.encode_all(maps)?;
                &mut [argument(params), argument(&all), argument(split)]
            }
            Arguments::SplitParts(params, fp16, split, Some(tf32)) => {
                (all, more) = (self.encode_all(fp16)?, self.encode_all(tf32)?);
                &mut [argument(params), argument(&all), argument(split), argument(&more)]
            }
        };
        launch(pointers)
    }
}

/// Memory that stays valid for all the work that is started before it is dropped.
pub trait Allocation {
    fn address(&self) -> u64;
}

/// `TensorMap` in `kernels/common/ptx.cuh`.
#[repr(C, align(128))]
pub struct EncodedMap(pub(super) [u64; 16]);

/// A kernel argument in the form that a launch takes. It is only read through.
pub fn argument<T>(value: &T) -> *mut c_void {
    ptr::from_ref(value).cast_mut().cast()
}
