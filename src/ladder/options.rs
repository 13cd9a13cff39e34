//! What a GEMM can be asked beyond `alpha, a, b, beta, c`.

use std::fmt;
use std::marker::PhantomData;

use crate::matrix::{AnyRef, Strided};
use crate::plan::{Epilogue, Fill, Structure};
use crate::{Activation, Element, MatRef, Triangle, VecRef, Workspace};

/// The options of [`Ladder::gemm_ex`](crate::Ladder::gemm_ex), for an output of type `T`. With none
/// of them set, that is [`gemm`](crate::Ladder::gemm).
#[must_use]
pub struct GemmOptions<'a, T: Element> {
    pub(super) epilogue: Epilogue<AnyRef<'a>>,
    pub(super) structure: Structure,
    pub(super) workspace: Option<Workspace<'a>>,
    element: PhantomData<&'a [T]>,
}

impl<'a, T: Element> GemmOptions<'a, T> {
    /// With none set.
    pub fn new() -> Self {
        Self {
            epilogue: Epilogue::default(),
            structure: Structure::default(),
            workspace: None,
            element: PhantomData,
        }
    }

    /// Adds one row, 1 x n, to each row of the product, as a linear layer does. Or adds one column,
    /// m x 1, to each column. It may have any stride and alignment. It serves the whole batch, unless
    /// it is a batch itself.
    pub fn bias(mut self, bias: MatRef<'a, T>) -> Self {
        self.epilogue.bias = Some(bias.into());
        self
    }

    /// Applies this to each element last.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.epilogue.activation = activation;
        self
    }

    /// Reads C from here, so that the output is only written. It has the output's shape, in any layout,
    /// and is one matrix or a batch of the output's count.
    pub fn c(mut self, c: MatRef<'a, T>) -> Self {
        self.epilogue.c = Some(c.into());
        self
    }

    /// Takes alpha from this one element of GPU memory when the call runs, and ignores the argument.
    /// If it is 0 then, A and B are read, but nothing of them reaches the output, not even NaN.
    pub fn device_alpha(mut self, alpha: VecRef<'a, T::Scalar>) -> Self
    where
        T::Scalar: Element,
    {
        self.epilogue.device_alpha = Some(Strided::from(alpha).column);
        self
    }

    /// The same for beta. If it is 0 then, C is not read.
    pub fn device_beta(mut self, beta: VecRef<'a, T::Scalar>) -> Self
    where
        T::Scalar: Element,
    {
        self.epilogue.device_beta = Some(Strided::from(beta).column);
        self
    }

    /// Multiplies by the conjugate of A. With `a.t()` that makes Aᴴ. A real A stays as it is.
    pub fn conjugate_a(mut self) -> Self {
        self.structure.conjugates[0] = true;
        self
    }

    /// The same for B.
    pub fn conjugate_b(mut self) -> Self {
        self.structure.conjugates[1] = true;
        self
    }

    /// Computes only this triangle of a square output, as [`syrk`](crate::Ladder::syrk) does, but for any B.
    /// The other one is neither read nor written.
    pub fn triangle(mut self, triangle: Triangle) -> Self {
        self.structure.fill = Fill::One(triangle);
        self
    }

    /// Lends a workspace, as [`gemm_with`](crate::Ladder::gemm_with) does.
    pub fn workspace(self, workspace: Workspace<'a>) -> Self {
        Self { workspace: Some(workspace), ..self }
    }
}

impl<T: Element> Default for GemmOptions<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Element> fmt::Debug for GemmOptions<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("GemmOptions");
        for (name, input) in self.epilogue.inputs() {
            fields.field(name, &input.extent);
        }
        fields.field("activation", &self.epilogue.activation);
        fields.field("structure", &self.structure);
        fields.field("workspace", &self.workspace).finish()
    }
}
