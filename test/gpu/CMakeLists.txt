# The stand-in for NVIDIA's libraries, the tests for a GPU, and the kit that takes those to one.
file(GLOB sources CONFIGURE_DEPENDS ptx/*.cpp)
add_library(PtxInterpreter STATIC ${sources})
target_link_libraries(PtxInterpreter PRIVATE fmt::fmt)
# PTX says how each instruction rounds.
target_compile_options(PtxInterpreter PRIVATE -ffp-contract=off -frounding-math -fno-semantic-interposition)

if(NOT COFACTOR_HAS_CUDA)
  message(STATUS "There is no CUDA toolkit, so the GPU kit and its tests are left out")
  add_custom_target(gpu-kit COMMAND ${CMAKE_COMMAND} -E echo "error: the GPU kit needs the CUDA toolkit" COMMAND false)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(${COFACTOR_CUDA_FLAGS})

file(GLOB sources CONFIGURE_DEPENDS stand-in/*.cpp)
add_library(cuda-stand-in MODULE ${sources})
get_directory_property(lapack DIRECTORY ${PROJECT_SOURCE_DIR}/runtime DEFINITION COFACTOR_BLAS_LIBRARY)
cmake_path(ABSOLUTE_PATH lapack BASE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cofactor)
target_compile_definitions(cuda-stand-in PRIVATE "COFACTOR_LAPACK=\"${lapack}\"")
target_link_libraries(cuda-stand-in PRIVATE PtxInterpreter ${CMAKE_DL_LIBS})
# This folder also serves as COFACTOR_CUDA_LIBRARIES. cuSOLVER's version is one behind the toolkit's.
math(EXPR cusolver_version "${CUDAToolkit_VERSION_MAJOR} - 1")
foreach(name libcublas.so.${CUDAToolkit_VERSION_MAJOR} libcusolver.so.${cusolver_version})
  file(CREATE_LINK libcuda-stand-in.so ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()
configure_file(interpreted.in interpreted @ONLY)

file(GLOB sources CONFIGURE_DEPENDS hardware/*.cpp)
add_executable(cofactor-gpu-tests ${sources})
target_compile_options(cofactor-gpu-tests PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(cofactor-gpu-tests PRIVATE CofactorRuntime GTest::gtest_main fmt::fmt)

add_executable(cofactor-kit-worker kit/Worker.cpp)
target_link_libraries(cofactor-kit-worker PRIVATE CofactorRuntime fmt::fmt)

set(interpreted ${CMAKE_CURRENT_BINARY_DIR}/interpreted)
cofactor_test(gpu-driver COMMAND ${interpreted} $<TARGET_FILE:cofactor-gpu-tests> --gtest_brief=1)
if(NOT COFACTOR_PTXAS OR NOT COFACTOR_LIBDEVICE)
  message(STATUS "The CUDA toolkit has no ptxas or no libdevice, so the tests of PTX are skipped")
  return()
endif()

cmake_path(GET COFACTOR_PTXAS PARENT_PATH toolkit_programs)
cofactor_test(conformance-ptx LONG PARALLEL ENVIRONMENT PATH=path_list_prepend:${toolkit_programs}
              COMMAND ${conformance} --mode ptx)
cofactor_test(conformance-interpreted LONG PARALLEL COMMAND ${interpreted} ${conformance} --mode interpreted --timeout 600)

set(kit ${PROJECT_BINARY_DIR}/gpu-kit)
set(build_kit ${COFACTOR_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/kit/build ${kit} --build ${PROJECT_BINARY_DIR})
add_custom_target(gpu-kit COMMAND ${build_kit} USES_TERMINAL)
add_dependencies(gpu-kit cofactor cofactor-run cofactor-gpu-tests cofactor-kit-worker)

if(TARGET CofactorPython)
  cofactor_test(gpu-python COMMAND ${interpreted} ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_python.py)
  cofactor_test(gpu-kit-build PARALLEL COMMAND ${build_kit})
  cofactor_test(gpu-kit PARALLEL COMMAND ${pytest} -rs ${CMAKE_CURRENT_SOURCE_DIR}/test_kit.py
                ENVIRONMENT COFACTOR_KIT=set:${kit} COFACTOR_BUILD=set:${PROJECT_BINARY_DIR} COFACTOR_PYTHON=set:${COFACTOR_PYTHON})
  # The first run has the system's NumPy, and this one the newest.
  cofactor_test(gpu-kit-libraries LONG PARALLEL
                COMMAND ${interpreted} ${Python_EXECUTABLE} ${kit}/run --small --seconds 3000 --patience 300)
  set_tests_properties(gpu-kit-build PROPERTIES FIXTURES_SETUP kit)
  set_tests_properties(gpu-kit gpu-kit-libraries PROPERTIES FIXTURES_REQUIRED kit)
endif()
