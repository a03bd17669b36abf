-- What Windows does in its own way.
local files = require "spec.support.files"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

if not helpers.is_windows then
  return
end

local compute = require "spec.support.compute"
local lfs = require "lfs"
local raises = helpers.raises

describe("files on Windows", function()
  local at = files.scratch_folder()

  local function round_trips(path)
    for value = 1, 2 do
      lt.save(path, lt.full({}, value), { sync = true })
      assert.equal(value, lt.load(path):item())
    end
  end

  it("have UTF-8 names, whatever the code page", function()
    round_trips(at "größe.npy")
    -- The C runtime reads names in the code page, which is 1252 here.
    assert.equal(2, lt.from_bytes(files.read(at "gr\246\223e.npy"):sub(-4), {}):item())
    assert(os.remove(at "gr\246\223e.npy"))
    raises(function()
      lt.save(at "gr\246\223e.npy", lt.ones(1))
    end, "the path is not valid UTF-8")
  end)

  it("may have long paths, and either kind of slash", function()
    -- Outside the scratch folder, since the C runtime could not remove them. Each run reuses them.
    for _, name in ipairs { ("n"):rep(251), "n" .. ("張"):rep(83) } do
      round_trips(os.getenv "TEMP" .. "/" .. name .. ".npy")
    end
    round_trips((at("sub/../slashes.npy"):gsub("/", "\\")))
  end)

  it("are not folders or devices, and have no forbidden name", function()
    assert(lfs.mkdir(at "folder.npy"))
    for path, cause in pairs {
      [at "folder.npy"] = "Is a directory",
      NUL = "not a regular file",
      [at "a?.npy"] = "Windows does not allow that name",
    } do
      raises(function()
        lt.save(path, lt.ones(1), { format = "npy" })
      end, cause)
      raises(function()
        lt.from_file(path, { 1 }, { shared = true })
      end, cause)
    end
  end)

  it("leave nothing behind when a mapped one is replaced", function()
    assert(lfs.mkdir(at "mapped"))
    lt.save(at "mapped/a.npy", lt.ones(5000))
    local mapped = lt.load(at "mapped/a.npy", { mmap = true })
    lt.save(at "mapped/a.npy", mapped + 1)
    assert.same({ 1, 2 }, { mapped[5000], lt.load(at "mapped/a.npy")[5000] })
    mapped:free()
    assert.same({ "a.npy" }, files.names_in(at "mapped"))
  end)

  it("are left as they are while a program has them open and does not share them", function()
    assert(lfs.mkdir(at "held"))
    lt.save(at "held/a.npy", lt.ones(1))
    local holder = assert(io.open(at "held/a.npy"))
    raises(function()
      lt.save(at "held/a.npy", lt.zeros(1))
    end, "the file is open, and not shared")
    holder:close()
    assert.same({ 1, { "a.npy" } }, { lt.load(at "held/a.npy")[1], files.names_in(at "held") })
  end)
end)

describe("the pool on Windows", function()
  it("has a thread for each processor that the process may use", function()
    local script = "io.write(lt.info().threads)"
    compute.prints("1", 'assert(require("process_windows").use_one_processor()) ' .. script)
    compute.prints(os.getenv "NUMBER_OF_PROCESSORS", script)
  end)

  -- A worker that kept spinning would use time in every nap, and the script would be ended.
  it("sleeps when idle, and wakes again", function()
    local script = [[
      local seconds, sleep = require("process_windows").seconds, require("system").sleep
      lt.set_num_threads(3)
      local t = lt.zeros(2 ^ 18)
      for _ = 1, 2 do
        t:add_(1)
        repeat
          local before = seconds()
          sleep(0.5)
        until seconds() == before
      end
      print(t:sum() == 2 ^ 19, threads())
    ]]
    compute.prints("true\t3\n", script)
  end)
end)

describe("what the kernel cache needs of Windows", function()
  local cache, at = require "cache_windows", files.scratch_folder()

  it("collects a stream's bytes, unchanged and with a zero after them", function()
    for _, bytes in ipairs { "", "a\r\n\0\26\n", ("x"):rep(100000) } do
      assert.equal(bytes .. "\0", cache.through_stream(bytes))
    end
  end)

  it("makes folders, and replaces, reads, lists and removes their files", function()
    assert.is_true(cache.make_folders(at "a/größe/c/") and cache.make_folders(at "a/größe/c/"))
    local path = at "a/größe/ü"
    for _, bytes in ipairs { "old", "newer" } do
      assert.is_true(cache.replace(path, bytes))
      assert.equal(bytes, cache.read(path))
    end
    assert.same({ ["ü"] = 5 }, cache.list(at "a/größe/"))
    assert.is_true(cache.remove(path))
    assert.same({}, cache.list(at "a/größe"))
    assert.equal(os.getenv "LOCALAPPDATA", cache.folder())
  end)
end)
