local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local load = rawget(_G, "loadstring") or load

-- Each case is a statement, then the texts that its message must hold after the call's name.
-- stylua: ignore
local refusals = {
  tensor = {
    { "lt.tensor()", "nil" },
    { "lt.tensor('12')", '"12"' },
    { "lt.tensor { 1, '2' }", "[2]", '"2"' },
    { "lt.tensor { { 1, 2 }, { 3 } }", "ragged", "[2]" },
    { "lt.tensor { { 1 }, { 2, 3 } }", "ragged", "[2]" },
    { "lt.tensor { { 1 }, 2 }", "ragged", "[2]" },
    { "lt.tensor { 1, { 2 } }", "ragged", "[2]" },
    { "lt.tensor { {}, { 1 } }", "ragged" },
    { "lt.tensor { 1, nil, 3 }" },
    { "lt.tensor { [0] = 1, 2 }", "list" },
    { "lt.tensor { { [0] = 1, 2 }, { [0] = 3, 4 } }", "list" },
    { "lt.tensor { { 1, 2 }, { 3, 4, [4] = 5 } }" },
    { "lt.tensor { 1, true }", "booleans and numbers", "[2]" },
    { "lt.tensor({ { true }, { 0 } }, { dtype = 'uint8' })", "booleans and numbers", "[2][1]" },
    { "lt.tensor { 1, 2, dtype = 'int8' }", "options" },
    { "lt.tensor { { 1, 2, dtype = 'int8' } }", "options" },
    { "local l = {} l[1] = l lt.tensor(l)", "16" },
    { "local l = 1 for _ = 1, 17 do l = { l } end lt.tensor(l)", "16" },
    { "local l = 1 for _ = 1, 16 do l = { l, l, l, l, l, l, l, l } end lt.tensor(l)", "too large" },
    { "lt.tensor({ 1, 256 }, { dtype = 'uint8' })", "256", "uint8" },
    { "lt.tensor({ 1.5 }, { dtype = 'int64' })", "1.5", 'to("float32")' },
    { "lt.tensor({ 1 }, 'int8')", "options", '"int8"' },
  },
  zeros = {
    { "lt.zeros()", "shape", "nil" },
    { "lt.zeros(2, -1)", "(2, -1)", "negative" },
    { "lt.zeros(2.5)", "integer", "2.5" },
    { "lt.zeros { 0 / 0 }", "nan" },
    { "lt.zeros('2')", '"2"' },
    { "lt.zeros(true)", "true" },
    { "lt.zeros(2, nil, 3)", "nil" },
    { "lt.zeros(2, 3, 'int8')", '"int8"' },
    { "lt.zeros({ 2 }, 3)", "3" },
    { "lt.zeros(2, { 3 })", "options" },
    { "lt.zeros { 2, 3, dtype = 'int8' }", "options" },
    { "lt.zeros { dtype = 'int8' }", "shape" },
    { "lt.zeros({ 2 }, { 3, dtype = 'int8' })", "options" },
    { "lt.zeros({ 2 }, {}, {})", "too many" },
    { "lt.zeros(2, { dtpye = 'int8' })", '"dtpye"', "dtype" },
    { "lt.zeros(2, { deleter = print })", '"deleter"' },
    { "lt.zeros(2, { dtype = 'float' })", '"float"', "float32" },
    { "lt.zeros(2, { dtype = 'int8\\0' })", "dtype" },
    { "lt.zeros(2, { dtype = '%s%n' })", "%s%n" },
    { "lt.zeros(2, { dtype = false })", "dtype", "false" },
    { "lt.zeros(2, { device = 'gpu' })", "gpu" },
    { "lt.zeros(2, { device = 0 })", "device", "0" },
    { "lt.zeros(2, { pinned = 1 })", "pinned", "1" },
    { "lt.zeros(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)", "17", "16" },
    { "lt.zeros(1 / 0)", "inf" },
    { "lt.zeros(2 ^ 63)", "9223372036854775808", "too large" },
    { "lt.zeros(2 ^ 51 + 1)", "2251799813685249", "too large" },
    { "lt.zeros(2 ^ 32, 2 ^ 32)", "(4294967296, 4294967296)", "too large" },
    { "lt.zeros(0, 2 ^ 40, 2 ^ 40)", "too large" },
    { "lt.zeros(2 ^ 40, 2 ^ 40, 0)", "too large" },
    { "lt.zeros(2 ^ 48)", "out of memory" },
  },
  full = {
    { "lt.full(2, 3)", "shape", "table" },
    { "lt.full { 2 }", "nil" },
    { "lt.full({ 2 }, '1')", '"1"' },
    { "lt.full({ 0 }, -1, { dtype = 'uint8' })", "-1", "uint8" },
  },
  ones_like = { { "lt.ones_like { 2 }", "tensor", "table" }, { "lt.ones_like(freed)", "freed" } },
  full_like = { { "lt.full_like(t, 0.5)", "0.5", "int32" } },
  range = {
    { "lt.range(5)", "nil" },
    { "lt.range(1, 5, 0)", "step", "0" },
    { "lt.range(5, 1)", "5", "1" },
    { "lt.range(1, 5, -1)", "-1" },
    { "lt.range(0, 1 / 0)", "inf" },
    { "lt.range(0 / 0, 1)", "nan" },
    { "lt.range(0, 1, 1e-300)", "too large" },
    { "lt.range(-1e308, 1e308)", "too large" },
    { "lt.range(0, 256, { dtype = 'uint8' })", "256", "uint8" },
    { "lt.range(0, 2, 0.5, { dtype = 'int32' })", "0.5", "int32" },
  },
  linspace = {
    { "lt.linspace(0, 1)", "nil" },
    { "lt.linspace(0, 1, -1)", "-1" },
    { "lt.linspace(0, 1, 2.5)", "2.5" },
    { "lt.linspace(0, 300, 2, { dtype = 'uint8' })", "300", "uint8" },
  },
  eye = { { "lt.eye(-1)", "-1" }, { "lt.eye(2, 0.5)", "0.5" }, { "lt.eye(2 ^ 32)", "too large" } },
  from_bytes = {
    { "lt.from_bytes('abc', { 1 })", "3", "4" },
    { "lt.from_bytes('abcde', { 1 })", "5", "4" },
    { "lt.from_bytes(1234, { 1 })", "string", "1234" },
    { "lt.from_bytes('abcd', 1)", "shape", "table" },
    { "lt.from_bytes('', { 2 ^ 31, 2 ^ 31 })", "too large" },
  },
  shape = {
    { "t.shape()", "tensor", "nil" },
    { "lt.shape(t:storage())", "tensor", "storage" },
    { "lt.shape(io.stdout)", "tensor", "userdata" },
    { "t:shape(1)", "too many" },
  },
  size = {
    { "t:size(0)", "dimension 0", "start at 1" },
    { "t:size(3)", "dimension 3", "2 dimensions" },
    { "t:size(-3)", "dimension -3" },
    { "t:size(2 ^ 32 + 1)", "4294967297" },
  },
  stride = { { "t:stride(1.5)", "1.5" }, { "scalar:stride(1)", "0 dimensions" } },
  length = { { "local _ = #scalar", "0 dimensions" }, { "local _ = #freed", "freed" } },
  get = {
    { "t:get(0, 1)", "index 0", "start at 1" },
    { "t:get(1, 4)", "index 4", "dimension 2", "size 3" },
    { "t:get(-3, 1)", "index -3", "dimension 1", "size 2" },
    { "t:get(1, 2 ^ 32 + 1)", "4294967297" },
    { "t:get(1, -2 ^ 63)", "-9223372036854775808" },
    { "t:get(1, 1.5)", "1.5" },
    { "t:get(1, '1')", '"1"' },
    { "t:get(1)", "(2, 3)", "got 1" },
    { "t:get(1, 1, 1)", "(2, 3)", "got 3" },
    { "t.get(1, 1)", "tensor" },
    { "t:narrow(1, 1, 0):get(1, 1)", "size 0" },
  },
  set = {
    { "t:set(3, 1, 0)", "index 3", "size 2" },
    { "t:set(1, 1)", "(2, 3)" },
    { "t:set(1, 1, nil)", "nil" },
    { "t:set(1, 1, '5')", '"5"' },
    { "t:set(1, 1, 2 ^ 31)", "2147483648", "int32" },
    { "lt.tensor({ true }):set(1, 2)", "2", "bool" },
    { "expanded:set(1, 1, 0)", "overlaps itself" },
    { "readonly:set(1, 0)", "read-only" },
  },
  index = {
    { "local _ = t[0]", "index 0", "start at 1" },
    { "local _ = t[1][4]", "index 4", "size 3" },
    { "local _ = t[1.5]", "1.5" },
    { "local _ = t[nil]", "nil" },
    { "local _ = t[true]", "true" },
    { "local _ = scalar[1]", "too many", "()" },
    { "local _ = t[{ 1, 1, 1 }]", "too many", "(2, 3)" },
    { "local _ = t[{ 1, 4 }]", "index 4", "dimension 2" },
    { "local _ = t[{ 1, { 2, 4 } }]", "2 to 4", "dimension 2", "size 3" },
    { "local _ = t[{ { 0, 1 } }]", "0 to 1" },
    { "local _ = t[{ {}, { 3, 1 } }]", "3 to 1" },
    { "local _ = t[{ { 1, 2, 0 } }]", "step" },
    { "local _ = t[{ { 1, 2, 1, 1 } }]", "(1, 2, 1, 1)" },
    { "local _ = t[{ 1, step = 2 }]", "list" },
    { "local _ = freed[1]", "freed" },
    { "t.name = 1", '"name"' },
    { "t[3] = 0", "index 3" },
    { "t[1][4] = 0", "index 4" },
    { "t[1] = nil", "nil" },
    { "t[1] = { 0, 0 }", "(2)", "(3)" },
    { "t[1] = { 0, 0, 0.5 }", "0.5", "int32" },
    { "t[1][1] = t[2]", "(3)", "()" },
    { "t[1] = freed", "freed" },
    { "expanded[{}] = 0", "overlaps itself" },
    { "expanded:select(2, 1)[1] = 0", "overlaps itself" },
    { "readonly[1] = 0", "read-only" },
    { "readonly[{ { 1, 2 } }] = { 0, 0 }", "read-only" },
  },
  item = { { "t:item()", "(2, 3)" }, { "lt.zeros(0):item()", "(0)" } },
  totable = {
    { "scalar:expand(2 ^ 40):totable()", "too large" },
    { "lt.zeros(2 ^ 40, 0):totable()", "too large" },
  },
  tobytes = { { "scalar:expand(2 ^ 48):tobytes()" } },
  fill_ = {
    { "t:fill_()", "nil" },
    { "t:fill_(0.5)", "0.5", 'to("float32")' },
    { "t:fill_(t)", "tensor" },
    { "expanded:fill_(0)", "overlaps itself", "(0, 1)" },
    { "t:unfold(2, 2, 1):fill_(0)", "overlaps itself" },
    { "readonly:flip(1):fill_(0)", "read-only" },
  },
  zero_ = {
    { "t:zero_(1)", "too many" },
    { "expanded:zero_()", "overlaps itself" },
    { "readonly:view('int8'):zero_()", "read-only" },
  },
  copy_ = {
    { "t:copy_()", "nil" },
    { "t:copy_(lt.zeros(3, 2))", "(3, 2)", "(2, 3)" },
    { "t:copy_(lt.zeros(6))", "(6)", "(2, 3)" },
    { "t:copy_(lt.zeros(0))", "(0)", "(2, 3)" },
    { "t:narrow(1, 1, 0):copy_(t)", "(2, 3)", "(0, 3)" },
    { "t[1]:copy_(t)", "(2, 3)", "(3)" },
    { "t:copy_ { { 0, 0, 0 }, { 0, 0, 'x' } }", "[2][3]", '"x"' },
    { "t:copy_(0, { blocking = true })", '"blocking"' },
    { "t:copy_(freed)", "freed" },
    { "expanded:copy_(t)", "overlaps itself" },
    { "readonly:copy_(0)", "read-only" },
  },
  view = {
    { "t:view(4)", "(4)", "(2, 3)" },
    { "t:view(4, -1)", "(4, -1)" },
    { "t:view(-1, -1)", "(-1, -1)" },
    { "t:view(-2, -3)", "(-2, -3)" },
    { "t:view(2 ^ 32, 2 ^ 32, -1)", "4294967296" },
    { "t:t():view(6)", "(1, 3)", "reshape" },
    { "lt.zeros(0):view(0, -1)", "(0, -1)" },
    { "lt.zeros(0):view(0, 2 ^ 40, 2 ^ 40)", "too large" },
    { "lt.zeros(0):view(2 ^ 32, 2 ^ 32)", "4294967296" },
    { "t:view('double')", '"double"' },
    { "t:view('int64')", "int32", "int64", "(2, 3)" },
    { "t:t():view('uint8')", "contiguous" },
    { "t[2]:narrow(1, 1, 2):view('int64')", "offset 3" },
    { "t:narrow(2, 1, 2):view('int64')", "(3, 1)" },
    { "scalar:view('uint8')", "float32", "uint8" },
  },
  reshape = { { "t:t():reshape(5)", "(5)", "(3, 2)" }, { "t:reshape({ 6 }, 1)", "too many" } },
  flatten = { { "t:flatten(2, 1)", "dimension 2" }, { "t:flatten(0)", "dimension 0" } },
  narrow = {
    { "t:narrow(2, 0, 1)", "index 0" },
    { "t:narrow(2, 2, 3)", "length 3", "index 2", "size 3" },
    { "t:narrow(2, 5, 0)", "index 5" },
    { "t:narrow(2, 2, -1)", "-1" },
    { "t:narrow(2, 2 ^ 53, 2 ^ 53)", "9007199254740992" },
    { "t:narrow(2, 1)", "length", "nil" },
  },
  select = { { "t:select(2, 0)", "index 0" }, { "scalar:select(1, 1)", "0 dimensions" } },
  slice = {
    { "t:slice(2, 0, 2)", "0 to 2" },
    { "t:slice(2, 1, 4)", "1 to 4", "size 3" },
    { "t:slice(2, -4, 1)", "-4 to 1" },
    { "t:slice(2, 3, 1)", "3 to 1" },
    { "t:slice(2, 5, 4)", "5 to 4" },
    { "t:slice(2, 4, 1, -1)", "4 to 1" },
    { "t:slice(2, 3, 0, -1)", "3 to 0" },
    { "t:slice(2, 1, 3, 0)", "step", "0" },
  },
  transpose = { { "t:transpose(1, 3)", "dimension 3" }, { "t:transpose(1)", "nil" } },
  t = { { "t:unsqueeze(1):t()", "(1, 2, 3)" } },
  permute = {
    { "t:permute(1)", "(1)", "2 dimensions" },
    { "t:permute(2, -1)", "repeated", "(2, -1)" },
    { "t:permute(1, 0)", "dimension 0" },
  },
  squeeze = { { "t:squeeze(3)", "dimension 3" } },
  unsqueeze = {
    { "t:unsqueeze(4)", "dimension 4" },
    { "for _ = 1, 15 do t = t:unsqueeze(1) end", "16" },
  },
  expand = {
    { "t:expand(4, 3)", "(2, 3)", "(4, 3)" },
    { "t:expand(3)", "(2, 3)", "(3)" },
    { "t:expand(-1, 2, 3)", "(-1, 2, 3)" },
    { "scalar:expand(2 ^ 32, 2 ^ 32)", "too large" },
    { "scalar:expand(0, 2 ^ 32, 2 ^ 32)", "too large" },
  },
  flip = { { "t:flip(3)", "dimension 3" }, { "t:flip { 1, 1 }", "repeated" } },
  unfold = {
    { "t:unfold(2, 4, 1)", "4", "size 3" },
    { "t:unfold(2, 2, 0)", "0" },
    { "scalar:expand(2 ^ 40):unfold(1, 2 ^ 39, 1)", "too large" },
    { "for _ = 1, 15 do t = t:unfold(1, 1, 1) end", "16" },
  },
  diagonal = { { "t:diagonal(0, 2, -1)", "2" }, { "t[1]:diagonal()", "1 dimension" } },
  as_strided = {
    { "t:as_strided({ 7 }, { 1 }, 0)", "(7)", "24 bytes" },
    { "t:as_strided({ 2 }, { 1 }, 5)", "offset 5" },
    { "t:as_strided({}, {}, 6)", "offset 6" },
    { "t:as_strided({ 2 }, { -1 }, 0)", "(-1)" },
    { "t:as_strided({ 0 }, { 1 }, -1)", "offset -1" },
    { "t:as_strided({ 2, 2 }, { 1 }, 0)", "(1)", "(2, 2)" },
    { "t:as_strided(2, { 1 }, 0)", "shape", "table" },
    { "t:as_strided({ 1 }, { 1 }, 2 ^ 62)", "too large" },
    { "t:as_strided({ 0 }, { 1 }, 2 ^ 53)", "too large" },
    { "t:as_strided({ 2 ^ 32 + 1 }, { 2 ^ 32 }, 0)", "too large" },
    { "t:as_strided({ 0, 2 ^ 32 + 1 }, { 1, 2 ^ 32 }, 0)", "too large" },
    { "t:as_strided({ 2, 2 }, { 2 ^ 50, -2 ^ 50 }, 0)", "1125899906842624" },
  },
  split = {
    { "t:split(0)", "0" },
    { "t:split({ 1, 1 }, 2)", "2", "size 3" },
    { "t:split { 3, -1 }", "3" },
    { "t:split { -1, 3 }", "-1" },
    { "scalar:expand(2 ^ 40):split(1)", "1099511627776" },
  },
  unbind = { { "t:unbind(3)", "dimension 3" }, { "scalar:expand(2 ^ 40):unbind()", "too many" } },
  clone = { { "t:clone(1)", "too many" }, { "scalar:expand(2 ^ 48):clone()", "out of memory" } },
  to = {
    { "t:to()", "nil" },
    { "t:to('double')", '"double"' },
    { "t:to(32)", "32" },
    { "t:to('int8', 'float32')", "float32" },
    { "t:to('cpu:x')", "cpu:x" },
    { "t:to { 'int8' }", "options" },
    { "t:to { dtype = 'int8', blocking = true }", '"blocking"' },
    { "t:to { non_blocking = 'yes' }", "non_blocking", '"yes"' },
    { "scalar:expand(2 ^ 51):to('float64')", "too large" },
  },
}

