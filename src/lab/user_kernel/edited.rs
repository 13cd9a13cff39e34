//! A kernel of the catalog, compiled again from edited sources. The tests plant faults this way.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use crate::Rung;
use crate::backend::Step;
use crate::backend::emulator::twin::{Twin, TwinSource};
use crate::lab::device::{Kernel, KernelEngine};
use crate::lab::sources;
use crate::module::{Code, Entry, Image, Module, compiled};
use crate::toolchain::Result;
use crate::toolchain::nvcc::{self, HOPPER_ARCH, Nvcc};

/// The rung as its Hopper build for the emulator. `root` is what [`sources::write`] returned.
/// `select` keeps the entry points that get the edits, and the others stay as they were.
///
/// # Safety
/// The edits must leave the geometry and the entry points' parameters alone. Without checks, the
/// kernel must keep within the buffers that it is given.
pub unsafe fn for_emulator(
    rung: &Rung,
    root: &Path,
    select: impl FnOnce(&mut Vec<&str>),
    has_checks: bool,
) -> Result<Kernel> {
    // SAFETY: the caller answers for the code.
    Ok(with_image(rung, unsafe { emulated(rung.module, root, select, has_checks) }?))
}

/// An engine on the emulator that has the edits in this file, of a kernel that runs before or after its own.
///
/// # Safety
/// As for [`for_emulator`].
pub unsafe fn with_helper(engine: &KernelEngine, file: &str, root: &Path) -> Result<KernelEngine> {
    let module =
        compiled::ALL.iter().find(|module| module.file.ends_with(file)).ok_or("it is no kernel")?;
    // SAFETY: the caller answers for the code.
    let image = &*Box::leak(Box::new(unsafe { emulated(module, root, |_| (), true) }?));
    let mut engine = engine.clone();
    engine.inner.observer = Some(Arc::new(move |plan| {
        for step in &mut plan.steps {
            if let Step::Launch(launch) = step
                && let Ok(entry) = image.entry(launch.entry.name)
            {
                (launch.image, launch.entry) = (image, entry);
            }
        }
    }));
    Ok(engine)
}

/// # Safety
/// As for [`for_emulator`].
unsafe fn emulated(
    module: &Module,
    root: &Path,
    select: impl FnOnce(&mut Vec<&str>),
    has_checks: bool,
) -> Result<Image> {
    let image = &module.images[0];
    let mut entries = image.entries.iter().map(|entry| entry.name).collect();
    select(&mut entries);
    let file = module.file.trim_start_matches("kernels/");
    let source = TwinSource { has_checks, ..TwinSource::new(root, file.as_ref(), entries, true) };
    // SAFETY: the caller answers for the code.
    let twin = unsafe { Twin::load(&source.cached()?) }?;
    let edited = |entry: &Entry| Entry { twin: twin.launcher(entry.name).ok(), ..*entry };
    Ok(Image { entries: Vec::leak(image.entries.iter().map(edited).collect()), ..*image })
}

/// The same for a Hopper card, with the edits in every entry point.
///
/// # Safety
/// As for [`for_emulator`] without checks.
pub unsafe fn for_gpu(rung: &Rung, root: &Path) -> Result<Kernel> {
    let nvcc = Nvcc::find(|_| ())?;
    let [ptx, cubin] = ["edited.ptx", "edited.cubin"].map(|name| root.join(name));
    nvcc.run(&nvcc::ptx_flags(HOPPER_ARCH, root), &root.join(sources::of(rung).0), &ptx)?;
    nvcc.run(&nvcc::cubin_flags(HOPPER_ARCH), &ptx, &cubin)?;
    let code = Code::Cubin(fs::read(cubin)?.leak());
    Ok(with_image(rung, Image { code, ..rung.module.images[0] }))
}

fn with_image(rung: &Rung, image: Image) -> Kernel {
    let module = Box::leak(Box::new(Module { images: vec![image].leak(), ..*rung.module }));
    Kernel::Rung(Box::leak(Box::new(Rung { module, ..*rung })))
}
