add_executable(cofactor-run Main.cpp)
target_compile_definitions(cofactor-run PRIVATE COFACTOR_VERSION="${PROJECT_VERSION}")
target_link_libraries(cofactor-run PRIVATE CofactorRuntime fmt::fmt)
install(TARGETS cofactor-run DESTINATION bin)
