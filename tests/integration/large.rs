//! Offsets past 2^31 elements, and the longest side, on every kernel.

use gemm_ladder::lab::buffer::{Buffer, Extent};
use gemm_ladder::lab::device::{Choice, Device};
use gemm_ladder::{MatMut, MatRef};

use crate::support::{Rig, dense, every_kernel};

crate::tests! {
    Memory(11) => [blocks_of_one_wide_matrix, an_output_past_2_to_the_31],
    Memory(18) => [an_input_past_2_to_the_31],
    Memory(26) => [the_longest_side],
}

fn gpu() -> Device {
    Device::open(Choice::Gpu(0)).unwrap()
}

fn part(buffer: &Buffer<f32>, start: usize, len: usize) -> Vec<f32> {
    let mut values = vec![0.0; len];
    buffer.read(start, &mut values).unwrap();
    values
}

/// Fills an m x n output with NaN, by the kernel that scales.
fn spoil(rig: &Rig, c: &mut Buffer<f32>, [m, n]: [usize; 2]) {
    let none = Buffer::zeros(&rig.device, 0).unwrap();
    let (a, b) = (none.view(dense(m, 0)).unwrap(), none.view(dense(0, n)).unwrap());
    rig.engine.gemm(0.0, a, b, f32::NAN, c.view_mut(dense(m, n)).unwrap(), None).unwrap();
    assert!(part(c, m * n - 1, 1)[0].is_nan(), "{rig:?}");
}

/// Looks at every element without a download: a NaN or a wrong value changes its row's sum.
fn row_sums(device: &Device, matrix: &Buffer<f32>, [rows, cols]: [usize; 2]) -> Vec<f32> {
    let ones = Buffer::holding(device, &vec![1.0; cols]).unwrap();
    let mut sums = Buffer::zeros(device, rows).unwrap();
    let (a, b) = (matrix.view(dense(rows, cols)).unwrap(), ones.view(dense(cols, 1)).unwrap());
    // A portable rung needs no workspace.
    let engine = device.engine("cp-async".parse().unwrap()).unwrap();
    engine.gemm(1.0, a, b, 0.0, sums.view_mut(dense(rows, 1)).unwrap(), None).unwrap();
    sums.to_vec().unwrap()
}

/// A, B and C lie side by side in the rows of one matrix, as in a blocked factorization. The
/// emulator can run it, since its memory takes room only where it is used.
fn blocks_of_one_wide_matrix(device: &Device) {
    const SIDE: usize = 260;
    const PITCH: usize = 1 << 23;
    let mut whole = Buffer::zeros(device, SIDE * PITCH).unwrap();
    let value = |block: usize, row: usize, col: usize| {
        ((block + row * 7 + col * 3 + row * col) % 5) as f32 - 2.0
    };
    for row in 0..SIDE {
        let values: Vec<_> = (0..2 * SIDE).map(|col| value(col / SIDE, row, col % SIDE)).collect();
        whole.write(row * PITCH, &values).unwrap();
    }

    for transposed in [false, true] {
        let at = |block, row, col| {
            if transposed { value(block, col, row) } else { value(block, row, col) }
        };
        let element = |i: usize| (0..SIDE).map(|k| at(0, i / SIDE, k) * at(1, k, i % SIDE)).sum();
        let want: Vec<f32> = (0..SIDE * SIDE).map(element).collect();
        let (down, right) = if transposed { (1, PITCH) } else { (PITCH, 1) };
        for (index, rig) in every_kernel(device).iter().enumerate() {
            // Each call gets a block of its own, which is still zero.
            let c_col = (2 + 2 * index + usize::from(transposed)) * SIDE;
            let start = whole.address() as *mut f32;
            // SAFETY: the three blocks lie within `whole`, which outlives the download below.
            let (a, b, c) = unsafe {
                (
                    MatRef::from_raw(start, SIDE, SIDE, down, right).unwrap(),
                    MatRef::from_raw(start.wrapping_add(SIDE), SIDE, SIDE, down, right).unwrap(),
                    MatMut::from_raw(start.wrapping_add(c_col), SIDE, SIDE, PITCH, 1).unwrap(),
                )
            };
            rig.engine.gemm(1.0, a, b, 0.0, c, None).unwrap();
            let got = (0..SIDE).flat_map(|row| part(&whole, row * PITCH + c_col, SIDE));
            assert!(got.eq(want.iter().copied()), "{rig:?}, transposed: {transposed}");
        }
    }
}

