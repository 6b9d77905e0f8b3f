# Builds the host library and the XDP program into $(BUILT). Run from the repository's root.
BUILT ?= controller/tlsgate/data/built
CLANG ?= $(or $(shell command -v clang-16),clang)

HOST_SOURCES := $(wildcard $(addprefix ebpf-fallback/,host/*.c capture/*.c datagram/*.c))
HOST_OBJECTS := $(HOST_SOURCES:ebpf-fallback/%.c=build/%.o)
HOST_LIBRARIES := -lbpf -lpcap -lcrypto -lz
WARNINGS := -Wall -Wextra -Werror
C_FLAGS := -std=gnu11 -O2 -g $(WARNINGS) -Iebpf-fallback -MMD -MP

.PHONY: native
native: $(BUILT)/libtlsgate.so $(patsubst ebpf-fallback/xdp/%.c,$(BUILT)/%.o,$(wildcard ebpf-fallback/xdp/*.c))

build/%.o: ebpf-fallback/%.c
	@mkdir -p $(@D)
	$(CLANG) $(C_FLAGS) -D_GNU_SOURCE -fPIC -fvisibility=hidden -flto -c $< -o $@

# Moved into place, so that a running gate keeps the library that it has mapped.
$(BUILT)/libtlsgate.so: $(HOST_OBJECTS)
	@mkdir -p $(@D)
	$(CLANG) -O2 -flto -shared $^ -Wl,--as-needed,-z,defs $(HOST_LIBRARIES) -o $@.new
	@mv $@.new $@

$(BUILT)/%.bpf.o: ebpf-fallback/xdp/%.bpf.c
	@mkdir -p $(@D) build
	$(CLANG) $(C_FLAGS) -MF build/$*.bpf.d -target bpf -mcpu=v3 -DTG_FOR_$(shell uname -m) \
		-I/usr/include/$(shell uname -m)-linux-gnu -c $< -o $@

-include $(wildcard build/*.d build/*/*.d)
