-- A workgroup's place in the op. The rows of a KV head are the pairs of a token and a query head that read it, token by
-- token. A workgroup takes some of those rows, of one sequence, and one split of the keys.
local cache = require "kernels.attention.cache"
local k = require "lanegen.kernel"
local weights = require "kernels.common.weights"

---What a kernel is compiled for. It also takes smaller heads, which it pads, and any number of rows and keys.
---@class lg.AttentionShape
---@field name string
---@field key_size integer
---@field value_size integer
---@field value_kind lg.HalfKind
---@field threads integer
---@field fetchers? integer further threads, which only fetch
---@field rows integer in a workgroup
---@field keys integer in a tile
---@field resident integer workgroups on a compute unit, which the splits are to reach

---@class lg.AttentionGroup
---@field target lg.Target
---@field shape lg.AttentionShape
---@field a table<string, lg.Value>
---@field memory table<string, lg.Value>
---@field thread lg.Value
---@field lane lg.Value
---@field wave lg.Value
---@field sequence lg.Value
---@field kv_head lg.Value
---@field row_group lg.Value
---@field split lg.Value
---@field rows lg.Value that exist
local Group = {}
Group.__index = Group

---@param plan lg.Plan
---@return lg.Expression rows of one KV head
function Group.all_rows(plan)
  local q = plan.operands.q
  return q.ne1 * (q.ne2 // plan.operands.keys.ne2)
end

---@param plan lg.Plan
---@param rows integer in a workgroup
---@return lg.Expression count of workgroups for each split
function Group.count(plan, rows)
  return Group.all_rows(plan):ceildiv(rows) * plan.operands.keys.ne2 * plan.operands.q.ne3
end

---A dispatch with the arguments by which a group finds its rows and their mask.
---@param plan lg.Plan
---@param shape lg.AttentionShape
---@return table spec
function Group.arguments(plan, shape)
  local q, keys, mask = plan.operands.q, plan.operands.keys, plan.operands.mask
  return {
    buffers = { mask = mask },
    ints = {
      tokens = q.ne1, ratio = q.ne2 // keys.ne2, kv_heads = keys.ne2, length = keys.ne1,
      row_groups = Group.all_rows(plan):ceildiv(shape.rows), mask_heads = mask.ne2, mask_sequences = mask.ne3,
    },
    longs = { mask_step1 = mask.nb1, mask_step2 = mask.nb2, mask_step3 = mask.nb3 },
  }
end

---@param spec lg.Dispatch gains the arguments by which a group finds the rows of K and V
---@param keys lg.PlanOperand
---@param values lg.PlanOperand
---@return lg.Dispatch
function Group.bind_caches(spec, keys, values)
  for name, operand in pairs { k = keys, v = values } do
    spec.buffers[name], spec.ints[name .. "_step1"] = operand, operand.nb1
    spec.longs[name .. "_step2"], spec.longs[name .. "_step3"] = operand.nb2, operand.nb3
  end
  return spec
end

---Completes the dispatch of a kernel that attends.
---@param plan lg.Plan
---@param shape lg.AttentionShape
---@param sources { q: lg.PlanOperand, keys: lg.PlanOperand, values: lg.PlanOperand }
---@param splits lg.Expression
---@param layout lg.MemoryLayout
---@param body fun(group: lg.AttentionGroup)
---@return lg.Dispatch
function Group.attending(plan, shape, sources, splits, layout, body)
  local target, q = plan.target, sources.q
  local spec = Group.bind_caches(Group.arguments(plan, shape), sources.keys, sources.values)
  spec.object, spec.threads, spec.shared = shape.name, shape.threads + (shape.fetchers or 0), layout.bytes
  spec.grid = { spec.ints.row_groups * spec.ints.kv_heads, splits, plan.dst.ne3 }
  spec.buffers.q, spec.longs.q_step1, spec.longs.q_step2, spec.longs.q_step3 = q, q.nb1, q.nb2, q.nb3
  spec.ints.key_size, spec.ints.mask_in_words = q.ne0, weights.aligned(plan.operands.mask, 4)
  spec.floats = { scale = plan.scale, max_bias = plan.max_bias, softcap = plan.softcap }
  function spec.body(a)
    local kv_head = target.uniform(target.workgroup(1) // a.row_groups:max(1))
    body(Group.new {
      target = target, shape = shape, a = a, memory = layout:at(a.shared),
      -- Under a causal mask later rows have more to do, so they start first.
      kv_head = kv_head, row_group = (kv_head + 1) * a.row_groups - 1 - target.workgroup(1),
      split = target.workgroup(2), sequence = target.workgroup(3),
    })
  end
  return spec
end

---@param group table all but what follows from the thread and the row group
---@return lg.AttentionGroup
function Group.new(group)
  local target, shape, a = group.target, group.shape, group.a
  group.thread = target.thread() % shape.threads
  group.lane, group.wave = group.thread % target.wave, target.uniform(group.thread // target.wave)
  group.rows = (a.tokens * a.ratio - group.row_group * shape.rows):min(shape.rows)
  return setmetatable(group, Group)
end

---@param row lg.Operand among the workgroup's; those past the last repeat it
---@return lg.Value token
---@return lg.Value head
function Group:locate(row)
  local index = self.row_group * self.shape.rows + (self.rows - 1):min(row)
  local token = index // self.a.ratio:max(1)
  return token, (self.kv_head - token) * self.a.ratio + index
end

---@return lg.Value condition
function Group:has_mask()
  return self.a.mask_heads:gt(0)
end

---@param token lg.Value
---@param head lg.Value
---@return lg.Value offset a long, from the mask's start to their row
function Group:mask_offset(token, head)
  local a = self.a
  return token * a.mask_step1 + head % a.mask_heads:max(1) * a.mask_step2
    + self.sequence % a.mask_sequences:max(1) * a.mask_step3
end

---The same group, for code in a loop. What it derives from the thread's index is computed there, and not kept in
---registers throughout.
---@return lg.AttentionGroup
function Group:afresh()
  local thread = self.target.afresh(self.thread) % self.shape.threads
  return setmetatable({ thread = thread, lane = thread % self.target.wave }, { __index = self })
end

---@param name "k"|"v"
---@return lg.Value
function Group:head_size(name)
  return name == "k" and self.a.key_size or self.a.value_size
end

---@return lg.Value head its KV head's place among those of all sequences, as a long
function Group:flat_head()
  return k.long(self.sequence) * self.a.kv_heads + self.kv_head
end

---@param name "k"|"v"
---@param key lg.Value
---@return lg.Value
function Group:cache_row(name, key)
  local a = self.a
  return a[name] + (self.kv_head * a[name .. "_step2"] + self.sequence * a[name .. "_step3"])
    + k.long(key) * a[name .. "_step1"]
end

---Addresses in a tile of K or V. Keys past the last repeat it.
---@param name "k"|"v"
---@param first lg.Value the tile's first key, the same in every lane
---@return lg.Value start of its first row
---@return fun(key: lg.Value, further: lg.Operand, byte: lg.Value): lg.Value offset of a byte of key `key + further`.
---Calls that differ only in `further` share most of their arithmetic
function Group:tile(name, first)
  local a, stride = self.a, self.a[name .. "_step1"]
  local last_row = (a.length - 1 - first):min(self.shape.keys - 1) * stride
  return self.target.pin_uniform(self:cache_row(name, first)), function(key, further, byte)
    return (self.target.pin(key * stride + byte) + further * stride):min(self.target.pin(last_row + byte))
  end
end

---Starts copies from a tile of K or V to workgroup memory. Keys past the last, and chunks past the head's end, become
---zeros.
---@param name "k"|"v"
---@param first lg.Value the tile's first key, the same in every lane
---@param key lg.Value this thread's first
---@param chunk lg.Value the same
---@param starts fun(copy: fun(to: lg.Value, further_keys: lg.Operand, further_chunks: lg.Operand))
function Group:copy(name, first, key, chunk, starts)
  local a, copies, stride = self.a, self.target.copies, self.a[name .. "_step1"]
  local start, size = self:tile(name, first) + (key * stride + chunk * 16), self:head_size(name)
  local function by(start_if)
    return function()
      starts(function(to, further_keys, further_chunks)
        start_if(to, start + further_keys * stride + further_chunks * 16,
          (a.length - first - key):gt(further_keys) & ((chunk + further_chunks) * cache.CHUNK):lt(size))
      end)
    end
  end
  k.when(a.is_read_once:ne(0), by(copies.start_once_if), by(copies.start_if))
end

return Group
