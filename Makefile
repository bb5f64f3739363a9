PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check -c constraints.txt
SCREEN_PACKAGES := xvfb xauth xdotool libgl1 libglu1-mesa libgl1-mesa-dri fontconfig fonts-dejavu-core
# pip would compile on one core. A few libraries ship files that do not compile, and need not.
COMPILE := $(BIN)/python -m compileall -qq -j 0 .venv/lib analysis protocols stimuli_tools study || true

.PHONY: demo test screen-packages

demo: .venv/demo-installed
	$(BIN)/gazelab demo

test: .venv/dev-installed screen-packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadfile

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

# The real-window tests need a virtual screen with OpenGL.
screen-packages:
	@if command -v dpkg >/dev/null; then dpkg -s $(SCREEN_PACKAGES) >/dev/null 2>&1; \
	else command -v Xvfb >/dev/null && command -v xdotool >/dev/null; fi \
	|| { as_root=$$([ "$$(id -u)" = 0 ] || echo "sudo -n"); \
	     $$as_root apt-get update -qq \
	     && $$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $(SCREEN_PACKAGES); } \
	|| { echo "Install these packages, or your system's equivalents: $(SCREEN_PACKAGES)"; exit 1; }
