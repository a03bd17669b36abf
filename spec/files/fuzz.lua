-- scripts/run-lua luajit spec/files/fuzz.lua FOLDER SEED COUNT: a long run on both formats.
local fuzz = require "spec.support.header_fuzz"

for _, format in ipairs { "npy", "safetensors" } do
  local counts = fuzz.run(format, arg[1], tonumber(arg[2]), tonumber(arg[3]))
  print(("%s: %d loaded, %d refused"):format(format, counts.loaded, counts.refused))
end
