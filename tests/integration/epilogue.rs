//! The fused epilogue, on values whose results are known.

use gemm_ladder::foreign::Epilogue;
use gemm_ladder::lab::case::Dtype;
use gemm_ladder::lab::device::{
    AnyMut, AnyRef, CallOptions, Choice, DeviceArray, Extent, HostArray, Kernel, LabDevice,
    Request, Setup,
};
use gemm_ladder::{Activation, GemmOptions, Ladder, MatMut, MatRef, Result};

use crate::library::download;
use crate::support::{AsF32, Rig, dense, every_kernel, refused};

crate::tests! {
    Gpu => [
        the_result_is_rounded_once,
        the_whole_formula_holds_in_every_layout,
        tiles_follow_each_other_with_a_long_or_a_short_k,
        with_no_product_the_rest_still_applies,
        split_k_ends_with_the_epilogue,
        each_panel_gets_its_own_part_of_the_bias_and_of_c,
        gelu_is_accurate_on_both_sides_of_zero,
        nan_and_infinities_pass_as_in_pytorch,
        bad_options_are_named_and_leave_the_output_alone,
        a_linear_layer_runs_through_the_typed_api,
    ],
}

/// Every kernel, or on the slow emulator one for each way to the epilogue.
pub fn rigs(device: &LabDevice) -> Vec<Rig> {
    let mut all = every_kernel(device);
    if device.is_emulator() {
        let rungs = ["cp-async", "mma-pipelined", "tf32"];
        all.retain(|rig| !rig.is_rung() || rungs.contains(&rig.kernel.name()));
        all.retain(|rig| rig.dtype != Dtype::F16 || rig.kernel.rung().is_none());
    }
    all
}

/// From -2 to 2, so that short sums of their products are exact in every type.
pub fn integers(len: usize, step: usize) -> Vec<f32> {
    (0..len).map(|i| ((i * step + i / 7) % 5) as f32 - 2.0).collect()
}

/// Of two dense row-major matrices.
pub fn sum_at([_, n, k]: [usize; 3], a: &[f32], b: &[f32], (row, col): (usize, usize)) -> f32 {
    (0..k).map(|i| a[row * k + i] * b[i * n + col]).sum()
}

pub fn submit<'a>(
    rig: &Rig,
    (alpha, a, b): (f64, AnyRef<'a>, AnyRef<'a>),
    (beta, d): (f64, AnyMut),
    epilogue: Epilogue<AnyRef<'a>>,
) -> Result<()> {
    let request = Request { epilogue, ..Request::gemm(alpha, a, b, beta, d) };
    rig.engine.submit(request, CallOptions::default(), |_| Ok(()))
}

/// `activation(A * B + bias)`, with a bias for each column.
fn layer(
    rig: &Rig,
    [m, n, k]: [usize; 3],
    inputs: [&[f32]; 3],
    activation: Activation,
) -> Vec<f64> {
    let ([a, b, bias], mut d) =
        (inputs.map(|x| rig.holding(x)), rig.holding(&vec![f32::NAN; m * n]));
    let bias = Some(bias.view(dense(1, n)).unwrap());
    let product = (1.0, a.view(dense(m, k)).unwrap(), b.view(dense(k, n)).unwrap());
    let epilogue = Epilogue { bias, activation, ..Epilogue::default() };
    submit(rig, product, (0.0, d.view_mut(dense(m, n)).unwrap()), epilogue).unwrap();
    let mut host = HostArray::zeros(rig.dtype, m * n).unwrap();
    d.download(0, &mut host.bytes).unwrap();
    (0..m * n).map(|i| host.at(i)).collect()
}

/// The sum is the first integer that the type cannot hold.
fn the_result_is_rounded_once(device: &LabDevice) {
    for rig in rigs(device).iter().filter(|rig| rig.dtype.is_half()) {
        let k = if rig.dtype == Dtype::Bf16 { 257 } else { 2049 };
        for (m, n) in [(20, 24), (1, 24), (20, 1)] {
            let inputs = [vec![1.0; m * k], vec![1.0; k * n], vec![1.0 - k as f32; n]];
            let d = layer(rig, [m, n, k], inputs.each_ref().map(|x| &x[..]), Activation::None);
            assert_eq!(d, vec![1.0; m * n], "{rig:?}");
        }
    }
}

