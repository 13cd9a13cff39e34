//! The f64 product that results are compared with: on the CPU if it is small, else on the GPU.

use rand::Rng;

use super::stored::Stored;
use crate::backend::argument;
use crate::lab::buffer::Buffer;
use crate::lab::device::Device;
use crate::lab::kernel::Kernel;
use crate::lab::types::Dtype;
use crate::lab::values::Values;
use crate::lab::{Failure, Result, filled};
use crate::module::compiled::LAB_REFERENCE;
use crate::plan::{Operand, Region, helper_image};

/// The GPU holds this many elements of the product at a time: 256 MiB.
const PANEL: usize = 1 << 25;

/// Elements of the GPU's product that the CPU computes again.
const SPOT_CHECKS: usize = 50;

/// `ReferenceParams` in `kernels/lab/reference.cu`.
#[repr(C)]
struct ReferenceParams {
    a: u64,
    b: u64,
    product: u64,
    strides: [usize; 4],
    sizes: [usize; 3],
    terms: Terms,
}

/// Which product: A·B, or |A|·|B|.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Terms {
    Signed,
    Absolute,
}

impl Terms {
    fn of(self, value: f64) -> f64 {
        if let Self::Absolute = self { value.abs() } else { value }
    }
}

const _: () = assert!(size_of::<ReferenceParams>() == 88);

/// Dense and row-major. It must not be empty.
pub fn on_cpu(a: &Stored, b: &Stored, terms: Terms) -> Result<Vec<f64>> {
    let (m, n) = (a.extent.rows, b.extent.cols);
    let (mut product, mut b_row) = (filled(m * n, 0.0)?, filled(n, 0.0)?);
    for k in 0..a.extent.cols {
        b_row.iter_mut().enumerate().for_each(|(col, value)| *value = terms.of(b.at(k, col)));
        for (row, sums) in product.chunks_mut(n).enumerate() {
            let a_value = terms.of(a.at(row, k));
            sums.iter_mut().zip(&b_row).for_each(|(sum, b_value)| *sum += a_value * b_value);
        }
    }
    Ok(product)
}

/// As [`on_cpu`], from the copies of A and B that are on the device.
pub fn on_device(
    device: &Device,
    [(a, a_copy), (b, b_copy)]: [(&Stored, &Values); 2],
    dtype: Dtype,
    terms: Terms,
    random: &mut impl Rng,
) -> Result<Vec<f64>> {
    let (m, n, k) = (a.extent.rows, b.extent.cols, a.extent.cols);
    let panel_rows = (PANEL / n).clamp(1, m);
    let panel = Buffer::<f64>::zeros(device, panel_rows * n)?;
    let mut product = filled(m * n, f64::NAN)?;

    let backend = device.engine(Kernel::AUTO)?.backend.clone();
    let image = helper_image(&LAB_REFERENCE, &device.card)?;
    let entry = image.entry(&format!("_{dtype}"))?;
    let (a_strides, b_strides) = (a.extent.strides(), b.extent.strides());
    let right = Operand { base: b_copy.address(), extent: b.extent, dtype };
    for (number, part) in product.chunks_mut(panel_rows * n).enumerate() {
        let (top, rows) = (number * panel_rows, part.len() / n);
        let left =
            Operand { base: a_copy.address(), extent: a.extent.part(top..top + rows, ..)?, dtype };
        let params = ReferenceParams {
            a: left.address(),
            b: right.address(),
            product: panel.address(),
            strides: [a_strides.0, a_strides.1, b_strides.0, b_strides.1],
            sizes: [rows, n, k],
            terms,
        };
        let regions = [
            Region::input(c"A", &left),
            Region::input(c"B", &right),
            Region::dense::<f64>(c"the product", params.product, rows as u64, n as u64),
        ];
        let blocks = image.geometry.tiles(rows, n) as u32;
        // SAFETY: the copies hold the two matrices whole and the panel these rows of the product,
        // all three outlive the download below, and making the backend made the context current.
        unsafe { backend.launch(image, entry, blocks, &mut [argument(&params)], &regions) }?;
        panel.read(0, part)?;
    }
    spot_check(a, b, terms, &product, random)?;
    Ok(product)
}

pub fn spot_check(
    a: &Stored,
    b: &Stored,
    terms: Terms,
    product: &[f64],
    random: &mut impl Rng,
) -> Result<()> {
    let n = b.extent.cols;
    for index in (0..SPOT_CHECKS).map(|_| random.random_range(0..product.len())) {
        let (row, col, got) = (index / n, index % n, product[index]);
        let sum =
            |terms: Terms| (0..a.extent.cols).map(|k| terms.of(a.at(row, k) * b.at(k, col))).sum();
        let [want, scale]: [f64; 2] = [terms, Terms::Absolute].map(sum);
        let agrees = match want.is_finite() {
            true => (got - want).abs() <= 1e-12 * scale,
            false => got == want || (got.is_nan() && want.is_nan()),
        };
        if !agrees {
            let element =
                format!("element ({row}, {col}) is {got} on the GPU and {want} on the CPU");
            return Err(Failure::Run(format!("the f64 reference is itself wrong: {element}")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::SmallRng;

    use super::super::trial::generate;
    use super::*;
    use crate::lab::case::Case;
    use crate::lab::device::Choice;

    #[test]
    fn the_kernel_gives_what_the_cpu_does() {
        let random = &mut SmallRng::seed_from_u64(1);
        for choice in [Choice::Emulator, Choice::EmulatorSm80] {
            let device = Device::open(choice).unwrap();
            for case in [
                "65x63x17,NT,pad=1:2:0",
                "64x129x32,TN,offset=1:3:0,dtype=f16",
                "1x1x1",
                "3x70x20,dtype=bf16",
            ] {
                let case: Case = case.parse().unwrap();
                let ([a, b, _], dtype) = (generate(&case, random).unwrap(), case.types.input);
                let copies =
                    [&a, &b].map(|own| Values::holding(&device, dtype, &own.memory).unwrap());
                for terms in [Terms::Signed, Terms::Absolute] {
                    let got = on_device(
                        &device,
                        [(&a, &copies[0]), (&b, &copies[1])],
                        dtype,
                        terms,
                        random,
                    );
                    assert_eq!(got.unwrap(), on_cpu(&a, &b, terms).unwrap(), "{case}");
                }
            }
        }
    }
}
