//! What multiplies: a rung, the library's own choice of one, or a reader's own kernel.

use std::ffi::c_void;
use std::fmt;
use std::str::FromStr;

use super::case::Case;
use super::limits::Limits;
use super::types::{self, Dtype};
use super::{Failure, Result};
use crate::module::{Entry, Geometry, Image, Module};
use crate::plan::{self, Card};
use crate::{Error, Rung, catalog};

#[derive(Clone, Copy)]
pub enum Kernel {
    Auto,
    Rung(&'static Rung),
    Own(&'static Own),
}

/// A reader's kernel, loaded into this process.
pub struct Own {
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
    pub fn name(self) -> &'static str {
        self.rung().map_or("auto", Rung::name)
    }

    pub fn rung(self) -> Option<&'static Rung> {
        match self {
            Self::Auto => None,
            Self::Rung(rung) => Some(rung),
            Self::Own(own) => Some(&own.rung),
        }
    }

    pub(crate) fn own(self) -> Option<&'static Own> {
        if let Self::Own(own) = self { Some(own) } else { None }
    }

    /// The arguments of `ladder` that check it.
    pub(crate) fn command(self) -> String {
        self.own().map_or_else(|| format!("check --rung {self}"), |own| own.command.clone())
    }

    /// Does `work`, which runs the kernel and waits for it. A reader's kernel may never come back,
    /// so its watcher is told before, and after unless the card was lost.
    pub(crate) fn watch<T>(self, case: Case, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(own) = self.own() else { return work() };
        (own.watcher)(self.name(), case, true);
        let outcome = work();
        if !matches!(outcome, Err(Failure::Library(Error::Driver { .. }))) {
            (own.watcher)(self.name(), case, false);
        }
        outcome
    }

    pub fn every_rung() -> Vec<Self> {
        crate::rungs().map(Self::Rung).collect()
    }

    /// The rungs that take this type.
    pub fn ladder(dtype: Dtype) -> Vec<Self> {
        Self::every_rung().into_iter().filter(|rung| rung.takes(dtype)).collect()
    }

    /// Of A and B.
    pub fn dtypes(self) -> &'static [Dtype] {
        self.rung().map_or(&Dtype::ALL, Rung::dtypes)
    }

    pub fn takes(self, dtype: Dtype) -> bool {
        self.dtypes().contains(&dtype)
    }

    /// Refuses a type that it does not take.
    pub fn insist_on(self, dtype: Dtype) -> Result<()> {
        types::insist(self, self.dtypes(), dtype)
    }

    /// For the library's choice, that of the highest rung that it may choose.
    pub(crate) fn geometry(self, card: &Card, dtype: Dtype) -> crate::Result<Geometry> {
        let [everywhere, _, top] = catalog::contenders(dtype);
        let image = match self.rung() {
            Some(rung) => plan::image_of(rung, card),
            None => plan::image_of(top, card).or_else(|_| plan::image_of(everywhere, card)),
        };
        Ok(image?.geometry)
    }

    /// A rung with other code in place of its Hopper build: `cubin` on a GPU, and on the emulator
    /// what `twin` gives for an entry point's name. The tests plant faults this way.
    ///
    /// # Safety
    /// The code must have the rung's entry points and geometry. On a GPU it must keep within the
    /// buffers that it is given.
    pub unsafe fn rebuilt(
        rung: &Rung,
        cubin: &[u8],
        twin: impl Fn(&str) -> Option<unsafe extern "C" fn(*const c_void)>,
    ) -> Self {
        let original = &rung.module.images[0];
        let entry =
            |own: &Entry| Entry { emulated: twin(own.name).unwrap_or(own.emulated), ..*own };
        let image = Image {
            entries: Vec::leak(original.entries.iter().map(entry).collect()),
            compressed: miniz_oxide::deflate::compress_to_vec(cubin, 1).leak(),
            ..*original
        };
        let module = Box::leak(Box::new(Module { images: vec![image].leak(), ..*rung.module }));
        Self::Rung(Box::leak(Box::new(Rung { module, ..*rung })))
    }
}

impl FromStr for Kernel {
    type Err = Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        if name == "auto" { Ok(Self::Auto) } else { catalog::find(name).map(Self::Rung) }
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
