# Each target sets itself up: Debian packages through apt, Python packages in .venv.
PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
TEST_PACKAGES := gcc python3-dev libasound2-dev libasound2-plugins alsa-utils pulseaudio pulseaudio-utils \
	mosquitto prometheus openssh-client openssh-server chromium systemd

SLOW_TEST_PACKAGES := mmdebstrap apt-utils qemu-user-static qemu-system-arm fdisk mtools cpio kmod
# Pinned because a CPU build of it may be at hand; other releases bring several GB of CUDA.
TORCH := torch==2.13.0
CORPUS ?= build/corpus
TRAIN := $(BIN)/python -m tools.train $(CORPUS) --rooms $(CORPUS)/rooms --recipe models/recipe.toml

define apt_install
	@if ! dpkg -s $(1) >/dev/null 2>&1; then \
		echo "Installing Debian packages: $(1)"; \
		$(SUDO) apt-get update -qq && \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(1); \
	fi
endef

.PHONY: demo models test slow-test lint

demo: .venv/.installed
	@$(BIN)/earshot demo

# Rebuilds the shipped models from public recordings. Run it again to resume.
models: .venv/.installed
	$(call apt_install,git)
	$(BIN)/pip install -q $(TORCH) -e '.[train]'
	$(BIN)/python -m tools.gather_recordings models/recordings.csv $(CORPUS)
	$(TRAIN) -o models/earshot.model
	$(TRAIN) --model bank-hall -o models/bank-hall.model
	$(TRAIN) --model shot-gmm -o models/shot-gmm.model

test: .venv/.testable
	$(BIN)/pytest -q

slow-test: .venv/.testable
	$(call apt_install,$(SLOW_TEST_PACKAGES))
	$(BIN)/pytest -q -m slow

lint: .venv/.testable
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
ifneq ($(shell $(PYTHON) -c 'import ensurepip; print("ready")' 2>/dev/null),ready)
	$(call apt_install,python3 python3-venv)
endif
	$(PYTHON) -m venv .venv

.venv/.installed: setup.cfg | $(BIN)/pip
	@echo "Installing Earshot and the Python packages in setup.cfg into .venv"
	$(BIN)/pip install -q -e .
	@touch $@

.venv/.testable: setup.cfg | $(BIN)/pip
	$(call apt_install,$(TEST_PACKAGES))
	@echo "Installing Earshot, its test packages and an independent ONVIF server into .venv"
	$(BIN)/pip install -q $(TORCH) -e '.[test]'
	$(BIN)/pip install -q --no-deps ipycam==1.3.0 opencv-python-headless
	@touch $@
