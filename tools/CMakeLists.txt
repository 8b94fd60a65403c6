add_subdirectory(cofactor-run)

add_executable(cofactor-opt cofactor-opt/Main.cpp)
target_link_libraries(cofactor-opt PRIVATE CofactorPasses CofactorRuntime)

add_executable(cofactor cofactor/Main.cpp cofactor/CommandLine.cpp cofactor/Commands.cpp)
set_source_files_properties(cofactor/Commands.cpp PROPERTIES COMPILE_DEFINITIONS "COFACTOR_VERSION=\"${PROJECT_VERSION}\"")
target_link_libraries(cofactor PRIVATE CofactorCompiler CofactorRuntime)
install(TARGETS cofactor cofactor-opt EXPORT CofactorTargets DESTINATION bin)

add_executable(cofactor-builtin-tables builtin-tables/Main.cpp builtin-tables/Catalog.cpp)
target_link_libraries(cofactor-builtin-tables PRIVATE CofactorFrontend CofactorRuntime)
set_target_properties(cofactor-builtin-tables PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(tool cofactor cofactor-builtin-tables)
  cofactor_reuse_pch(${tool} CofactorFrontend)
endforeach()
cofactor_reuse_pch(cofactor-opt CofactorPasses)

# tools/lint builds this. It needs clang-tidy's headers, and takes its symbols from the program that loads it.
add_library(tidy-scope MODULE EXCLUDE_FROM_ALL tidy-scope/Plugin.cpp)
target_include_directories(tidy-scope SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_options(tidy-scope PRIVATE -O0)