-- Gives the message of a statement that stands on line 2, and checks that it changed nothing.
local function refusal(statement)
  local t = lt.tensor({ { 1, 2, 3 }, { 4, 5, 6 } }, { dtype = "int32" })
  local readonly, freed = lt.from_blob("abcd", { 4 }, { dtype = "uint8" }), lt.zeros(1)
  local function state()
    return t:tobytes() .. readonly:tobytes() .. table.concat(t:shape(), " ")
  end
  freed:free()
  local before, source = state(), "local lt, t, expanded, readonly, freed, scalar = ...\n"
  local chunk = assert(load(source .. statement, "=script"))
  local succeeded, message = pcall(chunk, lt, t, t[1]:expand(2, 3), readonly, freed, lt.zeros {})
  assert.equal(before, state())
  return not succeeded and message or "no error"
end

local calls = {}
for call in pairs(refusals) do
  calls[#calls + 1] = call
end
table.sort(calls)

describe("a refused call", function()
  for _, call in ipairs(calls) do
    for _, case in ipairs(refusals[call]) do
      -- TAP reads a "#" in a name as the start of a directive.
      it("names its line, call and cause: " .. case[1]:gsub("#", "length of "), function()
        local prefix, message = "script:2: " .. call .. ": ", refusal(case[1])
        assert.equal(prefix, message:sub(1, #prefix), message)
        for i = 2, #case do
          assert.matches(case[i], message, #prefix + 1, true)
        end
      end)
    end
  end

  it("is what a long list with a named key gets, wherever Lua keeps its items", function()
    for length = 17, 70 do
      for _, range in ipairs { "1, " .. length, length .. ", 1, -1" } do
        local statement = "local l = { dtype = 'int8' } for i = %s do l[i] = i end lt.tensor(l)"
        assert.matches("options", refusal(statement:format(range)))
      end
    end
  end)

  it("leaks nothing", function()
    local before = helpers.usage()
    for _, cases in pairs(refusals) do
      for _, case in ipairs(cases) do
        refusal(case[1])
      end
    end
    assert.same(before, helpers.usage())
  end)

  it("is what every method gives a freed tensor, and anything that is no tensor", function()
    local methods = [[
      shape size strides stride dim numel dtype device element_size nbytes storage_offset
      is_contiguous is_pinned is_readonly get set item totable tobytes fill_ zero_ copy_ view
      reshape flatten narrow select slice transpose t permute squeeze unsqueeze expand flip unfold
      diagonal as_strided split unbind clone contiguous to cpu
    ]]
    for name in methods:gmatch "%S+" do
      assert.matches("^script:2: " .. name .. ": .*freed", refusal("freed:" .. name .. "()"))
      for _, other in ipairs { "", "{}", "io.stdout", "t:storage()", "t:data_ptr()" } do
        local message = refusal(("lt.%s(%s)"):format(name, other))
        assert.matches("^script:2: " .. name .. ": .*tensor", message)
      end
    end
  end)

  it("words a number alike whether Lua holds it as an integer or as a float", function()
    assert.equal(refusal "t:get(3, 1)", refusal "t:get(3.0, 1.0)")
    assert.equal(refusal "t:fill_(4294967296)", refusal "t:fill_(2 ^ 32)")
  end)
end)