/// `relu(alpha * A * B - C + bias)` for two products that share B and C.
#[derive(Clone, Copy, Debug)]
struct Formula {
    sizes: [usize; 3],
    alpha: f32,
    /// Whether C and the ReLU are left out, as in a plain layer.
    is_linear: bool,
    is_per_row: bool,
    /// Whether D is column-major, and whether C is.
    col_major: [bool; 2],
    /// After each line of C.
    padding: usize,
    k_splits: Option<u32>,
}

impl Formula {
    fn new(sizes: [usize; 3]) -> Self {
        Self {
            sizes,
            alpha: 2.0,
            is_linear: false,
            is_per_row: false,
            col_major: [false; 2],
            padding: 3,
            k_splits: None,
        }
    }

    /// The bias starts one element in. Returns how many launches it took.
    fn assert_holds(self, rig: &Rig) -> usize {
        let Self { sizes: sizes @ [m, n, k], alpha, is_per_row, col_major, padding, .. } = self;
        let (beta, activation, least) = match self.is_linear {
            true => (0.0, Activation::None, f32::MIN),
            false => (-1.0, Activation::Relu, 0.0),
        };
        let lying = |is_col_major, pad| match is_col_major {
            true => Extent::new(m, n, 1, m + pad).unwrap(),
            false => Extent::new(m, n, n + pad, 1).unwrap(),
        };
        let (in_d, in_c) = (lying(col_major[0], 0), lying(col_major[1], padding));
        let (len, in_bias) = if is_per_row { (m, dense(m, 1)) } else { (n, dense(1, n)) };
        let (a, b) = (integers(2 * m * k, 3), integers(k * n, 2));
        let (c, bias) = (integers((m + padding) * (n + padding), 4), integers(2 * len + 1, 1));
        let mut expected = vec![0.0; 2 * m * n];
        for (index, row, col) in (0..2 * m * n).map(|i| (i / (m * n), i / n % m, i % n)) {
            let sum = alpha * sum_at(sizes, &a[index * m * k..], &b, (row, col));
            let term = bias[1 + index * len + if is_per_row { row } else { col }];
            expected[index * m * n + in_d.index(row, col)] =
                (sum + beta * c[in_c.index(row, col)] + term).max(least);
        }

        let [a, b, c, bias] = [a, b, c, bias].map(|values| rig.holding(&values));
        let mut d = rig.holding(&vec![f32::NAN; 2 * m * n]);
        let plain = Request::gemm(
            f64::from(alpha),
            a.view(dense(m, k).batched(2, m * k).unwrap()).unwrap(),
            b.view(dense(k, n)).unwrap(),
            f64::from(beta),
            d.view_mut(in_d.batched(2, m * n).unwrap()).unwrap(),
        );
        let epilogue = Epilogue {
            bias: Some(bias.view(in_bias.at(1).batched(2, len).unwrap()).unwrap()),
            activation,
            c: Some(c.view(in_c).unwrap()),
            ..Epilogue::default()
        };
        let choice =
            self.k_splits.map(|k_splits| Choice::new(rig.kernel.rung().unwrap(), k_splits));
        let (options, mut launches) = (CallOptions { choice, ..CallOptions::default() }, 0);
        let outcome = rig.engine.submit(Request { epilogue, ..plain }, options, |plan| {
            launches = plan.steps.len();
            Ok(())
        });
        outcome.unwrap_or_else(|error| panic!("{rig:?}, {self:?}: {error}"));
        // A sum may be too large for 16 bits to hold exactly.
        let expected = rig.holding(&expected).to_vec().unwrap();
        assert!(d.to_vec().unwrap() == expected, "{rig:?}, {self:?}");
        launches
    }
}

fn the_whole_formula_holds_in_every_layout(device: &LabDevice) {
    for rig in rigs(device) {
        for (sizes, is_per_row, col_major) in [
            ([136, 200, 24], false, [false, false]),
            ([37, 45, 19], true, [false, true]),
            ([37, 45, 19], false, [true, true]),
            ([37, 45, 19], true, [true, false]),
            ([70, 1, 40], true, [false, false]),
            ([1, 70, 40], false, [false, true]),
        ] {
            Formula { is_per_row, col_major, ..Formula::new(sizes) }.assert_holds(&rig);
        }
    }
}

