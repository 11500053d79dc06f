-- llama.cpp's HIP kernel mul_mat_vec_q on gfx1151: vector instructions a weight in its main loop alone, at 1, 4 and 8
-- tokens. docs/performance-amd.md has the method. `most` is our own ceiling at 1 token, where we set one.
return {
  { format = "iq1_xxxs", bits = 1.1875, 1.62, 2.97, 4.84, most = 1.5 },
  { format = "iq1_xxs", bits = 1.3125, 1.78, 3.12, 5.03, most = 1.5 },
  { format = "iq1_xs", bits = 1.4375, 1.94, 3.28, 5.19, most = 1.5 },
  { format = "iq1_s", bits = 1.5625, 1.81, 3.16, 5.03, most = 1.5 },
  { format = "iq1_m", bits = 1.75, 3.19, 6.22, 10.06 },
  { format = "iq2_xxs", bits = 2.0625, 11.16, 12.91, 15.19, most = 1.5 },
  { format = "iq2_xs", bits = 2.3125, 11.28, 13.53, 16.72, most = 1.8 },
  { format = "iq2_s", bits = 2.5625, 11.50, 13.78, 16.84 },
  { format = "q2_k", bits = 2.625, 3.94, 10.38, 19.75, most = 1.5 },
  { format = "iq3_xxs", bits = 3.0625, 11.53, 13.44, 15.84 },
  { format = "iq3_s", bits = 3.4375, 11.84, 13.19, 14.62, most = 2.0 },
  { format = "q3_k", bits = 3.4375, 7.75, 11.69, 17.44 },
  { format = "iq4_xs", bits = 4.25, 2.59, 3.91, 5.84 },
  { format = "mxfp4", bits = 4.25, 3.62, 5.75, 8.50 },
  { format = "iq4_nl", bits = 4.5, 2.81, 4.94, 7.81 },
  { format = "q4_0", bits = 4.5, 1.56, 3.94, 7.00 },
  { format = "q4_k", bits = 4.5, 3.62, 11.69, 22.25 },
  { format = "q5_k", bits = 5.5, 4.38, 12.44, 23.00 },
  { format = "q6_k", bits = 6.5625, 6.88, 11.88, 18.75 },
  { format = "q8_0", bits = 8.5, 2.12, 5.75, 10.50 },
}
