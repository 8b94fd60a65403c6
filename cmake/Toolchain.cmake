# Chooses the compiler and the build type, unless the caller did. Included before project().
# For a wheel CXX always names the compiler that built Python, which is no choice of the caller.
if(NOT DEFINED CMAKE_CXX_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CXX}))
  find_program(COFACTOR_CLANG clang-22)
  find_program(COFACTOR_CLANGXX clang++-22)
  if(COFACTOR_CLANG AND COFACTOR_CLANGXX)
    set(CMAKE_C_COMPILER ${COFACTOR_CLANG})
    set(CMAKE_CXX_COMPILER ${COFACTOR_CLANGXX})
  endif()
endif()
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
# Our own assertions stay on: Debian's LLVM has none, and misuse of it corrupts memory silently.
set(CMAKE_CXX_FLAGS_RELEASE "-O2" CACHE STRING "Flags of release builds")
