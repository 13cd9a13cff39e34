//! `gemm_ladder._native`: multiplies tensors that come as DLPack capsules. The Python side makes
//! the outputs and finds the streams. `gemm_ladder/_native.pyi` holds the types.

mod batches;
mod dlpack;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use batches::Batches;
use dlpack::{Place, View};
use gemm_ladder::foreign::{Device, Queue};
use gemm_ladder::{Error, Precision};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

static DEVICES: Mutex<BTreeMap<Place, Arc<Device>>> = Mutex::new(BTreeMap::new());

fn device(place: Place) -> gemm_ladder::Result<Arc<Device>> {
    // The map is whole between any two statements, so a panic elsewhere does it no harm.
    Ok(match DEVICES.lock().unwrap_or_else(PoisonError::into_inner).entry(place) {
        Entry::Occupied(known) => known.get().clone(),
        Entry::Vacant(new) => new.insert(Arc::new(place.open()?)).clone(),
    })
}

fn exception(error: Error) -> PyErr {
    match error {
        Error::InvalidArgument { argument, reason, .. } => {
            let argument = if argument == "c" { "out" } else { argument };
            PyValueError::new_err(format!("invalid argument `{argument}`: {reason}"))
        }
        Error::UnknownRung { .. } => PyValueError::new_err(error.to_string()),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

fn precision_named(name: &str) -> PyResult<Precision> {
    let all = [Precision::Ieee, Precision::Split, Precision::Tf32];
    all.into_iter().find(|own| own.to_string() == name).ok_or_else(|| {
        let names = all.map(|own| own.to_string()).join(", ");
        PyValueError::new_err(format!("there is no precision `{name}`; the precisions are {names}"))
    })
}

#[pyfunction]
fn check_precision(name: &str) -> PyResult<()> {
    precision_named(name).map(drop)
}

/// `out = a @ b` on `stream`, which is one of their device. `scratch` gives so many bytes of that
/// device as a capsule, which may be reused in stream order once it is dropped.
#[pyfunction]
fn matmul(
    a: &View,
    b: &View,
    out: &View,
    stream: usize,
    precision: Option<&str>,
    rung: Option<&str>,
    scratch: &Bound<'_, PyAny>,
) -> PyResult<()> {
    let (py, precision) = (scratch.py(), precision.map(precision_named).transpose()?);
    let (a, b, out) = (&a.tensor, &b.tensor, &out.tensor);
    for (name, own, fits) in
        [("b", b, b.dtype == a.dtype), ("out", out, out.dtype.holds_product_of(a.dtype))]
    {
        if own.place != a.place {
            let words = format!("{name} is on {}, but a is on {}", own.place, a.place);
            return Err(PyValueError::new_err(words));
        } else if !fits {
            let words = format!("{name} is {}, but a is {}", own.dtype, a.dtype);
            return Err(PyTypeError::new_err(words));
        }
    }
    let batches = Batches::new(a, b, out).map_err(exception)?;
    let queue = || -> gemm_ladder::Result<Queue> {
        // SAFETY: the stream is the framework's current one on that device.
        unsafe { device(a.place)?.queue(stream as *mut _, precision, rung) }
    };

    // This also refuses a bad product before any has started.
    let most_needed = || {
        let queue = queue()?;
        batches.products().try_fold(0, |most, own| Ok(queue.workspace_bytes(&own?)?.max(most)))
    };
    let bytes = py.detach(most_needed).map_err(exception)?;
    let capsule = (bytes > 0).then(|| scratch.call1((bytes,))).transpose()?;
    let address = capsule.as_ref().map(dlpack::address_of).transpose()?;

    let start = || {
        let (queue, workspace) = (queue()?, address.map(|address| (address, bytes)));
        // SAFETY: the capsules keep the memory alive until the work is on the stream, and the
        // frameworks reuse it only in stream order.
        batches.products().try_for_each(|own| unsafe { queue.start(&own?, workspace) })
    };
    py.detach(start).map_err(exception)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<View>()?;
    module.add_function(wrap_pyfunction!(check_precision, module)?)?;
    module.add_function(wrap_pyfunction!(matmul, module)?)
}
