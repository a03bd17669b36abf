-- Calls outline.c on one channel of a picture, in place, and passes it something that it refuses.
local outline = require "outline"

local lt = require "luatensor"

local picture = lt.zeros({ 4, 5, 3 }, { dtype = "uint8" })
picture[{ { 2, 3 }, { 3, 4 }, 2 }] = 9
print(outline.edges(picture:select(3, 2)))
print(select(2, pcall(outline.edges, picture)))
