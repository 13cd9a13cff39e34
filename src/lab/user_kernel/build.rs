//! Compiles a reader's kernel for one device, and loads what came of it.

use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use super::declared::{Declared, Rejection, UNFUSED};
use super::define::pattern;
use super::plain::TWIN_ENTRY;
use super::source::Variant;
use crate::Rung;
use crate::backend::Card;
use crate::backend::emulator::twin::{Twin, TwinSource};
use crate::lab::case::Case;
use crate::lab::device::{Kernel, UserKernel};
use crate::lab::{output, sources};
use crate::module::{Code, Entry, Image, Module, Resources, Target};
use crate::toolchain::cache::{Cache, digest};
use crate::toolchain::nvcc::{self, HOPPER_ARCH, Nvcc};
use crate::toolchain::ptx::Usage;
use crate::toolchain::temp_folder::TempFolder;
use crate::toolchain::{self, ToolError, ptx};

/// How nvcc reports a `static_assert` that does not hold.
const ASSERTION: &str = "error: static assertion failed";

/// How ptxas reports what a card cannot hold or do.
const BEYOND_THE_CARD: [&str; 2] = ["uses too much shared data", "requires .target sm_"];

const BEYOND_THE_EMULATOR: &str = "nvcc compiles it, but it uses something that the emulator lacks, \
                                   such as inline PTX. It can be tried on a GPU.\n";

/// Holds the compilers, and for as long as it lives what they have made.
pub struct Compiler {
    card: Card,
    nvcc: Nvcc,
    emulated: bool,
    headers: PathBuf,
    scratch: TempFolder,
}

/// A variant that has compiled, in a form that another process can load.
#[derive(Clone, Serialize, Deserialize)]
pub struct Build {
    pub label: String,
    pub arguments: Vec<String>,
    pub declared: Declared,
    /// The most over its entry points.
    pub resources: Resources,
    pub warnings: String,
    arch: u32,
    pub cubin: PathBuf,
    twin: Option<PathBuf>,
}

impl<E: Into<ToolError>> From<E> for Rejection {
    fn from(error: E) -> Self {
        let message = error.into().to_string().trim_end().to_owned();
        let assertion = message.lines().find_map(|line| Some(line.split_once(ASSERTION)?.1));
        match assertion.map(|rest| rest.trim_start_matches(" with ").trim_matches('"')) {
            Some("") => Self::Refused("a static_assert does not hold".into(), message),
            Some(rule) => Self::Refused(rule.into(), message),
            None => {
                match message.lines().find(|line| BEYOND_THE_CARD.iter().any(|x| line.contains(x)))
                {
                    Some(line) => {
                        Self::refused(line.rsplit(" : ").next().unwrap_or(line).trim().into())
                    }
                    None => Self::Broken(message),
                }
            }
        }
    }
}

impl Compiler {
    pub fn new(card: Card, emulated: bool) -> toolchain::Result<Self> {
        Ok(Self {
            card,
            nvcc: Nvcc::find(|message| output::note(message))?,
            emulated,
            headers: sources::unpacked()?,
            scratch: TempFolder::new_in(&env::temp_dir())?,
        })
    }

