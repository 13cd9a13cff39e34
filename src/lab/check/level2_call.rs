//! Makes a case's GEMV, SYMV or HEMV call, on one device or spread over several.

use super::stored::TestMatrix;
use crate::engine::{MatVecArgs, Shards};
use crate::lab::case::{Case, Level2, Routine};
use crate::lab::device::{
    DeviceArray, DeviceId, HostArray, Kernel, KernelEngine, LabDevice, Setup,
};
use crate::lab::{LabError, Result};
use crate::matrix::{Extent, Strided};
use crate::{Rung, Workspace};

/// A, distributed over the case's devices if it names any. The first must be `device`.
pub fn scatter(device: &LabDevice, case: &Case, a: &TestMatrix) -> Result<Option<Shards>> {
    let Some((indices, level2)) = case.devices().zip(case.level2) else { return Ok(None) };
    let open = |(place, &index): (usize, &usize)| match device.setup.choice {
        DeviceId::Gpu(root) if place == 0 && index != root => Err(LabError::Input(format!(
            "the first of the devices holds x and y, and so must be that of --device, {root}"
        ))),
        DeviceId::Gpu(_) if place > 0 => {
            LabDevice::open(Setup { choice: DeviceId::Gpu(index), ..device.setup })?
                .engine(Kernel::AUTO)
        }
        _ => device.engine(Kernel::AUTO),
    };
    let engines = indices.iter().enumerate().map(open).collect::<Result<Vec<_>>>()?;
    let sides = level2.routine.lengths(case.shape.m, case.shape.k);
    let elements = (&a.memory.bytes[a.byte_range()], case.types.input);
    Ok(Some(Shards::scatter(
        engines.iter().map(|engine| &**engine),
        elements,
        sides,
        level2.block,
    )?))
}

/// Where in its memory A first differs from what the devices now hold.
pub fn first_change(shards: &Shards, a: &TestMatrix) -> Result<Option<usize>> {
    let mut now = HostArray::zeros(a.memory.dtype, a.byte_range().len() / a.memory.size())?;
    shards.gather(&mut now.bytes)?;
    Ok(a.first_change(a.extent.offset, &now.bytes))
}

/// Makes the call on these buffers, or with `shards` in place of the first.
pub fn call(
    engine: &KernelEngine,
    (case, Level2 { routine, increments, .. }): (&Case, Level2),
    ([a, x, y], extents): (&mut [DeviceArray; 3], [Extent; 3]),
    shards: Option<&Shards>,
    workspace: Option<Workspace>,
) -> crate::Result<&'static Rung> {
    let [alpha, beta] = case.complex_scalars();
    let x = Strided { column: x.view(extents[1])?, is_backwards: increments[0] < 0 };
    let y = Strided { column: y.view_mut(extents[2])?, is_backwards: increments[1] < 0 };
    let args = MatVecArgs { routine, alpha, x, beta, y };
    match shards {
        Some(shards) => shards.multiply(engine.rung, args),
        None => {
            let request = args.with(a.view(before_op(routine, extents[0]))?);
            Ok(engine.observe(request, workspace.into(), false)?.rung)
        }
    }
}

/// Of A itself, from that of op(A).
pub fn before_op(routine: Routine, extent: Extent) -> Extent {
    if routine.transposes() { extent.transposed() } else { extent }
}
