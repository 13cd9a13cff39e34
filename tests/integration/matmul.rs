//! `ladder matmul` on files such as NumPy writes, and on broken ones.

use std::fs;

use gemm_ladder::lab::device::{DeviceId, LabDevice};
use half::f16;
use npyz::num_complex::Complex32;

use crate::npy_files::{FINE, Files, npy, plain};
use crate::support::assert_says;

crate::tests! {
    Nothing => [
        a_bad_file_is_named_with_the_cause,
        shapes_that_do_not_fit_are_named,
        types_that_do_not_go_together_are_named,
        bad_options_are_refused_before_any_work,
        a_failure_keeps_the_earlier_output,
        too_much_for_the_emulator_is_refused_by_the_header,
        a_large_batch_of_small_products_is_emulated,
        the_emulator_s_advice_works,
        it_names_the_precision_and_the_path_that_ran,
    ],
    Gpu => [
        either_order_and_either_byte_order_give_one_result,
        vectors_and_batches_follow_numpy,
        a_lone_matrix_is_broadcast_over_a_batch,
        a_vector_on_either_side_goes_to_gemv,
        a_complex_matrix_multiplies_a_vector,
        alpha_beta_and_empty_sides,
        float16_gives_float16_or_float32,
        float64_stays_float64_unless_a_type_is_named,
        two_batches_add_to_a_third,
        bf16_comes_from_raw_bytes_or_by_rounding,
        the_product_of_two_vectors_can_be_added_to,
        integers_are_converted_if_a_type_is_named,
    ],
}

const ONE_TO_SIX: [f32; 6] = [1., 2., 3., 4., 5., 6.];

fn a_bad_file_is_named_with_the_cause() {
    let good = plain("(2, 2)", &[0.; 4]);
    let bad: [(&[u8], &str); 18] = [
        (&npy("'<c32'", false, "(2, 2)", &[0.; 32]), "complex256"),
        (
            &npy("'<i4'", false, "(2, 2)", &[0.; 4]),
            "int32. Name the type to multiply in with --dtype",
        ),
        (&plain("(3L, 5L)", &[0.; 15]), "Python 2 wrote it"),
        (&plain("(2L,)", &[0.; 2]), "Python 2 wrote it"),
        (&plain("(2, 2", &[0.; 4]), "its header is damaged"),
        (&[b"\x93NUMPY\x04", &good[7..]].concat(), "its version of the .npy format"),
        (&npy("'|O'", false, "(2, 2)", &[0.; 8]), "Python objects"),
        (b"PK\x03\x04 and the rest of an archive", "such as a .npz file"),
        (&npy("[('x', '<f4')]", false, "(2, 2)", &[0.; 4]), "a record"),
        (&good[..good.len() - 1], "needs 16 bytes of data, and it has 15"),
        (&good[..40], "truncated"),
        (b"", "is empty"),
        (b"1.0,2.0\n3.0,4.0\n", "not a .npy file"),
        (&plain("(2, 1000000)", &[0.; 4]), "truncated"),
        (&plain("(4294967296, 4294967296)", &[0.; 4]), "past the limit"),
        (&plain("(0, 4294967296)", &[]), "past the limit"),
        (&plain("()", &[0.]), "0 dimensions"),
        (&plain("(1, 1, 2, 2)", &[0.; 4]), "4 dimensions"),
    ];
    for (bytes, cause) in bad {
        Files::new(&[&good, bytes]).refused("-o c.npy", &["b.npy", cause]);
    }
    Files::new(&[&good]).refused("-o c.npy", &["b.npy", "No such file"]);
}

fn shapes_that_do_not_fit_are_named() {
    let (wide, tall) = (plain("(2, 3)", &ONE_TO_SIX), plain("(3, 2)", &ONE_TO_SIX));
    Files::new(&[&wide, &wide])
        .refused("-o c.npy", &["a.npy has shape (2, 3)", "b.npy", "3 and 2"]);
    Files::new(&[&wide, &tall, &wide])
        .refused("-o c.npy --beta 1 --c c0.npy", &["c0.npy", "(2, 3)", "(2, 2)"]);
    let (two, three) = (plain("(2, 1, 1)", &[0.; 2]), plain("(3, 1, 1)", &[0.; 3]));
    Files::new(&[&two, &three]).refused("-o c.npy", &["batches of 2 and 3"]);
}

