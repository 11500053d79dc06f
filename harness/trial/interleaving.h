// A format may interleave several rows in each block. Such a group of rows is then also one long row of plain blocks,
// each of which holds a block's weights of every row in turn. Seen so, its blocks can be drawn and copied as any
// others.
#ifndef LG_INTERLEAVING_H
#define LG_INTERLEAVING_H

#include "trial/input.h"

// The format of those long rows. It lasts until the program ends.
const lg_format_facts *lg_long_row_format(const lg_format_facts *format);

// The same bytes and values in the other of those two formats. The view owns nothing.
lg_input lg_regrouped(const lg_input *input, const lg_format_facts *format);

// Reorders the values of `rows` into those of long rows, or back.
void lg_interleave_values(const lg_input *rows, bool back);

#endif
