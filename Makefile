# `make demo` and `make test` each install all that they need into .venv.
PYTHON ?= python3
BIN := .venv/bin
DEMO_PICTURE := build/demo.png

.PHONY: demo test install libraries screenshots bundle

demo: install
	@if [ "$$(uname)" != Linux ] || [ -n "$$DISPLAY$$WAYLAND_DISPLAY" ]; then \
		$(BIN)/casr-studio --demo; \
	else \
		echo "There is no display, so the demo runs offscreen."; \
		mkdir -p build && $(BIN)/casr-studio --demo --screenshot $(DEMO_PICTURE); \
	fi

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

install: .venv/installed libraries

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps -e .
	touch $@

libraries:
	@sh packaging/system-libraries.sh

screenshots: install
	$(BIN)/python resources/take_screenshots.py

bundle: install
	$(BIN)/python -m pip install --quiet -r packaging/requirements.txt
	$(BIN)/python packaging/build.py
