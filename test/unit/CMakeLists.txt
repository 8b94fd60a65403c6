file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cofactor-unit-tests ${sources})
target_compile_options(cofactor-unit-tests PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(cofactor-unit-tests PRIVATE CofactorRuntime CofactorSize PtxInterpreter GTest::gtest_main fmt::fmt)
target_precompile_headers(cofactor-unit-tests PRIVATE <gtest/gtest.h> ${PROJECT_SOURCE_DIR}/runtime/Precompiled.h)
set_target_properties(cofactor-unit-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(NumpyFilesTest.cpp PROPERTIES
                            COMPILE_DEFINITIONS "COFACTOR_SAMPLE_FOLDER=\"${CMAKE_CURRENT_BINARY_DIR}\"")
set_source_files_properties(LibraryTest.cpp PROPERTIES COMPILE_DEFINITIONS
                            "COFACTOR_C_COMPILER=\"${CMAKE_C_COMPILER}\";COFACTOR_SOURCE_FOLDER=\"${PROJECT_SOURCE_DIR}\"")
# The C hosts that LibraryTest builds and loads take the C API from the test program.
set_target_properties(cofactor-unit-tests PROPERTIES ENABLE_EXPORTS ON)
set_source_files_properties(TreeDefTest.cpp PROPERTIES
                            COMPILE_DEFINITIONS "COFACTOR_INPUT_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}/Inputs\"")
add_custom_command(TARGET cofactor-unit-tests POST_BUILD
                   COMMAND ${COFACTOR_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/Inputs/make_archives.py ${CMAKE_CURRENT_BINARY_DIR})
# The runtime looks for BLAS from the program that it is part of.
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib/cofactor ${CMAKE_CURRENT_BINARY_DIR}/cofactor SYMBOLIC)
cofactor_test(unit PARALLEL COMMAND cofactor-unit-tests --gtest_brief=1)

if(TARGET cuda-stand-in)
  add_dependencies(cofactor-unit-tests cuda-stand-in)
  target_compile_options(cofactor-unit-tests PRIVATE ${COFACTOR_CUDA_FLAGS})
  target_compile_definitions(cofactor-unit-tests PRIVATE "COFACTOR_STAND_IN=\"$<TARGET_FILE:cuda-stand-in>\""
                                                         "COFACTOR_STUB_DRIVER=\"${CUDAToolkit_LIBRARY_DIR}/stubs/libcuda.so\"")
endif()
