local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local model = require "spec.support.model"

local unpack = helpers.unpack

local function counting(...)
  return lt.range(1, model.numel { ... }, { dtype = "int32" }):view { ... }
end

local function show(value)
  if type(value) ~= "table" then
    return type(value) == "number" and ("%.0f"):format(value) or tostring(value)
  end
  local texts = {}
  for i, item in ipairs(value) do
    texts[i] = show(item)
  end
  return "{" .. table.concat(texts, ", ") .. "}"
end

local function show_call(name, arguments)
  return ":" .. name .. "(" .. show(arguments):sub(2, -2) .. ")"
end

describe("a view", function()
  -- The shape to count through, the call, and the result's values or shape.
  -- stylua: ignore
  for _, case in ipairs {
    { { 2, 3 }, "view", { 3, 2 }, { { 1, 2 }, { 3, 4 }, { 5, 6 } } },
    { { 2, 3 }, "view", { { -1, 2 } }, { { 1, 2 }, { 3, 4 }, { 5, 6 } } },
    { { 1, 1 }, "view", { {} }, 1 },
    { { 0, 3 }, "view", { 3, -1, 5 }, shape = { 3, 0, 5 } },
    { { 2, 3 }, "reshape", { -1 }, { 1, 2, 3, 4, 5, 6 } },
    { { 2, 2 }, "flatten", {}, { 1, 2, 3, 4 } },
    { {}, "flatten", {}, { 1 } },
    { { 2, 3, 4, 5 }, "flatten", { 2 }, shape = { 2, 60 } },
    { { 2, 3, 4, 5 }, "flatten", { 2, -2 }, shape = { 2, 12, 5 } },
    { { 2, 0, 4 }, "flatten", { 1, 2 }, shape = { 0, 4 } },
    { { 2, 3 }, "narrow", { 2, 2, 2 }, { { 2, 3 }, { 5, 6 } } },
    { { 2, 3 }, "narrow", { -1, -1, 1 }, { { 3 }, { 6 } } },
    { { 2, 3 }, "narrow", { 2, 4, 0 }, shape = { 2, 0 } },
    { { 2, 3 }, "select", { 2, -1 }, { 3, 6 } },
    { { 3 }, "select", { 1, 2 }, 2 },
    { { 5 }, "slice", { 1, 2, 4 }, { 2, 3, 4 } },
    { { 5 }, "slice", { 1, -2 }, { 4, 5 } },
    { { 5 }, "slice", { 1, 1, -1, 2 }, { 1, 3, 5 } },
    { { 5 }, "slice", { 1, 1, 5, 3 }, { 1, 4 } },
    { { 5 }, "slice", { 1, 5, 2, -2 }, { 5, 3 } },
    { { 5, 1, 2 }, "slice", { 1, 2, 5, 2 ^ 53 }, { { { 3, 4 } } } },
    { { 5 }, "slice", { 1, 1, 0 }, {} },
    { { 5 }, "slice", { 1, 6, 5 }, {} },
    { { 5 }, "slice", { 1, 2, 3, -1 }, {} },
    { { 2, 3 }, "t", {}, { { 1, 4 }, { 2, 5 }, { 3, 6 } } },
    { { 2 }, "t", {}, { 1, 2 } },
    { { 2, 1, 2 }, "transpose", { -1, 1 }, { { { 1, 3 } }, { { 2, 4 } } } },
    { { 2, 3, 4 }, "permute", { 3, 1, 2 }, shape = { 4, 2, 3 } },
    { {}, "permute", { {} }, 1 },
    { { 1, 2, 1, 0 }, "squeeze", {}, shape = { 2, 0 } },
    { { 1, 2, 1 }, "squeeze", { -1 }, shape = { 1, 2 } },
    { { 1, 2, 1 }, "squeeze", { 2 }, shape = { 1, 2, 1 } },
    { { 1, 1, 1, 2 }, "squeeze", { { 1, 3 } }, shape = { 1, 2 } },
    { { 2 }, "unsqueeze", { 1 }, { { 1, 2 } } },
    { { 2 }, "unsqueeze", { -1 }, { { 1 }, { 2 } } },
    { {}, "unsqueeze", { 1 }, { 1 } },
    { { 2, 1 }, "expand", { -1, 3 }, { { 1, 1, 1 }, { 2, 2, 2 } } },
    { { 2 }, "expand", { { 2, 2 } }, { { 1, 2 }, { 1, 2 } } },
    { { 1 }, "expand", { 0 }, {} },
    { {}, "expand", { 2 ^ 25, 2 ^ 25 }, shape = { 2 ^ 25, 2 ^ 25 } },
    { { 2, 2 }, "flip", { -1 }, { { 2, 1 }, { 4, 3 } } },
    { { 2, 2 }, "flip", { { 1, 2 } }, { { 4, 3 }, { 2, 1 } } },
    { { 6 }, "unfold", { 1, 3, 2 }, { { 1, 2, 3 }, { 3, 4, 5 } } },
    { { 3, 2 }, "unfold", { 1, 2, 2 ^ 53 }, { { { 1, 3 }, { 2, 4 } } } },
    { { 2, 3 }, "diagonal", {}, { 1, 5 } },
    { { 2, 3 }, "diagonal", { 1 }, { 2, 6 } },
    { { 2, 3 }, "diagonal", { -1 }, { 4 } },
    { { 2, 3 }, "diagonal", { 2 ^ 53 }, {} },
    { { 2, 2, 2 }, "diagonal", { 0, 1, 3 }, { { 1, 6 }, { 3, 8 } } },
    { { 6 }, "as_strided", { { 2, 2 }, { 1, 2 }, 1 }, { { 2, 4 }, { 3, 5 } } },
    { { 6 }, "as_strided", { { 3 }, { -2 }, 5 }, { 6, 4, 2 } },
    { { 6 }, "as_strided", { {}, {}, 5 }, 6 },
    { { 6 }, "as_strided", { { 0 }, { 1 }, 6 }, {} },
  } do
    local name, arguments = case[2], case[3]
    it("of shape " .. show(case[1]) .. " is right by " .. show_call(name, arguments), function()
      local t = counting(unpack(case[1]))
      for _, view in ipairs { t[name](t, unpack(arguments)), lt[name](t, unpack(arguments)) } do
        assert.same(case.shape or case[4], case.shape and view:shape() or view:totable())
        assert.is_true(view ~= t and view:storage() == t:storage())
      end
      assert.same(case[1], t:shape())
    end)
  end

  it("outlives the tensor that it came from", function()
    local t = counting(2, 3)
    local column = t:select(2, 2)
    t:free()
    helpers.collect()
    assert.same({ 2, 5 }, column:totable())
  end)

  it("counts as_strided's offset from the storage, and keeps its own by default", function()
    local tail = counting(6):slice(1, 4)
    assert.same({ 1, 2 }, tail:as_strided({ 2 }, { 1 }, 0):totable())
    assert.same({ 4, 6 }, tail:as_strided({ 2 }, { 2 }):totable())
  end)

  it("is a copy from reshape and flatten when no strides can do", function()
    local t = counting(2, 3)
    for _, flat in ipairs { t:t():reshape(6), t:t():flatten() } do
      assert.same({ 1, 4, 2, 5, 3, 6 }, flat:totable())
      assert.is_false(flat:storage() == t:storage())
    end
  end)

  it("works with 16 dimensions", function()
    local shape, order, index = {}, {}, {}
    for d = 1, 16 do
      shape[d], order[d], index[d] = 2, 17 - d, d == 1 and 2 or 1
    end
    local reversed = counting(unpack(shape)):permute(order)
    assert.equal(2, reversed:get(unpack(index)))
    assert.same({ 1, 32769, 16385, 49153 }, reversed:flatten():narrow(1, 1, 4):totable())
  end)

  it("reaches indices beyond 32 bits", function()
    local wide = counting(2, 1):expand(2, 2 ^ 40)
    assert.equal(2, wide:get(2, 2 ^ 40))
    assert.same({ 2, 2 ^ 39 }, wide:slice(2, -1, 1, -2):shape())
    assert.same({ { 1, 1 }, { 2, 2 } }, wide:narrow(2, 2 ^ 40 - 1, 2):totable())
  end)
end)

