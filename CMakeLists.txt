cmake_minimum_required(VERSION 3.22)
project(tilefold VERSION 0.1.0 LANGUAGES C CXX)

set(venv "${PROJECT_SOURCE_DIR}/.venv")
if(NOT SKBUILD AND EXISTS "${venv}/bin/python")
  set(Python_EXECUTABLE "${venv}/bin/python" CACHE FILEPATH "The Python to build the package for")
  option(TILEFOLD_PYTHON "Build the Python package" ON)
endif()
option(TILEFOLD_PYTHON "Build the Python package" OFF)
option(TILEFOLD_CLI "Build the tilefold command" ON)
option(TILEFOLD_TESTS "Build the C++ tests and the C++ example" OFF)
option(TILEFOLD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CXX_FLAGS)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
# The time goes to generated code, so more than -O2 only makes the build longer.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
if(TILEFOLD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
    -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
  # The instrumentation misleads this warning.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_library(TILEFOLD_LIBZIP zip REQUIRED DOC "libzip, for .npz files")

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
tilefold_layer(formats/npy USES support LIBRARIES "${TILEFOLD_LIBZIP}")
tilefold_layer(structured USES shape routines)
tilefold_layer(tile USES structured)
tilefold_layer(graph USES structured)
tilefold_layer(formats/onnx USES graph)
tilefold_layer(driver USES formats/onnx)

# The public interface: include/tilefold, and none of the layers' headers.
add_library(tilefold_library INTERFACE)
add_library(tilefold::tilefold ALIAS tilefold_library)
target_include_directories(tilefold_library INTERFACE include)
target_compile_features(tilefold_library INTERFACE cxx_std_20)
target_link_libraries(tilefold_library INTERFACE $<LINK_ONLY:tilefold_driver>)

if(TILEFOLD_CLI)
  add_subdirectory(cli)
endif()
if(TILEFOLD_PYTHON)
  add_subdirectory(python)
endif()
if(TILEFOLD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests/cpp)
  add_subdirectory(tools)
endif()
