-- Knobs that beat the defaults on an H100 80GB HBM3, over the shapes of docs/performance.md.
return {
  version = 1,
}
