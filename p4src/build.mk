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

TOFINO_TARGETS := tofino tofino2

.PHONY: tofino
tofino: $(TOFINO_TARGETS:%=build/%/fitted)
	@for target in $(TOFINO_TARGETS); do python3 p4src/tofino_report.py build/$$target || exit; done

# The front end cannot know that tna.p4 has the metadata start at zero.
build/%/fitted: $(filter-out p4src/bmv2%,$(wildcard p4src/*.p4))
	@rm -rf $(@D) && mkdir -p $(@D)
	{ p4c-barefoot --std p4-16 --target $* --arch $(if $(filter tofino2,$*),t2na,tna) \
		-D__TARGET_TOFINO__=$(if $(filter tofino2,$*),2,1) -g --disable-dark-allocation -o $(@D) \
		--Wdisable=uninitialized-use --Wdisable=uninitialized-out-param \
		--p4runtime-files $(@D)/p4info.txtpb --p4runtime-force-std-externs p4src/tna.p4 && \
	  bfas --target $* -o $(@D)/pipe $(@D)/pipe/tna.bfa; } >$(@D)/build.log 2>&1 \
		|| { cat $(@D)/build.log; exit 1; }
	@touch $@
