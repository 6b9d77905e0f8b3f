# Compiles the pipeline. Run from the repository's root.
BUILT ?= controller/tlsgate/data/built
P4_SOURCES := $(wildcard p4src/*.p4) p4src/trim_bmv2.py

.DELETE_ON_ERROR:

.PHONY: bmv2
bmv2: $(if $(shell command -v p4c-bm2-ss),$(BUILT)/bmv2/tlsgate.json)

%/tlsgate.json: $(P4_SOURCES)
	@mkdir -p $(@D)
	p4c-bm2-ss --Werror $(P4_DEFINES) --p4runtime-files $(@D)/p4info.txtpb -o $@ p4src/bmv2.p4
	python3 p4src/trim_bmv2.py $@

# For tests of a full register.
build/four-slots/tlsgate.json: P4_DEFINES := -DSLOT_BITS=2 -DSLOT_TIMEOUT=4
