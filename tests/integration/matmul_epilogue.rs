//! `ladder matmul` with a bias and an activation.

use gemm_ladder::lab::case::Dtype;
use gemm_ladder::lab::device::{Kernel, LabDevice};

use crate::npy_files::{Files, npy, plain};

crate::tests! {
    Nothing => [a_bias_that_does_not_fit_is_refused_with_the_cause],
    Gpu => [
        a_bias_broadcasts_as_in_numpy,
        the_activation_comes_last,
        a_sum_is_rounded_only_after_its_bias,
        every_rung_adds_a_bias,
    ],
}

const A: [f32; 4] = [1., 2., 3., 4.];
const B: [f32; 6] = [1., 0., -1., 0., 1., -1.];

/// Their product is `[[1, 2, -3], [3, 4, -7]]`, and C0 is all ones.
fn with_bias(bias: &[u8]) -> Files {
    Files::new(&[&plain("(2, 2)", &A), &plain("(2, 3)", &B), &plain("(2, 3)", &[1.; 6]), bias])
}

fn a_bias_that_does_not_fit_is_refused_with_the_cause() {
    let options = "-o c.npy --bias bias.npy";
    for (shape, count, cause) in [
        ("(2,)", 2, "a length of 2 does not broadcast to 3"),
        ("(3, 1)", 3, "a length of 3 does not broadcast to 2"),
        ("(2, 3)", 6, "one row or one column"),
        ("(1, 1, 3)", 3, "more dimensions"),
        ("()", 1, "a value for each column, or for each row"),
    ] {
        let named = format!("bias.npy has shape {shape}, but the product has shape (2, 3)");
        with_bias(&plain(shape, &vec![0.; count])).refused(options, &[&named, cause]);
    }
    let in_type = |descr| with_bias(&npy(descr, false, "(3,)", &[0.; 6]));
    in_type("'<f8'").refused(options, &["bias.npy is f64, but the result is f32", "--dtype"]);
    in_type("'<i4'").refused(options, &["bias.npy", "int32", "--dtype"]);
    in_type("'<c8'").refused(&format!("{options} --dtype f32"), &["bias.npy", "no imaginary part"]);
    with_bias(&plain("(3,)", &[0.; 2])).refused(options, &["bias.npy", "truncated"]);
    with_bias(b"").refused("-o c.npy --bias absent.npy", &["absent.npy"]);
    with_bias(b"").refused("-o c.npy --activation tanh", &["relu, gelu, gelu-tanh"]);
    let vector = npy("'<c8'", false, "(2,)", &A);
    Files::new(&[&vector, &vector]).refused("-o c.npy --activation relu", &["real types", "c32"]);
}

fn a_bias_broadcasts_as_in_numpy(device: &LabDevice) {
    let (a, b, vector) = (plain("(2, 2)", &A), plain("(2, 3)", &B), plain("(2,)", &[1., 1.]));
    let batch = plain("(2, 2, 2)", &[A, A.map(|x| -x)].concat());
    let check = |[a, b]: [&[u8]; 2], bias: Vec<u8>, shape: &[u64], values: &[f32]| {
        let product = Files::new(&[a, b, b"", &bias]).product(device, "--bias bias.npy");
        assert_eq!(product, (shape.into(), values.into()));
    };
    let (three, two) = ([10., 20., 30.], [10., 20.]);
    let by_column = [11., 22., 27., 13., 24., 23.];
    check([&a, &b], plain("(3,)", &three), &[2, 3], &by_column);
    check([&a, &b], npy("'>f2'", true, "(1, 3)", &three), &[2, 3], &by_column);
    check([&a, &b], plain("(2, 1)", &two), &[2, 3], &[11., 12., 7., 23., 24., 13.]);
    // In a square product too, a vector has a value for each column.
    check([&a, &a], plain("(2,)", &two), &[2, 2], &[17., 30., 25., 42.]);

    check([&a, &vector], plain("(2,)", &two), &[2], &[13., 27.]);
    check([&vector, &b], plain("(3,)", &three), &[3], &[11., 21., 28.]);
    check([&vector, &vector], plain("()", &[5.]), &[], &[7.]);
    check([&batch, &vector], plain("(2,)", &two), &[2, 2], &[13., 27., 7., 13.]);
    check([&batch, &vector], plain("(2, 1)", &two), &[2, 2], &[13., 17., 17., 13.]);

    let shared = [by_column, [9., 18., 33., 7., 16., 37.]].concat();
    check([&batch, &b], plain("(3,)", &three), &[2, 2, 3], &shared);
    let each = [by_column, [-1., -2., 3., -3., -4., 7.]].concat();
    check([&batch, &b], plain("(2, 1, 3)", &[three, [0.; 3]].concat()), &[2, 2, 3], &each);
    let no_terms = [plain("(2, 0)", &[]), plain("(0, 3)", &[])];
    check([&no_terms[0], &no_terms[1]], plain("(3,)", &three), &[2, 3], &[three, three].concat());
}

fn the_activation_comes_last(device: &LabDevice) {
    let files = with_bias(&plain("(3,)", &[-2., -5., 4.]));
    let run = |options: &str| files.product(device, options).1;
    assert_eq!(run("--activation relu"), [1., 2., 0., 3., 4., 0.]);
    // The arguments are [[1, 0, -1], [5, 4, -9]].
    let with = |activation| {
        run(&format!("--alpha 2 --beta 1 --c c0.npy --bias bias.npy --activation {activation}"))
    };
    assert_eq!(with("relu"), [1., 0., 0., 5., 4., 0.]);
    for (activation, of_one) in [("gelu", 0.841_344_7), ("gelu-tanh", 0.841_192)] {
        let mut pairs = with(activation).into_iter().zip([of_one, 0., of_one - 1.]);
        assert!(pairs.all(|(got, want)| (got - want).abs() < 1e-6), "{activation}");
    }
}

/// 257 has more bits than bf16.
fn a_sum_is_rounded_only_after_its_bias(device: &LabDevice) {
    let (a, b) = (plain("(2, 2)", &[256., 1., 256., 1.]), plain("(2, 2)", &[1.; 4]));
    let files = Files::new(&[&a, &b, b"", &plain("(2,)", &[-256.; 2])]);
    assert_eq!(files.product(device, "--dtype bf16 --bias bias.npy").1, [1.; 4]);
}

fn every_rung_adds_a_bias(device: &LabDevice) {
    let files = with_bias(&plain("(2, 1)", &[-2., 5.]));
    for rung in Kernel::every_rung().into_iter().filter(|&rung| device.engine(rung).is_ok()) {
        let types = [Dtype::F32, Dtype::Bf16, Dtype::F64];
        let dtype = types.into_iter().find(|&dtype| rung.takes(dtype)).unwrap();
        let options = "--beta 1 --c c0.npy --bias bias.npy --activation relu";
        let (options, precision) =
            (format!("--rung {rung} --dtype {dtype} {options}"), rung.precision());
        let values: Vec<f64> = match dtype {
            Dtype::F64 => files.written(device, &options, precision).1,
            _ => files
                .written::<f32>(device, &options, precision)
                .1
                .into_iter()
                .map(f64::from)
                .collect(),
        };
        assert_eq!(values, [0., 1., 0., 9., 10., 0.], "{rung}");
    }
}
