-- The decoders of a product's formats, and their tables side by side at the start of workgroup memory.
local new_operands = require "kernels.matmul.operands"
local new_decoder = require "lanegen.kernel.decoder"

---@class lg.Decoders
---@field [integer] lg.Decoder one for each of the matmul's formats
---@field operands lg.Operands[] for each, if they are for the matrix units
---@field bytes integer of all the tables
---@field offsets table<integer, integer> of those that are staged
local Decoders = {}
Decoders.__index = Decoders

---Starts to copy the tables to workgroup memory.
---@param shared lg.Value
---@param thread lg.Value
---@param threads integer
---@return fun() store ends the copy; a barrier must follow
function Decoders:load(shared, thread, threads)
  local stores = {}
  for i, offset in pairs(self.offsets) do
    self[i]:load_tables(shared + offset, thread, threads, stores)
  end
  return function()
    for _, store in ipairs(stores) do
      store()
    end
  end
end

---A barrier must follow.
---@param shared lg.Value
---@param thread lg.Value
---@param threads integer
function Decoders:stage(shared, thread, threads)
  self:load(shared, thread, threads)()
end

---@param format integer
---@param shared lg.Value
---@return lg.Value tables where that format's are
function Decoders:base(format, shared)
  return self.offsets[format] and shared + self.offsets[format] or self[format]:global_tables()
end

---@class lg.TableOptions: lg.DecoderOptions
---@field room? integer bytes of workgroup memory that are free; tables that need more stay in global memory

---@param matmul lg.Matmul
---@param options lg.TableOptions the table budget is for all formats together
---@return lg.Decoders
return function(matmul, options)
  local self = setmetatable({ bytes = 0, offsets = {}, operands = {} }, Decoders)
  local budget = options.table_budget // #matmul.formats
  options.unrotated = true
  for i, format in ipairs(matmul.formats) do
    options.table_budget = budget
    self[i] = new_decoder(format, matmul.target, options)
    if self.bytes + self[i].table_bytes <= (options.room or matmul.target.max_shared) then
      self.offsets[i], self.bytes = self.bytes, self.bytes + self[i].table_bytes
    else
      options.table_budget = nil
      self[i] = new_decoder(format, matmul.target, options)
    end
    self.operands[i] = options.use == "pairs" and new_operands(self[i]) or nil
  end
  return self
end
