//! Fits the arrays together, and multiplies them.

use std::path::Path;

use super::npy::{self, Array, NAME_A_TYPE, shape_text};
use super::operand::{MatrixStack, upload_as};
use crate::engine::CallOptions;
use crate::lab::case::{Case, Dtype, Layout, Routine, Shape, TypePair};
use crate::lab::destination::Destination;
use crate::lab::device::{DeviceArray, HostArray, Kernel, LabDevice};
use crate::lab::{LabError, Result, output, results};
use crate::matrix::{AnyMut, AnyRef, Extent, broadcast_len};
use crate::plan::Request;
use crate::{Op, Precision};

/// A product whose files, by their headers, fit together.
pub struct Matmul {
    a: MatrixStack,
    b: MatrixStack,
    c: Option<Array>,
    types: TypePair,
    batch: usize,
    /// Of the result, without the sides that a vector or a lone matrix lacks.
    shape: Vec<usize>,
}

/// As a kernel gets it, unless that is an infinity, or a zero that would skip an operand.
fn scalar(name: &str, value: f64, types: TypePair) -> Result<f64> {
    let rounded = types.scalar(value);
    if rounded.is_infinite() || (rounded == 0.0) != (value == 0.0) {
        return Err(LabError::Input(format!(
            "--{name} {value:e} is outside the range of f32, which scales a product of {}",
            types.input
        )));
    }
    Ok(rounded)
}

/// Where A has one row or B one column. GEMM has no complex types.
fn complex_request<'i, 'o>(
    (alpha, a, b, beta): (f64, AnyRef<'i>, AnyRef<'i>, f64),
    c: &'o mut DeviceArray,
) -> Result<Request<AnyRef<'i>, AnyMut<'o>>> {
    let (op, matrix, column) = match b.extent.cols {
        1 => (Op::Plain, a, b),
        _ => (Op::Transposed, b, AnyRef { extent: a.extent.transposed(), ..a }),
    };
    let y = c.view_mut(Extent::column(a.extent.rows * b.extent.cols)?)?;
    Ok(Request {
        routine: Some(Routine::Gemv(op)),
        ..Request::gemm(alpha, matrix, column, beta, y)
    })
}

impl Matmul {
    /// Nothing is rounded on its way in, unless a `dtype` is named.
    pub fn open(
        a: &Path,
        b: &Path,
        c: Option<&Path>,
        [dtype, out_dtype]: [Option<Dtype>; 2],
    ) -> Result<Self> {
        let (a, b) = (MatrixStack::open(a, true, dtype)?, MatrixStack::open(b, false, dtype)?);
        let types =
            TypePair::new(dtype.unwrap_or(a.array.dtype), out_dtype).map_err(LabError::Input)?;
        let agrees = |array: &Array, wanted: Dtype, what: &str, fix: &str| {
            if dtype.is_some() || array.dtype == wanted {
                return Ok(());
            }
            let (path, actual) = (array.path.display(), array.dtype);
            Err(LabError::Input(format!("{path} is {actual}, but {what} is {wanted}. {fix}")))
        };
        agrees(&b.array, types.input, &a.array.path.to_string_lossy(), NAME_A_TYPE)?;

        let misfit =
            |why: String| LabError::Input(format!("{} and {}: {why}", a.named(), b.named()));
        if a.cols != b.rows {
            return Err(misfit(format!("the inner sizes, {} and {}, differ", a.cols, b.rows)));
        }
        let batch = broadcast_len(a.count, b.count).ok_or_else(|| {
            misfit(format!("batches of {} and {} do not broadcast", a.count, b.count))
        })?;
        if types.input.is_complex() && (batch != 1 || a.cols == 0 || (a.rows != 1 && b.cols != 1)) {
            return Err(misfit(format!(
                "{} is only for one matrix and a vector that is not empty",
                types.input
            )));
        }
        let (a_dimensions, b_dimensions) = (a.array.shape.len(), b.array.shape.len());
        let sides = [
            (a_dimensions.max(b_dimensions) == 3, batch),
            (a_dimensions > 1, a.rows),
            (b_dimensions > 1, b.cols),
        ];
        let shape: Vec<_> =
            sides.into_iter().filter_map(|(kept, side)| kept.then_some(side)).collect();

        let c = c.map(|path| Array::open(path, dtype)).transpose()?;
        // Every 16-bit value is an f32, and every f32 an f64.
        if let Some(c) = c.as_ref().filter(|c| c.dtype.bytes() >= types.output.bytes()) {
            let fix = match c.dtype {
                Dtype::F64 | Dtype::C32 | Dtype::C64 => NAME_A_TYPE,
                Dtype::F32 | Dtype::F16 | Dtype::Bf16 => {
                    "--out-dtype f32 keeps its values, and --dtype rounds them"
                }
            };
            agrees(c, types.output, "the result", fix)?;
        }
        // The product of two vectors has no dimensions, and a C0 for it may have one of length 1.
        if let Some(c) =
            c.as_ref().filter(|c| c.shape != shape && !(shape.is_empty() && c.shape == [1]))
        {
            let [path, actual] = [c.path.display().to_string(), shape_text(&c.shape)];
            let why = format!("the product has shape {}", shape_text(&shape));
            return Err(LabError::Input(format!("{path} has shape {actual}, but {why}")));
        }
        Ok(Self { a, b, c, types, batch, shape })
    }

