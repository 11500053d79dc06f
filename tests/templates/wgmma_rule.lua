-- Follows every path through some PTX files, and holds their warpgroup products to the rules of the PTX manual:
--   1. From a product's start to the wait that retires it, nothing else reads or writes its registers.
--   2. A wgmma.fence lies between any other use of those registers and the product.
-- And to one of ours, since ptxas 13.0 can reuse the registers of a product that runs across the end of a loop:
--   3. All products are retired between one start of an instruction that takes A from registers and its next.
-- usage: lua wgmma_rule.lua FILE...

local function parse(text)
  local code, labels, entries = {}, {}, {}
  text = text:gsub("//[^\n]*", ""):gsub("%.entry%s+([%w_]+)%b()[^{]*{", ";entry %1;"):gsub("(%$L[%w_]+):", "label %1;")
  for statement in text:gmatch "[^;]+" do
    statement = statement:gsub("^[%s{}]+", "")
    local guard, rest = statement:match "^(@%S+)%s+(.*)"
    local op, operands = (rest or statement):match "^(%S*)%s*(.*)"
    code[#code + 1] = { op = op, operands = operands, guard = guard, text = statement:sub(1, 60), registers = {} }
    for register in (op:match "^%." and "" or operands):gmatch "%%?%a[%w_]*%d" do
      code[#code].registers[register] = true
    end
    labels[operands] = op == "label" and #code or labels[operands]
    entries[#entries + 1] = op == "entry" and #code or nil
  end
  return code, labels, entries
end

-- A product's sums, and A if that is a list too.
local function fragments(product)
  local registers, lists = {}, 0
  for list in product.operands:gmatch "%b{}" do
    lists = lists + 1
    for register in list:gmatch "[^{},%s]+" do
      registers[register] = true
    end
  end
  return registers, lists > 1
end

local function check(path)
  local file = assert(io.open(path))
  local code, labels, entries = parse(file:read "a")
  file:close()
  local products, faults, seen, of_any = 0, {}, {}, {}
  for _, instruction in ipairs(code) do
    if instruction.op:match "^wgmma%.mma_async" then
      instruction.fragments, instruction.a_in_registers = fragments(instruction)
      products = products + 1
      for register in pairs(instruction.fragments) do
        of_any[register] = true
      end
    end
  end

  -- `running` lists products by their place, with a bar after each group. `started` lists those since all were retired.
  local function follow(at, running, started, is_fenced)
    while code[at] do
      local instruction, op = code[at], code[at].op
      local state = ("%d/%s/%s/%s"):format(at, running, started, is_fenced)
      if seen[state] then
        return
      end
      seen[state] = true
      if instruction.fragments then
        faults[instruction.text .. ": no fence"] = not is_fenced or faults[instruction.text .. ": no fence"]
        if started:find(" " .. at .. " ", 1, true) then
          faults[instruction.text .. ": runs across a loop's end"] = instruction.a_in_registers or nil
          started = ""
        end
        running, started = running:gsub(" " .. at .. " ", "") .. " " .. at .. " ", started .. " " .. at .. " "
      elseif op:match "^wgmma%.commit" then
        running = running .. "|"
      elseif op:match "^wgmma%.wait" then
        local left = tonumber(instruction.operands)
        running = running:match("|(" .. ("[^|]*|"):rep(left) .. "[^|]*)$") or running
        started = running:find "%d" and started or ""
      elseif op:match "^wgmma%.fence" then
        is_fenced = true
      else
        for register in pairs(instruction.registers) do
          is_fenced = is_fenced and not of_any[register]
          for place in (of_any[register] and running or ""):gmatch "%d+" do
            if code[tonumber(place)].fragments[register] then
              faults[instruction.text .. ": touches " .. register .. " of a running product"] = true
            end
          end
        end
      end
      local target = op:match "^bra" and labels[instruction.operands]
      if target then
        follow(target, running, started, is_fenced)
      end
      if (target or op == "ret") and not instruction.guard then
        return
      end
      at = at + 1
    end
  end
  for _, entry in ipairs(entries) do
    follow(entry, "", "", false)
  end
  for fault in pairs(faults) do
    print(path .. ": " .. fault)
  end
  return products, next(faults) == nil
end

local products, ok = 0, true
for _, path in ipairs(arg) do
  local count, is_right = check(path)
  products, ok = products + count, ok and is_right
end
print(products .. " products")
os.exit(ok and products > 0)
