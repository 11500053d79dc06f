#include <stdint.h>

#define TABLE(type, name, size) static const type name[size]

// IQ4_NL's levels, as ggml has them.
TABLE(int8_t, kvalues_iq4nl, 16) = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

TABLE(uint64_t, odd_grid, 3) = {0xff00000000000001, 1 << 8 | 2};
#define odd_alias odd_grid

static const uint8_t wrapped[2][3] = {{-1, 2}, {3}};
static const float halves[] = {-0.5f, 1, 3 / 2.0};
static const int scattered[4] = {[2] = 7};
