//! What the descriptors of cuBLASLt hold.
//!
//! To ask for all their attributes would take some sixty calls, and over a microsecond. But a descriptor is
//! a plain struct. So each attribute is found in it once, by setting it to a mark, and is then read directly.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::{array, ptr};

use crate::api::{Opaque, SUCCESS, Status};

/// Its number, and its size in bytes.
type Attribute = (c_int, usize);

/// Of a `cublasLtMatmulDesc_t`. One that this release lacks is 0.
#[derive(Clone, Copy)]
pub struct Matmul {
    pub compute_type: i32,
    pub scale_type: i32,
    pub pointer_mode: i32,
    /// On A and B.
    pub operations: [i32; 2],
    pub epilogue: i32,
    pub bias: i64,
    pub bias_stride: i64,
    pub bias_type: i32,
}

/// Of a `cublasLtMatrixLayout_t`.
#[derive(Clone, Copy)]
pub struct Layout {
    pub dtype: i32,
    pub order: i32,
    /// Its rows and columns.
    pub sides: [i64; 2],
    pub ld: i64,
    pub count: i32,
    pub stride: i64,
    pub batch_mode: i32,
}

/// Its fields are these `N` attributes, in order.
pub trait Descriptor<const N: usize> {
    const ATTRIBUTES: [Attribute; N];
    /// As `cublasLt.h` declares it.
    const BYTES: usize;

    fn of(values: [i64; N]) -> Self;
}

impl Descriptor<9> for Matmul {
    const ATTRIBUTES: [Attribute; 9] =
        [(0, 4), (1, 4), (2, 4), (3, 4), (4, 4), (7, 4), (8, 8), (10, 8), (26, 4)];
    const BYTES: usize = 256;

    #[inline]
    fn of(values @ [.., bias, bias_stride, _]: [i64; 9]) -> Self {
        let [compute_type, scale_type, pointer_mode, transa, transb, epilogue, .., bias_type] =
            values.map(|value| value as i32);
        let operations = [transa, transb];
        Self {
            compute_type,
            scale_type,
            pointer_mode,
            operations,
            epilogue,
            bias,
            bias_stride,
            bias_type,
        }
    }
}

impl Descriptor<8> for Layout {
    const ATTRIBUTES: [Attribute; 8] =
        [(0, 4), (1, 4), (2, 8), (3, 8), (4, 8), (5, 4), (6, 8), (8, 4)];
    const BYTES: usize = 64;

    #[inline]
    fn of(values @ [_, _, rows, cols, ld, _, stride, _]: [i64; 8]) -> Self {
        let [dtype, order, .., count, _, batch_mode] = values.map(|value| value as i32);
        Self { dtype, order, sides: [rows, cols], ld, count, stride, batch_mode }
    }
}

type GetAttribute = unsafe extern "C" fn(Opaque, c_int, *mut c_void, usize, *mut usize) -> Status;

/// The functions of one kind of descriptor.
pub struct Kind<'a> {
    pub create: &'a dyn Fn(*mut Opaque) -> Status,
    pub get: GetAttribute,
    pub set: unsafe extern "C" fn(Opaque, c_int, *const c_void, usize) -> Status,
    pub destroy: unsafe extern "C" fn(Opaque) -> Status,
}

/// cuBLAS 13.1 numbers its attributes up to 38.
const MOST_ATTRIBUTES: c_int = 128;

/// Reads the descriptors of the kind `D`.
pub struct Reader<D, const N: usize> {
    /// Of each field: where it lies, and all ones unless this release lacks it.
    fields: [(u8, i8); N],
    /// They are found by asking, so those of a later release are among them.
    others: Vec<Found>,
    get: GetAttribute,
    kind: PhantomData<D>,
}

struct Found {
    attribute: Attribute,
    default: i64,
    /// None if it is not kept as it is given, and must be asked for.
    offset: Option<u8>,
}

impl<D: Descriptor<N>, const N: usize> Reader<D, N> {
    /// None if a field cannot be read directly, or if any attribute has more than 8 bytes.
    ///
    /// # Safety
    /// The functions must be those of `D`.
    pub unsafe fn new(kind: &Kind) -> Option<Self> {
        let (mut fields, mut others) = ([(0, 0); N], Vec::new());
        for number in 0..MOST_ATTRIBUTES {
            // SAFETY: the caller vouches for the functions.
            let Some(found) = unsafe { kind.find(number, D::BYTES) }? else { continue };
            match D::ATTRIBUTES.iter().position(|field| field.0 == number) {
                Some(index) if D::ATTRIBUTES[index] != found.attribute => return None,
                Some(index) => fields[index] = (found.offset?, -1),
                None => others.push(found),
            }
        }
        Some(Self { fields, others, get: kind.get, kind: PhantomData })
    }