fn types_that_do_not_go_together_are_named() {
    let [single, half, raw] =
        ["'<f4'", "'<f2'", "'|V2'"].map(|dtype| npy(dtype, false, "(1, 1)", &[1.]));
    let refused = |files: &[&[u8]], options: &str, words: &[&str]| {
        Files::new(files).refused(&format!("-o c.npy {options}"), words);
    };
    refused(&[&half, &single], "", &["b.npy is f32, but a.npy is f16", "--dtype"]);
    refused(
        &[&half, &half, &single],
        "--beta 1 --c c0.npy",
        &["c0.npy is f32, but the result is f16"],
    );
    refused(&[&raw, &raw], "", &["a.npy", "--dtype bf16"]);
    refused(&[&single, &single], "--rung mma", &["mma takes f16 or bf16, not f32", "--dtype"]);
    refused(&[&half, &half], "--rung naive", &["naive takes f32, not f16"]);
    refused(&[&single, &single], "--out-dtype f16", &["in its own type, not in f16"]);
    let double = npy("'<f8'", false, "(1, 1)", &[f32::MAX]);
    refused(&[&single, &double], "", &["b.npy is f64, but a.npy is f32", "--dtype"]);
    refused(
        &[&single, &single, &double],
        "--beta 1 --c c0.npy",
        &["c0.npy is f64, but the result"],
    );
    refused(&[&double, &double], "--out-dtype f32", &["in its own type, not in f32"]);
    refused(&[&double, &double], "--rung naive", &["naive takes f32, not f64"]);
    refused(&[&double, &double], "--dtype bf16", &["a.npy: it holds 3.4", "range of bf16"]);
    refused(
        &[&single, &plain("(1, 1)", &[7e4])],
        "--dtype f16",
        &["b.npy: it holds 7e4", "range of f16"],
    );
    refused(&[&half, &half[..half.len() - 1]], "", &["needs 2 bytes of data, and it has 1"]);
}

fn float16_gives_float16_or_float32(device: &LabDevice) {
    let a = npy("'>f2'", true, "(2, 3)", &[1., 4., 2., 5., 3., 601.]);
    let c0 = npy("'<f2'", false, "(2, 2)", &[0.25; 4]);
    let files = Files::new(&[&a, &npy("'<f2'", false, "(3, 2)", &ONE_TO_SIX), &c0]);
    let (exact, options) = ([22.25, 28.25, 3024.25, 3634.25], "--beta 1 --c c0.npy");
    assert_eq!(files.product_as::<f16>(device, options).1, exact.map(f16::from_f32));
    for more in ["--out-dtype f32 --rung mma", "--dtype f32 --rung naive"] {
        assert_eq!(files.product(device, &format!("{options} {more}")).1, exact);
    }
}

fn float64_stays_float64_unless_a_type_is_named(device: &LabDevice) {
    let (a, b) =
        (npy("'<f8'", false, "(2, 3)", &ONE_TO_SIX), npy("'>f8'", true, "(3, 2)", &ONE_TO_SIX));
    let (files, exact) = (Files::new(&[&a, &b]), [14f32, 32., 32., 77.]);
    let scaled = exact.map(|sum| f64::from(sum) * FINE * 1e-100);
    assert_eq!(files.product_as::<f64>(device, "--alpha 1e-100").1, scaled);
    assert_eq!(files.product(device, "--dtype f32").1, exact);
    let files = Files::new(&[&plain("(2,)", &[16_777_216., 1.]), &plain("(2,)", &[1., 1.])]);
    assert_eq!(files.product_as::<f64>(device, "--dtype f64").1, [16_777_217.]);
}

fn two_batches_add_to_a_third(device: &LabDevice) {
    let (a, b) = (npy("'<f4'", true, "(3, 1, 2)", &ONE_TO_SIX), plain("(3, 2, 1)", &ONE_TO_SIX));
    let files = Files::new(&[&a, &b, &plain("(3, 1, 1)", &[1., 2., 3.])]);
    assert_eq!(
        files.product(device, "--beta 100 --c c0.npy"),
        (vec![3, 1, 1], vec![109., 226., 351.])
    );
    let files = Files::new(&[&plain("(0, 1, 2)", &[]), &plain("(2, 3)", &ONE_TO_SIX)]);
    assert_eq!(files.product(device, ""), (vec![0, 1, 3], vec![]));
}

