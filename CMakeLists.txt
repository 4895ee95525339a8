cmake_minimum_required(VERSION 3.22)
project(tilefold VERSION 0.1.0 LANGUAGES C CXX)

option(TILEFOLD_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

add_library(tilefold_options INTERFACE)
target_include_directories(tilefold_options INTERFACE include)
target_link_libraries(tilefold_options INTERFACE fmt::fmt)
# The evaluator is the reference, so the host compiler may not fuse its multiplies and adds.
target_compile_options(tilefold_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

include(cmake/Llvm.cmake)
include(cmake/Layers.cmake)
tilefold_layer(support)
tilefold_layer(shape USES support)
tilefold_layer(routines USES support)
tilefold_layer(structured USES shape routines)
tilefold_layer(graph USES structured)

if(TILEFOLD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
