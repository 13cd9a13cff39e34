//! Takes an array from its file to a device, in the type that is multiplied.

use std::path::{Path, PathBuf};

use super::npy::{Array, shape_text};
use crate::lab::case::Dtype;
use crate::lab::device::{DeviceArray, HostArray, LabDevice};
use crate::lab::{LabError, Result};
use crate::matrix::{Extent, LONGEST_SIDE};

/// An array seen as matrices, one after another.
pub struct MatrixStack {
    pub array: Array,
    pub count: usize,
    pub rows: usize,
    pub cols: usize,
}

impl MatrixStack {
    /// A vector is a row on the left of a product, and a column on the right.
    pub fn open(path: &Path, on_left: bool, asked: Option<Dtype>) -> Result<Self> {
        let array = Array::open(path, asked)?;
        let (count, rows, cols) = match array.shape[..] {
            [count, rows, cols] => (count, rows, cols),
            [rows, cols] => (1, rows, cols),
            [length] if on_left => (1, 1, length),
            [length] => (1, length, 1),
            ref other => {
                let (path, count) = (path.display(), other.len());
                return Err(LabError::Input(format!(
                    "{path}: it has {count} dimensions, and a vector, a matrix or a batch of \
                     matrices has 1 to 3"
                )));
            }
        };
        if count.max(rows).max(cols) > LONGEST_SIDE {
            let (path, shape) = (path.display(), shape_text(&array.shape));
            return Err(LabError::Input(format!(
                "{path}: a side of {shape} is past the limit of {LONGEST_SIDE}"
            )));
        }
        Ok(Self { array, count, rows, cols })
    }

    pub fn named(&self) -> String {
        format!("{} has shape {}", self.array.path.display(), shape_text(&self.array.shape))
    }

    pub fn elements(&self) -> f64 {
        self.count as f64 * (self.rows * self.cols) as f64
    }

    /// Reads the data. With it comes where the matrices lie.
    pub fn upload(self, device: &LabDevice, dtype: Dtype) -> Result<(DeviceArray, Extent)> {
        let Self { array, count, rows, cols } = self;
        let source = (array.path.clone(), array.dtype);
        let (first, values) = if array.is_fortran() && count == 1 {
            (Extent::new(rows, cols, 1, rows)?, array.read()?)
        } else {
            (Extent::new(rows, cols, cols, 1)?, array.read_in_c_order()?)
        };
        Ok((rounded(device, dtype, source, &values)?, first.batched(count, rows * cols)?))
    }
}

/// The values of a file in this type, unless that would make an infinity of one, or drop its
/// imaginary part.
pub fn rounded(
    device: &LabDevice,
    dtype: Dtype,
    (path, stored): (PathBuf, Dtype),
    values: &HostArray,
) -> Result<DeviceArray> {
    if stored == dtype {
        return DeviceArray::copy_of(device, values);
    } else if stored.is_complex() && !dtype.is_complex() {
        return Err(LabError::Input(format!(
            "{}: it is {stored}, and {dtype} has no imaginary part",
            path.display()
        )));
    } else if dtype.is_complex() && !stored.is_complex() {
        let part = |index: usize| if index.is_multiple_of(2) { values.at(index / 2) } else { 0.0 };
        return rounded(
            device,
            dtype,
            (path, Dtype::C64),
            &HostArray::from_fn(Dtype::F64, 2 * values.count(), part)?,
        );
    }
    let converted = HostArray::from_fn(dtype.part(), values.count(), |index| values.at(index))?;
    let overflows =
        |&index: &usize| converted.at(index).is_infinite() && values.at(index).is_finite();
    if let Some(value) = (0..values.count()).find(overflows).map(|index| values.at(index)) {
        let shown = if values.dtype == Dtype::F64 {
            format!("{value:e}")
        } else {
            format!("{:e}", value as f32)
        };
        return Err(LabError::Input(format!(
            "{}: it holds {shown}, which is past the range of {dtype}",
            path.display()
        )));
    }
    DeviceArray::copy_of(device, &converted)
}