    /// Writes `alpha * A @ B + beta * C0`, and returns a line that says what was done.
    pub fn run(
        self,
        device: &LabDevice,
        kernel: Kernel,
        alpha: f64,
        beta: f64,
        out: &Destination,
    ) -> Result<String> {
        let Self { a, b, c, types, batch, shape } = self;
        let convert = |refusal| LabError::Input(format!("{refusal}. --dtype converts the arrays"));
        if !matches!(kernel, Kernel::Auto(Precision::Ieee)) {
            kernel.require_dtype(types.input).map_err(convert)?;
        }
        let (alpha, beta) = (scalar("alpha", alpha, types)?, scalar("beta", beta, types)?);
        let (engine, m, n) = (device.engine(kernel)?, a.rows, b.cols);
        let len = batch.saturating_mul(m * n);
        let elements = a.elements() + b.elements() + len as f64;
        let case =
            Case { alpha, batch, ..Case::plain(Shape::new(m, n, a.cols), Layout::NN, types, 0) };
        device.check_emulator_limit(kernel, &case, elements)?;

        let progress = output::spinner("reading");
        let ((a, a_extent), (b, b_extent)) =
            (a.upload(device, types.input)?, b.upload(device, types.input)?);
        let mut c = match c {
            Some(c) => upload_as(device, types.output, c, Array::read_in_c_order)?,
            None => DeviceArray::zeros(device, types.output, len)?,
        };

        progress.set_message(format!("multiplying on {}", device.name));
        let (a, b) = (a.view(a_extent)?, b.view(b_extent)?);
        let request = if types.input.is_complex() {
            complex_request((alpha, a, b, beta), &mut c)?
        } else {
            let all = c.view_mut(Extent::new(m, n, n, 1)?.batched(batch, m * n)?)?;
            Request::gemm(alpha, a, b, beta, all)
        };
        let route = engine.observe(request, CallOptions::default(), true)?;
        let mut result = HostArray::zeros(types.output, len)?;
        c.download(0, &mut result.bytes)?;

        let saved = npy::write(out, &shape, (types.output, &result))?;
        let (path, shape) = (out.path().display(), shape_text(&shape));
        // Each product of a batch overwrites the guard of the one before.
        let whose = if batch > 1 { "the last product: " } else { "" };
        let taken =
            route.path_name().map(|name| results::describe_path(name, route.patches.into()));
        Ok(format!(
            "wrote {path}: {saved} {shape}, by {} in {types} at precision {}{} on {}",
            route.rung.name(),
            route.rung.precision(),
            taken.map(|name| format!(" ({whose}{name})")).unwrap_or_default(),
            device.name
        ))
    }
}