/// On one SM. A tile is stored within the next one's steps, or after too few of them.
/// With even padding C is read in pairs.
fn tiles_follow_each_other_with_a_long_or_a_short_k(device: &LabDevice) {
    let device = LabDevice::open(Setup { sms: Some(1), ..device.setup }).unwrap();
    for (name, dtype) in [
        ("wgmma-64x64", Dtype::Bf16),
        ("wgmma-128x256", Dtype::Bf16),
        ("tf32", Dtype::F32),
        ("mma-64x64", Dtype::Bf16),
    ] {
        let kernel: Kernel = name.parse().unwrap();
        if device.engine(kernel).is_err() {
            continue;
        }
        let rig = Rig { dtype, ..Rig::new(&device, kernel) };
        for (k, padding, is_per_row) in [(704, 2, false), (256, 2, true), (256, 1, false)] {
            Formula { padding, is_per_row, k_splits: Some(1), ..Formula::new([75, 330, k]) }
                .assert_holds(&rig);
        }
    }
}

fn with_no_product_the_rest_still_applies(device: &LabDevice) {
    for dtype in Dtype::REAL {
        let rig = Rig { dtype, ..Rig::new(device, Kernel::AUTO) };
        let no_alpha = Formula { alpha: 0.0, col_major: [false, true], ..Formula::new([9, 70, 5]) };
        assert_eq!(no_alpha.assert_holds(&rig), 1);
        assert_eq!(Formula { is_per_row: true, ..Formula::new([9, 70, 0]) }.assert_holds(&rig), 1);
    }
}

fn split_k_ends_with_the_epilogue(device: &LabDevice) {
    let splits = |rig: &&Rig| match rig.is_rung() {
        true => ["cp-async", "tf32"].contains(&rig.kernel.name()),
        false => rig.kernel.rung().is_some(),
    };
    for rig in rigs(device).iter().filter(splits) {
        let whole = Formula { k_splits: Some(2), ..Formula::new([21, 38, 520]) };
        for formula in [whole, Formula { alpha: 1.0, is_linear: true, ..whole }] {
            assert!(formula.assert_holds(rig) > 1);
        }
    }
}

/// The rung's sums would take 360 KB.
fn each_panel_gets_its_own_part_of_the_bias_and_of_c(device: &LabDevice) {
    let frugal = LabDevice::open(Setup { budget: Some(140 << 10), ..device.setup }).unwrap();
    let rig = Rig::new(&frugal, "cp-async".parse().unwrap());
    for is_per_row in [false, true] {
        assert!(Formula { is_per_row, ..Formula::new([300, 300, 8]) }.assert_holds(&rig) > 4);
    }
}

/// The activation of each of these, which come in as the bias of a product of zeros.
fn activated(rig: &Rig, rows: usize, values: &[f32], activation: Activation) -> Vec<f64> {
    let (n, k) = (values.len(), 8);
    let d = layer(rig, [rows, n, k], [&vec![0.0; rows * k], &vec![0.0; k * n], values], activation);
    d[(rows - 1) * n..].to_vec()
}

/// Relative to the result, however small that is. The error may grow with the exponent of the tail,
/// as that of rounding x itself does.
fn gelu_is_accurate_on_both_sides_of_zero(device: &LabDevice) {
    let tanh_form = |x: f64| {
        let u = (2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3));
        1.0 / (1.0 + (-2.0 * u).exp())
    };
    let erf_form = |x: f64| 0.5 * libm::erfc(-x * std::f64::consts::FRAC_1_SQRT_2);
    // Sixteenths, which every type holds, and some that are tiny.
    let tiny = [-1.0, 1.0].map(|sign| sign / 4096.0);
    let xs: Vec<f32> = (-144..144).map(|i| i as f32 / 16.0).chain(tiny).collect();
    for rig in rigs(device) {
        let (unit, rounding, least) = match rig.dtype {
            Dtype::F64 => (f64::EPSILON, 0.0, 0.0),
            Dtype::F16 => (f32::EPSILON.into(), 0.5f64.powi(11), 0.5f64.powi(25)),
            Dtype::Bf16 => (f32::EPSILON.into(), 0.5f64.powi(8), 0.0),
            _ => (f32::EPSILON.into(), 0.0, 0.0),
        };
        let forms =
            [(Activation::Gelu, erf_form as fn(f64) -> f64), (Activation::GeluTanh, tanh_form)];
        for (rows, (activation, sigmoid)) in
            forms.into_iter().flat_map(|form| [(1, form), (9, form)])
        {
            for (&x, found) in xs.iter().zip(activated(&rig, rows, &xs, activation)) {
                let (x, factor) = (f64::from(x), sigmoid(x.into()));
                let bound =
                    (unit * (4.0 - 3.0 * factor.ln()) + rounding) * (x * factor).abs() + least;
                assert!(
                    (found - x * factor).abs() <= bound,
                    "{rig:?}: {activation:?}({x}) = {found}"
                );
            }
        }
    }
}