fn bf16_comes_from_raw_bytes_or_by_rounding(device: &LabDevice) {
    let files = Files::new(&[&npy("'<V2'", false, "(2,)", &[3., 1.]), &plain("(2,)", &[257., 1.])]);
    assert_eq!(files.product(device, "--dtype bf16 --out-dtype f32").1, [769.]);
    assert_eq!(files.product(device, "--dtype bf16").1, [768.]);
}

fn the_product_of_two_vectors_can_be_added_to(device: &LabDevice) {
    let vector = plain("(2,)", &[1., 2.]);
    let files = Files::new(&[&vector, &vector]);
    assert_eq!(files.product(device, ""), (vec![], vec![5.]));
    assert_eq!(files.product(device, "--beta 10 --c c.npy"), (vec![], vec![55.]));
}

fn integers_are_converted_if_a_type_is_named(device: &LabDevice) {
    let integers = |descr: &str, fortran: bool, shape: &str, values: &[i128]| {
        let size: usize = descr[2..].parse().unwrap();
        let encode = |value: &i128| match descr.starts_with('>') {
            true => value.to_be_bytes()[16 - size..].to_vec(),
            false => value.to_le_bytes()[..size].to_vec(),
        };
        let header = npy(&format!("'{descr}'"), fortran, shape, &[]);
        [header, values.iter().flat_map(encode).collect()].concat()
    };
    let a = integers(">i2", true, "(2, 2)", &[1, -300, 2, 4]);
    let (b, c0) =
        (integers("|b1", false, "(2,)", &[1, 0]), integers("|u1", false, "(2,)", &[200, 1]));
    let sum = Files::new(&[&a, &b, &c0]).product(device, "--dtype f32 --beta 1 --c c0.npy");
    assert_eq!(sum.1, [201., -299.]);

    // By way of the nearest f64, the last two would be ties and round towards zero.
    let (one, past_a_tie) = (plain("(1,)", &[1.]), (1 << 60) + (1 << 36) + 1);
    for (descr, value) in [
        ("|i1", -128),
        ("<i4", -7),
        ("<u4", u32::MAX.into()),
        (">u8", u64::MAX.into()),
        ("<i8", past_a_tie),
        ("<i8", -past_a_tie),
    ] {
        let files = Files::new(&[&integers(descr, false, "(1,)", &[value]), &one]);
        assert_eq!(files.product(device, "--dtype f32").1, [value as f32]);
        assert_eq!(files.product_as::<f64>(device, "--dtype f64").1, [value as f64]);
    }
    Files::new(&[&integers("<i4", false, "(1,)", &[70000]), &one])
        .refused("-o c.npy --dtype f16", &["a.npy: it holds 7e4", "range of f16"]);
}

fn a_large_batch_of_small_products_is_emulated() {
    let a = plain("(70000, 2, 3)", &ONE_TO_SIX.repeat(70000));
    let files = Files::new(&[&a, &plain("(3, 2)", &ONE_TO_SIX)]);
    let product = files.product(&LabDevice::open(DeviceId::Emulator).unwrap(), "");
    assert!(product == (vec![70000, 2, 2], [22., 28., 49., 64.].repeat(70000)));
}

fn the_emulator_s_advice_works() {
    // Only a tile kernel takes a batch of this many.
    Files::new(&[&plain("(70000, 2, 3)", &[]), &plain("(3, 2)", &[])])
        .refused("-o c.npy --device emulator --rung fma-128x256", &["or --rung fma-16x32,"]);

    let ones = vec![1.; 600_000];
    let files = Files::new(&[&plain("(2, 300000)", &ones), &plain("(300000, 2)", &ones)]);
    let advice = "--rung naive --precision ieee";
    files.refused("-o c.npy --device emulator --precision split", &[advice]);
    assert_eq!(files.product(&LabDevice::open(DeviceId::Emulator).unwrap(), advice).1, [3e5; 4]);
}

