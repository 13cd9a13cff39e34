//! `ladder matmul` on complex arrays, and with its factors transposed or conjugated.

use gemm_ladder::lab::device::LabDevice;
use npyz::num_complex::{Complex32, Complex64};

use crate::npy_files::{Files, npy, plain};
use crate::support::assert_says;

crate::tests! {
    Nothing => [what_does_not_suit_a_complex_or_a_real_type_is_refused],
    Gpu => [
        each_factor_may_be_transposed_and_conjugated,
        complex_scalars_scale_a_batch,
        a_conjugated_vector_stays_a_vector,
        real_arrays_become_complex_if_that_is_named,
        f64_and_complex_types_take_split_and_its_rungs,
    ],
}

/// Rows of complex numbers.
#[derive(Clone)]
pub struct Matrix(pub Vec<Vec<Complex32>>);

impl Matrix {
    fn from_fn(rows: usize, cols: usize, value: impl Fn(usize, usize) -> Complex32) -> Self {
        Self((0..rows).map(|i| (0..cols).map(|j| value(i, j)).collect()).collect())
    }

    /// Of small integers, whose products are exact.
    pub fn new(rows: usize, cols: usize, seed: usize) -> Self {
        let part = |index: usize| ((index + seed).pow(3) % 101 % 7) as f32 - 3.0;
        let at = |index| Complex32::new(part(2 * index), part(2 * index + 1));
        Self::from_fn(rows, cols, |i, j| at(i * cols + j))
    }

    fn sides(&self) -> (usize, usize) {
        (self.0.len(), self.0[0].len())
    }

    pub fn map(&self, change: impl Fn(Complex32) -> Complex32) -> Self {
        Self(self.0.iter().map(|row| row.iter().copied().map(&change).collect()).collect())
    }

    /// As a letter of `--layout` makes it. Each letter undoes itself.
    pub fn form(&self, letter: char) -> Self {
        let (rows, cols) = self.sides();
        let turned = match letter {
            'T' | 'C' => Self::from_fn(cols, rows, |i, j| self.0[j][i]),
            _ => self.clone(),
        };
        turned.map(|z| if matches!(letter, 'C' | 'R') { z.conj() } else { z })
    }

    /// Row by row.
    pub fn times(&self, other: &Self) -> Vec<Complex32> {
        let sum = |i: usize, j| self.0[i].iter().zip(&other.0).map(|(x, row)| x * row[j]).sum();
        Self::from_fn(self.sides().0, other.sides().1, sum).0.concat()
    }

    /// A real type keeps the real parts.
    pub fn file(&self, descr: &str, fortran: bool) -> Vec<u8> {
        let stored = self.form(if fortran { 'T' } else { 'N' }).0.concat();
        let parts = if descr.contains('c') { 2 } else { 1 };
        let values: Vec<_> =
            stored.iter().flat_map(|z| [z.re, z.im].into_iter().take(parts)).collect();
        npy(&format!("'{descr}'"), fortran, &format!("{:?}", self.sides()), &values)
    }
}

pub fn batch_file(matrices: &[Matrix]) -> Vec<u8> {
    let (rows, cols) = matrices[0].sides();
    let values: Vec<_> =
        matrices.iter().flat_map(|x| x.0.concat()).flat_map(|z| [z.re, z.im]).collect();
    npy("'<c8'", false, &format!("{:?}", (matrices.len(), rows, cols)), &values)
}

fn widened(values: Vec<Complex32>) -> Vec<Complex64> {
    values.into_iter().map(|z| Complex64::new(z.re.into(), z.im.into())).collect()
}

fn what_does_not_suit_a_complex_or_a_real_type_is_refused() {
    let (complex, real) = (Matrix::new(2, 3, 0).file("<c8", false), plain("(3, 2)", &[0.; 6]));
    let (mixed, reals) = (Files::new(&[&complex, &real]), Files::new(&[&real, &real]));
    mixed.refused("-o c.npy", &["b.npy is f32, but a.npy is c32", "--dtype"]);
    mixed.refused("-o c.npy --dtype f64", &["a.npy: it is c32, and f64 has no imaginary part"]);
    mixed.refused("-o c.npy --dtype c32 --alpha 1+1e60j", &["1.0+1e60j is outside the range"]);
    mixed.refused("-o c.npy --dtype c32 --alpha 1+2", &["such as -0.5 or 1+2j"]);
    mixed.refused("-o c.npy --dtype c32 --beta 2j", &["needs --c"]);
    mixed.refused("-o c.npy --dtype c32 --rung mma", &["mma takes f16 or bf16, not c32"]);
    reals.refused("-o c.npy --layout NT --alpha 2j", &["is complex, but the product is f32"]);
    reals.refused("-o c.npy --layout TT", &["(3, 2) before it is transposed", "3 and 2, differ"]);
    for layout in ["N", "NH", "NNN", "Né"] {
        reals.refused(&format!("-o c.npy --layout {layout}"), &["a letter for A and one for B"]);
    }
}

