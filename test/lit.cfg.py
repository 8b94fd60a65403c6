"""Every .mlir, .cof and .test file under test/ is a lit test. Run one with `lit build/test/PATH`."""

import os
import platform

import lit.formats

config.name = "Cofactor"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".cof", ".test"]
config.excludes = ["conformance", "Inputs", "stored"]
config.test_source_root = os.path.dirname(__file__)
config.available_features.add(platform.machine())
if config.sanitized:
    config.available_features.add("sanitizer")
if config.ptxas:
    config.available_features.add("cuda-toolkit")
    config.tool_folders.append(os.path.dirname(config.ptxas))
config.substitutions.append(("%python", config.python))
config.substitutions.append(("%cxx", config.cxx))
config.environment["PATH"] = os.pathsep.join([*config.tool_folders, os.environ["PATH"]])
config.environment["COFACTOR_CACHE"] = "off"
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "COFACTOR_BLAS"):
    if name in os.environ:
        config.environment[name] = os.environ[name]
