//! Offsets past 2^31 elements, and the longest side and batch, on every kernel.

use gemm_ladder::lab::case::Dtype;
use gemm_ladder::lab::device::{DeviceArray, DeviceId, Extent, LabDevice};

use crate::support::{AsF32, Rig, dense, kernels_for, raw_mut};

crate::tests! {
    Memory(18) => [blocks_of_one_wide_matrix, a_batch_far_apart, an_output_past_2_to_the_31],
    Memory(26) => [an_input_past_2_to_the_31],
    Memory(52) => [the_longest_side, the_longest_batch],
}

/// Addresses are worked out alike for the two 16-bit types.
const SIZES: [Dtype; 3] = [Dtype::F32, Dtype::Bf16, Dtype::F64];

fn gpu() -> LabDevice {
    LabDevice::open(DeviceId::Gpu(0)).unwrap()
}

fn part(buffer: &DeviceArray, start: usize, len: usize) -> Vec<f32> {
    let mut values = vec![0.0; len];
    buffer.read(start, &mut values).unwrap();
    values
}

/// Fills an m x n output with NaN, by the kernel that scales.
fn fill_with_nan(rig: &Rig, c: &mut DeviceArray, [m, n]: [usize; 2]) {
    let none = rig.holding(&[]);
    let (a, b) = (none.view(dense(m, 0)).unwrap(), none.view(dense(0, n)).unwrap());
    rig.engine.gemm(0.0, a, b, f64::NAN, c.view_mut(dense(m, n)).unwrap(), None).unwrap();
    assert!(part(c, m * n - 1, 1)[0].is_nan(), "{rig:?}");
}

/// Looks at every element without a download: a NaN or a wrong value changes its row's sum.
fn row_sums(rig: &Rig, matrix: &DeviceArray, [rows, cols]: [usize; 2]) -> Vec<f32> {
    let ones = rig.holding(&vec![1.0; cols]);
    // These need the least workspace.
    let (kernel, of_sums) = match rig.dtype {
        Dtype::F16 | Dtype::Bf16 => ("mma-pipelined", Dtype::F32),
        Dtype::F32 => ("cp-async", Dtype::F32),
        _ => ("dmma-32x32", Dtype::F64),
    };
    let mut sums = DeviceArray::zeros(&rig.device, of_sums, rows).unwrap();
    let (a, b) = (matrix.view(dense(rows, cols)).unwrap(), ones.view(dense(cols, 1)).unwrap());
    let engine = rig.device.engine(kernel.parse().unwrap()).unwrap();
    engine.gemm(1.0, a, b, 0.0, sums.view_mut(dense(rows, 1)).unwrap(), None).unwrap();
    sums.to_vec().unwrap()
}

/// A, B and C lie side by side in the rows of one matrix, as in a blocked factorization. The
/// emulator can run it, since its memory takes room only where it is used.
fn blocks_of_one_wide_matrix(device: &LabDevice) {
    const SIDE: usize = 264;
    const PITCH: usize = 1 << 23;
    let value = |block: usize, row: usize, col: usize| {
        ((block + row * 7 + col * 3 + row * col) % 5) as f32 - 2.0
    };
    for (dtype, transposed) in SIZES.into_iter().flat_map(|dtype| [(dtype, false), (dtype, true)]) {
        let mut whole = DeviceArray::zeros(device, dtype, SIDE * PITCH).unwrap();
        for row in 0..SIDE {
            let values: Vec<_> =
                (0..2 * SIDE).map(|col| value(col / SIDE, row, col % SIDE)).collect();
            whole.write(row * PITCH, &values).unwrap();
        }
        let at = |block, row, col| {
            if transposed { value(block, col, row) } else { value(block, row, col) }
        };
        let element = |i: usize| (0..SIDE).map(|k| at(0, i / SIDE, k) * at(1, k, i % SIDE)).sum();
        let want: Vec<f32> = (0..SIDE * SIDE).map(|i| dtype.round(element(i))).collect();
        let (down, right) = if transposed { (1, PITCH) } else { (PITCH, 1) };
        let block = Extent::new(SIDE, SIDE, down, right).unwrap();
        let [a, b] = [0, SIDE].map(|col| whole.view(block.at(col)).unwrap());
        // Each call gets a block of its own, which is still zero.
        for (rig, c_col) in kernels_for(device, dtype).iter().zip((2 * SIDE..).step_by(SIDE)) {
            // SAFETY: the block lies within `whole`, which outlives the download below.
            let c = unsafe { raw_mut(&whole, c_col, [SIDE, SIDE, PITCH, 1], (1, 0)) };
            rig.engine.gemm(1.0, a, b, 0.0, c, None).unwrap();
            let got = (0..SIDE).flat_map(|row| part(&whole, row * PITCH + c_col, SIDE));
            assert!(got.eq(want.iter().copied()), "{rig:?}, transposed: {transposed}");
        }
    }
}

