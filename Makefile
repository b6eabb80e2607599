PYTHON ?= python3
VENV ?= .venv
PROFILE ?= default
MICROMAMBA ?= micromamba

BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -q
NATIVE := pyproject.toml setup.py ortcfg/backends/capi/table.py $(wildcard native/*/*.[ch] native/*.py native/*/*.py)
OLDEST := 1.20.1
HYDRA_TESTS := $(patsubst %,tests/%.py,test_examples cli/test_sweeps settings/test_values \
	profiles/test_composition profiles/test_fuzzing profiles/test_limits)
RUNTIME_TESTS := $(addprefix tests/,backends cache launch plan session measure/test_trace.py \
	machine/test_huge_pages.py recording/test_record.py recording/test_recorded_inputs.py)
PYTHON_VERSION := import sysconfig; print(sysconfig.get_python_version())
SAMPLE := import importlib.util as u, pathlib as p; \
	print(p.Path(u.find_spec("onnxruntime").origin).parent / "datasets/sigmoid.onnx")

export ORT_DISABLE_TELEMETRY := 1
export HF_HUB_DISABLE_TELEMETRY := 1
export MODEL PROFILE
# The tests start Python thousands of times, and each start would compile ortcfg anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow test-oldest test-cache test-differential test-hydra test-integration
.PHONY: abi lint wheel clients integration-tools installed
.PHONY: bench bench-languages bench-starting bench-tuning docs
.SECONDARY:

run: $(VENV)/with-base
	$(BIN)/python -m ortcfg "+profile=$$PROFILE" "model=$${MODEL:-$$($(BIN)/python -c '$(SAMPLE)')}"

test: $(VENV)/with-test
	$(PYTEST) -n auto -m 'not slow'

test-slow: $(VENV)/with-test
	$(PYTEST) -n auto -m slow --ignore=tests/differential

test-oldest: $(VENV)/with-test build/onnxruntime-$(OLDEST)
	PYTHONPATH="$(CURDIR)/build/onnxruntime-$(OLDEST)" $(PYTEST) -n auto -m 'not slow' $(RUNTIME_TESTS)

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

test-integration: $(VENV)/with-integration integration-tools
	$(PYTEST) -n auto tests/integration

# None of these changes the venv, so CI fetches them while other tests run.
integration-tools: build/conda/lavapipe build/conda/python-3.14 build/conda/python-3.14t \
	build/conda/python-3.10/with-runtime build/conda/pytorch/with-optimum build/loaders clients

abi: $(VENV)/with-test build/conda/headers-oldest build/conda/headers-newest
	$(BIN)/python -m native.abi build/conda/headers-oldest build/conda/headers-newest
	$(PYTEST) tests/abi

