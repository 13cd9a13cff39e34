//! All that a call reads on the device besides A, B and its output: the epilogue's inputs, and
//! arrays of pointers.

use std::sync::Arc;

use rand::Rng;
use rand::seq::SliceRandom;

use super::addends::Addends;
use super::stored::{TestMatrix, guard};
use crate::lab::Result;
use crate::lab::case::{Case, Dtype};
use crate::lab::device::{DeviceArray, HostArray, LabDevice};
use crate::matrix::{AnyMut, AnyRef, Extent};
use crate::plan::Epilogue;

/// A pointer is stored as the bits of an f64, between guard zones that point nowhere.
const POINTER: Dtype = Dtype::F64;
const POINTERS_OPERAND: usize = 7;

/// Something that a call must leave as it is.
struct ReadOnly {
    name: String,
    host: Arc<TestMatrix>,
    copy: DeviceArray,
}

/// An input of the epilogue.
struct Addend {
    values: ReadOnly,
    pointers: Option<ReadOnly>,
}

pub struct ExtraInputs {
    bias: Option<Addend>,
    source: Option<Addend>,
    scalars: [Option<Addend>; 2],
    /// To the matrices of A, B and the output.
    pointers: [Option<ReadOnly>; 3],
}

/// The views of one call.
pub struct Views<'a> {
    pub a: AnyRef<'a>,
    pub b: AnyRef<'a>,
    pub output: AnyMut<'a>,
    pub epilogue: Epilogue<AnyRef<'a>>,
}

impl ReadOnly {
    fn new(device: &LabDevice, name: &str, host: Arc<TestMatrix>, dtype: Dtype) -> Result<Self> {
        let copy = DeviceArray::copy_of(device, dtype, &host.memory.bytes)?;
        Ok(Self { name: name.into(), host, copy })
    }

    /// To the matrices that lie in `buffer`, in this order.
    fn pointers(
        device: &LabDevice,
        name: &str,
        (buffer, extent): (&DeviceArray, Extent),
        order: &[usize],
    ) -> Result<Self> {
        let row = Extent::new(1, order.len(), order.len(), 1)?;
        let row = row.at(guard(&row));
        let mut host = TestMatrix::new(row, POINTER, POINTERS_OPERAND, None, 0)?;
        let range = host.byte_range();
        let entries = host.memory.bytes[range].chunks_exact_mut(size_of::<u64>());
        for (entry, &batch_index) in entries.zip(order) {
            let first = extent.index_in(batch_index, 0, 0) as u64;
            entry.copy_from_slice(&(buffer.address() + first * buffer.dtype.bytes()).to_ne_bytes());
        }
        Self::new(device, &format!("the pointers to {name}"), host.into(), POINTER)
    }

    /// Of the batch that these pointers lead to.
    fn extent_through(&self, batch: Extent) -> Extent {
        Extent { first_pointer: Some(self.host.extent.offset), ..through_pointers(batch) }
    }

    /// The same batch as `direct`, through these pointers.
    fn view_through<'a>(&'a self, direct: AnyRef) -> crate::Result<AnyRef<'a>> {
        let memory = self.copy.view(self.host.extent)?.memory;
        Ok(AnyRef { memory, extent: self.extent_through(direct.extent), dtype: direct.dtype })
    }
}

/// Of a batch whose pointers say all about where its matrices start.
pub fn through_pointers(batch: Extent) -> Extent {
    Extent { offset: 0, batch_stride: 0, first_pointer: Some(0), ..batch }
}

/// Whether an input of the case's epilogue comes through pointers too.
pub fn has_pointers(case: &Case, addend: &Extent) -> bool {
    case.has_pointers && addend.batch_stride != 0
}

