# The stand-in for NVIDIA's libraries, and the flags of the tests that include the toolkit's headers.
file(GLOB tests CONFIGURE_DEPENDS *Test.cpp)
add_library(CofactorCudaTests OBJECT ${tests})
target_compile_options(CofactorCudaTests PRIVATE ${COFACTOR_CUDA_FLAGS} $<$<CONFIG:Release>:-O1>)
target_link_libraries(CofactorCudaTests PRIVATE GTest::gtest fmt::fmt)
target_link_libraries(cofactor-unit-tests PRIVATE CofactorCudaTests)
if(NOT COFACTOR_HAS_CUDA)
  return()
endif()

add_library(cuda-stand-in MODULE StandInDriver.cpp StandInLibraries.cpp)
get_directory_property(lapack DIRECTORY ${PROJECT_SOURCE_DIR}/runtime DEFINITION COFACTOR_BLAS_LIBRARY)
cmake_path(ABSOLUTE_PATH lapack BASE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cofactor)
target_compile_options(cuda-stand-in PRIVATE ${COFACTOR_CUDA_FLAGS})
target_compile_definitions(cuda-stand-in PRIVATE "COFACTOR_LAPACK=\"${lapack}\"")
target_link_libraries(cuda-stand-in PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(cofactor-unit-tests cuda-stand-in)
target_compile_definitions(CofactorCudaTests PRIVATE "COFACTOR_STAND_IN=\"$<TARGET_FILE:cuda-stand-in>\""
                                                     "COFACTOR_STUB_DRIVER=\"${CUDAToolkit_LIBRARY_DIR}/stubs/libcuda.so\"")
