# The C API: its exported symbols, the built-in Lua files, the static libraries and their install.
.PHONY: libraries install-headers install-libraries

PUBLIC_HEADERS := $(wildcard csrc/include/*.h)
LIBRARY := $(BUILD)/$(LUA)/libluatensor.a
CORE_LIBRARY := $(BUILD)/libluatensor-core.a
OBJCOPY ?= objcopy

libraries: $(LIBRARY) $(CORE_LIBRARY)

$(BUILD)/exports.txt: csrc/include/luatensor_lua.h | $(BUILD)/$(LUA)/settings
	@echo 'EXPORTS luaopen_luatensor_core LUATENSOR_FUNCTIONS(NAMED)' | \
	  $(CC) $(LUA_CFLAGS) -include $< '-DNAMED(name)=luatensor_##name' -E -P - | \
	  sed -n '/^EXPORTS/,$$p' | grep -o 'lua[a-z0-9_]*' >$@.part && mv $@.part $@

$(BUILD)/exports.map: $(BUILD)/exports.txt
	@{ echo '{ global:'; sed 's/$$/;/' $<; echo 'local: *; };'; } >$@

$(BUILD)/exports.def: $(BUILD)/exports.txt
	@{ echo EXPORTS; cat $<; } >$@

# As csrc/bind/lua_files.h declares them.
LUA_FILES := $(sort $(shell find lua -name '*.lua'))

$(BUILD)/lua_files.c: $(LUA_FILES) $(BUILD)/lua_files.settings
	@{ echo '#include "bind/lua_files.h"'; \
	  echo 'const ltl_lua_file ltl_lua_files[] = {'; \
	  for file in $(LUA_FILES:lua/%.lua=%); do \
	    echo "{\"$$(echo $${file%/init} | tr / .)\", \"@$$file.lua\", \"local require, package = ... \""; \
	    <lua/$$file.lua $(AS_C_STRING); echo '},'; \
	  done; \
	  echo '{0}};'; } >$@.part && mv $@.part $@

$(BUILD)/lua_files.settings: FORCE
	@$(call REMEMBER,$(LUA_FILES))

# An archive holds one object, in which all that is not public can be local. So a host without Lua
# needs an archive of its own.
$(LIBRARY): $(BIND_OBJECTS)
$(LIBRARY) $(CORE_LIBRARY): $(CORE_OBJECTS) $(BUILD)/exports.txt
	$(CC) -r -nostdlib -o $(@:.a=.o) $(filter %.o,$^)
	$(OBJCOPY) --keep-global-symbols=$(BUILD)/exports.txt $(@:.a=.o)
	rm -f $@ && $(AR) rcs $@ $(@:.a=.o) && rm $(@:.a=.o)

VERSION = $(shell sed -n 's/.*LT_VERSION "\(.*\)"/\1/p' csrc/include/luatensor_types.h)

# The package, its description, any more lines, and any more compiler options.
WRITE_PC = printf '%s\n' 'prefix=$(PREFIX)' 'Name: $1' 'Description: $2' 'Version: $(VERSION)' $3 \
  'Cflags: -I"$${prefix}/include"$4' 'Libs: -L"$${prefix}/lib" -l$1 -pthread $(SYSTEM_LIBRARIES)' \
  >"$(DESTDIR)$(PREFIX)/lib/pkgconfig/$1.pc"

install-headers:
	install -d "$(DESTDIR)$(PREFIX)/include"
	install -m 644 $(PUBLIC_HEADERS) "$(DESTDIR)$(PREFIX)/include"

install-libraries: libraries
	install -d "$(DESTDIR)$(PREFIX)/lib/pkgconfig"
	install -m 644 $(LIBRARY) $(CORE_LIBRARY) "$(DESTDIR)$(PREFIX)/lib"
	$(call WRITE_PC,luatensor,Tensors for a host that embeds Lua $(LUA_ABI),$(if $(LUA_INCDIR),,'Requires: $(LUA)'),$(if $(LUA_INCDIR), -I"$(LUA_INCDIR)"))
	$(call WRITE_PC,luatensor-core,Tensors for a host without Lua)
