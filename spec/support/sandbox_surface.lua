-- Every function that a script can reach, by whether a sandbox allows it. A new function is refused
-- until csrc/bind/sandbox.c allows it, and fails a spec until it is in one of these lists.
local surface = {}

local function set_of(text)
  local set = {}
  for name in text:gmatch "%S+" do
    set[name] = true
  end
  return set
end

local ELEMENTWISE = [[
  abs acos add add_scaled asin atan atan2 bitwise_and bitwise_left_shift bitwise_not bitwise_or
  bitwise_right_shift bitwise_xor ceil clamp cos div eq erf exp expm1 floor floor_div ge gt isfinite
  isnan le lerp log log1p log2 logical_and logical_not logical_or logical_xor lt maximum minimum mod
  mul ne neg pow relu round rsqrt sigmoid sign sin sqrt sub tan tanh trunc
]]

surface.allowed = set_of(ELEMENTWISE .. ELEMENTWISE:gsub("%S+", "%0_") .. [[
  tensor empty zeros ones full empty_like zeros_like ones_like full_like range linspace eye
  from_bytes rand randn randint manual_seed
  shape size strides stride dim numel dtype device element_size nbytes storage_offset
  is_contiguous is_pinned is_readonly is_valid is_tensor check
  get set item totable tobytes fill_ zero_ copy_
  view reshape flatten narrow select slice transpose t permute squeeze unsqueeze expand flip unfold
  diagonal as_strided split unbind clone contiguous to cpu cuda pin_memory
  where sum mean prod min max argmin argmax any all var std norm cumsum cumsum_ softmax softmax_
  equal allclose cat stack index_select gather scatter_ index_add_ masked_fill_ masked_select
  nonzero sort argsort topk matmul dot cross fuse
  storage from_storage resize_ free keep scope share from_shared poll is_ready record_stream
  memory_stats live_storages info

  Tensor.__index Tensor.__newindex Tensor.__len Tensor.__add Tensor.__sub Tensor.__mul Tensor.__div
  Tensor.__mod Tensor.__pow Tensor.__unm Tensor.__idiv Tensor.__band Tensor.__bor Tensor.__bxor
  Tensor.__bnot Tensor.__shl Tensor.__shr Tensor.__lt Tensor.__le
  Storage.nbytes Storage.device Storage.is_pinned Storage.resizable Storage.resize_ Storage.revoke
  Storage.is_valid Storage.keep

  cuda.__call cuda.is_available cuda.device_count cuda.properties cuda.synchronize
  cuda.current_stream cuda.with_stream cuda.event
  Stream.synchronize Stream.query Stream.wait Stream.device Stream.__eq
  Event.record Event.query Event.synchronize Event.elapsed_ms Graph.replay
]])

surface.refused = set_of [[
  sandbox data_ptr from_blob allocator pin_memory_ on_error track_allocations
  empty_cache set_memory_limit set_gc_pacing set_num_threads
  save load from_file to_dlpack from_dlpack Tensor.__dlpack Capsule.take
  Storage.data_ptr Stream.handle Kernel.__call
  cuda.stream cuda.graph cuda.kernel cuda.gl.buffer cuda.gl.texture
  Buffer.map Buffer.unmap Buffer.is_mapped Buffer.device
  Texture.copy_to Texture.copy_from Texture.shape Texture.dtype Texture.device
]]

local IN_ANY_CLASS = set_of "free __gc __close __tostring"

function surface.is_allowed(name)
  return surface.allowed[name] or IN_ANY_CLASS[name:match "[^.]*$"] or false
end

-- The metatables that scripts are shown, found in the registry so that no class is missed.
local function classes()
  local found = {}
  for _, value in pairs(debug.getregistry()) do
    local name = type(value) == "table" and rawget(value, "__name")
    if type(name) == "string" and name:find "^luatensor%." then
      found[name:match "%.(.*)" .. "."] = rawget(value, "__metatable") or value
    end
  end
  return found
end

-- Lists { name, value } for everything but tables that a script reaches from the module, from a
-- tensor or from a metatable.
function surface.walk(lt)
  local found, seen = {}, {}
  local function visit(prefix, container)
    if seen[container] then
      return
    end
    seen[container] = true
    for key, value in pairs(container) do
      if type(value) == "table" then
        visit(key:find "^__" and prefix or prefix .. key .. ".", value)
      else
        found[#found + 1] = { name = prefix .. key, value = value }
      end
    end
    if getmetatable(container) then
      visit(prefix, getmetatable(container))
    end
  end
  visit("", lt)
  for prefix, metatable in pairs(classes()) do
    visit(prefix, metatable)
  end
  local t = lt.zeros(1)
  for key in pairs(lt) do
    found[#found + 1] = t[key] and { name = key, value = t[key] } or nil
  end
  t:free()
  return found
end

return surface
