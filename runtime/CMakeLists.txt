include(Blas)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(COFACTOR_LIBHWY hwy_contrib REQUIRED)
find_library(COFACTOR_LIBZIP zip REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(linalg/simd/Avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(linalg/simd/Avx512.cpp PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512dq;-mfma")
else()
  list(FILTER sources EXCLUDE REGEX "/simd/Avx[0-9]+\\.cpp$")
endif()
set_source_files_properties(linalg/Blas.cpp PROPERTIES
                            COMPILE_DEFINITIONS "COFACTOR_BLAS_LIBRARY=\"${COFACTOR_BLAS_LIBRARY}\"")
set_source_files_properties(capi/Process.cpp PROPERTIES COMPILE_DEFINITIONS "COFACTOR_VERSION=\"${PROJECT_VERSION}\"")
# This reads arguments that were just stored one at a time. A vector load of two would stall until both stores had finished, which
# takes as long as a tiny product.
set_source_files_properties(routines/Dispatch.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
file(GLOB cuda_sources device/cuda/*.cpp)
set_source_files_properties(${cuda_sources} PROPERTIES COMPILE_OPTIONS "${COFACTOR_CUDA_FLAGS}")

set(dependencies fmt::fmt Threads::Threads ZLIB::ZLIB ${COFACTOR_LIBHWY} ${CMAKE_DL_LIBS})
add_library(CofactorRuntimeObjects OBJECT ${sources})
target_compile_options(CofactorRuntimeObjects PRIVATE $<$<CONFIG:Release>:-O3> -ffp-contract=fast -fno-math-errno
                                                      -fno-semantic-interposition -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
target_link_libraries(CofactorRuntimeObjects PRIVATE ${dependencies})
target_precompile_headers(CofactorRuntimeObjects PRIVATE Precompiled.h)
set_target_properties(CofactorRuntimeObjects PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
# They are compiled for other instruction sets.
set_source_files_properties(linalg/simd/Avx2.cpp linalg/simd/Avx512.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

add_library(CofactorRuntime STATIC $<TARGET_OBJECTS:CofactorRuntimeObjects>)
target_link_libraries(CofactorRuntime PRIVATE ${dependencies} ${COFACTOR_LIBZIP})

# Only the commands and the compiler read NumPy's files, so a host that just runs libraries needs no libzip.
add_library(CofactorRuntimeShared SHARED
            "$<FILTER:$<TARGET_OBJECTS:CofactorRuntimeObjects>,EXCLUDE,/(command/[^/]*|io/(Zip|NumpyFiles)[^/]*)$>")
add_library(Cofactor::Runtime ALIAS CofactorRuntimeShared)
target_link_libraries(CofactorRuntimeShared PRIVATE ${dependencies})
# It exports what the public headers mark with COF_API. The script also hides the standard library's templates.
target_link_options(CofactorRuntimeShared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_property(TARGET CofactorRuntimeShared APPEND PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The pool's threads run its code until the process ends.
target_link_options(CofactorRuntimeShared PRIVATE LINKER:-z,nodelete)
target_include_directories(CofactorRuntimeShared INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                                           $<INSTALL_INTERFACE:include>)
# A project that enables only C has no compiler to ask for C++20.
target_compile_features(CofactorRuntimeShared INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
set_target_properties(CofactorRuntimeShared PROPERTIES
                      OUTPUT_NAME cofactor-runtime
                      EXPORT_NAME Runtime
                      VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

install(TARGETS CofactorRuntimeShared EXPORT CofactorTargets DESTINATION lib)
install(DIRECTORY include/cofactor DESTINATION include)
