add_subdirectory(cofactor-run)

add_executable(cofactor-opt cofactor-opt/Main.cpp)
target_link_libraries(cofactor-opt PRIVATE CofactorPasses CofactorRuntime)

add_executable(cofactor cofactor/Main.cpp cofactor/CommandLine.cpp cofactor/Commands.cpp)
target_compile_definitions(cofactor PRIVATE COFACTOR_VERSION="${PROJECT_VERSION}")
target_link_libraries(cofactor PRIVATE CofactorCompiler CofactorRuntime)
install(TARGETS cofactor cofactor-opt EXPORT CofactorTargets DESTINATION bin)

add_executable(cofactor-builtin-tables builtin-tables/Main.cpp builtin-tables/Catalog.cpp)
target_link_libraries(cofactor-builtin-tables PRIVATE CofactorFrontend CofactorRuntime)
set_target_properties(cofactor-builtin-tables PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