describe("view(dtype)", function()
  it("shows the same bytes, rescaling the last dimension, the strides and the offset", function()
    local t = lt.tensor { { 1, 2, 3 }, { -2, 0.5, 0 } }
    assert.same({ -0x40000000, 0x3f000000, 0 }, t:view("int32")[2]:totable())
    local bytes = t:narrow(2, 2, 1):view("uint8")
    assert.same({ { 0, 0, 0, 0x40 }, { 0, 0, 0, 0x3f } }, bytes:totable())
    assert.same({ { 12, 1 }, 4 }, { bytes:strides(), bytes:storage_offset() })
    bytes:set(2, 4, 0xbf)
    assert.same({ { 2 }, { -0.5 } }, bytes:view("float32"):totable())
  end)

  it("keeps any layout between dtypes of one size", function()
    assert.same({ { 3, 1 }, { 4, 2 } }, counting(2, 2):t():flip(2):view("uint32"):totable())
    assert.equal(0x3f800000, lt.tensor(1):view("int32"):item())
  end)

  it("goes between every two dtypes", function()
    for _, from in ipairs(helpers.dtypes) do
      local t = model.sample(from, 16):view(2, 8)
      for _, to in ipairs(helpers.dtypes) do
        local view = t:view(to)
        assert.same({ 2, 8 * model.types[from].size / model.types[to].size }, view:shape())
        model.check_bytes(t:tobytes(), view, from .. " as " .. to)
      end
    end
  end)
end)

