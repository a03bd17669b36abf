.PHONY: faults sanitized-faults

# The module's own objects, with their allocations sent through spec/support/faults.c.
FAULTY_MODULE := $(BUILD)/$(LUA)/faulty/luatensor/core.so
WRAPPED = $(shell grep -o '__wrap_[a-z_]*' spec/support/faults.c | sort -u)

faults: spec-modules $(FAULTY_MODULE)

sanitized-faults:
	@$(MAKE) --no-print-directory $(SANITIZE) faults

$(FAULTY_MODULE): $(BIND_OBJECTS) $(CORE_OBJECTS) $(BUILD)/exports.map $(BUILD)/$(LUA)/faults.so
	@mkdir -p $(@D)
	$(LINK_MODULE) $(WRAPPED:__wrap_%=-Wl,--wrap=%) -L$(BUILD)/$(LUA) -l:faults.so \
	  -Wl,-rpath,$(abspath $(BUILD)/$(LUA))
