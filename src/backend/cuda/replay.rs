//! Starts a plan that keeps coming back, with the same addresses, as one graph. That costs the host
//! little more than one launch.
//!
//! The graph is put together node by node. A capture would make it an error for any other thread to
//! wait for the device meanwhile.

use std::collections::HashMap;
use std::ptr::{self, null, null_mut};
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use cudarc::driver::sys::{self, CUgraph, CUgraphExec, CUgraphNode, CUresult};
use cudarc::driver::{CudaContext, CudaStream, DriverError};

use super::loader::{Functions, Handle};
use crate::Result;
use crate::backend::{Backend, Launch, Region, Step};
use crate::lock::lock;

/// Fewer are launched as soon one by one.
const LEAST_STEPS: usize = 3;
/// Building a graph takes as long as some dozens of launches, so a plan must first show that it recurs.
const RUNS_BEFORE: u32 = 2;
/// Of all the plans that are remembered. Then all are forgotten, which bounds their memory on both sides.
const MOST_STEPS: usize = 8192;

/// Of one context.
#[derive(Default)]
pub struct Replays(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// By the stream, since the runs of a graph wait for each other, and a digest of the addresses.
    plans: HashMap<(usize, u64), State>,
    steps: usize,
}

enum State {
    /// So many times.
    Seen(u32),
    Built(Arc<Graph>),
    /// The driver would not build it.
    Refused,
}

pub struct Graph {
    steps: Vec<Step>,
    executable: Handle<CUgraphExec>,
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: it is its own. The driver frees it when its last run has ended.
        unsafe { sys::cuGraphExecDestroy(self.executable.0) };
    }
}

impl Replays {
    /// Says whether it has started them.
    ///
    /// # Safety
    /// As for [`Backend::run`], and `build` must give the graph of these steps.
    pub unsafe fn start(
        &self,
        stream: &CudaStream,
        steps: &[Step],
        regions: &[Region],
        build: impl FnOnce() -> Result<Graph>,
    ) -> Result<bool> {
        let is_worth_it = (LEAST_STEPS..MOST_STEPS / 8).contains(&steps.len());
        if !is_worth_it || stream.capture_status()? != CU_STREAM_CAPTURE_STATUS_NONE {
            return Ok(false);
        }
        let places = regions.iter().flat_map(|region| {
            let lines = region.footprint.lines;
            [lines.start, lines.count, lines.length, region.pointers.unwrap_or(0)]
        });
        let digest = places
            .fold(0, |all: u64, word| (all.rotate_left(17) ^ word).wrapping_mul(0x1_0000_01b3));
        let Some(graph) = lock(&self.0).graph((stream.cu_stream().addr(), digest), steps, build)
        else {
            return Ok(false);
        };
        // SAFETY: its nodes are these very steps, which the caller vouches for.
        unsafe { sys::cuGraphLaunch(graph.executable.0, stream.cu_stream()) }.result()?;
        Ok(true)
    }
}

impl Known {
    fn graph(
        &mut self,
        key: (usize, u64),
        steps: &[Step],
        build: impl FnOnce() -> Result<Graph>,
    ) -> Option<Arc<Graph>> {
        if self.steps > MOST_STEPS {
            *self = Self::default();
        }
        let state = self.plans.entry(key).or_insert_with(|| {
            self.steps += steps.len();
            State::Seen(0)
        });
        match state {
            State::Seen(runs @ ..RUNS_BEFORE) => *runs += 1,
            State::Seen(_) => {
                *state = build().map_or(State::Refused, |new| State::Built(new.into()))
            }
            State::Built(_) | State::Refused => {}
        }
        match state {
            // Others may have the same addresses, and another alpha.
            State::Built(graph) if graph.steps == steps => Some(graph.clone()),
            _ => None,
        }
    }
}

