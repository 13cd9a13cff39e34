//! The faults planted in the fused epilogue and the calling conventions, and the words in which each
//! must be caught.

use super::table::Shows::{Everywhere, Maybe};
use super::table::{Fault, edit, fault, wrong};

/// Where the bias joins a value, in all kernels but those with fragments.
const ADD_BIAS: &str = "values[i] = scale_add(rest.alpha, values[i], terms[i]);";
const BIAS_FOLDED: &str = "rest.alpha = 1;";

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    // ---- The bias ----
    fault("the_bias_is_on_the_wrong_axis", edit("fma-32x32", &[("bias.at<T>(batch_index, place), bias.step(apart)",
            "bias.at<T>(batch_index, {place.col, place.row}), bias.step({apart.col, apart.row})")]),
        &["out of bounds", "the bias"], Everywhere(&["elements are wrong", "bias="])),
    wrong("the_bias_comes_after_rounding", edit("mma-32x32", &[("bias.add(p, rest.alpha, acc);",
            "for (auto& four : acc) for (int i = 0; i < 4; ++i) if (!p.c_is_f32) four[i] = widen(narrow<T>(four[i])); bias.add(p, rest.alpha, acc);")]),
        &["elements are wrong", "bias="]),
    wrong("spreads_a_bias_to_the_wrong_columns", edit("wgmma-64x64", &[("word >> i / OF_SHARE % 2 * 16", "word")]),
        &["elements are wrong", "bias=cols"]),
    wrong("whole_patches_of_parts_lose_their_bias", edit("split-parts-128x128", &[("terms.take(bias), terms.add_to(acc);", "")]),
        &["elements are wrong", "bias=cols"]),
    wrong("alpha_scales_the_bias", edit("dmma-32x32", &[(ADD_BIAS, "values[i] += terms[i];"), (BIAS_FOLDED, "")]),
        &["elements are wrong", "alpha=", "bias="]),
    wrong("every_partial_sum_gets_the_bias", edit("gemv-dot", &[("if (has_line && team.rank == 0)",
            "if constexpr (std::is_same_v<T, float>) if (p.dots && p.epilogue.bias.exists()) sum += *p.epilogue.bias.at<T>(0, {0, 0}); if (has_line && team.rank == 0)")]),
        &[" wrong", "bias="]),
    fault("writes_to_the_bias", edit("fma-32x32", &[(BIAS_FOLDED, "rest.alpha = 1; *const_cast<T*>(bias.at<T>(0, {0, 0})) = T{};")]),
        &["writes to the bias, an input"], Everywhere(&["it wrote to the bias, at (0, 0)"])),

    // ---- The activations ----
    wrong("relu_drops_nan", edit("mma-32x32", &[("x <= 0 ? Real{0} : x", "x > 0 ? x : Real{0}")]),
        &["0 for NaN", "activation=relu"]),
    wrong("the_two_gelus_are_swapped", edit("wgmma-64x64", &[("if (code == ActivationCode::GeluTanh)", "if (code == ActivationCode::Gelu)")]),
        &["elements are wrong", "activation=gelu"]),
    wrong("f64_gelu_passes_through_f32", edit("dmma-32x32", &[("erfc(-SQRT_HALF * x)", "float(erfc(-SQRT_HALF * x))")]),
        &["elements are wrong", "activation=gelu,"]),

    // ---- A C apart from D ----
    wrong("reads_d_in_place_of_c", edit("gemv-dot", &[("if (!is_identity) apply<T>(",
            "EpilogueParams in_place = *this; in_place.c = {{&d, 0, false}, 0, 0}; if (!is_identity) in_place.apply<T>(")]),
        &["NaN", "source="]),
    fault("writes_to_the_c_that_is_apart", edit("fma-32x32", &[(BIAS_FOLDED, "rest.alpha = 1; if (rest.reads_c()) *const_cast<T*>(c.at<T>(0, {0, 0})) = T{};")]),
        &["writes to the C that is added, an input"], Everywhere(&["it wrote to C, at (0, 0)"])),

    // ---- Scalars in device memory ----
    wrong("a_device_beta_of_zero_reads_c", edit("fma-32x32", &[("if (rest.reads_c()) load(", "const bool reads = rest.reads_c() || device_beta; if (reads) load("),
            ("values[i] = rest.reads_c() ?", "values[i] = reads ?")]),
        &["elements are NaN", "scalars=device:device"]),
    wrong("a_device_alpha_of_zero_lets_nan_through", edit("wgmma-64x64", &[("return !(op.alpha != Acc{});", "return false;")]),
        &["elements are NaN", "alpha=0", "scalars=device:device"]),
    wrong("ignores_the_scalars_on_the_device", edit("gemv-dot", &[("if (on_device != nullptr)", "if (false)")]),
        &["elements are", "scalars="]),

    // ---- Arrays of pointers ----
    wrong("every_product_takes_the_first_pointer", edit("dmma-32x32", &[("(data)[batch_index];", "(data)[0];")]),
        &["matrices are wrong", "batching=pointers"]),
    fault("trusts_the_alignment_of_a_pointer", edit("fma-32x32", &[("uint32_t(reinterpret_cast<uintptr_t>(matrix)) | alignment", "alignment")]),
        &["is misaligned", "batching=pointers"], Maybe),
];
