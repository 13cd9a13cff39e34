// The epilogue alone, in every type but f32.

#include "library/scale.cuh"

TEMPLATE_ENTRY(scale_f64, ScaleParams, scale_c, double)
TEMPLATE_ENTRY(scale_f16, ScaleParams, scale_c, F16)
TEMPLATE_ENTRY(scale_bf16, ScaleParams, scale_c, BF16)