describe("split and unbind", function()
  for _, case in ipairs {
    { { 5 }, "split", { 2 }, { { 1, 2 }, { 3, 4 }, { 5 } } },
    { { 2 }, "split", { 9 }, { { 1, 2 } } },
    { { 0 }, "split", { 2 }, { {} } },
    { { 4 }, "split", { { 1, 0, 3 } }, { { 1 }, {}, { 2, 3, 4 } } },
    { { 2, 3 }, "split", { 2, -1 }, { { { 1, 2 }, { 4, 5 } }, { { 3 }, { 6 } } } },
    { { 2, 2 }, "unbind", {}, { { 1, 2 }, { 3, 4 } } },
    { { 2, 2 }, "unbind", { 2 }, { { 1, 3 }, { 2, 4 } } },
    { { 2 }, "unbind", {}, { 1, 2 } },
    { { 0, 2 }, "unbind", {}, {} },
  } do
    it("give a list of views of " .. show(case[1]) .. show_call(case[2], case[3]), function()
      local t, pieces = counting(unpack(case[1])), {}
      for i, piece in ipairs(t[case[2]](t, unpack(case[3]))) do
        assert.equal(t:storage(), piece:storage())
        pieces[i] = piece:totable()
      end
      assert.same(case[4], pieces)
    end)
  end
end)

