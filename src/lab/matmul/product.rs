//! Fits the arrays together, and multiplies them.

use std::path::Path;

use super::bias::{self, Sides};
use super::factor::Forms;
use super::npy::{self, Array, NAME_A_TYPE, shape_text};
use super::operand::{MatrixStack, read_as};
use super::scalar::Scalar;
use crate::engine::CallOptions;
use crate::lab::case::{Case, Dtype, Layout, Shape, TypePair};
use crate::lab::destination::Destination;
use crate::lab::device::{DeviceArray, HostArray, Kernel, LabDevice};
use crate::lab::{LabError, Result, output, results};
use crate::matrix::{Extent, broadcast_len};
use crate::plan::{Epilogue, Fill, Request, Structure};
use crate::{Activation, Error, Precision, Triangle};

/// A product whose files, by their headers, fit together.
pub struct Matmul {
    a: MatrixStack,
    b: MatrixStack,
    c: Option<Array>,
    bias: Option<(Array, Extent)>,
    activation: Activation,
    triangle: Option<Triangle>,
    types: TypePair,
    /// The type that the arrays are converted to, if one was named.
    asked: Option<Dtype>,
    sides: Sides,
    /// Of the result, without the sides that a vector or a lone matrix lacks.
    shape: Vec<usize>,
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
        [a, b]: [&Path; 2],
        Forms([of_a, of_b]): Forms,
        c: Option<&Path>,
        [dtype, out_dtype]: [Option<Dtype>; 2],
    ) -> Result<Self> {
        let a = MatrixStack::open(a, of_a, true, dtype)?;
        let b = MatrixStack::open(b, of_b, false, dtype)?;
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
            triangle: None,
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

    /// With only this triangle computed, if one is named. The other keeps C0's values, or zeros.
    pub fn within(self, triangle: Option<Triangle>) -> Result<Self> {
        if triangle.is_some() && self.a.rows != self.b.cols {
            let why = format!("the product has shape {}", shape_text(&self.shape));
            return Err(LabError::Input(format!("--triangle needs a square, but {why}")));
        }
        Ok(Self { triangle, ..self })
    }

    /// Writes `activation(alpha * A @ B + beta * C0 + bias)`, and returns a line that says what was done.
    pub fn run(
        self,
        device: &LabDevice,
        kernel: Kernel,
        alpha: Scalar,
        beta: Scalar,
        out: &Destination,
    ) -> Result<String> {
        let Self { a, b, c, bias, activation, triangle, types, sides, shape, .. } = self;
        let batch = sides[0].0;
        let convert = |refusal| LabError::Input(format!("{refusal}. --dtype converts the arrays"));
        if !matches!(kernel, Kernel::Auto(Precision::Ieee)) {
            kernel.require_dtype(types.input).map_err(convert)?;
        }
        let (alpha, beta) = (alpha.rounded("alpha", types)?, beta.rounded("beta", types)?);
        let (engine, m, n) = (device.engine(kernel)?, a.rows, b.cols);
        let len = batch.saturating_mul(m * n);
        let elements = a.elements() + b.elements() + len as f64;
        let unscaled = Case::plain(Shape::new(m, n, a.cols), Layout::NN, types, 0);
        let case = Case { alpha: alpha.re.hypot(alpha.im), batch, ..unscaled };
        device.check_emulator_limit(kernel, &case, elements)?;

        let progress = output::spinner("reading");
        let (a, b) = (a.read(types.input)?, b.read(types.input)?);
        let shared = b.as_transpose_of(&a);
        let conjugates = [a.is_conjugated, shared.unwrap_or(b.is_conjugated)];
        let plain = Structure {
            conjugates,
            fill: triangle.map_or(Fill::All, Fill::One),
            ..Structure::default()
        };
        let structure = match (shared, triangle) {
            (Some(_), None) => Structure::rank_k(Fill::Mirrored, conjugates),
            // A HERK drops the imaginary parts of the diagonal, which complex scalars would give it.
            (Some(_), Some(_)) if alpha.im == 0.0 && beta.im == 0.0 => {
                Structure::rank_k(plain.fill, conjugates)
            }
            _ => plain,
        };
        let upload = |dtype, values: HostArray| DeviceArray::copy_of(device, dtype, &values.bytes);
        let of_a = upload(types.input, a.values)?;
        let of_b = shared.is_none().then(|| upload(types.input, b.values)).transpose()?;
        let addend =
            |array| upload(types.output, read_as(types.output, array, Array::read_in_c_order)?);
        let mut c = c.map_or_else(|| DeviceArray::zeros(device, types.output, len), addend)?;
        let bias =
            bias.map(|(array, extent)| addend(array).map(|all| (all, extent))).transpose()?;

        progress.set_message(format!("multiplying on {}", device.name));
        let b = match &of_b {
            Some(of_b) => of_b.view(b.extent)?,
            None => of_a.view(a.extent.transposed())?,
        };
        let (a, all) = (of_a.view(a.extent)?, Extent::new(m, n, n, 1)?.batched(batch, m * n)?);
        let bias = bias.as_ref().map(|(values, extent)| values.view(*extent)).transpose()?;
        let epilogue = Epilogue { bias, activation, ..Epilogue::default() };
        let mut multiply = |structure| {
            let product = Request::gemm(alpha, a, b, beta, c.view_mut(all)?);
            let request = Request { epilogue, structure, ..product };
            engine.observe(request, CallOptions::default(), true).map(|route| (structure, route))
        };
        let (structure, route) = match multiply(structure) {
            // Nobody asked for the symmetry, and without it a named rung may keep to the budget.
            Err(Error::InvalidArgument { argument: "workspace", .. })
                if structure.fill == Fill::Mirrored =>
            {
                multiply(plain)
            }
            outcome => outcome,
        }?;
        let mut result = HostArray::zeros(types.output, len)?;
        c.download(0, &mut result.bytes)?;

        let saved = npy::write(out, &shape, (types.output, &result))?;
        let (path, shape) = (out.path().display(), shape_text(&shape));
        let taken =
            route.path_name().map(|name| results::describe_path(name, route.patches.into()));
        Ok(format!(
            "wrote {path}: {saved} {shape},{} by {} in {types} at precision {}{} on {}",
            described(structure, types.input),
            route.rung.name(),
            route.rung.precision(),
            taken.map(|name| format!(" ({name})")).unwrap_or_default(),
            device.name
        ))
    }
}

/// What the printed line says of it.
fn described(structure: Structure, dtype: Dtype) -> &'static str {
    match structure.fill {
        Fill::All => "",
        Fill::One(Triangle::Upper) => " the upper triangle,",
        Fill::One(Triangle::Lower) => " the lower triangle,",
        Fill::Mirrored if structure.is_hermitian && dtype.is_complex() => " a Hermitian product,",
        Fill::Mirrored => " a symmetric product,",
    }
}
