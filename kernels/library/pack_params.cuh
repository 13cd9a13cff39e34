// What the host and the kernels that pack an operand agree on.
#pragma once

#include "library/matrices.cuh"

// A batch of rows x cols sources, and their row-major copies. Those follow each other with no gaps,
// and their rows are padded to whole chunks of 16 bytes.
struct HOST_TYPE PackParams {
    Matrices sources;
    void* packed;
    int64_t source_ld, packed_ld;
    int rows, cols;
};
