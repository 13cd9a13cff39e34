//! A command line to start from, with as much as the file's own launch gives away.

use regex::Captures;

use super::device_code::KernelHead;
use super::flags::{LaunchFlags, function_in};
use crate::catalog::formula::{Formula, SIDES, side_named};
use crate::lab::output;
use crate::lab::user_kernel::define::pattern;
use crate::lab::user_kernel::files::{SourceFile, argument};
use crate::toolchain::cpp;

/// A constant may be defined by others, this many deep.
const MOST_SUBSTITUTIONS: usize = 8;
const LONGEST_VALUE: usize = 200;

/// What follows a refusal. The flags that were given stay, but for a kernel that is not there.
pub fn command_line(files: &[SourceFile], heads: &[KernelHead], given: &LaunchFlags) -> String {
    let is_given =
        |head: &&KernelHead| given.kernel.as_deref().and_then(function_in) == Some(&head.name);
    // Headers come before the file that includes them.
    let code: String = files.iter().rev().map(|file| cpp::blanked(&file.text)).collect();
    let launched = || heads.iter().rfind(|head| Launch::of(&code, head).is_some());
    let Some(head) = heads.iter().find(is_given).or_else(launched).or(heads.last()) else {
        return String::new();
    };
    let found = Launch::of(&code, head).map(Launch::flags).unwrap_or_default();
    let is_guessed = given.block.is_none() && found.block.is_none()
        || given.grid.is_none() && found.grid.is_none();

    let usual_kernel = match head.template_parameters.join(",") {
        none if none.is_empty() => head.name.clone(),
        names => format!("{}<{names}>", head.name),
    };
    let kernel = given.kernel.clone().filter(|name| is_given(&head) && name.contains('<'));
    let usual_shared = head.has_dynamic_shared.then(|| "2*32*32*4".into());
    let flags = LaunchFlags {
        kernel: kernel.or(found.kernel).or(Some(usual_kernel)),
        block: given.block.clone().or(found.block).or(Some("32,32".into())),
        grid: given.grid.clone().or(found.grid).or(Some("N/32,M/32".into())),
        shared: given.shared.clone().or(found.shared).or(usual_shared),
    };
    let words = [argument(&files[0].path)].into_iter().chain(flags.arguments());
    let mut text = format!(". Start from this:\n\n  ladder try {}\n\n", output::shell(words));
    text += "The sides are x, y and z, as in a dim3, and `/` rounds up.";
    if is_guessed {
        text += " These numbers are only an example: put in your kernel's own.";
    }
    if heads.len() > 1 {
        let names: Vec<_> = heads.iter().map(|head| &*head.name).collect();
        text += &format!(" Its kernels are {}.", names.join(", "));
    }
    text
}

/// `name<arguments><<<grid, block, bytes>>>`, and the code before it.
struct Launch<'a> {
    before: &'a str,
    head: &'a KernelHead,
    arguments: Option<&'a str>,
    settings: Vec<&'a str>,
}

impl<'a> Launch<'a> {
    fn of(code: &'a str, head: &'a KernelHead) -> Option<Self> {
        let form = pattern(&format!(r"\b{}\s*(?:<([^<>;]*)>\s*)?<<<([^;]*?)>>>", head.name));
        let found = form.captures(code)?;
        let (arguments, settings) =
            (found.get(1).map(|x| x.as_str()), list(found.get(2)?.as_str()));
        Some(Self { before: &code[..found.get(0)?.start()], head, arguments, settings })
    }

    fn flags(self) -> LaunchFlags {
        let joined = |parts: Vec<&str>, each: &dyn Fn(&str) -> Option<String>| {
            Some(parts.into_iter().map(each).collect::<Option<Vec<_>>>()?.join(","))
        };
        let number = |text: &str| Some(self.number(text)?.to_string());
        let argument = |text: &str| number(text).or(Some(text.trim().into()));
        let arguments = self.arguments.and_then(|all| joined(list(all), &argument));
        let sides = |index: usize| Some(self.sides(self.settings.get(index)?));
        LaunchFlags {
            kernel: arguments.map(|all| format!("{}<{all}>", self.head.name)),
            block: sides(1).and_then(|sides| joined(sides, &number)),
            grid: sides(0).and_then(|sides| joined(sides, &|side| self.blocks(side))),
            shared: self
                .settings
                .get(2)
                .and_then(|bytes| number(bytes))
                .filter(|bytes| bytes != "0"),
        }
    }

