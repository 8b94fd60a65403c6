find_library(COFACTOR_LLD_ELF lldELF HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(COFACTOR_LLD_COMMON lldCommon HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(COFACTOR_ZSTD zstd REQUIRED)
find_package(ZLIB REQUIRED)
cofactor_library(CofactorPipeline GLOBS pipeline/*.cpp jit/*.cpp aot/*.cpp LINKS CofactorPasses REUSE_PCH CofactorPasses)
target_link_libraries(CofactorPipeline PRIVATE ${COFACTOR_LLD_ELF} ${COFACTOR_LLD_COMMON} ${COFACTOR_ZSTD} ZLIB::ZLIB)

file(GLOB_RECURSE stdlib_files CONFIGURE_DEPENDS stdlib/*.cof)
add_custom_command(
  OUTPUT StandardLibrary.cpp
  COMMAND ${CMAKE_COMMAND} -D FOLDER=${CMAKE_CURRENT_SOURCE_DIR}/stdlib -D OUTPUT=StandardLibrary.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedLibrary.cmake
  DEPENDS ${stdlib_files} ${PROJECT_SOURCE_DIR}/cmake/EmbedLibrary.cmake
  COMMENT "Embedding the standard library")

cofactor_library(CofactorFrontend GLOBS builder/*.cpp frontend/*.cpp syntax/*.cpp LINKS CofactorDialects PCH Precompiled.h)
target_sources(CofactorFrontend PRIVATE StandardLibrary.cpp)
cofactor_library(CofactorCompiler GLOBS program/*.cpp LINKS CofactorFrontend CofactorPipeline REUSE_PCH CofactorFrontend)

set(builtins_header ${PROJECT_BINARY_DIR}/include/cofactor/builtins.h)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/cofactor)
add_custom_command(OUTPUT ${builtins_header}
                   COMMAND cofactor-builtin-tables header ${builtins_header}.new
                   COMMAND ${CMAKE_COMMAND} -E copy_if_different ${builtins_header}.new ${builtins_header}
                   DEPENDS cofactor-builtin-tables
                   COMMENT "Generating cofactor/builtins.h")
add_custom_target(CofactorBuiltinsHeader ALL DEPENDS ${builtins_header})

# What hosts link. It exports the API alone: the archives' symbols are hidden, and so is whatever it instantiates.
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_library(Cofactor SHARED ${api_sources})
add_library(Cofactor::Cofactor ALIAS Cofactor)
add_dependencies(Cofactor CofactorBuiltinsHeader)
# The shared runtime comes first and supplies its API. The archive then adds private copies of the few internals that the compiler
# shares with it, such as the cache and the parser of sizes. test/install/exports checks that no part of the API is among those.
target_link_libraries(Cofactor PRIVATE CofactorCompiler PUBLIC CofactorRuntimeShared PRIVATE CofactorRuntime)
target_precompile_headers(Cofactor PRIVATE Precompiled.h)
target_include_directories(Cofactor INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
target_link_options(Cofactor PRIVATE LINKER:--exclude-libs,ALL LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
# A thread that ends runs its code.
target_link_options(Cofactor PRIVATE LINKER:-z,nodelete)
set_target_properties(Cofactor PROPERTIES OUTPUT_NAME cofactor SOVERSION ${PROJECT_VERSION_MAJOR} VERSION ${PROJECT_VERSION}
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS Cofactor EXPORT CofactorTargets DESTINATION lib)
install(DIRECTORY include/cofactor DESTINATION include)
install(FILES ${builtins_header} DESTINATION include/cofactor)