    pub fn build(&self, variant: &Variant) -> Result<Build, Rejection> {
        let Card { arch, shared_bytes: room, .. } = self.card;
        if arch != HOPPER_ARCH && nvcc::is_hopper_only(&variant.text) {
            return Err(Rejection::refused(format!(
                "it needs a Hopper card, and this is sm_{arch}"
            )));
        }
        let folder = tempfile::tempdir_in(self.scratch.path())?.keep();
        let [unit, assembly, cubin] =
            ["unit.cu", "unit.ptx", "unit.cubin"].map(|name| folder.join(name));
        fs::write(&unit, &variant.text)?;
        let headers: Vec<_> = variant.headers.iter().map(|(name, _)| folder.join(name)).collect();
        headers.iter().zip(&variant.headers).try_for_each(|(to, (_, text))| fs::write(to, text))?;
        let home = path::absolute(&variant.path)?.with_file_name("");
        let [quoted, angled] = self.link_neighbours(&home)?;
        let includes =
            [format!("-iquote{}", quoted.display()), format!("-idirafter{}", angled.display())];
        let with_real_paths = |message: String| {
            let [home, file] = [&home, &variant.path].map(|path| path.to_string_lossy());
            let message = message.replace(&format!("{}/", quoted.display()), &home);
            let message = message.replace(&format!("{}/", angled.display()), &home);
            message.replace(&*unit.to_string_lossy(), &file)
        };
        let failure = |error: ToolError| with_real_paths(error.to_string());

        let mut flags = nvcc::ptx_flags(arch, &self.headers);
        flags.extend(includes.iter().map(|flag| format!("-Xcompiler={flag}")));
        let warnings = with_real_paths(self.nvcc.run(&flags, &unit, &assembly).map_err(failure)?);
        let code = String::from_utf8_lossy(&fs::read(&assembly)?).into_owned();
        let mut declared = match &variant.plain {
            Some(kernel) => kernel.declared(&code)?,
            None => Declared::read(&code)?,
        };
        // The driver need not resolve a pointer that only served to find the entry point.
        fs::write(
            &assembly,
            pattern(r"(?m)^.* ladder_try_entry = .*$").replace(&code, "").as_bytes(),
        )?;
        let mut flags = nvcc::cubin_flags(arch);
        flags.push(format!("--entries={}", Vec::from_iter(declared.launched()).join(",")));
        let report = self.nvcc.run(&flags, &assembly, &cubin)?;
        declared.geometry.static_shared_bytes = ptx::static_shared_bytes(&code, &report);
        let shared_bytes = declared.geometry.all_shared_bytes();
        if shared_bytes > room {
            let why =
                format!("it needs {shared_bytes} bytes of shared memory, and the card has {room}");
            return Err(Rejection::refused(why));
        }
        let used = declared.entries.iter().filter_map(|entry| ptx::usage(&report, entry));
        let resources =
            Resources::most(used.map(|Usage { registers, stack_bytes, spill_bytes, .. }| {
                Resources { registers, stack_bytes, spill_bytes }
            }));
        declared.check_launch(&code, resources)?;

        let is_plain = variant.plain.is_some();
        let entries = if is_plain { vec![TWIN_ENTRY] } else { declared.launched().collect() };
        let source = TwinSource {
            headers: &headers,
            has_wrappers: !is_plain || variant.uses_project_headers(),
            ..TwinSource::new(&self.headers, &unit, entries, arch == HOPPER_ARCH)
        };
        let for_twin = folder.join("twin");
        fs::create_dir(&for_twin)?;
        let twin = self.emulated.then(|| source.compile(&for_twin, &includes));
        let twin =
            twin.transpose().map_err(|error| format!("{BEYOND_THE_EMULATOR}{}", failure(error)))?;
        let (label, arguments) = (variant.label.clone(), variant.arguments.clone());
        Ok(Build { label, arguments, declared, resources, warnings, arch, cubin, twin })
    }

    /// Two other names for the reader's folder, since nvcc hands its options to a shell: for `"name"`
    /// and for `<name>`. The second finds a neighbour only after the system's headers, or a program
    /// called `new` would be taken for one. g++ would drop the first if the two were the same folder.
    fn link_neighbours(&self, home: &Path) -> toolchain::Result<[PathBuf; 2]> {
        let names = |folder: &Path| ["quoted", "angled"].map(|name| folder.join(name));
        let links = Cache::new(self.scratch.path(), "Set TMPDIR to another folder.")?;
        Ok(names(&links.get(&digest(&[format!("{home:?}")]), |folder| {
            let [quoted, angled] = names(folder);
            symlink(home, quoted)?;
            fs::create_dir(&angled)?;
            for entry in fs::read_dir(home).into_iter().flatten().flatten() {
                symlink(entry.path(), angled.join(entry.file_name()))?;
            }
            Ok(())
        })?))
    }
}

impl Build {
    /// The kernel stays loaded for the life of the process. `watcher` is that of [`UserKernel`].
    ///
    /// # Safety
    /// This runs the reader's code, which may do anything. It is for a process that does nothing
    /// else, and whose failure the reader expects.
    pub unsafe fn load(&self, watcher: fn(&str, Case, bool)) -> toolchain::Result<Kernel> {
        // SAFETY: the caller takes the library on trust.
        let twin = self.twin.as_ref().map(|path| unsafe { Twin::load(path) }).transpose()?;
        let entry = |name: &str| -> toolchain::Result<Entry> {
            // On the emulator, whose messages name it, a plain kernel is called as the reader calls it.
            let call = self.declared.call.as_ref().filter(|_| twin.is_some());
            let (name, symbol) = call.map_or((name, name), |call| (&call.name, TWIN_ENTRY));
            let twin = twin.map(|twin| twin.launcher(symbol)).transpose()?;
            Ok(Entry { name: name.to_owned().leak(), resources: Some(self.resources), twin })
        };
        let Declared { geometry, limits, entries, fuses, .. } = &self.declared;
        let entries = entries.iter().map(|name| entry(name));
        let image = Image {
            target: Target::MachineCode(self.arch),
            geometry: *geometry,
            entries: entries.collect::<toolchain::Result<Vec<_>>>()?.leak(),
            code: Code::Cubin(fs::read(&self.cubin)?.leak()),
            source: ("", false),
        };
        let (name, family) = (self.label.clone().leak(), self.declared.family());
        let module = Module { folder: "", file: name, digest: "", images: vec![image].leak() };
        Ok(Kernel::User(Box::leak(Box::new(UserKernel {
            rung: Rung { name, idea: "", module: Box::leak(Box::new(module)), family },
            limits: limits.clone(),
            unfused: fuses.then(|| entry(UNFUSED)).transpose()?,
            command: self.command(),
            watcher,
        }))))
    }

    /// The arguments of `ladder` that check it.
    pub fn command(&self) -> String {
        format!("try {}", output::shell(&self.arguments))
    }
}