    /// Of a `dim3` or a number, which may have a name.
    fn sides(&self, text: &'a str) -> Vec<&'a str> {
        let name = regex::escape(text.trim());
        let declared = pattern(&format!(r"\b{name}\s*(?:=\s*(?:dim3)?\s*)?[({{]([^;]*)"));
        let named =
            self.before.contains("dim3").then(|| declared.captures_iter(self.before).last());
        let inside = pattern(r"(?s)^\s*dim3\s*[({](.*)").captures(text).or(named.flatten());
        let is_dim3 = |found: &Captures| !found[0].contains('=') || found[0].contains(',');
        inside
            .filter(is_dim3)
            .and_then(|found| found.get(1))
            .map_or(vec![text], |x| list(x.as_str()))
    }

    /// With each name replaced by what it was last given, but for the product's sides.
    fn expanded(&self, text: &str) -> String {
        let mut text = text.replace("sizeof(float)", "4");
        let name = pattern(r"\b([A-Za-z_]\w*)(?:\.([xyz]))?\b");
        for _ in 0..MOST_SUBSTITUTIONS {
            let value =
                |found: &Captures| self.value(found).map_or(found[0].into(), |x| format!("({x})"));
            let longer = name.replace_all(&text, value).replace("sizeof(float)", "4");
            text = if longer.len() <= LONGEST_VALUE { longer } else { text };
        }
        text
    }

    fn value(&self, found: &Captures) -> Option<String> {
        let name = &found[1];
        if let Some(axis) = found.get(2) {
            let at = self.before.rfind(name)?;
            let sides = self.sides(&self.before[at..at + name.len()]);
            return Some((*sides.get("xyz".find(axis.as_str())?)?).into());
        }
        let given =
            pattern(&format!(r"#[ \t]*define[ \t]+{name}[ \t]+(.+)|\b{name}\s*=\s*([^=;][^;]*)"));
        let last =
            given.captures_iter(self.before).last().filter(|_| side_named(name).is_none())?;
        Some(list(last.get(1).or(last.get(2))?.as_str()).first()?.trim().into())
    }

    fn number(&self, text: &str) -> Option<i64> {
        Formula::parse(&self.expanded(text), &|_| None).ok()?.constant()
    }

    /// `M/32`, from `(M + 31) / 32` or `CEIL_DIV(M, 32)`.
    fn blocks(&self, text: &str) -> Option<String> {
        if let Some(number) = self.number(text) {
            return Some(number.to_string());
        }
        let text = self.expanded(text);
        let names = pattern(r"\w+");
        let sides: Vec<_> = names.find_iter(&text).filter_map(|x| side_named(x.as_str())).collect();
        let depth = |at: usize| {
            text[..at].matches('(').count() as isize - text[..at].matches(')').count() as isize
        };
        let (at, _) = text.match_indices(['/', ',']).min_by_key(|&(at, _)| depth(at))?;
        let divisor = self.number(list(&text[at + 1..]).first()?)?;
        let [side] = sides[..] else { return None };
        Some(format!("{}/{divisor}", SIDES[side]))
    }
}

/// The parts between the outermost commas, up to a bracket that closes what the text did not open.
fn list(text: &str) -> Vec<&str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, character) in text.char_indices().chain([(text.len(), ')')]) {
        match character {
            '(' | '{' => depth += 1,
            ')' | '}' if depth > 0 => depth -= 1,
            ',' | ')' | '}' if depth == 0 => {
                parts.push(&text[start..at]);
                start = at + 1;
                if character != ',' {
                    break;
                }
            }
            _ => {}
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::super::device_code::kernels;
    use super::*;

    #[test]
    fn a_launcher_gives_the_flags() {
        for (host, wanted) in [
            ("", "--kernel 'k<B>' --block '32,32' --grid 'N/32,M/32'"),
            (
                "const uint BM = 64, BN = 2 * BM; dim3 gridDim(CEIL_DIV(N, BN), CEIL_DIV(M, BM));
                 dim3 blockDim((BM * BN) / 8); k<BM>\n<<<gridDim, blockDim>>>(M);",
                "--kernel 'k<64>' --block 1024 --grid 'N/128,M/64'",
            ),
            (
                "#define T 16\nint n = 512; dim3 b(T, T / 2), g((n + b.x - 1) / b.x, (m + b.y - 1) / b.y);
                 size_t bytes = T * sizeof(float); k<T><<<g, b, bytes, stream>>>(n);",
                "--kernel 'k<16>' --block '16,8' --grid 'N/16,M/8' --shared 64",
            ),
            ("k<1><<<dim3(M / 4, 2), 128, 0>>>();", "--block 128 --grid 'M/4,2'\n"),
        ] {
            let text = format!("template <int B> __global__ void k(int M) {{}}\nvoid f() {{\n{host} }}");
            let files = [SourceFile { path: "my.cu".into(), text }];
            let line = command_line(&files, &kernels(&files), &LaunchFlags::default());
            assert!(line.contains(wanted), "{line}");
        }
    }
}