fn bad_options_are_refused_before_any_work() {
    let one = plain("(1, 1)", &[1.]);
    let files = Files::new(&[&one, &one, &one]);
    files.refused("-o c.npy --beta 2", &["needs --c"]);
    files.refused("-o c.npy --c c0.npy", &["--beta"]);
    files.refused("-o c.npy --alpha 1e60", &["range of f32"]);
    files.refused("-o missing/c.npy", &["cannot write missing/c.npy"]);
    files.refused("-o .", &["not a regular file"]);
}

fn a_failure_keeps_the_earlier_output() {
    let one = plain("(1, 1)", &[1.]);
    let files = Files::new(&[&one, &one, b"earlier"]);
    files.run("-o c0.npy --device 999").failed(1, &[]);
    assert_eq!(fs::read(files.0.path().join("c0.npy")).unwrap(), b"earlier");
}

/// The files hold no data, so a refusal for their size shows that none was asked for.
fn too_much_for_the_emulator_is_refused_by_the_header() {
    for (a, b, limit) in [
        ("(8192, 8192)", "(8192, 8192)", "about a minute's work, which for auto is "),
        ("(100000, 64, 64)", "(64, 64)", "100000 times 64x64x64"),
        ("(100000000, 1)", "(1,)", "about a minute's work, and this is"),
        ("(30000, 1)", "(1, 30000)", "too large for the emulator"),
    ] {
        Files::new(&[&plain(a, &[]), &plain(b, &[])])
            .refused("-o c.npy --device emulator", &[limit]);
    }
}

fn a_lone_matrix_is_broadcast_over_a_batch(device: &LabDevice) {
    let files =
        Files::new(&[&plain("(32, 32)", &[1.; 1024]), &plain("(32, 32, 32)", &[1.; 32768])]);
    assert!(files.product(device, "") == (vec![32; 3], vec![32.; 32768]));
}

fn either_order_and_either_byte_order_give_one_result(device: &LabDevice) {
    let a = [plain("(2, 3)", &ONE_TO_SIX), npy("'>f4'", true, "(2, 3)", &[1., 4., 2., 5., 3., 6.])];
    let b = [
        npy("'>f4'", false, "(3, 2)", &ONE_TO_SIX),
        npy("'<f4'", true, "(3, 2)", &[1., 3., 5., 2., 4., 6.]),
    ];
    for (a, b) in a.iter().zip(&b) {
        assert_eq!(Files::new(&[a, b]).product(device, ""), (vec![2, 2], vec![22., 28., 49., 64.]));
    }
}

fn vectors_and_batches_follow_numpy(device: &LabDevice) {
    let product = |a: &[u8], b: &[u8]| Files::new(&[a, b]).product(device, "--rung tile-2d");
    let vector = plain("(3,)", &[1., 0., -2.]);
    assert_eq!(product(&vector, &plain("(3, 2)", &ONE_TO_SIX)), (vec![2], vec![-9., -10.]));
    assert_eq!(product(&vector, &vector), (vec![], vec![5.]));
    assert_eq!(product(&plain("(2, 1, 3)", &ONE_TO_SIX), &vector), (vec![2, 1], vec![-5., -8.]));
}

fn a_vector_on_either_side_goes_to_gemv(device: &LabDevice) {
    let (matrix, three, two) =
        (plain("(2, 3)", &ONE_TO_SIX), plain("(3,)", &[1., 0., -2.]), plain("(2,)", &[1., 10.]));
    for (a, b, kernel, want) in [
        (&matrix, &three, "by gemv-dot", vec![-5., -8.]),
        (&two, &matrix, "by gemv-axpy", vec![41., 52., 63.]),
    ] {
        let files = Files::new(&[a, b]);
        assert_eq!(files.product(device, "").1, want);
        assert_says(&files.says(device, ""), &[kernel]);
    }
}

