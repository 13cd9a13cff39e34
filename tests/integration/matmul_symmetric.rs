//! `ladder matmul` of a matrix and its own transpose, and of one triangle.

use gemm_ladder::lab::device::LabDevice;
use npyz::num_complex::Complex32;

use crate::matmul_complex::{Matrix, batch_file};
use crate::npy_files::{Files, plain};
use crate::support::assert_says;

crate::tests! {
    Nothing => [a_triangle_needs_a_square],
    Gpu => [
        one_matrix_is_found_however_its_files_hold_it,
        a_squared_norm_is_exactly_real,
        a_batch_is_symmetric_only_if_all_of_it_is,
        addends_need_not_be_symmetric,
        one_triangle_leaves_the_other_as_it_was,
        a_rung_needs_no_workspace_for_factors_that_happen_to_match,
    ],
}

fn a_triangle_needs_a_square() {
    let files = Files::new(&[&plain("(2, 1)", &[0.; 2]), &plain("(1, 3)", &[0.; 3])]);
    files.refused("-o c.npy --triangle upper", &["--triangle needs a square", "(2, 3)"]);
    files.refused("-o c.npy --triangle both", &["upper, lower"]);
}

fn one_matrix_is_found_however_its_files_hold_it(device: &LabDevice) {
    // Sevenths, so that the sums are rounded.
    let x = Matrix::new(40, 6, 0).map(|z| z / 7.0);
    for (stored, fortran, layout, kind) in [
        ('N', false, "TN", "symmetric"),
        ('N', true, "NT", "symmetric"),
        ('N', false, "CR", "symmetric"),
        ('N', false, "CN", "Hermitian"),
        ('N', false, "NC", "Hermitian"),
        ('T', true, "NN", "symmetric"),
        ('T', false, "NN", "symmetric"),
        ('C', false, "NN", "Hermitian"),
        ('C', true, "RN", "symmetric"),
    ] {
        let (a, letters) = (x.form(stored), Vec::from_iter(layout.chars()));
        let files = Files::new(&[&a.file("<c8", fortran), &x.file(">c8", false)]);
        let said = files.says(device, &format!("--layout {layout}"));
        assert_says(&said, &[&format!(", a {kind} product, by")]);
        let (shape, got) = files.result::<Complex32>();
        let want = a.form(letters[0]).times(&x.form(letters[1]));
        assert!(got.iter().zip(want).all(|(got, want)| (got - want).l1_norm() < 1e-4), "{layout}");
        let square = Matrix(got.chunks(shape[0] as usize).map(Vec::from).collect());
        assert_eq!(square.0, square.form(if kind == "Hermitian" { 'C' } else { 'T' }).0);
    }
}

fn a_squared_norm_is_exactly_real(device: &LabDevice) {
    let x = Matrix::new(300, 1, 0).map(|z| z / 7.0);
    let want = x.form('C').times(&x)[0].re;
    for (a, layout) in [(x.form('N'), "CN"), (x.form('C'), "NN"), (x.form('N'), "TR")] {
        let files = Files::new(&[&a.file("<c8", false), &x.file("<c8", false)]);
        let said = files.says(device, &format!("--layout {layout}"));
        assert_says(&said, &[", a Hermitian product, by gemv-"]);
        let got = files.result::<Complex32>().1[0];
        assert!(got.im == 0.0 && (got.re / want - 1.0).abs() < 1e-5, "{layout}: {got}");
    }
}

fn a_batch_is_symmetric_only_if_all_of_it_is(device: &LabDevice) {
    let a = [1, 2].map(|seed| Matrix::new(3, 5, seed));
    let mut b = a.clone();
    for is_same in [true, false] {
        let files = Files::new(&[&batch_file(&a), &batch_file(&b)]);
        assert_eq!(files.says(device, "--layout NC").contains("Hermitian"), is_same);
        let want = a.iter().zip(&b).flat_map(|(a, b)| a.times(&b.form('C')));
        assert_eq!(files.result(), (vec![2, 3, 3], Vec::from_iter(want)));
        b[1].0[2][4].im += 1.0;
    }
}

fn addends_need_not_be_symmetric(device: &LabDevice) {
    let (x, c0) = (plain("(3, 2)", &[1., 2., 3., 4., 5., 6.]), plain("(2, 2)", &[1., 2., 3., 4.]));
    let files = Files::new(&[&x, &x, &c0, &plain("(2,)", &[0.5, 0.25])]);
    let said = files.says(device, "--layout TN --beta 100 --c c0.npy --bias bias.npy");
    assert_says(&said, &["a symmetric product"]);
    assert_eq!(files.result::<f32>().1, [135.5, 244.25, 344.5, 456.25]);

    let (x, c0) = (Matrix::new(5, 3, 0), Matrix::new(3, 3, 1));
    let files = [&x, &x, &c0].map(|matrix| matrix.file("<c8", false));
    let files = Files::new(&[&files[0], &files[1], &files[2]]);
    let said = files.says(device, "--layout CN --alpha 2j --beta 1 --c c0.npy");
    assert_says(&said, &["a Hermitian product"]);
    let sums = x.form('C').times(&x).into_iter().zip(c0.0.concat());
    let want: Vec<_> = sums.map(|(sum, c)| Complex32::new(0., 2.) * sum + c).collect();
    assert_eq!(files.result::<Complex32>().1, want);
}

fn one_triangle_leaves_the_other_as_it_was(device: &LabDevice) {
    let (x, y, c0) = (Matrix::new(4, 5, 0), Matrix::new(4, 5, 1), Matrix::new(4, 4, 2));
    for (b, of_b, triangle, alpha, is_herk) in [
        (&x, 'T', "lower", Complex32::new(2., 1.), false),
        (&x, 'C', "upper", Complex32::new(2., 0.), true),
        (&x, 'C', "lower", Complex32::new(2., 1.), false),
        (&y, 'C', "upper", Complex32::new(2., 0.), false),
    ] {
        let files = [&x, b, &c0].map(|matrix| matrix.file("<c8", false));
        let files = Files::new(&[&files[0], &files[1], &files[2]]);
        let options =
            format!("--layout N{of_b} --triangle {triangle} --alpha {alpha} --beta 3 --c c0.npy");
        assert_says(&files.says(device, &options), &[&format!("the {triangle} triangle")]);
        let sums = x.times(&b.form(of_b));
        for (index, got) in files.result::<Complex32>().1.into_iter().enumerate() {
            let (i, j) = (index / 4, index % 4);
            let is_written = if triangle == "upper" { i <= j } else { i >= j };
            let want = if is_written { alpha * sums[index] + 3.0 * c0.0[i][j] } else { c0.0[i][j] };
            assert_eq!(got, if is_herk && i == j { want.re.into() } else { want }, "{options}");
        }
    }
    let x = plain("(3, 2)", &[1., 2., 3., 4., 5., 6.]);
    let got = Files::new(&[&x, &x]).product(device, "--layout TN --triangle lower").1;
    assert_eq!(got, [35., 0., 44., 56.]);
}

fn a_rung_needs_no_workspace_for_factors_that_happen_to_match(device: &LabDevice) {
    let ones = plain("(2, 2)", &[1.; 4]);
    let files = Files::new(&[&ones, &ones, &plain("(2, 2)", &[1., 2., 3., 4.])]);
    for (beta, want) in [(0, [2.; 4]), (1, [3., 4., 5., 6.])] {
        let options = format!("--rung naive --workspace-budget 0 --beta {beta} --c c0.npy");
        assert_eq!(files.product(device, &options).1, want);
    }
}
