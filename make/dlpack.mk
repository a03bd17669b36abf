.PHONY: dlpack-current

# The module on a current dlpack.h. Only the files that include it are compiled again.
CURRENT_DLPACK = $(TOOLS)/dlpack
DLPACK_OBJECTS := $(filter $(BUILD)/objects/api/dlpack_%,$(CORE_OBJECTS))

dlpack-current: $(BUILD)/dlpack-current/luatensor/core.so

$(CURRENT_DLPACK)/packages: FORCE
	@scripts/install-conda $(@D) dlpack=1.3

$(BUILD)/dlpack-current/%.o: csrc/api/%.c $(BUILD)/objects/api/%.o $(CURRENT_DLPACK)/packages
	@mkdir -p $(@D)
	$(COMPILE) -Werror -isystem $(CURRENT_DLPACK)/include -c $< -o $@

$(BUILD)/dlpack-current/luatensor/core.so: $(BIND_OBJECTS) $(filter-out $(DLPACK_OBJECTS),$(CORE_OBJECTS)) \
  $(DLPACK_OBJECTS:$(BUILD)/objects/api/%=$(BUILD)/dlpack-current/%) $(BUILD)/exports.map
	@mkdir -p $(@D)
	$(LINK_MODULE)
