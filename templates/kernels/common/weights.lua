-- What every kernel assumes of a tensor in a format.
local weights = {}

---@param operand lg.PlanOperand
---@param bytes integer a power of two
---@return lg.Expression condition every row starts at a multiple of that
function weights.aligned(operand, bytes)
  return ((operand.align | operand.nb1 | operand.nb2 | operand.nb3) % bytes):eq(0)
end

---@param plan lg.Plan
---@param operand lg.PlanOperand
---@param format lg.Format
function weights.require_layout(plan, operand, format)
  plan:require(operand.absent | operand.nb0:eq(format.block_bytes),
    ("the blocks of a row of %s are not contiguous"):format(operand.buffer))
  plan:require(weights.aligned(operand, format.alignment),
    ("the rows of %s are not aligned to %d bytes"):format(operand.buffer, format.alignment))
  plan:require(operand.ne0:le(1 << 24), ("the rows of %s are longer than 2^24"):format(operand.buffer))
end

return weights
