//! What multiplies: a kernel of the catalog, the library's own choice of one, or a reader's own kernel.

use std::fmt;
use std::str::FromStr;

use crate::backend::Card;
use crate::catalog::{self, Convention, MatVecKind};
use crate::lab::case::{Case, Dtype, Limits, require_dtype};
use crate::lab::{LabError, Result};
use crate::module::{Entry, Geometry};
use crate::plan;
use crate::{Error, Precision, Rung};

#[derive(Clone, Copy)]
pub enum Kernel {
    /// The library's choice, if this precision is allowed.
    Auto(Precision),
    Rung(&'static Rung),
    User(&'static UserKernel),
}

/// A reader's kernel, loaded into this process.
pub struct UserKernel {
    pub(crate) rung: Rung,
    pub(crate) limits: Limits,
    /// The entry point that applies the kernel's fused function alone, if it has one.
    pub(crate) unfused: Option<Entry>,
    /// The arguments of `ladder` that check it.
    pub(crate) command: String,
    /// Is told of the kernel, the case and whether it is running.
    pub(crate) watcher: fn(&str, Case, bool),
}

impl Kernel {
    pub const AUTO: Self = Self::Auto(Precision::Ieee);

    pub fn name(self) -> &'static str {
        self.rung().map_or("auto", Rung::name)
    }

    pub fn rung(self) -> Option<&'static Rung> {
        match self {
            Self::Auto(_) => None,
            Self::Rung(rung) => Some(rung),
            Self::User(user) => Some(&user.rung),
        }
    }

    /// The lowest that it may compute at.
    pub fn precision(self) -> Precision {
        match self {
            Self::Auto(precision) => precision,
            Self::Rung(rung) | Self::User(UserKernel { rung, .. }) => rung.precision(),
        }
    }

    /// As `--precision` makes it, which a rung must have already.
    pub fn at(self, precision: Option<Precision>) -> Result<Self> {
        match (self.rung(), precision) {
            (_, None) => Ok(self),
            (None, Some(precision)) => Ok(Self::Auto(precision)),
            (Some(rung), Some(precision)) => Ok(rung.check_precision(precision).map(|()| self)?),
        }
    }

