# Warnings, and what keeps the build quick: ccache and lld.
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include ${PROJECT_SOURCE_DIR}/compiler/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR})

# The cache of compiled code tells builds apart by this.
add_link_options(LINKER:--build-id)

find_program(COFACTOR_CCACHE ccache)
if(COFACTOR_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${COFACTOR_CCACHE})
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
  find_program(COFACTOR_LLD ld.lld-22)
  if(COFACTOR_LLD)
    add_link_options(--ld-path=${COFACTOR_LLD})
  endif()
endif()
