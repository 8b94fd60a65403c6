cofactor_library(CofactorPipeline GLOBS pipeline/*.cpp jit/*.cpp LINKS CofactorPasses REUSE_PCH CofactorPasses)

file(GLOB_RECURSE stdlib_files CONFIGURE_DEPENDS stdlib/*.cof)
add_custom_command(
  OUTPUT StandardLibrary.cpp
  COMMAND ${CMAKE_COMMAND} -D FOLDER=${CMAKE_CURRENT_SOURCE_DIR}/stdlib -D OUTPUT=StandardLibrary.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedLibrary.cmake
  DEPENDS ${stdlib_files} ${PROJECT_SOURCE_DIR}/cmake/EmbedLibrary.cmake
  COMMENT "Embedding the standard library")

cofactor_library(CofactorFrontend GLOBS builder/*.cpp frontend/*.cpp LINKS CofactorDialects PCH Precompiled.h)
target_sources(CofactorFrontend PRIVATE StandardLibrary.cpp)
cofactor_library(CofactorCompiler GLOBS program/*.cpp LINKS CofactorFrontend CofactorPipeline REUSE_PCH CofactorFrontend)