    pub(crate) fn user_kernel(self) -> Option<&'static UserKernel> {
        if let Self::User(user) = self { Some(user) } else { None }
    }

    /// The arguments of `ladder` that check it.
    pub(crate) fn command(self) -> String {
        match self {
            Self::User(user) => user.command.clone(),
            Self::Auto(Precision::Ieee) | Self::Rung(_) => format!("check --rung {self}"),
            Self::Auto(precision) => format!("check --rung {self} --precision {precision}"),
        }
    }

    /// Does `work`, which runs the kernel and waits for it. A reader's kernel may never come back,
    /// so its watcher is told before, and after unless the card was lost.
    pub(crate) fn watch<T>(self, case: Case, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(user) = self.user_kernel() else { return work() };
        (user.watcher)(self.name(), case, true);
        let outcome = work();
        if !matches!(outcome, Err(LabError::Library(Error::Driver { .. }))) {
            (user.watcher)(self.name(), case, false);
        }
        outcome
    }

    pub fn every_rung() -> Vec<Self> {
        crate::rungs().map(Self::Rung).collect()
    }

    /// What the planner chooses from besides the rungs.
    pub fn every_tile_kernel() -> Vec<Self> {
        catalog::tile_kernels().map(Self::Rung).collect()
    }

    /// Those of GEMV, and the SYMV ladder.
    pub fn every_level2_kernel() -> Vec<Self> {
        catalog::level2().map(Self::Rung).collect()
    }

    /// The rungs and all the others.
    pub fn all() -> Vec<Self> {
        [Self::every_rung(), Self::every_tile_kernel(), Self::every_level2_kernel()].concat()
    }

    pub fn is_level2(self) -> bool {
        self.rung().is_some_and(|rung| rung.family.mat_vec_kind().is_some())
    }

    /// The rungs of GEMM that take this type.
    pub fn ladder(dtype: Dtype) -> Vec<Self> {
        Self::every_rung().into_iter().filter(|rung| rung.takes(dtype)).collect()
    }

    /// Of A and B, as its own code has them.
    pub fn dtypes(self) -> &'static [Dtype] {
        let any: &[_] = match self.precision() {
            Precision::Ieee => &Dtype::REAL,
            Precision::Split => &[Dtype::F32, Dtype::F64],
            Precision::Tf32 => &[Dtype::F32],
        };
        self.rung().map_or(any, Rung::dtypes)
    }

    /// The library has a real kernel of its own serve the complex type too.
    pub fn takes(self, dtype: Dtype) -> bool {
        self.dtypes().contains(&if self.user_kernel().is_some() { dtype } else { dtype.part() })
    }

    /// Refuses a type that it does not take.
    pub fn require_dtype(self, dtype: Dtype) -> Result<()> {
        match self {
            _ if self.takes(dtype) => Ok(()),
            Self::Auto(precision) => {
                require_dtype(format!("precision {precision}"), self.dtypes(), dtype)
            }
            _ => require_dtype(self, self.dtypes(), dtype),
        }
    }

    /// Refuses a case whose routine or type it does not take, or whose data it cannot hold.
    pub fn require_case(self, case: &Case) -> Result<()> {
        match self.rung() {
            Some(rung) if !computes(rung.family.mat_vec_kind(), case) => {
                return Err(LabError::Input(format!("{self} computes only {}", rung.family.job())));
            }
            None if case.level2.is_some() && self.precision() == Precision::Ieee => {}
            _ => self.require_dtype(case.types.input)?,
        }
        if self.precision() == Precision::Tf32 && case.data.is_beyond_tf32() {
            let why = format!("{self} rounds to TF32, which cannot hold the data `{}`", case.data);
            return Err(LabError::Input(why));
        }
        Ok(())
    }

    /// Its own rung, or the highest that the library may choose on this card.
    pub(crate) fn highest(self, card: &Card, dtype: Dtype) -> &'static Rung {
        let dtype = dtype.part();
        let lowered = catalog::contender_at(self.precision(), dtype);
        let is_allowed =
            |rung: &&Rung| [Precision::Ieee, self.precision()].contains(&rung.precision());
        let tiles = catalog::tile_kernels()
            .rev()
            .filter(|rung| {
                rung.dtypes().contains(&dtype) && rung.family.convention != Convention::AnyTiles
            })
            .filter(is_allowed);
        let mut all = lowered.into_iter().chain(catalog::tops(dtype)).chain(tiles);
        let runnable = || all.find(|rung| card.usable_image(rung.module).is_some());
        self.rung().or_else(runnable).unwrap_or_else(|| catalog::smallest_tile(dtype))
    }

    pub(crate) fn geometry(self, card: &Card, dtype: Dtype) -> crate::Result<Geometry> {
        Ok(plan::image_of(self.highest(card, dtype), card)?.geometry)
    }
}

fn computes(kind: Option<MatVecKind>, case: &Case) -> bool {
    let (Case { shape, layout, .. }, routine) = (case, case.routine());
    let is_triangle = routine.is_some_and(|routine| routine.triangle().is_some());
    let Some(kind) = kind else { return routine.is_none() };
    match kind {
        MatVecKind::Dots | MatVecKind::Axpys => {
            let by_rows = kind == MatVecKind::Dots;
            let of_a = shape.n == 1 && layout.a_transposed != by_rows;
            let of_b = shape.m == 1 && layout.b_transposed == by_rows && routine.is_none();
            !is_triangle && (of_a || of_b)
        }
        MatVecKind::GemvPlain => {
            let ways = [MatVecKind::Dots, MatVecKind::Axpys];
            ways.into_iter().any(|way| computes(Some(way), case)) && case.devices().is_none()
        }
        MatVecKind::SymvPlain => is_triangle && case.devices().is_none(),
        MatVecKind::Symv => is_triangle,
    }
}

impl FromStr for Kernel {
    type Err = Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        match Self::all().into_iter().find(|kernel| kernel.name() == name) {
            Some(kernel) => Ok(kernel),
            None if name == "auto" => Ok(Self::AUTO),
            None => catalog::find(name).map(Self::Rung),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