describe("an empty view", function()
  -- The sanitized passes would report arithmetic on the NULL of an empty storage.
  it("can be read, written, copied and viewed, and has a NULL address", function()
    local null = lt.empty(0):data_ptr()
    for _, t in ipairs {
      lt.empty(0, 5):narrow(2, 3, 2),
      lt.empty(0, 5):select(2, 5),
      lt.empty(5, 0):flip(1, 2),
      lt.empty(5, 0):diagonal(-3),
      lt.ones(5):slice(1, 6, 5),
      lt.ones(3, 4):flip(1)[{ { 4, 3 } }],
      lt.ones(1):expand(3, 0),
    } do
      assert.same({ null, 0 }, { t:data_ptr(), t:data_ptr("integer") })
      assert.equal("", t:fill_(1):copy_(t):copy_(t:to("int8")):clone():tobytes())
      assert.equal(0, t:view("int32"):numel())
      assert.same({}, t:as_strided({ 0 }, { 1 }):totable())
      assert.same({}, t:view(-1):view("uint8"):totable())
    end
  end)
end)

describe("a view that overlaps itself", function()
  it("is writable again once narrowed to distinct elements", function()
    local t = lt.zeros(3)
    t:expand(4, 3)[2]:fill_(1)
    t:expand(1, 3):set(1, 2, 5)
    t:unfold(1, 2, 1):narrow(1, 2, 1):set(1, 2, 7)
    assert.same({ 1, 5, 7 }, t:totable())
  end)

  it("is told exactly from one whose strides only interleave", function()
    local random, t = model.random(7), lt.zeros(200)
    for _ = 1, 300 do
      local shape, strides = {}, {}
      for d = 1, random(2, 3) do
        shape[d], strides[d] = random(1, 4), random(-9, 9)
      end
      local overlaps = model.overlaps_itself(model.views.as_strided(nil, shape, strides, 100))
      local is_written = pcall(lt.fill_, t:as_strided(shape, strides, 100), 1)
      assert.equal(not overlaps, is_written, show { shape, strides })
    end
  end)
end)

