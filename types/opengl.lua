---@meta _
-- OpenGL's buffers and textures.

---@class luatensor.Gl
local gl = {}

---Registers a buffer that has data. Free it before OpenGL deletes or resizes the buffer.
---@param id integer
---@return luatensor.Buffer
function gl.buffer(id) end

---@class luatensor.MapOptions: luatensor.LayoutOptions
---@field readonly? boolean

---@class luatensor.Buffer
local Buffer = {}

---A CUDA tensor over the buffer, until `unmap`.
---@param shape luatensor.Shape
---@param options? luatensor.MapOptions
---@return luatensor.Tensor
function Buffer:map(shape, options) end

---Revokes the tensor and its views, and gives the buffer back to OpenGL.
function Buffer:unmap() end

---OpenGL must leave a mapped buffer alone.
---@return boolean
function Buffer:is_mapped() end

---`"cuda:N"`.
---@return luatensor.Device
function Buffer:device() end

---Unmaps and unregisters it.
function Buffer:free() end

---Registers level 0 of a `GL_TEXTURE_2D` with 1, 2 or 4 channels.
---@param id integer
---@return luatensor.Texture
function gl.texture(id) end

---@class luatensor.Texture
local Texture = {}

---Copies the texture into a tensor of its shape and dtype.
---@param t luatensor.Tensor
---@return luatensor.Tensor t
function Texture:copy_to(t) end

---Copies a tensor of its shape and dtype into the texture.
---@param t luatensor.Tensor
---@return luatensor.Tensor t
function Texture:copy_from(t) end

---`{height, width, channels}`.
---@return integer[]
function Texture:shape() end

---The type of a channel.
---@return luatensor.Dtype
function Texture:dtype() end

---`"cuda:N"`.
---@return luatensor.Device
function Texture:device() end

---Unregisters it.
function Texture:free() end