/// The last column of A holds its row's number, and B is a column of ones.
fn an_input_past_2_to_the_31() {
    let (device, m, k) = (gpu(), 12347, 174_000);
    let want: Vec<f32> = (0..m).map(|row| row as f32).collect();
    let ones = Buffer::holding(&device, &vec![1.0; k]).unwrap();
    for extent in [dense(m, k), dense(k, m).transposed()] {
        let mut a = Buffer::zeros(&device, m * k).unwrap();
        (0..m).for_each(|row| a.write(extent.index(row, k - 1), &want[row..=row]).unwrap());
        let (a, b) = (a.view(extent).unwrap(), ones.view(dense(k, 1)).unwrap());
        for rig in every_kernel(&device) {
            // The transposed product makes it the right operand.
            for (a, b, c_extent) in [(a, b, dense(m, 1)), (b.t(), a.t(), dense(1, m))] {
                let mut c = Buffer::holding(&device, &vec![f32::NAN; m]).unwrap();
                rig.engine.gemm(1.0, a, b, 0.0, c.view_mut(c_extent).unwrap(), None).unwrap();
                assert!(c.to_vec().unwrap() == want, "{rig:?}, {extent:?} into {c_extent:?}");
            }
        }
    }
}

fn an_output_past_2_to_the_31() {
    let (device, side, k) = (gpu(), 46341, 64);
    let ones = Buffer::holding(&device, &vec![1.0; side * k]).unwrap();
    let (a, b) = (ones.view(dense(side, k)).unwrap(), ones.view(dense(k, side)).unwrap());
    let mut c = Buffer::zeros(&device, side * side).unwrap();
    for rig in every_kernel(&device) {
        spoil(&rig, &mut c, [side; 2]);
        rig.engine.gemm(1.0, a, b, 0.0, c.view_mut(dense(side, side)).unwrap(), None).unwrap();
        assert!(part(&c, (side - 1) * side, side) == vec![64.0; side], "{rig:?}");
        assert!(row_sums(&device, &c, [side; 2]) == vec![64.0 * side as f32; side], "{rig:?}");
    }
}

/// A column times a number, and a number times a row. Ones mark the column's ends.
fn the_longest_side() {
    const SIDE: usize = i32::MAX as usize;
    const END: usize = 1000;
    let device = gpu();
    let [mut long, mut c] = [(); 2].map(|()| Buffer::zeros(&device, SIDE + 1).unwrap());
    long.write(0, &[1.0; END]).unwrap();
    long.write(SIDE - END, &[1.0; END]).unwrap();
    let three = Buffer::holding(&device, &[3.0]).unwrap();
    let (column, three) = (long.view(dense(SIDE, 1)).unwrap(), three.view(dense(1, 1)).unwrap());

    let mut want = vec![0.0; 1 << 16];
    (want[0], want[(1 << 16) - 1]) = (3.0 * END as f32, 3.0 * END as f32);
    for rig in every_kernel(&device) {
        for (a, b) in [(column, three), (three, column.t())] {
            spoil(&rig, &mut c, [1, SIDE]);
            let extent = Extent::new(a.rows(), b.cols(), 1, 1).unwrap();
            rig.engine.gemm(1.0, a, b, 0.0, c.view_mut(extent).unwrap(), None).unwrap();
            assert!(row_sums(&device, &c, [1 << 16, 1 << 15]) == want, "{rig:?}, {extent:?}");
        }
    }
}
