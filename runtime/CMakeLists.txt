include(Blas)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(linalg/simd/Avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(linalg/simd/Avx512.cpp PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512dq;-mfma")
else()
  list(FILTER sources EXCLUDE REGEX "/simd/Avx[0-9]+\\.cpp$")
endif()
set_source_files_properties(linalg/Blas.cpp PROPERTIES
                            COMPILE_DEFINITIONS "COFACTOR_BLAS_LIBRARY=\"${COFACTOR_BLAS_LIBRARY}\"")

add_library(CofactorRuntime STATIC ${sources})
target_compile_options(CofactorRuntime PRIVATE $<$<CONFIG:Release>:-O3> -ffp-contract=fast)
target_link_libraries(CofactorRuntime PRIVATE fmt::fmt Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
