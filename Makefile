# The everyday commands. Each installs what it needs first; CMake does the building.
BUILD ?= build
JOBS ?= $(shell nproc)

.PHONY: all demo python wheel docs test test-all soak planted gpu-kit test-gpu lint format bench bench-python sanitize thread-sanitize clean

all: $(BUILD)/build.ninja
	cmake --build $(BUILD) --parallel $(JOBS)

demo: $(BUILD)/build.ninja
	cmake --build $(BUILD) --parallel $(JOBS) --target cofactor
	COFACTOR=$(abspath $(BUILD))/bin/cofactor examples/demo

# The package, in $(BUILD)/python. CMake must look again if the environment is new.
python:
	tools/setup python
	cmake -S . -B $(BUILD) -G Ninja
	cmake --build $(BUILD) --parallel $(JOBS)

wheel:
	tools/setup python
	.deps/python/bin/pip wheel --no-deps --wheel-dir dist .

# The generated pages.
docs: python
	$(BUILD)/tools/cofactor-builtin-tables reference docs/builtins.md
	tools/dialect-reference
	python3 test/passes/rewrite/Inputs/rule_table.py --update
	PYTHONPATH=$(BUILD)/python .deps/python/bin/python -B test/accuracy/run --points 150 --update

test: python
	ctest --test-dir $(BUILD) --output-on-failure --parallel $(JOBS) --label-exclude long

# Also every target and option, and the long random runs.
test-all: python
	ctest --test-dir $(BUILD) --output-on-failure --parallel $(JOBS)

# The random testers, on new seeds. For example: make soak MINUTES=10
MINUTES ?= 60
soak: python
	test/soak --build $(BUILD) --minutes $(MINUTES) --jobs $(JOBS)

# How many planted faults those testers find.
planted: python
	test/planted/run --build $(BUILD) --jobs $(JOBS)

# A folder, $(BUILD)/gpu-kit, that tests and times Cofactor on a machine with a GPU and no compiler.
gpu-kit: $(BUILD)/build.ninja
	cmake --build $(BUILD) --parallel $(JOBS) --target gpu-kit

# For a machine with both an NVIDIA GPU and the compiler. The kit has no JIT, so the cases also run through that.
test-gpu: gpu-kit
	/usr/bin/python3 $(BUILD)/gpu-kit/run --report $(BUILD)/gpu-report.txt --seconds 3600
	/usr/bin/python3 test/conformance/run --mode cuda --cofactor $(BUILD)/bin/cofactor

# clang-tidy and mypy need the generated files, hence the build.
lint: python
	tools/setup lint
	tools/lint --build $(BUILD) --jobs $(JOBS)

format:
	tools/setup lint
	tools/lint --format

# The tables of docs/performance.md. A suite that misses a goal must not stop the others, so `report` gives the verdict.
THREADS ?= 1 2
BENCH = PYTHONPATH=$(BUILD)/python .deps/peers/bin/python tools/bench/$(1) --cofactor $(BUILD)/bin/cofactor
bench: python
	tools/setup bench
	rm -rf $(BUILD)/bench && mkdir $(BUILD)/bench
	-for n in $(THREADS); do \
	  $(call BENCH,everyday) --threads $$n --json $(BUILD)/bench/everyday-$$n.json; \
	  $(call BENCH,run) --threads $$n --json $(BUILD)/bench/workloads-$$n.json; \
	done
	$(call BENCH,report) $(THREADS) --folder $(BUILD)/bench

bench-python: python
	.deps/python/bin/pip install --quiet jax
	PYTHONPATH=$(BUILD)/python .deps/python/bin/python tools/bench/calls
	PYTHONPATH=$(BUILD)/python .deps/python/bin/python tools/bench/beside-numba

sanitize thread-sanitize: | packages
	cmake --preset $@
	cmake --build --preset $@ --parallel $(JOBS)
	ctest --preset $@

clean:
	rm -rf $(BUILD) build-sanitize build-thread-sanitize dist

$(BUILD)/build.ninja: | packages
	cmake -S . -B $(BUILD) -G Ninja

.PHONY: packages
packages:
	@tools/setup
