//! Reads and writes arrays in NumPy's `.npy` format.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use half::f16;
use npyz::num_complex::Complex;
use npyz::{AutoSerialize, DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use regex::bytes::Regex;

use crate::lab::case::Dtype;
use crate::lab::destination::Destination;
use crate::lab::device::HostArray;
use crate::lab::{LabError, Result};

pub const NAME_A_TYPE: &str = "Name the type to multiply in with --dtype";

/// A file whose header has been read. Its data waits, so that a misfit is refused at once.
pub struct Array {
    pub path: PathBuf,
    pub shape: Vec<usize>,
    /// What its values are read as: f64 if it holds integers.
    pub dtype: Dtype,
    integers: Option<Integers>,
    header: NpyHeader,
    file: BufReader<File>,
}

/// How a file's integers or booleans are stored, and the type that they are to end up in.
#[derive(Clone, Copy)]
struct Integers {
    bytes: usize,
    is_signed: bool,
    asked: Dtype,
}

impl Integers {
    fn of(dtype: &DType, asked: Dtype) -> Option<Self> {
        let DType::Plain(plain) = dtype else { return None };
        let (kind, bytes) = (plain.type_char(), plain.size_field() as usize);
        matches!(kind, TypeChar::Int | TypeChar::Uint | TypeChar::Bool).then_some(Self {
            bytes,
            is_signed: kind == TypeChar::Int,
            asked,
        })
    }

    /// Of one element's little-endian bytes.
    fn value(self, element: &[u8]) -> f64 {
        let is_negative = self.is_signed && element[self.bytes - 1] >= 0x80;
        let mut wide = [if is_negative { 0xff } else { 0 }; size_of::<i128>()];
        wide[..self.bytes].copy_from_slice(element);
        let value = i128::from_le_bytes(wide);
        if self.asked.accumulates_in_f64() || value.abs() < 1 << f64::MANTISSA_DIGITS {
            return value as f64;
        }
        // It must be rounded only once. So the bits that f64 may lack become one sticky bit.
        const DROPPED: u32 = u64::BITS - f64::MANTISSA_DIGITS;
        let kept = value >> DROPPED | i128::from(value.trailing_zeros() < DROPPED);
        (kept << DROPPED) as f64
    }
}

impl Array {
    /// NumPy has no bf16, and saves that of `ml_dtypes` as two bytes of no type. Those are read as
    /// bf16 only if that is what was `asked` for. Integers are read only if some type was.
    pub fn open(path: &Path, asked: Option<Dtype>) -> Result<Self> {
        let refuse = |why: &dyn Display| LabError::in_file(path, why);
        let mut file = BufReader::new(File::open(path).map_err(|error| refuse(&error))?);
        let start = file.fill_buf().map_err(|error| refuse(&error))?.to_owned();
        if start.is_empty() {
            return Err(refuse(&"the file is empty"));
        }
        let header = NpyHeader::from_reader(&mut file).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => refuse(&"the file is truncated: it ends within its header"),
            ErrorKind::InvalidData => refuse(&why_unreadable(&start)),
            _ => refuse(&error),
        })?;

        let integers = Integers::of(&header.dtype(), asked.unwrap_or(Dtype::F64));
        let dtype = match (&*type_name(&header.dtype()), asked) {
            (_, Some(_)) if integers.is_some() => Dtype::F64,
            (name, None) if integers.is_some() => {
                return Err(refuse(&format!("its type is {name}. {NAME_A_TYPE}")));
            }
            ("float32", _) => Dtype::F32,
            ("float64", _) => Dtype::F64,
            ("float16", _) => Dtype::F16,
            ("complex64", _) => Dtype::C32,
            ("complex128", _) => Dtype::C64,
            ("void16", Some(Dtype::Bf16)) => Dtype::Bf16,
            ("void16", _) => {
                let why = "its elements are two bytes of no stated type. If they are bfloat16, \
                           say so with --dtype bf16";
                return Err(refuse(&why));
            }
            (other, _) => {
                return Err(refuse(&format!(
                    "its type is {other}, and only float64, float32, float16, complex64, complex128 and \
                     integers are supported: convert it with .astype(numpy.float32)"
                )));
            }
        };
        let shape: Vec<usize> = header.shape().iter().map(|&side| side as usize).collect();
        Ok(Self { path: path.to_owned(), shape, dtype, integers, header, file })
    }

    /// Whether the first index runs fastest, not the last.
    pub fn is_fortran(&self) -> bool {
        self.header.order() == Order::Fortran
    }

    /// The values in the order of the file.
    pub fn read(self) -> Result<HostArray> {
        let refuse = |why: &dyn Display| LabError::in_file(&self.path, why);
        // Read what is there before believing the header, which may promise any amount.
        let size = self.integers.map_or(self.dtype.bytes() as usize, |integers| integers.bytes);
        let promised = self.shape.iter().fold(size, |bytes, &side| bytes.saturating_mul(side));
        let mut bytes = Vec::new();
        self.file.take(promised as u64).read_to_end(&mut bytes).map_err(|error| refuse(&error))?;
        if bytes.len() < promised {
            let (shape, has) = (shape_text(&self.shape), bytes.len());
            let needs = format!("shape {shape} needs {promised} bytes of data, and it has {has}");
            return Err(refuse(&format!("the file is truncated: {needs}")));
        }
        let is_big_endian = matches!(self.header.dtype(), DType::Plain(plain)
            if plain.endianness() == Endianness::Big && self.dtype != Dtype::Bf16);
        if let Some(integers) = self.integers {
            if is_big_endian {
                bytes.chunks_mut(size).for_each(<[u8]>::reverse);
            }
            let value = |index: usize| integers.value(&bytes[index * size..][..size]);
            return HostArray::from_fn(self.dtype, promised / size, value);
        }
        let mut values = HostArray::zeros(self.dtype, promised / size)?;
        values.bytes.copy_from_slice(&bytes);
        if is_big_endian != cfg!(target_endian = "big") {
            let part = values.size();
            values.bytes.chunks_mut(part).for_each(<[u8]>::reverse);
        }
        Ok(values)
    }

    /// The values with the last index running fastest.
    pub fn read_in_c_order(self) -> Result<HostArray> {
        let (fortran, shape, parts) = (self.is_fortran(), self.shape.clone(), self.dtype.parts());
        let values = self.read()?;
        if fortran { from_fortran(&shape, parts, &values) } else { Ok(values) }
    }
}

