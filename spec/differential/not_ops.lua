-- The module's functions that no peer is asked about, because other specs cover them. Any other
-- function must have generated cases.
-- cumsum_ and softmax_ are `out` forms, which have cases, aimed at their own operand.
return [[
  tensor empty zeros ones full empty_like zeros_like ones_like full_like range linspace eye
  from_bytes rand randn randint manual_seed

  shape size strides stride dim numel dtype device element_size nbytes storage_offset
  is_contiguous is_pinned is_readonly is_valid is_tensor

  get set item totable tobytes fill_ zero_ copy_

  view reshape flatten narrow select slice transpose t permute squeeze unsqueeze expand flip unfold
  diagonal as_strided split unbind

  clone contiguous to cpu pin_memory pin_memory_

  storage from_storage resize_ data_ptr is_ready record_stream
fuse check from_blob allocator free keep scope share from_shared
  poll on_error memory_stats empty_cache set_memory_limit set_gc_pacing

  info set_num_threads sandbox track_allocations live_storages
  save load from_file to_dlpack from_dlpack

  cumsum_ softmax_
]]
