PYTHON ?= /usr/bin/python3
VENV := .venv
BIN := $(VENV)/bin

BUILD_PACKAGES := clang-16 libbpf-dev libpcap-dev libssl-dev zlib1g-dev python3-venv iproute2 ethtool
OPERATIONS_PACKAGES := git logrotate systemd
TEST_PACKAGES := clang-format-16 libclang-rt-16-dev chromium
LAB_PACKAGES := iputils-ping mininet openssl
PEER_PACKAGES := socat curl gnutls-bin openssh-client dropbear-bin tcpdump time
BENCH_PACKAGES := iperf3 libndpi-bin time tshark
C_FILES := $(shell find ebpf-fallback bench topologies -name '*.[ch]' -not -path 'bench/baseline/*' 2>/dev/null)

# Installs those of the Debian packages in $(1) that are missing.
define install_packages
	@missing=$$(for package in $(1); do \
		dpkg-query -W -f '$${Status}' $$package 2>/dev/null | grep -q ' installed' || echo $$package; done); \
	if [ -n "$$missing" ] && [ $$(id -u) = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
			apt-get install -qq -y --no-install-recommends $$missing; \
	elif [ -n "$$missing" ]; then echo "These Debian packages, or their like, are needed:" $$missing; fi
endef

.PHONY: demo fuzz lab-tools all build-packages test-tools lint test clean
all: build-packages
	@$(MAKE) --no-print-directory --silent -f ebpf-fallback/build.mk
	@$(MAKE) --no-print-directory --silent -f p4src/build.mk
	@$(MAKE) --no-print-directory --silent $(VENV)/installed .tools/p4runtime-shell/installed
	@$(BIN)/python -m compileall -q controller/tlsgate

build-packages:
	$(call install_packages,$(BUILD_PACKAGES))

.PHONY: tofino
tofino:
	@command -v p4c-barefoot >/dev/null || { echo "This needs p4c's Tofino back end: see docs/tofino.md."; exit 2; }
	@$(MAKE) --no-print-directory --silent --jobs 2 -f p4src/build.mk tofino

.PHONY: bench
bench: test-tools
	$(call install_packages,$(BENCH_PACKAGES))
	$(BIN)/python -m bench $(BENCH)

.PHONY: build/four-slots
build/four-slots:
	@$(MAKE) --no-print-directory --silent -f p4src/build.mk $@/tlsgate.json

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

# It pins an old protobuf, so it cannot share the controller's environment.
.tools/p4runtime-shell/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check p4runtime-shell==0.0.6
	touch $@

# Mininet comes from Debian alone, and only its own module is let into the environment.
lab-tools: all
	$(call install_packages,$(LAB_PACKAGES))
	@ln -sfn "$$($(PYTHON) -c 'import mininet; print(*mininet.__path__)')" \
		"$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/mininet"

# Debian 12's OpenSSL has no ML-KEM. Without this one, the tests that need it are skipped.
.tools/openssl:
	@command -v micromamba >/dev/null \
		&& micromamba create --quiet --yes --prefix $(CURDIR)/$@ \
			--override-channels --channel conda-forge 'openssl>=3.5' \
		|| echo "No OpenSSL 3.5 from micromamba: the ML-KEM tests will be skipped."

test-tools: lab-tools .tools/openssl
	$(call install_packages,$(TEST_PACKAGES) $(PEER_PACKAGES) $(OPERATIONS_PACKAGES))

demo: lab-tools
	@$(BIN)/python -m topologies.demo

$(VENV)/experiments: pyproject.toml | all
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[experiments]'
	touch $@

# As in: make experiment-paper OPTIONS='--runs 5'
EXPERIMENTS := $(addprefix experiment-,paper campus flood tunnels)
.PHONY: $(EXPERIMENTS)
experiment-paper: NEEDS := nginx iperf3
experiment-flood: NEEDS := nginx
experiment-tunnels: NEEDS := socat curl
experiment-campus: .tools/openssl
$(EXPERIMENTS): experiment-%: lab-tools $(VENV)/experiments
	$(call install_packages,$(NEEDS))
	@$(BIN)/python -m topologies.experiments.$* $(OPTIONS)

lint: test-tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	clang-format-16 --dry-run --Werror $(C_FILES)

test: lint
	$(BIN)/pytest

fuzz: all
	$(call install_packages,libclang-rt-16-dev)
	@$(MAKE) --no-print-directory --silent -f ebpf-fallback/fuzz/fuzz.mk

.PHONY: wheel
wheel: all
	$(BIN)/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist .
	@ls dist/*.whl

clean:
	rm -rf build dist controller/tlsgate/data/built
