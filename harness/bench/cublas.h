// Times cuBLAS alone, which is the limit for prefill: f16 weights and activations, f32 sums and result.
#ifndef LG_BENCH_CUBLAS_H
#define LG_BENCH_CUBLAS_H

#include "bench/bench.h"

// Whether this is a product of f16 weights, and the bench has timed on CUDA.
bool lg_cublas_suits(const lg_bench *bench, const lg_trial *trial);

// `library` is the path of cuBLAS, or of any library that links it.
bool lg_cublas_time(lg_bench *bench, lg_trial *trial, const char *library, double *us, lg_problem *problem);

#endif
