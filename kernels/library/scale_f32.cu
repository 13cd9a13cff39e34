// The epilogue alone in f32. It is built apart for the T4, which cannot round to the 16-bit types.

#include "library/scale.cuh"

TEMPLATE_ENTRY(scale_f32, ScaleParams, scale_c, float)
