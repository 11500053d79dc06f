# From traced templates to LLVM IR.
add_library(lanegen_compiler STATIC
  bind/core.c
  bind/kernels.c
  bind/lowering.c
  emit/calls.c
  emit/kernel.c
  emit/memory.c
  emit/values.c
  graph/affine.c
  graph/bits.c
  graph/facts.c
  graph/graph.c
  graph/ops.c
  graph/rewrite.c
  graph/simplify.c
  lower/fields.c
  lower/grids.c
  lower/levels.c
  lower/lower.c
  lower/reads.c
  lower/scales.c
  lower/tables.c)
