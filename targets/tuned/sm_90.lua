-- Knobs that beat the defaults on an H100 80GB HBM3, over the shapes of docs/performance.md.
return {
  version = 1,
  ["sm_90"] = {
    ["iq2_xs"] = {
      ["mul_mat"] = {
        ["decode8.run"] = 64,
        ["decode8.waves"] = 12,
      },
    },
    ["q2_0"] = {
      ["mul_mat"] = {
        ["decode8.run"] = 64,
        ["decode8.waves"] = 12,
      },
    },
  },
}
