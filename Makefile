PYTHON ?= /usr/bin/python3
VENV := .venv
BIN := $(VENV)/bin

BUILD_PACKAGES := clang-16 libbpf-dev libpcap-dev libssl-dev zlib1g-dev python3-venv iproute2 ethtool
TEST_PACKAGES := clang-format-16 libclang-rt-16-dev chromium
C_FILES := $(shell find ebpf-fallback bench -name '*.[ch]' -not -path 'bench/baseline/*' 2>/dev/null)

# Installs those of the Debian packages in $(1) that are missing.
define install_packages
	@missing=$$(for package in $(1); do \
		dpkg-query -W -f '$${Status}' $$package 2>/dev/null | grep -q ' installed' || echo $$package; done); \
	if [ -n "$$missing" ] && [ $$(id -u) = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
			apt-get install -qq -y --no-install-recommends $$missing; \
	elif [ -n "$$missing" ]; then echo "These Debian packages, or their like, are needed:" $$missing; fi
endef

.PHONY: all build-packages test-tools lint test clean
all: build-packages
	@$(MAKE) --no-print-directory --silent -f ebpf-fallback/build.mk
	@$(MAKE) --no-print-directory --silent $(VENV)/installed

build-packages:
	$(call install_packages,$(BUILD_PACKAGES))

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

test-tools: all
	$(call install_packages,$(TEST_PACKAGES))

lint: test-tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	clang-format-16 --dry-run --Werror $(C_FILES)

test: lint
	$(BIN)/pytest

clean:
	rm -rf build dist controller/tlsgate/data/built