lint: $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror native/preload/*.[ch]
	$(BIN)/mypy
	$(BIN)/lint-imports

# The wheel is built from the sdist. auditwheel checks which systems it runs on and tags it so.
wheel: $(VENV)/with-wheel
	rm -rf build/wheel
	$(BIN)/python -m build --outdir build/wheel
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m auditwheel repair --wheel-dir dist build/wheel/*.whl
	cp build/wheel/*.tar.gz dist

# An editable install slows every start of Python, and so does the script that an old pip writes. So
# the benchmarks take the command from an installed wheel.
installed: | $(BIN)/python
	$(BIN)/python -m venv --upgrade-deps build/installed
	build/installed/bin/python -m pip install --quiet . huggingface-hub onnx safetensors

bench-starting: installed
	mkdir -p build/only-benchmarks && ln -sfn "$(CURDIR)/benchmarks" build/only-benchmarks/
	cd build/only-benchmarks && ../installed/bin/python -m benchmarks.starting

bench-languages: $(VENV)/with-bench installed clients
	$(BIN)/python -m benchmarks.languages

bench: $(VENV)/with-bench installed bench-starting bench-languages
	$(BIN)/python -m benchmarks.run_path
	$(BIN)/python -m benchmarks.profiles
	$(BIN)/python -m benchmarks.unmodified
	$(BIN)/python -m benchmarks.server
	$(BIN)/python -m benchmarks.cache
	$(BIN)/python -m benchmarks.scale

bench-tuning: $(VENV)/with-bench clients
	$(BIN)/python -m benchmarks.one_command
	$(BIN)/python -m benchmarks.quantizing
	$(BIN)/python -m benchmarks.gate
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

# PyPI's torch brings several GB of CUDA. A test joins this environment to the venv, so the two
# need the same version of Python.
build/conda/pytorch: | $(BIN)/python
	$(CONDA) pytorch-cpu pip "python=$$($(BIN)/python -c '$(PYTHON_VERSION)')"

# The constraint makes pip fail where it would replace this torch. Naming the bound that optimum-onnx
# puts on huggingface-hub spares pip a long search.
build/conda/pytorch/with-optimum: | build/conda/pytorch
	$(@D)/bin/python -m pip list --format=freeze | grep '^torch==' > $(@D)/constraints.txt
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/constraints.txt \
		optimum-onnx onnxruntime 'huggingface-hub<1'
	touch $@

build/conda/python-3.10/with-runtime: | build/conda/python-3.10
	$(@D)/bin/python -m pip install --quiet --no-deps numpy onnxruntime
	touch $@

# The loaders of 32-bit glibc and of musl, unpacked and not installed.
build/loaders:
	mkdir -p $@.partial && cd $@.partial && \
		{ apt-get download libc6-i386 musl || { apt-get update && apt-get download libc6-i386 musl; }; } && \
		for package in *.deb; do dpkg --extract $$package .; done
	mv $@.partial $@

build/conda/python-3.14t:
	$(CONDA) 'python-freethreading=3.14' pip

build/conda/python-%:
	$(CONDA) 'python=$*' pip

# Programs in other languages. A toolchain comes from conda-forge unless PATH has one that will do.
CLIENTS := benchmarks/clients
WITH_TOOL = PATH="$(CURDIR)/build/conda/tool-$(1)/bin:$$PATH"
CPP_RUNTIME := $(CURDIR)/build/conda/onnxruntime-cpp
NEW_NODE := const [a, b] = process.versions.node.split("."); process.exit(a * 100 + +b < 2009 ? 1 : 0)

clients: $(addprefix build/clients/,cpp/minilm cpp/sigmoid node/minilm.js java/MiniLm.class \
	sherpa/voice_activity.py)

build/conda/tool-c++:
	command -v c++ > /dev/null && mkdir -p $@ || $(CONDA) cxx-compiler

build/conda/tool-node:
	{ command -v npm && node -e '$(NEW_NODE)'; } > /dev/null 2>&1 && mkdir -p $@ || $(CONDA) 'nodejs>=22'

build/conda/tool-java:
	{ command -v mvn && javac --release 17 -version; } > /dev/null 2>&1 && mkdir -p $@ \
		|| $(CONDA) 'openjdk>=17,<22' maven

build/conda/onnxruntime-cpp:
	$(CONDA) 'onnxruntime-cpp=1.24.2=*cpu*'

# The runtime needs the C++ library that comes with it, which may be newer than the compiler's.
build/clients/cpp/%: $(CLIENTS)/cpp/%.cpp | build/conda/tool-c++ build/conda/onnxruntime-cpp
	mkdir -p $(@D)
	$(call WITH_TOOL,c++) c++ -std=c++17 -O2 -pthread $< -o $@ \
		-I"$(CPP_RUNTIME)/include/onnxruntime" -I"$(CPP_RUNTIME)/include/onnxruntime/core/session" \
		-L"$(CPP_RUNTIME)/lib" -Wl,-rpath,"$(CPP_RUNTIME)/lib" -lonnxruntime

# The only work of the packages' scripts is to download libraries for CUDA.
build/clients/node/package.json: $(CLIENTS)/node/package.json | build/conda/tool-node
	mkdir -p $(@D) && cp $< $@
	cd $(@D) && $(call WITH_TOOL,node) npm install --loglevel=error --ignore-scripts --no-audit \
		--no-fund --no-update-notifier --no-package-lock || { rm package.json; false; }

build/clients/node/minilm.js: $(CLIENTS)/node/minilm.js build/clients/node/package.json
	cp $< $@

build/clients/java/with-jars: $(CLIENTS)/java/pom.xml | build/conda/tool-java
	rm -rf $(@D)/lib
	$(call WITH_TOOL,java) mvn --batch-mode --quiet --file $< -DoutputDirectory="$(CURDIR)/$(@D)/lib" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	touch $@

build/clients/java/MiniLm.class: $(CLIENTS)/java/MiniLm.java build/clients/java/with-jars
	$(call WITH_TOOL,java) javac -cp '$(@D)/lib/*' -d $(@D) $<

# silero-vad is wanted only for its model. Its dependencies would bring torch.
build/clients/sherpa/with-packages: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --upgrade --target $(@D) sherpa-onnx
	$(BIN)/python -m pip install --quiet --upgrade --target $(@D) --no-deps silero-vad
	touch $@

build/clients/sherpa/voice_activity.py: $(CLIENTS)/sherpa/voice_activity.py \
		build/clients/sherpa/with-packages
	cp $< $@