/// Of a file with this start, whose header the parser has refused in words of its own grammar.
fn why_unreadable(start: &[u8]) -> &'static str {
    const CAUSES: [(&str, &str); 5] = [
        (
            r"^PK\x03\x04",
            "it is a zip archive, such as a .npz file. Write one array with numpy.save",
        ),
        (
            r"^\x93NUMPY.{4}[^\n]*'shape': *\([\d, ]*\dL",
            "Python 2 wrote it, with an L after a side of its shape. Load it with NumPy and save \
             it again",
        ),
        (
            r"^\x93NUMPY.{4}[^\n]*'\|O",
            "it holds Python objects: convert it with .astype(numpy.float32)",
        ),
        (r"^\x93NUMPY[^\x01-\x03]", "its version of the .npy format is not 1, 2 or 3"),
        (
            r"^\x93NUMPY",
            "its header is damaged, or its type is no number. Write it with numpy.save",
        ),
    ];
    let matches =
        |pattern: &str| Regex::new(&format!("(?s-u){pattern}")).is_ok_and(|it| it.is_match(start));
    let cause = CAUSES.into_iter().find(|(pattern, _)| matches(pattern));
    cause.map_or("not a .npy file. Write it with numpy.save", |(_, words)| words)
}

/// Of elements that are each this many values.
fn from_fortran(shape: &[usize], parts: usize, values: &HostArray) -> Result<HostArray> {
    let side = |axis: usize| shape.get(axis).copied().unwrap_or(1);
    HostArray::from_fn(values.dtype, values.count(), |index| {
        let (index, part) = (index / parts, index % parts);
        let (i, j, k) = (index / side(2) / side(1), index / side(2) % side(1), index % side(2));
        values.at(((k * side(1) + j) * side(0) + i) * parts + part)
    })
}

