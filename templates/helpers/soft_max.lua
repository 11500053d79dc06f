-- The softmax of a row, for a `row` formula.

---@param scores lg.List
---@param sink? lg.Value one more score, which takes its share and gives no value
---@return lg.List
return function(scores, sink)
  local top = sink ~= nil and lg.max(scores):max(sink) or lg.max(scores)
  local weights = lg.exp(scores - top)
  return weights * lg.reciprocal(sink ~= nil and lg.sum(weights) + lg.exp(sink - top) or lg.sum(weights))
end
