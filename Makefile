PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check -c constraints.txt
# pip would compile on one core. A few libraries ship files that do not compile, and need not.
COMPILE := $(BIN)/python -m compileall -qq -j 0 .venv/lib analysis protocols stimuli_tools study || true
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

TEST_PACKAGES := gcc libc6-dev xvfb xauth xdotool libgl1 libglu1-mesa libgl1-mesa-dri fontconfig fonts-dejavu-core \
	fonts-noto-core fonts-noto-cjk chromium
WINE_PACKAGES := wine wine64 binutils-mingw-w64-x86-64

.PHONY: demo test lint test-linux test-windows

demo: .venv/demo-installed
	$(BIN)/gazelab demo

test: lint test-windows test-linux

lint: .venv/dev-installed .venv/tools/bin/actionlint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno lint study/viewer/page
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno fmt --check --line-width 100 study/viewer/page
	.venv/tools/bin/actionlint

test-linux: .venv/dev-installed
	@$(call apt_install,$(TEST_PACKAGES))
	$(ONE_THREAD) $(BIN)/pytest -n auto --dist loadfile

# A lab's day on Windows' own Python, under Wine.
test-windows: .venv/dev-installed
	@$(call apt_install,$(TEST_PACKAGES) $(WINE_PACKAGES))
	$(BIN)/python tests/windows/wine.py .venv/windows
	xvfb-run -a -s "-screen 0 1366x768x24" .venv/windows/python -m pytest \
		tests/windows tests/stimuli_tools/common/test_folders.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[deep]"
	$(COMPILE)
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[dev]"
	$(COMPILE)
	touch $@

.venv/tools/bin/actionlint: | $(BIN)/python
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv/tools --channel conda-forge actionlint

# Installs Debian's packages where they are missing. Elsewhere, it names them.
define apt_install
if ! command -v dpkg >/dev/null; then echo "The tests need your system's equivalents of: $(1)"; \
elif ! dpkg -s $(1) >/dev/null 2>&1; then \
  as_root=$$([ "$$(id -u)" = 0 ] || echo "sudo -n"); \
  $$as_root apt-get update -qq \
  && $$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(1) \
  || { echo "Install these packages: $(1)"; exit 1; }; \
fi
endef
