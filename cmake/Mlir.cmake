# Finds LLVM and MLIR 22, and defines how a library that uses them is built.
find_program(COFACTOR_LLVM_CONFIG NAMES llvm-config-22 llvm-config REQUIRED)
execute_process(COMMAND ${COFACTOR_LLVM_CONFIG} --prefix OUTPUT_VARIABLE llvm_prefix
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(MLIR REQUIRED CONFIG HINTS ${llvm_prefix}/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Cofactor needs LLVM and MLIR 22, but found ${LLVM_VERSION}")
endif()

add_library(CofactorMlir INTERFACE)
target_include_directories(CofactorMlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(CofactorMlir INTERFACE MLIR LLVM fmt::fmt)
# The time of a compilation is spent inside LLVM, so -O2 on our side would only slow the build.
target_compile_options(CofactorMlir INTERFACE $<$<CONFIG:Release>:-O1>)

# cofactor_library(NAME GLOBS pattern... LINKS target... [PCH header | REUSE_PCH target])
function(cofactor_library name)
  cmake_parse_arguments(ARG "" "PCH;REUSE_PCH" "GLOBS;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARG_GLOBS})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC CofactorMlir ${ARG_LINKS})
  if(ARG_PCH)
    target_precompile_headers(${name} PRIVATE ${ARG_PCH})
  elseif(ARG_REUSE_PCH)
    target_precompile_headers(${name} REUSE_FROM ${ARG_REUSE_PCH})
  endif()
endfunction()

# Gives a program the precompiled header of a library. That serves only code which is compiled as for a library.
function(cofactor_reuse_pch program library)
  set_target_properties(${program} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${program} PRIVATE -fPIC)
  target_precompile_headers(${program} REUSE_FROM ${library})
endfunction()

# cofactor_tablegen(TARGET input.td output generator-flag...) adds one generated file to TARGET.
function(cofactor_tablegen target input output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  get_filename_component(folder ${path} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${ARGN} -I ${PROJECT_SOURCE_DIR} -I ${LLVM_INCLUDE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${input} --write-if-changed -o ${path} -d ${path}.d
    DEPFILE ${path}.d
    DEPENDS ${input}
    COMMENT "Generating ${output}")
  if(NOT TARGET ${target})
    add_custom_target(${target})
  endif()
  target_sources(${target} PRIVATE ${path})
endfunction()
