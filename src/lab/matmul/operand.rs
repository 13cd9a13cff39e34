//! Reads an array from its file, in the type that is multiplied.

use std::fmt::LowerExp;
use std::path::Path;

use super::factor::{Factor, Form};
use super::npy::{Array, shape_text};
use crate::lab::case::Dtype;
use crate::lab::device::HostArray;
use crate::lab::{LabError, Result};
use crate::matrix::{Extent, LONGEST_SIDE};

/// An array seen as matrices, one after another.
pub struct MatrixStack {
    pub array: Array,
    pub count: usize,
    /// After any transposition, as are the columns.
    pub rows: usize,
    pub cols: usize,
    form: Form,
}

impl MatrixStack {
    /// A vector is a row on the left of a product, and a column on the right, in any form.
    pub fn open(path: &Path, form: Form, on_left: bool, asked: Option<Dtype>) -> Result<Self> {
        let array = Array::open(path, asked)?;
        let (count, rows, cols) = match array.shape[..] {
            [count, rows, cols] => (count, rows, cols),
            [rows, cols] => (1, rows, cols),
            [length] if on_left => (1, 1, length),
            [length] => (1, length, 1),
            ref other => {
                let wanted = "a vector, a matrix or a batch of matrices has 1 to 3";
                let why = format!("it has {} dimensions, and {wanted}", other.len());
                return Err(LabError::in_file(path, why));
            }
        };
        if count.max(rows).max(cols) > LONGEST_SIDE {
            let shape = shape_text(&array.shape);
            let why = format!("a side of {shape} is past the limit of {LONGEST_SIDE}");
            return Err(LabError::in_file(path, why));
        }
        let form = Form { is_transposed: form.is_transposed && array.shape.len() > 1, ..form };
        let (rows, cols) = if form.is_transposed { (cols, rows) } else { (rows, cols) };
        Ok(Self { array, count, rows, cols, form })
    }

    pub fn named(&self) -> String {
        let (path, shape) = (self.array.path.display(), shape_text(&self.array.shape));
        let how = if self.form.is_transposed { " before it is transposed" } else { "" };
        format!("{path} has shape {shape}{how}")
    }

    pub fn elements(&self) -> f64 {
        self.count as f64 * (self.rows * self.cols) as f64
    }

    pub fn read(self, dtype: Dtype) -> Result<Factor> {
        let Self { array, count, rows, cols, form: Form { is_transposed, is_conjugated } } = self;
        let (rows, cols) = if is_transposed { (cols, rows) } else { (rows, cols) };
        let (first, read): (_, fn(Array) -> _) = match array.is_fortran() && count == 1 {
            true => (Extent::new(rows, cols, 1, rows)?, Array::read),
            false => (Extent::new(rows, cols, cols, 1)?, Array::read_in_c_order),
        };
        let stored = first.batched(count, rows * cols)?;
        let extent = if is_transposed { stored.transposed() } else { stored };
        Ok(Factor { values: read_as(dtype, array, read)?, dtype, extent, is_conjugated })
    }
}

/// The values of a file in this type, unless that would make an infinity of one, or drop its
/// imaginary part.
pub fn read_as(
    dtype: Dtype,
    array: Array,
    read: fn(Array) -> Result<HostArray>,
) -> Result<HostArray> {
    let (path, stored, values) = (array.path.clone(), array.dtype, read(array)?);
    let refuse = |why| Err(LabError::in_file(&path, why));
    if stored == dtype {
        return Ok(values);
    } else if stored.parts() > dtype.parts() {
        return refuse(format!("it is {stored}, and {dtype} has no imaginary part"));
    }
    // A real value that becomes complex is followed by a zero.
    let step = dtype.parts() / stored.parts();
    let value =
        |index: usize| if index.is_multiple_of(step) { values.at(index / step) } else { 0.0 };
    let converted = HostArray::from_fn(dtype.part(), step * values.count(), value)?;
    let overflows = |&index: &usize| converted.at(index).is_infinite() && value(index).is_finite();
    let Some(value) = (0..converted.count()).find(overflows).map(value) else {
        return Ok(converted);
    };
    let value: &dyn LowerExp = if stored.accumulates_in_f64() { &value } else { &(value as f32) };
    refuse(format!("it holds {value:e}, which is past the range of {dtype}"))
}
