//! A file of plain CUDA, as a blog post has it: a `__global__` function that the command line says
//! how to launch.

mod device_code;
mod flags;
pub(super) mod probe;
mod signature;
mod suggestion;

use self::device_code::KernelHead;
pub use self::flags::LaunchFlags;
use self::flags::function_in;
use super::declared::{
    Declared, LONGEST_TILE_SIDE, PlainCall, Rejection, threads_within_limit, within,
};
use super::define::Define;
use super::files::SourceFile;
use crate::catalog::formula::{Formula, side_named};
use crate::lab::{LabError, Result};
use crate::module::Geometry;
use crate::toolchain::{cpp, ptx};

/// What the twin calls the kernel.
pub const TWIN_ENTRY: &str = "ladder_try_kernel";

/// The tile that is assumed where the grid shows none, and the step along k.
const USUAL_SIDE: u32 = 32;

/// A kernel that has been found in its files, and its launch.
#[derive(Clone)]
pub struct PlainKernel {
    /// With its template arguments.
    name: String,
    head: KernelHead,
    block: String,
    grid: String,
    shared: String,
    /// Those of the file that the launch names, which the compiler works out.
    constants: Vec<String>,
}

/// Whether the files have a `__global__` function, and no rung's last line to say how it is launched.
pub fn is_plain(files: &[SourceFile]) -> bool {
    let names = || files.iter().flat_map(|file| cpp::tokens(&file.text)).map(|token| token.text);
    let is_last_line = |name: &str| {
        name == "DECLARE_GEOMETRY" || name.contains("GEMM_") && name.ends_with("_RUNG")
    };
    names().any(|name| name.contains("__global__")) && !names().any(is_last_line)
}

impl PlainKernel {
    /// Also blanks all of the files that the kernel does not need.
    pub fn find(files: &mut [SourceFile], flags: &LaunchFlags) -> Result<Self> {
        let (heads, path) = (device_code::kernels(files), files[0].path.clone());
        let refuse = |why: &str| {
            let line = suggestion::command_line(files, &heads, flags);
            LabError::in_file(&path, format!("{why}{line}"))
        };
        let only = || match &heads[..] {
            [head] if head.template_parameters.is_empty() => Some(head.name.clone()),
            _ => None,
        };
        let (Some(name), Some(block), Some(grid)) =
            (flags.kernel.clone().or_else(only), flags.block.clone(), flags.grid.clone())
        else {
            return Err(refuse("it is plain CUDA, so the command must say how it is launched"));
        };
        let head = heads.iter().find(|head| function_in(&name) == Some(&head.name));
        let head = head.ok_or_else(|| refuse(&format!("it has no kernel `{name}`")))?.clone();

        if !name.contains('<') && !head.template_parameters.is_empty() && !head.has_defaults {
            return Err(refuse(&format!(
                "{name} is a template, and --kernel must give its arguments"
            )));
        }

        let shared = flags.shared.clone().unwrap_or("0".into());
        if flags.shared.is_none() && head.has_dynamic_shared {
            return Err(refuse(
                "it has `extern __shared__` memory, whose bytes --shared must give",
            ));
        }
        let launch = format!("{block},{grid},{shared}");
        let names = cpp::tokens(&launch).into_iter().filter(|token| token.is_name());
        let constants =
            names.map(|token| token.text.to_owned()).filter(|x| side_named(x).is_none()).collect();
        let kernel = Self { name, head, block, grid, shared, constants };
        kernel.formulas(&|_| Some(1)).map_err(LabError::Input)?;
        device_code::keep_only(files, &format!("{} {launch}", kernel.name));
        Ok(kernel)
    }

    /// Whether the value must be declared after the file, since a macro of that name would spoil a template.
    pub fn takes(&self, define: Define) -> bool {
        self.head.template_parameters.iter().any(|name| name == define.name)
    }

    pub fn names(&self, define: Define) -> bool {
        define.is_used_in(&format!("{} {}", self.name, self.constants.join(" ")))
    }