fn nan_and_infinities_pass_as_in_pytorch(device: &LabDevice) {
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    let xs = [nan, infinity, -infinity, 32768.0, -32768.0, 0.0];
    for rig in rigs(device) {
        for (activation, of_minus_infinity) in
            [(Activation::Relu, 0.0), (Activation::Gelu, nan), (Activation::GeluTanh, nan)]
        {
            let expected = [nan, infinity, of_minus_infinity, 32768.0, 0.0, 0.0].map(f64::from);
            let found = activated(&rig, 3, &xs, activation);
            let same = |(x, y): (&f64, f64)| *x == y || (x.is_nan() && y.is_nan());
            assert!(found.iter().zip(expected).all(same), "{rig:?}: {activation:?} gave {found:?}");
        }
    }
}

fn bad_options_are_named_and_leave_the_output_alone(device: &LabDevice) {
    let (rig, none) = (Rig::new(device, Kernel::AUTO), Epilogue::default());
    let (ones, mut d) = (rig.holding(&[1.0; 64]), rig.holding(&[7.0; 12]));
    let halves = DeviceArray::zeros(device, Dtype::Bf16, 64).unwrap();
    let of = |extent| ones.view(extent).ok();
    let within_d = |offset: usize, rows, cols| {
        let first = (d.address() as *const f32).wrapping_add(offset);
        // SAFETY: the elements are D's, and the call that gets the view is refused.
        Some(unsafe { MatRef::from_raw(first, rows, cols, cols, 1) }.unwrap().into())
    };
    for (argument, epilogue) in [
        ("bias", Epilogue { bias: of(dense(1, 3)), ..none }),
        ("bias", Epilogue { bias: of(dense(3, 4)), ..none }),
        ("bias", Epilogue { bias: of(dense(1, 4).batched(2, 4).unwrap()), ..none }),
        ("bias", Epilogue { bias: halves.view(dense(1, 4)).ok(), ..none }),
        ("c", Epilogue { c: of(dense(4, 3)), ..none }),
        ("c", Epilogue { c: halves.view(dense(3, 4)).ok(), ..none }),
        ("alpha", Epilogue { device_alpha: of(dense(2, 1)), ..none }),
        ("beta", Epilogue { device_beta: halves.view(dense(1, 1)).ok(), ..none }),
        ("c", Epilogue { bias: within_d(8, 1, 4), ..none }),
        ("c", Epilogue { device_beta: within_d(11, 1, 1), ..none }),
        ("d", Epilogue { c: within_d(1, 3, 4), ..none }),
    ] {
        let product = (1.0, of(dense(3, 5)).unwrap(), of(dense(5, 4)).unwrap());
        let output = (1.0, d.view_mut(dense(3, 4)).unwrap());
        assert_eq!(refused(submit(&rig, product, output, epilogue)), argument);
        assert_eq!(d.to_vec().unwrap(), [7.0; 12]);
    }
}

fn a_linear_layer_runs_through_the_typed_api() {
    let ladder = Ladder::open(0).unwrap();
    let upload = |values: &[f32]| ladder.stream().clone_htod(values).unwrap();
    let (x, bias) = (upload(&[1., 2., 3., 4., 5., 6.]), upload(&[-20., 1.]));
    let (residual, mut d) = (upload(&[1., 2., 3., 4.]), upload(&[f32::NAN; 4]));
    let x = MatRef::row_major(&x, 2, 3).unwrap();
    let options = GemmOptions::new()
        .bias(MatRef::row_major(&bias, 1, 2).unwrap())
        .c(MatRef::row_major(&residual, 2, 2).unwrap())
        .activation(Activation::Relu);
    ladder.gemm_ex(1., x, x.t(), 2., MatMut::row_major(&mut d, 2, 2).unwrap(), options).unwrap();
    assert_eq!(download(&d), [0., 37., 18., 86.]);
    assert_eq!(download(&residual), [1., 2., 3., 4.]);
}
