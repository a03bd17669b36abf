-- The example game. spec/love_spec.lua has the library's own rules for LÖVE's objects.
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local PLAY = [[
game=$(mktemp -d)
trap 'rm -rf "$game"' EXIT
cp examples/love/* "$game"
echo 'require "spec.support.love.probe"' >>"$game/main.lua"
LT_SCREENSHOT="${BUILD:-build}/galaxy.png" LIBGL_ALWAYS_SOFTWARE=1 SDL_VIDEODRIVER=x11 \
  xvfb-run -a timeout -k 5 120 love "$game"
]]

describe("the LÖVE example", function()
  it("moves the Mesh's stars, draws them with the worker's glow, and quits", function()
    local output, status = helpers.shell(PLAY)
    assert.equal(0, status, output)
    local seen = {}
    for name, value in output:gmatch "([%w_]+)=(%S+)" do
      seen[name] = tonumber(value)
    end
    assert.equal(200000, seen.stars, output)
    assert.is_true(seen.moved > 199900, output)
    assert.equal(0, seen.growth, output)
    assert.is_true(seen.core_red > 0.9 and seen.core_red > seen.core_blue, output)
    assert.is_true(seen.arm_blue > 0.15 and seen.arm_blue > 1.5 * seen.arm_red, output)
    assert.is_true(seen.corner_blue < 0.05, output)
    -- The glow is smooth, and lights the gaps between stars that the first frame left dark.
    assert.is_true(seen.glow_step > 0 and seen.glow_step < 0.1, output)
    assert.is_true(seen.arm_darkest > seen.first_arm_darkest + 0.02, output)
  end)

  it("keeps each star on its ellipse", function()
    local galaxy = require "examples.love.galaxy"
    local phase, rate, major, minor = galaxy.orbits(100)
    local start, position = phase:clone(), lt.empty(100, 2)
    for _ = 1, 40 do
      galaxy.update(position, phase, rate, major, minor, 0.25)
    end
    for i = 1, 100 do
      local angle = start:get(i, 1) + rate:get(i, 1) * 10
      for axis = 1, 2 do
        local expected = major:get(i, axis) * math.cos(angle) + minor:get(i, axis) * math.sin(angle)
        assert.near(expected, position:get(i, axis), 1e-4)
      end
    end
  end)

  it("blurs a dot into three boxes' weights, in its own channel alone", function()
    local pixels = lt.zeros(7, 9, 4, { dtype = "uint8" })
    pixels[{ 4, 5 }] = { 0, 255, 0, 99 }
    local expected = pixels:clone()
    for y, down in ipairs { 1, 3, 6, 7, 6, 3, 1 } do
      for x, across in ipairs { 0, 1, 3, 6, 7, 6, 3, 1, 0 } do
        expected:set(y, x, 2, math.floor(255 * down * across / 27 ^ 2 + 0.5))
      end
    end
    require "examples.love.blur"(pixels, 1)
    assert.same(expected:totable(), pixels:totable())
  end)
end)
