// As much of the CUDA runtime as the tests' programs use, for a library that was built with
// the emulator: its device memory is the host's.
#pragma once

#include <stdlib.h>
#include <string.h>

typedef enum { cudaSuccess, cudaErrorMemoryAllocation } cudaError_t;
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };

static inline cudaError_t cudaMalloc(void** pointer, size_t bytes) {
    return (*pointer = malloc(bytes)) ? cudaSuccess : cudaErrorMemoryAllocation;
}

static inline cudaError_t cudaFree(void* pointer) {
    free(pointer);
    return cudaSuccess;
}

static inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes,
                                     enum cudaMemcpyKind kind) {
    (void)kind;
    memcpy(to, from, bytes);
    return cudaSuccess;
}

static inline cudaError_t cudaDeviceSynchronize(void) {
    return cudaSuccess;
}

static inline cudaError_t cudaDeviceReset(void) {
    return cudaSuccess;
}

static inline const char* cudaGetErrorString(cudaError_t status) {
    return status == cudaSuccess ? "no error" : "out of memory";
}
