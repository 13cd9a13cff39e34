//! The library behind the names, the argument order and the numbers of cuBLAS. The header is
//! generated from this crate, with its documentation comments.

#![allow(non_camel_case_types, non_snake_case, reason = "the names are those of C")]
#![allow(clippy::missing_safety_doc, reason = "the header's preamble holds for every function")]

mod arguments;
mod gemm_request;
mod gemm_types;
mod handle;
mod status;

// The signatures of BLAS are easier to compare with several arguments to a line.
#[rustfmt::skip]
mod gemm;
#[rustfmt::skip]
mod batched;
#[rustfmt::skip]
mod fused;
#[rustfmt::skip]
mod rank_k;
#[rustfmt::skip]
mod level2;

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::{env, fs};

    #[test]
    fn the_header_is_current() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
        let builder =
            cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs"));
        let (header, mut wanted) = (root.join("include/gemm_ladder.h"), Vec::new());
        builder.generate().unwrap().write(&mut wanted);
        if env::var_os("UPDATE_DOCS").is_some() {
            fs::write(&header, &wanted).unwrap();
        }
        let is_current = fs::read(header).unwrap() == wanted;
        assert!(is_current, "it is stale: run UPDATE_DOCS=1 cargo test -p gemm-ladder-c");
    }
}
