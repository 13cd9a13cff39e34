//! The f64 product that results are compared with: on the CPU if it is small, else on the GPU.

use cudarc::driver::{CudaSlice, DevicePtr};
use rand::Rng;

use super::stored::Stored;
use crate::backend::argument;
use crate::lab::gpu::Gpu;
use crate::lab::{Failure, Result, filled};
use crate::module::compiled::LAB_REFERENCE;
use crate::plan::helper_image;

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
}

const _: () = assert!(size_of::<ReferenceParams>() == 80);

/// Dense and row-major.
pub fn on_cpu(a: &Stored, b: &Stored) -> Vec<f64> {
    let (m, n) = (a.extent.rows, b.extent.cols);
    (0..m * n).map(|index| terms(a, b, index / n, index % n).sum()).collect()
}

/// As [`on_cpu`], from the copies of A and B that are on the GPU.
pub fn on_gpu(
    gpu: &Gpu,
    [(a, a_copy), (b, b_copy)]: [(&Stored, &CudaSlice<f32>); 2],
    random: &mut impl Rng,
) -> Result<Vec<f64>> {
    let (m, n, k) = (a.extent.rows, b.extent.cols, a.extent.cols);
    let panel_rows = (PANEL / n).clamp(1, m);
    let panel = gpu.allocate::<f64>(panel_rows * n)?;
    let mut product = filled(m * n, f64::NAN)?;

    let (stream, image) = (gpu.stream(), helper_image(&LAB_REFERENCE, &gpu.ladder.card)?);
    let address = |copy: &CudaSlice<f32>, index| {
        copy.device_ptr(stream).0 + (index * size_of::<f32>()) as u64
    };
    let (a_strides, b_strides) = (a.extent.strides(), b.extent.strides());
    for (number, part) in product.chunks_mut(panel_rows * n).enumerate() {
        let rows = part.len() / n;
        let params = ReferenceParams {
            a: address(a_copy, a.extent.index(number * panel_rows, 0)),
            b: address(b_copy, b.extent.offset),
            product: panel.device_ptr(stream).0,
            strides: [a_strides.0, a_strides.1, b_strides.0, b_strides.1],
            sizes: [rows, n, k],
        };
        let (entry, blocks) = (image.entries[0].name, image.geometry.tiles(rows, n) as u32);
        // SAFETY: the copies hold the two matrices whole and the panel these rows of the product,
        // all three outlive the download below, and allocating made the context current.
        unsafe { gpu.ladder.backend.launch(image, entry, blocks, &mut [argument(&params)]) }?;
        stream.memcpy_dtoh(&panel.slice(..part.len()), part)?;
        stream.synchronize()?;
    }
    spot_check(a, b, &product, random)?;
    Ok(product)
}

pub fn spot_check(a: &Stored, b: &Stored, product: &[f64], random: &mut impl Rng) -> Result<()> {
    let n = b.extent.cols;
    for index in (0..SPOT_CHECKS).map(|_| random.random_range(0..product.len())) {
        let (row, col, got) = (index / n, index % n, product[index]);
        let want: f64 = terms(a, b, row, col).sum();
        let scale: f64 = terms(a, b, row, col).map(f64::abs).sum();
        if got.is_nan() || (got - want).abs() > 1e-12 * scale {
            let element =
                format!("element ({row}, {col}) is {got} on the GPU and {want} on the CPU");
            return Err(Failure::Run(format!("the f64 reference is itself wrong: {element}")));
        }
    }
    Ok(())
}

fn terms(a: &Stored, b: &Stored, row: usize, col: usize) -> impl Iterator<Item = f64> {
    (0..a.extent.cols).map(move |k| a.at(row, k) * b.at(k, col))
}