/// The third matrix of A, B and C lies past 2^31. A long k is split, and an odd stride has
/// 16-bit operands packed. A second call only scales.
fn a_batch_far_apart(device: &LabDevice) {
    const SIDE: usize = 8;
    const ROOM: usize = 1 << 15;
    for (dtype, stride) in
        SIZES.into_iter().flat_map(|dtype| [(dtype, 1 << 30), (dtype, (1 << 30) + 1)])
    {
        let mut whole = DeviceArray::zeros(device, dtype, 2 * stride + 3 * ROOM).unwrap();
        for batch_index in 0..3 {
            whole.write(batch_index * stride, &vec![batch_index as f32 + 1.0; 2 * ROOM]).unwrap();
        }
        let batch = |extent: Extent| whole.view(extent.batched(3, stride).unwrap()).unwrap();
        // Each product gets a block of its own, which is still zero.
        let mut starts = (2 * ROOM..3 * ROOM).step_by(SIDE * SIDE);
        for rig in kernels_for(device, dtype) {
            for k in if rig.is_rung() { vec![16] } else { vec![16, ROOM / SIDE] } {
                let (a, b) = (batch(dense(SIDE, k)), batch(dense(k, SIDE).at(ROOM)));
                let start = starts.next().unwrap();
                for (alpha, beta) in [(1.0, 0.0), (0.0, 2.0)] {
                    // SAFETY: the blocks lie within `whole`, which outlives the download below.
                    let c = unsafe { raw_mut(&whole, start, [SIDE, SIDE, SIDE, 1], (3, stride)) };
                    rig.engine.gemm(alpha, a, b, beta, c, None).unwrap();
                }
                let got = [0, 1, 2].map(|index| part(&whole, start + index * stride, SIDE * SIDE));
                let want = [1, 4, 9].map(|square| vec![(2 * k * square) as f32; SIDE * SIDE]);
                assert_eq!(got, want, "{rig:?}, k {k}, stride {stride}");
            }
        }
    }
}

/// The last column of A counts the rows, and B is a column of ones.
fn an_input_past_2_to_the_31() {
    let (device, m, k) = (gpu(), 12347, 174_000);
    let extents = [dense(m, k), dense(k, m).transposed()];
    for (dtype, extent) in SIZES.into_iter().flat_map(|dtype| extents.map(|extent| (dtype, extent)))
    {
        // Even TF32 holds these.
        let want: Vec<f32> = (0..m).map(|row| dtype.round((row % 2039) as f32)).collect();
        let ones = DeviceArray::holding(&device, dtype, &vec![1.0; k]).unwrap();
        let mut a = DeviceArray::zeros(&device, dtype, m * k).unwrap();
        (0..m).for_each(|row| a.write(extent.index(row, k - 1), &want[row..=row]).unwrap());
        // The transposed product makes it the right operand.
        let products = [
            (a.view(extent).unwrap(), ones.view(dense(k, 1)).unwrap(), dense(m, 1)),
            (ones.view(dense(1, k)).unwrap(), a.view(extent.transposed()).unwrap(), dense(1, m)),
        ];
        for rig in kernels_for(&device, dtype) {
            for (a, b, c_extent) in products {
                let mut c = rig.holding(&vec![f32::NAN; m]);
                rig.engine.gemm(1.0, a, b, 0.0, c.view_mut(c_extent).unwrap(), None).unwrap();
                assert!(c.to_vec().unwrap() == want, "{rig:?}, {extent:?} into {c_extent:?}");
            }
        }
    }
}