/// A chain, with the overlaps that the launches would have in a stream. The context must be current.
pub fn graph(
    steps: &[Step],
    backend: &dyn Backend,
    functions: &Functions,
    context: &CudaContext,
) -> Result<Graph> {
    let (mut graph, mut executable, mut last) = (null_mut(), null_mut(), None);
    // SAFETY: the graph is live until it is destroyed here, and each pointer is to a live variable.
    unsafe {
        sys::cuGraphCreate(&mut graph, 0).result()?;
        let chained = steps.iter().try_for_each(|step| -> Result<()> {
            let (node, uses_pdl) = match step {
                &Step::Zero { address, bytes } => (add_zero(graph, address, bytes, context)?, None),
                Step::Launch(launch) => (
                    add_launch(graph, launch, backend, functions)?,
                    Some(launch.image.geometry.uses_pdl),
                ),
            };
            if let Some((before, was_kernel)) = last.replace((node, uses_pdl.is_some())) {
                add_edge(graph, [before, node], was_kernel && uses_pdl == Some(1))?;
            }
            Ok(())
        });
        let built = chained.and_then(|()| {
            Ok(sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result()?)
        });
        sys::cuGraphDestroy(graph);
        built.map(|()| Graph { steps: steps.to_vec(), executable: Handle(executable) })
    }
}

/// # Safety
/// The graph must be live.
unsafe fn add_zero(
    graph: CUgraph,
    dst: u64,
    bytes: u64,
    context: &CudaContext,
) -> Result<CUgraphNode> {
    let (mut node, width) = (null_mut(), bytes as usize);
    let params =
        sys::CUDA_MEMSET_NODE_PARAMS { dst, pitch: 0, value: 0, elementSize: 1, width, height: 1 };
    // SAFETY: the caller vouches for the graph.
    unsafe { sys::cuGraphAddMemsetNode(&mut node, graph, null(), 0, &params, context.cu_ctx()) }
        .result()?;
    Ok(node)
}

/// # Safety
/// The graph must be live.
unsafe fn add_launch(
    graph: CUgraph,
    &Launch { image, entry, grid, ref arguments }: &Launch,
    backend: &dyn Backend,
    functions: &Functions,
) -> Result<CUgraphNode> {
    let (mut node, geometry) = (null_mut(), image.geometry);
    // SAFETY: zeros make valid parameters and attributes, the node copies the kernel's own arguments,
    // and the caller vouches for the graph.
    unsafe {
        let mut params: sys::CUDA_KERNEL_NODE_PARAMS = std::mem::zeroed();
        (params.func, params.sharedMemBytes) =
            (functions.get(image, entry.name)?, geometry.shared_bytes);
        [params.gridDimX, params.gridDimY, params.gridDimZ] = grid;
        [params.blockDimX, params.blockDimY, params.blockDimZ] = geometry.block;
        backend.with_arguments(arguments, &mut |pointers| {
            params.kernelParams = pointers.as_mut_ptr();
            Ok(sys::cuGraphAddKernelNode_v2(&mut node, graph, null(), 0, &params).result()?)
        })?;
        if geometry.cluster > 1 {
            let mut value: sys::CUlaunchAttributeValue = std::mem::zeroed();
            (value.clusterDim.x, value.clusterDim.y, value.clusterDim.z) = (geometry.cluster, 1, 1);
            let attribute = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            sys::cuGraphKernelNodeSetAttribute(node, attribute, &value).result()?;
        }
    }
    Ok(node)
}

/// Edges with data came with CUDA 12.3, and this crate must compile against cudarc's bindings of 12.0.
///
/// # Safety
/// The nodes must be those of the graph.
unsafe fn add_edge(
    graph: CUgraph,
    [from, to]: [CUgraphNode; 2],
    is_programmatic: bool,
) -> Result<()> {
    type Add =
        unsafe extern "C" fn(CUgraph, &CUgraphNode, &CUgraphNode, &[u8; 8], usize) -> CUresult;
    const RELEASE: i32 = 12030;
    // `CUgraphEdgeData`: the port that it leaves, the one that it enters, and its type.
    let data = [is_programmatic.into(), 0, is_programmatic.into(), 0, 0, 0, 0, 0];
    let (mut add, name) = (None::<Add>, c"cuGraphAddDependencies".as_ptr());
    // SAFETY: that is its signature from this release on, and the caller vouches for the nodes.
    unsafe {
        sys::cuGetProcAddress_v2(name, ptr::from_mut(&mut add).cast(), RELEASE, 0, null_mut())
            .result()?;
        let add = add.ok_or(DriverError(CUresult::CUDA_ERROR_NOT_FOUND))?;
        Ok(add(graph, &from, &to, &data, 1).result()?)
    }
}
