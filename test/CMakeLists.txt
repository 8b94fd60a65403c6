function(has_numpy result python)
  execute_process(COMMAND ${python} -c "import numpy" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_package(GTest)
find_program(COFACTOR_PYTHON python3 HINTS /usr/bin VALIDATOR has_numpy DOC "A Python that has NumPy")
if(NOT GTest_FOUND OR NOT COFACTOR_PYTHON)
  message(WARNING "The tests need GoogleTest and a Python with NumPy, so they are left out. Run tools/setup.")
  return()
endif()

# cofactor_test(NAME [LONG] [PARALLEL] [ENVIRONMENT change...] COMMAND word...)
# A LONG suite is left to `make test-all`. A PARALLEL one uses every core, and the others run side by side.
function(cofactor_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "LONG;PARALLEL" "" "ENVIRONMENT;COMMAND")
  add_test(NAME ${name} COMMAND ${ARG_COMMAND})
  # Tests leave the user's cache alone. Those of the cache name a folder of their own.
  set(changes COFACTOR_CACHE=set:off PYTHONPATH=set:${PROJECT_BINARY_DIR}/python ${ARG_ENVIRONMENT})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION "${changes}" RUN_SERIAL ${ARG_PARALLEL})
  if(ARG_LONG)
    set_tests_properties(${name} PROPERTIES LABELS long)
  endif()
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(programs ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set(pytest ${Python_EXECUTABLE} -B -m pytest --quiet -p no:cacheprovider)
set(conformance ${COFACTOR_PYTHON} ${here}/conformance/run --cofactor ${programs}/cofactor)
# A sanitizer's shadow memory alone is over the runner's cap, and a host would need its flags.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set(is_sanitized ON)
  list(APPEND conformance --no-memory --timeout 600)
endif()

# The longest of the suites that take one core comes first, so that the others run beside it.
if(TARGET CofactorPython)
  cofactor_test(python COMMAND ${pytest} ${here}/python)
  cofactor_test(manual COMMAND ${pytest} ${here}/manual)
  set(accuracy ${Python_EXECUTABLE} -B ${here}/accuracy/run)
  cofactor_test(accuracy COMMAND ${accuracy})
  cofactor_test(accuracy-long LONG COMMAND ${accuracy} --points 150 --modes jit O0 cuda-sim)
  set(differential ${Python_EXECUTABLE} ${here}/differential/run)
  cofactor_test(differential COMMAND ${differential} --seeds 0:300)
  cofactor_test(differential-long LONG COMMAND ${differential} --seeds 300:2000)
  set(singular ${Python_EXECUTABLE} ${here}/singular/run)
  cofactor_test(singular COMMAND ${singular} --seeds 0:300)
  cofactor_test(singular-long LONG COMMAND ${singular} --seeds 300:1500)
endif()
set(soundness ${COFACTOR_PYTHON} ${here}/soundness/run --cofactor ${programs}/cofactor)
cofactor_test(soundness COMMAND ${soundness} --seeds 0:50)
cofactor_test(soundness-long LONG COMMAND ${soundness} --seeds 50:350)
if(NOT is_sanitized)
  cofactor_test(install COMMAND ${here}/install/run ${PROJECT_BINARY_DIR})
  cofactor_test(exports COMMAND ${COFACTOR_PYTHON} ${here}/install/exports ${PROJECT_BINARY_DIR})
endif()

find_program(COFACTOR_LIT NAMES lit lit.py REQUIRED
             HINTS ${LLVM_TOOLS_BINARY_DIR} ${LLVM_TOOLS_BINARY_DIR}/../build/utils/lit)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
cofactor_test(lit PARALLEL COMMAND ${COFACTOR_PYTHON} ${COFACTOR_LIT} --succinct --verbose ${CMAKE_CURRENT_BINARY_DIR})

cofactor_test(derivatives PARALLEL COMMAND ${COFACTOR_PYTHON} ${here}/derivatives/run --programs ${programs}
                                           --tblgen ${LLVM_TOOLS_BINARY_DIR}/llvm-tblgen --includes ${MLIR_INCLUDE_DIRS})

cofactor_test(dialect-reference COMMAND ${COFACTOR_PYTHON} ${PROJECT_SOURCE_DIR}/tools/dialect-reference --check
                                        --tblgen ${LLVM_TOOLS_BINARY_DIR}/llvm-tblgen --includes ${MLIR_INCLUDE_DIRS})

foreach(mode jit aot)
  cofactor_test(conformance-${mode} PARALLEL COMMAND ${conformance} --mode ${mode})
endforeach()
foreach(mode O0 generic cuda-sim)
  cofactor_test(conformance-${mode} LONG PARALLEL COMMAND ${conformance} --mode ${mode})
endforeach()
# The topics that depend most on the width of a vector, and on the barriers of a block.
cofactor_test(conformance-avx2 PARALLEL ENVIRONMENT COFACTOR_SIMD=set:avx2
              COMMAND ${conformance} backend blockwise elementary factorizations linalg models semiring)
cofactor_test(conformance-grids PARALLEL COMMAND ${conformance} --mode cuda-sim grids)

add_subdirectory(gpu)
add_subdirectory(unit)
add_subdirectory(api)
add_subdirectory(fuzz)
