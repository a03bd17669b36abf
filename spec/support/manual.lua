-- The pages of the manual, and the code in them.
local helpers = require "spec.support.helpers"

local manual = {}

function manual.pages()
  return helpers.shell("ls *.md docs/*.md"):gmatch "%S+"
end

-- Iterates over the { page, number, code } of each block in a language.
function manual.samples(language)
  return coroutine.wrap(function()
    for page in manual.pages() do
      local number = 0
      for code in helpers.read_file(page):gmatch("\n```" .. language .. "\n(.-)\n```") do
        number = number + 1
        coroutine.yield { page = page, number = number, code = code }
      end
    end
  end)
end

return manual
