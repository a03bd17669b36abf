.PHONY: bench bench-modules peers

PEERS = $(TOOLS)/peers

peers:
	@scripts/install-conda $(PEERS) pytorch-cpu numpy numexpr safetensors packaging

# ONLY is a Lua pattern for the names of the rows to run.
bench: peers
	@scripts/install-packages $(BUILD_PACKAGES) $(LUA_PACKAGES) binutils g++ libopenblas0-pthread
	@$(SUBMAKE) LUA=luajit bench-modules
	@$(SUBMAKE) LUA=lua5.4 bench-modules
	@BUILD=$(BUILD) PYTHON=$(PEERS)/bin/python scripts/run-lua luajit bench/main.lua '$(ONLY)'

bench-modules: $(MODULE) $(BUILD)/$(LUA)/probe.so $(BUILD)/$(LUA)/c_loops.so \
  $(BUILD)/$(LUA)/programs/frames $(if $(filter 1,$(CUDA)),cuda-double)

$(BUILD)/$(LUA)/%.so: bench/support/%.c $(PUBLIC_HEADERS) $(BUILD)/$(LUA)/settings
	$(COMPILE_SUPPORT)
