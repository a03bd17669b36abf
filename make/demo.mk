.PHONY: demo example-libraries

FILE ?= README.md

demo:
	@scripts/install-packages $(BUILD_PACKAGES) $(LUAJIT_PACKAGES) zlib1g
	@$(SUBMAKE) LUA=luajit all example-libraries
	@BUILD=$(BUILD) scripts/run-lua luajit examples/checksum_file.lua "$$DEMO_FILE"
	@echo
	@BUILD=$(BUILD) scripts/run-lua luajit examples/particles.lua $(BUILD)/particles.png

# Through the environment, a name with quotes or spaces stays one name.
demo: export DEMO_FILE := $(value FILE)

example-libraries: $(patsubst examples/%.c,$(BUILD)/$(LUA)/lib%.so,$(wildcard examples/*.c))

$(BUILD)/$(LUA)/lib%.so: examples/%.c $(BUILD)/$(LUA)/settings
	$(COMPILE_SUPPORT)