/// With an odd side, and with one that TMA can store to.
fn an_output_past_2_to_the_31() {
    let (device, k) = (gpu(), 64);
    for (dtype, side) in SIZES.into_iter().flat_map(|dtype| [(dtype, 46341), (dtype, 46344)]) {
        let ones = DeviceArray::holding(&device, dtype, &vec![1.0; side * k]).unwrap();
        let (a, b) = (ones.view(dense(side, k)).unwrap(), ones.view(dense(k, side)).unwrap());
        let mut c = DeviceArray::zeros(&device, dtype, side * side).unwrap();
        for rig in kernels_for(&device, dtype) {
            fill_with_nan(&rig, &mut c, [side; 2]);
            rig.engine.gemm(1.0, a, b, 0.0, c.view_mut(dense(side, side)).unwrap(), None).unwrap();
            assert!(part(&c, (side - 1) * side, side) == vec![64.0; side], "{rig:?}");
            assert!(row_sums(&rig, &c, [side; 2]) == vec![64.0 * side as f32; side], "{rig:?}");
        }
    }
}

const LONGEST: usize = i32::MAX as usize;

/// Multiplies a long run of elements by a number, as each of `forms` lays it out: the run's extent,
/// and whether it is the left operand. Ones mark its ends.
fn assert_scales_the_longest(forms: &[(Extent, bool)], takes_it: fn(&Rig) -> bool) {
    const END: usize = 1000;
    let device = gpu();
    let mut want = vec![0.0; 1 << 16];
    (want[0], want[(1 << 16) - 1]) = (3.0 * END as f32, 3.0 * END as f32);
    for dtype in SIZES {
        let [mut long, mut c] =
            [(); 2].map(|()| DeviceArray::zeros(&device, dtype, 1 << 31).unwrap());
        long.write(0, &[1.0; END]).unwrap();
        long.write(LONGEST - END, &[1.0; END]).unwrap();
        let three = DeviceArray::holding(&device, dtype, &[3.0]).unwrap();
        let three = three.view(dense(1, 1)).unwrap();
        // Each rig's pool is freed before the next one's grows.
        for rig in kernels_for(&device, dtype).into_iter().filter(takes_it) {
            for &(extent, is_left) in forms {
                let run = long.view(extent).unwrap();
                let (a, b) = if is_left { (run, three) } else { (three, run) };
                fill_with_nan(&rig, &mut c, [1, LONGEST]);
                rig.engine.gemm(1.0, a, b, 0.0, c.view_mut(extent).unwrap(), None).unwrap();
                assert!(row_sums(&rig, &c, [1 << 16, 1 << 15]) == want, "{rig:?}, {extent:?}");
            }
        }
    }
}

/// The planner passes over a tile that does not divide 2^31. The f64 rung keeps an exponent for every
/// row at once, which is more than the budget holds.
fn the_longest_side() {
    assert_scales_the_longest(&[(dense(LONGEST, 1), true), (dense(1, LONGEST), false)], |rig| {
        let mut sides = rig.kernel.name().split(['-', 'x']).flat_map(str::parse);
        sides.all(u32::is_power_of_two) && rig.kernel.name() != "modular-int8"
    });
}

/// It has more work tiles than one launch takes.
fn the_longest_batch() {
    let numbers = dense(1, 1).batched(LONGEST, 1).unwrap();
    assert_scales_the_longest(&[(numbers, true)], |rig| rig.kernel.rung().is_none());
}
