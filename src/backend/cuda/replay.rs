//! Starts a plan of several launches as one graph. Giving a graph's nodes new arguments and starting it
//! costs the host about as much as one launch.
//!
//! The graph is put together node by node. A capture would make it an error for any other thread to
//! wait for the device meanwhile.

use std::ptr::{self, null, null_mut};
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use cudarc::driver::sys::{self, CUgraph, CUgraphExec, CUgraphNode, CUresult};
use cudarc::driver::{CudaStream, DriverError};

use super::loader::{Functions, Handle};
use super::stream_key::{StreamKey, stream_key};
use crate::Result;
use crate::backend::{Arguments, Backend, Launch, Step, launches};
use crate::lock::lock;

/// Fewer are launched as soon one by one.
const LEAST_STEPS: usize = 3;
/// In all the graphs together. A node takes some 24 KiB of the GPU's memory, so any further plan is
/// launched one by one.
const MOST_NODES: usize = 512;

/// Of one context: a graph for each sequence of kernels on each stream, since a graph's runs wait for
/// each other.
#[derive(Default)]
pub struct Replays(Mutex<Vec<Arc<Replay>>>);

struct Replay {
    stream: StreamKey,
    kernels: Vec<[usize; 2]>,
    /// None if the driver would not build it.
    graph: Option<Mutex<Graph>>,
}

/// It lasts as long as its context.
struct Graph {
    executable: Handle<CUgraphExec>,
    nodes: Vec<Node>,
}

struct Node {
    handle: Handle<CUgraphNode>,
    /// What it holds now.
    grid: [u32; 3],
    arguments: Arguments,
}

/// What turns a launch into a node's parameters. Its context must be current.
pub struct Encoder<'a> {
    pub backend: &'a dyn Backend,
    pub functions: &'a Functions,
}

impl Replays {
    /// Says whether it has started them.
    ///
    /// # Safety
    /// As for [`Backend::run`].
    pub unsafe fn start(
        &self,
        stream: &CudaStream,
        steps: &[Step],
        encoder: Encoder,
    ) -> Result<bool> {
        if steps.len() < LEAST_STEPS || stream.capture_status()? != CU_STREAM_CAPTURE_STATUS_NONE {
            return Ok(false);
        }
        let replay = self.of(stream, steps, &encoder);
        let Some(graph) = replay.as_ref().and_then(|replay| replay.graph.as_ref()) else {
            return Ok(false);
        };
        let Graph { executable, nodes } = &mut *lock(graph);
        for (node, launch) in nodes.iter_mut().zip(launches(steps)) {
            if node.grid == launch.grid && node.arguments == launch.arguments {
                continue;
            }
            // SAFETY: the node is of this graph and this kernel. Runs that have been started keep their arguments.
            let update = |params: &_| unsafe {
                sys::cuGraphExecKernelNodeSetParams_v2(executable.0, node.handle.0, params)
            };
            if encoder.with_params(launch, update).is_err() {
                return Ok(false);
            }
            (node.grid, node.arguments) = (launch.grid, launch.arguments);
        }
        // SAFETY: its nodes are now these very steps, which the caller vouches for.
        unsafe { sys::cuGraphLaunch(executable.0, stream.cu_stream()) }.result()?;
        Ok(true)
    }

    fn of(&self, stream: &CudaStream, steps: &[Step], encoder: &Encoder) -> Option<Arc<Replay>> {
        let (stream, mut all) = (stream_key(stream.cu_stream()), lock(&self.0));
        let is_it = |known: &&Arc<Replay>| {
            known.stream == stream && known.kernels.iter().copied().eq(steps.iter().map(kernel))
        };
        if let Some(known) = all.iter().find(is_it) {
            return Some(known.clone());
        }
        let nodes = all.iter().map(|known| known.kernels.len()).sum::<usize>() + steps.len();
        if nodes > MOST_NODES || launches(steps).count() < steps.len() {
            return None;
        }
        let (kernels, graph) =
            (steps.iter().map(kernel).collect(), Graph::new(steps, encoder).ok().map(Mutex::new));
        all.push(Arc::new(Replay { stream, kernels, graph }));
        all.last().cloned()
    }
}

/// The addresses of its image and its entry point.
fn kernel(step: &Step) -> [usize; 2] {
    match step {
        Step::Launch(launch) => {
            [ptr::from_ref(launch.image).addr(), ptr::from_ref(launch.entry).addr()]
        }
        Step::Zero { .. } => [0; 2],
    }
}

impl Graph {
    /// A chain of the launches, with the overlaps that they would have in a stream.
    fn new(steps: &[Step], encoder: &Encoder) -> Result<Self> {
        let (mut graph, mut executable, mut nodes) = (null_mut(), null_mut(), Vec::<Node>::new());
        // SAFETY: the graph is live until it is destroyed here, and each pointer is to a live variable.
        // Zeros make a valid attribute.
        unsafe {
            sys::cuGraphCreate(&mut graph, 0).result()?;
            let chained = launches(steps).try_for_each(|launch| {
                let (mut node, geometry) = (null_mut(), launch.image.geometry);
                encoder.with_params(launch, |params| {
                    sys::cuGraphAddKernelNode_v2(&mut node, graph, null(), 0, params)
                })?;
                if geometry.cluster > 1 {
                    let mut value: sys::CUlaunchAttributeValue = std::mem::zeroed();
                    (value.clusterDim.x, value.clusterDim.y, value.clusterDim.z) =
                        (geometry.cluster, 1, 1);
                    let attribute = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
                    sys::cuGraphKernelNodeSetAttribute(node, attribute, &value).result()?;
                }
                if let Some(before) = nodes.last() {
                    add_edge(graph, [before.handle.0, node], geometry.uses_pdl == 1)?;
                }
                nodes.push(Node {
                    handle: Handle(node),
                    grid: launch.grid,
                    arguments: launch.arguments,
                });
                Ok(())
            });
            let built = chained.and_then(|()| {
                Ok(sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result()?)
            });
            // Otherwise it stays, since an update names a node of it.
            if built.is_err() {
                sys::cuGraphDestroy(graph);
            }
            built.map(|()| Self { executable: Handle(executable), nodes })
        }
    }
}

impl Encoder<'_> {
    fn with_params(
        &self,
        &Launch { image, entry, grid, ref arguments }: &Launch,
        mut call: impl FnMut(&sys::CUDA_KERNEL_NODE_PARAMS) -> CUresult,
    ) -> Result<()> {
        // SAFETY: zeros make valid parameters.
        let mut params: sys::CUDA_KERNEL_NODE_PARAMS = unsafe { std::mem::zeroed() };
        params.func = self.functions.get(image, entry)?;
        params.sharedMemBytes = image.geometry.shared_bytes;
        [params.gridDimX, params.gridDimY, params.gridDimZ] = grid;
        [params.blockDimX, params.blockDimY, params.blockDimZ] = image.geometry.block;
        self.backend.with_arguments(arguments, &mut |pointers| {
            params.kernelParams = pointers.as_mut_ptr();
            Ok(call(&params).result()?)
        })
    }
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
