// Multiplies with cuBLAS and checks the product. `multiply` comes to cuBLAS by linking it, or with
// LOOK_UP through `dlsym` on that handle. With PLUGIN there is no `main`.

#define _GNU_SOURCE
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "stand_in.h"

static void require(int holds, const char* what) {
    if (holds) return;
    fprintf(stderr, "failed: %s\n", what);
    _Exit(1);
}

#ifdef LOOK_UP
static void* found(const char* name) {
    void* library = dlopen(LIBRARY, RTLD_LAZY | SCOPE);
    require(library != NULL, "dlopen");
    dlerror();
    void* function = dlsym(LOOK_UP, name);
    require(function != NULL && dlerror() == NULL, name);
    return function;
}
#define FUNCTION(name) ((__typeof__(name)*)found(#name))
#else
#define FUNCTION(name) name
#endif

// Of a matrix of ones and one of twos, added to threes.
void multiply(int side) {
    const size_t count = (size_t)side * side, bytes = 3 * count * sizeof(float);
    float *host = malloc(bytes), *all;
    for (size_t i = 0; i < 3 * count; ++i) host[i] = 1 + i / count;
    require(cudaMalloc((void**)&all, bytes) == cudaSuccess, "cudaMalloc");
    cudaMemcpy(all, host, bytes, cudaMemcpyHostToDevice);
    void* handle;
    const float one = 1;
    require(FUNCTION(cublasCreate_v2)(&handle) == 0, "cublasCreate");
    require(FUNCTION(cublasSgemm_v2)(handle, 0, 0, side, side, side, &one, all, side, all + count,
                                     side, &one, all + 2 * count, side) == 0,
            "cublasSgemm");
    cudaMemcpy(host, all, bytes, cudaMemcpyDeviceToHost);
    for (size_t i = 0; i < count; ++i) require(host[2 * count + i] == 2 * side + 3, "the product");
    cudaFree(all);
    free(host);
    puts("right");
}

#ifndef PLUGIN
static void at_exit(void) {
    multiply(9);
}

// Each argument is a side, `reset` for the device, or `exit` for a product as the program ends.
int main(int count, char** arguments) {
    for (int i = 1; i < count; ++i) {
        if (arguments[i][0] == 'e') {
            atexit(at_exit);
        } else if (arguments[i][0] == 'r') {
            require(cudaDeviceReset() == cudaSuccess, "cudaDeviceReset");
        } else {
            multiply(atoi(arguments[i]));
        }
    }
}
#endif
