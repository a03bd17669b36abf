local helpers = require "spec.support.helpers"

describe("the file demo", function()
  local path

  local function run(contents, prefix)
    helpers.write_file(path, contents)
    return helpers.shell((prefix or "") .. " luajit examples/checksum_file.lua " .. path)
  end

  before_each(function()
    path = os.tmpname()
  end)

  after_each(function()
    os.remove(path)
  end)

  it("hands zlib the file and a slice, and deletes once, after the last view", function()
    local output, status = run "abcdefghi123456789"
    assert.equal(0, status, output)
    assert.matches("offset 9: cbf43926 over 9 bytes", output, 1, true) -- CRC-32's check value
    assert.matches("0 deleter calls\n.*the deleter runs\n +1 deleter call, 0 buffers left", output)
    assert.equal(1, select(2, output:gsub("the deleter runs", "")))
  end)

  it("takes an empty file", function()
    local output, status = run ""
    assert.equal(0, status, output)
    assert.matches("1 deleter call, 0 buffers left", output, 1, true)
  end)

  it("names a file that it cannot read", function()
    for _, unreadable in ipairs { "spec", "no-such-file" } do
      local output, status = helpers.shell("luajit examples/checksum_file.lua " .. unreadable)
      assert.equal(1, status)
      assert.matches("cannot read " .. unreadable, output, 1, true)
    end
  end)

  it("goes to the GPU and back when there is one", function()
    local double = os.getenv "BUILD" .. "/cuda-double"
    if os.getenv "CUDA" == "0" then
      return pending "needs the CUDA Toolkit's headers"
    end
    local output, status = run("abcdefghi123456789", "LD_LIBRARY_PATH=" .. double)
    assert.equal(0, status, output)
    assert.matches("and back: cbf43926 over 9 bytes", output, 1, true)
  end)
end)