/// Writes `values`, which are in C order, and returns NumPy's name for what the
/// file holds. That is float32 for bf16, which loses nothing.
pub fn write(
    destination: &Destination,
    shape: &[usize],
    (dtype, values): (Dtype, &HostArray),
) -> Result<&'static str> {
    let wide = (0..values.count()).map(|index| values.at(index));
    let narrow = wide.clone().map(|value| value as f32);
    let pairs =
        (0..values.count() / 2).map(|i| Complex::new(values.at(2 * i), values.at(2 * i + 1)));
    match dtype {
        Dtype::F16 => write_as(destination, shape, narrow.map(f16::from_f32)).map(|()| "float16"),
        Dtype::F32 | Dtype::Bf16 => write_as(destination, shape, narrow).map(|()| "float32"),
        Dtype::F64 => write_as(destination, shape, wide).map(|()| "float64"),
        Dtype::C32 => {
            let narrow = pairs.map(|z| Complex::new(z.re as f32, z.im as f32));
            write_as(destination, shape, narrow).map(|()| "complex64")
        }
        Dtype::C64 => write_as(destination, shape, pairs).map(|()| "complex128"),
    }
}

fn write_as<T: AutoSerialize>(
    destination: &Destination,
    shape: &[usize],
    values: impl Iterator<Item = T>,
) -> Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&side| side as u64).collect();
    destination.write(|file| {
        let options = npyz::WriteOptions::<T>::new().default_dtype().shape(&shape);
        let mut writer = options.writer(file).begin_nd()?;
        writer.extend(values)?;
        writer.finish()
    })
}

/// As NumPy prints it.
pub fn shape_text(shape: &[usize]) -> String {
    match shape {
        [only] => format!("({only},)"),
        _ => format!("({})", shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")),
    }
}

fn type_name(dtype: &DType) -> String {
    let DType::Plain(plain) = dtype else { return "a record".into() };
    let kind = match plain.type_char() {
        TypeChar::Float => "float",
        TypeChar::Int => "int",
        TypeChar::Uint => "uint",
        TypeChar::Complex => "complex",
        TypeChar::RawData => "void",
        TypeChar::Bool => return "bool".into(),
        _ => return format!("`{plain}`"),
    };
    format!("{kind}{}", plain.size_field().saturating_mul(8))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(values: &HostArray) -> Vec<f64> {
        (0..values.count()).map(|index| values.at(index)).collect()
    }

    #[test]
    fn fortran_order_is_undone_in_two_and_three_dimensions() {
        let reordered = |shape: &[usize]| {
            let values =
                HostArray::from_fn(Dtype::F32, shape.iter().product(), |i| i as f64).unwrap();
            all(&from_fortran(shape, 1, &values).unwrap())
        };
        assert_eq!(reordered(&[2, 3]), [0., 2., 4., 1., 3., 5.]);
        assert_eq!(reordered(&[2, 3, 2]), [0., 6., 2., 8., 4., 10., 1., 7., 3., 9., 5., 11.]);
    }

    #[test]
    fn what_is_written_is_read_back() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("c.npy");
        for dtype in [Dtype::F16, Dtype::F32, Dtype::F64, Dtype::C32, Dtype::C64] {
            let values = HostArray::from_fn(dtype.part(), 3 * dtype.parts(), |index| {
                [1.5, -0.1, 1e-40][index % 3]
            })
            .unwrap();
            write(&Destination::new(&path).unwrap(), &[3, 1], (dtype, &values)).unwrap();
            let array = Array::open(&path, None).unwrap();
            assert_eq!(
                (&array.shape[..], array.dtype, array.is_fortran()),
                (&[3, 1][..], dtype, false)
            );
            assert_eq!(all(&array.read().unwrap()), all(&values));
        }
    }
}
