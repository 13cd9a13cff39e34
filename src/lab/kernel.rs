//! What multiplies: a rung, or the library's own choice of one.

use std::ffi::c_void;
use std::fmt;
use std::str::FromStr;

use crate::module::{Entry, Geometry, Image, Module};
use crate::plan::{self, Card};
use crate::{Error, Rung, catalog};

#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    Auto,
    Rung(&'static Rung),
}

impl Kernel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Rung(rung) => rung.name(),
        }
    }

    pub fn every_rung() -> Vec<Self> {
        crate::rungs().map(Self::Rung).collect()
    }

    /// For the library's choice, that of the highest rung that it may choose.
    pub(crate) fn geometry(self, card: &Card) -> crate::Result<Geometry> {
        let [everywhere, _, top] = catalog::contenders();
        let image = match self {
            Self::Rung(rung) => plan::image_of(rung, card),
            Self::Auto => plan::image_of(top, card).or_else(|_| plan::image_of(everywhere, card)),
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