describe("a random chain of views", function()
  local function shuffled(random, count)
    local order = {}
    for d = 1, count do
      table.insert(order, random(1, d), d)
    end
    return order
  end

  local function factored(random, count)
    local shape = {}
    for d = 1, random(0, 3) do
      local size = random(1, 6)
      shape[d] = count % size == 0 and size or 1
      count = math.floor(count / shape[d])
    end
    table.insert(shape, random(1, #shape + 1), count)
    return shape
  end

  -- Valid arguments for a random method, or nothing if it cannot apply.
  local function choose(random, shape)
    local ndim, kind = #shape, random(1, 12)
    local d, other = random(1, ndim), random(1, ndim)
    local size = shape[d]
    if kind == 1 then
      return "unsqueeze", { random(1, ndim + 1) }
    elseif kind == 2 then
      return "view", { factored(random, model.numel(shape)) }
    elseif kind == 3 then
      local wider = random(0, 1) == 1 and { random(1, 3) } or {}
      for _, old in ipairs(shape) do
        wider[#wider + 1] = old == 1 and random(1, 3) or old
      end
      return "expand", { wider }
    elseif kind == 4 then
      return "permute", { shuffled(random, ndim) }
    elseif ndim == 0 then
      return nil
    elseif kind == 5 then
      return "transpose", { d, other }
    elseif kind == 6 then
      return "flip", { d }
    elseif kind == 7 then
      return "squeeze", { d }
    elseif kind == 8 then
      local length = random(1, 8) == 1 and 0 or random(math.min(size, 1), size)
      return "narrow", { d, random(1, size - length + 1), length }
    elseif kind == 9 and d ~= other then
      return "diagonal", { random(-1, 1), d, other }
    elseif size == 0 then
      return nil
    elseif kind == 10 then
      return "select", { d, random(1, size) }
    elseif kind == 11 then
      return "unfold", { d, random(1, size), random(1, 3) }
    end
    local first, last = random(1, size), random(1, size)
    return "slice", { d, first, last, random(1, 3) * (first <= last and 1 or -1) }
  end

  local function same(expected, actual, label)
    if show(expected) ~= show(actual) then
      error(("%s: expected %s, got %s"):format(label, show(expected), show(actual)), 2)
    end
  end

  local function bytes_at(cells, from, to)
    local elements = {}
    for i, cell in ipairs(cells) do
      elements[i] = model.element(from, to, cell)
    end
    return table.concat(elements)
  end

  local function check_description(t, m, label)
    same(m.shape, t:shape(), label)
    local strided = model.views.as_strided(nil, m.shape, t:strides(), t:storage_offset())
    same(m.cells, strided.cells, label .. " by its strides")
    local is_packed = show(m.cells) == show(model.contiguous(m.shape, m.cells[1]).cells)
    same(is_packed, t:is_contiguous(), label .. ":is_contiguous()")
  end

  local COUNT = 240

  -- Gives a view of the vector `whole`, its model, and the calls that made it.
  local function chain(random, whole)
    local shape = factored(random, ({ 24, 36, 60, 120 })[random(1, 4)])
    local offset, count = random(0, COUNT - model.numel(shape)), model.numel(shape)
    local t, m = whole:narrow(1, offset + 1, count):view(shape), model.contiguous(shape, offset)
    local label = show(shape) .. " at " .. offset
    for _ = 1, random(0, 6) do
      local name, arguments = choose(random, m.shape)
      local made = name and model.views[name](m, unpack(arguments))
      if name == "view" and not model.is_strided(made) then
        local call = label .. show_call(name, arguments)
        same(false, pcall(t.view, t, made.shape), call)
        model.check_bytes(bytes_at(m.cells, t:dtype(), t:dtype()), t:reshape(made.shape), call)
      elseif name and #made.cells <= COUNT and #made.shape <= 7 then
        t, m, label = t[name](t, unpack(arguments)), made, label .. show_call(name, arguments)
      end
    end
    check_description(t, m, label)
    return t, m, label
  end

  -- A view of `whole` that broadcasts to `shape`, with any strides.
  local function source_for(random, whole, shape)
    local own, strides, reach = {}, {}, 0
    for d = random(1, 4) == 1 and random(1, #shape + 1) or 1, #shape do
      local size, stride = random(1, 6) == 1 and 1 or shape[d], random(-7, 7)
      local span = math.abs(stride) * math.max(size - 1, 0)
      own[#own + 1], strides[#own + 1] = size, reach + span < COUNT / 2 and stride or 0
      reach = reach + (strides[#own] == 0 and 0 or span)
    end
    local offset = random(reach, COUNT - 1 - reach)
    local m = model.views.expand(model.views.as_strided(nil, own, strides, offset), shape)
    return whole:as_strided(own, strides, offset), m, show { own, strides, offset }
  end

  local function check_copy(random, from, to, is_aliased)
    local whole = model.sample(to, COUNT)
    local target, m, label = chain(random, whole)
    model.check_bytes(bytes_at(m.cells, to, to), target:contiguous(), label .. ":contiguous()")
    model.check_bytes(bytes_at(m.cells, to, from), target:to(from), label .. ":to " .. from)

    local source, read, name =
      source_for(random, is_aliased and whole or model.sample(from, COUNT), m.shape)
    label = ("%s %s:copy_(%s %s)"):format(to, label, is_aliased and "its own" or from, name)
    local is_writable, expected = not model.overlaps_itself(m), {}
    same(is_writable, pcall(target.copy_, target, source), label)
    for cell = 0, COUNT - 1 do
      expected[cell + 1] = model.element(to, to, cell)
    end
    for i, cell in ipairs(is_writable and m.cells or {}) do
      expected[cell + 1] = model.element(from, to, read.cells[i])
    end
    model.check_bytes(table.concat(expected), whole, label)
  end

  for seed, to in ipairs(helpers.dtypes) do
    it("of " .. to .. " reads, converts and takes copies as the model does", function()
      local random = model.random(seed * 7919)
      for _, from in ipairs(helpers.dtypes) do
        for _ = 1, 4 do
          check_copy(random, from, to, false)
          check_copy(random, to, to, true)
        end
      end
    end)
  end
end)
