//! Fits the arrays together, and multiplies them.

use std::path::Path;

use super::bias::{self, Sides};
use super::npy::{self, Array, NAME_A_TYPE, shape_text};
use super::operand::{MatrixStack, upload_as};
use crate::engine::CallOptions;
use crate::lab::case::{Case, Dtype, Layout, Routine, Shape, TypePair};
use crate::lab::destination::Destination;
use crate::lab::device::{DeviceArray, HostArray, Kernel, LabDevice};
use crate::lab::{LabError, Result, output, results};
use crate::matrix::{AnyMut, AnyRef, Extent, broadcast_len};
use crate::plan::{Epilogue, Request};
use crate::{Activation, Op, Precision};

/// A product whose files, by their headers, fit together.
pub struct Matmul {
    a: MatrixStack,
    b: MatrixStack,
    c: Option<Array>,
    bias: Option<(Array, Extent)>,
    activation: Activation,
    types: TypePair,
    /// The type that the arrays are converted to, if one was named.
    asked: Option<Dtype>,
    sides: Sides,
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

fn require_type(array: &Array, wanted: Dtype, what: &str, fix: &str) -> Result<()> {
    let (path, actual) = (array.path.display(), array.dtype);
    let refuse = || LabError::Input(format!("{path} is {actual}, but {what} is {wanted}. {fix}"));
    (actual == wanted).then_some(()).ok_or_else(refuse)
}

/// C0 or a bias, whose values the output's type must hold unless a type was `asked` for.
fn open_addend(path: &Path, asked: Option<Dtype>, output: Dtype) -> Result<Array> {
    let array = Array::open(path, asked)?;
    // Every 16-bit value is an f32, and every f32 an f64.
    if asked.is_none() && array.dtype.bytes() >= output.bytes() {
        let fix = match array.dtype {
            Dtype::F64 | Dtype::C32 | Dtype::C64 => NAME_A_TYPE,
            Dtype::F32 | Dtype::F16 | Dtype::Bf16 => {
                "--out-dtype f32 keeps its values, and --dtype rounds them"
            }
        };
        require_type(&array, output, "the result", fix)?;
    }
    Ok(array)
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
        if dtype.is_none() {
            require_type(&b.array, types.input, &a.array.path.to_string_lossy(), NAME_A_TYPE)?;
        }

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
            (batch, a_dimensions.max(b_dimensions) == 3),
            (a.rows, a_dimensions > 1),
            (b.cols, b_dimensions > 1),
        ];
        let shape: Vec<_> =
            sides.into_iter().filter_map(|(side, kept)| kept.then_some(side)).collect();

        let c = c.map(|path| open_addend(path, dtype, types.output)).transpose()?;
        // The product of two vectors has no dimensions, and a C0 for it may have one of length 1.
        if let Some(c) =
            c.as_ref().filter(|c| c.shape != shape && !(shape.is_empty() && c.shape == [1]))
        {
            let [path, actual] = [c.path.display().to_string(), shape_text(&c.shape)];
            let why = format!("the product has shape {}", shape_text(&shape));
            return Err(LabError::Input(format!("{path} has shape {actual}, but {why}")));
        }
        Ok(Self {
            a,
            b,
            c,
            bias: None,
            activation: Activation::None,
            types,
            asked: dtype,
            sides,
            shape,
        })
    }

    /// With this bias added, and then this activation applied.
    pub fn fusing(self, bias: Option<&Path>, activation: Activation) -> Result<Self> {
        let TypePair { input, output } = self.types;
        if input.is_complex() && (bias.is_some() || activation != Activation::None) {
            let why = format!("--bias and --activation are for real types, and this is {input}");
            return Err(LabError::Input(why));
        }
        let open = |path| -> Result<_> {
            let array = open_addend(path, self.asked, output)?;
            let extent = bias::extent(&array, self.sides)?;
            Ok((array, extent))
        };
        Ok(Self { bias: bias.map(open).transpose()?, activation, ..self })
    }

    /// Writes `activation(alpha * A @ B + beta * C0 + bias)`, and returns a line that says what was done.
    pub fn run(
        self,
        device: &LabDevice,
        kernel: Kernel,
        alpha: f64,
        beta: f64,
        out: &Destination,
    ) -> Result<String> {
        let Self { a, b, c, bias, activation, types, sides: [(batch, _), ..], shape, .. } = self;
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
        let upload_bias = |(array, extent)| {
            upload_as(device, types.output, array, Array::read_in_c_order).map(|all| (all, extent))
        };
        let bias = bias.map(upload_bias).transpose()?;

        progress.set_message(format!("multiplying on {}", device.name));
        let (a, b) = (a.view(a_extent)?, b.view(b_extent)?);
        let request = if types.input.is_complex() {
            complex_request((alpha, a, b, beta), &mut c)?
        } else {
            let all = c.view_mut(Extent::new(m, n, n, 1)?.batched(batch, m * n)?)?;
            let bias = bias.as_ref().map(|(values, extent)| values.view(*extent)).transpose()?;
            let epilogue = Epilogue { bias, activation, ..Epilogue::default() };
            Request { epilogue, ..Request::gemm(alpha, a, b, beta, all) }
        };
        let route = engine.observe(request, CallOptions::default(), true)?;
        let mut result = HostArray::zeros(types.output, len)?;
        c.download(0, &mut result.bytes)?;

        let saved = npy::write(out, &shape, (types.output, &result))?;
        let (path, shape) = (out.path().display(), shape_text(&shape));
        let taken =
            route.path_name().map(|name| results::describe_path(name, route.patches.into()));
        Ok(format!(
            "wrote {path}: {saved} {shape}, by {} in {types} at precision {}{} on {}",
            route.rung.name(),
            route.rung.precision(),
            taken.map(|name| format!(" ({name})")).unwrap_or_default(),
            device.name
        ))
    }
}