/// The matrix is [[1 + 2i, 3 + 4i], [5 + 6i, 7 + 8i]], and the vector [i, 2].
fn a_complex_matrix_multiplies_a_vector(device: &LabDevice) {
    let matrix = npy("'>c8'", true, "(2, 2)", &[1., 2., 5., 6., 3., 4., 7., 8.]);
    let vector = npy("'<c8'", false, "(2,)", &[0., 1., 2., 0.]);
    let product =
        |files: &[&[u8]], options| Files::new(files).product_as::<Complex32>(device, options).1;
    let pair = |[a, b, c, d]: [f32; 4]| [Complex32::new(a, b), Complex32::new(c, d)];
    assert_eq!(product(&[&matrix, &vector], ""), pair([4., 9., 8., 21.]));
    assert_eq!(
        product(&[&vector, &matrix, &vector], "--beta 10 --c c0.npy"),
        pair([8., 23., 30., 19.])
    );
    assert_eq!(product(&[&matrix, &plain("(2,)", &[1., -1.])], "--dtype c32"), pair([-2.; 4]));

    let files = Files::new(&[&matrix, &vector]);
    assert_says(&files.says(device, ""), &["by gemv-"]);
    assert_says(&files.says(device, "--rung gemv-axpy"), &["by gemv-axpy"]);
    Files::new(&[&matrix, &vector])
        .refused("-o c.npy --dtype f32", &["a.npy: it is c32, and f32 has no imaginary part"]);
}

fn alpha_beta_and_empty_sides(device: &LabDevice) {
    let c0 = npy("'<f4'", true, "(2, 2)", &[1., 3., 2., 4.]);
    let options = "--alpha -2 --beta 10 --c c0.npy";
    let files = Files::new(&[&plain("(2, 3)", &ONE_TO_SIX), &plain("(3, 2)", &ONE_TO_SIX), &c0]);
    assert_eq!(files.product(device, options).1, [-34., -36., -68., -88.]);
    let files = Files::new(&[&plain("(2, 0)", &[]), &plain("(0, 2)", &[]), &c0]);
    assert_eq!(files.product(device, options).1, [10., 20., 30., 40.]);
    assert_eq!(
        Files::new(&[&plain("(0, 3)", &[]), &plain("(3, 2)", &ONE_TO_SIX)]).product(device, ""),
        (vec![0, 2], vec![])
    );
}

fn it_names_the_precision_and_the_path_that_ran() {
    let (side, fine) = (256, 1.0 + 1.0 / 65536.0);
    let shape = format!("({side}, {side})");
    let identity: Vec<f32> = (0..side * side).map(|i| f32::from(i % (side + 1) == 0)).collect();
    let run = |rows_with_a_tiny: usize, options: &str, words: &str| {
        let mut a = vec![fine; side * side];
        a.chunks_mut(side).take(rows_with_a_tiny).for_each(|row| row[0] /= 2f32.powi(40));
        let files = Files::new(&[&plain(&shape, &a), &plain(&shape, &identity)]);
        assert_says(&files.run(&format!("-o c.npy {options}")).succeeded(), &[words]);
        let file = npyz::NpyFile::new(fs::File::open(files.0.path().join("c.npy")).unwrap());
        assert_eq!(
            file.unwrap().into_vec::<f32>().unwrap() == a,
            !words.contains("precision tf32")
        );
    };
    let split = "--device emulator --precision split";
    run(0, split, "by split-parts-128x128 in f32 at precision split (fp16 parts) on");
    run(1, split, "at precision split (wide fp16 parts, 1 patch) on");
    run(side, split, "by split-parts-128x128 in f32 at precision split (tf32 parts) on");
    run(0, "--device emulator --rung split-tf32", "at precision split (tf32 parts) on");
    run(0, "--device emulator --precision tf32", "by tf32 in f32 at precision tf32 on");
    run(
        0,
        "--device emulator:sm_80 --precision split",
        "by split-mma-64x64 in f32 at precision split on",
    );

    // A row of C lies in one patch for each 128 columns.
    for (n, words) in [(1, "(fp16 parts, 1 patch) on"), (129, "(fp16 parts, 2 patches) on")] {
        let b = plain(&format!("(1, {n})"), &vec![1.; n]);
        let files = Files::new(&[&plain("(1, 1)", &[f32::INFINITY]), &b]);
        let options = "-o c.npy --device emulator --rung split-fp16";
        assert_says(&files.run(options).succeeded(), &[words]);
    }

    let files = Files::new(&[&plain("(1,)", &[1.]), &plain("(1,)", &[1.])]);
    files.refused("-o c.npy --rung tf32 --precision split", &["tf32 computes at precision tf32"]);
    files.refused(
        "-o c.npy --dtype f16 --precision split",
        &["precision split takes f32 or f64, not f16"],
    );
}