    /// What follows the file, for nvcc to tell about the kernel and for the emulator to launch it.
    pub fn tail(&self) -> String {
        let (name, constants) = (&self.name, self.constants.iter());
        let constants: String = constants.map(|name| format!(", (long long)({name})")).collect();
        format!(
            "#ifdef __CUDACC__\nextern \"C\" {{\n#line 1 \"--kernel\"\n\
             __constant__ auto ladder_try_entry = {name};\n\
             __constant__ ladder_try::Letters<decltype(ladder_try_entry)> ladder_try_letters;\n\
             #line 1 \"--block, --grid or --shared\"\n\
             __constant__ long long ladder_try_constants[] = {{1{constants}}};\n}}\n\
             #else\n#line 1 \"--kernel\"\nconstexpr auto {TWIN_ENTRY} = {name};\n#endif\n"
        )
    }

    /// Of the block, of the grid, and of the bytes of shared memory.
    fn formulas(
        &self,
        value_of: &dyn Fn(&str) -> Option<i64>,
    ) -> std::result::Result<([Formula; 3], [Formula; 3], Formula), String> {
        let sides = |flag: &str, text: &str| {
            let parse =
                |side| Formula::parse(side, value_of).map_err(|why| format!("{flag}: {why}"));
            let mut sides =
                text.split(',').map(parse).collect::<std::result::Result<Vec<_>, _>>()?;
            sides.resize(sides.len().max(3), Formula::Number(1));
            <[_; 3]>::try_from(sides).map_err(|_| format!("{flag} takes one to three sides"))
        };
        let shared =
            Formula::parse(&self.shared, value_of).map_err(|why| format!("--shared: {why}"));
        Ok((sides("--block", &self.block)?, sides("--grid", &self.grid)?, shared?))
    }

    /// From the PTX of the file and its [`tail`](Self::tail).
    pub fn declared(&self, code: &str) -> std::result::Result<Declared, Rejection> {
        let bytes = ptx::constant(code, "ladder_try_constants").unwrap_or_default();
        let values = bytes.as_chunks().0.iter().skip(1).map(|word| i64::from_le_bytes(*word));
        let constants: Vec<_> = self.constants.iter().zip(values).collect();
        let value_of = |name: &str| Some(constants.iter().find(|pair| pair.0 == name)?.1);
        let (block, grid, shared) = self.formulas(&value_of).map_err(Rejection::Broken)?;

        let constant = |what: &str, formula: &Formula, least, most| {
            let varies = || Rejection::Broken(format!("{what} must be a constant"));
            within(what, formula.constant().ok_or_else(varies)?, least, most)
        };
        let [x, y, z] = [(0, 1024), (1, 1024), (2, 64)]
            .map(|(axis, most)| constant("a side of --block", &block[axis], 1, most));
        let block = [x?, y?, z?];
        let tile = |side| {
            let divisor = grid.iter().find_map(|formula| formula.divisor_of(side));
            divisor
                .filter(|&tile| tile > 1)
                .map_or(Ok(USUAL_SIDE), |x| within("a tile's side", x, 1, LONGEST_TILE_SIDE))
        };
        let geometry = Geometry {
            shared_bytes: constant("--shared", &shared, 0, i32::MAX.into())?,
            threads: threads_within_limit(block.iter().product::<u32>().into())?,
            block,
            ..Geometry::of_tile([tile(0)?, tile(1)?, USUAL_SIDE])
        };

        let letters = ptx::constant(code, "ladder_try_letters").unwrap_or_default();
        let letters = String::from_utf8_lossy(&letters).replace('\0', "");
        let parameters = signature::parameters(&letters, &self.head.parameters);
        let parameters =
            parameters.ok_or_else(|| Rejection::Broken(signature::refusal(&self.name)))?;
        let entry = ptx::pointee(code, "ladder_try_entry").unwrap_or_default();
        let limits = signature::limits(&parameters);
        let call = PlainCall { name: self.name.clone(), parameters, grid, clears_c: false };
        Ok(Declared::plain(entry, geometry, limits, call))
    }
}
