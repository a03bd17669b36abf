-- Files go both ways between luatensor and the real NumPy and safetensors packages.
local files = require "spec.support.files"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local TEXTS =
  { "", "größe", "重み.0", "😀", 'a"b\\', "a\0\n\127", "\226\128\168", '"},"x":{' }

describe("NumPy and safetensors", function()
  local at = files.scratch_folder()
  local views, mixed, texts, metadata, report = {}, {}, {}, {}, nil

  local function assert_loads(expected, name)
    for _, mmap in ipairs { false, true } do
      local loaded = lt.load(at(name), { mmap = mmap })
      for key, t in pairs(lt.is_tensor(expected) and { expected } or expected) do
        files.assert_same(t, lt.is_tensor(loaded) and loaded or loaded[key], name .. " " .. key)
      end
    end
  end

  local function assert_same_bytes(name)
    assert.equal(files.read(at("theirs-" .. name)), files.read(at("ours-" .. name)), name)
  end

  setup(function()
    for _, dtype in ipairs(helpers.dtypes) do
      local base = files.noise({ 4, 5, 6 }, dtype)
      files.write(at(dtype .. ".raw"), base:tobytes())
      views[dtype], mixed[dtype] = {}, base[{ 1, 1, { 1, 3 } }]
      for layout, view in pairs(files.layouts) do
        views[dtype][layout] = view(base)
        if dtype ~= "bfloat16" then
          lt.save(at(("ours-%s-%s.npy"):format(dtype, layout)), view(base))
        end
      end
      lt.save(at("ours-" .. dtype .. ".safetensors"), views[dtype])
    end
    lt.save(at "ours-mixed.safetensors", mixed, { metadata = { format = "pt" } })
    for i, text in ipairs(TEXTS) do
      texts[text], metadata[text] = lt.full({}, i), text
    end
    lt.save(at "ours-texts.safetensors", texts, { metadata = metadata })
    files.write(at "texts.json", require("dkjson").encode(TEXTS))
    local status
    report, status = helpers.shell(os.getenv "PYTHON" .. " -B spec/files/peers.py " .. at "")
    assert.equal(0, status, report)
  end)

  for _, dtype in ipairs(helpers.dtypes) do
    if dtype ~= "bfloat16" then
      it("exchange .npy of " .. dtype .. " in every layout, version and byte order", function()
        assert.matches("%f[%w]" .. dtype .. " npy\n", report)
        for layout, t in pairs(views[dtype]) do
          assert_same_bytes(("%s-%s.npy"):format(dtype, layout))
          for variant in ("little-1 little-2 little-3 big-1 big-2 big-3"):gmatch "%S+" do
            assert_loads(t, ("theirs-%s-%s-%s.npy"):format(dtype, layout, variant))
          end
        end
      end)
    end

    it("exchange .safetensors of " .. dtype .. " in every layout", function()
      assert.matches("%f[%w]" .. dtype .. " safetensors\n", report)
      assert_loads(views[dtype], "theirs-" .. dtype .. ".safetensors")
      assert_same_bytes(dtype .. ".safetensors")
    end)
  end

  it("lay out mixed dtypes as we do", function()
    assert_loads(mixed, "theirs-mixed.safetensors")
    assert_same_bytes "mixed.safetensors"
  end)

  it("exchange names and metadata", function()
    assert.matches("texts\n", report)
    assert_loads(texts, "theirs-texts.safetensors")
    assert.same(metadata, select(2, lt.load(at "theirs-texts.safetensors")))
  end)

  it("write some files that we refuse", function()
    for name, cause in pairs {
      ["objects.npy"] = "Python objects",
      ["records.npy"] = "structured dtype",
      ["complex.npy"] = "complex numbers",
      ["zip.npz"] = "unknown extension",
      ["float8.safetensors"] = 'tensor "w" has dtype "F8_E4M3"',
    } do
      helpers.raises(function()
        lt.load(at(name))
      end, name, cause)
    end
  end)
end)