impl ExtraInputs {
    /// `operands` are A, B and the output. All arrays of pointers have the same shuffled order, so
    /// each product keeps its own operands.
    pub fn new(
        device: &LabDevice,
        case: &Case,
        addends: &Addends,
        operands: [(&DeviceArray, Extent); 3],
        random: &mut impl Rng,
    ) -> Result<Self> {
        let mut order = Vec::from_iter((0..case.batch).take_while(|_| case.has_pointers));
        order.shuffle(random);
        let pointers = |is_wanted: bool, name, place: (&DeviceArray, Extent)| {
            is_wanted.then(|| ReadOnly::pointers(device, name, place, &order)).transpose()
        };
        let addend = |name, host: &Option<Arc<TestMatrix>>, dtype| -> Result<_> {
            let Some(host) = host else { return Ok(None) };
            let values = ReadOnly::new(device, name, host.clone(), dtype)?;
            let is_wanted = has_pointers(case, &host.extent);
            let pointers = pointers(is_wanted, name, (&values.copy, host.whole))?;
            Ok(Some(Addend { values, pointers }))
        };
        let (output, [alpha, beta]) = (case.types.output, &addends.scalars);
        let names = ["A", "B", case.output_name()];
        let [a, b, c] = [0, 1, 2].map(|i| pointers(case.has_pointers, names[i], operands[i]));
        Ok(Self {
            bias: addend("the bias", &addends.bias, output)?,
            source: addend("C", &addends.source, output)?,
            scalars: [
                addend("alpha", alpha, case.scalar_dtype())?,
                addend("beta", beta, case.scalar_dtype())?,
            ],
            pointers: [a?, b?, c?],
        })
    }

    /// Of the bias's first element, if there is one.
    pub fn bias_address(&self) -> Option<u64> {
        let ReadOnly { host, copy, .. } = &self.bias.as_ref()?.values;
        Some(copy.address() + host.byte_range().start as u64)
    }

    /// Those of the case, from the views of A, B and the output where they lie.
    pub fn views<'a>(
        &'a mut self,
        case: &Case,
        [a, b]: [AnyRef<'a>; 2],
        mut output: AnyMut<'a>,
    ) -> Result<Views<'a>> {
        let through = |pointers: &'a Option<ReadOnly>, direct: AnyRef<'a>| {
            pointers.as_ref().map_or(Ok(direct), |pointers| pointers.view_through(direct))
        };
        let view = |addend: &'a Option<Addend>, place: Option<(Extent, Dtype)>| {
            let of = |(addend, (extent, _)): (&'a Addend, _)| {
                through(&addend.pointers, addend.values.copy.view(extent)?)
            };
            addend.as_ref().zip(place).map(of).transpose()
        };
        let Self { bias, source, scalars: [alpha, beta], pointers: [to_a, to_b, to_output] } = self;
        if let Some(pointers) = to_output {
            let extent = pointers.extent_through(output.extent);
            let memory = pointers.copy.view_mut(pointers.host.extent)?.memory;
            output = AnyMut { memory, extent, dtype: output.dtype };
        }
        let places = Addends::extents(case)?;
        let epilogue = Epilogue {
            bias: view(bias, places.bias)?,
            activation: places.activation,
            c: view(source, places.c)?,
            device_alpha: view(alpha, places.device_alpha)?,
            device_beta: view(beta, places.device_beta)?,
        };
        let (a, b) = (through(to_a, a)?, through(to_b, b)?);
        let b = case.rank_k.map_or(b, |_| AnyRef { extent: a.extent.transposed(), ..a });
        Ok(Views { a, b, output, epilogue })
    }

    fn all(&mut self) -> impl Iterator<Item = &mut ReadOnly> {
        let addends = [&mut self.bias, &mut self.source].into_iter().chain(&mut self.scalars);
        let of_addends = addends
            .flatten()
            .flat_map(|Addend { values, pointers }| [values].into_iter().chain(pointers));
        of_addends.chain(self.pointers.iter_mut().flatten())
    }

    /// Puts them back as they were made.
    pub fn restore(&mut self) -> Result<()> {
        self.all().try_for_each(|input| input.copy.upload(0, &input.host.memory.bytes))
    }

    /// Where the first of them that has changed did so, in words.
    pub fn first_change(&mut self) -> Result<Option<String>> {
        for ReadOnly { name, host, copy } in self.all() {
            let mut now = HostArray::zeros(host.memory.dtype, host.memory.count())?;
            copy.download(0, &mut now.bytes)?;
            if let Some(index) = host.first_change(0, &now.bytes) {
                return Ok(Some(host.locate(name, index)));
            }
        }
        Ok(None)
    }
}
