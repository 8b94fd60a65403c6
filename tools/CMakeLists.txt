add_executable(cofactor-opt cofactor-opt/Main.cpp)
target_link_libraries(cofactor-opt PRIVATE CofactorPasses)