    /// # Safety
    /// The descriptor must be live, and of this kind.
    #[inline(always)]
    pub unsafe fn read(&self, descriptor: Opaque) -> D {
        D::of(array::from_fn(|index| {
            let (offset, mask) = self.fields[index];
            // SAFETY: the field was found there, with this size. Any descriptor has a start to read.
            i64::from(mask)
                & unsafe { load(descriptor.byte_add(offset.into()), D::ATTRIBUTES[index].1) }
        }))
    }

    /// Whether every attribute but its fields has its default.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    pub unsafe fn has_no_others(&self, descriptor: Opaque) -> bool {
        // SAFETY: the caller vouches for the descriptor, in which the attribute was found there.
        self.others.iter().all(|&Found { attribute, default, offset }| unsafe {
            match offset {
                Some(offset) => load(descriptor.byte_add(offset.into()), attribute.1) == default,
                None => ask(self.get, descriptor, attribute) == Some(default),
            }
        })
    }
}

impl Kind<'_> {
    /// The inner None is for a number that is no attribute.
    ///
    /// # Safety
    /// The functions must all be of one kind of descriptor, of so many bytes.
    unsafe fn find(&self, number: c_int, bytes: usize) -> Option<Option<Found>> {
        let (mut fresh, mut size) = (ptr::null_mut(), 0);
        ((self.create)(&mut fresh) == SUCCESS).then_some(())?;
        // SAFETY: the descriptor is live until it is destroyed here, and a call with no buffer asks for the size.
        unsafe {
            let exists = (self.get)(fresh, number, ptr::null_mut(), 0, &mut size) == SUCCESS;
            let found = |default| {
                let offset = self.offset_in(fresh, (number, size), bytes);
                Some(Found { attribute: (number, size), default, offset })
            };
            let found =
                if exists { ask(self.get, fresh, (number, size)).map(found) } else { Some(None) };
            (self.destroy)(fresh);
            found
        }
    }

    /// Where a mark appears that the attribute is set to, and then another.
    ///
    /// # Safety
    /// As for [`find`](Self::find). The descriptor must be live, and the attribute have 1 to 8 bytes.
    unsafe fn offset_in(
        &self,
        descriptor: Opaque,
        attribute @ (number, size): Attribute,
        bytes: usize,
    ) -> Option<u8> {
        const MARKS: [i64; 2] = [0x0506_0708_1a2b_3c4d, 0x7172_7374_6556_4738];
        size.is_power_of_two().then_some(())?;
        // SAFETY: no more is read than the mark and the descriptor hold.
        let [first, second] = MARKS.map(|mark| unsafe {
            let mark = ptr::from_ref(&mark).cast();
            let is_kept = (self.set)(descriptor, number, mark, size) == SUCCESS
                && ask(self.get, descriptor, attribute) == Some(load(mark, size));
            let mut offsets = (0..bytes).step_by(size).filter(|_| is_kept);
            offsets.find(|&offset| load(descriptor.byte_add(offset), size) == load(mark, size))
        });
        u8::try_from(first.filter(|_| first == second)?).ok()
    }
}

/// # Safety
/// The descriptor must be live, and of the function's kind.
unsafe fn ask(get: GetAttribute, descriptor: Opaque, (number, size): Attribute) -> Option<i64> {
    let (mut value, mut written) = (0_i64, 0);
    let place = ptr::from_mut(&mut value).cast();
    // SAFETY: the caller vouches for the descriptor, and no more is written than the value holds.
    unsafe {
        ((1..=size_of::<i64>()).contains(&size)
            && get(descriptor, number, place, size, &mut written) == SUCCESS)
            .then(|| load(place, size))
    }
}

/// A signed number of 1, 2 or 4 bytes, or else of 8.
///
/// # Safety
/// So many must be there to read.
#[inline(always)]
unsafe fn load(place: *const c_void, size: usize) -> i64 {
    // SAFETY: the caller vouches for them.
    unsafe {
        match size {
            1 => place.cast::<i8>().read().into(),
            2 => place.cast::<i16>().read_unaligned().into(),
            4 => place.cast::<i32>().read_unaligned().into(),
            _ => place.cast::<i64>().read_unaligned(),
        }
    }
}
