-- Rotary position embedding as ggml defines it, for the ops that rotate heads.
local rotary = {}

-- ggml's modes. The others pair columns as NeoX does, and all with the bit of SECTIONS have four positions a token.
local ADJACENT, NEOX, SECTIONS, VISION, INTERLEAVED = 0, 2, 8, 24, 40

rotary.params = {
  { "n_dims", "i32", at = 1 }, { "mode", "i32" }, { "n_ctx_orig", "i32", at = 4 },
  { "freq_base", "f32" }, { "freq_scale", "f32" }, { "ext_factor", "f32" }, { "attn_factor", "f32" },
  { "beta_fast", "f32" }, { "beta_slow", "f32" },
  { "section0", "i32" }, { "section1", "i32" }, { "section2", "i32" }, { "section3", "i32" },
  { "first_column", "i32" },
}
rotary.positions = { "positions", "i32", indexed = true }
rotary.factors = { "factors", "f32", indexed = true, optional = true, default = 1 }

---@param p table<string, lg.Expression>
---@return lg.Expression count of the pairs that turn
local function turning(p)
  return lg.choose(p.mode:eq(VISION), p.n_dims, p.n_dims // 2)
end

---@param rule lg.Rules
---@param x lg.PlanOperand
---@param t table<string, lg.PlanOperand>
---@param p table<string, lg.Expression>
function rotary.rules(rule, x, t, p)
  local mode, has_sections = p.mode, (p.mode & SECTIONS):ne(0)
  rule.require(mode:eq(ADJACENT) | mode:eq(NEOX) | mode:eq(SECTIONS) | mode:eq(VISION) | mode:eq(INTERLEAVED),
    "there is no mode #", mode)
  -- llama.cpp asks about n_dims = 0, which turns nothing, to learn where the frequency factors may live.
  rule.expect(p.n_dims:ge(0) & ((p.n_dims | x.ne0) % 2):eq(0) & (2 * turning(p)):le(x.ne0),
    "n_dims (#) must be even, and fit the even length of a head (#)", p.n_dims, x.ne0)
  rule.expect(p.first_column:ge(0) & (p.first_column + 2 * turning(p)):le(x.ne0),
    "the pairs from column # do not fit the head", p.first_column)
  rule.expect(has_sections:eq(0) | (p.section0 | p.section1 | p.section2 | p.section3):gt(0), "there are no sections")
  rule.shape(t.positions, { x.ne2 << 2 * has_sections })
  rule.expect(t.factors.absent | t.factors.ne0:ge(turning(p)), "there are # frequency factors for # pairs",
    t.factors.ne0, turning(p))
end

---With sections, each pair takes one of its token's four positions.
---@param pair lg.List
---@param p table<string, lg.Value>
---@return lg.List sections
---@return lg.List steps how far each is down the frequencies
local function by_section(pair, p)
  local sizes = { p.section0, p.section1, p.section2, p.section3 }
  local sector = pair % (sizes[1] + sizes[2] + sizes[3] + sizes[4])
  local section, step, start = 0 * pair, sector, 0 ---@type any, any, any
  for i = 1, 3 do
    start = start + sizes[i]
    section = lg.select(sector:ge(start), i, section)
    -- In vision mode each section starts the frequencies anew; ggml misses one that follows an empty section.
    step = lg.select(sector:ge(start), lg.select(sizes[i]:gt(0), sector - start, pair), step)
  end
  local turn = sector % 3
  local size = lg.select(turn:eq(0), sizes[1], lg.select(turn:eq(1), sizes[2], sizes[3]))
  section = lg.select(p.mode:eq(INTERLEAVED), lg.select(sector:lt(3 * size), turn, 3), section)
  return section, lg.select(p.mode:eq(VISION), step, pair)
end

---YaRN leaves the pairs that turn often within the original context as they were, and slows the others down.
---@param pair lg.List
---@param p table<string, lg.Value>
---@return lg.List scales of the frequencies
---@return lg.Value magnitude
local function yarn(pair, p)
  ---@param turns lg.Value
  ---@return lg.Value
  local function pair_that_makes(turns)
    return p.n_dims * lg.log2(p.n_ctx_orig / (turns * (2 * math.pi))) / (2 * lg.log2(p.freq_base))
  end
  local low = lg.floor(pair_that_makes(p.beta_fast)):max(0)
  local high = lg.ceil(pair_that_makes(p.beta_slow)):min(p.n_dims - 1)
  local kept = (1 - ((pair - low) * lg.reciprocal((high - low):max(0.001))):max(0):min(1)) * p.ext_factor
  return p.freq_scale * (1 - kept) + kept, p.attn_factor * (1 - 0.1 * lg.log(p.freq_scale))
end

---@param p table<string, lg.Value>
---@return lg.Value
local function turning_pairs(p)
  return lg.select(p.mode:eq(VISION), p.n_dims, p.n_dims // 2)
end

---@class lg.Rates what a rotation needs that is in no tensor
---@field pair lg.List
---@field turns lg.List whether each does
---@field section lg.List
---@field frequency lg.List
---@field magnitude lg.Value

---@param pair lg.List the pairs' numbers
---@param p table<string, lg.Value>
---@return lg.Rates
function rotary.rates(pair, p)
  local section, step = lg.where((p.mode & SECTIONS):ne(0), function()
    return by_section(pair, p)
  end, 0 * pair, pair)
  local scale, magnitude = lg.where(p.ext_factor:ne(0), function()
    return yarn(pair, p)
  end, lg.map(#pair, function()
    return p.freq_scale
  end), p.attn_factor)
  -- The first frequency is exactly 1: a position of a million would magnify any error in it.
  local frequency = lg.select(step:eq(0), 1.0, lg.exp2(step * (-2 * lg.log2(p.freq_base) / p.n_dims)))
  return {
    pair = pair, turns = pair:lt(turning_pairs(p)), section = section, frequency = lg.hold(frequency * scale),
    magnitude = magnitude,
  }
end

---@param rates lg.Rates
---@param token lg.Value
---@param t table<string, lg.Tensor>
---@return fun(x: lg.List, y: lg.List): lg.List, lg.List turn takes the first of each pair, and the second
function rotary.turn(rates, token, t)
  local position = t.positions:get { token + rates.section * (t.positions.ne[1] // 4) }
  local cos, sin = lg.cos_sin(position:float(), lg.where(t.factors:present(), function()
    return rates.frequency / t.factors:get({ rates.pair }, rates.turns)
  end, rates.frequency))
  cos, sin = cos * rates.magnitude, sin * rates.magnitude
  return function(x, y)
    return lg.select(rates.turns, lg.fma(x, cos, -y * sin), x), lg.select(rates.turns, lg.fma(x, sin, y * cos), y)
  end
end

---Where the two of each pair lie in a head. The other columns are paired too, and pass through unchanged.
---@class lg.Pairing
---@field columns fun(pair: lg.List, length: lg.Value, p: table<string, lg.Value>): lg.List
---@field split fun(values: lg.List): lg.List, lg.List
---@field join fun(x: lg.List, y: lg.List): lg.List

---@param x lg.List
---@param y lg.List
---@return lg.List
local function alternate(x, y)
  return lg.map(#x, function(i)
    return x[i + 1] .. y[i + 1]
  end)
end

---@param values lg.List
---@param first integer
---@param step integer
---@return lg.List half of them
local function half_of(values, first, step)
  return lg.map(#values // 2, function(i)
    return values[first + i * step]
  end)
end

---@param columns lg.List counted from the first that turns, and on around the head's end
---@param length lg.Value
---@param p table<string, lg.Value>
---@return lg.List
local function in_head(columns, length, p)
  columns = columns + p.first_column
  return lg.select(columns:lt(length), columns, columns - length)
end

---@type lg.Pairing
local adjacent = {
  columns = function(pair, length, p)
    return in_head(alternate(2 * pair, 2 * pair + 1), length, p)
  end,
  split = function(values)
    return half_of(values, 1, 2), half_of(values, 2, 2)
  end,
  join = alternate,
}

---@type lg.Pairing
local halves = {
  columns = function(pair, length, p)
    local count = turning_pairs(p)
    local turns = pair:lt(count)
    return in_head(lg.select(turns, pair, pair + count) .. pair + lg.select(turns, count, length // 2), length, p)
  end,
  split = function(values)
    return half_of(values, 1, 1), half_of(values, #values // 2 + 1, 1)
  end,
  join = function(x, y)
    return x .. y
  end,
}

---A case for each pairing. The formula's first index counts pairs.
---@param p table<string, lg.Expression>
---@param formula_for fun(pairing: lg.Pairing): function
---@return table[]
function rotary.cases(p, formula_for)
  local multiples = { turning(p), p.first_column }
  return {
    { name = "adjacent", when = p.mode:eq(ADJACENT), formula = formula_for(adjacent), multiples = multiples },
    { name = "halves", when = p.mode:ne(ADJACENT), formula = formula_for(halves), multiples = multiples },
  }
end

return rotary
