# Builds each C file here into a libFuzzer program, and runs them. Run from the repository's root.
CLANG ?= $(or $(shell command -v clang-16),clang)
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard ebpf-fallback/fuzz/*.c)))
OUT := build/fuzz

SOURCES := ebpf-fallback/host/event_json.c $(wildcard $(addprefix ebpf-fallback/,capture/*.c datagram/*.c))
OBJECTS := $(SOURCES:ebpf-fallback/%.c=$(OUT)/objects/%.o)
FLAGS := -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: run programs
.SECONDARY:
run: programs
	PYTHONPATH=. .venv/bin/python ebpf-fallback/tests/fuzz_seeds.py $(OUT)/corpus
	@set -e; for target in $(FUZZ_TARGETS); do \
		mkdir -p $(OUT)/corpus/$$target; \
		$(OUT)/$$target -max_total_time=$(FUZZ_SECONDS) -max_len=16384 -timeout=20 \
			-artifact_prefix=$(OUT)/$$target- $(OUT)/corpus/$$target; done

programs: $(addprefix $(OUT)/,$(FUZZ_TARGETS))

$(addprefix $(OUT)/,$(FUZZ_TARGETS)): $(OUT)/%: $(OUT)/objects/fuzz/%.o $(OUT)/library.a
	$(CLANG) $(FLAGS) -fsanitize=fuzzer $^ -lpcap -lcrypto -lz -o $@

$(OUT)/library.a: $(OBJECTS)
	@rm -f $@
	$(AR) rcs $@ $^

$(OUT)/objects/%.o: ebpf-fallback/%.c
	@mkdir -p $(@D)
	$(CLANG) $(FLAGS) -fsanitize=fuzzer-no-link -std=gnu11 -Wall -Wextra -Werror -D_GNU_SOURCE \
		-Iebpf-fallback -MMD -MP -c $< -o $@

-include $(wildcard $(OUT)/objects/*/*.d)
