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

add_subdirectory(unit)
add_subdirectory(api)
add_subdirectory(fuzz)

find_program(COFACTOR_LIT NAMES lit lit.py REQUIRED
             HINTS ${LLVM_TOOLS_BINARY_DIR} ${LLVM_TOOLS_BINARY_DIR}/../build/utils/lit)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${COFACTOR_PYTHON} ${COFACTOR_LIT} --succinct --verbose ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME soundness COMMAND ${COFACTOR_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/soundness/run
                                --cofactor ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cofactor)

add_test(NAME derivatives
         COMMAND ${COFACTOR_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/derivatives/run --programs ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                 --tblgen ${LLVM_TOOLS_BINARY_DIR}/llvm-tblgen --includes ${MLIR_INCLUDE_DIRS})

if(TARGET CofactorPython)
  foreach(suite python manual)
    add_test(NAME ${suite} COMMAND ${Python_EXECUTABLE} -B -m pytest --quiet -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
  endforeach()
  add_test(NAME differential COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/differential/run --seeds 0:300)
  set_tests_properties(python manual differential
                       PROPERTIES ENVIRONMENT_MODIFICATION PYTHONPATH=set:${PROJECT_BINARY_DIR}/python)
endif()

# A sanitizer's shadow memory alone is over the runner's cap, and a host would need its flags.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set(conformance_flags --no-memory --timeout 600)
else()
  add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/run ${PROJECT_BINARY_DIR})
endif()
foreach(mode jit O0 generic aot cuda-sim ptx)
  add_test(NAME conformance-${mode}
           COMMAND ${COFACTOR_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/conformance/run --mode ${mode}
                   --cofactor ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cofactor ${conformance_flags})
endforeach()
add_test(NAME conformance-avx2
         COMMAND ${COFACTOR_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/conformance/run --cofactor ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cofactor
                 ${conformance_flags} backend blockwise factorizations linalg models semiring)
set_tests_properties(conformance-avx2 PROPERTIES ENVIRONMENT_MODIFICATION COFACTOR_SIMD=set:avx2)
if(COFACTOR_PTXAS AND COFACTOR_LIBDEVICE)
  get_filename_component(toolkit_programs ${COFACTOR_PTXAS} DIRECTORY)
  set_tests_properties(conformance-ptx PROPERTIES ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${toolkit_programs})
else()
  message(STATUS "There is no CUDA toolkit, so the tests of PTX are skipped")
  set_tests_properties(conformance-ptx PROPERTIES DISABLED ON)
endif()

# Tests leave the user's cache alone. Those of the cache name a folder of their own.
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT COFACTOR_CACHE=off)
