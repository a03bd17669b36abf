# The programs that test the C API and show its use. Each links as a host would.
.PHONY: c-api c-api-programs c-api-examples

PROGRAMS := $(BUILD)/$(LUA)/programs
COMPILE_PROGRAM = mkdir -p $(@D) && $(CC) -std=c11 -D_GNU_SOURCE -pthread -Icsrc/include $(WARNINGS) \
  $(CFLAGS) $(LUA_CFLAGS) -o $@ $(filter %.c %.a %.o,$^) $(SYSTEM_LIBRARIES)
LUA_LIBRARIES = $(shell pkg-config --libs $(LUA))
PROGRAM_HEADERS := $(wildcard spec/c-api/*.h)

# What spec/c-api runs.
c-api:
	@$(MAKE) LUA=luajit c-api-programs c-api-examples
	@$(MAKE) LUA=lua5.4 c-api-programs c-api-examples $(BUILD)/lua5.4/tsan/threads
	@$(MAKE) LUA=lua5.1 $(addprefix $(BUILD)/lua5.1/programs/,with_lua without_memory)
	@$(MAKE) LUA=lua5.4 $(SANITIZE) c-api-programs

c-api-programs: $(addprefix $(PROGRAMS)/,with_lua without_memory threads) $(BUILD)/without_lua

$(BUILD)/without_lua: spec/c-api/without_lua.c $(PROGRAM_HEADERS) $(CORE_LIBRARY)
	$(COMPILE_PROGRAM)

$(PROGRAMS)/%: spec/c-api/%.c $(PROGRAM_HEADERS) $(LIBRARY)
	$(COMPILE_PROGRAM) $(LUA_LIBRARIES) $(if $(filter frames,$*),-Xlinker --wrap=mmap)

c-api-examples: $(MODULE) $(PROGRAMS)/frames $(PROGRAMS)/engine $(BUILD)/$(LUA)/outline.so

$(PROGRAMS)/engine: examples/engine/engine.c $(LIBRARY)
	$(COMPILE_PROGRAM) $(LUA_LIBRARIES)

$(BUILD)/$(LUA)/outline.so: examples/module/outline.c $(PUBLIC_HEADERS) $(BUILD)/$(LUA)/settings
	$(COMPILE_SUPPORT)

# ThreadSanitizer sees everything but the GPU's code and the element loops, which take long to build.
TSAN := $(BUILD)/$(LUA)/tsan
TSAN_OBJECTS := $(patsubst csrc/%.c,$(TSAN)/%.o, \
  $(HOST_SOURCES) $(wildcard csrc/bind/*.c csrc/cuda/absent/*.c))

$(TSAN)/%.o: csrc/%.c $(BUILD)/$(LUA)/settings
	@mkdir -p $(@D)
	$(COMPILE) -O0 -g1 -fsanitize=thread $(LUA_CFLAGS) -c $< -o $@

-include $(TSAN_OBJECTS:.o=.d)

$(TSAN)/threads: spec/c-api/threads.c $(PROGRAM_HEADERS) $(TSAN_OBJECTS) $(BUILD)/objects/lua_files.o \
  $(foreach level,$(SIMD_LEVELS),$(filter $(BUILD)/objects/$(level)/%,$(CORE_OBJECTS)))
	$(COMPILE_PROGRAM) -fsanitize=thread $(LUA_LIBRARIES)
