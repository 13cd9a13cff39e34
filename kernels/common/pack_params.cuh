// What the host and the kernels that pack an operand agree on.
#pragma once

#include "common/prelude.cuh"

// A rows x cols source, and its row-major copy, whose rows are padded to whole chunks of 16 bytes.
// src/plan/params.rs holds the host's side of this struct.
template <typename T>
struct PackParams {
    const T* source;
    T* packed;
    int64_t source_ld, packed_ld;
    int rows, cols;
};
static_assert(sizeof(PackParams<float>) == 40, "the host's PackParams must change with this one");
