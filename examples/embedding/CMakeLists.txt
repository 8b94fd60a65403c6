# Hosts of an installed Cofactor: cmake -S . -B build -D CMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(CofactorHosts LANGUAGES C CXX)
find_package(Cofactor REQUIRED)

add_executable(builder builder.cpp)
target_link_libraries(builder PRIVATE Cofactor::Cofactor)

# The model is compiled at build time, so this host needs no LLVM.
set(model ${CMAKE_CURRENT_SOURCE_DIR}/logistic.cof)
add_custom_command(OUTPUT logistic.o logistic.h DEPENDS ${model}
                   COMMAND Cofactor::cofactor compile ${model} --emit object -o logistic.o
                   COMMAND Cofactor::cofactor compile ${model} --emit header -o logistic.h)
add_executable(deployed deployed.c logistic.o logistic.h)
target_include_directories(deployed PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(deployed PRIVATE Cofactor::Runtime m)
