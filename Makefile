PYTHON ?= python3
VENV ?= .venv
PROFILE ?= default
MICROMAMBA ?= micromamba

BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -q
NATIVE := pyproject.toml setup.py ortcfg/backends/capi/table.py $(wildcard native/*/*.[ch] native/*.py)
OLDEST := 1.20.1
HYDRA_TESTS := $(patsubst %,tests/%.py,test_examples cli/test_sweeps settings/test_values \
	profiles/test_composition profiles/test_fuzzing profiles/test_limits)
PYTHON_VERSION := import sysconfig; print(sysconfig.get_python_version())
SAMPLE := import importlib.util as u, pathlib as p; \
	print(p.Path(u.find_spec("onnxruntime").origin).parent / "datasets/sigmoid.onnx")

export ORT_DISABLE_TELEMETRY := 1
export HF_HUB_DISABLE_TELEMETRY := 1
export MODEL PROFILE

.PHONY: run test test-oldest test-cache test-differential test-hydra test-integration
.PHONY: abi lint wheel bench bench-starting bench-tuning docs
.SECONDARY:

run: $(VENV)/with-base
	$(BIN)/python -m ortcfg "+profile=$$PROFILE" "model=$${MODEL:-$$($(BIN)/python -c '$(SAMPLE)')}"

test: $(VENV)/with-test
	$(PYTEST) -n auto

test-oldest: $(VENV)/with-test build/onnxruntime-$(OLDEST)
	PYTHONPATH="$(CURDIR)/build/onnxruntime-$(OLDEST)" $(PYTEST) -n auto

# pip is asked each time, so that a new minor version is tested as soon as it is released.
test-cache: $(VENV)/with-test
	versions=$$($(BIN)/python -m tests.runtime_versions $(OLDEST)) && \
		$(MAKE) --keep-going $$(printf 'test-cache-%s ' $$versions)

test-cache-%: $(VENV)/with-test build/onnxruntime-%
	PYTHONPATH="$(CURDIR)/build/onnxruntime-$*" $(PYTEST) tests/cache/test_runtimes.py

test-differential: $(VENV)/with-test
	$(PYTEST) -n auto tests/differential --every-profile

# Each version is installed apart, so that it does not matter which one pip chose for the venv.
test-hydra: test-hydra-1.3 test-hydra-1.4

test-hydra-%: $(VENV)/with-test build/hydra-%
	PYTHONPATH="$(CURDIR)/build/hydra-$*" $(PYTEST) -n auto $(HYDRA_TESTS)

test-integration: $(VENV)/with-integration build/conda/lavapipe build/conda/python-3.14 \
		build/conda/python-3.14t build/conda/pytorch/with-optimum
	$(PYTEST) -n auto tests/integration

abi: $(VENV)/with-test build/conda/headers-oldest build/conda/headers-newest
	$(BIN)/python -m native.abi build/conda/headers-oldest build/conda/headers-newest
	$(PYTEST) tests/abi

lint: $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The wheel is built from the sdist. auditwheel checks which systems it runs on and tags it so.
wheel: $(VENV)/with-wheel
	rm -rf build/wheel
	$(BIN)/python -m build --outdir build/wheel
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m auditwheel repair --wheel-dir dist build/wheel/*.whl
	cp build/wheel/*.tar.gz dist

# An editable install slows every start of Python, so starts are measured with an installed wheel.
bench-starting: | $(BIN)/python
	$(BIN)/python -m venv build/installed
	build/installed/bin/python -m pip install --quiet . huggingface-hub onnx safetensors
	mkdir -p build/only-benchmarks && ln -sfn "$(CURDIR)/benchmarks" build/only-benchmarks/
	cd build/only-benchmarks && ../installed/bin/python -m benchmarks.starting

bench: $(VENV)/with-bench bench-starting
	$(BIN)/python -m benchmarks.run_path
	$(BIN)/python -m benchmarks.profiles
	$(BIN)/python -m benchmarks.unmodified
	$(BIN)/python -m benchmarks.server
	$(BIN)/python -m benchmarks.cache
	$(BIN)/python -m benchmarks.scale

bench-tuning: $(VENV)/with-bench
	$(BIN)/python -m benchmarks.tuning
	$(BIN)/python -m benchmarks.recording

docs: $(VENV)/with-base
	$(BIN)/python -m docs.generate

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/with-%: $(NATIVE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter base,$*),,[$*])'
	touch $@

build/onnxruntime-%: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps --target $@ onnxruntime==$*

build/hydra-1.3: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --target $@ 'hydra-core==1.3.*' 'omegaconf==2.3.*'

build/hydra-1.4: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --target $@ 'hydra-core>=1.4.0rc3,<1.5'

CONDA = $(MICROMAMBA) create --yes --quiet --override-channels -c conda-forge -p "$(CURDIR)/$@"

build/conda/headers-oldest:
	$(CONDA) --no-deps 'onnxruntime-cpp=$(OLDEST)=*cpu'

# The newest build may be one for CUDA. Only its headers are read.
build/conda/headers-newest:
	CONDA_OVERRIDE_CUDA=12.9 $(CONDA) --no-deps onnxruntime-cpp

build/conda/lavapipe:
	$(CONDA) mesa-lavapipe libvulkan-loader

# PyPI's torch brings several GB of CUDA. The test joins this environment to the venv, so the two
# need the same version of Python.
build/conda/pytorch: | $(BIN)/python
	$(CONDA) pytorch-cpu pip "python=$$($(BIN)/python -c '$(PYTHON_VERSION)')"

# The constraint makes pip fail where it would replace this torch. Naming the bound that optimum-onnx
# puts on huggingface-hub spares pip a long search.
build/conda/pytorch/with-optimum: | build/conda/pytorch
	$(@D)/bin/python -m pip list --format=freeze | grep '^torch==' > $(@D)/constraints.txt
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/constraints.txt \
		optimum-onnx 'huggingface-hub<1'
	touch $@

build/conda/python-3.14t:
	$(CONDA) 'python-freethreading=3.14' pip

build/conda/python-%:
	$(CONDA) 'python=$*' pip
