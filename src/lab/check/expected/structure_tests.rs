//! The checker on complex, triangular and symmetric products that are made here, with complex
//! arithmetic of their own.

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::*;
use crate::Complex;
use crate::lab::case::{Data, Shape};
use crate::lab::check::reference::{self, Factors, Terms};

type Z = Complex<f64>;

/// What a product may do wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Slip {
    None,
    Conjugates([bool; 2]),
    RealAlpha,
    WritesOtherTriangle,
    ReadsOtherTriangle,
    ReadsImaginaryDiagonal,
    LeavesImaginaryDiagonal,
    /// By so little that it is within the bounds of a sum.
    ImaginaryDiagonalIsNearZero,
    OtherTriangleIsSummedBackwards,
}

fn times(x: Z, y: Z) -> Z {
    Z::new(x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re)
}

fn plus(x: Z, y: Z) -> Z {
    Z::new(x.re + y.re, x.im + y.im)
}

fn verify(text: &str, slip: Slip) -> Result<f64, String> {
    let (case, random): (Case, _) = (text.parse().unwrap(), &mut SmallRng::seed_from_u64(1));
    let [a, b, c] = TestMatrix::generate(&case, random).unwrap();
    let (Shape { m, n, k }, parts) = (case.shape, case.types.input.parts());
    let conjugates = if let Slip::Conjugates(x) = slip { x } else { case.structure().conjugates };
    let [mut alpha, beta] = case.complex_scalars();
    alpha.im *= f64::from(slip != Slip::RealAlpha);
    let mut memory = HostArray::zeros(c.memory.dtype, c.memory.count()).unwrap();
    memory.bytes.copy_from_slice(&c.memory.bytes);

    for (batch_index, row, col) in (0..case.batch * m * n).map(|i| (i / n / m, i / n % m, i % n)) {
        let at = |x: &TestMatrix, row, col, is_conjugated: bool| {
            let first = parts * x.whole.index_in(batch_index, row, col);
            let im = if parts == 2 { x.memory.at(first + 1) } else { 0.0 };
            Z::new(x.memory.at(first), if is_conjugated { -im } else { im })
        };
        if case.rank_k.is_some_and(|op| op.skips(row, col)) && slip != Slip::WritesOtherTriangle {
            continue;
        }
        let is_backwards = slip == Slip::OtherTriangleIsSummedBackwards && row > col;
        let terms = (0..k).map(|p| if is_backwards { k - 1 - p } else { p });
        let term = |p| times(at(&a, row, p, conjugates[0]), at(&b, p, col, conjugates[1]));
        let mut value = times(alpha, terms.map(term).fold(Z::default(), plus));
        let is_real = row == col && case.has_hermitian_c();
        let mut old = match slip {
            Slip::ReadsOtherTriangle => at(&c, col, row, false),
            _ => at(&c, row, col, false),
        };
        if is_real && slip != Slip::ReadsImaginaryDiagonal {
            old.im = 0.0;
        }
        if beta != Z::default() {
            value = plus(value, times(beta, old));
        }
        if is_real && slip == Slip::ImaginaryDiagonalIsNearZero {
            value.im = 1e-30;
        }
        let written = if is_real && slip == Slip::LeavesImaginaryDiagonal { 1 } else { parts };
        let first = parts * c.whole.index_in(batch_index, row, col);
        (first..).zip([value.re, value.im]).take(written).for_each(|(i, x)| memory.set(i, x));
    }
    let [product, magnitudes] = [Terms::Signed, Terms::Absolute]
        .map(|terms| reference::on_cpu(Factors::new(&case, [&a, &b], terms)).unwrap());
    let expected = Expected::new(case, [&a, &b], c, Addends::default(), product).unwrap();
    Expected { magnitudes, ..expected }.verify(&memory, None)
}

#[test]
fn a_complex_product_must_conjugate_what_it_is_asked_to() {
    let all = [[false, false], [true, false], [false, true], [true, true]];
    for (rest, dtype) in
        [("NN,data=integers", "c32"), ("TT,c=col,pad=1:2:3", "c64"), ("TN,data=graded", "c64")]
    {
        for (name, asked) in ["none", "a", "b", "ab"].into_iter().zip(all) {
            let case =
                format!("5x6x7,{rest},dtype={dtype},conj={name},beta=2,imaginary=0.5:-1,batch=2");
            for done in all {
                assert_eq!(verify(&case, Slip::Conjugates(done)).is_ok(), done == asked, "{case}");
            }
            assert!(verify(&case, Slip::RealAlpha).is_err(), "{case}");
        }
    }
}

#[test]
fn plain_arithmetic_passes_on_every_kind_of_data() {
    for data in Data::hard() {
        for dtype in ["c32", "c64"] {
            let case = format!("9x10x16,dtype={dtype},data={data}");
            let error = verify(&case, Slip::None).unwrap_or_else(|why| panic!("{case}: {why}"));
            assert!(error < 1e-3, "{case}: {error}");
        }
    }
}

#[test]
fn the_other_triangle_must_be_neither_read_nor_written() {
    for form in ["op=syrk-u,dtype=f64", "op=syrk-l,TN,dtype=bf16,c=col", "op=herk-l,dtype=c32"] {
        let case = format!("6x6x9,{form},beta=0.5,batch=2,stride=+1:dense:interleaved");
        verify(&case, Slip::None).unwrap();
        let [read, written] = [Slip::ReadsOtherTriangle, Slip::WritesOtherTriangle]
            .map(|slip| verify(&case, slip).unwrap_err());
        assert!(read.contains("NaN"), "{read}");
        assert!(written.starts_with("it wrote to the other triangle"), "{written}");
    }
}

#[test]
fn a_hermitian_diagonal_is_taken_as_real_and_made_real() {
    for (layout, conjugates) in [("NT", [false, true]), ("TN", [true, false])] {
        let case = format!("6x6x9,{layout},op=herk-u,dtype=c64,beta=0.5");
        verify(&case, Slip::Conjugates(conjugates)).unwrap();
        for slip in [
            Slip::Conjugates(conjugates.map(|is| !is)),
            Slip::ReadsImaginaryDiagonal,
            Slip::LeavesImaginaryDiagonal,
            Slip::ImaginaryDiagonalIsNearZero,
        ] {
            assert!(verify(&case, slip).is_err(), "{case}: {slip:?}");
        }
    }
    // With nothing to do, it leaves even that alone.
    let idle = "6x6x9,op=herk-u,dtype=c64,alpha=0,beta=1".parse::<Case>().unwrap();
    assert!(!idle.clears_diagonal() && Case { beta: 2.0, ..idle }.clears_diagonal());
}

/// Its errors grow with k, where those of the other elements stay the same fraction of the norms.
#[test]
fn a_long_sum_of_squares_on_the_diagonal_passes() {
    for form in ["op=syrk-l,dtype=f64", "op=herk-u,TN,dtype=c64"] {
        let error = verify(&format!("24x24x40000,{form}"), Slip::None).unwrap();
        assert!(error > 8.0 * f64::EPSILON, "{form}: {error}");
    }
}

#[test]
fn a_mirrored_product_must_be_exactly_symmetric() {
    for form in ["op=syrk-m,dtype=f64", "op=syrk-m,dtype=c64", "op=herk-m,TN,dtype=c64"] {
        let case = format!("6x6x19,{form},alpha=0.3");
        verify(&case, Slip::None).unwrap();
        let verdict = verify(&case, Slip::OtherTriangleIsSummedBackwards).unwrap_err();
        assert!(verdict.contains("its mirror image"), "{verdict}");
    }
}
