//! `gemm_ladder._native`: multiplies tensors that come as DLPack capsules. The Python side makes
//! the outputs and finds the streams. `gemm_ladder/_native.pyi` holds the types.

mod dlpack;
mod graph;
mod library;

use std::sync::{Mutex, MutexGuard, PoisonError};

use dlpack::View;
use gemm_ladder::foreign::{
    Batches, CallOptions, Extent, Operand, QueueSettings, Request, WorkspaceSource, invalid,
};
use gemm_ladder::{Activation, Error, Precision};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

/// None for each card's default.
fn budget() -> MutexGuard<'static, Option<usize>> {
    static BUDGET: Mutex<Option<usize>> = Mutex::new(None);
    // It is whole between any two statements, so a panic elsewhere does it no harm.
    BUDGET.lock().unwrap_or_else(PoisonError::into_inner)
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
    all.into_iter().find(|precision| precision.to_string() == name).ok_or_else(|| {
        let names = all.map(|precision| precision.to_string()).join(", ");
        PyValueError::new_err(format!("there is no precision `{name}`; the precisions are {names}"))
    })
}

fn activation_named(name: &str) -> PyResult<Activation> {
    let all = [
        ("relu", Activation::Relu),
        ("gelu", Activation::Gelu),
        ("gelu_tanh", Activation::GeluTanh),
    ];
    all.iter().find(|row| row.0 == name).map(|row| row.1).ok_or_else(|| {
        let names = all.map(|row| row.0).join(", ");
        PyValueError::new_err(format!(
            "there is no activation `{name}`; the activations are {names}"
        ))
    })
}

#[pyfunction]
fn check_precision(name: &str) -> PyResult<()> {
    precision_named(name).map(drop)
}

#[pyfunction]
fn get_budget() -> Option<usize> {
    *budget()
}

#[pyfunction]
fn set_budget(bytes: Option<usize>) {
    *budget() = bytes;
}

/// For a dense m x k matrix times the transpose of a dense n x k one, of the type and on the device of `like`: the seconds that the cost
/// model expects, and those at the card's peaks.
#[pyfunction]
fn expected_seconds(
    like: &View,
    sizes: [usize; 3],
    precision: &str,
    budget: Option<usize>,
) -> PyResult<(f64, f64)> {
    let settings = QueueSettings {
        precision: Some(precision_named(precision)?),
        budget,
        ..QueueSettings::default()
    };
    let [m, n, k] = sizes;
    let expect = || {
        // SAFETY: null is the default stream.
        let queue = unsafe { like.place.device(0)?.queue(std::ptr::null_mut(), settings) }?;
        // Far apart, and nowhere.
        let dense = |slot: u64, rows, cols| {
            let extent = Extent::new(rows, cols, cols, 1)?;
            Ok::<_, Error>(Operand { base: slot << 60, extent, dtype: like.tensor.dtype })
        };
        queue.expect(Request::gemm(
            1.0,
            dense(0, m, k)?,
            dense(1, n, k)?.transposed(),
            0.0,
            dense(2, m, n)?,
        ))
    };
    let expected = expect().map_err(exception)?;
    Ok((expected.seconds, expected.computing.max(expected.moving)))
}

/// If `stream` is capturing a graph, `object` then lives as long as that.
#[pyfunction]
fn keep_for_graph(stream: usize, object: Py<PyAny>) -> PyResult<()> {
    // SAFETY: the stream is the framework's current one.
    unsafe { graph::keep(stream, object) }.map_err(|error| exception(error.into()))
}

/// `out = activation(a @ b + bias)` on `stream`, which is one of their device. The settings are the
/// precision, the rung and the activation. The allocator's first part gives so many bytes of that device
/// as a capsule, which may be reused in stream order once it is dropped. If it raises the second part, a
/// plan that needs less is tried.
#[pyfunction]
fn matmul(
    a: &View,
    b: &View,
    out: &View,
    bias: Option<&View>,
    stream: usize,
    settings: (Option<String>, Option<String>, Option<String>),
    allocator: (Bound<'_, PyAny>, Bound<'_, PyAny>),
) -> PyResult<()> {
    let ((precision, rung, activation), (scratch, no_room)) = (settings, allocator);
    let (py, precision) = (scratch.py(), precision.as_deref().map(precision_named).transpose()?);
    let activation = activation.as_deref().map_or(Ok(Activation::None), activation_named)?;
    let (place, others) = (a.place, [("b", b), ("out", out), ("bias", bias.unwrap_or(a))]);
    if let Some((name, view)) = others.iter().find(|(_, x)| x.place != place) {
        let words = format!("{name} is on {}, but a is on {place}", view.place);
        return Err(PyValueError::new_err(words));
    }
    let (a, b, out, bias) = (&a.tensor, &b.tensor, &out.tensor, bias.map(|view| &view.tensor));
    // Python has a kind of error for types.
    a.dtype.check_product(("b", b.dtype), ("out", out.dtype)).map_err(|error| match error {
        Error::InvalidArgument { argument, reason, .. } => {
            PyTypeError::new_err(reason.replacen("it", argument, 1))
        }
        other => exception(other),
    })?;
    if let Some(bias) = bias.filter(|bias| bias.dtype != out.dtype) {
        let words = format!("bias is {}, but the result is {}", bias.dtype, out.dtype);
        return Err(PyTypeError::new_err(words));
    }
    let batches = Batches::new(a, b, out, bias, activation).map_err(exception)?;
    let settings =
        QueueSettings { precision, rung: rung.as_deref(), budget: *budget(), replays: false };

    let (scratch, no_room) = (scratch.as_unbound(), no_room.as_unbound());
    // The last that `scratch` gave or raised.
    let mut allocated: Option<PyResult<Py<PyAny>>> = None;
    let mut allocate = |bytes: u64| {
        Python::attach(|py| {
            let capsule = allocated.insert(scratch.call1(py, (bytes,)));
            match capsule.as_ref().map(|capsule| dlpack::address_of(capsule.bind(py))) {
                Ok(Ok(address)) => Ok(Some(address)),
                Err(error) if error.is_instance(py, no_room.bind(py)) => Ok(None),
                _ => Err(invalid("workspace", "the framework gave none")),
            }
        })
    };
    let start = || {
        let workspace = WorkspaceSource::Allocator(&mut allocate);
        // SAFETY: the stream is the framework's current one on that device. The capsules keep the
        // memory alive until the work is on it, and the frameworks reuse that only in stream order.
        unsafe {
            let queue = place.device(stream)?.queue(stream as *mut _, settings)?;
            queue.start(batches.requests(), CallOptions { workspace, choice: None })
        }
    };
    match (py.detach(start), allocated) {
        (Ok(_), _) => Ok(()),
        (Err(_), Some(Err(raised))) => Err(raised),
        (Err(error), _) => Err(exception(error)),
    }
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::library::{run, set_folder};
    #[pymodule_export]
    use super::{
        View, check_precision, expected_seconds, get_budget, keep_for_graph, matmul, set_budget,
    };
    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "the name is Python's")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
