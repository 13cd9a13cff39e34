//! A case's matrix on several devices.

use super::stored::TestMatrix;
use crate::engine::Shards;
use crate::lab::case::Case;
use crate::lab::device::{DeviceId, HostArray, Kernel, LabDevice, Setup};
use crate::lab::{LabError, Result};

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
    Ok(Some(Shards::scatter(engines.iter().map(|one| &**one), elements, sides, level2.block)?))
}

/// Where in its memory A first differs from what the devices now hold.
pub fn first_change(shards: &Shards, a: &TestMatrix) -> Result<Option<usize>> {
    let mut now = HostArray::zeros(a.memory.dtype, a.byte_range().len() / a.memory.size())?;
    shards.gather(&mut now.bytes)?;
    Ok(a.first_change(a.extent.offset, &now.bytes))
}
