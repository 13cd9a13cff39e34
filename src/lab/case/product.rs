//! One product to check or time.

use serde::{Deserialize, Serialize};

use super::data::Data;
use super::epilogue::EpilogueSpec;
use super::level2::{Level2, Routine};
use super::rank_k::RankK;
use super::shape::{Layout, Placement, Shape, Spacing};
use super::types::{Dtype, TypePair};
use crate::plan::{Fill, Structure};
use crate::{Activation, Complex};

pub const DEFAULT_SEED: u64 = 1;

/// As text it is one word for a shell, such as `35x79x19,NT,beta=2,pad=0:1:0,data=integers,seed=7`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub shape: Shape,
    pub layout: Layout,
    pub types: TypePair,
    pub c_col_major: bool,
    /// A product of any type but f64 gets these rounded to f32.
    pub alpha: f64,
    pub beta: f64,
    /// Of alpha and beta.
    pub imaginary: [f64; 2],
    /// Whether A, and B, stand for their conjugates. A HERK conjugates one of them once more.
    pub conjugates: [bool; 2],
    /// Of A, B and C.
    pub placements: [Placement; 3],
    pub batch: usize,
    /// Of A, B and C.
    pub spacings: [Spacing; 3],
    /// Whether the batch comes as arrays of pointers, which take its matrices in a shuffled order.
    pub has_pointers: bool,
    pub epilogue: EpilogueSpec,
    pub data: Data,
    pub seed: u64,
    /// A GEMM has neither of these.
    pub level2: Option<Level2>,
    pub rank_k: Option<RankK>,
}

impl Case {
    /// Alpha and beta as a kernel gets them.
    #[inline]
    pub fn scalars(&self) -> (f64, f64) {
        (self.types.scalar(self.alpha), self.types.scalar(self.beta))
    }

    /// The same, with their imaginary parts.
    #[inline]
    pub fn complex_scalars(&self) -> [Complex<f64>; 2] {
        let ((alpha, beta), [x, y]) = (self.scalars(), self.imaginary);
        [Complex::new(alpha, self.types.scalar(x)), Complex::new(beta, self.types.scalar(y))]
    }

    /// Of alpha and beta in device memory.
    pub fn scalar_dtype(&self) -> Dtype {
        let dtype = self.types.output.accumulator();
        if self.has_hermitian_c() { dtype.part() } else { dtype }
    }

    /// Whether alpha is other than 0, and whether beta is.
    pub fn reads(&self) -> [bool; 2] {
        self.complex_scalars().map(|scalar| scalar != 0.0.into())
    }

    /// The real products in each real sum.
    #[inline]
    pub fn terms(&self) -> usize {
        self.shape.k * self.types.input.parts()
    }

    /// Whether it asks only for what reference BLAS can, or for a strided batch of that.
    pub fn is_blas(&self) -> bool {
        self.epilogue == EpilogueSpec::NONE && !self.has_pointers
    }

    pub fn has_non_finite(&self) -> bool {
        self.data.has_non_finite() || self.epilogue.bias.is_some_and(|bias| bias.has_nan)
    }

    /// What a failure calls the output.
    pub fn output_name(&self) -> &'static str {
        if self.epilogue.source.is_some() { "D" } else { "C" }
    }

    /// Refuses data that its type cannot hold, and outputs that would overlap.
    pub fn checked(self) -> Result<Self, String> {
        if let Some(level2) = self.level2 {
            self.check_level2(level2)?;
        }
        self.rank_k.map_or(Ok(()), |op| self.check_rank_k(op))?;
        let (Self { data, epilogue, .. }, dtype) = (self, self.types.input);
        if data.is_hard() && dtype.is_half() {
            return Err(format!("the data `{data}` is for f32, f64, c32 and c64, not {dtype}"));
        }
        if !dtype.is_complex() && (self.imaginary != [0.0; 2] || self.conjugates != [false; 2]) {
            return Err(format!("{dtype} has no imaginary parts"));
        }
        if dtype.is_complex()
            && (epilogue.bias.is_some() || epilogue.activation != Activation::None)
        {
            return Err(format!("a product of {dtype} takes no bias and no activation"));
        }
        if self.spacings[2] == Spacing::Broadcast {
            return Err("C cannot be broadcast: each product needs its own".into());
        }
        Ok(self)
    }

    /// The same product as its transpose, which is how a kernel gets one whose C is column-major.
    pub fn transposed(self) -> Self {
        let Shape { m, n, k } = self.shape;
        let order = if self.rank_k.is_some() { [0, 1, 2] } else { [1, 0, 2] };
        let Layout { a_transposed, b_transposed } = self.layout;
        Self {
            shape: Shape::new(n, m, k),
            layout: Layout { a_transposed: !b_transposed, b_transposed: !a_transposed },
            c_col_major: !self.c_col_major,
            conjugates: [self.conjugates[1], self.conjugates[0]],
            placements: order.map(|operand| self.placements[operand]),
            spacings: order.map(|operand| self.spacings[operand]),
            rank_k: self.rank_k.map(RankK::transposed),
            epilogue: self.epilogue.transposed(),
            ..self
        }
    }

    /// `C = A * B` on dense, aligned, uniform data: what the benchmark times.
    pub fn plain(shape: Shape, layout: Layout, types: TypePair, seed: u64) -> Self {
        Self {
            shape,
            layout,
            types,
            c_col_major: false,
            alpha: 1.0,
            beta: 0.0,
            imaginary: [0.0; 2],
            conjugates: [false; 2],
            placements: Default::default(),
            batch: 1,
            spacings: Default::default(),
            has_pointers: false,
            epilogue: EpilogueSpec::NONE,
            data: Data::Uniform,
            seed,
            level2: None,
            rank_k: None,
        }
    }
}

