# The stand-ins for NVIDIA's libraries, under the sonames that go with the toolkit's headers.
.PHONY: cuda-double

DOUBLE := $(BUILD)/cuda-double
TOOLKIT_MAJOR := $(if $(CUDA_INCDIR),$(shell awk '$$2 == "CUDA_VERSION" { print int($$3 / 1000); exit }' $(CUDA_INCDIR)/cuda.h))
TOOLKIT_LIBRARIES = $(abspath $(dir $(firstword $(wildcard \
  $(addsuffix /libnvrtc.so.$(TOOLKIT_MAJOR),$(CUDA_HOME)/lib64 $(CUDA_HOME)/lib /usr/lib/*-linux-gnu)))))
DOUBLE_OBJECTS := $(patsubst spec/cuda-double/%.c,$(DOUBLE)/objects/%.o, \
  $(wildcard $(addprefix spec/cuda-double/,*.c cublas/*.c ptx/*.c)))

cuda-double: $(addprefix $(DOUBLE)/,libcuda.so.1 libnvrtc.so.$(TOOLKIT_MAJOR) libcublas.so.$(TOOLKIT_MAJOR))

# Kernels and products must round exactly as they are written.
$(DOUBLE)/objects/%.o: spec/cuda-double/%.c
	@[ -n "$(CUDA_INCDIR)" ] || { echo "The stand-in needs the CUDA Toolkit's headers: set CUDA_HOME" >&2; exit 1; }
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE -fPIC -pthread -ffp-contract=off -frounding-math -fno-strict-aliasing \
	  $(WARNINGS) $(CFLAGS) $(CUDA_CFLAGS) -MMD -MP -c $< -o $@

-include $(DOUBLE_OBJECTS:.o=.d)

$(DOUBLE)/libcuda.so.1: $(DOUBLE_OBJECTS)
	$(CC) -shared -pthread $(CFLAGS) -o $@ $^ -Wl,-soname,$(@F),-Bsymbolic -lm

# Its code shares the driver's queue and lives in that library, where dlsym finds it through this one.
$(DOUBLE)/libcublas.so.$(TOOLKIT_MAJOR): $(DOUBLE)/libcuda.so.1
	$(CC) -shared -o $@ -Wl,-soname,$(@F),-rpath,'$$ORIGIN',--no-as-needed $<

$(DOUBLE)/libnvrtc.so.$(TOOLKIT_MAJOR): $(wildcard $(addprefix spec/cuda-double/,nvrtc/* control.h image.h))
	@[ -n "$(TOOLKIT_LIBRARIES)" ] || { echo "The stand-in needs the CUDA Toolkit's NVRTC: set CUDA_HOME" >&2; exit 1; }
	$(COMPILE_SUPPORT) -DTOOLKIT_LIBRARIES='"$(TOOLKIT_LIBRARIES)"' -Wl,-soname,$(@F),-Bsymbolic,-z,nodelete -ldl
