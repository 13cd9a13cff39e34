//! Reads what a kernel declares from its PTX, and what it uses from the assembler's report.

pub fn entries(ptx: &str) -> impl Iterator<Item = &str> {
    ptx.split(".entry ").skip(1).filter_map(|declaration| declaration.split('(').next())
}

/// The bytes of the constant whose name ends in `suffix`, from a line such as
/// `.const .align 4 .b8 sgemm_naive_geometry[28] = {32, 0, 0, 0, 8};`, which leaves out trailing
/// zeros.
pub fn constant(ptx: &str, suffix: &str) -> Option<Vec<u8>> {
    let mut lines = ptx.lines().filter(|line| line.contains(".const "));
    let (length, rest) =
        lines.find_map(|line| line.split_once(&format!("{suffix}["))?.1.split_once(']'))?;
    let list = rest.split(|c: char| !c.is_ascii_digit()).filter(|word| !word.is_empty());
    let mut bytes = list.map(|byte| byte.parse().ok()).collect::<Option<Vec<u8>>>()?;
    bytes.resize(length.parse().ok()?, 0);
    Some(bytes)
}

/// As [`constant`], for one that is `N` ints.
pub fn ints<const N: usize>(ptx: &str, suffix: &str) -> Option<[i32; N]> {
    let bytes = constant(ptx, suffix)?;
    let values: Vec<_> = bytes.as_chunks().0.iter().map(|word| i32::from_le_bytes(*word)).collect();
    values.try_into().ok()
}

/// The fields of `Geometry` in `kernels/common/launch.cuh`, in order.
pub fn geometry(ptx: &str) -> Option<[i32; 10]> {
    ints(ptx, "_geometry")
}

/// Registers, and the bytes of stack, of spills and of `__shared__` variables, from what `ptxas -v` said.
pub fn resources(report: &str, entry: &str) -> Option<[u32; 4]> {
    let section = report.split_once(&format!("Function properties for {entry}\n"))?.1;
    let used = section.lines().find(|line| line.contains(" registers"))?;
    let before =
        |text: &str, label| text.split_once(label)?.0.split_whitespace().last()?.parse().ok();
    let [stack, spills] = [" bytes stack frame", " bytes spill stores"].map(|x| before(section, x));
    Some([before(used, " registers")?, stack?, spills?, before(used, " bytes smem").unwrap_or(0)])
}