/// Those of a SYRK or a HERK.
impl Case {
    fn check_rank_k(&self, op: RankK) -> Result<(), String> {
        let Self { shape, layout, data, .. } = self;
        Err(if shape.m != shape.n || layout.a_transposed == layout.b_transposed {
            format!("{op} takes a shape NxNxK, in layout NT for A @ A.T or TN for A.T @ A")
        } else if (self.placements[1], self.spacings[1]) != Default::default() {
            format!("{op} has no B to pad, offset or stride")
        } else if self.conjugates[0] != self.conjugates[1] {
            format!("{op} takes conj=ab or none")
        } else if self.has_hermitian_c() && self.imaginary != [0.0; 2] {
            format!("{op} takes a real alpha and beta")
        } else if data.has_largest() {
            format!("the data `{data}` would overflow in {op}")
        } else {
            return Ok(());
        })
    }

    /// As the library takes it.
    pub(crate) fn structure(&self) -> Structure {
        let ([of_a, of_b], Layout { a_transposed, b_transposed }) = (self.conjugates, self.layout);
        let Some(op) = self.rank_k else {
            return Structure { conjugates: self.conjugates, ..Structure::default() };
        };
        let is_hermitian = self.is_hermitian();
        let conjugates =
            [of_a != (is_hermitian && a_transposed), of_b != (is_hermitian && b_transposed)];
        Structure::rank_k(op.triangle.map_or(Fill::Mirrored, Fill::One), conjugates)
    }

    /// Whether the sums on the diagonal have imaginary parts that must be exactly 0.
    #[inline]
    pub fn is_hermitian(&self) -> bool {
        self.rank_k.is_some_and(|op| op.is_hermitian) && self.types.input.is_complex()
    }

    /// Whether it is the HERK of BLAS, whose scalars are real, and whose C is Hermitian too.
    #[inline]
    pub fn has_hermitian_c(&self) -> bool {
        self.is_hermitian() && self.rank_k.is_some_and(|op| op.triangle.is_some())
    }

    /// Whether the imaginary parts of C's diagonal count as 0. A call with nothing to do leaves them.
    #[inline]
    pub fn clears_diagonal(&self) -> bool {
        let [alpha_on_device, beta_on_device] = self.epilogue.device_scalars;
        let multiplies = self.shape.k > 0 && (self.alpha != 0.0 || alpha_on_device);
        let scales = self.beta != 1.0 || beta_on_device || self.epilogue.is_fused();
        self.has_hermitian_c() && (multiplies || scales)
    }
}

/// Those of a GEMV, SYMV or HEMV.
impl Case {
    /// Why it cannot have these parts of a level-2 case, if it cannot.
    fn check_level2(&self, level2: Level2) -> Result<(), String> {
        let Level2 { routine, devices, .. } = level2;
        let Self { shape, types, layout, placements: [a, x, y], .. } = self;
        let is_triangle = routine.triangle().is_some();
        let is_as_gemm =
            self.batch != 1 || self.spacings != [Spacing::Padded(0); 3] || self.c_col_major;
        Err(if shape.n != 1 || is_as_gemm || layout.b_transposed || x.padding + y.padding > 0 {
            format!("{routine} takes a shape Mx1xK in layout NN or TN, with inc= for x and y")
        } else if is_triangle && shape.m != shape.k {
            format!("{routine} takes a square matrix")
        } else if is_triangle && types.input.is_half() {
            format!("{routine} takes f32, f64, c32 or c64, not {}", types.input)
        } else if self.data.is_hard() {
            format!("the data `{}` is for GEMM", self.data)
        } else if self.epilogue.is_fused() || self.has_pointers {
            "a bias, an activation, a source and pointers are for GEMM: leave out the op".into()
        } else if devices.is_some() && !self.is_blas() {
            "a matrix that is spread over devices takes its scalars from the host".into()
        } else if self.conjugates != [false; 2] {
            "conj= is for GEMM: gemv-c conjugates a matrix".into()
        } else if devices.is_some() && !(self.is_column_major() && *a == Placement::default()) {
            "only a dense column-major matrix is spread over devices".into()
        } else {
            return Ok(());
        })
    }

    /// As the benchmark times it: on a dense column-major matrix, as in BLAS, whose sides `sides`
    /// gives as one number or as MxNx1.
    pub fn of_routine(
        routine: Routine,
        sides: Shape,
        types: TypePair,
        seed: u64,
    ) -> Result<Self, String> {
        if sides.k != 1 && sides.sides() != [sides.m; 3] {
            return Err(format!(
                "{routine} takes its matrix's shape as MxNx1, or one number for a square"
            ));
        }
        let (m, k) = routine.lengths(sides.m, sides.n);
        let layout = if routine.transposes() { Layout::NN } else { Layout::TN };
        let plain = Self::plain(Shape::new(m, 1, k), layout, types, seed);
        Self { level2: Some(routine.into()), ..plain }.checked()
    }

    /// With a routine, that one's case for this shape in place of this.
    pub fn or_of(self, routine: Option<Routine>) -> Result<Self, String> {
        routine.map_or(self.checked(), |routine| {
            Self::of_routine(routine, self.shape, self.types, self.seed)
        })
    }

    pub fn routine(&self) -> Option<Routine> {
        Some(self.level2?.routine)
    }

    pub fn devices(&self) -> Option<Vec<usize>> {
        Some(self.level2?.devices?.indices())
    }

    /// Whether A itself is, before a GEMV transposes it.
    pub fn is_column_major(&self) -> bool {
        self.layout.a_transposed != self.routine().is_some_and(Routine::transposes)
    }
}