fn each_factor_may_be_transposed_and_conjugated(device: &LabDevice) {
    let (a, b) = (Matrix::new(3, 5, 1), Matrix::new(5, 4, 2));
    for (i, of_a) in "NTCR".chars().enumerate() {
        for (j, of_b) in "NTCR".chars().enumerate() {
            let [little, big] = if (i + j) % 2 == 0 { ["<c8", ">c8"] } else { ["<c16", ">c16"] };
            let files =
                Files::new(&[&a.form(of_a).file(little, j < 2), &b.form(of_b).file(big, i < 2)]);
            let options = format!("--layout {of_a}{of_b}");
            let (shape, got) = match little {
                "<c8" => {
                    let (shape, narrow) = files.product_as(device, &options);
                    (shape, widened(narrow))
                }
                _ => files.product_as(device, &options),
            };
            assert_eq!((shape, got), (vec![3, 4], widened(a.times(&b))), "{options}");
        }
    }
    let files = Files::new(&[&plain("(2, 1)", &[1., 2.]), &plain("(1, 2)", &[3., 4.])]);
    assert_eq!(files.product(device, "--layout ct"), (vec![1, 1], vec![11.]));
}

fn complex_scalars_scale_a_batch(device: &LabDevice) {
    let (a, b) = ([1, 2].map(|seed| Matrix::new(5, 3, seed)), Matrix::new(5, 4, 3));
    let c0 = [4, 5].map(|seed| Matrix::new(3, 4, seed));
    let files = Files::new(&[&batch_file(&a), &b.file("<c8", false), &batch_file(&c0)]);
    let (alpha, beta) = (Complex32::new(-1., 2.), Complex32::new(0., -3.));
    let sums = a.iter().flat_map(|a| a.form('C').times(&b));
    let want = sums.zip(c0.iter().flat_map(|c| c.0.concat())).map(|(x, c)| alpha * x + beta * c);
    let got = files.product_as(device, "--layout CN --alpha -1+2j --beta -3j --c c0.npy");
    assert_eq!(got, (vec![2, 3, 4], want.collect::<Vec<_>>()));
}

fn a_conjugated_vector_stays_a_vector(device: &LabDevice) {
    let (vector, matrix) = (npy("'<c8'", false, "(2,)", &[1., 2., 0., -3.]), Matrix::new(2, 3, 0));
    let row = Matrix(vec![vec![Complex32::new(1., -2.), Complex32::new(0., 3.)]]);
    let files = Files::new(&[&vector, &matrix.file("<c8", false)]);
    assert_eq!(files.product_as(device, "--layout CN"), (vec![3], row.times(&matrix)));
    assert_eq!(files.product_as(device, "--layout RR"), (vec![3], row.times(&matrix.form('R'))));
    let norm = Files::new(&[&vector, &vector]).product_as(device, "--layout NC");
    assert_eq!(norm, (vec![], vec![Complex32::new(14., 0.)]));
}

fn real_arrays_become_complex_if_that_is_named(device: &LabDevice) {
    let (a, b) = (Matrix::new(3, 5, 1).map(|z| z.re.into()), Matrix::new(5, 4, 2));
    let files = Files::new(&[&a.file("<f2", true), &b.file("<c16", false)]);
    assert_eq!(files.product_as::<Complex32>(device, "--dtype c32").1, a.times(&b));
    assert_eq!(files.product_as::<Complex64>(device, "--dtype c64").1, widened(a.times(&b)));
}

fn f64_and_complex_types_take_split_and_its_rungs(device: &LabDevice) {
    let (a, b) = (Matrix::new(9, 256, 1), Matrix::new(256, 7, 2));
    let in_type = |descr| Files::new(&[&a.file(descr, false), &b.file(descr, false)]);
    let real = a.map(|z| z.re.into()).times(&b.map(|z| z.re.into()));
    let real: Vec<f64> = real.iter().map(|z| z.re.into()).collect();
    let (doubles, wide, narrow) = (in_type(">f8"), in_type("<c16"), in_type("<c8"));
    let check = |of_f64: &str, of_f32: &str| {
        let said = [(&doubles, of_f64), (&wide, of_f64), (&narrow, of_f32)]
            .map(|(files, options)| files.says(device, options));
        assert_eq!(doubles.result::<f64>().1, real);
        assert_eq!(wide.result::<Complex64>().1, widened(a.times(&b)));
        assert_eq!(narrow.result::<Complex32>().1, a.times(&b));
        said
    };
    check("--precision split", "--precision split");
    if device.engine("modular-int8".parse().unwrap()).is_ok() {
        let [f64, c64, c32] = check("--rung modular-int8", "--rung split-fp16");
        assert_says(&f64, &["by modular-int8 in f64 at precision split (int8 residues)"]);
        assert_says(&c64, &["by modular-int8 in c64 at precision split (int8 residues)"]);
        assert_says(&c32, &["by split-fp16 in c32 at precision split (fp16 parts)"]);
    }
}
