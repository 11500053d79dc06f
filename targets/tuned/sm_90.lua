-- Knobs that beat the defaults on an H100 80GB HBM3, over the shapes of docs/performance.md.
return {
  version = 1,
  sm_90 = {
    iq1_m = { mul_mat = { ["decode8.table_kib"] = 96, ["decode8.tiles"] = 2 } },
    iq1_s = { mul_mat = { ["decode8.table_kib"] = 96, ["decode8.tiles"] = 2 } },
    iq1_xs = { mul_mat = { ["decode8.table_kib"] = 96, ["decode8.tiles"] = 2 } },
    iq1_xxs = { mul_mat = { ["decode8.table_kib"] = 96, ["decode8.tiles"] = 2 } },
    iq1_xxxs = { mul_mat = { ["decode8.table_kib"] = 96, ["decode8.tiles"] = 2 } },
    q3_k = { mul_mat = { ["decode8.run"] = 64 } },
  },
}
